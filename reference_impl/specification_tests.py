"""Tests of an ordinary least-squares fit for unequal variances, serial correlation and a nonlinear mean.

Most are an *auxiliary regression*: of the residuals e, or of their squares, on further columns. Its rank is
decided whatever the units of the columns, and its degrees of freedom count that rank. The rows are taken in
the order given: to order them by a variable, sort X and y first. A test that is undefined gives NaN.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from . import design, inference, linalg, ols
from .linalg import Matrix, Scalar, Vector
from .submodels import Submodel

type Alternative = Literal["increasing", "decreasing", "two-sided"]
type ResetType = Literal["fitted", "exog", "princomp"]

MAX_BLOCK_ROWS = 32  # recursive residuals that are computed at a time


class Result(NamedTuple):
    statistic: Scalar
    pvalue: Scalar


class AuxiliaryResult(NamedTuple):
    """The χ² and F forms of a test that some columns of an auxiliary regression explain nothing."""

    chi2: Scalar
    chi2_pvalue: Scalar
    f: Scalar
    f_pvalue: Scalar


UNDEFINED = AuxiliaryResult(np.nan, np.nan, np.nan, np.nan)


def select_independent(X: Matrix) -> Matrix:
    """Return X without the columns that depend on earlier ones."""
    return X[:, design.independent_columns(X.astype(float))]


def compute_residuals(X: Matrix, y: Vector) -> Vector:
    """Return the least-squares residuals of y on X, which has full rank."""
    return y - X @ ols.coefficients(*linalg.triangularise(X, y))


def regress(X: Matrix, y: Vector) -> Submodel:
    """Return the rank of X, and the residual sum of squares of y on X."""
    X = select_independent(X)
    return Submodel(X.shape[1], ols.sum_of_squares(compute_residuals(X, y) if X.size else y))


def centre(X: Matrix) -> Matrix:
    return X - X.sum(axis=0) / len(X)


def prepend_ones(Z: Matrix) -> Matrix:
    return np.column_stack([np.ones(len(Z)) * linalg.convert_number(1, Z), Z])


def compare_regressions(smaller: Submodel, larger: Submodel, n: int, variance: Scalar) -> AuxiliaryResult:
    r"""Tests of the j columns that `larger`, of rank k, adds to `smaller`.

    $$ \chi^2 = \frac{SSE_0 - SSE_1}{\text{variance}}, \quad
    F = \frac{(SSE_0 - SSE_1) / j}{SSE_1 / (n - k)} $$
    """
    j, df = larger.rank - smaller.rank, n - larger.rank
    if j < 1 or df < 1:
        return UNDEFINED
    explained = smaller.sse - larger.sse
    chi2, F = explained / variance, explained / j / (larger.sse / df)
    return AuxiliaryResult(chi2, inference.chi2_p(chi2, j), F, inference.f_p(F, j, df))


# Unequal variances.


def breusch_pagan(e: Vector, Z: Matrix, studentise: bool = True) -> AuxiliaryResult:
    r"""A test that the error variance does not depend on Z. Regress the squared residuals on 1 and Z.

    $$ n R^2 $$

    This is Koenker's studentised form. The original assumes normal errors: it divides the explained sum of
    squares by 2(e'e/n)².
    """
    n, squares = len(e), centre(e * e)
    total = Submodel(1, ols.sum_of_squares(squares))
    variance = total.sse / n if studentise else 2 * (e @ e / n) ** 2
    return compare_regressions(total, regress(prepend_ones(Z), squares), n, variance)


def white_columns(Z: Matrix) -> Matrix:
    """The columns of Z, their squares and their products. Beside a constant, centring keeps their span."""
    Z = centre(Z)
    first, second = np.triu_indices(Z.shape[1])
    return np.hstack([Z, Z[:, first] * Z[:, second]])


def white(e: Vector, Z: Matrix, interactions: bool = True) -> AuxiliaryResult:
    r"""The Breusch-Pagan test on the columns of Z, their squares and their products.

    $$ n R^2 $$

    Without `interactions` it is on the squares alone.
    """
    return breusch_pagan(e, white_columns(Z) if interactions else Z * Z)


def goldfeld_quandt(
    X: Matrix, y: Vector, split: int | None = None, drop: int = 0, alternative: Alternative = "increasing"
) -> Result:
    r"""The ratio of the error variances of separate fits to the later rows and to the earlier rows.

    $$ F = \frac{SSE_2 / (n_2 - p)}{SSE_1 / (n_1 - p)} $$

    The first fit is to `split` rows, by default half. The second is to the rest but their first `drop`.
    """
    split = len(y) // 2 if split is None else split
    first, second = regress(X[:split], y[:split]), regress(X[split + drop :], y[split + drop :])
    df_first, df_second = split - first.rank, len(y) - split - drop - second.rank
    if min(df_first, df_second) < 1:
        return Result(np.nan, np.nan)
    F = (second.sse / df_second) / (first.sse / df_first)
    upper, lower = inference.f_p(F, df_second, df_first), inference.f_p(1 / F, df_first, df_second)
    pvalues = {"increasing": upper, "decreasing": lower, "two-sided": 2 * min(upper, lower)}
    return Result(F, pvalues[alternative])


# Serial correlation.


def default_lags(n: int) -> int:
    """Hyndman's rule of thumb for the number of lags to test."""
    return min(10, n // 5)


def lagged_columns(e: Vector, lags: int) -> Matrix:
    """A column for each lag of e from 1 to `lags`, with 0 before the first row."""
    padded = np.concatenate([np.zeros(lags) * e[0], e])
    return np.column_stack([padded[lags - k : -k] for k in range(1, lags + 1)])


def breusch_godfrey(e: Vector, X: Matrix, lags: int) -> AuxiliaryResult:
    r"""A test of serial correlation. Regress the residuals on X and on their own lags, with residuals u.

    $$ n \left(1 - \frac{u'u}{e'e}\right) $$
    """
    smaller, larger = regress(X, e), regress(np.hstack([X, lagged_columns(e, lags)]), e)
    return compare_regressions(smaller, larger, len(e), smaller.sse / len(e))


def autocorrelations(e: Vector, lags: int) -> Vector:
    r"""The correlation of a series with itself, at each lag k from 1 to `lags`.

    $$ r_k = \frac{\sum_i (e_i - \bar{e})(e_{i-k} - \bar{e})}{\sum_i (e_i - \bar{e})^2} $$
    """
    d = centre(e)
    return np.array([d[k:] @ d[:-k] for k in range(1, lags + 1)]) / (d @ d)


def attach_lag_pvalues(Q: Vector, model_df: int) -> Result:
    """Refer the entry for m lags to χ² on m − `model_df`. The p-value is NaN unless that is positive."""
    pvalues = [inference.chi2_p(q, m - model_df) if m > model_df else np.nan for m, q in enumerate(Q, 1)]
    return Result(Q, np.array(pvalues))


def ljung_box(e: Vector, lags: int, model_df: int = 0) -> Result:
    r"""A test that the first m autocorrelations r are zero, for each m from 1 to `lags`.

    $$ n (n + 2) \sum_{k=1}^m \frac{r_k^2}{n - k} $$
    """
    n, r = len(e), autocorrelations(e, lags)
    return attach_lag_pvalues(n * (n + 2) * np.cumsum(r * r / (n - np.arange(1, lags + 1))), model_df)


def box_pierce(e: Vector, lags: int, model_df: int = 0) -> Result:
    r"""The Ljung-Box test without its small-sample weights.

    $$ n \sum_{k=1}^m r_k^2 $$
    """
    r = autocorrelations(e, lags)
    return attach_lag_pvalues(len(e) * np.cumsum(r * r), model_df)


# A nonlinear mean.


def first_principal_component(Z: Matrix, standardise: bool) -> Vector:
    """The scores on the leading right singular vector of Z, or of its z-scores. Float64 only."""
    if standardise:
        Z = centre(Z) / design.column_norms(centre(Z))
    return Z @ np.linalg.svd(Z, full_matrices=False).Vh[0]


def reset_columns(
    X: Matrix, y: Vector, powers: Sequence[int] = (2, 3), test_type: ResetType = "fitted"
) -> Matrix:
    """The columns that RESET adds to X, up to a change of basis that leaves the test as it is.

    They are powers of the fitted values, of each column with more than two values ("exog"), or of the first
    principal component of the columns that vary, standardised if X spans a constant ("princomp").
    """
    basis = select_independent(X)
    has_constant = select_independent(prepend_ones(basis)).shape[1] == basis.shape[1]
    match test_type:
        case "fitted":
            Z = (basis @ ols.coefficients(*linalg.triangularise(basis, y)))[:, None]
        case "exog":
            Z = X[:, [len(np.unique(column)) > 2 for column in X.T.astype(float)]]
        case "princomp":
            Z = first_principal_component(X[:, np.ptp(X, axis=0) > 0], has_constant)[:, None]
    if has_constant and sorted(powers) == list(range(2, len(powers) + 2)):
        Z = centre(Z)  # every lower power is in the model, so the span is the same
    return np.hstack([Z ** int(power) for power in powers])


def reset(
    X: Matrix, y: Vector, powers: Sequence[int] = (2, 3), test_type: ResetType = "fitted"
) -> AuxiliaryResult:
    r"""Ramsey's test of a linear mean: whether j powers of the fitted values improve the fit, to SSE₁.

    $$ F = \frac{(SSE - SSE_1) / j}{SSE_1 / (n - p - j)} $$

    The χ² form is Wald's, jF.
    """
    n, e = len(y), compute_residuals(select_independent(X), y)
    larger = regress(np.hstack([X, reset_columns(X, y, powers, test_type)]), e)
    if larger.rank == n:
        return UNDEFINED
    return compare_regressions(regress(X, e), larger, n, larger.sse / (n - larger.rank))


def recursive_residuals(X: Matrix, y: Vector, skip: int) -> Vector:
    r"""The standardised error of predicting each row after the first `skip` from all the rows before it.

    $$ w_i = \frac{y_i - x_i' b_{i-1}}{\sqrt{1 + x_i' (X_{i-1}' X_{i-1})^{-1} x_i}} $$

    Those `skip` rows must have full column rank. Whitening the prediction errors of a block of rows, whose
    covariance is I + AA', gives the same values as one row at a time.
    """
    R, effects = linalg.triangularise(X[:skip], y[:skip])
    blocks, start = [], skip
    while start < len(y):
        rows = slice(start, start + min(start - skip + 1, MAX_BLOCK_ROWS))
        A = ols.orthonormal_basis(X[rows], R)
        stacked = np.vstack([linalg.identity(len(A), y), A.T])
        U, _ = linalg.triangularise(stacked, stacked[:, 0])
        L = U.T * np.sign(U.diagonal().astype(float))
        blocks.append(ols.decorrelate(y[rows] - A @ effects, L))
        R, effects = linalg.triangularise(np.vstack([R, X[rows]]), np.concatenate([effects, y[rows]]))
        start = rows.stop
    return np.concatenate(blocks)


def one_sample_t(w: Vector) -> Result:
    """Student's two-sided test that the mean of w is zero."""
    m = len(w)
    t = w.sum() / linalg.sqrt(m * ols.sum_of_squares(centre(w)) / (m - 1))
    return Result(t, inference.two_sided_p(t, m - 1))


def harvey_collier(X: Matrix, y: Vector, skip: int | None = None) -> Result:
    r"""A test of a linear mean: the t test that the n − p recursive residuals w have mean zero.

    $$ t = \frac{\bar{w}}{s_w / \sqrt{n - p}} $$

    The recursion starts from `skip` rows, by default p. Undefined unless they have full column rank.
    """
    p = X.shape[1]
    skip = p if skip is None else skip
    if len(y) - skip < 2 or select_independent(X[:skip]).shape[1] < p:
        return Result(np.nan, np.nan)
    return one_sample_t(recursive_residuals(X, y, skip))
