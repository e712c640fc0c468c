"""Three routes to an estimate: the least loss, the greatest likelihood and the posterior."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from . import linalg, ols
from .linalg import Matrix, Scalar, Vector


def loss(X: Matrix, y: Vector, b: Vector) -> Scalar:
    r"""The squared distance between the data and the model at trial coefficients.

    $$ SSE(b) = (y - Xb)'(y - Xb) $$
    """
    return ols.sum_of_squares(y - X @ b)


def minimise_nelder_mead(objective: Callable[[Vector], float], start: Vector) -> list[Vector]:
    """The path of a Nelder-Mead search, which uses no derivatives. It ends at the minimum."""
    path = [start]
    options = {"xatol": 1e-10, "fatol": 1e-12, "maxfev": 20_000, "maxiter": 20_000}
    options["initial_simplex"] = np.vstack([start, start + np.eye(len(start))])  # type: ignore[assignment]
    found = optimize.minimize(objective, start, method="Nelder-Mead", callback=path.append, options=options)
    if not found.success:
        raise ArithmeticError(f"Nelder-Mead did not converge after {found.nit} iterations: {found.message}")
    return [*path, found.x]


def minimise_loss(X: Matrix, y: Vector) -> list[Vector]:
    r"""Route 1: walk downhill on the loss from b = 0. Returns the path, which ends at the estimate.

    $$ b = \arg\min_b \, (y - Xb)'(y - Xb) $$
    """
    return minimise_nelder_mead(lambda b: loss(X, y, b), np.zeros(X.shape[1]))


def density(e: Vector, s2: Scalar) -> Vector:
    r"""The normal density of each response, which lies e from its mean.

    $$ p(y_i) = \frac{1}{\sqrt{2\pi\sigma^2}} \exp\left(-\frac{e_i^2}{2\sigma^2}\right) $$
    """
    return np.exp(-(linalg.log_2pi(e) + np.log(s2) + e**2 / s2) / 2)


def likelihood(densities: Vector) -> Scalar:
    r"""The joint density of independent responses, read as a function of the parameters.

    $$ L = \prod_i p(y_i) $$

    It underflows beyond a few hundred rows, which is one reason to take logarithms.
    """
    return np.prod(densities)


def log_likelihood(SSE: Scalar, s2: Scalar, n: int, log_det: Scalar = 0) -> Scalar:
    r"""The logarithm of the likelihood at any b and σ². Σ is I if the errors are equal and independent.

    $$ \ell = -\frac{n}{2}\log(2\pi\sigma^2) - \frac{SSE(b)}{2\sigma^2} - \frac{\log|\Sigma|}{2} $$
    """
    return -(n * (linalg.log_2pi(SSE) + np.log(s2)) + SSE / s2 + log_det) / 2


def profile_log_likelihood(SSE: Scalar, n: int, log_det: Scalar = 0) -> Scalar:
    r"""The log-likelihood at the best σ² for this b, which divides by n and not by n − p.

    $$ \ell(b, \hat\sigma^2), \quad \hat\sigma^2 = \frac{SSE(b)}{n} $$

    Undefined for a perfect fit.
    """
    return log_likelihood(SSE, SSE / n, n, log_det)


def score(X: Matrix, y: Vector, b: Vector, s2: Scalar) -> Vector:
    r"""The slope of the log-likelihood in b. Setting it to zero gives the normal equations.

    $$ \frac{\partial \ell}{\partial b} = \frac{X'(y - Xb)}{\sigma^2} $$
    """
    return X.T @ (y - X @ b) / s2


def log_likelihood_at_offset(loglik: Scalar, d: Vector, C: Matrix, df: int) -> Scalar:
    r"""The log-likelihood at an offset d from the estimate b, whose covariance is C, with σ² at its best.

    $$ \ell(b + d) = \ell(b) - \frac{\nu}{2} \log\left(1 + \frac{d'C^{-1}d}{\nu}\right) $$

    ν is the divisor of σ²: n, or n − p under REML.
    """
    return loglik - df * np.log(1 + d @ linalg.solve(C, d) / df) / 2


def score_at_offset(d: Vector, C: Matrix, df: int) -> Vector:
    r"""Its slope there, which points back towards the estimate.

    $$ -\frac{C^{-1}d}{1 + d'C^{-1}d / \nu} $$
    """
    direction = linalg.solve(C, d)
    return -direction / (1 + d @ direction / df)


def maximise_likelihood(X: Matrix, y: Vector) -> tuple[Vector, float]:
    r"""Route 2: maximise the log-likelihood in b and σ² together.

    $$ (b, \hat\sigma^2) = \arg\max \, \ell(b, \sigma^2) $$
    """
    start = np.append(np.zeros(X.shape[1]), np.log(y @ y / len(y)))
    best = minimise_nelder_mead(lambda v: -log_likelihood(loss(X, y, v[:-1]), np.exp(v[-1]), len(y)), start)[
        -1
    ]
    return best[:-1], np.exp(best[-1])


def posterior(X: Matrix, y: Vector, precision: float = 1) -> tuple[Vector, Matrix]:
    r"""Route 3: the mean and covariance (over σ²) of β given y, from a normal prior centred on zero.

    $$ \beta \sim N(0, \sigma^2 I / \lambda) $$
    $$ \beta \mid y \sim N(MX'y, \sigma^2 M), \quad M = (X'X + \lambda I)^{-1} $$

    The prior acts as p more rows of data, each saying that one coefficient is 0. Its strength λ is called
    `precision` in the code.
    """
    prior_rows = np.sqrt(linalg.convert_number(precision, X)) * np.eye(X.shape[1])
    R, effects = linalg.triangularise(np.vstack([prior_rows, X]), np.append(np.zeros(X.shape[1]), y))
    b, M = ols.coefficients(R, effects), ols.unscaled_covariance(R)
    return b + M @ (X.T @ (y - X @ b) - precision * b), M  # refined once: the rows differ in size


def posterior_mean(X: Matrix, y: Vector) -> Vector:
    r"""The posterior mean with λ = 1, which is the prior N(0, σ²I): least squares, pulled towards zero.

    $$ (X'X + I)^{-1}X'y $$
    """
    return posterior(X, y)[0]


def aic(loglik: Scalar, k: int) -> Scalar:
    r"""Akaike's criterion for a model with k parameters. Smaller is better.

    $$ AIC = -2\ell + 2k $$
    """
    return -2 * loglik + 2 * k


def bic(loglik: Scalar, k: int, n: int) -> Scalar:
    r"""Schwarz's criterion, whose charge for a parameter grows with the sample.

    $$ BIC = -2\ell + k \log n $$
    """
    return -2 * loglik + k * np.log(linalg.convert_number(n, loglik))
