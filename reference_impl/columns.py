"""Which columns of X a fit can use. As in R, a column that depends on earlier ones is dropped."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from . import design
from .linalg import Matrix, Vector


class Columns:
    """The columns of X. Any matrix with the same cross-products can stand in for it, and have fewer rows."""

    def __init__(self, X: Matrix) -> None:
        self.X = X
        self.count = X.shape[1]
        self.kept = design.independent_columns(X)
        self.full_rank = len(self.kept) == self.count

    def select_kept(self, rows: Matrix) -> Matrix:
        """Return `rows`, shaped like those of X, without the entries of the dropped columns."""
        return rows if self.full_rank else rows[..., self.kept]

    def expand(self, values: Matrix, axes: Sequence[int] = (0,)) -> Matrix:
        """Return `values` of the kept columns, with NaN inserted along `axes` for each dropped one."""
        if self.full_rank:
            return values
        for axis in axes:
            indices = [j - earlier for earlier, j in enumerate(self.dropped)]
            values = np.insert(values, indices, np.nan, axis)
        return values

    def find_independent(self, among: list[int]) -> list[int]:
        """Return the columns that a fit to the columns `among` would keep."""
        if self.full_rank or not among:
            return among
        return [among[j] for j in design.independent_columns(self.X[:, among])]

    def estimable(self, L: Matrix) -> Vector:
        """For each row l of L, whether l'b is the same whichever dependent columns are dropped."""
        return np.full(len(L), True) if self.full_rank else design.estimable(L, self.X, self.kept)

    @cached_property
    def dropped(self) -> list[int]:
        return sorted(set(range(self.count)) - set(self.kept))

    @cached_property
    def estimable_coefs(self) -> Vector:
        return self.estimable(np.eye(self.count))

    @cached_property
    def condition(self) -> float:
        """Near 1 for orthogonal columns, and large if they are nearly dependent, in any units."""
        return scaled_condition(self.select_kept(self.X))


def scaled_condition(X: Matrix) -> float:
    """The condition number of X, with every column scaled to length 1."""
    return float(np.linalg.cond(X / design.column_norms(X)))
