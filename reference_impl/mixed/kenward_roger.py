"""Kenward and Roger's (1997) tests of the fixed effects of a REML fit, as R's pbkrtest gives them.

C = (X'V⁻¹X)⁻¹ is too small in two ways when V is estimated: it omits the variance that the error in V adds to
the estimates, and it is itself biased downwards. The method corrects both, and then matches two moments of
the Wald statistic to those of a scaled F variable.

V is linear in its parameters, which are the entries of G and σ². V_a is its derivative in parameter a.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reference_impl import inference, linalg
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.mixed import dense, small_sample

EXACT_RTOL = 1e-9  # on A₁ = j A₂, which holds if the statistic has an exact F distribution


class Adjustment(NamedTuple):
    """The inputs of every test of one fit."""

    cov: Matrix  # C
    adjusted_cov: Matrix
    cov_gradient: Matrix  # the derivative of C in each parameter
    W: Matrix  # the covariance of the estimated parameters


def compute_adjustment(blocks: Sequence[dense.Evaluation], C: Matrix) -> Adjustment:
    r"""Sum P, Q and T over the diagonal `blocks` of V, of which there may be one, and apply the formulas.

    $$ P_a = -X' V^{-1} V_a V^{-1} X, \quad Q_{ab} = X' V^{-1} V_a V^{-1} V_b V^{-1} X $$
    $$ T_{ab} = \operatorname{tr}(V^{-1} V_a V^{-1} V_b) $$
    """
    P, Q, T = np.zeros((3, 1), int)
    for block in blocks:
        V_inv, dV = block.V_inv, [*block.dV, linalg.identity(len(block.y), block.y)]
        B = V_inv @ block.X
        products, ratios = [V_a @ B for V_a in dV], [V_inv @ V_a for V_a in dV]
        P = P - np.array([B.T @ A for A in products])
        Q = Q + np.array([[A.T @ (M @ B) for M in ratios] for A in products])
        T = T + np.array([[(M * N.T).sum() for N in ratios] for M in ratios])
    W = dense.inverse(expected_information(C, P, Q, T))
    return Adjustment(C, adjusted_covariance(C, P, Q, W), -C @ P @ C, W)


def expected_information(C: Matrix, P: Matrix, Q: Matrix, T: Matrix) -> Matrix:
    r"""The expected information of the restricted likelihood on the parameters of V. W is its inverse.

    $$ 2 I_{ab} = T_{ab} - \operatorname{tr}(2 C Q_{ab} - C P_a C P_b) $$
    """
    CP = C @ P
    traces = np.array([[(A * B.T).sum() for B in CP] for A in CP])
    return (T - 2 * (C * Q).sum(axis=(2, 3)) + traces) / 2


def adjusted_covariance(C: Matrix, P: Matrix, Q: Matrix, W: Matrix) -> Matrix:
    r"""Kenward and Roger's covariance of the fixed effects. W is the covariance of the estimated variance
    parameters, and V_a is the derivative of V in parameter a.

    $$ C^A = C + 2 C \left(\sum_{a,b} W_{ab} (Q_{ab} - P_a C P_b)\right) C $$
    $$ P_a = -X' V^{-1} V_a V^{-1} X, \quad Q_{ab} = X' V^{-1} V_a V^{-1} V_b V^{-1} X $$
    """
    terms = [W[a, b] * (Q[a, b] - P[a] @ C @ P[b]) for a, b in np.ndindex(W.shape)]
    return C + 2 * C @ np.sum(terms, axis=0) @ C


def contrast_df(adjustment: Adjustment, L: Matrix) -> Vector:
    r"""The degrees of freedom of the t test of each row l of L. They are Satterthwaite's, but with W, the
    inverse of the expected information, as the covariance of the variance parameters.

    $$ \nu = \frac{2 (l'Cl)^2}{g'Wg}, \quad g_a = l' \frac{\partial C}{\partial \theta_a} l $$
    """
    v = (L @ adjustment.cov * L).sum(axis=1)
    g = np.array([(L @ C_a * L).sum(axis=1) for C_a in adjustment.cov_gradient]).T
    return small_sample.matched_df(v, (g @ adjustment.W * g).sum(axis=1))


def f_test(adjustment: Adjustment, b: Vector, L: Matrix) -> small_sample.FTest:
    r"""The F test of Lβ = 0, for j independent rows. Any basis of those rows gives the same result.

    $$ F = \frac{\lambda}{j} (L\hat\beta)' (L C^A L')^{-1} L\hat\beta $$
    """
    j = len(L)
    df, scale = f_distribution(*moment_terms(adjustment, L), j)
    F = scale * inference.wald_f(inference.wald(L, np.zeros(j), b, adjustment.adjusted_cov), j)
    return small_sample.FTest(F, j, df, inference.f_p(F, j, df))


def moment_terms(adjustment: Adjustment, L: Matrix) -> tuple[Scalar, Scalar]:
    r"""The two sums that determine the mean and the variance of the Wald statistic.

    $$ A_1 = \sum_{a,b} W_{ab} \operatorname{tr}(M_a) \operatorname{tr}(M_b) $$
    $$ A_2 = \sum_{a,b} W_{ab} \operatorname{tr}(M_a M_b) $$
    $$ M_a = (LCL')^{-1} L \frac{\partial C}{\partial \theta_a} L' $$
    """
    K = linalg.solve_lower(linalg.cholesky(L @ adjustment.cov @ L.T), L)
    M = K @ adjustment.cov_gradient @ K.T  # symmetric, and similar to M_a
    traces, entries = M.trace(axis1=1, axis2=2), M.reshape(len(M), -1)
    return traces @ adjustment.W @ traces, (adjustment.W * (entries @ entries.T)).sum()


def f_distribution(A1: Scalar, A2: Scalar, j: int) -> tuple[Scalar, Scalar]:
    r"""The denominator's degrees of freedom m, and the factor λ that gives the statistic the moments of F.

    $$ m = 4 + \frac{j + 2}{j \rho - 1}, \quad \lambda = \frac{m (1 - A_2 / j)}{m - 2} $$
    $$ \rho = \frac{(1 - A_2 / j)^2 (1 + c_1 B)}{j (1 - c_2 B)^2 (1 - c_3 B)} $$
    $$ B = \frac{A_1 + 6 A_2}{2j}, \quad g = \frac{(j + 1) A_1 - (j + 4) A_2}{(j + 2) A_2} $$
    $$ (c_1, c_2, c_3) = \frac{(g, \; j - g, \; j + 2 - g)}{3j + 2 (1 - g)} $$

    If A₁ = j A₂, these reduce to m = 2j / A₂ and λ = 1, which also hold where they are 0/0, at m = 2 or 4.
    Undefined unless m and λ are positive.
    """
    if abs(A1 - j * A2) <= EXACT_RTOL * A1:
        return 2 * j / A2, 1
    B, g = (A1 + 6 * A2) / (2 * j), ((j + 1) * A1 - (j + 4) * A2) / ((j + 2) * A2)
    c1, c2, c3 = np.array([g, j - g, j + 2 - g]) / (3 * j + 2 * (1 - g))
    rho = ((1 - A2 / j) / (1 - c2 * B)) ** 2 * (1 + c1 * B) / (j * (1 - c3 * B))
    m = 4 + (j + 2) / (j * rho - 1)
    scale = m * (1 - A2 / j) / (m - 2)
    return (m, scale) if m > 0 and scale > 0 else (m * np.nan, m * np.nan)
