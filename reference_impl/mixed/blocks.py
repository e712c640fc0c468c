"""The formulas of `dense`, applied to each diagonal block of V. Fit for any number type.

Rows that no chain of groups connects are independent, so V is block diagonal once its rows are sorted,
and so are its inverse and its derivatives. Many small groups then cost no more than their sum. The
arbitrary-precision oracle uses this: balls are too slow for n x n matrices, and `fast` needs float64.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple, cast

import numpy as np

from reference_impl.clusters import get_member_indices
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.mixed import Term, connected_groups, dense, parameters

CALL_COST = 400  # Python's overhead for one small matrix, in multiplications


def get_block_indices(terms: Sequence[Term]) -> Vector:
    """For each row, the index of its diagonal block of V."""
    return reduce(connected_groups, (term.groups for term in terms), terms[0].groups)


def cost(terms: Sequence[Term], p: int) -> float:
    """About how many multiplications it takes to compute every attribute, with p fixed effects.

    A million of them take 0.1 to 0.25 s on balls of 256 bits.
    """
    block, d = get_block_indices(terms), len(parameters(terms))
    n = np.bincount(block).astype(float)  # per block, its rows
    q = np.zeros(len(n))  # and its random effects
    for term in terms:
        q += term.k * np.bincount(block[np.unique(term.groups, return_index=True)[1]])
    random = (d + 2) * n * (n * n + n * q + q * q) + 2 * q**3 + d * d * n * n
    fixed = (3 * d + 8) * n * p * (n + p)
    return float((random + fixed + CALL_COST * (d + 4)).sum() + (d + 1) * p**3)


class BlockDiagonal:
    """An n x n matrix kept as its diagonal blocks. It multiplies and divides as the whole would."""

    __array_ufunc__ = None  # makes numpy leave `array @ self` to `__rmatmul__`

    def __init__(self, rows: Sequence[Vector], blocks: Sequence[Matrix]):
        self.rows, self.blocks = rows, blocks

    def __matmul__(self, B: Matrix) -> Matrix:
        product = np.empty_like(B)
        for rows, block in zip(self.rows, self.blocks, strict=True):
            product[rows] = block @ B[rows]
        return product

    def __rmatmul__(self, A: Matrix) -> Matrix:
        return (self @ A.T).T  # every block here is symmetric

    def __truediv__(self, divisor: Scalar) -> BlockDiagonal:
        return BlockDiagonal(self.rows, [block / divisor for block in self.blocks])


class Block(NamedTuple):
    """Rows that are independent of all others."""

    rows: Vector
    groups: list[Vector]  # per term, the groups that these rows are in
    model: dense.Evaluation  # of these rows alone


class Evaluation(dense.Evaluation):
    """`dense.Evaluation`, with each property that needs an n x n matrix taken block by block.

    The properties that only multiply by such a matrix, as `coef` and `cov` do, are inherited as they stand.
    `Z`, `G`, `V` and `P` are still whole matrices, but no other property asks for them.
    """

    @cached_property
    def blocks(self) -> list[Block]:
        """The blocks, each as a small model at the same ratios."""
        blocks, block = [], get_block_indices(self.terms)
        for rows in get_member_indices(block):
            groups, terms = [], []
            for term in self.terms:
                present, codes = np.unique(term.groups[rows], return_inverse=True)
                groups.append(present)
                terms.append(Term(codes, term.Z[rows]))
            model = dense.Evaluation(self.X[rows], self.y[rows], terms, self.ratios, reml=False)
            blocks.append(Block(rows, groups, model))
        return blocks

    @cached_property
    def parts(self) -> list[dense.Evaluation]:
        """The blocks' models, given the coefficients and the residual variance that all of them share."""
        for block in self.blocks:
            block.model.coef, block.model.sigma2, block.model.df = self.coef, self.sigma2, self.df
        return [block.model for block in self.blocks]

    def build_block_diagonal(self, matrices: Sequence[Matrix]) -> Matrix:
        """One matrix from each block, down the diagonal."""
        return cast(Matrix, BlockDiagonal([block.rows for block in self.blocks], matrices))

    def merge_by_group(
        self, values: Sequence[tuple[Matrix, ...]], defaults: Sequence[Matrix]
    ) -> tuple[Matrix, ...]:
        """The blocks' values, per term and in the order of its groups. An empty group gets `defaults`."""
        arrays = [np.array([value] * term.m) for term, value in zip(self.terms, defaults, strict=True)]
        for block, block_values in zip(self.blocks, values, strict=True):
            for array, groups, value in zip(arrays, block.groups, block_values, strict=True):
                array[groups] = value
        return tuple(arrays)

    @cached_property
    def Omega_inv(self) -> Matrix:
        return self.build_block_diagonal([block.model.Omega_inv for block in self.blocks])

    @cached_property
    def dV(self) -> list[Matrix]:
        return [self.build_block_diagonal(V_a) for V_a in zip(*(part.dV for part in self.parts), strict=True)]

    @cached_property
    def full_loglik(self) -> Scalar:
        return sum(part.full_loglik for part in self.parts)

    @cached_property
    def blups(self) -> tuple[Matrix, ...]:
        return self.merge_by_group(
            [part.blups for part in self.parts], [0 * ratio[0] for ratio in self.ratios]
        )

    @cached_property
    def blup_covs(self) -> tuple[Matrix, ...]:
        priors = [ratio * self.sigma2 for ratio in self.ratios]
        return self.merge_by_group([part.blup_covs for part in self.parts], priors)

    # Under REML, P = inv(V) - W C W' is not block diagonal, where W = inv(V) X and C is `cov`. So each
    # derivative is the blocks' sum as under ML, plus what the second part of P adds to its traces.

    @cached_property
    def dV_W(self) -> list[Matrix]:
        """V_a W for each parameter a."""
        return [V_a @ self.W for V_a in self.dV]

    @cached_property
    def W(self) -> Matrix:
        return self.V_inv @ self.X

    @cached_property
    def reml_corrections(self) -> list[Matrix]:
        """C W' V_a W for each parameter a."""
        return [self.cov @ (self.W.T @ A) for A in self.dV_W]

    @cached_property
    def gradient(self) -> Vector:
        """Under REML, tr(P V_a) = tr(inv(V) V_a) - tr(C W' V_a W)."""
        total = np.sum([part.gradient for part in self.parts], axis=0)
        return total + np.array([A.trace() for A in self.reml_corrections]) / 2 if self.reml else total

    @cached_property
    def hessian(self) -> Matrix:
        """The term c_ab of `dense.hessian` is a product of sums, where the blocks give a sum of products."""
        H, p = np.sum([part.hessian for part in self.parts], axis=0), self.X.shape[1]
        squares = np.array([[part.r @ V_a @ part.r for V_a in part.dV] for part in self.parts])
        H[p:, p:] += (np.outer(squares.sum(axis=0), squares.sum(axis=0)) - squares.T @ squares) / (
            2 * self.df
        )
        if self.reml and p:
            weighted = [self.V_inv @ A @ self.cov for A in self.dV_W]
            H[p:, p:] -= np.array([[(A * B).sum() for B in weighted] for A in self.dV_W])
            H[p:, p:] += (
                np.array([[(A * B.T).sum() for B in self.reml_corrections] for A in self.reml_corrections])
                / 2
            )
        return H
