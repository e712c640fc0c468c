"""Estimates and tests of linear combinations of the coefficients, for linear and mixed fits alike."""

from typing import NamedTuple

import numpy as np

from parity_tests.audit.calls.specification import Formula
from parity_tests.core.model import Array, Comparator
from reference_impl import LinearFit, MixedFit, inference, linalg, ols, prediction

type Fit = LinearFit | MixedFit


def get_denominator_df(fit: Fit) -> float:
    """MixedLM takes n − p where a t or F test is requested."""
    return fit.n - fit.p if isinstance(fit, MixedFit) else fit.df_f


def convert_precision(values: Array, fit: Fit) -> Array:
    """Return `values` in the number type of `fit`, which can be that of the oracle."""
    return values * linalg.convert_number(1, fit.y)


def make_estimate_comparator(compute_se: Formula) -> Comparator:
    """The error scale is the magnitude, but at least the standard error."""
    return Comparator(lambda fit, value: np.fmax(np.abs(value), compute_se(fit)))


class Combinations(NamedTuple):
    """Rb against q. A value is NaN if its row has a missing entry or is not estimable."""

    R: Array
    q: Array | float = 0
    use_t: bool = True

    def get_rows(self, fit: Fit) -> tuple[Array, Array]:
        """Return R on the basis of the fit's covariance, and for each row 1, or NaN if it is undefined."""
        is_complete = np.isfinite(self.R).all(axis=1)
        R = np.where(is_complete[:, None], self.R, 0)
        rows = convert_precision(fit.columns.select_kept(R), fit)
        factors = np.where(is_complete & fit.columns.estimable(R), 1, np.nan)
        return (rows if isinstance(fit, MixedFit) else fit.transform_to_basis(rows)), factors

    def get_df(self, fit: Fit) -> float:
        return get_denominator_df(fit) if self.use_t else np.inf

    def compute_estimate(self, fit: Fit) -> Array:
        rows, factors = self.get_rows(fit)
        return factors * ols.fitted_values(rows, fit.b if isinstance(fit, MixedFit) else fit.effects)

    def compute_se(self, fit: Fit) -> Array:
        rows, factors = self.get_rows(fit)
        if isinstance(fit, MixedFit):
            return factors * prediction.mean_se(rows, fit.C_joint)
        return factors * prediction.mean_se(rows, fit.mask_if_perfect(fit.basis_cov))

    def compute_t(self, fit: Fit) -> Array:
        return inference.t_ratios(self.compute_estimate(fit), self.compute_se(fit), self.q)

    def compute_pvalue(self, fit: Fit) -> Array:
        return inference.two_sided_p(self.compute_t(fit), self.get_df(fit))

    def compute_interval(self, fit: Fit, alpha: float) -> Array:
        return inference.interval(self.compute_estimate(fit), self.compute_se(fit), self.get_df(fit), alpha)

    def compute_wald(self, fit: Fit) -> float:
        """Test all rows together. They must be linearly independent."""
        if not fit.columns.estimable(self.R).all():
            return np.nan
        rows, q = convert_precision(fit.columns.select_kept(self.R), fit), self.q + np.zeros(len(self.R))
        if isinstance(fit, LinearFit):
            return fit.compute_wald(rows, convert_precision(q, fit))
        if not linalg.is_positive_definite(rows @ fit.C_joint @ rows.T):
            return np.nan
        return inference.wald(rows, q, fit.b, fit.C_joint)

    def compute_joint_statistic(self, fit: Fit) -> float:
        """Return F if `use_t`, and otherwise χ²."""
        wald = self.compute_wald(fit)
        return inference.wald_f(wald, len(self.R)) if self.use_t else wald

    def compute_joint_pvalue(self, fit: Fit) -> float:
        return inference.f_p(
            inference.wald_f(self.compute_wald(fit), len(self.R)), len(self.R), self.get_df(fit)
        )
