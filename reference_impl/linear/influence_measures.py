"""Scaled residuals, and what each row and column does to the fit."""

from functools import cached_property

import numpy as np

from reference_impl import influence, ols
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.linear.least_squares import ROUNDING, LeastSquares


class InfluenceMeasures(LeastSquares):
    """The formulas are in `influence`."""

    @cached_property
    def resid_var(self) -> Vector:
        return influence.residual_variances(self.leverage, self.mse)

    @cached_property
    def resid_pearson(self) -> Vector:
        r"""The row's weight w is 1 in an unweighted fit.

        $$ \sqrt{w_i} \, e_i / s $$
        """
        return influence.standardise(self.mask_if_perfect(self.e), self.sigma2)

    @cached_property
    def student(self) -> Vector:
        return influence.studentised_residuals(self.mask_if_perfect(self.e), self.h, self.mse)

    @cached_property
    def mse_deleted(self) -> Vector:
        """s² without each row. NaN where the other rows fit perfectly, since its users divide by it."""
        s2 = influence.deleted_variances(self.mask_if_perfect(self.e), self.h, self.df_resid)
        return np.where(s2 < ROUNDING * self.columns.condition * self.sse, np.nan, s2)

    @cached_property
    def student_external(self) -> Vector:
        r"""$$ t_i = \frac{e_i}{s_{(i)} \sqrt{1 - h_i}} $$"""
        return influence.studentised_residuals(self.mask_if_perfect(self.e), self.h, self.mse_deleted)

    @cached_property
    def press_resid(self) -> Vector:
        return influence.deleted_residuals(self.resid, self.h)

    @cached_property
    def press(self) -> Scalar:
        r"""The row's weight w is 1 in an unweighted fit.

        $$ \sum_i w_i \left(\frac{e_i}{1 - h_i}\right)^2 $$
        """
        return ols.sum_of_squares(self.whiten(self.press_resid))

    @cached_property
    def cooks_d(self) -> Vector:
        return influence.cooks_distance(self.student, self.h, self.p)

    @cached_property
    def dffits(self) -> Vector:
        return influence.dffits(self.student_external, self.h)

    @cached_property
    def dfbetas(self) -> Matrix:
        r"""Here aᵢ is column i of the matrix A, with b = Ay.

        $$ \frac{b_j - b_{j(i)}}{s_{(i)} \sqrt{((X'X)^{-1})_{jj}}} $$
        $$ b - b_{(i)} = \frac{a_i e_i}{1 - h_i} $$
        """
        deleted = influence.deleted_residuals(self.e, self.h)
        return self.columns.expand(
            influence.dfbetas(self.A, deleted, self.mse_deleted, self.unscaled_cov), (1,)
        )

    @cached_property
    def vif(self) -> Vector:
        r"""For the columns that are not constant. Rⱼ² is the R² of column j on the others.

        $$ \frac{1}{1 - R_j^2} $$
        """
        X, ones = self.whiten(self.X), self.whiten(self.ones)
        return influence.variance_inflation(X, ones, self.xtx_inverse)[self.varying]
