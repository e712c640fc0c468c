"""Linear mixed models: y = X beta + Z b + noise, where b has covariance G and the noise sigma^2 I.

`dense` states the definitions, and `solver` maximises the likelihood. They take *ratios*: per term, the
covariance of one group's effects over sigma^2. As a vector theta of d parameters, the ratios are each
term's lower triangle, row by row.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from reference_impl import linalg
from reference_impl.linalg import Matrix, Vector


class _TermFields(NamedTuple):
    groups: Vector  # per row, a code from 0 to m - 1; `fit_mixed` accepts any labels
    Z: Matrix  # n x k


class Term(_TermFields):
    """`(Z | groups)`: each group draws one effect per column of Z, with a free k x k covariance.

    It holds copies of its arguments, so the caller may reuse their buffers.
    """

    __slots__ = ()

    def __new__(cls, groups: ArrayLike, Z: ArrayLike) -> Self:
        return super().__new__(cls, _copy_array(groups), _copy_array(Z))

    @property
    def m(self) -> int:
        """The number of groups."""
        return int(self.groups.max()) + 1

    @property
    def k(self) -> int:
        """The number of effects that each group draws."""
        return self.Z.shape[1]


def _copy_array(value: Any) -> Any:
    """Copy an array, list or table without converting it, so that `fit_mixed` still sees any mask."""
    return value.copy(order="K") if isinstance(value, np.ndarray) else deepcopy(value)


class Unfittable(ValueError):
    """The model is not identified, has no maximum, or is too large. The message says which."""


def parameters(terms: Sequence[Term]) -> list[tuple[int, int, int]]:
    """The term, row and column of each variance parameter."""
    return [(t, i, j) for t, term in enumerate(terms) for i in range(term.k) for j in range(i + 1)]


def directions(terms: Sequence[Term]) -> list[Matrix]:
    """Per term, the derivative of its ratios in every parameter: a stack of 0-1 matrices, d x k x k."""
    entries = parameters(terms)
    stacks = [np.zeros((len(entries), term.k, term.k)) for term in terms]
    for a, (t, i, j) in enumerate(entries):
        stacks[t][a, i, j] = stacks[t][a, j, i] = 1
    return stacks


def convert_to_matrices(gradient: Vector, stacks: Sequence[Matrix]) -> tuple[Matrix, ...]:
    """A gradient in the parameters as one symmetric S per term: the change is the sum of tr(S dRatio)."""
    return tuple((D.T @ gradient) / (2 - np.eye(D.shape[1])) for D in stacks)


def decorrelate(terms: Sequence[Term], ratios: Sequence[Matrix]) -> tuple[list[Term], list[Matrix]]:
    """Terms and diagonal ratios that give the same V. If ratio = Q D Q', then Z ratio Z' = (Z Q) D (Z Q)'."""
    recombined, diagonals = [], []
    for term, ratio in zip(terms, ratios, strict=True):
        Q, variances = linalg.pivoted_ldl(ratio, weights=(term.Z.astype(float) ** 2).sum(axis=0))
        recombined.append(Term(term.groups, term.Z @ Q.astype(term.Z.dtype)))
        diagonals.append(np.diag(variances).astype(term.Z.dtype))
    return recombined, diagonals


def connected_groups(first: Vector, second: Vector) -> Vector:
    """The finest partition of the rows that splits no group of either factor, as a code for each row."""
    m, size = first.max() + 1, first.max() + second.max() + 2
    links = sparse.csr_matrix((np.ones(len(first), bool), (first, m + second)), shape=(size, size))
    components = connected_components(links, directed=False)[1][first]
    return (np.cumsum(np.bincount(components) > 0) - 1)[components]  # a code that no row has is dropped
