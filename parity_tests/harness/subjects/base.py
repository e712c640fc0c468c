"""The subject (the system under test), and the features, precision and known defects that it declares."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from parity_tests.core import covariances
from parity_tests.core.model import Case, InputError, SubjectValues, suggest_name

FEATURES = (
    *("weights", "zero_weights", "gls"),
    *covariances.FEATURES,
    *("normal", "alpha", "rank_deficient", "implicit_constant"),
    *("integers", "booleans", "float32", "column_major", "text_labels", "tables", "missing", "large"),
    *("mixed", "ml", "slopes", "nested", "crossed"),
)
ROUTES = "routes"  # the feature for statsmodels' alternative calls that fit the same model
ACCESSORS_KEY = "_ways"  # in a subject's values: by name, alternative calls that must give the same values


@dataclass(frozen=True)
class Known:
    """A defect that you know of in your own code: the ids (with wildcards), why, and on which cases.

    With `max_gap`, it matches only a value whose relative error is at most `max_gap`.
    """

    quantities: str
    reason: str
    when: Callable[[Case], bool] = lambda case: True
    max_gap: float | None = None

    def __post_init__(self) -> None:
        if self.max_gap is not None and not self.max_gap > 0:
            raise InputError(f"max_gap must be above 0, not {self.max_gap!r}")


@dataclass(frozen=True)
class Subject:
    read: Callable[[Case], SubjectValues]
    name: str = ""  # as --subject takes it
    features: frozenset[str] = frozenset()
    precision: float = 0
    known: tuple[Known, ...] = ()
    library: str = ""  # the distribution whose known defects apply
    versions: tuple[tuple[str, str], ...] = ()  # of the programs outside Python that it runs
    unsupported_error: type[Exception] = NotImplementedError  # raised for an unsupported case or value
    quantity_precisions: tuple[tuple[str, float], ...] = ()  # by id, where coarser than `precision`

    def __call__(self, case: Case) -> SubjectValues:
        return self.read(case)


def supports(
    *features: str, precision: float = 0, known: Iterable[Known] = ()
) -> Callable[[Callable[[Case], SubjectValues]], Subject]:
    """Decorate a subject to give it more than plain cases.

    `precision` is the relative error to expect on well-conditioned data, if it is more than float64's.
    """
    for feature in features:
        if callable(feature):
            raise InputError("supports must be called with parentheses: write @supports(...)")
        if feature not in FEATURES:
            raise InputError(f"unknown feature {feature!r}; {suggest_name(feature, FEATURES)}")
    if not 0 <= precision < 1e-3:
        raise InputError(f"precision must be at least 0 and below 0.001, not {precision!r}")
    return lambda read: Subject(read, "", frozenset(features), float(precision), tuple(known))
