"""Checks on the model's assumptions: whether the residuals e look independent and normal."""

import numpy as np

from . import linalg
from .linalg import Matrix, Scalar, Vector

OMNIBUS_ROWS = 8  # the fewest for which the transformation of the skewness is defined


def durbin_watson(e: Vector) -> Scalar:
    r"""Near 2 if neighbouring residuals are uncorrelated, and nearer to 0 the more alike they are.

    $$ \frac{\sum_{i > 1} (e_i - e_{i-1})^2}{\sum_i e_i^2} $$
    """
    differences = e[1:] - e[:-1]
    return differences @ differences / (e @ e)


def central_moment(e: Vector, k: int) -> Scalar:
    r"""The mean of the kth powers of the deviations from the mean.

    $$ m_k = \frac{1}{n} \sum_i (e_i - \bar{e})^k $$
    """
    deviations = e - e.sum() / len(e)
    powers = deviations
    for _ in range(k - 1):  # numpy's general power is many times slower
        powers = powers * deviations
    return powers.sum() / len(e)


def skewness(e: Vector) -> Scalar:
    r"""0 for a symmetric distribution, and positive if the right tail is longer. The m are central moments.

    $$ S = \frac{m_3}{m_2 \sqrt{m_2}} $$
    """
    return central_moment(e, 3) / np.sqrt(central_moment(e, 2)) ** 3


def kurtosis(e: Vector) -> Scalar:
    r"""3 for the normal distribution, and more if the tails are heavier. The m are central moments.

    $$ K = \frac{m_4}{m_2^2} $$
    """
    return central_moment(e, 4) / central_moment(e, 2) ** 2


def jarque_bera(S: Scalar, K: Scalar, n: int) -> Scalar:
    r"""A test of normality from the skewness S and kurtosis K. In large samples it is χ² on 2.

    $$ \frac{n}{6} \left(S^2 + \frac{(K - 3)^2}{4}\right) $$
    """
    return (S * S + (K - 3) * (K - 3) / 4) * n / 6


def skewness_z(S: Scalar, rows: int) -> Scalar:
    """D'Agostino's transformation, which makes the skewness of 8 or more normal values standard normal."""
    n = linalg.convert_number(rows, S)
    variance = 6 * (n - 2) / ((n + 1) * (n + 3))
    peakedness = 3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    W2 = np.sqrt(2 * (peakedness - 1)) - 1
    u = S * np.sqrt((W2 - 1) / (2 * variance))
    return np.log(u + np.sqrt(u * u + 1)) / np.sqrt(np.log(W2) / 2)


def kurtosis_z(K: Scalar, rows: int) -> Scalar:
    """Anscombe and Glynn's transformation, which does the same for the kurtosis."""
    n = linalg.convert_number(rows, K)
    mean = 3 * (n - 1) / (n + 1)
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    lean = 6 * (n**2 - 5 * n + 2) / ((n + 7) * (n + 9))
    lean *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    A = 6 + 8 / lean * (2 / lean + np.sqrt(1 + 4 / lean**2))
    ratio = (1 - 2 / A) / (1 + (K - mean) / np.sqrt(variance) * np.sqrt(2 / (A - 4)))
    cube_root = np.exp(np.log(abs(ratio)) / 3) * (-1 if ratio < 0 else 1)
    return (1 - 2 / (9 * A) - cube_root) / np.sqrt(2 / (9 * A))


def omnibus(S: Scalar, K: Scalar, n: int) -> Scalar:
    r"""D'Agostino and Pearson's test of normality. It is near χ² on 2 even in small samples.

    $$ z_S^2 + z_K^2 $$

    Each z is the skewness or the kurtosis, transformed to be standard normal. Undefined below 8 rows.
    """
    return skewness_z(S, n) ** 2 + kurtosis_z(K, n) ** 2


def smallest_eigenvalue(XtX_inverse: Matrix) -> Scalar:
    r"""The smallest eigenvalue of X'X. It is most accurately found from the largest one of the inverse.

    $$ \lambda_{\min}(X'X) = 1 / \lambda_{\max}((X'X)^{-1}) $$
    """
    return 1 / linalg.largest_eigenvalue(XtX_inverse)


def condition_number(XtX: Matrix, smallest: Scalar) -> Scalar:
    r"""Large if the columns are nearly dependent, but also if they merely differ in their units.

    $$ \sqrt{\lambda_{\max}(X'X) / \lambda_{\min}(X'X)} $$
    """
    return np.sqrt(linalg.largest_eigenvalue(XtX) / smallest)
