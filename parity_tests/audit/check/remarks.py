"""Remarks on results that are correct but easy to misread. Each needs a material change in a number."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import patsy

from parity_tests.audit.check import formatting
from parity_tests.audit.check.fit_check import FitCheck
from parity_tests.audit.check.origin import Origin, find_group_name
from parity_tests.audit.check.patsy_formula import extract_fixed_terms
from parity_tests.core.model import Array, Case
from parity_tests.core.text import format_count
from parity_tests.harness.comparison.reference import Reference, make_reference
from parity_tests.harness.quantities import CATALOGUE
from reference_impl import LinearFit, MixedFit, design

MIN_CHANGE = 0.1  # relative for a standard error, and absolute for R²
MIN_WIDTH_RATIO = 1.25  # of two confidence intervals, for a test whose p-value is borderline
BORDERLINE_PVALUES = (1e-3, 0.2)
FEW_CLUSTERS = 50
NEGLIGIBLE_WEIGHT = 1e-6  # relative to the largest weight
NEGLIGIBLE_SQUARE = 1e-4  # a mean weighted squared residual, relative to that of all rows
MAX_REFIT_CELLS = 2_000_000  # of X, for a remark that needs another fit


def find_remarks(check: FitCheck, origin: Origin) -> Iterator[str]:
    case, fit = check.reference.case, check.reference.fit
    if case.scope.fixed_ratios:
        return
    if isinstance(fit, MixedFit):
        yield from find_missing_group_intercept(case, origin)
        yield from find_z_test_difference(case, fit)
        yield from find_se_convention_difference(case, fit)
    elif not fit.perfect:
        yield from find_uncentred_r_squared(case, fit)
        if case.X.size <= MAX_REFIT_CELLS:
            yield from find_few_clusters(case, fit)
    if origin.table is not None and case.X.size <= MAX_REFIT_CELLS:
        yield from find_design_difference(case, origin)


def find_negligible_weights(reference: Reference) -> Iterator[str]:
    """Yield a warning if rows count as observations although their weights remove them from the fit."""
    case = reference.case
    weights = 1 / case.sigma if case.sigma is not None and case.sigma.ndim == 1 else case.weights
    if (
        weights is None
        or not (is_small := (weights > 0) & (weights <= NEGLIGIBLE_WEIGHT * weights.max())).any()
    ):
        return
    # A small weight that is a true inverse variance goes with a large residual.
    squares = weights * reference.get_value(CATALOGUE["lm.resid"]) ** 2
    if squares[is_small].mean() <= NEGLIGIBLE_SQUARE * squares.mean():
        yield (
            f"The weight is negligible (at most {weights[is_small].max():.2g}) in "
            f"{format_count(int(is_small.sum()), 'row')}. Such rows add nothing to the fit but count as "
            "observations, which makes the standard errors too small. If the weight stands for 0, "
            "delete them."
        )


def find_uncentred_r_squared(case: Case, fit: LinearFit) -> Iterator[str]:
    if fit.spans_constant or fit.p + 1 >= fit.n or case.scope.excluded:
        return
    X = np.column_stack([np.ones(len(case.y)), case.X])
    centred = LinearFit(X, fit.y, fit.weights, fit.error_cov).r2
    if abs(fit.r2 - centred) > MIN_CHANGE:
        yield (
            f"The model has no constant, so its R² of {fit.r2:.2f} is taken about zero, not about the mean. "
            f"With a constant, R² is {centred:.2f}."
        )


def find_missing_group_intercept(case: Case, origin: Origin) -> Iterator[str]:
    model = origin.model
    if model is not None and not model.k_re and model.n_groups > 1:
        group = find_group_name(model)
        if not any(term.name == group and "Intercept" in term.names for term in case.random):
            yield (
                f"(1 | {group}) is not in this model: once it has variance components, MixedLM adds that "
                'term only if you pass re_formula="1".'
            )


def find_most_changed_test(case: Case, before: Array, after: Array, width_ratio: Array) -> int | None:
    """Return the index of the coefficient whose test changes most, if any changes materially."""
    is_crossing = (before < case.alpha) != (after < case.alpha)
    is_borderline = (
        (after > BORDERLINE_PVALUES[0]) & (before < BORDERLINE_PVALUES[1]) & (width_ratio > MIN_WIDTH_RATIO)
    )
    is_finite = np.isfinite(before + after)
    is_slope = np.ptp(case.X.astype(float), axis=0) > 0
    for mask in (
        is_finite & is_crossing & is_slope,
        is_finite & is_borderline & is_slope,
        is_finite & is_crossing,
    ):
        if mask.any():
            return int(np.flatnonzero(mask)[np.argmax(width_ratio[mask])])
    return None


def compute_width(interval: Array) -> Array:
    return interval[:, 1] - interval[:, 0]


def find_z_test_difference(case: Case, fit: MixedFit) -> Iterator[str]:
    t = fit.satterthwaite_pvalue
    if (
        j := find_most_changed_test(
            case, fit.pvalue, t, compute_width(fit.satterthwaite_ci) / compute_width(fit.ci)
        )
    ) is not None:
        yield (
            f"MixedLM tests by z, which takes the variances as known. For {case.names[j]}, p is "
            f"{formatting.format_number(fit.pvalue[j], 2)} by z, and {formatting.format_number(t[j])} by "
            f"Satterthwaite's t on {fit.satterthwaite_df[j]:.1f} degrees of freedom, as in the table."
        )


def find_se_convention_difference(case: Case, fit: MixedFit) -> Iterator[str]:
    differences = np.nan_to_num(np.abs(fit.se_joint / fit.se - 1))
    if not fit.best.singular and differences[j := int(np.argmax(differences))] > MIN_CHANGE:
        yield (
            f"MixedLM's standard errors follow another convention than lme4's, which the table has. For "
            f"{case.names[j]} they are {formatting.format_number(fit.se_joint[j])} and "
            f"{formatting.format_number(fit.se[j])}."
        )


def find_few_clusters(case: Case, fit: LinearFit) -> Iterator[str]:
    if (
        case.cov_type != "cluster"
        or case.clusters is None
        or len(fit.cluster_counts) > 1
        or fit.cluster_counts[0] >= FEW_CLUSTERS
    ):
        return
    if case.sigma is not None:
        return
    cr2_fit = make_reference(
        replace(case, cov_type="CR2", use_t=True, correction=None, df_correction=True)
    ).fit
    has_variance = fit.columns.estimable_coefs & (
        fit.se > 1e-6 * np.sqrt(fit.mse * fit.xtx_inverse.diagonal())
    )
    pvalues = np.where(has_variance, cr2_fit.pvalue, np.nan)
    if (
        j := find_most_changed_test(
            case, fit.pvalue, pvalues, compute_width(cr2_fit.ci) / compute_width(fit.ci)
        )
    ) is not None:
        yield (
            f"With only {fit.cluster_counts[0]} clusters, these tests reject too often. For {case.names[j]}, "
            f"p is {formatting.format_number(fit.pvalue[j], 2)} here, and "
            f"{formatting.format_number(cr2_fit.pvalue[j], 2)} by CR2, with a standard error of "
            f"{formatting.format_number(cr2_fit.se[j])} on {cr2_fit.df[j]:.1f} degrees of "
            "freedom. For its whole table, check your data with --cov-type CR2."
        )


def find_design_difference(case: Case, origin: Origin) -> Iterator[str]:
    """Yield a remark if patsy would build another design matrix than lmparity's formula parser did."""
    if origin.table is None or not (fixed := extract_fixed_terms(case, origin.table)):
        return
    try:
        patsy_X = np.asarray(patsy.dmatrix(fixed, origin.table, eval_env=patsy.EvalEnvironment([])))
    except patsy.PatsyError, TypeError:  # patsy raises TypeError for nullable and Arrow dtypes
        return
    X = case.X.astype(float)
    if len(patsy_X) != len(X) or sorted(map(bytes, patsy_X.T + 0.0)) == sorted(map(bytes, X.T + 0.0)):
        return
    ranks = {len(design.independent_columns(A)) for A in (patsy_X, X, np.hstack([patsy_X, X]))}
    if len(ranks) > 1:
        yield "This formula was read as R reads it. statsmodels' own formulas would make another model."
    elif patsy_X.shape != X.shape or not np.allclose(np.sort(patsy_X, axis=1), np.sort(X, axis=1)):
        yield (
            "This formula was coded as R codes it. statsmodels' own formulas would fit the same model with "
            "other columns, and so print other coefficients."
        )
