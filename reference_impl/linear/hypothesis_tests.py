"""Tests and intervals for the coefficients, under the fit's own covariance."""

from functools import cached_property

import numpy as np

from reference_impl import covariances, design, inference, linalg, ols, prediction
from reference_impl.arguments import require_argument
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.linear.covariance import Covariance


class HypothesisTests(Covariance):
    """t tests and Wald tests. The formulas are in `inference`."""

    # Each coefficient alone.

    @cached_property
    def t(self) -> Vector:
        r"""$$ t_j = b_j / se_j $$"""
        return inference.t_ratios(self.coef, self.mask_if_perfect(self.se))

    @cached_property
    def pvalue(self) -> Vector:
        r"""T has Student's t distribution on df degrees of freedom, which are usually n − p.

        $$ 2 P(T_{df} > |t_j|) $$
        """
        return inference.two_sided_p(self.t, self.df)

    @cached_property
    def ci(self) -> Matrix:
        r"""The multiplier is a quantile of Student's t, and α is 0.05 for a 95% interval.

        $$ b_j \pm t_{df}(1 - \alpha / 2) \, se_j $$
        """
        return inference.interval(self.coef, self.se, self.df, self.alpha)

    # The hypothesis Rβ = q. This R is the user's, and not the triangular factor.

    def compute_wald(self, R: Matrix, q: Vector | None = None) -> Scalar:
        """Return the Wald statistic for Rb = q on the kept columns, or NaN if RCR' is singular."""
        if not len(R) or (self.perfect and self.scale is None):
            return np.nan
        R, q = inference.orthonormal_hypothesis(
            self.transform_to_basis(R), np.zeros(len(R)) if q is None else q
        )
        # A sandwich can be singular, as with fewer clusters than restrictions.
        if not self.covariance.classical:
            floor = design.RANK_TOLERANCE * max(self.mse, np.trace(self.basis_cov))
            if not linalg.is_positive_definite(R @ self.basis_cov @ R.T - floor * np.eye(len(R))):
                return np.nan
        return inference.wald(R, q, self.effects, self.basis_cov)

    @cached_property
    def hypothesis_rows(self) -> Matrix:
        return self.columns.select_kept(require_argument("R", self.hypothesis))

    @cached_property
    def restriction_count(self) -> int:
        return len(self.hypothesis_rows)

    @cached_property
    def contrast_rows(self) -> Matrix:
        return self.transform_to_basis(self.hypothesis_rows)

    @cached_property
    def contrast(self) -> Vector:
        r"""$$ Rb $$"""
        return ols.fitted_values(self.contrast_rows, self.effects)

    @cached_property
    def contrast_se(self) -> Vector:
        r"""$$ \sqrt{(RCR')_{jj}} $$"""
        return prediction.mean_se(self.contrast_rows, self.basis_cov)

    @cached_property
    def contrast_t(self) -> Vector:
        r"""$$ t_j = \frac{(Rb - q)_j}{\sqrt{(RCR')_{jj}}} $$"""
        return inference.t_ratios(
            self.contrast, self.mask_if_perfect(self.contrast_se), require_argument("q", self.q)
        )

    @cached_property
    def contrast_pvalue(self) -> Vector:
        r"""$$ 2 P(T_{df} > |t_j|) $$"""
        return inference.two_sided_p(self.contrast_t, self.compute_df(self.contrast_rows))

    @cached_property
    def contrast_ci(self) -> Matrix:
        r"""$$ (Rb)_j \pm t_{df}(1 - \alpha / 2) \sqrt{(RCR')_{jj}} $$"""
        return inference.interval(
            self.contrast, self.contrast_se, self.compute_df(self.contrast_rows), self.alpha
        )

    @cached_property
    def wald(self) -> Scalar:
        return self.compute_wald(self.hypothesis_rows, self.q)

    @cached_property
    def wald_pvalue(self) -> Scalar:
        return inference.chi2_p(self.wald, self.restriction_count)

    @cached_property
    def wald_f(self) -> Scalar:
        return inference.wald_f(self.wald, self.restriction_count)

    @cached_property
    def wald_f_pvalue(self) -> Scalar:
        return inference.f_p(self.wald_f, self.restriction_count, self.df_f)

    # The overall F test.

    @cached_property
    def constant(self) -> Vector:
        """The coefficients with which the columns add up to a constant."""
        if self.constant_column is not None:
            return np.equal(self.columns.kept, self.constant_column) * linalg.convert_number(1, self.y)
        return ols.coefficients(
            *linalg.triangularise(self.augmented_r[:, self.columns.kept], self.augmented_r[:, -2])
        )

    @cached_property
    def constant_index(self) -> int:
        """The index of the coefficient that does most to make up the constant."""
        return int(np.argmax(np.abs(self.constant) * design.column_norms(self.R)))

    @cached_property
    def slopes(self) -> Matrix:
        """The hypothesis that the mean is constant.

        With an intercept, it sets each other coefficient to 0.
        """
        rows = linalg.identity(self.p, self.y)
        if not self.k_constant:
            return rows
        rows[:, self.constant_index] -= self.constant / self.constant[self.constant_index]
        return np.delete(rows, self.constant_index, axis=0)

    @cached_property
    def overall_wald(self) -> Scalar:
        """The Wald statistic for `slopes`. Under the classical covariance it reduces to (SST − SSE) / s²."""
        if self.covariance is covariances.NONROBUST:
            return self.ess / self.mask_if_perfect(self.mse)
        return self.compute_wald(self.slopes)

    @cached_property
    def f(self) -> Scalar:
        r"""$$ F = \frac{W}{p - 1}, \quad \text{classically } \frac{(SST - SSE) / (p - 1)}{s^2} $$"""
        return inference.wald_f(self.overall_wald, self.df_model)

    @cached_property
    def f_pvalue(self) -> Scalar:
        r"""$$ P(F_{p - 1, df} > F) $$"""
        return inference.f_p(self.f, self.df_model, self.df_f)
