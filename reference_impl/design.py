"""Model matrices: coding factors, and deciding which columns and questions the data can support."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from . import algebra, linalg
from .linalg import Matrix, Vector

# A column is dependent if cancellation against earlier columns leaves less than this share.
# Exact dependence leaves about 1e-16, and a polynomial of degree 10 about 1e-10.
RANK_TOLERANCE = 1e-12


def indicators(labels: Vector) -> Matrix:
    r"""One column for each level of a factor, in sorted order. Treatment coding leaves out the first.

    $$ D_{ik} = [\text{row } i \text{ has level } k] $$
    """
    return (labels[:, None] == np.unique(labels)).astype(float)


def contrasted_factors[Name](terms: Sequence[Sequence[Name]], factors: Collection[Name]) -> list[set[Name]]:
    """For each term, the factors that give up a level. The others keep a column for every level.

    This is R's rule. A factor gives up a level if the rest of its term is empty, or is part of an earlier
    term. In a model without an intercept, the very first factor keeps every level and so stands in for it.
    """
    needs_intercept = all(len(term) > 0 for term in terms)
    contrasted = [set[Name]() for _ in terms]
    for i, term in enumerate(terms):
        for factor in (name for name in term if name in factors):
            rest = set(term) - {factor}
            if needs_intercept:
                needs_intercept = False
            elif not rest or any(rest <= set(earlier) for earlier in terms[:i]):
                contrasted[i].add(factor)
    return contrasted


def interaction(blocks: Sequence[Matrix], n: int) -> Matrix:
    """Every product of one column from each block, the first varying fastest. Of no blocks, n ones."""
    products = np.ones((n, 1))
    for block in blocks:
        products = (block[:, :, None] * products[:, None, :]).reshape(n, -1)
    return products


def term_columns(variables: Mapping[str, Vector], terms: Sequence[Sequence[str]]) -> list[Matrix]:
    """The columns of each term: products of its variables' columns. The empty term is the intercept.

    A factor is a variable of strings. Where it gives up a level, that is its first.
    """
    n = len(next(iter(variables.values())))
    factors = {name for name, values in variables.items() if values.dtype.kind == "U"}

    def columns(name: str, contrasted: bool) -> Matrix:
        if name not in factors:
            return variables[name][:, None]
        return indicators(variables[name])[:, 1:] if contrasted else indicators(variables[name])

    return [
        interaction([columns(name, name in contrasted) for name in term], n)
        for term, contrasted in zip(terms, contrasted_factors(terms, factors), strict=True)
    ]


def model_matrix(variables: Mapping[str, Vector], terms: Sequence[Sequence[str]]) -> Matrix:
    r"""The terms' columns side by side. A factor is treatment coded: each level is set against the first.

    $$ X = [\, 1 \quad x \quad D_2 \quad \cdots \quad D_k \,] $$
    """
    return np.hstack(term_columns(variables, terms))


def column_norms(X: Matrix) -> Vector:
    """The length of each column, or 1 for a column of zeros."""
    norms = np.hypot.reduce(X, axis=0, initial=0)
    return np.where(norms > 0, norms, 1)


def independent_columns(X: Matrix) -> list[int]:
    """The columns that are not combinations of earlier ones, whatever their units. Float64 only."""
    X = linalg.compress(X)
    X = X / column_norms(X)
    n, p = X.shape
    # Usually all are, and one inverse shows it: the sizes in a column add up to `cancelled / R[k, k]` below.
    if n == p and (np.abs(linalg.solve_upper(X, np.eye(p))).sum(axis=0) < 1 / RANK_TOLERANCE).all():
        return list(range(p))
    Q, R, kept = np.zeros_like(X), np.zeros((p, p)), list[int]()
    for j, rest in enumerate(X.T):
        k = len(kept)
        R[:, k] = 0
        for _ in range(2):  # the second projection removes the rounding error of the first
            shares = rest @ Q[:, :k]
            rest = rest - Q[:, :k] @ shares
            R[:k, k] += shares
        R[k, k] = np.sqrt(rest @ rest)
        cancelled = 1 + np.abs(linalg.solve_upper(R[:k, :k], R[:k, k])).sum()
        if R[k, k] > RANK_TOLERANCE * cancelled:
            Q[:, k] = rest / R[k, k]
            kept.append(j)
    return kept


def has_independent_rows(R: Matrix) -> bool:
    """Whether the rows of R are linearly independent, in any units of its columns. Float64 only."""
    return len(independent_columns((R / column_norms(R)).T)) == len(R)


def estimable(L: Matrix, X: Matrix, kept: Sequence[int]) -> Vector:
    r"""Which rows l of L give the same l'b for every least-squares solution b. Float64 only.

    $$ l'v = 0 \quad \text{whenever} \quad Xv = 0 $$
    """
    norms = column_norms(X)
    X, L = X / norms, L / norms
    null = np.delete(np.eye(X.shape[1]), kept, axis=1)
    R, _ = linalg.triangularise(X[:, kept], X[:, 0])
    null[kept] = -linalg.solve_upper(R, linalg.solve_lower(R.T, X[:, kept].T) @ X @ null)
    sizes = np.outer(np.linalg.norm(L, axis=1), np.linalg.norm(null, axis=0))
    return np.all(np.abs(L @ null) <= np.sqrt(RANK_TOLERANCE) * sizes, axis=1)


def is_linear(mean: Callable[[Vector], Vector], a: Vector, b: Vector) -> bool:
    r"""Whether a model is linear in its parameters: its derivative is the same at any two values a and b of
    β.

    $$ \frac{\partial \mu}{\partial \beta}(a) = \frac{\partial \mu}{\partial \beta}(b) $$
    """
    at_a, at_b = (algebra.numerical_derivative(mean, point) for point in (a, b))
    return bool(np.all(np.linalg.norm(at_a - at_b, axis=1) <= 1e-6 * column_norms(at_a.T)))


def is_identified(mean: Callable[[Vector], Vector], b: Vector) -> bool:
    r"""Whether the parameters can be told apart near b: no change in them leaves the mean as it is.

    $$ \operatorname{rank} \frac{\partial \mu}{\partial \beta} = p $$
    """
    J = algebra.numerical_derivative(mean, b).T
    return bool(np.linalg.matrix_rank(J / column_norms(J), tol=1e-6) == len(b))
