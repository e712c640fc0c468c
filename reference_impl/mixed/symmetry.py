"""Compound symmetry: three ways to write one V, and a fit in which the covariance may be negative."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from reference_impl import linalg
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.mixed import Term, Unfittable, dense, solver
from reference_impl.mixed.fast import stacks, structured


def block(size: int, covariance: Scalar, sigma2: Scalar) -> Matrix:
    r"""The covariance of one individual's k measurements, when every pair of them is equally correlated.

    $$ \Sigma = \sigma_1^2 J + \sigma^2 I $$

    Positive definite as long as the covariance is above minus the residual variance over k.
    """
    return np.ones((size, size)) * covariance + np.eye(size) * sigma2


def as_residuals(groups: Vector, covariance: Scalar, sigma2: Scalar) -> Matrix:
    r"""V with no random effects: each individual's residuals have the compound-symmetric block. Only in
    this coding may the covariance be negative.

    $$ V = \operatorname{diag}(\Sigma_1, \ldots, \Sigma_m) $$
    """
    return block(len(groups), covariance, sigma2) * (groups[:, None] == groups)


def as_indicators(groups: Vector, variance: Scalar, sigma2: Scalar) -> Matrix:
    r"""V from one random effect for each individual, with a column of Z to mark that individual's rows.

    $$ V = Z (\sigma_1^2 I_m) Z' + \sigma^2 I $$
    """
    Z = dense.random_design([Term(groups, np.ones((len(groups), 1)))])
    return dense.marginal_covariance(Z, np.eye(Z.shape[1]) * variance, sigma2)


def as_intercepts(groups: Vector, variance: Scalar, sigma2: Scalar) -> Matrix:
    r"""V from a small model for each individual, whose only random effect is an intercept.

    $$ V_i = 1 \sigma_1^2 1' + \sigma^2 I $$
    """
    V = np.zeros((len(groups), len(groups))) * sigma2
    for rows in (np.flatnonzero(groups == group) for group in np.unique(groups)):
        V[np.ix_(rows, rows)] = dense.marginal_covariance(
            np.ones((len(rows), 1)), np.array([[variance]]), sigma2
        )
    return V


class Fit(NamedTuple):
    covariance: float  # of two rows in one group
    sigma2: float  # a row's variance, less that covariance
    coef: Vector
    cov: Matrix
    loglik: float


def fit(X: Matrix, y: Vector, groups: Vector, reml: bool = True) -> Fit:
    """Compound symmetry as a residual structure: the highest local maximum at which V is positive definite.

    Where V turns singular the likelihood may rise without limit, which is no estimate.
    """
    sizes, df = np.bincount(groups), len(y) - reml * X.shape[1]
    solver.get_identified_start(X, y, [Term(groups, np.ones((len(y), 1)))], reml)
    Q, T = structured.orthonormalise(X, y)
    sums, deviations = stacks.regress_by_group(np.vstack([np.ones(len(y)), Q]), groups, len(sizes), 1)
    within = linalg.compress(deviations.T)

    def evaluate_at(t: float) -> tuple[float, Fit]:
        """The score, scaled to order one, and the fit where the largest group has 1 + size ratio = e^t."""
        ratio = np.expm1(t) / sizes.max()
        between = sums[0, 1:] / np.sqrt(1 + sizes * ratio)
        R = linalg.compress(np.vstack([within, between.T]))
        shares = linalg.solve_lower(R.T, between) ** 2
        score = np.average(df * shares[-1] + reml * shares[:-1].sum(0) - 1, weights=1 / (1 / sizes + ratio))
        whitened = structured.Whitened(R @ T, np.log1p(sizes * ratio).sum(), reml, df)
        return score, Fit(
            ratio * whitened.sigma2, whitened.sigma2, whitened.coef, whitened.cov, whitened.loglik
        )

    grid = np.arange(-12, 40, 0.5)
    scores = np.array([evaluate_at(t)[0] for t in grid])
    sign_changes = np.flatnonzero((scores[:-1] > 0) & (scores[1:] <= 0))
    maxima = [
        evaluate_at(brentq(lambda t: evaluate_at(t)[0], *grid[i : i + 2], xtol=1e-14))[1]
        for i in sign_changes
    ]
    if not maxima:
        raise Unfittable("the likelihood has no local maximum at which V is positive definite")
    return max(maxima, key=lambda maximum: maximum.loglik)
