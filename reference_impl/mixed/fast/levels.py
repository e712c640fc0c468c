"""Sorts the random terms into a chain of levels, each nested in the next: the order of elimination (5)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reference_impl.linalg import Matrix, Vector
from reference_impl.mixed import Term, connected_groups


class Member(NamedTuple):
    """A term's layout within a level. One group of the level holds up to `slots` of the term's own groups."""

    term_index: int  # in the model's list of terms
    term: Term
    parent_group: Vector  # per group of the term, the level's group that holds it
    slot: Vector  # and its index within that group, or -1 if it has no rows
    slots: int  # 1, unless the term crosses a finer one
    columns: slice  # its slots x k covariates among the level's

    def select_rows(self, stack: Matrix) -> Matrix:
        """Its rows of a stack that has one for each covariate of the level, as slots x k x the rest."""
        return stack[self.columns].reshape(self.slots, self.term.k, *stack.shape[1:])

    def split_by_group(self, stack: Matrix) -> Matrix:
        """The same rows as one matrix for each of the term's own groups, with the group as first axis."""
        return self.select_rows(stack)[self.slot, :, :, self.parent_group] * (self.slot >= 0)[:, None, None]


class Level:
    """A partition of the rows into m groups, and the terms whose groups lie within them.

    Every group has the same k covariates. Where it does not fill a term's slots, they are zero.
    """

    def __init__(self, groups: Vector, terms: dict[int, Term]):
        self.groups, self.m, self.k = groups, int(groups.max()) + 1, 0
        self.members: list[Member] = []
        for term_index, term in terms.items():
            parent_group = map_to_coarse_groups(term.groups, groups)
            slot = assign_slots(parent_group, np.bincount(term.groups) > 0)
            slots = int(slot.max()) + 1
            self.members.append(
                Member(term_index, term, parent_group, slot, slots, slice(self.k, self.k + slots * term.k))
            )
            self.k += slots * term.k

    @property
    def crossed(self) -> int:
        """How many of the k covariates belong to terms that cross a finer one."""
        return sum(member.slots * member.term.k for member in self.members if member.slots > 1)

    def repeat_on_diagonal(self, blocks: Sequence[Matrix]) -> Matrix:
        """A k x k matrix with each term's block on the diagonal, once for each slot."""
        matrix = np.zeros((self.k, self.k))
        for member in self.members:
            for start in range(member.columns.start, member.columns.stop, member.term.k):
                matrix[start : start + member.term.k, start : start + member.term.k] = blocks[
                    member.term_index
                ]
        return matrix

    def build_covariates(self) -> Matrix:
        """The level's k covariates, transposed."""
        parts = []
        for _, term, _, slot, slots, _ in self.members:
            parts += [term.Z.T] if slots == 1 else [term.Z.T * (slot == s)[term.groups] for s in range(slots)]
        return np.vstack(parts)


def build_levels(terms: Sequence[Term]) -> list[Level]:
    """The levels, finest first. Each is the finest that holds the one before and at least one more term."""
    remaining, levels = dict(enumerate(terms)), list[Level]()
    while remaining:
        candidates = [
            find_enclosing_groups(levels[-1].groups, t.groups) if levels else t.groups
            for t in remaining.values()
        ]
        groups = max(candidates, key=count_groups) if len(candidates) > 1 else candidates[0]
        level = Level(groups, {t: term for t, term in remaining.items() if is_nested(term.groups, groups)})
        # Groups are padded to the widest. If that one holds nearly every effect, one group costs less.
        if level.crossed and level.m * level.k**2 > sum(term.m * term.k for term in remaining.values()) ** 2:
            level = Level(0 * groups, remaining)
        levels.append(level)
        remaining = {
            t: term
            for t, term in remaining.items()
            if t not in [member.term_index for member in level.members]
        }
    return levels


def count_groups(groups: Vector) -> int:
    """How many groups have rows."""
    return int(np.count_nonzero(np.bincount(groups)))


def map_to_coarse_groups(fine: Vector, coarse: Vector) -> Vector:
    """For each fine group, the coarse group of one of its rows."""
    table = np.zeros(fine.max() + 1, dtype=np.intp)
    table[fine] = coarse
    return table


def is_nested(fine: Vector, coarse: Vector) -> bool:
    """Whether each fine group lies within one coarse group."""
    return fine is coarse or bool((map_to_coarse_groups(fine, coarse)[fine] == coarse).all())


def find_enclosing_groups(fine: Vector, other: Vector) -> Vector:
    """The finest groups within which both factors nest."""
    return other if is_nested(fine, other) else connected_groups(fine, other)


def assign_slots(parent_group: Vector, present: Vector) -> Vector:
    """Numbers the groups that are present from 0 within each parent group. The others get -1."""
    order = np.flatnonzero(present)[np.argsort(parent_group[present], kind="stable")]
    sizes, slot = np.bincount(parent_group[order]), np.full(len(parent_group), -1)
    slot[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[parent_group[order]]
    return slot
