"""Predictions and their intervals: at the rows of X, at new rows, and on average."""

from functools import cached_property

from reference_impl import inference, ols, prediction
from reference_impl.arguments import require_argument
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.linear.covariance import Covariance


class Predictions(Covariance):
    """The formulas are in `prediction`."""

    # At the rows of X.

    @cached_property
    def fitted_rows(self) -> Matrix:
        return self.transform_to_basis(self.columns.select_kept(self.X))

    @cached_property
    def row_variances(self) -> Vector:
        """The variance of each row's own error."""
        if self.error_cov is not None and self.error_cov.ndim == 2:
            return self.sigma2 * self.error_cov.diagonal()
        return self.sigma2 * self.ones if self.w is None else self.sigma2 / self.w

    @cached_property
    def mean_se(self) -> Vector:
        return prediction.mean_se(self.fitted_rows, self.basis_cov)

    @cached_property
    def mean_ci(self) -> Matrix:
        r"""$$ x'b \pm t_{df}(1 - \alpha / 2) \sqrt{x'Cx} $$"""
        return inference.interval(self.fitted, self.mean_se, self.compute_df(self.fitted_rows), self.alpha)

    @cached_property
    def obs_se(self) -> Vector:
        r"""The row's weight w is 1 in an unweighted fit.

        $$ \sqrt{x'Cx + s^2 / w} $$
        """
        return prediction.observation_se(self.fitted_rows, self.basis_cov, self.row_variances)

    @cached_property
    def obs_ci(self) -> Matrix:
        r"""$$ x'b \pm t_{df}(1 - \alpha / 2) \sqrt{x'Cx + s^2 / w} $$"""
        return inference.interval(self.fitted, self.obs_se, self.compute_df(self.fitted_rows), self.alpha)

    # At the rows of `X_new`.

    @cached_property
    def new_rows(self) -> Matrix:
        return self.transform_to_basis(self.columns.select_kept(require_argument("X_new", self.X_new)))

    @cached_property
    def new_mean(self) -> Vector:
        r"""$$ x'b $$"""
        return ols.fitted_values(self.new_rows, self.effects)

    @cached_property
    def new_mean_se(self) -> Vector:
        return prediction.mean_se(self.new_rows, self.basis_cov)

    @cached_property
    def new_mean_ci(self) -> Matrix:
        r"""$$ x'b \pm t_{df}(1 - \alpha / 2) \sqrt{x'Cx} $$"""
        return inference.interval(self.new_mean, self.new_mean_se, self.compute_df(self.new_rows), self.alpha)

    @cached_property
    def new_obs_se(self) -> Vector:
        r"""$$ \sqrt{x'Cx + s^2} $$"""
        return prediction.observation_se(self.new_rows, self.basis_cov, self.sigma2)

    @cached_property
    def new_obs_ci(self) -> Matrix:
        r"""$$ x'b \pm t_{df}(1 - \alpha / 2) \sqrt{x'Cx + s^2} $$"""
        return inference.interval(self.new_mean, self.new_obs_se, self.compute_df(self.new_rows), self.alpha)

    # The mean of the fitted values, plain and weighted.

    @cached_property
    def average(self) -> Scalar:
        r"""$$ \frac{1}{n} \sum_i \hat{y}_i = \bar{x}'b $$"""
        return prediction.average(self.fitted_rows, self.ones, self.effects)

    @cached_property
    def average_se(self) -> Scalar:
        r"""$$ \sqrt{\bar{x}' C \bar{x}} = \sqrt{\frac{1'XCX'1}{n^2}} $$"""
        return prediction.average_se(self.fitted_rows, self.ones, self.basis_cov)

    @cached_property
    def average_ci(self) -> Vector:
        r"""$$ \bar{x}'b \pm t_{df}(1 - \alpha / 2) \sqrt{\bar{x}' C \bar{x}} $$"""
        df = self.compute_df(prediction.average_row(self.fitted_rows, self.ones))
        return inference.interval(self.average, self.average_se, df, self.alpha)

    @cached_property
    def averaging_weights(self) -> Vector:
        return require_argument("mean_weights", self.mean_weights)

    @cached_property
    def weighted_average(self) -> Scalar:
        r"""$$ \bar{x}_w'b, \quad \bar{x}_w = \frac{\sum_i w_i x_i}{\sum_i w_i} $$"""
        return prediction.average(self.fitted_rows, self.averaging_weights, self.effects)

    @cached_property
    def weighted_average_se(self) -> Scalar:
        r"""$$ \sqrt{\bar{x}_w' C \bar{x}_w} $$"""
        return prediction.average_se(self.fitted_rows, self.averaging_weights, self.basis_cov)

    @cached_property
    def weighted_average_ci(self) -> Vector:
        r"""$$ \bar{x}_w'b \pm t_{df}(1 - \alpha / 2) \sqrt{\bar{x}_w' C \bar{x}_w} $$"""
        df = self.compute_df(prediction.average_row(self.fitted_rows, self.averaging_weights))
        return inference.interval(self.weighted_average, self.weighted_average_se, df, self.alpha)
