"""Linear algebra on a *stack*: one small matrix per group, as an array of rows x columns x groups.

The group is the last axis, so that numpy's inner loops run along the long one.
"""

import numpy as np

from reference_impl import linalg
from reference_impl.clusters import get_member_indices
from reference_impl.linalg import Matrix, Vector

SHORT = 8  # the longest sum in a matrix product for which einsum is faster than BLAS
HEAVY = 10_000  # multiplications per group, above which a loop over the groups is the faster


def matmul(A: Matrix, B: Matrix) -> Matrix:
    """A B for each group. A stack of one matrix is broadcast."""
    if len(B) <= SHORT:
        return np.einsum("ijg,jkg->ikg", A, B)
    if B.shape[2] == 1 < A.shape[2]:
        return B[:, :, 0].T @ A
    return (A.transpose(2, 0, 1) @ B.transpose(2, 0, 1)).transpose(1, 2, 0)


def transpose(A: Matrix) -> Matrix:
    """The transpose for each group."""
    return A.swapaxes(0, 1)


def broadcast_to_members(A: Matrix, groups: Vector) -> Matrix:
    """For each member of a group, its group's entry of A."""
    return A if A.shape[-1] == 1 else A.take(groups, axis=-1)


def sum_by_group(A: Matrix, groups: Vector, m: int) -> Matrix:
    """For each of m groups, the sum of its members' entries of A."""
    sums = [np.bincount(groups, entries, m) for entries in A.reshape(-1, len(groups))]
    return np.array(sums).reshape(*A.shape[:-1], m)


def regress_by_group(columns: Matrix, groups: Vector, m: int, k: int) -> tuple[Matrix, Matrix]:
    """Regress each group's rows on their first k columns (6): by modified Gram-Schmidt on all
    groups at once, or by Householder's method on each if they are wide.

    Returns the first k rows of each group's R, and the residuals of the other columns. Between them
    they keep every cross-product, whatever the rank. `columns` is the transpose of the data, and is
    overwritten.
    """
    R = np.zeros((k, len(columns), m))
    if m == 1:
        T = linalg.compress(columns.T)
        R[: len(T), :, 0] = T[:k]
        return R, T[k:, k:].T
    if k > SHORT and columns.size * k > HEAVY * m:
        for group, rows in enumerate(get_member_indices(groups, m)):
            summary, rest = regress_by_group(columns[:, rows], groups[rows], 1, k)
            R[:, :, group], columns[k:, rows] = summary[:, :, 0], 0
            columns[k:, rows[: rest.shape[1]]] = rest
        return R, columns[k:]
    for j in range(k):
        products = sum_by_group(columns[j:] * columns[j], groups, m)
        slopes = products / np.where(products[0] > 0, products[0], 1)
        R[j, j:] = slopes * np.sqrt(products[0])
        columns[j + 1 :] -= broadcast_to_members(slopes[1:], groups) * columns[j]
    return R, columns[k:]


def orthogonalize_augmented(A: Matrix) -> tuple[Matrix, Matrix]:
    """A T and T for each group, where T is triangular and T T' is the inverse of I + A'A: see (7) and (9).

    They are the two halves of Q in the QR factorisation of A above I. Forming I + A'A would round
    away the I when A is large.
    """
    k, _, m = A.shape
    Q = np.zeros((2 * k, k, m))
    Q[:k], Q[k:] = A, np.eye(k)[:, :, None]
    if m < k - 2 or k**3 > HEAVY:  # few groups or many columns, for which LAPACK is the faster
        Q = np.linalg.qr(Q.transpose(2, 0, 1))[0].transpose(1, 2, 0)
        return Q[:k], Q[k:]
    for j in range(k):
        q = Q[:, j]
        for i in 2 * list(range(j)):  # the second pass restores the orthogonality lost to rounding
            q -= Q[:, i] * np.einsum("ig,ig->g", Q[:, i], q)
        q /= np.sqrt(np.einsum("ig,ig->g", q, q))
    return Q[:k], Q[k:]
