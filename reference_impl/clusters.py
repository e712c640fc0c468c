"""Clustered covariances that allow for leverage, as HC2 and HC3 do for single rows.

The code is written for the orthonormal basis Q, in which A is Q'. Cluster g has the rows Q_g, and its block
of the hat matrix is H_gg = Q_g Q_g'. For a large cluster, the p × p matrix Q_g'Q_g stands in for it.
"""

import numpy as np

from . import linalg, robust
from .linalg import Matrix, Scalar, Vector


def get_member_indices(codes: Vector, count: int = 0) -> list[Vector]:
    """Return the rows of each cluster, from codes that start at 0. There are at least `count` clusters."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=count))[:-1])


def adjusted_rows(Q_g: Matrix, floor: float) -> Matrix:
    r"""One cluster's rows, adjusted for the cluster's leverage.

    $$ (I - Q_g Q_g')^{-1/2} Q_g = Q_g (I - Q_g'Q_g)^{-1/2} $$

    The two sides are equal, and we compute the one with the smaller matrix. An eigenvalue below `floor`
    counts as zero. The cluster alone then decides that direction, as it does when X has a column that marks
    it. Its residuals have no part in that direction, so it is left out.
    """
    rows, p = Q_g.shape
    if rows < p:
        return linalg.inverse_root(linalg.identity(rows, Q_g) - Q_g @ Q_g.T, floor) @ Q_g
    return Q_g @ linalg.inverse_root(linalg.identity(p, Q_g) - Q_g.T @ Q_g, floor)


def adjusted_basis(Q: Matrix, codes: Vector, floor: float) -> Matrix:
    """Q, with the rows of every cluster adjusted."""
    adjusted = Q.copy()
    for rows in get_member_indices(codes):
        adjusted[rows] = adjusted_rows(Q[rows], floor)
    return adjusted


def cr2(u: Matrix) -> Matrix:
    r"""Bell and McCaffrey's estimator, which is unbiased if the errors are in fact equal and independent.

    $$ \sum_g u_g u_g', \quad u_g = A_g (I - H_{gg})^{-1/2} e_g $$
    """
    return u @ u.T


def bell_mccaffrey_df(a: Vector, Q: Matrix, codes: Vector) -> Scalar:
    r"""The degrees of freedom of the χ² that is most like the CR2 variance of an estimate l'b.

    For coefficient j, l is column j of the identity matrix. The bracket [g = h] is 1 if the two clusters are
    the same, and 0 otherwise.

    $$ \frac{(\sum_g P_{gg})^2}{\sum_{g,h} P_{gh}^2}, \quad P_{gh} = [g = h] \, a_g'a_g - w_g'w_h $$
    $$ a_g = (I - H_{gg})^{-1/2} A_g' l, \quad w_g = Q_g'a_g $$
    """
    w = robust.cluster_sums(Q.T, a, codes)
    lengths = (w * w).sum(axis=0)
    diagonal = robust.cluster_sums(a[None], a, codes)[0] - lengths
    products = w @ w.T
    off_diagonal = (products * products).sum() - lengths @ lengths  # the sum of their squares, in p × p
    return diagonal.sum() ** 2 / (diagonal @ diagonal + off_diagonal)


def deletion_shifts(Q: Matrix, e: Vector, codes: Vector) -> Matrix:
    r"""How far the coefficients move when each cluster is left out. No refit is needed.

    $$ d_g = b - b_{(g)} = R^{-1} (I - Q_g'Q_g)^{-1} Q_g'e_g $$

    The code works with the coefficients of Q, and so leaves R⁻¹ to the caller. Undefined if a cluster alone
    decides a coefficient, as it does when X has a column that marks it.
    """
    I = linalg.identity(Q.shape[1], e)
    return np.array(
        [linalg.solve(I - Q[rows].T @ Q[rows], Q[rows].T @ e[rows]) for rows in get_member_indices(codes)]
    ).T


def largest_leverage(Q: Matrix, codes: Vector) -> float:
    """The largest eigenvalue in any cluster's block of the hat matrix."""
    return max(np.linalg.norm(Q[rows], 2) for rows in get_member_indices(codes)) ** 2


def cr3(d: Matrix) -> Matrix:
    r"""The spread of the fits that each leave out a cluster, about the fit to all of them.

    $$ \sum_g (b_{(g)} - b)(b_{(g)} - b)' = \sum_g d_g d_g' $$
    """
    return d @ d.T


def jackknife(d: Matrix, G: int) -> Matrix:
    r"""The spread of the same G fits about their own mean.

    $$ \sum_g (d_g - \bar{d})(d_g - \bar{d})' = \sum_g d_g d_g' - G \bar{d} \bar{d}' $$
    """
    total = d.sum(axis=1)
    return cr3(d) - np.outer(total, total) / G


def jackknife_factor(G: Scalar) -> Scalar:
    r"""The factor with which the jackknife gives the usual variance of a mean.

    $$ \frac{G - 1}{G} $$
    """
    return (G - 1) / G
