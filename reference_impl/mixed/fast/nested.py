"""Eliminates the random effects one level at a time, from the finest up, by orthogonal transformations.

In the forward pass, each group is regressed on its own covariates and its k summary rows are whitened, which
leaves ordinary least squares for the level above. Back substitution predicts each group's effects from
those above it. X and y come last, as the *top*: one group that holds every row.

Levels are numbered from 0, and the top has the next number. Arrays are stacks, as `stacks` describes.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from reference_impl import linalg
from reference_impl.clusters import get_member_indices
from reference_impl.linalg import Matrix, Vector
from reference_impl.mixed.fast.elimination import RESIDUAL_TOLERANCE, Traces, paired_traces, summed_products
from reference_impl.mixed.fast.levels import Level, map_to_coarse_groups
from reference_impl.mixed.fast.stacks import (
    HEAVY,
    broadcast_to_members,
    matmul,
    orthogonalize_augmented,
    regress_by_group,
    sum_by_group,
    transpose,
)


class Design:
    """The data, reduced once to k rows per group of each level (6). `columns` is the transpose of [X y]."""

    def __init__(self, columns: Matrix, levels: Sequence[Level], directions: Sequence[Matrix], df: int):
        self.levels, self.directions, self.df, self.top = levels, directions, df, len(levels)
        # ancestors[i][j] maps each group of level i to the group of level j, or of the top, that contains it.
        self.ancestors = [
            {j: map_to_coarse_groups(low.groups, levels[j].groups) for j in range(i + 1, self.top)}
            | {self.top: np.zeros(low.m, np.intp)}
            for i, low in enumerate(levels)
        ]
        columns = np.ascontiguousarray(np.vstack([*(level.build_covariates() for level in levels), columns]))
        self.summaries = []
        for level in levels:
            summary, columns = regress_by_group(columns, level.groups, level.m, level.k)
            self.summaries.append(summary)
        self.within = linalg.compress(columns.T).T  # what no group's covariates explain

    def solve(self, factors: Sequence[Matrix], axes: Sequence[Matrix]) -> Solution:
        return Solution(self, factors, axes)


class LevelFactors(NamedTuple):
    """The result of the forward pass at one level, for each group."""

    L: Matrix  # L L' = the ratios
    Q: Matrix  # the axes of the derivatives
    RL: Matrix  # R_g L
    A: Matrix  # the whitened summary rows of the group's own covariates, along the axes (7)
    B: Matrix  # the same rows of the higher levels' covariates, X and y (7)
    gain: Matrix  # turns whitened residuals into predicted effects (8)

    def conditional_root(self) -> Matrix:
        """N of (9): a root of the covariance of the group's effects, given the data and the effects above."""
        return matmul(self.L[:, :, None], orthogonalize_augmented(self.RL)[1])


class BackSubstitution(NamedTuple):
    """The solution at each level below j, for some combinations v of level j's covariates (10)."""

    effects: dict[int, Matrix]  # their predicted effects, if v were the response
    scores: dict[int, Matrix]  # Q' Z' inv(Omega) v, where Omega covers the levels below j


