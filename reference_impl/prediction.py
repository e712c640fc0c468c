"""Fitted means, new observations and averages of predictions."""

from . import linalg
from .linalg import Matrix, Scalar, Vector


def mean_variance(X: Matrix, C: Matrix) -> Vector:
    r"""The variance of x'b, for each row x of X: the diagonal of XCX', without the rest of it.

    $$ x'Cx $$
    """
    return (X @ C * X).sum(axis=-1)


def mean_se(X: Matrix, C: Matrix) -> Vector:
    r"""The standard error of x'b, for each row x of X.

    $$ \sqrt{x'Cx} $$
    """
    return linalg.sqrt(mean_variance(X, C))


def observation_se(X: Matrix, C: Matrix, variance: Vector) -> Vector:
    r"""The standard error of predicting one new response, which brings its own error. Its weight is w.

    $$ \sqrt{x'Cx + s^2 / w} $$
    """
    return linalg.sqrt(mean_variance(X, C) + variance)


def average_row(X: Matrix, w: Vector) -> Vector:
    r"""The weighted mean of the rows. Equal weights give the plain mean.

    $$ \bar{x} = \frac{X'w}{\sum_i w_i} $$
    """
    return w @ X / w.sum()


def average(X: Matrix, w: Vector, b: Vector) -> Scalar:
    r"""The weighted mean of the predictions, which is the prediction at the mean row.

    $$ \frac{\sum_i w_i \hat{y}_i}{\sum_i w_i} = \bar{x}'b $$
    """
    return average_row(X, w) @ b


def average_se(X: Matrix, w: Vector, C: Matrix) -> Scalar:
    r"""Its standard error. The predictions share one b, so all their covariances count.

    $$ \sqrt{\bar{x}' C \bar{x}} $$
    """
    return mean_se(average_row(X, w), C)
