"""The values of `dense`, without its n x n matrices. `nested` or `crossed` does the elimination."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reference_impl import linalg
from reference_impl.linalg import Matrix, Vector
from reference_impl.mixed import Term, Unfittable, convert_to_matrices, decorrelate, directions
from reference_impl.mixed.fast import crossed, nested
from reference_impl.mixed.fast.elimination import RESIDUAL_TOLERANCE, Design, Traces
from reference_impl.mixed.fast.levels import Level, build_levels

# Limits on the crossed effects in one group, which `nested` treats as so many dense covariates.
SMALL_EFFECTS = 300  # the limit on their number
SMALL_ENTRIES = 10_000_000  # and on their number times the rows,
FEW_EFFECTS = 30  # unless they are as few as this. From here on, `crossed` is the faster.

FACTOR_ERROR = 1e-6  # how far, as a correlation, ratios may lie from positive semidefinite ones
PERFECT_FIT_MESSAGE = "the model fits the response to within rounding, so the likelihood has no maximum"


def convert_to_fractions(A: Matrix) -> Matrix:
    """The same numbers, on which arithmetic is exact."""
    return np.array([[Fraction(entry) for entry in row] for row in np.asarray(A, float)])


def factor(ratio: Matrix) -> Matrix:
    """L with L L' = ratio, singular or not, by pivoted Cholesky.

    It works in fractions, because covariates far from zero give ratios whose pivots nearly cancel.
    """
    if not np.isfinite(ratio).all():
        raise ValueError("variance ratios must be finite")
    Q, variances = linalg.pivoted_ldl(convert_to_fractions(ratio), weights=np.ones(len(ratio)))
    L = Q.astype(float) * np.sqrt(variances.astype(float))
    if (
        abs(L @ L.T - ratio) > FACTOR_ERROR * np.sqrt(abs(np.outer(ratio.diagonal(), ratio.diagonal())))
    ).any():
        raise ValueError("variance ratios must be symmetric and positive semidefinite")
    return L


def orthonormalise(X: Matrix, y: Vector) -> tuple[Matrix, Matrix]:
    """Q' and the triangular T with [X y] = Q T. Working on Q keeps units and offsets out of what follows."""
    columns = np.vstack([X.T, y], dtype=float)
    T = linalg.compress(columns.T)
    if len(T) < len(columns) or abs(T[-1, -1]) <= RESIDUAL_TOLERANCE * np.linalg.norm(T[:, -1]):
        raise Unfittable(PERFECT_FIT_MESSAGE)
    return linalg.solve_lower(T.T, columns), T


class Whitened:
    """What follows from log |Omega| and the triangular R with R'R = [X y]' inv(Omega) [X y]: (2) and (3)."""

    def __init__(self, R: Matrix, log_det: float, reml: bool, df: int):
        self.R, self.df, self.sigma2 = R, df, R[-1, -1] ** 2 / df
        restriction = 2 * np.log(abs(R.diagonal()[:-1])).sum() if reml else 0
        self.loglik = -(df * (1 + np.log(2 * np.pi * self.sigma2)) + log_det + restriction) / 2

    @cached_property
    def coef(self) -> Vector:
        return linalg.solve_upper(self.R[:-1, :-1], self.R[:-1, -1])

    @cached_property
    def R_X_inv(self) -> Matrix:
        return linalg.solve_upper(self.R[:-1, :-1], np.eye(len(self.R) - 1))

    @cached_property
    def cov(self) -> Matrix:
        return self.sigma2 * self.R_X_inv @ self.R_X_inv.T


class Model:
    """Data and terms, reduced on first use to what every evaluation needs. X has full column rank."""

    def __init__(self, X: Matrix, y: Vector, terms: Sequence[Term], reml: bool = True):
        self.X, self.y, self.reml, self.df = X, y, reml, len(y) - reml * X.shape[1]
        self.terms = [Term(np.asarray(term.groups, np.intp), np.asarray(term.Z, float)) for term in terms]
        self.directions = directions(self.terms)

    @cached_property
    def levels(self) -> list[Level]:
        return build_levels(self.terms)

    @cached_property
    def small(self) -> bool:
        """Whether the crossed factors, if any, are small enough for `nested`, which gives `blup_covs`."""
        width = sum(level.crossed for level in self.levels)
        rows = max(len(self.y), *(level.m * level.k for level in self.levels))
        return width <= SMALL_EFFECTS and (width <= FEW_EFFECTS or width * rows <= SMALL_ENTRIES)

    @cached_property
    def reduced(self) -> tuple[Design, Matrix]:
        """The design on the orthonormalised X and y, and the triangular factor that restores them."""
        Q, T = orthonormalise(self.X, self.y)
        if self.small:
            return nested.Design(Q, self.levels, self.directions, self.df), T
        return crossed.Design(Q, self.terms, self.levels[0], self.df), T

    @cached_property
    def rough(self) -> Model | None:
        """The same model on cross-products, if those are the faster route. They keep fewer digits."""
        width, effects = sum(level.crossed for level in self.levels), sum(v.m * v.k for v in self.levels[1:])
        if not (self.small and width > FEW_EFFECTS and effects <= 2 * width):
            return None
        model = Model(self.X, self.y, self.terms, self.reml)
        model.small = False
        return model

    def at(self, ratios: Sequence[Matrix]) -> Evaluation:
        """The model at these ratios, which may be singular."""
        ratios = tuple(np.asarray(ratio, float) for ratio in ratios)
        evaluation = self.at_factors([factor(ratio) for ratio in ratios])
        evaluation.ratios = ratios
        return evaluation

    def at_factors(self, factors: Sequence[Matrix]) -> Evaluation:
        """The model at the ratios L L'. With covariates far from zero, L keeps digits that L L' loses."""
        return Evaluation(self, factors, [np.eye(term.k) for term in self.terms])


