"""The defects of the specification tests in statsmodels.stats.diagnostic."""

import numpy as np

from parity_tests.core.model import Array, Quantity
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.overrides import compute_original
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.comparison.tolerance import SAFETY_FACTOR, get_unit_roundoff
from parity_tests.harness.defects.defect import Defect, get_infinite_bound, magnify_tolerance
from parity_tests.harness.defects.statsmodels.formulas import get_data_in_original_dtype
from parity_tests.harness.defects.statsmodels.units import PINV_CUTOFF, is_near_cutoff
from reference_impl import LinearFit, inference, ols
from reference_impl import specification_tests as tests
from reference_impl.columns import scaled_condition
from reference_impl.linalg import EPS

L = LinearFit

WHITE = frozenset({"lm.white", "lm.white_pvalue"})
RESET = frozenset({"lm.reset", "lm.reset_pvalue"})
BREUSCH_GODFREY = frozenset({"lm.breusch_godfrey", "lm.breusch_godfrey_pvalue"})
HARVEY_COLLIER = frozenset({"lm.harvey_collier", "lm.harvey_collier_pvalue"})
FIRST_TESTED_ROW = 3  # linear_harvey_collier takes the recursive residuals from this index on


def swap_goldfeld_quandt_df(fit: LinearFit) -> tests.Result:
    F, split = compute_original(fit, L.goldfeld_quandt_test).statistic, fit.n // 2
    return tests.Result(F, inference.f_p(F, split - fit.p, fit.n - split - fit.p))


def compute_harvey_collier_from_fourth_row(fit: LinearFit) -> tests.Result:
    """The rows that start the recursion have a residual of NaN, except the last, which has 0."""
    if fit.p > FIRST_TESTED_ROW + 1:
        return tests.Result(np.nan, np.nan)
    w = tests.recursive_residuals(fit.X, fit.resid, fit.p)
    return tests.one_sample_t(np.concatenate([np.zeros(fit.p) * w[0], w])[FIRST_TESTED_ROW:])


def compute_breusch_godfrey_with_constant(fit: LinearFit) -> tests.AuxiliaryResult:
    e, lags = fit.resid, fit.residual_lags
    auxiliary = tests.regress(tests.prepend_ones(np.hstack([fit.X, tests.lagged_columns(e, lags)])), e)
    chi2 = fit.n * ols.r_squared(auxiliary.sse, ols.total_sum_of_squares(e, fit.ones))
    return tests.AuxiliaryResult(chi2, inference.chi2_p(chi2, lags), np.nan, np.nan)


def build_products(fit: LinearFit) -> Array:
    first, second = np.triu_indices(fit.p)
    return fit.X[:, first] * fit.X[:, second]


def build_auxiliary_design(fit: LinearFit, quantity: Quantity) -> Array:
    """Return the independent columns of statsmodels' auxiliary regression, in the data's units."""
    if quantity.id in RESET:
        return np.column_stack([fit.X, fit.fitted**2, fit.fitted**3])
    if quantity.id in WHITE:
        return tests.select_independent(build_products(fit))
    with_lags = np.column_stack([fit.X, fit.ones, tests.lagged_columns(fit.resid, fit.residual_lags)])
    return tests.select_independent(with_lags)


def has_undetected_dependence(A: Array, rank: int) -> bool:
    """Whether a singular value of A that should be zero exceeds either of statsmodels' two cut-offs."""
    s = np.linalg.svd(A, full_matrices=False).S
    return bool(len(s) > rank and s[rank] > min(PINV_CUTOFF, len(s) * EPS) * s[0])


def bound_auxiliary_error(
    evaluation: CaseEvaluation, quantity: Quantity, reference: Reference
) -> Array | float:
    fit, roundoff = evaluation.fit, get_unit_roundoff(evaluation.precision)
    A = build_auxiliary_design(fit, quantity)
    if is_near_cutoff(A, max(PINV_CUTOFF, len(A) * roundoff)):
        return np.inf
    if quantity.id in WHITE and has_undetected_dependence(build_products(fit), A.shape[1]):
        return np.inf
    # The error of the pseudo-inverse adds to that of the data, which the ordinary tolerance covers.
    solver_error = SAFETY_FACTOR * roundoff * np.linalg.cond(A) * reference.condition_number
    return magnify_tolerance(evaluation, quantity, reference, 1) + solver_error


def compute_start_condition(fit: LinearFit) -> float:
    """Return the column-scaled condition number of the p rows that start the recursion."""
    return scaled_condition(fit.X[: fit.p])


def bound_recursion_error(
    evaluation: CaseEvaluation, quantity: Quantity, reference: Reference
) -> Array | float:
    """Inverting the cross-products of the first p rows squares their condition number."""
    return magnify_tolerance(evaluation, quantity, reference, compute_start_condition(evaluation.fit) ** 2)


