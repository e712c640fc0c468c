"""Newton's method on the cone of positive semidefinite ratios: convergence to one local maximum."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from reference_impl.linalg import Matrix, Vector
from reference_impl.mixed import Unfittable, parameters
from reference_impl.mixed.fast.structured import PERFECT_FIT_MESSAGE, Evaluation, Model

GAIN_TOLERANCE = 1e-10  # the largest predicted gain in log-likelihood at convergence
STALLED_GAIN_TOLERANCE = 1e-7  # the same, once rounding stops the predicted gain from decreasing
MAX_STEPS = 200
MAX_ROUNDING = 1e-4  # of the log-likelihood, per row: beyond it the residuals are mostly rounding error

# The trust region is a box in local coordinates. A step is rated by its actual over its predicted gain.
INITIAL_RADIUS, MAX_RADIUS, MIN_RADIUS = 1.0, 2.0, 1e-9
ACCEPT_RATIO, EXPAND_RATIO = 0.1, 0.7  # above these, the step is accepted and the radius is doubled

# An iteration is converging to a known maximum if all three of these hold.
MERGE_MAX_GAIN = 0.1  # the predicted gain is below this,
MERGE_MAX_DISTANCE = 0.3  # each root is within this of the maximum's, in local coordinates,
MERGE_GAIN_RTOL = 0.05  # and the predicted gain equals the deficit, to this relative tolerance

MIN_VARIANCE = 0.01  # a scoring step leaves at least this of sigma^2, and of a ratio in standard units


class Point(Evaluation):
    """The model at the ratios L L' = Q diag(roots^2) Q', with derivatives along the eigenvectors Q."""

    def __init__(self, model: Model, factors: Sequence[Matrix]):
        axes, self.roots, _ = zip(*map(np.linalg.svd, factors), strict=True)
        super().__init__(model, [Q * roots for Q, roots in zip(axes, self.roots, strict=True)], axes)


class LocalCoordinates:
    """Coordinates around a point, and the log-likelihood's gradient and Hessian in them (26).

    Each term's ratios are Q F F' Q', where F is lower triangular, now diag(roots). Any F is allowed, so
    the boundary is an ordinary point. A diagonal entry is the sinh of its coordinate, so that steps are
    absolute near zero and relative far from it.
    """

    def __init__(self, current: Point):
        # The terms' factors are the diagonal blocks of one F, where parameter a is the entry (i[a], j[a]).
        offsets = list(accumulate(map(len, current.roots), initial=0))
        i, j = np.array([(offsets[t] + i, offsets[t] + j) for t, i, j in parameters(current.model.terms)]).T
        self.current, self.i, self.j = current, i, j
        self.blocks = [slice(*pair) for pair in pairwise(offsets)]
        self.roots = np.concatenate(current.roots)
        self.scale = np.hypot(1, self.roots[i])  # an entry's derivative in its coordinate
        jacobian = self.scale * self.roots[j] * (1 + (i == j))  # a parameter's derivative in its coordinate
        S = np.zeros((offsets[-1], offsets[-1]))
        S[i, j] = current.gradient
        self.gradient = current.gradient * jacobian
        self.hessian = current.profile_hessian * jacobian * jacobian[:, None]
        self.hessian += (S + S.T)[i[:, None], i] * (j == j[:, None]) * self.scale * self.scale[:, None]
        self.hessian += np.diag((i == j) * self.gradient * self.roots[i] / self.scale)  # from sinh''

    def take_step(self, step: Vector) -> Point:
        F, i, j = np.zeros((len(self.roots), len(self.roots))), self.i, self.j
        F[i, j] = np.where(i == j, np.sinh(np.arcsinh(self.roots[i]) + step), self.scale * step)
        factors = [Q @ F[block, block] for Q, block in zip(self.current.axes, self.blocks, strict=True)]
        return Point(self.current.model, factors)


class LocalMaximum(NamedTuple):
    point: Point
    verified: bool
    min_curvature: float  # the smallest eigenvalue of the negated Hessian


def solve_trust_region(gradient: Vector, curvatures: Vector, radius: float) -> tuple[Vector, float]:
    """Return the step within `radius` that maximises a separable quadratic model, and its predicted gain."""
    inside = abs(gradient) < curvatures * radius
    step = np.divide(gradient, curvatures, out=np.copysign(radius, gradient), where=inside)
    gains = step * (gradient - curvatures * step / 2)
    return step * (inside | (gains > GAIN_TOLERANCE / 100)), gains.sum()


def is_converging_to(maximum: Point, current: Point, predicted_gain: float) -> bool:
    """Whether `current` is near `maximum`, and `predicted_gain` matches their log-likelihood difference."""
    distances = np.arcsinh(np.concatenate(current.roots)) - np.arcsinh(np.concatenate(maximum.roots))
    prediction_error = abs(current.loglik + predicted_gain - maximum.loglik)
    return (
        abs(distances).max() < MERGE_MAX_DISTANCE
        and prediction_error < MERGE_GAIN_RTOL * predicted_gain + GAIN_TOLERANCE
    )


def take_scoring_step(current: Point) -> Point:
    """One step of Fisher's scoring in G and sigma^2, if it gains. It is exact for a balanced design."""
    gradient, information, traces = current.fisher
    step = np.linalg.solve(information, gradient)
    step /= max(1 - float(step @ traces) / current.df, MIN_VARIANCE)  # sigma^2 moves by this factor
    factors = []
    for Q, roots, D in zip(current.axes, current.roots, current.model.directions, strict=True):
        values, vectors = np.linalg.eigh(np.diag(roots**2) + D.T @ step)
        factors.append(Q @ vectors * np.maximum(values, MIN_VARIANCE) ** 0.5)
    trial = Point(current.model, factors)
    return trial if trial.loglik > current.loglik else current


