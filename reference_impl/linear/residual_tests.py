"""Tests of an unweighted fit for unequal variances, serial correlation and a nonlinear mean."""

from functools import cached_property

from reference_impl import specification_tests
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.linear.least_squares import LeastSquares
from reference_impl.specification_tests import AuxiliaryResult, Result


class ResidualTests(LeastSquares):
    """Each test at its usual options. `specification_tests` has the formulas, and the other options."""

    @cached_property
    def tested_resid(self) -> Vector:
        return self.mask_if_perfect(self.resid)

    @cached_property
    def X_kept(self) -> Matrix:
        return self.columns.select_kept(self.X)

    @cached_property
    def residual_lags(self) -> int:
        return specification_tests.default_lags(self.n)

    @cached_property
    def breusch_pagan_test(self) -> AuxiliaryResult:
        return specification_tests.breusch_pagan(self.tested_resid, self.X[:, self.varying])

    @cached_property
    def breusch_pagan(self) -> Scalar:
        return self.breusch_pagan_test.chi2

    @cached_property
    def breusch_pagan_pvalue(self) -> Scalar:
        r"""$$ P(\chi^2_{p-1} > n R^2) $$"""
        return self.breusch_pagan_test.chi2_pvalue

    @cached_property
    def white_test(self) -> AuxiliaryResult:
        return specification_tests.white(self.tested_resid, self.X[:, self.varying])

    @cached_property
    def white(self) -> Scalar:
        return self.white_test.chi2

    @cached_property
    def white_pvalue(self) -> Scalar:
        r"""$$ P(\chi^2_j > n R^2), \quad j = \text{the rank that the columns add to a constant} $$"""
        return self.white_test.chi2_pvalue

    @cached_property
    def goldfeld_quandt_test(self) -> Result:
        return specification_tests.goldfeld_quandt(self.X_kept, self.tested_resid)

    @cached_property
    def goldfeld_quandt(self) -> Scalar:
        return self.goldfeld_quandt_test.statistic

    @cached_property
    def goldfeld_quandt_pvalue(self) -> Scalar:
        r"""$$ P(F_{n_2 - p, n_1 - p} > F) $$"""
        return self.goldfeld_quandt_test.pvalue

    @cached_property
    def breusch_godfrey_test(self) -> AuxiliaryResult:
        return specification_tests.breusch_godfrey(self.tested_resid, self.X_kept, self.residual_lags)

    @cached_property
    def breusch_godfrey(self) -> Scalar:
        return self.breusch_godfrey_test.chi2

    @cached_property
    def breusch_godfrey_pvalue(self) -> Scalar:
        r"""$$ P(\chi^2_m > \text{Breusch-Godfrey}), \quad m = \text{a fifth of the rows, up to 10} $$"""
        return self.breusch_godfrey_test.chi2_pvalue

    @cached_property
    def ljung_box_test(self) -> Result:
        return specification_tests.ljung_box(self.tested_resid, self.residual_lags)

    @cached_property
    def ljung_box(self) -> Scalar:
        return self.ljung_box_test.statistic[-1]

    @cached_property
    def ljung_box_pvalue(self) -> Scalar:
        r"""$$ P(\chi^2_m > \text{Ljung-Box}), \quad m = \text{a fifth of the rows, up to 10} $$"""
        return self.ljung_box_test.pvalue[-1]

    @cached_property
    def reset_test(self) -> AuxiliaryResult:
        return specification_tests.reset(self.X_kept, self.mask_if_perfect(self.y))

    @cached_property
    def reset(self) -> Scalar:
        return self.reset_test.f

    @cached_property
    def reset_pvalue(self) -> Scalar:
        r"""$$ P(F_{j, n - p - j} > F) $$"""
        return self.reset_test.f_pvalue

    @cached_property
    def harvey_collier_test(self) -> Result:
        return specification_tests.harvey_collier(self.X_kept, self.tested_resid)

    @cached_property
    def harvey_collier(self) -> Scalar:
        r"""The w are the recursive residuals, each from a fit to the rows before it.

        $$ |t| = \frac{|\bar{w}|}{s_w / \sqrt{n - p}} $$
        """
        return abs(self.harvey_collier_test.statistic)

    @cached_property
    def harvey_collier_pvalue(self) -> Scalar:
        r"""$$ 2 P(T_{n - p - 1} > |t|) $$"""
        return self.harvey_collier_test.pvalue
