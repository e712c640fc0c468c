"""The record of one known defect."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from parity_tests.core.model import Array, Case, Quantity, Tag
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.overrides import Overrides
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.comparison.tolerance import estimate_tolerance
from parity_tests.harness.quantities import LINEAR, MIXED, OPTIMUM, find_tagged_ids

type ErrorBound = Callable[[CaseEvaluation, Quantity, Reference], Array | float]

# The sets of quantity ids that a cause commonly affects.
FROM_LEAST_SQUARES = frozenset(LINEAR) - find_tagged_ids(Tag.DATA_ONLY)
FROM_MIXED_FIT = frozenset(MIXED) - find_tagged_ids(Tag.DATA_ONLY)
FROM_COVARIANCE = find_tagged_ids(Tag.COVARIANCE)
WALD_TESTS = find_tagged_ids(Tag.WALD_TEST)
LINEAR_FIT = frozenset({"lm.coef"})  # a fit that raises is reported under this id
MIXED_FIT = frozenset({OPTIMUM.id})


@dataclass(frozen=True, eq=False)
class Defect:
    id: str
    title: str
    cause: str
    advice: str  # the workaround, for the library's users
    affects: frozenset[str] | set[str]  # the ids of the quantities that the cause can affect
    condition: Callable[[CaseEvaluation], object]  # whether the cause is present
    reproducer: tuple[str, str]  # a fixture case, and a quantity that shows the defect on it
    code: str  # statements on the reproducer's table `d`; the last prints that quantity

    # What the defect predicts. It matches an outcome only through one of these three.
    overrides: Callable[[CaseEvaluation], Overrides] | None = None  # the formulas that the library uses
    error_bound: ErrorBound | None = None  # the largest relative error of each entry
    raises: tuple[type[Exception], ...] = ()  # with an `error_bound`, only where that is infinite

    apply_advice: Callable[[CaseEvaluation], Case] | None = None  # returns the case with `advice` applied
    versions: str = ""  # a version specifier; empty for all
    documented: bool = False  # a limit that upstream states or accepts, not a bug
    rounding: bool = False  # whether it appears, and with what value, depends on rounding


def get_infinite_bound(evaluation: CaseEvaluation, quantity: Quantity, reference: Reference) -> float:
    """The error bound of a cause that divides by a rounding error."""
    return np.inf


def magnify_tolerance(
    evaluation: CaseEvaluation, quantity: Quantity, reference: Reference, factor: float
) -> Array | float:
    """Return the error bound of a cause that makes rounding errors `factor` times larger."""
    if quantity.comparator.get_fixed_rtol:
        return 0
    return estimate_tolerance(quantity, reference, evaluation.precision, factor)
