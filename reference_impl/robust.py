"""Covariances of b = Ay that do not assume equal, independent errors. In the textbook, A is (X'X)⁻¹X'.

The formulas hold for any A. `LinearFit` passes Q', gets the covariance of Q'y, and applies R⁻¹ afterwards.
"""

import numpy as np

from . import linalg
from .linalg import Matrix, Scalar, Vector


def sandwich(A: Matrix, Sigma: Matrix) -> Matrix:
    r"""The covariance of Ay, if y has covariance Σ. With Σ = s²I it is the classical s²(X'X)⁻¹.

    $$ C = A \Sigma A', \quad A = (X'X)^{-1}X' $$
    """
    return A @ Sigma @ A.T


def independent_sandwich(A: Matrix, variances: Vector) -> Matrix:
    r"""The sandwich for independent errors, without writing out their n × n covariance.

    $$ A \operatorname{diag}(v) A' $$
    """
    return (A * variances) @ A.T


def hc0(A: Matrix, e: Vector) -> Matrix:
    r"""White's estimator: each squared residual stands in for its row's variance.

    $$ A \operatorname{diag}(e_i^2) A' $$
    """
    return independent_sandwich(A, e**2)


def hc1(A: Matrix, e: Vector, n: int, p: int) -> Matrix:
    r"""HC0, corrected for the degrees of freedom of the fit.

    $$ \frac{n}{n - p} A \operatorname{diag}(e_i^2) A' $$
    """
    return hc0(A, e) * n / (n - p)


def hc2(A: Matrix, e: Vector, h: Vector) -> Matrix:
    r"""Each squared residual corrected for its leverage, which is unbiased if the variances are equal.

    $$ A \operatorname{diag}\left(\frac{e_i^2}{1 - h_i}\right) A' $$

    Undefined where a leverage is 1.
    """
    return independent_sandwich(A, e**2 / (1 - h))


def hc3(A: Matrix, e: Vector, h: Vector) -> Matrix:
    r"""HC0 on the leave-one-out residuals, the most cautious of the four.

    $$ A \operatorname{diag}\left(\frac{e_i^2}{(1 - h_i)^2}\right) A' $$

    Undefined where a leverage is 1.
    """
    return hc0(A, e / (1 - h))


def cluster_sums(A: Matrix, e: Vector, codes: Vector) -> Matrix:
    r"""The contribution of each cluster's residuals to b. `codes` numbers the clusters from 0.

    $$ u_g = A_g e_g $$
    """
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    return np.add.reduceat((A * e)[:, order], starts, axis=1)


def cluster_factor(G: int, n: Scalar, p: int) -> Scalar:
    r"""The usual small-sample factor for G clusters. It is undefined if there is only one.

    $$ \frac{G}{G - 1} \cdot \frac{n - 1}{n - p} $$
    """
    return G * (n - 1) / ((G - 1) * (n - p)) if G > 1 else np.nan


def cluster(u: Matrix, G: int, n: int, p: int) -> Matrix:
    r"""Errors may be correlated in any way within each of G clusters, but not between them.

    $$ \frac{G}{G - 1} \cdot \frac{n - 1}{n - p} \sum_g u_g u_g' $$
    """
    return u @ u.T * cluster_factor(G, linalg.convert_number(n, u), p)


def two_way_cluster(by_first: Matrix, by_second: Matrix, by_both: Matrix) -> Matrix:
    r"""Errors may be correlated where rows share either label. Pairs that share both count once.

    $$ C_1 + C_2 - C_{12} $$

    The three parts are clustered by the first label, by the second and by both. Their sum need not be
    positive definite.
    """
    return by_first + by_second - by_both
