"""Finds the coefficients that have no test on these data, and why."""

from typing import NamedTuple

import numpy as np

from parity_tests.core.model import Array, Case
from parity_tests.harness.comparison.overrides import Overrides, compute_original
from parity_tests.harness.comparison.reference import Reference
from reference_impl import LinearFit, MixedFit, linalg

L = LinearFit

# Defined for the coefficients that do not depend on a row of leverage 1.
PARTLY_DEFINED_PROPERTIES = (L.se, L.t, L.pvalue, L.ci, L.f, L.f_pvalue)
ZERO_VARIANCE = 1e-13  # a robust variance below this multiple of the classical one is rounding noise
NO_LOADING = 1e-8  # a loading below this multiple of the coefficient's norm over all rows is rounding noise


class Untestable(NamedTuple):
    """A mask of the coefficients for each reason."""

    not_estimable: Array
    on_leverage_one: Array  # under HC2 or HC3, where such a row adds 0/0 to the variance
    zero_variance: Array
    negative_variance: Array
    undefined: Array  # as under the jackknife, where a cluster cannot be left out


def divides_by_zero(fit: LinearFit | MixedFit) -> bool:
    return isinstance(fit, LinearFit) and fit.cov_type in ("HC2", "HC3") and bool(fit.saturated.any())


def ignore_leverage_one(reference: Reference) -> Reference:
    """Return the fit in which a row of leverage 1 adds 0, which is exact for unaffected coefficients."""
    if not divides_by_zero(reference.fit):
        return reference
    return reference.with_overrides(
        "ignore leverage one",
        {**reference.overrides, LinearFit.h: lambda f: np.where(f.saturated, 0, f.leverage)},
    )


def mark_undefined_tests(reference: Reference, untestable: Untestable) -> Reference:
    """Return the reference with NaN or 0 where float64 would give rounding noise for 0/0 or for 0."""
    reference, on_leverage_one = ignore_leverage_one(reference), untestable.on_leverage_one
    if isinstance(fit := reference.fit, MixedFit):
        return reference
    is_zero = (untestable.zero_variance | fit.perfect) & (fit.scale is None)
    if not (is_undefined := is_zero | on_leverage_one).any():
        return reference
    se_factor = np.where(on_leverage_one | (is_zero & (fit.df_resid == 0)), np.nan, ~is_zero)
    is_f_undefined = on_leverage_one.any() and fit.slopes[:, on_leverage_one[fit.columns.kept]].any()
    overrides: Overrides[LinearFit] = {
        L.se: lambda f: np.where(se_factor == 1, compute_original(f, L.se), se_factor),
        L.t: lambda f: np.where(is_undefined, np.nan, compute_original(f, L.t)),
        L.ci: lambda f: np.where(is_undefined[:, None], np.nan, compute_original(f, L.ci)),
        L.f: lambda f: np.nan if is_f_undefined else compute_original(f, L.f),
    }
    return reference.with_overrides("undefined tests", {**reference.overrides, **overrides})


def find_nuisance_columns(case: Case) -> Array:
    """Return the constant and the dummies that are within one cluster, as those of fixed effects are."""
    dimensions: list[Array] = []
    if case.clusters is not None:
        dimensions = list(np.reshape(case.clusters, (len(case.y), -1)).T)

    def is_nuisance(column: Array) -> bool:
        is_one = column == 1
        is_dummy = (is_one | (column == 0)).all()
        return bool(
            is_one.all() or (is_dummy and any(len(set(labels[is_one])) == 1 for labels in dimensions))
        )

    return np.array([is_nuisance(column) for column in case.X.T])


def list_unaffected_regressors(case: Case, untestable: Untestable) -> tuple[str, ...]:
    """Return the names of the other columns, if negative variances of nuisance columns are the only fault."""
    is_untestable, is_nuisance = np.any(untestable, axis=0), find_nuisance_columns(case)
    if (is_untestable & ~(untestable.negative_variance & is_nuisance)).any():
        return ()
    return tuple(case.names[j] for j in np.flatnonzero(~is_nuisance))


def compute_variance_ratios(fit: LinearFit) -> Array:
    """Return each coefficient's variance, divided by its classical variance."""
    return fit.cov.diagonal() / (fit.mse * fit.xtx_inverse.diagonal())


def find_untestable(fit: LinearFit | MixedFit) -> Untestable:
    estimable = fit.columns.estimable_coefs
    empty_mask = np.zeros_like(estimable)
    if isinstance(fit, MixedFit) or fit.covariance.classical or fit.perfect:
        return Untestable(~estimable, empty_mask, empty_mask, empty_mask, empty_mask)
    on_leverage_one = empty_mask
    if divides_by_zero(fit):
        loadings = np.abs(linalg.solve_upper(fit.R, fit.Q[fit.saturated].T)).max(axis=1)
        on_leverage_one = fit.columns.expand(loadings / np.sqrt(fit.unscaled_cov.diagonal())) > NO_LOADING
    ratios, is_remaining = compute_variance_ratios(fit), estimable & ~on_leverage_one
    is_zero = np.abs(ratios) <= ZERO_VARIANCE
    return Untestable(
        ~estimable,
        estimable & on_leverage_one,
        is_remaining & is_zero,
        is_remaining & ~is_zero & (ratios < 0),
        is_remaining & np.isnan(ratios),
    )
