"""Multi-start search for the global maximum. An SD is a standard deviation, in standard units."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from reference_impl.linalg import Matrix
from reference_impl.mixed import Term, Unfittable, parameters
from reference_impl.mixed.fast.newton import STALLED_GAIN_TOLERANCE, LocalMaximum, Point, maximize_locally
from reference_impl.mixed.fast.structured import Model

HIGH_CURVATURE = 4.0  # the curvature above which a local maximum is seldom one of several
VERY_HIGH_CURVATURE = 10.0  # the same, on the boundary, or where a slope competes with another factor's term
NEAR_ZERO_SD = 0.02  # an SD below this may be zero
LARGE_SD, HUGE_SD = 30, 1000  # starting values above any likely estimate
ACTIVE_SD_FACTOR = 3  # an activated effect's SD is this times the largest SD, and at least its square
MAX_BALANCED_SIZE_RATIO = 2  # the largest group's rows over the smallest's, in a nearly balanced design
EXTRA_RANDOM_STARTS = 10  # added once a second local maximum is found
RANDOM_LOG_SD_RANGE, RANDOM_ACTIVE_FRACTION = (-1, 4), 0.6  # of the effects in a random start


def find_global_maximum(first: LocalMaximum) -> Point:
    """Restart from the starting points of `first`, and from those of each higher maximum that is found."""
    maxima, best, searched = [first], first, None
    while searched is None or (best is not searched and best.verified):
        searched = best
        for factors in generate_starts(best, maxima):
            maximum = maximize_from(first.point.model, factors, maxima)
            if maximum not in maxima:
                maxima.append(maximum)
            # A tie goes to the verified maximum.
            margin = STALLED_GAIN_TOLERANCE * (0.1 + best.verified - maximum.verified)
            if maximum.point.loglik > best.point.loglik + margin:
                best = maximum
    if not best.verified:
        raise Unfittable(
            f"the likelihood maximisation did not converge; best log-likelihood: {best.point.loglik:g}"
        )
    return best.point


def maximize_from(
    model: Model, factors: Sequence[Matrix], known_maxima: Sequence[LocalMaximum]
) -> LocalMaximum:
    """Maximise from `factors`, first on `model.rough` if there is one, and refine any new maximum."""
    if model.rough:
        try:
            approximate = maximize_locally(Point(model.rough, factors), known_maxima)
        except Unfittable:  # `model.rough` lost all precision, which `model` may not
            return maximize_locally(Point(model, factors), known_maxima)
        if approximate in known_maxima:
            return approximate
        if approximate.verified:
            factors = approximate.point.factors
    return maximize_locally(Point(model, factors), known_maxima)


def generate_starts(best: LocalMaximum, maxima: Sequence[LocalMaximum]) -> Iterator[list[Matrix]]:
    """Yield starting points: the lower the curvature at `best`, the more of them.

    Several maxima arise when groups of unequal sizes disagree, or when terms explain the same variation.
    `maxima` grows as the starts are tried.
    """
    model, terms = best.point.model, best.point.model.terms
    is_well_determined = (
        best.verified
        and best.min_curvature > HIGH_CURVATURE
        and all(roots[-1] > NEAR_ZERO_SD for roots in best.point.roots)
    )
    sizes, has_only_intercepts = np.bincount(terms[0].groups), not any(np.ptp(term.Z) for term in terms)
    if is_well_determined and len(terms) == 1 and sizes.max() <= MAX_BALANCED_SIZE_RATIO * sizes.min():
        return  # one term, in nearly balanced groups
    if best.verified and not model.small and has_only_intercepts:
        return  # a large crossed design of intercepts
    for sd in (0, LARGE_SD, HUGE_SD) if len(terms) > 1 and model.small else (0, LARGE_SD):
        yield [sd * np.eye(term.k) for term in terms]
    has_very_high_curvature = (
        best.verified and best.min_curvature > VERY_HIGH_CURVATURE and not may_share_groups(terms)
    )
    if len(maxima) == 1 and (
        has_very_high_curvature or (is_well_determined and (has_only_intercepts or len(terms) == 1))
    ):
        return  # every start converged to `best`, and its curvature makes another maximum unlikely
    if len(parameters(terms)) > 1:
        yield from generate_toggled_starts(best.point)
    yield from generate_random_starts(model, maxima)


def may_share_groups(terms: Sequence[Term]) -> bool:
    """Whether a slope may have the same groups as another term. High curvature then rules out nothing."""
    return any(s.m == t.m and np.ptp(s.Z) > 0 for s, t in permutations(terms, 2))


def generate_toggled_starts(current: Point) -> Iterator[list[Matrix]]:
    """For each eigenvector of each term: toggled, active alone, and combined with each other one."""
    active_sd = ACTIVE_SD_FACTOR * max(ACTIVE_SD_FACTOR, *(roots[0] for roots in current.roots))
    for t, (Q, roots) in enumerate(zip(current.axes, current.roots, strict=True)):
        before, after = current.factors[:t], current.factors[t + 1 :]
        for j in range(len(Q)):
            selected = np.arange(len(Q)) == j
            yield [*before, Q * np.where(selected, active_sd * (roots[j] < NEAR_ZERO_SD), roots), *after]
            yield [Q * selected * active_sd if s == t else 0 * L for s, L in enumerate(current.factors)]
            for i in np.flatnonzero(~selected):  # rank one, halfway between two eigenvectors
                yield [*before, np.outer(Q[:, i] + np.sign(i - j) * Q[:, j], selected) * active_sd, *after]


def generate_random_starts(model: Model, maxima: Sequence[LocalMaximum]) -> Iterator[list[Matrix]]:
    """Yield a random start for each correlation parameter, and more once `maxima` has a second entry."""
    correlations = sum(i != j for _, i, j in parameters(model.terms))
    rng, start_count = np.random.default_rng(len(maxima)), 0
    while start_count < correlations + EXTRA_RANDOM_STARTS * (len(maxima) > 1):
        start_count += 1
        term_sds = [
            np.exp(rng.uniform(*RANDOM_LOG_SD_RANGE, term.k)) * (rng.random(term.k) < RANDOM_ACTIVE_FRACTION)
            for term in model.terms
        ]
        yield [rng.normal(size=(len(sds),) * 2) * sds for sds in term_sds]
