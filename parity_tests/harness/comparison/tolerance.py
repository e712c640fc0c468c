"""The tolerance of `run` and `diff`: how far rounding can move the result of a correct implementation.

    rtol = max(MIN_RTOL, SAFETY_FACTOR * sensitivity * condition_number ** exponent)

The sensitivity is measured, by evaluating the reference on data that are perturbed in their last bits.
docs/verdicts.md gives the reason for each term.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from parity_tests.core.model import Array, Case, Quantity, Tag
from parity_tests.harness.comparison.engine import (
    MATERIAL_RTOL,
    MAX_CONCLUSIVE_RTOL,
    Comparison,
    Expectation,
    compare_value,
    compute_relative_error,
)
from parity_tests.harness.comparison.reference import Reference
from reference_impl.linalg import EPS

MIN_RTOL = 1e-11
SAFETY_FACTOR = 100
SAMPLE_COUNT = 4
PERTURBATION_ULPS = 4  # of a column's norm: the largest change to each of its entries
SINGLE_PRECISION = 1e-5  # the relative error of float32 arithmetic on well-conditioned data
MAX_STATED_RTOL = 0.1  # how far conditioning can widen a stated precision that is finer than float32's


@dataclass(frozen=True)
class RoundingPolicy:
    """Accepts an error only if rounding, or the error bound of a known defect, can explain it."""

    precision: float = 0  # the subject's relative error on well-conditioned data, if above float64's
    error_bound: Array | float = 0

    def generate_expectations(self, quantity: Quantity, reference: Reference) -> Iterator[Expectation]:
        value, row_count = reference.get_value(quantity), len(reference.case.y)
        scale = reference.get_scale(quantity, value)
        if get_fixed_rtol := quantity.comparator.get_fixed_rtol:
            yield Expectation(value, scale, get_fixed_rtol(self.precision, row_count) + self.error_bound)
            return
        # A sum of n terms is rounded n times.
        min_rtol = max(MIN_RTOL, SAFETY_FACTOR * EPS * row_count, self.precision)
        yield Expectation(value, scale, min_rtol)

        rtol = estimate_tolerance(quantity, reference, self.precision)
        if 0 < self.precision < SINGLE_PRECISION:
            # Such a subject computes in float64, so it must get the first digit wherever float64 can.
            float64_rtol = estimate_tolerance(quantity, reference, 0)
            rtol = np.where(float64_rtol < MAX_STATED_RTOL, np.minimum(rtol, MAX_STATED_RTOL), rtol)
        rtol = np.maximum(min_rtol, rtol)
        if (is_wide := rtol > MAX_CONCLUSIVE_RTOL).any():  # an accurate value is verified even so
            yield Expectation(value, scale, np.where(is_wide, MATERIAL_RTOL, rtol))
        yield Expectation(value, scale, rtol + self.error_bound)


def compare_to_rounding(quantity: Quantity, reference: Reference, actual: Array) -> Comparison:
    """Compare `actual`, computed in float64, with the value of `quantity` in `reference`."""
    return compare_value(quantity, np.asarray(actual, float), reference, RoundingPolicy())


def estimate_tolerance(
    quantity: Quantity, reference: Reference, precision: float, magnification: float = 1
) -> Array:
    """Return the relative error that rounding, times `magnification`, can cause in each entry."""
    roundoff = get_unit_roundoff(precision)
    sensitivity = np.maximum(
        measure_sensitivity(quantity, reference, roundoff), roundoff * reference.base.fit.columns.condition
    )
    exponent = get_condition_exponent(quantity, reference)
    rtol = SAFETY_FACTOR * sensitivity * reference.condition_number**exponent
    if exponent:
        # A formula that squares the model's condition number also squares that of the entry itself.
        rtol = np.maximum(rtol, SAFETY_FACTOR * (sensitivity / PERTURBATION_ULPS) ** 2 / roundoff)
    rtol = rtol * magnification
    # From 1 up, the entry is rounding noise. A ratio can have noise as its denominator, so it has no bound.
    # Any other entry can be the square of noise, which squares the safety factor.
    return np.where(rtol < 1, rtol, np.inf if quantity.comparator.is_dimensionless else SAFETY_FACTOR * rtol)


def get_condition_exponent(quantity: Quantity, reference: Reference) -> int:
    """Return `quantity.exponent`, plus 1 if the value depends on a product with an inverse matrix.

    That is the inverse of X'X in a robust covariance, and of the response's covariance in a mixed model.
    """
    if reference.case.random:
        return quantity.exponent + 1
    is_sandwich = Tag.COVARIANCE in quantity.tags and not reference.base.fit.covariance.classical
    return quantity.exponent + is_sandwich


def get_unit_roundoff(precision: float) -> float:
    """Return the relative rounding error of one operation for a subject that states `precision`."""
    return max(EPS, precision / 1000)


def measure_sensitivity(
    quantity: Quantity, reference: Reference, roundoff: float = EPS, sample_count: int = SAMPLE_COUNT
) -> Array:
    """Return the largest relative change of each entry over `sample_count` perturbed copies of the case.

    A change of the entry's error scale counts too, since that scale can itself be rounding noise.
    """
    expected = reference.get_value(quantity)
    scale = reference.get_scale(quantity, expected)
    sensitivity = np.zeros(expected.shape)
    for seed in range(sample_count):
        value = get_sample(reference, seed, roundoff).get_value(quantity)
        scale_change = np.abs(reference.get_scale(quantity, value) / scale - 1)
        sensitivity = np.fmax.reduce(
            [sensitivity, compute_relative_error(quantity, value, expected, scale), scale_change]
        )
    return sensitivity


def get_sample(reference: Reference, seed: int, roundoff: float) -> Reference:
    return reference.get_variant(
        (seed, roundoff), lambda: reference.make_variant(perturb_case(reference.case, seed, roundoff))
    )


def perturb_case(case: Case, seed: int, roundoff: float = EPS) -> Case:
    """Return `case` with random errors of a few times `roundoff` in its real-valued data."""
    rng = np.random.default_rng(seed)

    def perturb(values: Array, magnitude: Array) -> Array:
        return values + PERTURBATION_ULPS * roundoff * rng.uniform(-1, 1, values.shape) * magnitude

    def perturb_columns(values: Array) -> Array:
        return perturb(values, np.linalg.norm(values.astype(float, copy=False), axis=0))

    return replace(
        case,
        X=perturb_columns(case.X),
        y=perturb_columns(case.y),
        random=tuple(replace(term, Z=perturb_columns(term.Z)) for term in case.random),
        sigma=None if case.sigma is None else perturb(case.sigma, case.sigma),
        R=None if case.R is None else perturb(case.R, case.R),
    )
