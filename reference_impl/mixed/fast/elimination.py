"""The interface shared by `nested` and `crossed`, the two methods of eliminating the random effects."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from reference_impl import linalg
from reference_impl.linalg import Matrix, Vector

# A residual below this fraction of the response counts as rounding error.
RESIDUAL_TOLERANCE = 100 * linalg.EPS


class Traces(NamedTuple):
    """The sums behind every derivative, for the matrix M of (13) and each parameter's direction D."""

    single: Vector  # tr(M D_a)
    double: Matrix  # tr(M D_a M D_b)


class Solution(Protocol):
    """The penalised least-squares problem (4), solved at given ratios for every column of [X y]."""

    R: Matrix  # the triangular factor of (1)
    log_det: float  # log |Omega|
    rounding: float  # roughly how much of the log-likelihood is rounding error

    def effects(self) -> dict[int, Matrix]:
        """By term index, its predicted effects over sigma."""

    def effect_covs(self) -> dict[int, Matrix]:
        """By term index, their conditional covariances over sigma^2."""

    @property
    def products(self) -> Matrix:
        """F' D_a F for each parameter a, with the p + 1 columns F of (12)."""

    def traces(self, column_mask: Vector) -> Traces:
        """The traces, when M subtracts those columns of F for which `column_mask` is 1 and not 0."""


class Design(Protocol):
    """The data, reduced to what does not depend on the ratios."""

    def solve(self, factors: Sequence[Matrix], axes: Sequence[Matrix]) -> Solution:
        """The solution at the ratios L L' for each L of `factors`, with derivatives along `axes`."""


def paired_traces(A: Matrix, B: Matrix, left: Matrix, right: Matrix) -> Matrix:
    """The sum over blocks of tr(A' D_a B D_b), for each D_a in `left` and D_b in `right`, by (18).

    The first two axes of A and B are a block's rows and columns, and the others run over the blocks.
    """
    (rows, columns), d = A.shape[:2], len(left)
    pairs = A.reshape(rows * columns, -1) @ B.reshape(rows * columns, -1).T
    pairs = pairs.reshape(rows, columns, rows, columns).swapaxes(1, 2).reshape(rows**2, columns**2)
    return left.reshape(d, -1) @ pairs @ right.reshape(d, -1).T


def summed_products(U: Matrix, V: Matrix, directions: Matrix) -> Matrix:
    """The sum over blocks of U' D_a V, for each direction. The axes are as in `paired_traces`."""
    (k, left), right = U.shape[:2], V.shape[1]
    pairs = U.reshape(k * left, -1) @ V.reshape(k * right, -1).T
    pairs = pairs.reshape(k, left, k, right).swapaxes(1, 2).reshape(k * k, left * right)
    return (directions.reshape(-1, k * k) @ pairs).reshape(-1, left, right)
