"""The mixed model as the textbook states it, on n x n matrices. Slow, plain, and fit for any number type.

    y = X beta + Z b + noise

y holds the n responses, and X the p covariates whose coefficients beta are the *fixed effects*. The
*random effects* b are drawn afresh for each group, with covariance G, and Z says which rows receive
which. The noise has variance sigma^2. Together they give y the covariance V.

The variances are estimated by maximum likelihood (ML), or by restricted maximum likelihood (REML),
which allows for the p coefficients as dividing by n - p does in ordinary regression.

The formulas come first, one to a function. `Evaluation`, at the end, puts them together: start there.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from reference_impl import linalg
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.mixed import Term, convert_to_matrices, decorrelate, directions


def random_design(terms: Sequence[Term]) -> Matrix:
    r"""The design of the random effects. Each group has its own copy of a term's covariates z, which is
    zero on the rows of other groups. Row i is in group g(i), and the Kronecker product with that group's
    indicator vector e puts the row's covariates into that group's columns.

    $$ Z = [Z_1, Z_2, \ldots] $$
    $$ (Z_t)_{i \cdot} = e_{g(i)}' \otimes z_i' $$
    """
    products = [np.eye(t.m)[t.groups, :, None] * t.Z[:, None, :] for t in terms]  # by row, group, covariate
    return np.hstack([product.reshape(len(product), -1) for product in products])


def random_covariance(terms: Sequence[Term], blocks: Sequence[Matrix]) -> Matrix:
    r"""The covariance of the random effects. Terms are independent, and so are the m groups of a term, so
    each term's small covariance is repeated m times down the diagonal.

    $$ G = \operatorname{diag}(I_{m_1} \otimes G_1, I_{m_2} \otimes G_2, \ldots) $$
    """
    parts = [np.kron(np.eye(term.m), block) for term, block in zip(terms, blocks, strict=True)]
    return np.block([[A if A is B else np.zeros((len(A), len(B))) for B in parts] for A in parts])


def marginal_covariance(Z: Matrix, G: Matrix, sigma2: Scalar) -> Matrix:
    r"""The covariance of the response: what rows share through their groups, plus each row's own noise.

    $$ V = Z G Z' + \sigma^2 I $$
    """
    return Z @ G @ Z.T + np.eye(len(Z)) * sigma2


def gls_coef(X: Matrix, y: Vector, V_inv: Matrix) -> Vector:
    r"""The fixed effects, by generalised least squares (GLS): least squares with the rows weighted by the
    inverse of their covariance V. Any multiple of V gives the same answer.

    $$ \hat\beta = (X' V^{-1} X)^{-1} X' V^{-1} y $$
    """
    return gls_cov(X, V_inv) @ (X.T @ (V_inv @ y))


def gls_cov(X: Matrix, V_inv: Matrix) -> Matrix:
    r"""The covariance of the fixed effects, with V treated as known.

    $$ \operatorname{Var}(\hat\beta) = (X' V^{-1} X)^{-1} $$
    """
    return inverse(X.T @ V_inv @ X)


def profiled_sigma2(e: Vector, Omega_inv: Matrix, df: int) -> Scalar:
    r"""The residual variance that maximises the likelihood for given variance ratios. The divisor is n
    under maximum likelihood (ML), and n - p under restricted maximum likelihood (REML).

    $$ \hat\sigma^2 = e' \Omega^{-1} e / \nu $$
    $$ e = y - X \hat\beta, \quad \Omega = V / \sigma^2 $$
    """
    return e @ Omega_inv @ e / df


def ml_loglik(e: Vector, V: Matrix, V_inv: Matrix) -> Scalar:
    r"""The log-likelihood: the log of the normal density of y, whose mean is X beta and covariance V.

    $$ \ell = -\frac{1}{2} (n \log 2\pi + \log |V| + e' V^{-1} e) $$
    """
    return -(len(e) * linalg.log_2pi(e) + log_det(V) + e @ V_inv @ e) / 2


def reml_loglik(loglik: Scalar, X: Matrix, V_inv: Matrix) -> Scalar:
    r"""The restricted log-likelihood, with the fixed effects integrated out. It allows for the p degrees
    of freedom that they use, which ML ignores.

    $$ \ell_R = \ell + \frac{p}{2} \log 2\pi - \frac{1}{2} \log |X' V^{-1} X| $$
    """
    return loglik + (X.shape[1] * linalg.log_2pi(loglik) - log_det(X.T @ V_inv @ X)) / 2


def blups(Z: Matrix, G: Matrix, V_inv: Matrix, e: Vector) -> Vector:
    r"""The best linear unbiased predictions of the random effects: their mean given the data.

    $$ \hat b = G Z' V^{-1} e $$
    """
    return G @ (Z.T @ (V_inv @ e))


def conditional_cov(Z: Matrix, G: Matrix, V_inv: Matrix) -> Matrix:
    r"""The covariance of the random effects given the data, with the fixed effects treated as known.

    $$ \operatorname{Var}(b \mid y) = G - G Z' V^{-1} Z G $$
    """
    return G - G @ (Z.T @ V_inv @ Z) @ G


def reml_projection(X: Matrix, V_inv: Matrix) -> Matrix:
    r"""What stands in for the inverse of V in the derivatives of the restricted log-likelihood.

    $$ P = V^{-1} - V^{-1} X (X' V^{-1} X)^{-1} X' V^{-1} $$
    """
    W = V_inv @ X
    return V_inv - W @ gls_cov(X, V_inv) @ W.T


def score(dV: Sequence[Matrix], P: Matrix, r: Vector) -> Vector:
    r"""The slope of the log-likelihood in each variance ratio, with the fixed effects and the residual
    variance at their best. Under ML, P is the inverse of V.

    $$ \frac{\partial \ell}{\partial \theta_a} = \frac{1}{2} (r' V_a r - \operatorname{tr} P V_a) $$
    $$ r = V^{-1} e, \quad V_a = \partial V / \partial \theta_a $$
    """
    return np.array([r @ V_a @ r - (P * V_a).sum() for V_a in dV]) / 2


def hessian(X: Matrix, dV: Sequence[Matrix], V_inv: Matrix, P: Matrix, r: Vector, df: int) -> Matrix:
    r"""The curvature of the log-likelihood in the fixed effects and variance ratios together, with the
    residual variance at its best. It holds at the generalised least-squares coefficients.

    $$ H_{\beta\beta} = -X' V^{-1} X $$
    $$ H_{\beta a} = -X' V^{-1} w_a, \quad w_a = V_a r $$
    $$ H_{ab} = \frac{1}{2} \operatorname{tr}(P V_a P V_b) - w_a' V^{-1} w_b + c_{ab} $$
    $$ c_{ab} = (r' w_a)(r' w_b) / (2 \nu) $$
    """
    w, PV = np.array([V_a @ r for V_a in dV]), [P @ V_a for V_a in dV]
    stacked = np.vstack([X.T, w])
    H, p = -stacked @ V_inv @ stacked.T, X.shape[1]
    H[p:, p:] += (np.array([[(A * B.T).sum() for B in PV] for A in PV]) + np.outer(w @ r, w @ r) / df) / 2
    return H


def profile_hessian(H: Matrix, cov: Matrix) -> Matrix:
    r"""The curvature in the variance ratios alone, when the fixed effects follow them to their best.

    $$ \tilde H = H_{\theta\theta} + H_{\theta\beta} \operatorname{Var}(\hat\beta) H_{\beta\theta} $$
    """
    p = len(cov)
    return H[p:, p:] + H[p:, :p] @ cov @ H[:p, p:]


def sigma2_gradient(dV: Sequence[Matrix], r: Vector, sigma2: Scalar, df: int) -> Vector:
    r"""How the best residual variance moves with each variance ratio.

    $$ \partial \hat\sigma^2 / \partial \theta_a = -\hat\sigma^2 r' V_a r / \nu $$
    """
    return np.array([-(r @ V_a @ r) * sigma2 / df for V_a in dV])


def cov_gradient(X: Matrix, dV: Sequence[Matrix], V_inv: Matrix, cov: Matrix) -> Matrix:
    r"""How the covariance C of the fixed effects moves with each variance ratio, at a given residual
    variance.

    $$ \partial C / \partial \theta_a = C X' V^{-1} V_a V^{-1} X C $$
    """
    W = V_inv @ X
    return np.array([cov @ (W.T @ V_a @ W) @ cov for V_a in dV])


def get_effect_indices(terms: Sequence[Term]) -> list[Matrix]:
    """Per term, which columns of Z hold the k effects of each of its m groups."""
    sizes = [term.m * term.k for term in terms]
    parts = np.split(np.arange(sum(sizes)), np.cumsum(sizes[:-1]))
    return [part.reshape(-1, term.k) for part, term in zip(parts, terms, strict=True)]


def inverse(S: Matrix) -> Matrix:
    """The inverse of a positive definite matrix, which may be 0 x 0."""
    root = linalg.solve_lower(linalg.cholesky(S), linalg.identity(len(S), S)) if len(S) else S
    return root.T @ root


def log_det(S: Matrix) -> Scalar:
    """The log of the determinant of a positive definite matrix, which may be 0 x 0."""
    return 2 * np.log(np.diag(linalg.cholesky(S))).sum() if len(S) else 0


class Evaluation:
    """The mixed model at given variance ratios: each property is one of the formulas above.

    The *ratios* are, for each term, the covariance of one group's effects divided by sigma^2. Once they
    are given, everything else has a formula. `solver.fit` finds the ratios that make `loglik` greatest.

    Read from the top: the ratios give V up to the factor sigma^2, which is enough for the coefficients.
    Their residuals give sigma^2, and so V itself and the coefficients' covariance.
    """

    def __init__(self, X: Matrix, y: Vector, terms: Sequence[Term], ratios: Sequence[Matrix], reml: bool):
        one = linalg.convert_number(1, y)  # multiplying by it gives every input the number type of y
        self.X, self.y, self.reml = X * one, y * one, reml
        self.terms = [Term(term.groups, term.Z * one) for term in terms]
        self.ratios = tuple(np.asarray(ratio) * one for ratio in ratios)

    # From the data to the fixed effects and their covariance.

    @cached_property
    def Z(self) -> Matrix:
        """The design of the random effects: a row for each row of data, and a column for each effect."""
        return random_design(self.terms)

    @cached_property
    def Psi(self) -> Matrix:
        """G / sigma^2: the ratios, repeated down the diagonal for every group."""
        return random_covariance(self.terms, self.ratios)

    @cached_property
    def Omega(self) -> Matrix:
        """V / sigma^2: the covariance that y would have if the noise had variance 1."""
        return marginal_covariance(self.Z, self.Psi, 1)

    @cached_property
    def Omega_inv(self) -> Matrix:
        """The inverse of Omega, which weights the rows."""
        return inverse(self.Omega)

    @cached_property
    def coef(self) -> Vector:
        """The estimate of beta. Omega can stand in for V, because the factor sigma^2 cancels."""
        return gls_coef(self.X, self.y, self.Omega_inv)

    @cached_property
    def e(self) -> Vector:
        """The residuals from the fixed effects. They still hold the random effects."""
        return self.y - self.X @ self.coef

    @cached_property
    def df(self) -> int:
        """The degrees of freedom nu that divide the residual sum of squares."""
        n, p = self.X.shape
        return n - p if self.reml else n

    @cached_property
    def sigma2(self) -> Scalar:
        """The estimate of sigma^2, the variance of the noise."""
        return profiled_sigma2(self.e, self.Omega_inv, self.df)

    @cached_property
    def G(self) -> Matrix:
        """The covariance of the random effects."""
        return self.Psi * self.sigma2

    @cached_property
    def V(self) -> Matrix:
        """The covariance of y."""
        return marginal_covariance(self.Z, self.G, self.sigma2)

    @cached_property
    def V_inv(self) -> Matrix:
        """The inverse of V. V is sigma^2 Omega, so there is no need to invert again."""
        return self.Omega_inv / self.sigma2

    @cached_property
    def cov(self) -> Matrix:
        """The covariance of `coef`. The roots of its diagonal are the standard errors."""
        return gls_cov(self.X, self.V_inv)

    # How well these ratios fit, and what they predict for each group.

    @cached_property
    def full_loglik(self) -> Scalar:
        """The log-likelihood that ML maximises."""
        return ml_loglik(self.e, self.V, self.V_inv)

    @cached_property
    def loglik(self) -> Scalar:
        """The log-likelihood that the fit maximises: the restricted one under REML."""
        return reml_loglik(self.full_loglik, self.X, self.V_inv) if self.reml else self.full_loglik

    @cached_property
    def blups(self) -> tuple[Matrix, ...]:
        """The best linear unbiased predictions (BLUPs) of b: per term, k effects for each of m groups."""
        b = blups(self.Z, self.G, self.V_inv, self.e)
        return tuple(b[indices] for indices in get_effect_indices(self.terms))

    @cached_property
    def blup_covs(self) -> tuple[Matrix, ...]:
        """Per term, the k x k covariance of each group's effects, given the data."""
        C = conditional_cov(self.Z, self.G, self.V_inv)
        return tuple(
            C[indices[:, :, None], indices[:, None, :]] for indices in get_effect_indices(self.terms)
        )

    # Derivatives in theta, the vector of the ratios' distinct entries. Skip them on a first reading.

    @cached_property
    def dV(self) -> list[Matrix]:
        """The derivative V_a of V in each entry a of theta. V is linear in G, so its formula serves."""
        derivatives = [random_covariance(self.terms, dG) for dG in zip(*directions(self.terms), strict=True)]
        return [marginal_covariance(self.Z, dG * self.sigma2, 0) for dG in derivatives]

    @cached_property
    def r(self) -> Vector:
        """The residuals, weighted by the inverse of V."""
        return self.V_inv @ self.e

    @cached_property
    def P(self) -> Matrix:
        """The inverse of V under ML, and what takes its place under REML."""
        return reml_projection(self.X, self.V_inv) if self.reml else self.V_inv

    @cached_property
    def gradient(self) -> Vector:
        """The slope of `loglik` in theta."""
        return score(self.dV, self.P, self.r)

    @cached_property
    def score(self) -> tuple[Matrix, ...]:
        """The same slope, laid out as the ratios are: one symmetric matrix per term."""
        return convert_to_matrices(self.gradient, directions(self.terms))

    @cached_property
    def hessian(self) -> Matrix:
        """The curvature of `loglik` in beta and theta together."""
        return hessian(self.X, self.dV, self.V_inv, self.P, self.r, self.df)

    @cached_property
    def profile_hessian(self) -> Matrix:
        """The curvature of `loglik` in theta alone."""
        return profile_hessian(self.hessian, self.cov)

    @cached_property
    def sigma2_gradient(self) -> Vector:
        """The slope of `sigma2` in theta."""
        return sigma2_gradient(self.dV, self.r, self.sigma2, self.df)

    @cached_property
    def cov_gradient(self) -> Matrix:
        """The slope of `cov` in each entry of theta, with sigma^2 fixed."""
        return cov_gradient(self.X, self.dV, self.V_inv, self.cov)

    @cached_property
    def uncorrelated(self) -> Self:
        """The same V, with each term's covariates recombined so that its ratios are diagonal."""
        return type(self)(self.X, self.y, *decorrelate(self.terms, self.ratios), self.reml)
