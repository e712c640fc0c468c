"""Tests of linear functions of the coefficients, with one interface for each kind of fit and `df_method`.

The rows L that an estimator takes are estimable, and have entries for the kept columns only.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from parity_tests.audit.check import Report, untestable
from parity_tests.core.model import Array, InputError
from reference_impl import LinearFit, MixedFit, hotelling, inference, prediction
from reference_impl.arguments import convert_alpha
from reference_impl.mixed import kenward_roger, small_sample
from reference_impl.mixed.small_sample import FTest

type DfMethod = Literal["satterthwaite", "kenward-roger"]
type Estimator = LinearEstimator | SatterthwaiteEstimator | KenwardRogerEstimator


class Estimates(NamedTuple):
    estimate: Array
    se: Array
    df: Array


@dataclass(frozen=True)
class LinearEstimator:
    """Uses the covariance of the fit, and the degrees of freedom that go with it."""

    fit: LinearFit
    alpha: float

    def estimate_rows(self, L: Array) -> Estimates:
        fit, rows = self.fit, self.fit.transform_to_basis(L)
        variance = prediction.mean_variance(rows, fit.basis_cov)
        is_zero = np.abs(variance) <= untestable.ZERO_VARIANCE * fit.sigma2 * (rows**2).sum(axis=1)
        if fit.perfect and fit.scale is None:
            is_zero[:] = fit.df_resid > 0
        se = np.where(self._find_undefined(rows), np.nan, np.sqrt(np.where(is_zero, 0, variance)))
        return Estimates(rows @ fit.effects, se, np.ones(len(L)) * fit.compute_df(rows))

    def test_rows(self, L: Array) -> FTest:
        fit, rows, j = self.fit, self.fit.transform_to_basis(L), len(L)
        wald = np.nan if self._find_undefined(rows).any() else fit.compute_wald(L)
        F, df = inference.wald_f(wald, j), fit.df_t
        if fit.covariance.has_row_df and fit.use_t:
            if np.isnan(wald):
                return FTest(np.nan, j, np.nan, np.nan)
            basis = fit.cr2_basis @ np.linalg.qr(rows.T).Q
            F, df = hotelling.hotelling_f(wald, j, hotelling.wishart_df(basis, fit.Q, fit.cluster_codes[0]))
        return FTest(F, j, df, inference.f_p(F, j, df))

    def _find_undefined(self, rows: Array) -> Array:
        """Return the mask of the `rows` that depend on a row of leverage 1, under HC2 or HC3."""
        if not untestable.divides_by_zero(self.fit):
            return np.zeros(len(rows), bool)
        loadings = np.abs(rows @ self.fit.Q[self.fit.saturated].T).max(axis=1)
        return loadings > untestable.NO_LOADING * np.linalg.norm(rows, axis=1)


@dataclass(frozen=True)
class SatterthwaiteEstimator:
    fit: MixedFit
    alpha: float

    def estimate_rows(self, L: Array) -> Estimates:
        at = self.fit.at
        return Estimates(L @ at.coef, prediction.mean_se(L, at.cov), small_sample.satterthwaite_df(at, L))

    def test_rows(self, L: Array) -> FTest:
        return small_sample.pooled_f_test(self.fit.at, L)


@dataclass(frozen=True)
class KenwardRogerEstimator:
    fit: MixedFit
    alpha: float

    def estimate_rows(self, L: Array) -> Estimates:
        adjustment = self.fit.kenward_roger_adjustment
        se = prediction.mean_se(L, adjustment.adjusted_cov)
        return Estimates(L @ self.fit.b, se, kenward_roger.contrast_df(adjustment, L))

    def test_rows(self, L: Array) -> FTest:
        return kenward_roger.f_test(self.fit.kenward_roger_adjustment, self.fit.b, L)


def make_estimator(report: Report, df_method: DfMethod, alpha: float | None = None) -> Estimator:
    """Return the estimator for the reference fit of `report`. Raises InputError for a bad argument."""
    methods = get_args(DfMethod.__value__)
    if not isinstance(df_method, str) or df_method not in methods:
        raise InputError(f"df_method must be {' or '.join(map(repr, methods))}; got {df_method!r}")
    try:
        alpha = report.case.alpha if alpha is None else convert_alpha(alpha)
    except ValueError as error:
        raise InputError(str(error)) from None
    report.require_reference()
    fit = report.fit_check.policy.fit
    if isinstance(fit, LinearFit):
        return LinearEstimator(fit, alpha)
    if report.case.scope.fixed_ratios:
        raise InputError(
            "there are no tests for a mixed model with a penalty, with free= or with overlapping effects, "
            "because its variances are not at the maximum of the unconstrained likelihood"
        )
    if df_method == "satterthwaite":
        return SatterthwaiteEstimator(fit, alpha)
    if not fit.reml:
        raise InputError("df_method='kenward-roger' needs a fit by REML; this one is by maximum likelihood")
    return KenwardRogerEstimator(fit, alpha)
