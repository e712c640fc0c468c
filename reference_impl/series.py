"""Covariances for errors that are correlated over time: in one series, or in a panel of several."""

import numpy as np

from . import linalg, robust
from .linalg import Matrix, Scalar, Vector


def bartlett(lag: Scalar, L: int) -> Scalar:
    r"""Newey and West's weights. They fall in a straight line, a shape that gives no negative variance.

    $$ k(l) = 1 - \frac{l}{L + 1} $$
    """
    return 1 - lag / (L + 1)


def uniform(lag: Scalar, L: int) -> Scalar:
    r"""Every lag up to L counts in full. A variance can then come out negative.

    $$ k(l) = 1 $$
    """
    return 1


KERNELS = {"bartlett": bartlett, "uniform": uniform}


def automatic_lags(n: int) -> int:
    r"""Newey and West's rule of thumb for a series of n rows.

    $$ L = \lfloor 4 (n / 100)^{2/9} \rfloor $$
    """
    return int(4 * (n / 100) ** (2 / 9))


def kernel_weights(kernel: str, L: int, longest: int, like: Vector) -> list[Scalar]:
    """The weights of lags 1 to L, but for those beyond the longest that the data have."""
    return [KERNELS[kernel](linalg.convert_number(lag, like), L) for lag in range(1, min(L, longest) + 1)]


def hac(u: Matrix, times: Vector, k: list[Scalar]) -> Matrix:
    r"""The contributions u to b may be correlated up to L periods apart.

    The time tᵢ of row i is a whole number. In a single series it is i itself.

    $$ \sum_{|t_i - t_j| \le L} k(|t_i - t_j|) \, u_i u_j', \quad u_i = a_i e_i $$
    """
    C = u @ u.T
    for lag, weight in enumerate(k, start=1):
        pairs = u[:, np.isin(times - lag, times)] @ u[:, np.isin(times + lag, times)].T
        C = C + weight * (pairs + pairs.T)
    return C


def panel_hac(A: Matrix, e: Vector, units: Vector, k: list[Scalar]) -> Matrix:
    r"""Each unit is a series of its own, whose rows are its consecutive periods. Units are independent.

    $$ \sum_g \sum_{|s - t| \le L} k(|s - t|) \, u_{gs} u_{gt}' $$
    """
    order = np.argsort(units, kind="stable")
    times = np.arange(len(e)) + len(k) * units[order]  # end to end, with more than L periods between them
    return hac((A * e)[:, order], times, k)


def driscoll_kraay(A: Matrix, e: Vector, periods: Vector, k: list[Scalar]) -> Matrix:
    r"""Units may be correlated with each other too, so each period's rows are summed into one series.

    $$ \sum_{|s - t| \le L} k(|s - t|) \, u_s u_t', \quad u_t = \sum_g u_{gt} $$
    """
    return hac(robust.cluster_sums(A, e, periods), np.unique(periods), k)


def number_runs(starts: Vector) -> Vector:
    """Return the index of each row's run. `starts` says whether each row after the first starts one."""
    return np.append(0, np.cumsum(starts))


def ar_filter(rows: Matrix, rho: Vector) -> Matrix:
    r"""Cochrane and Orcutt's rows, whose errors are independent if those of the model are autoregressive.

    $$ x_t - \rho_1 x_{t-1} - \dots - \rho_k x_{t-k} $$

    The first k rows have no past, and are dropped.
    """
    k = len(rho)
    filtered = rows[k:]
    for lag, coefficient in enumerate(rho, start=1):
        filtered = filtered - coefficient * rows[k - lag : len(rows) - lag]
    return filtered
