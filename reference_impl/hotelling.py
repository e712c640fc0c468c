"""The F test of several restrictions under the CR2 covariance, as clubSandwich's `Wald_test(test="HTZ")`."""

from itertools import product

import numpy as np

from . import robust
from .linalg import Matrix, Vector


def wishart_df(a: Matrix, Q: Matrix, codes: Vector) -> float:
    r"""Pustejovsky and Tipton's η: the degrees of freedom of the Wishart matrix that has the same total
    variance as the CR2 covariance of j contrasts. Column s of `a` is the a of `clusters.bell_mccaffrey_df`
    for contrast s. The contrasts are first transformed so that the mean of their covariance is the identity.

    $$ \eta = j (j + 1) / \sum_{s,t} \operatorname{tr}(P^{st} P^{st} + P^{ss} P^{tt}) $$
    $$ P^{st}_{gh} = [g = h] \, a_{sg}'a_{tg} - w_{sg}'w_{th}, \quad w_{sg} = Q_g'a_{sg} $$
    """
    j = a.shape[1]
    w = np.array([robust.cluster_sums(Q.T, column, codes) for column in a.T])  # j × p × clusters
    root = np.linalg.inv(np.linalg.cholesky(a.T @ a - np.einsum("spg,tpg->st", w, w)))
    a, w = a @ root.T, np.tensordot(root, w, 1)

    def trace_of_square(diagonal: Vector, left: Matrix, right: Matrix) -> float:
        """tr(PP) for P = diag(diagonal) − left' right."""
        K = right @ left.T if len(left) < len(diagonal) else left.T @ right
        return diagonal @ (diagonal - 2 * (left * right).sum(axis=0)) + (K * K.T).sum()

    stacked = w.reshape(-1, w.shape[2])
    total = trace_of_square(np.bincount(codes, (a * a).sum(axis=1)), stacked, stacked)
    for s, t in product(range(j), repeat=2):
        total += trace_of_square(np.bincount(codes, a[:, s] * a[:, t]), w[s], w[t])
    return j * (j + 1) / total


def hotelling_f(W: float, j: int, eta: float) -> tuple[float, float]:
    r"""The Wald statistic W, taken as Hotelling's T², as F and its denominator's degrees of freedom.

    $$ F = \frac{\eta - j + 1}{\eta j} W, \quad df = \eta - j + 1 $$

    Undefined unless df is positive.
    """
    df = eta - j + 1
    return (df / (eta * j) * W, df) if df > 0 else (np.nan, np.nan)