def has_overflow_at_start(evaluation: CaseEvaluation) -> bool:
    """Whether the cross-products of the first p rows are wrong in an integer or boolean dtype."""
    fit = evaluation.fit
    X, y = (values[: fit.p] for values in get_data_in_original_dtype(evaluation, fit))
    return X.dtype.kind != "f" and not all(np.allclose(X.T @ B, X.T.astype(float) @ B) for B in (X, y))


DEFECTS = [
    Defect(
        "auxiliary-units",
        "linear_reset and het_white are wrong if a variable is large or small",
        "They regress on raw powers and products, which they neither centre nor scale. The pseudo-inverse "
        "loses digits and then whole columns: in RESET, from fitted values near 1e4. acorr_breusch_godfrey "
        "does the same with residuals and columns in very different units.",
        "Standardise y and the columns of X, and fit again. With a constant, that changes none of the tests.",
        WHITE | RESET | BREUSCH_GODFREY,
        lambda e: True,
        ("large-response", "lm.reset"),
        'print(sm.stats.linear_reset(smf.ols("I(y * 100) ~ x", d).fit(), use_f=True).statistic)',
        error_bound=bound_auxiliary_error,
        raises=(ValueError, AssertionError),
        rounding=True,
    ),
    Defect(
        "goldfeld-quandt-df",
        "het_goldfeldquandt swaps the degrees of freedom of a one-sided test",
        "It divides the second variance by the first, but takes the numerator's degrees of freedom from the "
        "first. The p-value is wrong unless both parts have as many rows.",
        'Take the p-value from scipy.stats.f with the second part\'s degrees of freedom first. "two-sided" '
        "is right.",
        {"lm.goldfeld_quandt_pvalue"},
        lambda e: e.fit.n % 2,
        ("stackloss", "lm.goldfeld_quandt_pvalue"),
        'X = sm.add_constant(d[["AIRFLOW", "WATERTEMP", "ACIDCONC"]])\n'
        "print(sm.stats.het_goldfeldquandt(d.STACKLOSS, X)[1])",
        overrides=lambda e: {L.goldfeld_quandt_test: swap_goldfeld_quandt_df},
    ),
    Defect(
        "breusch-godfrey-constant",
        "acorr_breusch_godfrey's χ² also tests a constant that the model lacks",
        "It adds a constant to the auxiliary regression and takes the centred R², but counts only the lags "
        "as degrees of freedom.",
        "Fit the model with a constant.",
        BREUSCH_GODFREY,
        lambda e: not e.fit.spans_constant,
        ("int32-response", "lm.breusch_godfrey"),
        'print(sm.stats.acorr_breusch_godfrey(smf.ols("y ~ 0 + x", d).fit())[0])',
        overrides=lambda e: {L.breusch_godfrey_test: compute_breusch_godfrey_with_constant},
    ),
    Defect(
        "harvey-collier-columns",
        "linear_harvey_collier is wrong unless the model has three coefficients",
        "It tests the recursive residuals from the fourth row on, wherever they start. With fewer "
        "coefficients it omits some, with four it includes a zero, and with more it returns NaN.",
        "Apply scipy.stats.ttest_1samp to recursive_olsresiduals(results)[4][p:], for p coefficients.",
        HARVEY_COLLIER,
        lambda e: e.fit.p != FIRST_TESTED_ROW,
        ("symmetric-residuals", "lm.harvey_collier"),
        'print(abs(sm.stats.linear_harvey_collier(smf.ols("y ~ x", d).fit()).statistic))',
        overrides=lambda e: {L.harvey_collier_test: compute_harvey_collier_from_fourth_row},
    ),
    Defect(
        "recursion-start",
        "linear_harvey_collier loses digits if the first rows are nearly dependent",
        "It inverts X'X of the first p rows, which squares their condition number, and updates that inverse.",
        "Compute each recursive residual from a fit to the rows before it, and test their mean.",
        HARVEY_COLLIER,
        lambda e: compute_start_condition(e.fit) > 10,
        ("recursion-start", "lm.harvey_collier"),
        'fit = smf.ols("y ~ x + z", d).fit()\nprint(abs(sm.stats.linear_harvey_collier(fit).statistic))',
        error_bound=bound_recursion_error,
        raises=(ValueError,),
        rounding=True,
    ),
    Defect(
        "recursion-integers",
        "linear_harvey_collier overflows on boolean and small integer data",
        "It takes X'X and X'y of the first p rows in the data's own type.",
        "Convert X and y to float.",
        HARVEY_COLLIER,
        has_overflow_at_start,
        ("booleans", "lm.harvey_collier"),
        "fit = sm.OLS(d.y.to_numpy(bool), sm.add_constant(d.x).to_numpy(bool)).fit()\n"
        "print(abs(sm.stats.linear_harvey_collier(fit).statistic))",
        error_bound=get_infinite_bound,
        raises=(ValueError,),
    ),
]
