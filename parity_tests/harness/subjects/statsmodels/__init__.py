"""statsmodels, through the public calls that its users make.

Each call is written once: a quantity's in `linear.CALLS` or `mixed.CALLS`, and a model's in `linear_fit` or
`mixed_fit`. The book, `explain` and `--match` print those same functions through `subjects.expressions`.
"""

from parity_tests.core.model import Case, SubjectValues
from parity_tests.harness.subjects.base import ROUTES, Subject
from parity_tests.harness.subjects.expressions import Call, Function, Instance, Variable
from parity_tests.harness.subjects.statsmodels import covariances, linear, linear_fit, mixed, mixed_fit
from parity_tests.harness.subjects.statsmodels.inputs import StatsmodelsLimitError, get_alpha_option

FEATURES = (
    *("weights", "zero_weights", "gls", *covariances.FEATURES),
    *("normal", "alpha", "rank_deficient", "implicit_constant"),
    *("integers", "booleans", "float32", "column_major", "text_labels", "tables", "missing", "large"),
    *("mixed", "ml", "slopes", "nested", "crossed", ROUTES),
)
ALIASES = {"lmm.optimum": "lmm.loglik"}  # the harness compares this value with the maximum


def read_values(case: Case) -> SubjectValues:
    if case.random:
        return mixed.bind_values(mixed_fit.fit_model(case), case)
    return linear.bind_values(linear_fit.fit_model(case), case)


def find_call(quantity_id: str, case: Case) -> Function | None:
    """Return the function of a session that gives `quantity_id` on `case`, or None if there is none."""
    calls = mixed.select_calls(case) if case.random else linear.select_calls(case)
    return calls.get(ALIASES.get(quantity_id, quantity_id))


def specify_value(
    call: Function, case: Case, fit: object, attributes: dict[str, object] | None = None
) -> Call:
    """Return the expression for `call` on the results `fit`. `attributes` override the session's."""
    fields = {"fit": Variable("fit", fit), "case": case, "alpha_option": get_alpha_option(case)}
    session_class = mixed.MixedSession if case.random else linear.LinearSession
    return Call(call, Instance(session_class, fields | (attributes or {})))


SUBJECT = Subject(
    read_values,
    "statsmodels",
    frozenset(FEATURES),
    library="statsmodels",
    unsupported_error=StatsmodelsLimitError,
)
