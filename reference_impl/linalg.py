"""Factorisations, constants and survival functions: the only module that looks at the number type.

Arrays hold float64, or objects that behave as python-flint's `arb` balls do. A ball carries a proven
error bound, so on balls the plainest algorithm will do: more precision makes up for any instability.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.linalg import blas, lapack

type Matrix = NDArray[Any]
type Vector = NDArray[Any]
type Scalar = Any  # a float or a ball, which share no type
type Count = Any  # a whole number, or an array of them

EPS = float(np.finfo(float).eps)
BLOCK = 2048  # rows factorised at a time, so that the work stays in the processor's cache


def is_ball(x: Any) -> bool:
    """Whether x is a ball or an array of them."""
    return np.asarray(x).dtype.hasobject


def convert_number(value: float, like: Any) -> Scalar:
    """`value` in the number type of `like`. Plain n / (n - p) would be rounded to float64."""
    return type(np.ravel(like)[0])(value) if is_ball(like) else np.float64(value)


def identity(p: int, like: Any) -> Matrix:
    """The p x p identity in the number type of `like`."""
    return np.eye(p) * convert_number(1, like) if is_ball(like) else np.eye(p)


def log_2pi(like: Any) -> Scalar:
    """The normal density's constant, in the number type of `like`."""
    return np.log(2 * (convert_number(1, like).pi() if is_ball(like) else np.pi))


def _map_balls(function: Callable[..., Any], x: Any, *more: Any) -> Any:
    """Apply a function ball by ball. A plain NaN among them marks what is undefined, and stays."""
    return np.frompyfunc(
        lambda v, *rest: v if isinstance(v, float) else function(v, *rest), 1 + len(more), 1
    )(x, *more)


def sqrt(x: Any) -> Any:
    """Square roots. A ball about zero, such as the variance of a perfect fit, has a root about zero."""
    if not is_ball(x):
        return np.sqrt(x)
    return _map_balls(lambda v: (v if v < 0 else v.nonnegative_part()).sqrt(), x)


def cholesky(S: Matrix) -> Matrix:
    """The lower triangular L with L L' = S. All NaN unless S is positive definite."""
    if not is_ball(S):
        L, failed = lapack.dpotrf(S, lower=True)
        return np.full_like(L, np.nan) if failed else L
    L = 0 * identity(len(S), S)
    for j in range(len(S)):
        column = S[j:, j] - L[j:, :j] @ L[j, :j]
        L[j:, j] = column / np.sqrt(column[0])
    return L


def solve_lower(L: Matrix, B: Matrix) -> Matrix:
    """Solve L Z = B by forward substitution. B is a vector or a matrix."""
    if is_ball(L) or is_ball(B):
        Z = B.astype(object)
        for i in range(len(L)):
            Z[i] = (Z[i] - L[i, :i] @ Z[:i]) / L[i, i]
        return Z
    return _substitute(L, B, lower=True)


def solve_upper(R: Matrix, B: Matrix) -> Matrix:
    """Solve R Z = B by back substitution: forward substitution in reverse order."""
    if is_ball(R) or is_ball(B):
        return solve_lower(R[::-1, ::-1], B[::-1])[::-1]
    return _substitute(R, B, lower=False)


def _substitute(T: Matrix, B: Matrix, lower: bool) -> Matrix:
    if B.size == 0:
        return B
    return blas.dtrsv(T, B, lower=lower) if B.ndim == 1 else blas.dtrsm(1.0, T, B, lower=lower)


def solve(A: Matrix, B: Matrix) -> Matrix:
    """Solve A Z = B for any square A. All NaN if A is singular."""
    if is_ball(A):
        L = cholesky(A.T @ A)
        return solve_upper(L.T, solve_lower(L, A.T @ B))
    *_, Z, failed = lapack.dgesv(A, B)
    return np.full_like(Z, np.nan) if failed else Z


def is_positive_definite(S: Matrix) -> bool:
    return all(entry > 0 for entry in cholesky(S).diagonal())


def largest_eigenvalue(S: Matrix) -> Scalar:
    """Of a positive definite S.

    On balls, float64's answer is refined by inverse iteration, and then proven.
    """
    if not is_ball(S):
        return np.linalg.eigvalsh(S)[-1] if np.isfinite(S).all() else np.nan
    if not np.isfinite(S.astype(float)).all():
        return convert_number(np.nan, S)
    values, vectors = np.linalg.eigh(S.astype(float))
    I, v = identity(len(S), S), vectors[:, -1]
    L = cholesky(I * (values[-1] * (1 + 2.0**-40)) - S)
    for _ in range(3):
        v = _map_balls(lambda ball: ball.mid(), solve_upper(L.T, solve_lower(L, v)))
    low = (v @ S @ v / (v @ v)).lower()
    high = low + low * 2.0**-170
    return low.union(high) if is_positive_definite(I * high - S) else convert_number(np.nan, S)


def inverse_root(S: Matrix, floor: float) -> Matrix:
    """The symmetric S^(-1/2), without the directions whose eigenvalue is below the floor."""
    if not np.isfinite(S.astype(float)).all():
        return S * np.nan
    values, V = np.linalg.eigh(S.astype(float))
    kept = values >= floor
    if not is_ball(S):
        return V[:, kept] / np.sqrt(values[kept]) @ V[:, kept].T
    if kept.all():
        return _proven_inverse_root(S, values, V)
    P = _null_projector(S, values[kept].min(initial=1))
    return _proven_inverse_root(S + P, np.where(kept, values, 1), V) - P


