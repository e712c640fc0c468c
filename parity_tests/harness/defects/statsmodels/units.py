"""Where statsmodels loses digits that the data would allow, and how many it can lose."""

import numpy as np

from parity_tests.core.model import Array, Quantity, Tag
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.comparison.tolerance import get_unit_roundoff
from parity_tests.harness.defects.defect import (
    FROM_COVARIANCE,
    FROM_LEAST_SQUARES,
    WALD_TESTS,
    Defect,
    magnify_tolerance,
)
from reference_impl import LinearFit, design

PINV_CUTOFF = 1e-15  # of the largest singular value; the pseudo-inverse drops a direction below it
CUTOFF_MARGIN = 10  # within this factor of a cut-off, rounding can put a singular value on either side
# These depend on whether the columns span a constant, which statsmodels decides by another rank.
FROM_CONSTANT = {
    *("lm.df_resid", "lm.df_model", "lm.tss", "lm.ess", "lm.ms_model", "lm.ms_total"),
    *("lm.r2", "lm.r2_adj", "lm.f", "lm.f_pvalue", "lm.vif"),
}


def compute_norm_ratio(X: Array) -> float:
    """Return the ratio of the largest column norm to the smallest."""
    norms = design.column_norms(X)
    return float(norms.max() / norms[norms > 0].min())


def append_ones(fit: LinearFit) -> Array:
    return np.column_stack([fit.columns.select_kept(fit.X), np.ones(len(fit.X))])


def is_near_cutoff(X: Array, cutoff: float) -> bool:
    return bool(np.linalg.cond(X) * cutoff * CUTOFF_MARGIN > 1)


def bound_unscaled_error(
    evaluation: CaseEvaluation, quantity: Quantity, reference: Reference
) -> Array | float:
    """Every column has the rounding errors of the longest one. A Wald test then inverts a covariance."""
    fit, roundoff = evaluation.fit, get_unit_roundoff(evaluation.precision)
    if is_near_cutoff(fit.R, max(PINV_CUTOFF, fit.p * roundoff)):
        return np.inf
    with_constant = fit.columns.select_kept(fit.X) if fit.spans_constant else append_ones(fit)
    if quantity.id in FROM_CONSTANT and is_near_cutoff(with_constant, len(fit.y) * roundoff):
        return np.inf
    if Tag.WALD_TEST not in quantity.tags:
        return magnify_tolerance(evaluation, quantity, reference, compute_norm_ratio(fit.R))
    if np.linalg.cond(fit.R) ** 2 * PINV_CUTOFF * CUTOFF_MARGIN > 1:
        return np.inf
    return magnify_tolerance(evaluation, quantity, reference, compute_norm_ratio(fit.R) ** 2)


def bound_squared_error(
    evaluation: CaseEvaluation, quantity: Quantity, reference: Reference
) -> Array | float:
    """Inverting X'X magnifies rounding errors once more by the condition number."""
    return magnify_tolerance(evaluation, quantity, reference, evaluation.fit.columns.condition)


DEFECTS = [
    Defect(
        "units",
        "Columns in very different units lose digits, and then whole coefficients",
        "The pseudo-inverse and the rank are taken without scaling the columns, and so again in Wald tests. "
        "Digits go as the columns' sizes spread. At a ratio near 1e15 (1e8 in a Wald test) a direction is "
        "cut off.",
        "Rescale the columns to similar sizes, and centre timestamps, before fitting.",
        FROM_LEAST_SQUARES,
        lambda e: compute_norm_ratio(append_ones(e.fit)) > 4,
        ("large-regressor", "lm.coef"),
        'print(smf.ols("y ~ t", d).fit().params)',
        error_bound=bound_unscaled_error,
        raises=(ValueError,),
        rounding=True,
    ),
    Defect(
        "qr-covariance",
        'method="qr" loses twice the digits in the covariance',
        "It inverts R'R rather than R, which squares the condition number.",
        "Use the default method.",
        FROM_COVARIANCE | WALD_TESTS | {"lm.xtx_inverse", "lm.dfbetas"},
        lambda e: e.case.invocation.method == "qr" and e.fit.columns.condition > 10,
        ("longley-qr", "lm.se"),
        'print(smf.ols("TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR", d).fit(method="qr").bse)',
        error_bound=bound_squared_error,
        rounding=True,
    ),
]