def maximize_locally(current: Point, known_maxima: Sequence[LocalMaximum] = ()) -> LocalMaximum:
    """Maximise by trust-region Newton steps. Stop early on converging to one of `known_maxima`.

    A maximum is verified when the quadratic model predicts no gain in any direction, which rules out a
    saddle point and a boundary point that is not optimal.
    """
    radius, previous_gain = INITIAL_RADIUS, np.inf
    for _ in range(MAX_STEPS):
        rounding = current.solution.rounding
        if not rounding < MAX_ROUNDING * current.df:
            raise Unfittable(PERFECT_FIT_MESSAGE)
        coordinates = LocalCoordinates(current)
        curvatures, axes = np.linalg.eigh(-coordinates.hessian)
        gradient = coordinates.gradient @ axes
        step, predicted_gain = solve_trust_region(gradient, curvatures, INITIAL_RADIUS)
        for maximum in known_maxima if predicted_gain < MERGE_MAX_GAIN else ():
            if maximum.verified and is_converging_to(maximum.point, current, predicted_gain):
                return maximum
        if predicted_gain < GAIN_TOLERANCE or previous_gain <= predicted_gain < STALLED_GAIN_TOLERANCE:
            last = coordinates.take_step(axes @ step)
            point = last if last.loglik > current.loglik - GAIN_TOLERANCE - rounding else current
            return LocalMaximum(point, True, curvatures[0])
        while True:
            step, gain = solve_trust_region(gradient, curvatures, radius)
            trial = coordinates.take_step(axes @ step)
            if (actual_gain := trial.loglik - current.loglik + rounding) > ACCEPT_RATIO * gain:
                break
            radius = abs(step).max() / 3
            if radius < MIN_RADIUS:
                return LocalMaximum(current, bool(predicted_gain < STALLED_GAIN_TOLERANCE), curvatures[0])
        current, previous_gain = trial, predicted_gain
        if actual_gain > EXPAND_RATIO * gain:
            radius = min(2 * radius, MAX_RADIUS)
    return LocalMaximum(current, False, 0)
