"""`kenward_roger.compute_adjustment`, without an n x n matrix.

The adjustment is invariant to the choice of parameters, provided that second derivatives of V are omitted.
Take the ratios and log σ², with σ² moving with the ratios so that the information is block diagonal. The
derivative of V in log σ² is V itself, which adds nothing to the covariance. With P as in
`dense.reml_projection`, and B = V⁻¹XC, the rest of it is

    C^A = C + 2 sum of W_ab (V_a B)' P (V_b B).
"""

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.sparse.linalg import splu

from reference_impl import linalg
from reference_impl.linalg import Matrix
from reference_impl.mixed import dense
from reference_impl.mixed.fast import structured
from reference_impl.mixed.fast.crossed import sparse_design
from reference_impl.mixed.kenward_roger import Adjustment


def compute_adjustment(at: structured.Evaluation) -> Adjustment:
    """`at` must take its derivatives in the entries of the ratios, as `Model.at_factors` does."""
    model, fisher = at.model, at.fisher
    Z = sparse.hstack([sparse_design(term) for term in model.terms], "csr")

    def repeat_blocks(blocks: list[Matrix]) -> sparse.csr_array:
        """`dense.random_covariance`, as a sparse matrix."""
        parts = [sparse.kron(sparse.eye_array(t.m), A) for t, A in zip(model.terms, blocks, strict=True)]
        return sparse.csr_array(sparse.block_diag(parts))

    U = Z @ repeat_blocks(list(at.factors))  # Omega = I + U U'
    M = sparse.csc_array(sparse.eye_array(U.shape[1]) + U.T @ U)
    inner = splu(M, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})  # as M is definite

    def solve_omega(A: Matrix) -> Matrix:
        return A - U @ inner.solve(U.T @ A)  # Woodbury's identity

    F = solve_omega(model.X @ at.R_X_inv)  # sigma^2 P = inv(Omega) - F F'
    ZF, excess = Z.T @ F, np.zeros_like(at.cov)
    W = dense.inverse(fisher.information)
    for weights in linalg.cholesky(W).T:  # one term of the double sum for each column of a root of W
        A = Z @ (repeat_blocks([np.tensordot(weights, D, 1) for D in model.directions]) @ ZF)
        excess += A.T @ solve_omega(A) - (A.T @ F) @ (F.T @ A)
    adjusted_cov = at.cov + 2 * at.sigma2 * at.R_X_inv @ excess @ at.R_X_inv.T
    gradient = at.cov_gradient - np.multiply.outer(fisher.traces / at.df, at.cov)
    return Adjustment(at.cov, adjusted_cov, np.array([*gradient, at.cov]), block_diag(W, 2 / at.df))
