"""The hypotheses of a factorial model: type III tests, marginal means, and all pairs of them. Float64 only.

Each hypothesis is a matrix L with a column for each coefficient, so it can be tested under any covariance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize.elementwise import find_root

from . import design, inference, linalg
from .linalg import Matrix, Vector

MIN_INTEGRATED_P = 1e-9  # scipy integrates the studentised range to an absolute error of 1e-11


class FullTerm(NamedTuple):
    """A term without constraints: an indicator for each cell of its factors, times its covariates."""

    factors: frozenset[str]
    covariates: frozenset[str]
    columns: Matrix  # with the cells in the order of their levels

    def contains(self, other: FullTerm) -> bool:
        return self.covariates == other.covariates and self.factors > other.factors


def type3_hypothesis(X: Matrix, terms: Sequence[FullTerm], index: int) -> Matrix:
    r"""The type III hypothesis of `terms[index]`, as SAS and lmerTest define it. X has full column rank, and
    spans the same space as the `terms`. It enters only to express the result in its own coefficients.

    Among the estimable functions of the unconstrained parameters, S₁ holds those that involve only the term
    and the terms that contain it, and S₂ those that involve only the latter.

    $$ S_{III} = S_1 \cap S_2^\perp $$

    If no cell is empty, it says that the term's effects are zero when averaged with equal weights over the
    other factors. The rows compare each level with the first. There are none if the term is aliased.
    """
    term = terms[index]
    outer = np.hstack([X[:, :0], *(t.columns for t in terms if t.contains(term))])
    rest = np.hstack([X[:, :0], *(t.columns for t in terms if t is not term and not t.contains(term))])
    own = term.columns[:, ::-1]  # so that the first level is the one that depends on the others
    stacked = np.hstack([rest, own, outer])
    kept = design.independent_columns(stacked)
    start, stop = np.searchsorted(kept, [rest.shape[1], rest.shape[1] + own.shape[1]])
    Q, R = np.linalg.qr(stacked[:, kept])
    Q1, Q2 = Q[:, start:stop], Q[:, stop:]  # S₂ is spanned by Q₂'y, and S₁ by Q₁'y and Q₂'y
    if Q2.size:
        U, T = np.linalg.qr(outer.T @ Q2)
        Q1 = Q1 - Q2 @ linalg.solve_upper(T, U.T @ outer.T @ Q1)
    return linalg.solve_upper(R[start:stop, start:stop], Q1.T @ X)[::-1]


def marginal_rows(grid: Matrix, cells: Vector) -> Matrix:
    r"""The rows l of the marginal means l'b. `grid` has a row x of the design for each combination of the
    factors' levels, and `cells` numbers from 0 the mean that each belongs to.

    $$ l_c = \frac{1}{|c|} \sum_{i \in c} x_i $$
    """
    sums = np.zeros((cells.max() + 1, grid.shape[1]))
    np.add.at(sums, cells, grid)
    return sums / np.bincount(cells)[:, None]


def pairwise_differences(L: Matrix) -> Matrix:
    r"""The difference of each pair of rows, in the order 1 − 2, 1 − 3, …, 2 − 3, ….

    $$ l_i - l_j, \quad i < j $$
    """
    first, second = np.triu_indices(len(L), 1)
    return L[first] - L[second]


def tukey_p(t: Vector, df: Vector, k: int) -> Vector:
    r"""Tukey and Kramer's p-value of one difference among all the pairs of k means. Q is the studentised
    range.

    $$ P(Q_{k, df} > \sqrt{2} \, |t|) $$

    Where Bonferroni's upper bound is below `MIN_INTEGRATED_P`, that is the result.
    """
    unadjusted = np.array([inference.two_sided_p(*pair) for pair in zip(t, df, strict=True)])
    p = unadjusted * k * (k - 1) / 2
    mask = p >= MIN_INTEGRATED_P
    p[mask] = stats.studentized_range.sf(np.sqrt(2) * np.abs(t[mask]), k, df[mask])
    return p


def tukey_interval(b: Vector, se: Vector, df: Vector, k: int, alpha: float) -> Matrix:
    r"""Intervals that together cover the differences of all the pairs of k > 2 means with probability 1 − α.

    $$ b \pm Q_{k, df}(1 - \alpha) \, se / \sqrt{2} $$
    """
    distinct, indices = np.unique(df.round(7), return_inverse=True)  # each quantile takes a root search
    # The unadjusted and Bonferroni's critical values bracket it, which scipy's isf does not exploit.
    bracket = [stats.t.isf(level, distinct) for level in (alpha / 2, alpha / (k * (k - 1) + 1))]
    critical = find_root(
        lambda t, df: np.log(tukey_p(t, df, k) / alpha), bracket, args=(distinct,), tolerances={"fatol": 1e-9}
    ).x
    margin = critical[indices] * se
    return np.stack([b - margin, b + margin], axis=-1)
