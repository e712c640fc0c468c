"""The cases of a run, by name."""

from collections.abc import Iterator

from parity_tests.core.model import Case, InputError
from parity_tests.harness.cases import fixtures, specifications
from parity_tests.harness.cases.family import Family
from parity_tests.harness.cases.linear import COLUMN_SCALES
from parity_tests.harness.cases.specifications import format_name
from parity_tests.harness.quantities import select_quantities
from parity_tests.harness.run.sampling import generate_specifications, generate_well_conditioned
from parity_tests.harness.subjects.base import Subject

EXAMPLES = 320  # covers every pair of well-conditioned linear levels; mixed models need about 500
MIXED_INTERVAL = 7  # one in this many generated cases is a mixed model
REPLACEMENT_SEED_OFFSET = 10**9

# Data far from zero, on which one-pass formulas such as mean(x²) - mean(x)² lose every digit.
CANCELLATION_CASES = (
    "design=unix_seconds,rows=12",
    "design=large_mean,rows=20",
)
# Column scales 100 times apart, so that a cut-off on unscaled singular values drops a column in one of them.
# The robust covariance makes the overall F a Wald test, which inverts a block of that covariance.
SCALE_CASES = tuple(
    f"design={name}{covariance},rows=20,columns=2"
    for name in COLUMN_SCALES
    for covariance in ("", ",cov=HC1")
)
# The cases of every full run. The baseline records which outcomes agree on them.
FIXED_CASES = (*fixtures.SOURCES, *CANCELLATION_CASES, *SCALE_CASES)


def load_case(name: str) -> Case:
    if name in fixtures.ALL_SOURCES:
        return fixtures.load_fixture(name)
    return specifications.make_case(specifications.parse_name(name))


def plan_cases(
    subject: Subject,
    examples: int = EXAMPLES,
    seed: int = 0,
    only: str | None = None,
    include_fixed: bool = True,
) -> list[str]:
    """Return the names of the fixed cases and of `examples` generated ones. A longer plan only adds."""
    if examples < 1 or seed < 0:
        raise InputError("--examples must be at least 1, and --seed at least 0")
    is_mixed_values = {quantity.is_mixed for quantity in select_quantities(only).values()}
    names = []
    if include_fixed:
        names += [
            name for name, source in fixtures.SOURCES.items() if ("|" in source.formula) in is_mixed_values
        ]
        if False in is_mixed_values:
            names += CANCELLATION_CASES + SCALE_CASES
    linear = generate_specifications(specifications.LINEAR, subject.features, seed)
    mixed = generate_specifications(specifications.MIXED, subject.features, seed)
    for index in range(examples):
        is_mixed = "mixed" in subject.features and index % MIXED_INTERVAL == 1
        if is_mixed in is_mixed_values:
            names.append(format_name(next(mixed if is_mixed else linear)))
    return names


def generate_replacements(family: Family, subject: Subject, seed: int, part: int = 0) -> Iterator[str]:
    """Yield further case names without end. Each `part` of a divided run has its own."""
    return map(
        format_name,
        generate_well_conditioned(family, subject.features, seed + REPLACEMENT_SEED_OFFSET * (part + 1)),
    )
