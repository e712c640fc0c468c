"""The arguments of a linear model, and its least-squares fit. Every other topic builds on this one.

Inverting X'X loses many digits when the columns are nearly dependent, so the fit factorises X = QR instead.
Q has orthonormal columns that span the same model as X, and R is upper triangular. The coefficients of y on Q
are Q'y, and b = R⁻¹Q'y. Covariances, tests and predictions are computed on the *basis* Q, where nothing
cancels, and R⁻¹ transforms a result back to X.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reference_impl import (
    anova,
    design,
    influence,
    linalg,
    ols,
)
from reference_impl.columns import Columns
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.submodels import Term

ROUNDING = 30 * linalg.EPS  # a value this small, relative to its operands, counts as zero


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquares:
    """The coefficients, residuals, leverages and sums of squares."""

    X: Matrix  # n rows, and a column for each coefficient
    y: Vector

    # The errors, and how the covariance of the coefficients is estimated.
    weights: Vector | None = None  # inverse variances, up to a factor
    error_cov: Matrix | None = None  # `sigma`: the errors' variances, or their n × n covariance Σ, likewise
    cov_type: str = "nonrobust"  # a name in `covariances.TYPES`
    clusters: Matrix | None = None  # a label for each row, or two
    maxlags: int | None = None  # how many rows apart errors may be correlated; by default, a rule of thumb
    time: Vector | None = None  # each row's period in a panel, as a whole number
    kernel: str = "bartlett"  # a name in `series.KERNELS`
    correction: str | None = None  # one of the type's `corrections`, if not its default
    df_correction: bool = True  # with groups, tests take their number less one, or else n − p
    scale: float | None = None  # σ², if it is known
    use_t: bool = True  # tests use the t distribution, or else the normal
    alpha: float = 0.05  # intervals cover with probability 1 − α

    # Further questions. Only the properties that answer one need it.
    given_terms: Sequence[Term] = ()  # `terms`: which columns are tested together; by default, none
    hypothesis: Matrix | None = None  # `R` in the hypothesis Rβ = q
    q: Vector | None = None
    X_new: Matrix | None = None  # rows to predict
    mean_weights: Vector | None = None  # for a weighted mean of the fitted values
    trial_coef: Vector | None = None  # parameters at which to evaluate the likelihood
    trial_scale: float | None = None

    # Weights and correlated errors. *Whitening* turns the errors into equal and independent ones.

    @cached_property
    def w(self) -> Vector | None:
        """The weight of each row, if the errors are independent but unequal."""
        if self.error_cov is not None and self.error_cov.ndim == 1:
            return 1 / self.error_cov
        return self.weights

    @cached_property
    def L(self) -> Matrix | None:
        """The Cholesky factor, with LL' = Σ, if the errors are correlated."""
        if self.error_cov is not None and self.error_cov.ndim == 2:
            return linalg.cholesky(self.error_cov)
        return None

    def whiten(self, rows: Matrix) -> Matrix:
        if self.L is not None:
            return ols.decorrelate(rows, self.L)
        return rows if self.w is None else ols.weigh(rows, self.w)

    @cached_property
    def Xw(self) -> Matrix:
        """X, whitened, and without any dropped columns. In a plain fit it is X itself."""
        return self.whiten(self.columns.select_kept(self.X))

    @cached_property
    def yw(self) -> Vector:
        return self.whiten(self.y)

    @cached_property
    def ones(self) -> Vector:
        return np.ones(len(self.y)) * linalg.convert_number(1, self.y)

    @cached_property
    def log_det(self) -> Scalar:
        """log |Σ|, which the likelihood needs."""
        if self.L is not None:
            return 2 * np.log(self.L.diagonal()).sum()
        return 0 if self.w is None else -np.log(self.w[self.used]).sum()

    # The observations, the rank and the constant.

    @cached_property
    def used(self) -> Vector:
        """The rows that are observations. One of weight zero is not."""
        return np.full(len(self.y), True) if self.weights is None else self.weights > 0

    @cached_property
    def n(self) -> int:
        return ols.observations(self.used)

    @cached_property
    def nobs(self) -> int:
        r"""$$ n = \text{the number of rows used} $$"""
        return self.n

    @cached_property
    def augmented_r(self) -> Matrix:
        """The triangular factor of a QR factorisation of [X 1 y]. Least squares needs nothing more.

        The column of ones serves to detect a constant among the combinations of the columns of X.
        """
        return linalg.compress(self.whiten(self.X), self.whiten(self.ones), self.yw)

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.augmented_r[:, :-2])

    @cached_property
    def p(self) -> int:
        """The number of coefficients, less those of dropped columns: the rank of X."""
        return len(self.columns.kept)

    @cached_property
    def varying(self) -> list[int]:
        """The columns that are not constant."""
        return np.flatnonzero(np.ptp(self.X, axis=0)).tolist()

    @cached_property
    def constant_column(self) -> int | None:
        return next((j for j in self.columns.kept if j not in self.varying), None)

    @cached_property
    def spans_constant(self) -> bool:
        """Whether a column is constant, or a combination of them is, like a full set of indicators."""
        if self.constant_column is not None:
            return True
        with_ones = self.augmented_r[:, [*self.columns.kept, -2]]
        return self.p not in design.independent_columns(with_ones)

    @cached_property
    def perfect(self) -> bool:
        """Whether the residuals are nothing but rounding."""
        rounding = ROUNDING * design.column_norms(self.R) @ np.abs(self.b)
        return bool(not self.df_resid or np.sqrt(self.sse) <= rounding)

    def mask_if_perfect(self, value: Scalar) -> Scalar:
        """Return `value`, or NaN in a perfect fit, where a formula that divides by the residuals is 0/0."""
        return value * np.nan if self.perfect else value

    # The coefficients.

    @cached_property
    def qr(self) -> tuple[Matrix, Vector]:
        """R and Q'y, which one factorisation of the kept columns gives together."""
        return linalg.triangularise(self.augmented_r[:, self.columns.kept], self.augmented_r[:, -1])

    @cached_property
    def R(self) -> Matrix:
        """The upper triangular factor in X = QR."""
        return self.qr[0]

    @cached_property
    def effects(self) -> Vector:
        """Q'y, the coefficients of y on Q."""
        return self.qr[1]

    @cached_property
    def Q(self) -> Matrix:
        return ols.orthonormal_basis(self.Xw, self.R)

    def transform_to_basis(self, rows: Matrix) -> Matrix:
        """Return xR⁻¹ for each row x of `rows`. Then x'b is the new row times `effects`."""
        return ols.orthonormal_basis(rows, self.R)

    @cached_property
    def b(self) -> Vector:
        """The coefficients of the kept columns."""
        return ols.coefficients(self.R, self.effects)

    @cached_property
    def coef(self) -> Vector:
        return self.columns.expand(self.b)

    @cached_property
    def coef_textbook(self) -> Vector:
        return self.columns.expand(ols.textbook_coefficients(self.Xw, self.yw))

    @cached_property
    def unscaled_cov(self) -> Matrix:
        """(X'X)⁻¹, for the kept columns."""
        return ols.unscaled_covariance(self.R)

    @cached_property
    def xtx_inverse(self) -> Matrix:
        return self.columns.expand(self.unscaled_cov, axes=(0, 1))

    @cached_property
    def A(self) -> Matrix:
        """The matrix with b = Ay."""
        return ols.estimator_matrix(self.R, self.Q)

    @cached_property
    def estimator(self) -> Matrix:
        return self.columns.expand(self.A)

    # The residuals and leverages.

    @cached_property
    def hat(self) -> Matrix:
        return ols.hat_matrix(self.Q)

    @cached_property
    def fitted(self) -> Vector:
        return ols.fitted_values(self.columns.select_kept(self.X), self.b)

    @cached_property
    def resid(self) -> Vector:
        return ols.residuals(self.y, self.fitted)

    @cached_property
    def e(self) -> Vector:
        """The residuals, whitened. In a plain fit they are `resid` itself."""
        return self.whiten(self.resid)

    @cached_property
    def sse(self) -> Scalar:
        r"""$$ SSE = e'e = \sum_i e_i^2 $$"""
        return ols.sum_of_squares(self.e)

    @cached_property
    def df_resid(self) -> int:
        r"""$$ df = n - p $$"""
        return ols.degrees_of_freedom(self.n, self.p)

    @cached_property
    def mse(self) -> Scalar:
        r"""$$ s^2 = \frac{SSE}{n - p} $$"""
        return ols.mean_square(self.sse, self.df_resid) if self.df_resid else self.sse * np.nan

    @cached_property
    def sigma2(self) -> Scalar:
        r"""$$ s^2 = \frac{SSE}{n - p} $$"""
        return self.mse if self.scale is None else self.scale

    @cached_property
    def sigma(self) -> Scalar:
        return ols.standard_deviation(self.sigma2)

    @cached_property
    def resid_cov(self) -> Matrix:
        return ols.residual_covariance(self.hat, self.mse)

    @cached_property
    def leverage(self) -> Vector:
        return influence.leverage(self.Q)

    @cached_property
    def saturated(self) -> Vector:
        """The rows whose leverage is 1, but for rounding. The fit passes through them, whatever their y."""
        return 1 - self.leverage < ROUNDING * self.columns.condition

    @cached_property
    def h(self) -> Vector:
        """The leverages, with NaN where one is 1, for a formula that divides by 1 − h.

        One such row leaves every standard error undefined under HC2 and HC3.
        """
        return np.where(self.saturated, np.nan, self.leverage)

    # How much the model explains.

    @cached_property
    def k_constant(self) -> int:
        return int(self.spans_constant)

    @cached_property
    def tss(self) -> Scalar:
        if self.k_constant:
            return ols.total_sum_of_squares(self.yw, self.whiten(self.ones))
        return self.tss_uncentred

    @cached_property
    def tss_uncentred(self) -> Scalar:
        r"""$$ y'y $$"""
        return ols.sum_of_squares(self.yw)

    @cached_property
    def ess(self) -> Scalar:
        r"""$$ SST - SSE $$"""
        return anova.extra_sum_of_squares(self.tss, self.sse)

    @cached_property
    def df_model(self) -> int:
        r"""$$ p - 1 \text{ with a constant, and } p \text{ without} $$"""
        return ols.degrees_of_freedom(self.p, self.k_constant)

    @cached_property
    def ms_model(self) -> Scalar:
        r"""$$ \frac{SST - SSE}{p - 1} $$"""
        return ols.mean_square(self.ess, self.df_model)

    @cached_property
    def ms_total(self) -> Scalar:
        r"""$$ \frac{SST}{n - 1} $$"""
        return ols.mean_square(self.tss, self.n - self.k_constant)

    @cached_property
    def r2(self) -> Scalar:
        return ols.r_squared(self.sse, self.tss)

    @cached_property
    def r2_adj(self) -> Scalar:
        return ols.adjusted_r_squared(self.mse, self.ms_total)