def _null_projector(S: Matrix, least: float) -> Matrix:
    """For balls whose eigenvalues are 0, or lie between `least` and 1: a high power of I - S."""
    P, squarings = identity(len(S), S) - S, int(np.log2(400 / least))
    for _ in range(squarings):
        P = P @ P
    error = np.abs(S @ P).sum() * 2**squarings  # wide, unless those eigenvalues are exactly 0
    return P + error.union(-error)


def _proven_inverse_root(S: Matrix, values: Vector, V: Matrix) -> Matrix:
    """For balls: the root from float64's eigenvalues and vectors, refined by Newton's method."""
    roots, I = np.sqrt(values), identity(len(S), S)
    Z = I @ (V * roots @ V.T)
    for _ in range(7):
        Z = Z + V @ (V.T @ (S - Z @ Z) @ V / np.add.outer(roots, roots)) @ V.T
        Z = _map_balls(lambda ball: ball.mid(), (Z + Z.T) / 2)
    # The true root is within |S - Z²| / λ of Z, if no eigenvalue of Z is below λ (van Hemmen and Ando).
    least = roots.min() / 2
    error = np.abs(S - Z @ Z).sum() / least
    return solve(Z + error.union(-error), I) if is_positive_definite(Z - I * least) else S * np.nan


def compress(X: Matrix, *more: Vector) -> Matrix:
    """A matrix with the cross-products of [X more], whatever its rank: in float64, the R of Householder's QR.

    Householder's method treats a column alike in any units, so it is column-scaled as it stands.
    """
    block = max(BLOCK, 8 * X.shape[1])
    if len(X) > block and not is_ball(X):
        parts = [compress(*(A[i : i + block] for A in (X, *more))) for i in range(0, len(X), block)]
        return compress(np.vstack(parts))
    X = np.column_stack([X, *more]) if more else X
    if is_ball(X):
        return X
    if X.size == 0:
        return X[:0]
    # The recursive routine is faster on long columns, and the classical one slightly more accurate.
    R = (lapack.dgeqrt(min(8, *X.shape), X) if len(X) > BLOCK / 4 else lapack.dgeqrf(X))[0][: X.shape[1]]
    return R * (np.arange(len(R))[:, None] <= np.arange(X.shape[1]))


def triangularise(X: Matrix, y: Vector) -> tuple[Matrix, Vector]:
    """R and Q'y, where X = Q R, Q has orthonormal columns and R is upper triangular. Needs full rank."""
    if is_ball(X):
        L = cholesky(X.T @ X)
        return L.T, solve_lower(L, X.T @ y)
    p = X.shape[1]
    T = compress(X, y)
    return T[:p, :p], T[:p, p]


def chi2_sf(x: Any, df: Any) -> Any:
    """P(chi-squared on df > x). Here and in `f_sf`, x is negative only by rounding."""
    if not is_ball(x):
        return special.chdtrc(df, np.abs(x))
    return _map_balls(lambda v, k: (v / 2).gamma_upper(k / 2, regularized=1), x, df)


def f_sf(x: Any, df1: Any, df2: Any) -> Any:
    """P(F on df1 and df2 > x). With df2 infinite, df1 F is chi-squared."""
    if np.any(df2 == np.inf):
        return chi2_sf(df1 * x, df1)
    if not is_ball(x):
        return special.fdtrc(df1, df2, np.abs(x))
    return _map_balls(lambda v, j, k: (k / (k + j * v)).beta_lower(k / 2, j / 2, regularized=1), x, df1, df2)


def t_critical(alpha: float, df: Any, like: Any) -> Any:
    """The c with P(|T| > c) = alpha, for Student's T on each df, or a normal T if df is infinite."""
    if np.ndim(df):
        if all(k == df[0] for k in df):
            return t_critical(alpha, df[0], like)
        return np.array([t_critical(alpha, k, like) for k in df])
    c = convert_number(
        -(special.ndtri(alpha / 2) if df == np.inf else special.stdtrit(float(df), alpha / 2)), like
    )
    step = c * 2.0**-24
    slope = (f_sf((c + step) ** 2, 1, df) - f_sf((c - step) ** 2, 1, df)) / (2 * step)
    if not is_ball(like):  # special.stdtrit can be wrong in its last two digits; refine with a secant step
        return c - (f_sf(c * c, 1, df) - alpha) / slope
    for _ in range(6):
        c = (c - (f_sf(c * c, 1, df) - alpha) / slope).mid()
    low, high = c - c * 2.0**-170, c + c * 2.0**-170
    proven = f_sf(low * low, 1, df) > alpha > f_sf(high * high, 1, df)
    return low.union(high) if proven else convert_number(np.nan, like)


def pivoted_ldl(S: Matrix, weights: Vector) -> tuple[Matrix, Vector]:
    """Q and d with Q diag(d) Q' = S, for a positive semidefinite S of floats, balls or fractions.

    Q is lower triangular with a diagonal of ones, but for the order of its rows: each step takes the
    largest weighted variance that is left. A pivot that only rounding has kept from zero gives d = 0.
    """
    residual, remaining = S.copy(), list(range(len(S)))
    Q, d = 0 * S, 0 * S.diagonal()
    for step in range(len(S)):
        j = remaining.pop(int(np.argmax([float(residual[i, i]) * weights[i] for i in remaining])))
        pivot, column = residual[j, j], residual[remaining, j]
        Q[j, step] += 1
        if pivot > 0 and not (column**2 > 2 * pivot * S.diagonal()[remaining]).any():
            Q[remaining, step], d[step] = column / pivot, pivot
            residual[np.ix_(remaining, remaining)] -= np.outer(column, column) / pivot
    return Q, d
