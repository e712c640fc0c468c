"""Eliminates the random effects of large crossed designs, on cross-products.

The *first* level is eliminated group by group. The *rest* (the q effects of the other terms, then X and y)
makes one dense matrix to factorise. Cross-products lose digits that `nested` keeps, so where both are
affordable this route only locates the maxima approximately.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from reference_impl import linalg
from reference_impl.linalg import Matrix, Vector
from reference_impl.mixed import Term, Unfittable, directions, parameters
from reference_impl.mixed.fast.elimination import RESIDUAL_TOLERANCE, Traces, paired_traces, summed_products
from reference_impl.mixed.fast.levels import Level

MAX_EFFECTS = 5000  # outside the first level
FULL = 0.05  # the density above which a dense matrix is faster than a sparse one
CHUNK = 1_000_000  # entries of a dense product with N that are in memory at a time

type Links = Matrix | sparse.csr_array  # a row for each effect of the first level


class Design:
    """Cross-products of Z, which here is the first level's part alone, and the rest.

    `columns` is the transpose of [X y].
    """

    def __init__(self, columns: Matrix, terms: Sequence[Term], first: Level, df: int):
        self.terms, self.first, self.df, self.directions = terms, first, df, directions(terms)
        self.others: dict[int, slice] = {}  # by term index, its columns in the rest
        self.q = 0
        for t, term in enumerate(terms):
            if t not in [member.term_index for member in first.members]:
                self.others[t] = slice(self.q, self.q + term.m * term.k)
                self.q += term.m * term.k
        if self.q > MAX_EFFECTS:
            raise Unfittable(
                f"crossed factors may have {MAX_EFFECTS} effects outside the largest, not {self.q}"
            )
        self.Z_by_term, covariates = [sparse_design(term) for term in terms], first.build_covariates().T
        self.Z = sparse_design(Term(first.groups, covariates))
        self.rest = sparse.csr_array(
            sparse.hstack([*(self.Z_by_term[t] for t in self.others), sparse.csr_array(columns.T)], "csr")
        )
        self.Z_Z = (self.Z.T @ covariates).reshape(first.m, first.k, first.k)
        self.rest_rest = (self.rest.T @ self.rest).toarray(order="C")
        links = (self.Z.T @ self.rest).tocsr()
        self.Z_rest: Links = links.toarray() if links.nnz > FULL * np.prod(links.shape) else links

    def solve(self, factors: Sequence[Matrix], axes: Sequence[Matrix]) -> Solution:
        return Solution(self, factors, axes)

    def scale(self, blocks: Sequence[Matrix], A: Matrix) -> Matrix:
        """A, whose rows are those of the rest, with each group's rows multiplied by its term's block."""
        scaled = np.array(A, order="C")
        for t, rows in self.others.items():
            scaled[rows] = multiply_by_group(blocks[t][None], scaled[rows])
        return scaled


class Solution:
    """An `elimination.Solution`."""

    def __init__(self, design: Design, factors: Sequence[Matrix], axes: Sequence[Matrix]):
        self.design, self.factors, self.axes, q = design, factors, axes, design.q
        transposed = [L.T for L in factors]

        # The first level, group by group (21).
        L = design.first.repeat_on_diagonal(factors)
        inner = np.eye(len(L)) + L.T @ design.Z_Z @ L
        shrunk = np.linalg.solve(inner, L.T[None])
        self.C = L @ shrunk
        self.rest_rest = design.rest_rest - convert_to_dense(
            design.Z_rest.T @ multiply_by_group(self.C, design.Z_rest)
        )

        # The rest, by Cholesky (22).
        system = design.scale(transposed, design.scale(transposed, self.rest_rest).T)
        system[range(q), range(q)] += 1
        self.T = linalg.cholesky(system.T)
        self.log_det = np.linalg.slogdet(inner)[1].sum() + 2 * np.log(self.T.diagonal()[:q]).sum()

        # Cross-products leave an error in R. The penalised residuals themselves show it, and correct it (23).
        last = np.eye(len(system), len(system) - q, -q)
        weights = lapack.dtrtrs(self.T, last, lower=True, trans=1)[0]
        combined = design.rest @ design.scale(factors, weights)
        penalties = multiply_by_group(shrunk, design.Z.T @ combined)
        residuals = combined - design.Z @ multiply_by_group(L[None], penalties)
        squares = residuals.T @ residuals + penalties.T @ penalties + weights[:q].T @ weights[:q]
        correction = linalg.cholesky(squares)
        self.R = (self.T[q:, q:] @ correction).T
        standardise = linalg.solve_lower(correction, np.eye(len(correction))).T
        standardise[:, -1] *= design.df**0.5
        self.F, self.weights = residuals @ standardise, weights @ standardise  # (12)

        noise = RESIDUAL_TOLERANCE / self.R[-1, -1]
        self.rounding = design.df * (noise + (noise / self.R[-1, -1]) ** 2)

    @cached_property
    def scores(self) -> list[Matrix]:
        """Per term, Z'F as m x k x (p + 1)."""
        pairs = zip(self.design.Z_by_term, self.design.terms, strict=True)
        return [(Z.T @ self.F).reshape(term.m, term.k, -1) for Z, term in pairs]

    @cached_property
    def directions(self) -> list[Matrix]:
        """Per term, the directions of the parameters along the axes."""
        return [Q @ D @ Q.T for Q, D in zip(self.axes, self.design.directions, strict=True)]

    def effects(self) -> dict[int, Matrix]:
        return {t: self.scores[t][:, :, -1] @ L @ L.T for t, L in enumerate(self.factors)}

    def effect_covs(self) -> dict[int, Matrix]:
        raise Unfittable("there are too many crossed random effects for conditional covariances")

    @cached_property
    def products(self) -> Matrix:
        stacks = [U.transpose(1, 2, 0) for U in self.scores]
        return np.sum(
            [summed_products(U, U, D) for U, D in zip(stacks, self.directions, strict=True)], axis=0
        )

    def traces(self, column_mask: Vector) -> Traces:
        """(25), from the three blocks of Z'MZ in (24)."""
        design, q = self.design, self.design.q
        root = lapack.dtrtri(self.T, lower=True)[0]  # H = Lambda root'
        root[q:] = (self.weights * column_mask).T
        explained = multiply_triangular(
            root, design.scale([L.T for L in self.factors], self.rest_rest[:, :q])
        )
        E = np.eye(len(root), q) - design.scale(
            self.factors, multiply_triangular(root, explained, transpose=True)
        )
        among_others = self._compute_other_traces(self.rest_rest[:q, :q] - explained.T @ explained)
        with_first = self._compute_first_level_traces(design.scale(self.factors, root.T), E)
        return Traces(among_others.single + with_first.single, among_others.double + with_first.double)

    def _compute_other_traces(self, M_22: Matrix) -> Traces:
        """The contribution of the pairs of effects outside the first level."""
        terms, others, D = self.design.terms, self.design.others, self.directions
        single, double = np.zeros(len(D[0])), np.zeros((len(D[0]),) * 2)
        for s, t in combinations_with_replacement(others, 2):
            blocks = split_into_blocks(M_22[others[s], others[t]], terms[s].k, terms[t].k)
            double += (1 if s == t else 2) * paired_traces(blocks, blocks, D[s], D[t])
            if s == t:
                single += np.einsum("aij,ijgg->a", D[s], blocks)
        return Traces(single, (double + double.T) / 2)

    def _compute_first_level_traces(self, H: Matrix, E: Matrix) -> Traces:
        """The contribution of the pairs with a first-level effect, without forming M_11 or all of M_12."""
        design, D, (m, k, _) = self.design, self.directions, self.C.shape
        kept = np.eye(k) - design.Z_Z @ self.C
        K, N = kept @ design.Z_Z, multiply_by_group(kept, design.Z_rest)
        corrections, double = np.empty_like(K), np.zeros((len(D[0]),) * 2)
        step = max(1, CHUNK // (k * len(H)))
        for start in range(0, m, step):
            rows = N[start * k : (start + step) * k]
            U, M_12 = (rows @ H).reshape(-1, k, len(H)), rows @ E
            corrections[start : start + step] = U @ U.swapaxes(1, 2)
            for member, (t, columns) in product(design.first.members, design.others.items()):
                blocks = split_into_blocks(M_12[:, columns], k, design.terms[t].k)[member.columns]
                double += 2 * paired_traces(blocks, blocks, D[member.term_index], D[t])
        single = np.zeros(len(double))
        for a, b in product(design.first.members, repeat=2):
            diagonal_block, correction = (
                A[:, a.columns, b.columns].transpose(1, 2, 0) for A in (K, corrections)
            )
            double += paired_traces(
                diagonal_block, diagonal_block - 2 * correction, D[a.term_index], D[b.term_index]
            )
            if a is b:
                single += np.einsum("aij,ijg->a", D[a.term_index], diagonal_block - correction)
        return Traces(single, (double + double.T) / 2 + self._compute_cross_group_traces(N, H))

    def _compute_cross_group_traces(self, N: Links, H: Matrix) -> Matrix:
        """tr(U' D_a U U' D_b U) for U = N H. Each D is a sum over the pairs of a term's covariates."""
        k, entries = self.design.first.k, parameters(self.design.terms)
        # A long sparse N is multiplied by itself first, and by H afterwards.
        dense = isinstance(N, np.ndarray) or self.design.first.m <= 2 * len(H)
        U = N @ H if dense else N
        sums, coefficients = [], []
        for member in self.design.first.members:
            for _, i, j in (entry for entry in entries if entry[0] == member.term_index):
                pair = convert_to_dense(U[member.columns.start + i :: k].T @ U[member.columns.start + j :: k])
                pair = pair if dense else H.T @ pair @ H
                sums.append((pair if i == j else pair + pair.T).ravel())
                coefficients.append(self.directions[member.term_index][:, i, j])
        stacked = np.array(sums)
        return np.transpose(coefficients) @ (stacked @ stacked.T) @ coefficients


def sparse_design(term: Term) -> sparse.csr_array:
    """The term's columns of Z."""
    columns = term.groups[:, None] * term.k + np.arange(term.k)
    return sparse.csr_array((term.Z.ravel(), columns.ravel(), np.arange(len(columns) + 1) * term.k))


def multiply_by_group(blocks: Matrix, A: Links) -> Links:
    """Each group's k rows of A, multiplied by its k x k block. For a dense A, a single block is broadcast."""
    m, k, _ = blocks.shape
    if not isinstance(A, np.ndarray):
        return sparse_design(Term(np.arange(m).repeat(k), blocks.reshape(-1, k))) @ A
    return blocks[:, 0] * A if k == 1 else (blocks @ A.reshape(-1, k, A.shape[1])).reshape(A.shape)


def convert_to_dense(A: Links) -> Matrix:
    return A if isinstance(A, np.ndarray) else A.toarray()


def split_into_blocks(A: Matrix, rows: int, columns: int) -> Matrix:
    """Split A into blocks of `rows` x `columns`, in the layout that `paired_traces` takes."""
    return np.ascontiguousarray(A.reshape(len(A) // rows, rows, -1, columns).transpose(1, 3, 0, 2))


def multiply_triangular(T: Matrix, A: Matrix, transpose: bool = False) -> Matrix:
    """T A or T'A for lower triangular T, in half the time of a full product."""
    return blas.dtrmm(1.0, T, A.T, side=1, lower=True, trans_a=not transpose).T
