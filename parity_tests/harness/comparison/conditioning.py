"""Condition numbers: the factor by which the usual algorithms magnify a rounding error."""

import numpy as np

from parity_tests.core.model import Array
from reference_impl import LinearFit, MixedFit, linalg
from reference_impl.columns import scaled_condition

MIN_EIGENVALUE_RATIO = 1e-10  # smallest over largest; below it, G is treated as singular

# The limits of a well-conditioned case.
MAX_CONDITION_NUMBER = 100
MAX_MIXED_CONDITION_NUMBER = 300
MAX_LEVERAGE = 0.99
MIN_VARIANCE_RATIO = 1e-4


def compute_condition_number(fit: LinearFit | MixedFit) -> float:
    """Return the condition number of the column-scaled X, or the largest among a mixed model's steps."""
    if isinstance(fit, LinearFit):
        return fit.columns.condition
    numbers = list(np.linalg.norm(fit.X_kept, axis=0) * np.sqrt(fit.at.cov.diagonal() / fit.at.sigma2))
    for term, eigenvalues in zip(fit.terms, compute_ratio_eigenvalues(fit), strict=True):
        inversion = eigenvalues[-1] / eigenvalues[0] if is_invertible(eigenvalues) else 1
        numbers.append(scaled_condition(term.Z) * max(1 + eigenvalues[-1], inversion))
    return max(numbers)


def compute_ratio_eigenvalues(fit: MixedFit) -> list[Array]:
    """Return the ascending eigenvalues of each term's G/σ², in units where a group's mean Z'Z is I."""
    roots = [linalg.compress(term.Z) / np.sqrt(term.m) for term in fit.terms]
    return [np.linalg.svd(R @ L)[1][::-1] ** 2 for R, L in zip(roots, fit.factors, strict=True)]


def is_invertible(eigenvalues: Array) -> bool:
    return bool(eigenvalues[0] > MIN_EIGENVALUE_RATIO * eigenvalues[-1])


def is_well_conditioned(fit: LinearFit | MixedFit) -> bool:
    """Whether the model has full rank, and no result is near a singularity or a boundary."""
    if not fit.columns.full_rank or fit.columns.condition > MAX_CONDITION_NUMBER:
        return False
    if fit.hypothesis is not None:  # nearly parallel rows of R make a Wald test ill conditioned
        on_basis = linalg.solve_lower(linalg.compress(fit.columns.X).T, fit.hypothesis.T)
        if scaled_condition(on_basis) > MAX_CONDITION_NUMBER:
            return False
    if isinstance(fit, MixedFit):
        return not fit.best.singular and compute_condition_number(fit) <= MAX_MIXED_CONDITION_NUMBER
    if fit.perfect or fit.leverage.max() > MAX_LEVERAGE:
        return False
    robust_to_classical = fit.cov.diagonal() / (fit.sigma2 * fit.xtx_inverse.diagonal())
    return bool(
        fit.sse > MIN_VARIANCE_RATIO**2 * fit.tss_uncentred and robust_to_classical.min() > MIN_VARIANCE_RATIO
    )
