"""The entry-wise comparison of an actual value with an expected one. A policy supplies the tolerance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from parity_tests.core.model import Array, Quantity
from parity_tests.harness.comparison.reference import Reference

MAX_CONCLUSIVE_RTOL = 1e-3  # agreement within a wider tolerance verifies nothing
MATERIAL_RTOL = 1e-6  # a smaller error cannot mislead a reader


class Expectation(NamedTuple):
    value: Array  # NaN where the quantity is undefined
    scale: Array  # the denominator of the relative error
    rtol: Array | float
    uncertainty: Array = np.zeros(())  # the absolute error of `value`, if `rtol` does not include it
    is_unrounded: bool = False  # whether the actual value is the one behind a print, and not the print itself


class Policy(Protocol):
    def generate_expectations(self, quantity: Quantity, reference: Reference) -> Iterator[Expectation]:
        """Yield the cheapest expectation first. A later one is used only if it leaves an entry unverified."""


def compute_relative_error(quantity: Quantity, actual: Array, expected: Array, scale: Array) -> Array:
    """Return the error of each entry of `actual`. It is infinite where either value is not finite."""
    transform = quantity.comparator.transform
    error = np.abs(transform(actual) - transform(expected)) / scale
    return np.where(np.isnan(error), np.inf, error)


@dataclass(frozen=True)
class Comparison:
    """One quantity, entry by entry. Every mask has the shape of the value."""

    quantity: Quantity
    actual: Array
    expected: Expectation
    comparable: Array  # the entries on which every correct implementation must agree
    margin: Array | float = 0  # if `actual` was printed: half a unit in its last decimal place
    accessor: str = ""  # the call that gave `actual`, if it is not the usual one

    @cached_property
    def defined(self) -> Array:
        return self.comparable & np.isfinite(self.expected.value)

    @cached_property
    def error(self) -> Array:
        return np.where(self.defined, self.compute_error_from(self.expected.value), 0)

    @cached_property
    def mismatched(self) -> Array:
        """The entries that are beyond the tolerance, wherever the true value lies within its uncertainty."""
        value, scale, rtol, uncertainty, _ = self.expected
        is_finite = np.isfinite(self.actual)
        nearest = np.where(is_finite, np.clip(self.actual, value - uncertainty, value + uncertainty), value)
        # If the tolerance covers both signs, a square root or a division can legitimately give NaN.
        has_uncertain_sign = rtol * scale > np.abs(self.quantity.comparator.transform(value))
        return self.defined & ~self.is_close_to(nearest) & (is_finite | ~has_uncertain_sign)

    @cached_property
    def verified(self) -> Array:
        """The entries that are within a narrow tolerance, wherever the true value lies."""
        value, _, rtol, uncertainty, _ = self.expected
        is_close = self.is_close_to(value - uncertainty)
        if np.any(uncertainty):
            is_close = is_close & self.is_close_to(value + uncertainty)
        return self.defined & is_close & (rtol <= MAX_CONCLUSIVE_RTOL)

    @property
    def unverified(self) -> Array:
        """The defined entries that are neither verified nor mismatched."""
        return self.defined & ~self.verified & ~self.mismatched

    @property
    def has_mismatch(self) -> bool:
        return bool(self.mismatched.any())

    @property
    def is_verified(self) -> bool:
        """Whether there is a comparable entry, and every one is defined and verified."""
        return bool(self.comparable.any() and (self.verified == self.comparable).all())

    @cached_property
    def rtol(self) -> Array:
        return np.broadcast_to(self.expected.rtol, self.actual.shape)

    @cached_property
    def worst_index(self) -> tuple[int, ...]:
        """The largest error among the mismatched entries, or else the unverified, or else all defined."""
        candidates = next((mask for mask in (self.mismatched, self.unverified) if mask.any()), self.defined)
        flat_index = np.argmax(np.where(candidates, self.error, -1))
        return tuple(map(int, np.unravel_index(flat_index, self.actual.shape)))

    def compute_error_from(self, target: Array) -> Array:
        return compute_relative_error(self.quantity, self.actual, target, self.expected.scale)

    def is_close_to(self, target: Array) -> Array:
        if self.expected.is_unrounded:  # an error is accepted if it is small, or too small to be printed
            return (self.compute_error_from(target) <= self.rtol) | (
                np.abs(self.actual - target) <= self.margin
            )
        nearest = clip_to_margin(target, self.actual, self.margin)
        return compute_relative_error(self.quantity, nearest, target, self.expected.scale) <= self.rtol


def clip_to_margin(target: Array, printed: Array, margin: Array | float) -> Array:
    """Return the number nearest to `target` that would be printed as `printed`."""
    if not np.any(margin):
        return printed
    return np.where(np.isnan(target), printed, np.clip(target, printed - margin, printed + margin))


def compare_value(
    quantity: Quantity, actual: Array, reference: Reference, policy: Policy, margin: Array | float = 0
) -> Comparison:
    """Compare `actual` with the value of `quantity` in `reference`, under `policy`."""
    comparable = reference.get_comparable_mask(quantity)
    for expected in policy.generate_expectations(quantity, reference):
        comparison = Comparison(quantity, actual, expected, comparable, margin)
        if (comparison.verified == comparison.defined).all():
            break
    return comparison