class Solution:
    """An `elimination.Solution`. The constructor runs the forward pass."""

    def __init__(self, design: Design, factors: Sequence[Matrix], axes: Sequence[Matrix]):
        self.design, self.factors, self.log_det = design, factors, 0.0
        self.steps: list[LevelFactors] = []
        # The rows carried from lower levels, transposed, and the group that each is in at this level.
        carried = np.empty((design.summaries[0].shape[1] - design.levels[0].k, 0))
        groups = np.empty(0, np.intp)
        for i, (level, summary) in enumerate(zip(design.levels, design.summaries, strict=True)):
            k, own_groups = level.k, np.arange(level.k * level.m) % level.m
            if i > 0:  # the carried rows join the level's own, and are reduced with them (6)
                groups = np.concatenate([groups, own_groups])
                summary, carried = regress_by_group(
                    np.hstack([carried, flatten_to_columns(summary)]), groups, level.m, k
                )
            L, Q = level.repeat_on_diagonal(factors), level.repeat_on_diagonal(axes)
            RL = L.T @ summary[:, :k]  # matmul takes the summary row by row, so this is R_g L
            shrunk, T = orthogonalize_augmented(transpose(RL))
            whitened = matmul(transpose(T), summary)
            A, B = Q.T @ whitened[:, :k], whitened[:, k:]  # (7)
            self.steps.append(LevelFactors(L, Q, RL, A, B, gain=matmul(L[:, :, None], shrunk)))  # (8)
            self.log_det -= 2 * np.log(abs(T.diagonal())).sum()  # (7)
            carried = np.hstack([carried, flatten_to_columns(B)])
            groups = design.ancestors[i][i + 1][np.concatenate([groups, own_groups])]
        self.R = linalg.compress(np.hstack([carried, design.within]).T)
        self.rounding = RESIDUAL_TOLERANCE * design.df / abs(self.R[-1, -1])

    def back_substitute(self, j: int, weights: Matrix) -> BackSubstitution:
        """Back substitution (10), from the combinations of level j's covariates that have these weights."""
        substitution = BackSubstitution({}, {})
        for i in reversed(range(j)):
            step, ancestors = self.steps[i], self.design.ancestors[i]
            # In B, the covariates of the levels between i and j come first, and then those of j.
            offsets = np.cumsum([0, *(level.k for level in self.design.levels[i + 1 : j]), len(weights)])
            residuals = matmul(
                step.B[:, offsets[-2] : offsets[-1]], broadcast_to_members(weights, ancestors[j])
            )
            for h, start, stop in zip(range(i + 1, j), offsets, offsets[1:], strict=False):
                residuals -= matmul(
                    step.B[:, start:stop], broadcast_to_members(substitution.effects[h], ancestors[h])
                )
            substitution.effects[i], substitution.scores[i] = (
                matmul(step.gain, residuals),
                matmul(transpose(step.A), residuals),
            )
        return substitution

    @cached_property
    def from_top(self) -> BackSubstitution:
        """From X made orthonormal and from the standardised residual: the weights of (12)."""
        weights = linalg.solve_upper(self.R, np.eye(len(self.R)))
        weights[:, -1] *= np.copysign(self.design.df**0.5, weights[-1, -1])
        return self.back_substitute(self.design.top, weights[:, :, None])

    @cached_property
    def from_roots(self) -> dict[int, BackSubstitution]:
        """From the conditional root of each level that has others below it. The scores are U of (19)."""
        return {
            j: self.back_substitute(j, self.steps[j].conditional_root()) for j in range(1, self.design.top)
        }

    @cached_property
    def K(self) -> list[dict[int, Matrix]]:
        """K[j][i] of (19): what links each group of level i to the group of level j >= i that holds it."""
        links = []
        for j, step in enumerate(self.steps):
            below = (
                self.back_substitute(j, step.Q[:, :, None] - matmul(step.gain, step.A)).scores if j else {}
            )
            links.append(below | {j: matmul(transpose(step.A), step.A)})
        return links

    def effects(self) -> dict[int, Matrix]:
        return {
            member.term_index: member.split_by_group(self.from_top.effects[i][:, -1:])[:, :, 0]
            for i, level in enumerate(self.design.levels)
            for member in level.members
        }

    def effect_covs(self) -> dict[int, Matrix]:
        """(11). A group without rows keeps its prior covariance."""
        covs = {}
        for i, level in enumerate(self.design.levels):
            inherited = [substitution.effects[i] for j, substitution in self.from_roots.items() if j > i]
            roots = np.hstack([self.steps[i].conditional_root(), *inherited])
            for member in level.members:
                root, L = member.split_by_group(roots), self.factors[member.term_index]
                covs[member.term_index] = root @ root.swapaxes(1, 2)
                covs[member.term_index][member.slot < 0] = L @ L.T
        return covs

    @cached_property
    def products(self) -> Matrix:
        return self._sum_within_groups(self.design.top, self.from_top.scores, self.from_top.scores)[..., 0]

    def traces(self, column_mask: Vector) -> Traces:
        """(20), in which U[h][i] is what level h, or the top, subtracts from level i."""
        design, d = self.design, len(self.design.directions[0])
        U = {h: substitution.scores for h, substitution in self.from_roots.items()}
        U[design.top] = {i: scores * column_mask[:, None] for i, scores in self.from_top.scores.items()}
        single, double = np.zeros(d), np.zeros((d, d))

        # The first line of (20): each group with itself, and with the groups that hold it.
        for j, high in enumerate(design.levels):
            for i, low in enumerate(design.levels[: j + 1]):
                K, correction = self.K[j][i], np.zeros_like(self.K[j][i])
                for h in range(j + 1, design.top + 1):
                    correction += matmul(
                        U[h][i],
                        transpose(
                            U[h][j] if i == j else broadcast_to_members(U[h][j], design.ancestors[i][j])
                        ),
                    )
                double += (1 if i == j else 2) * self._sum_paired_traces(K, K - 2 * correction, low, high)
                if i == j:
                    diagonal = (K - correction).sum(axis=2)
                    for member in low.members:
                        blocks = member.select_rows(member.select_rows(diagonal).transpose(2, 0, 1))
                        single += np.einsum("aij,sisj->a", design.directions[member.term_index], blocks)

        # The second line: every pair of groups, through the higher groups that they share.
        for h in range(1, design.top):
            for higher in range(h, design.top + 1):
                sums = self._sum_within_groups(h, U[h], U[higher]).reshape(d, -1)
                double += (1 if h == higher else 2) * sums @ sums.T
        sums = (self.products * column_mask * column_mask[:, None]).reshape(d, -1)  # the same, for the top
        double += sums @ sums.T
        return Traces(single, (double + double.T) / 2)

    def _sum_paired_traces(self, A: Matrix, B: Matrix, low: Level, high: Level) -> Matrix:
        """The sum of tr(A' D_a B D_b), where the rows of A and B are covariates of `low`, and the columns
        those of `high`."""
        directions, sums = self.design.directions, []
        for s, t in product(low.members, high.members):
            shape = (s.slots, s.term.k, t.slots, t.term.k, low.m)
            blocks = [C[s.columns, t.columns].reshape(shape).transpose(1, 3, 0, 2, 4) for C in (A, B)]
            sums.append(
                paired_traces(blocks[0], blocks[1], directions[s.term_index], directions[t.term_index])
            )
        return sum(sums[1:], sums[0])

    def _sum_within_groups(self, h: int, U: dict[int, Matrix], V: dict[int, Matrix]) -> Matrix:
        """U' D_a V for each parameter a, summed over the lower groups within each group of level h."""
        design = self.design
        m = design.levels[h].m if h < design.top else 1
        sums = np.zeros((len(design.directions[0]), U[0].shape[1], V[0].shape[1], m))
        for i, level in enumerate(design.levels[:h]):
            ancestors = design.ancestors[i][h]
            for member in level.members:
                D = design.directions[member.term_index]
                left, right = (member.select_rows(A[i]).transpose(1, 2, 0, 3) for A in (U, V))
                if m == 1:
                    sums[..., 0] += summed_products(left, right, D)
                elif left.size * right.shape[1] > HEAVY * m:
                    for group, member_indices in enumerate(get_member_indices(ancestors, m)):
                        sums[..., group] += summed_products(
                            left[..., member_indices], right[..., member_indices], D
                        )
                else:
                    for a in np.flatnonzero(D.any(axis=(1, 2))):
                        D_right = np.einsum("ij,jwsg->iwsg", D[a], right)
                        sums[a] = sum_by_group(np.einsum("icsg,iwsg->cwg", left, D_right), ancestors, m)
        return sums


def flatten_to_columns(stack: Matrix) -> Matrix:
    """Every group's rows as the columns of one matrix: the layout that `regress_by_group` takes."""
    return transpose(stack).reshape(stack.shape[1], -1)
