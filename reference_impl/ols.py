"""Least squares. X = QR has full rank; with weights or correlated errors, X and y are whitened first."""

import numpy as np

from . import algebra, linalg
from .linalg import Count, Matrix, Scalar, Vector


def weigh(X: Matrix, w: Vector) -> Matrix:
    r"""Scale the rows of X or y, so that errors with variances proportional to 1/w become equal.

    $$ W^{1/2} X $$
    """
    return (X.T * np.sqrt(w)).T


def decorrelate(X: Matrix, L: Matrix) -> Matrix:
    r"""Mix the rows of X or y, so that correlated errors become independent and equal.

    $$ L^{-1} X, \quad LL' = \Sigma $$
    """
    return linalg.solve_lower(L, X)


def coefficients(R: Matrix, effects: Vector) -> Vector:
    r"""The solution of the normal equations. With X = QR they reduce to a triangular system, without X'X.

    $$ b = (X'X)^{-1}X'y = R^{-1}Q'y $$
    """
    return linalg.solve_upper(R, effects)


def textbook_coefficients(X: Matrix, y: Vector) -> Vector:
    r"""The same estimate, computed as it is written. It loses twice as many digits to collinearity.

    $$ b = (X'X)^{-1}X'y $$
    """
    return algebra.inverse(X.T @ X) @ X.T @ y


def orthonormal_basis(X: Matrix, R: Matrix) -> Matrix:
    r"""Orthonormal columns that span the same model as X.

    $$ Q = XR^{-1} $$
    """
    return linalg.solve_lower(R.T, X.T).T


def unscaled_covariance(R: Matrix) -> Matrix:
    r"""The covariance that the coefficients would have if the error variance were 1.

    $$ (X'X)^{-1} = R^{-1}(R^{-1})' $$
    """
    R_inverse = linalg.solve_upper(R, linalg.identity(len(R), R))
    return R_inverse @ R_inverse.T


def estimator_matrix(R: Matrix, Q: Matrix) -> Matrix:
    r"""The linear map from the response to the estimates: b = Ay.

    $$ A = (X'X)^{-1}X' = R^{-1}Q' $$
    """
    return linalg.solve_upper(R, linalg.identity(len(R), R)) @ Q.T


def hat_matrix(Q: Matrix) -> Matrix:
    r"""The projection that turns y into its fitted values.

    $$ H = X(X'X)^{-1}X' = QQ' $$
    """
    return Q @ Q.T


def fitted_values(X: Matrix, b: Vector) -> Vector:
    r"""The estimated mean at each row of X.

    $$ \hat{y} = Xb $$
    """
    return X @ b


def residuals(y: Vector, fitted: Vector) -> Vector:
    r"""What the fit leaves over.

    $$ e = y - Xb = (I - H)y $$
    """
    return y - fitted


def sum_of_squares(e: Vector) -> Scalar:
    r"""The squared length of a vector. For the residuals it is the loss that least squares minimises.

    $$ e'e = \sum_i e_i^2 $$
    """
    return e @ e


def observations(used: Vector) -> int:
    r"""The number of observations. A row of weight zero is not counted.

    $$ n = \sum_i [w_i > 0] $$
    """
    return int(np.count_nonzero(used))


def degrees_of_freedom(n: Count, p: Count) -> Count:
    r"""The dimensions that are left of n when p are spent.

    $$ n - p $$
    """
    return n - p


def mean_square(SS: Scalar, df: Count) -> Scalar:
    r"""A sum of squares per degree of freedom. The residuals' is s², the unbiased estimate of σ².

    $$ MS = \frac{SS}{df}, \quad s^2 = \frac{e'e}{n - p} $$
    """
    return SS / df


def standard_deviation(s2: Scalar) -> Scalar:
    r"""A variance, back in the units of the data.

    $$ s = \sqrt{s^2} $$
    """
    return linalg.sqrt(s2)


def residual_covariance(H: Matrix, s2: Scalar) -> Matrix:
    r"""Residuals are correlated and unequal in variance, even where the errors are not.

    $$ (I - H) \, s^2 I \, (I - H)' = s^2 (I - H) $$
    """
    return s2 * (np.eye(len(H)) - H)


def total_sum_of_squares(y: Vector, ones: Vector) -> Scalar:
    r"""The variation of y about its mean. `ones` is the constant column, scaled by any weights as y is.

    $$ SST = \sum_i (y_i - \bar{y})^2 $$
    """
    return sum_of_squares(y - ones * (ones @ y / (ones @ ones)))


def r_squared(SSE: Scalar, SST: Scalar) -> Scalar:
    r"""The share of the variation that the model explains. Without a constant, SST is taken about zero.

    $$ R^2 = 1 - \frac{SSE}{SST} $$
    """
    return 1 - SSE / SST


def adjusted_r_squared(MSE: Scalar, MST: Scalar) -> Scalar:
    r"""R² from mean squares, so that a useless column does not raise it on average.

    $$ \bar{R}^2 = 1 - \frac{SSE / (n - p)}{SST / (n - 1)} $$
    """
    return 1 - MSE / MST