class Fisher(NamedTuple):
    """The inputs of a Fisher scoring step (16)."""

    gradient: Vector
    information: Matrix  # the expected information on the ratios, allowing for sigma^2
    traces: Vector  # tr(P D_a)


class Evaluation(Whitened):
    """The attributes of `dense.Evaluation`, at the ratios L L' for each L of `factors`.

    Derivatives are in the entries of Q' L L' Q, for each Q of `axes`. `Model.at` takes the identity. The
    solver takes the eigenvectors, so that the small derivative along a large variance survives rounding.
    """

    def __init__(self, model: Model, factors: Sequence[Matrix], axes: Sequence[Matrix]):
        self.model, self.factors, self.axes, (design, T) = model, factors, axes, model.reduced
        self.solution = design.solve(factors, axes)
        super().__init__(self.solution.R @ T, self.solution.log_det, model.reml, model.df)

    @cached_property
    def ratios(self) -> tuple[Matrix, ...]:
        return tuple(L @ L.T for L in self.factors)

    @cached_property
    def blups(self) -> tuple[Matrix, ...]:
        return tuple(self._sigma * b for _, b in sorted(self.solution.effects().items()))

    @cached_property
    def blup_covs(self) -> tuple[Matrix, ...]:
        if not self.model.small:
            raise Unfittable(
                f"conditional covariances need at most {SMALL_EFFECTS} crossed random effects "
                f"in a block of V, and at most {SMALL_ENTRIES:,} for their number times the rows"
            )
        return tuple(self.sigma2 * C for _, C in sorted(self.solution.effect_covs().items()))

    @cached_property
    def gradient(self) -> Vector:
        return -self._traces.single / 2  # (14)

    @cached_property
    def score(self) -> tuple[Matrix, ...]:
        return convert_to_matrices(self.gradient, self.model.directions)

    @cached_property
    def profile_hessian(self) -> Matrix:
        H = (self._traces.double - np.outer(self._s, self._s) * (1 - 1 / self.df)) / 2  # (15)
        return H if self.model.reml else H + self._f @ self._f.T

    @cached_property
    def fisher(self) -> Fisher:
        single, double = self.solution.traces(self._get_column_mask(residual=False))
        return Fisher((self._s - single) / 2, (double - np.outer(single, single) / self.df) / 2, single)

    @cached_property
    def hessian(self) -> Matrix:
        stacked = np.hstack([self.R[:-1, :-1] / self._sigma, self._f.T])  # (17)
        H, p = -stacked.T @ stacked, len(stacked)
        H[p:, p:] += self.profile_hessian
        return H

    @cached_property
    def sigma2_gradient(self) -> Vector:
        return -self._s * self.sigma2 / self.df  # (17)

    @cached_property
    def cov_gradient(self) -> Matrix:
        return self.sigma2 * self.R_X_inv @ self.solution.products[:, :-1, :-1] @ self.R_X_inv.T  # (17)

    @cached_property
    def uncorrelated(self) -> Evaluation:
        model, exact = self.model, [convert_to_fractions(L) @ convert_to_fractions(L).T for L in self.factors]
        terms, ratios = decorrelate(model.terms, exact)
        return Model(model.X, model.y, terms, model.reml).at_factors([np.sqrt(ratio) for ratio in ratios])

    @cached_property
    def _traces(self) -> Traces:
        return self.solution.traces(self._get_column_mask(residual=True))

    def _get_column_mask(self, residual: bool) -> Vector:
        """The columns of F that M subtracts (13): those of X under REML, and the residual if `residual`."""
        return np.array([self.model.reml] * (len(self.R) - 1) + [residual], float)

    @property
    def _s(self) -> Vector:
        """r' D_a r (12)."""
        return self.solution.products[:, -1, -1]

    @property
    def _f(self) -> Matrix:
        """F_X' D_a r (12), with a row for each parameter."""
        return self.solution.products[:, :-1, -1]

    @property
    def _sigma(self) -> float:
        """Sigma, with the sign that orthonormalising gave the response."""
        return np.copysign(self.sigma2**0.5, self.model.reduced[1][-1, -1])
