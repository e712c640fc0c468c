"""Diagnostics of the residuals and of X, as at the foot of a regression table."""

from functools import cached_property

import numpy as np

from reference_impl import algebra, diagnostics, inference
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.linear.least_squares import LeastSquares


class DiagnosticStatistics(LeastSquares):
    """The formulas are in `diagnostics` and `algebra`."""

    # The residuals.

    @cached_property
    def e_observed(self) -> Vector:
        return self.mask_if_perfect(self.e)[self.used]

    @cached_property
    def durbin_watson(self) -> Scalar:
        return diagnostics.durbin_watson(self.e_observed)

    @cached_property
    def skew(self) -> Scalar:
        r"""$$ S = \frac{m_3}{m_2 \sqrt{m_2}}, \quad m_k = \frac{1}{n} \sum_i (e_i - \bar{e})^k $$"""
        return diagnostics.skewness(self.e_observed)

    @cached_property
    def kurtosis(self) -> Scalar:
        r"""$$ K = \frac{m_4}{m_2^2}, \quad m_k = \frac{1}{n} \sum_i (e_i - \bar{e})^k $$"""
        return diagnostics.kurtosis(self.e_observed)

    @cached_property
    def jarque_bera(self) -> Scalar:
        return diagnostics.jarque_bera(self.skew, self.kurtosis, self.n)

    @cached_property
    def jarque_bera_pvalue(self) -> Scalar:
        r"""$$ P(\chi^2_2 > \text{Jarque-Bera}) $$"""
        return inference.chi2_p(self.jarque_bera, 2)

    @cached_property
    def omnibus(self) -> Scalar:
        r"""The two terms are the skewness S and the kurtosis K, each transformed to be standard normal.

        The transformations are D'Agostino's, and Anscombe and Glynn's. They are too long to print here, and
        are written out in `reference_impl/diagnostics.py`.

        $$ z_S^2 + z_K^2 $$
        """
        if self.n < diagnostics.OMNIBUS_ROWS:
            return np.nan
        return diagnostics.omnibus(self.skew, self.kurtosis, self.n)

    @cached_property
    def omnibus_pvalue(self) -> Scalar:
        r"""$$ P(\chi^2_2 > z_S^2 + z_K^2) $$"""
        return inference.chi2_p(self.omnibus, 2)

    # The matrices of the normal equations.

    @cached_property
    def xtx(self) -> Matrix:
        r"""$$ X'X $$"""
        return self.columns.expand(algebra.cross_product(self.Xw, self.Xw), (0, 1))

    @cached_property
    def xty(self) -> Vector:
        r"""$$ X'y $$"""
        return self.columns.expand(algebra.cross_product(self.Xw, self.yw))

    @cached_property
    def xtx_det(self) -> Scalar:
        r"""$$ |X'X| $$"""
        return algebra.determinant(self.xtx) if self.columns.full_rank else 0.0

    @cached_property
    def x_cov(self) -> Matrix:
        r"""Here x̄ holds the means of the columns.

        $$ \frac{(X - 1\bar{x}')'(X - 1\bar{x}')}{n - 1} $$
        """
        return algebra.sample_covariance(self.X)

    @cached_property
    def smallest_eigenvalue(self) -> Scalar:
        return diagnostics.smallest_eigenvalue(self.unscaled_cov) if self.columns.full_rank else 0.0

    @cached_property
    def condition_number(self) -> Scalar:
        if not self.columns.full_rank:
            return np.inf
        return diagnostics.condition_number(self.R.T @ self.R, self.smallest_eigenvalue)
