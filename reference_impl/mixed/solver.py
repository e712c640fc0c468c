"""Finds the variance ratios at which the log-likelihood of `dense` is greatest.

That is, it maximises `dense.Evaluation(X, y, terms, ratios, reml).loglik` over all the ratios that are valid
covariances. For a random intercept this is a search in one number, the groups' variance over σ², from zero
up. Any optimiser would do, so a first reading can stop here. `fit` lists the stages. The iteration is
under `fast`, which computes the same log-likelihood without n × n matrices.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference_impl import linalg
from reference_impl.linalg import Matrix, Vector
from reference_impl.mixed import Term, Unfittable, parameters
from reference_impl.mixed.fast.elimination import RESIDUAL_TOLERANCE
from reference_impl.mixed.fast.newton import GAIN_TOLERANCE, Point, maximize_locally, take_scoring_step
from reference_impl.mixed.fast.search import NEAR_ZERO_SD, find_global_maximum
from reference_impl.mixed.fast.structured import PERFECT_FIT_MESSAGE, Model

COLLINEARITY_TOLERANCE = 1e-13  # the fraction of a covariate that the others must leave unexplained
MIN_INFORMATION = 1e-12  # the information per group below which some variance is not identified
RESIDUAL_OVERLAP_TOLERANCE = 1e-4  # above this, the unidentified direction involves the residual variance
NEGLIGIBLE_SD = 1e-7  # a standard deviation, in standard units, whose variance is rounding error


@dataclass(frozen=True)
class Fit:
    ratios: tuple[Matrix, ...]  # per term, G / sigma^2 in the data's units
    factors: tuple[Matrix, ...]  # per term, L with L L' = its ratios
    loglik: float
    singular: bool  # some variance, or some combination of a term's effects, is exactly zero
    coef: Vector
    cov: Matrix
    sigma2: float
    model: Model  # model.at(ratios) gives everything else


def fit(X: Matrix, y: Vector, terms: Sequence[Term], reml: bool = True) -> Fit:
    """The ratios by restricted maximum likelihood (REML), or else by maximum likelihood (ML).

    X has full column rank.
    """
    units, start = get_identified_start(X, y, terms, reml)
    first = maximize_locally(take_scoring_step(start))  # Newton's method, to the nearest local maximum
    global_maximum = find_global_maximum(first)  # the same from other starts, if there may be other maxima
    best, singular = project_onto_boundary(global_maximum)
    if best.sigma2 * best.df <= (RESIDUAL_TOLERANCE * np.linalg.norm(y)) ** 2:
        raise Unfittable(PERFECT_FIT_MESSAGE)
    factors = tuple(U @ L for U, L in zip(units, best.factors, strict=True))  # back in the data's units
    ratios, model = tuple(L @ L.T for L in factors), Model(X, y, terms, reml)
    return Fit(ratios, factors, best.loglik, singular, best.coef, best.cov, best.sigma2, model)


def compute_standard_units(term: Term) -> Matrix:
    """U such that Z U has orthonormal columns in the average group, whatever Z's units and offsets."""
    if term.m < 2:
        raise Unfittable("the model is not identified: a random term has only one group")
    R = linalg.compress(np.asarray(term.Z, float))
    if len(R) < term.k or (abs(R.diagonal()) <= COLLINEARITY_TOLERANCE * np.linalg.norm(R, axis=0)).any():
        raise Unfittable("the model is not identified: the covariates of a random term are collinear")
    return linalg.solve_upper(R, np.diag(np.sign(R.diagonal()) * term.m**0.5))


def get_identified_start(
    X: Matrix, y: Vector, terms: Sequence[Term], reml: bool
) -> tuple[list[Matrix], Point]:
    """Each term's standard units, and the point with unit ratios in them, if the model is identified.

    It is identified if the expected information of the variances is
    nonsingular. V is linear in the variances, so what holds at one point holds at all.
    """
    if not terms or not all(np.isfinite(A).all() for A in (X, y, *(term.Z for term in terms))):
        raise Unfittable("a mixed model needs finite data and at least one random term")
    units = [compute_standard_units(term) for term in terms]
    model = Model(X, y, [Term(t.groups, t.Z @ U) for t, U in zip(terms, units, strict=True)], reml)
    start = Point(model, [np.eye(term.k) for term in terms])
    sizes = np.array([term.m for term in terms])[[t for t, _, _ in parameters(terms)]] ** 0.5
    values, vectors = np.linalg.eigh(start.fisher.information / np.outer(sizes, sizes))
    if values[0] > MIN_INFORMATION:
        return units, start
    null_direction = vectors[:, 0] / sizes  # a change of the ratios that leaves the likelihood unchanged
    if abs(null_direction @ start.fisher.traces) > RESIDUAL_OVERLAP_TOLERANCE:
        cause = "a random term cannot be distinguished from the residual, as with one row per group"
    else:
        cause = "a random term repeats another, or is confounded with the fixed effects"
    raise Unfittable(f"the model is not identified: {cause}")


def project_onto_boundary(maximum: Point) -> tuple[Point, bool]:
    """Set to exactly zero the small variances whose removal does not lower the likelihood."""
    parts = list(zip(maximum.axes, maximum.roots, strict=True))
    for threshold in sorted(
        (root for _, roots in parts for root in roots if root < NEAR_ZERO_SD), reverse=True
    ):
        trial = Point(maximum.model, [Q * roots * (roots > threshold) for Q, roots in parts])
        if trial.loglik >= maximum.loglik - GAIN_TOLERANCE or threshold < NEGLIGIBLE_SD:
            return trial, True
    return maximum, False
