"""Formulas that other programs use and statsmodels does not. Each is checked against R."""

from collections.abc import Sequence

import numpy as np

from parity_tests.core.model import Array
from reference_impl import robust, series


def hc4(A: Array, e: Array, h: Array, n: float, p: int) -> Array:
    r"""Cribari-Neto's estimator, whose exponent on each residual's correction grows with its leverage.

    $$ A \operatorname{diag}\left(e_i^2 / (1 - h_i)^{d_i}\right) A', \quad d_i = \min(4, n h_i / p) $$
    """
    return robust.independent_sandwich(A, e**2 / (1 - h) ** np.minimum(4, n * h / p))


def prewhiten(u: Array) -> tuple[Array, Array]:
    r"""Regress each column of the scores u on the column before. Return B and the residuals v.

    $$ u_t = B u_{t-1} + v_t $$
    """
    B = np.linalg.lstsq(u[:, :-1].T, u[:, 1:].T, rcond=None)[0].T
    return B, u[:, 1:] - B @ u[:, :-1]


def prewhitened_newey_west(u: Array, k: list[float]) -> Array:
    r"""Andrews and Monahan's estimator: Newey-West on the prewhitened scores, with weights k, recoloured.

    $$ (I - B)^{-1} \, C_v \, (I - B)'^{-1} $$
    """
    B, v = prewhiten(u)
    return robust.sandwich(np.linalg.inv(np.eye(len(B)) - B), series.hac(v, np.arange(v.shape[1]), k))


def select_lag_count(h: Array, n: int, prewhitened: bool) -> int:
    r"""Newey and West's choice of 1994, from the first m autocovariances s of one series h.

    $$ \left\lfloor 1.1447 \left(n \left(\frac{2 \sum_j j s_j}{s_0 + 2 \sum_j s_j}\right)^2\right)^{1/3}
    \right\rfloor $$

    The rule of thumb gives m, with the factor 3 instead of 4 if the series was prewhitened.
    """
    m = int(3 * (n / 100) ** (2 / 9)) if prewhitened else series.automatic_lags(n)
    s = np.array([h[j:] @ h[: len(h) - j] for j in range(m + 1)])
    return int(1.1447 * (n * (2 * np.arange(m + 1) @ s / (2 * s.sum() - s[0])) ** 2) ** (1 / 3))


def is_constant_within(values: Array, groups: Array) -> bool:
    """Whether `values` is constant within each group. `groups` numbers them from 0, with none unused."""
    first = np.unique(groups, return_index=True)[1]
    return bool((values == values[first[groups]]).all())


def inner_outer_df(X: Array, terms: Sequence[Sequence[int]], levels: Sequence[Array]) -> Array:
    r"""nlme's degrees of freedom for each column, from nested groups, of which the outermost come first.

    $$ m_i - m_{i-1} - p_i $$

    A term belongs to the outermost level i within whose m_i groups it is constant, and that level has p_i
    columns. The rows are the last level. The intercept counts as level 0, and is tested at the last.
    """
    levels = [np.zeros(len(X), int), *levels, np.arange(len(X))]
    level = np.zeros(X.shape[1], int)
    for columns in map(list, terms):
        level[columns] = next(
            i for i, groups in enumerate(levels) if is_constant_within(X[:, columns], groups)
        )
    m = [np.sum(level == 0), *(groups.max() + 1 for groups in levels[1:])]
    df = np.diff(m) - np.bincount(level, minlength=len(levels))[1:]
    return np.where(df > 0, df, np.nan)[level - 1]
