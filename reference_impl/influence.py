"""What each row does to the fit, with no refitting. What divides by 1 − h is undefined at leverage 1."""

import numpy as np

from . import linalg
from .linalg import Matrix, Scalar, Vector


def leverage(Q: Matrix) -> Vector:
    r"""The weight of each response in its own fitted value: the diagonal of H. The leverages sum to p.

    $$ h_i = x_i'(X'X)^{-1}x_i = \sum_j Q_{ij}^2 $$
    """
    return np.einsum("ij,ij->i", Q, Q)


def residual_variances(h: Vector, s2: Scalar) -> Vector:
    r"""A row with high leverage draws the fit to itself, so its residual varies less.

    $$ s^2 (1 - h_i) $$
    """
    return s2 * (1 - h)


def standardise(e: Vector, variance: Vector) -> Vector:
    r"""Residuals in units of a standard deviation.

    $$ e_i / \sqrt{v_i} $$
    """
    return e / np.sqrt(variance)


def studentised_residuals(e: Vector, h: Vector, s2: Vector) -> Vector:
    r"""Each residual over its own standard error.

    $$ r_i = \frac{e_i}{s \sqrt{1 - h_i}} $$
    """
    return standardise(e, residual_variances(h, s2))


def deleted_residuals(e: Vector, h: Vector) -> Vector:
    r"""The error in predicting each row from a fit without it.

    $$ y_i - x_i'b_{(i)} = \frac{e_i}{1 - h_i} $$
    """
    return e / (1 - h)


def deleted_variances(e: Vector, h: Vector, df: int) -> Vector:
    r"""s² from the fit without each row. It needs two residual degrees of freedom.

    $$ s_{(i)}^2 = \frac{e'e - e_i^2 / (1 - h_i)}{n - p - 1} $$
    """
    return (e @ e - e**2 / (1 - h)) / (df - 1)


def cooks_distance(r: Vector, h: Vector, p: int) -> Vector:
    r"""How far all the coefficients move, together, when a row is left out.

    $$ D_i = \frac{r_i^2}{p} \cdot \frac{h_i}{1 - h_i} $$
    """
    return r**2 / p * h / (1 - h)


def dffits(t: Vector, h: Vector) -> Vector:
    r"""How far a row's own fitted value moves without it. t is its externally studentised residual.

    $$ t_i \sqrt{\frac{h_i}{1 - h_i}} $$
    """
    return t * linalg.sqrt(h / (1 - h))


def dfbetas(A: Matrix, deleted: Vector, s2_deleted: Vector, XtX_inverse: Matrix) -> Matrix:
    r"""How far each coefficient moves without each row, in standard errors.

    $$ \frac{b_j - b_{j(i)}}{s_{(i)} \sqrt{((X'X)^{-1})_{jj}}}, \quad b - b_{(i)} = \frac{a_i e_i}{1 - h_i} $$
    """
    return (A * standardise(deleted, s2_deleted)).T / np.sqrt(np.diag(XtX_inverse))


def variance_inflation(X: Matrix, ones: Vector, XtX_inverse: Matrix) -> Vector:
    r"""How many times collinearity has raised each coefficient's variance, in a model with a constant.

    $$ \frac{1}{1 - R_j^2} = ((X'X)^{-1})_{jj} \sum_i (x_{ij} - \bar{x}_j)^2 $$

    `ones` is the constant column, scaled by any weights as X is.
    """
    columns = np.ascontiguousarray(X.T)  # numpy uses pairwise summation along a contiguous axis
    means = (columns * ones).sum(axis=1, keepdims=True) / (ones * ones).sum()
    return np.diag(XtX_inverse) * ((columns - means * ones) ** 2).sum(axis=1)
