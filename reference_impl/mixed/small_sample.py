"""Satterthwaite's degrees of freedom for the t and F tests of a mixed model, as R's lmerTest gives them.

A t statistic divides an estimate by the root of its estimated variance v. In ordinary regression v is
a multiple of a chi-squared variable, whose degrees of freedom are those of the test. In a mixed model it
is not, so Satterthwaite takes the chi-squared variable that has the same mean and variance as v.

The variance of v comes from the curvature of the log-likelihood at its maximum. On the boundary, where
some variance is zero, the gradient in the ratios is not zero. It is zero in their triangular factor F, where
ratios = F F', so the curvature is taken in F.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import block_diag

from reference_impl import design, inference, linalg
from reference_impl.columns import Columns
from reference_impl.linalg import Matrix, Scalar, Vector

EQUAL_DF_RTOL = 1e-6  # the df of a balanced design differ by the optimiser's error


class Evaluated(Protocol):
    """The required attributes of a model at given ratios. `dense.Evaluation` defines each."""

    @property
    def ratios(self) -> tuple[Matrix, ...]: ...
    @property
    def df(self) -> int: ...
    @property
    def sigma2(self) -> Scalar: ...
    @property
    def coef(self) -> Vector: ...
    @property
    def cov(self) -> Matrix: ...
    @property
    def score(self) -> tuple[Matrix, ...]: ...
    @property
    def profile_hessian(self) -> Matrix: ...
    @property
    def sigma2_gradient(self) -> Vector: ...
    @property
    def cov_gradient(self) -> Matrix: ...
    @property
    def uncorrelated(self) -> Evaluated: ...


class Fitted(Protocol):
    """The required attributes of a `MixedFit`."""

    @property
    def at(self) -> Evaluated: ...
    @property
    def columns(self) -> Columns: ...


class FTest(NamedTuple):
    f: float
    df_num: int
    df_den: float
    pvalue: float


def satterthwaite_df(at: Evaluated, L: Matrix) -> Vector:
    """The degrees of freedom for the t test of each row of L times the fixed effects.

    `at` is the model at its estimated ratios. NaN if the log-likelihood is not concave there.
    """
    at = at.uncorrelated  # F is now diagonal, which keeps the formulas short and accurate
    v = (L @ at.cov * L).sum(axis=1)
    gradients = variance_gradient(L, v, at.cov_gradient, at.sigma2, at.sigma2_gradient)
    jacobian = factor_jacobian(at.ratios)
    H = factor_hessian(at.profile_hessian, at.score, jacobian)
    free = jacobian > 0  # a column of F that is zero has no first-order effect on v
    return matched_df(
        v, variance_of_variance(v, (gradients * jacobian)[:, free], H[np.ix_(free, free)], at.df)
    )


def satterthwaite_f_test(fit: Fitted, R: Matrix) -> FTest:
    """The F test of Rβ = 0, as lmerTest's `contestMD`. R has a column for each column of X.

    Undefined if R is zero or one of its rows is not estimable. Float64 only.
    """
    R = np.atleast_2d(np.asarray(R, float))
    test = pooled_f_test(fit.at, fit.columns.select_kept(R))
    return test if fit.columns.estimable(R).all() else FTest(np.nan, test.df_num, np.nan, np.nan)


def pooled_f_test(at: Evaluated, L: Matrix) -> FTest:
    r"""The F test of Lβ = 0, where L has rank j. The eigenvectors u of LCL' split it into j uncorrelated t
    tests, whose degrees of freedom are pooled. Another basis of the rows can give a slightly different df.

    $$ F = \frac{1}{j} \sum_m \frac{(u_m' L \hat\beta)^2}{u_m' L C L' u_m} $$
    """
    whitened = L @ linalg.cholesky(at.cov)
    if not whitened.any():
        return FTest(np.nan, 0, np.nan, np.nan)
    independent = design.independent_columns(whitened.T)
    j = len(independent)
    F = inference.wald_f(inference.wald(L[independent], np.zeros(j), at.coef, at.cov), j)
    eigenvectors = np.linalg.svd(whitened, full_matrices=False).U[:, :j]
    df = pooled_df(satterthwaite_df(at, eigenvectors.T @ L))
    return FTest(float(F), j, df, float(inference.f_p(F, j, df)))


def pooled_df(df: Vector) -> float:
    r"""Fai and Cornelius's degrees of freedom: those of the F variable that has the same mean as the average
    of j squared t variables.

    $$ \nu = \frac{2E}{E - j}, \quad E = \sum_m \frac{\nu_m}{\nu_m - 2} $$

    If some df is 2 or less, that mean is infinite. The result is then 2, or the common value of equal df.
    """
    if not np.isfinite(df).all():
        return np.nan
    if np.ptp(df) <= EQUAL_DF_RTOL * df.max():
        return float(df.mean())
    if df.min() <= 2:
        return 2.0
    return float(2 + len(df) / (1 / (df - 2)).sum())  # the same ratio, without the cancellation in E - j


def matched_df(v: Vector, variance_of_v: Vector) -> Vector:
    r"""Satterthwaite's degrees of freedom: those of the scaled chi-squared variable that has the mean and
    the variance of the estimated variance v.

    $$ \nu_S = 2 v^2 / \operatorname{Var}(v) $$
    """
    return 2 * v**2 / variance_of_v


def variance_of_variance(v: Vector, gradients: Matrix, H: Matrix, df: int) -> Vector:
    r"""The variance of v by the delta method. One part comes from the variance parameters, in which v has
    the slope g and the log-likelihood the curvature H. The other comes from the residual variance.

    $$ \operatorname{Var}(v) = g' (-H)^{-1} g + 2 v^2 / \nu $$

    Undefined unless H is negative definite.
    """
    whitened = linalg.solve_lower(linalg.cholesky(-H), gradients.T) if len(H) else gradients.T
    return (whitened**2).sum(axis=0) + 2 * v**2 / df


def variance_gradient(
    L: Matrix, v: Vector, cov_gradient: Matrix, sigma2: Scalar, sigma2_gradient: Vector
) -> Matrix:
    r"""How the variance v of each contrast l moves with each ratio, when the residual variance follows.

    $$ v = l' C l, \quad C = \operatorname{Var}(\hat\beta) $$
    $$ \frac{d v}{d \theta_a} = l' \frac{\partial C}{\partial \theta_a} l + v s_a $$
    $$ s_a = \partial \log \hat\sigma^2 / \partial \theta_a $$
    """
    direct = np.array([(L @ C_a * L).sum(axis=1) for C_a in cov_gradient])
    return direct.T + np.outer(v, sigma2_gradient / sigma2)


def factor_jacobian(ratios: Sequence[Matrix]) -> Vector:
    r"""The derivative of each ratio in the same entry of its triangular factor F, where F is diagonal.

    $$ J_{ij} = \partial (F F')_{ij} / \partial F_{ij} = (1 + \delta_{ij}) F_{jj} $$
    """
    roots = [linalg.sqrt(ratio.diagonal()) for ratio in ratios]
    return np.array([(1 + (i == j)) * F[j] for F in roots for i in range(len(F)) for j in range(i + 1)])


def factor_hessian(H: Matrix, score: Sequence[Matrix], jacobian: Vector) -> Matrix:
    r"""The curvature of the log-likelihood in the entries of F, by the chain rule. The second part holds
    the slope S in the ratios, and so vanishes at an interior maximum.

    $$ H^F_{ij,kl} = J_{ij} H_{ij,kl} J_{kl} + 2 S_{ik} \delta_{jl} $$
    """
    score_terms = []
    for S in score:
        i, j = np.tril_indices(len(S))
        score_terms.append(2 * S[np.ix_(i, i)] * (j[:, None] == j).astype(int))
    return H * np.outer(jacobian, jacobian) + block_diag(*score_terms)
