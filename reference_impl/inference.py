"""Tests and intervals, from any estimate b and its covariance C.

The degrees of freedom df are one number, or one for each estimate. Infinite df means the normal distribution.
"""

import numpy as np

from . import linalg
from .linalg import Count, Matrix, Scalar, Vector


def standard_errors(C: Matrix) -> Vector:
    r"""How far each estimate would move from sample to sample.

    $$ se_j = \sqrt{C_{jj}} $$
    """
    return linalg.sqrt(C.diagonal())


def correlations(C: Matrix) -> Matrix:
    r"""A covariance matrix without its units.

    $$ \frac{C_{jk}}{\sqrt{C_{jj} C_{kk}}} $$
    """
    se = standard_errors(C)
    return C / se / se[:, None]


def t_ratios(b: Vector, se: Vector, q: Vector | float = 0) -> Vector:
    r"""How many standard errors each estimate lies from its value q under the hypothesis.

    $$ t = \frac{b - q}{se} $$
    """
    return (b - q) / np.where(se == 0, np.nan, se)  # a standard error of exactly 0 leaves no test


def two_sided_p(t: Vector, df: Vector | float) -> Vector:
    r"""The chance of a ratio as far from zero, on either side, if the hypothesis holds.

    $$ 2 P(T_{df} > |t|) = P(F_{1, df} > t^2) $$
    """
    return linalg.f_sf(t * t, 1, df)


def interval(b: Vector, se: Vector, df: Vector | float, alpha: float) -> Matrix:
    r"""The values that a two-sided test at level α would not reject: lower limit, then upper.

    $$ b \pm t_{df}(1 - \alpha / 2) \, se $$
    """
    margin = linalg.t_critical(alpha, df, se) * se
    return np.stack([b - margin, b + margin], axis=-1)


def wald(R: Matrix, q: Vector, b: Vector, C: Matrix) -> Scalar:
    r"""The squared distance of Rb from q, in units of its own uncertainty.

    $$ W = (Rb - q)'(RCR')^{-1}(Rb - q) $$

    Undefined unless RCR' is positive definite.
    """
    z = linalg.solve_lower(linalg.cholesky(R @ C @ R.T), R @ b - q)
    return z @ z


def orthonormal_hypothesis(R: Matrix, q: Vector) -> tuple[Matrix, Vector]:
    """The hypothesis Rb = q again, with orthonormal rows, so that RCR' keeps its digits."""
    T, _ = linalg.triangularise(R.T, R[0])
    return linalg.solve_lower(T.T, R), linalg.solve_lower(T.T, q)


def chi2_p(W: Scalar, j: Count) -> Scalar:
    r"""The large-sample p-value of j restrictions. It is too small if σ² was estimated from few rows.

    $$ P(\chi^2_j > W) $$
    """
    return linalg.chi2_sf(W, j)


def wald_f(W: Scalar, j: Count) -> Scalar:
    r"""The Wald statistic per restriction. With normal errors and the classical C it is exactly F.

    $$ F = W / j $$
    """
    return W / j


def f_p(F: Scalar, j: Count, df: float) -> Scalar:
    r"""The p-value of j restrictions, allowing for the estimated variance.

    $$ P(F_{j, df} > F) $$
    """
    return linalg.f_sf(F, j, df)
