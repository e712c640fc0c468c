"""The arbitrary-precision oracle: the reference's formulas in ball arithmetic, which proves their digits."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np
from flint import arb, ctx

from parity_tests.core.model import REAL_FIELDS, Array, Case, Quantity
from parity_tests.harness.comparison.engine import compute_relative_error
from parity_tests.harness.comparison.reference import Reference
from reference_impl.mixed import Term, blocks

PRECISION_BITS = (256, 1024)
LINEAR_LIMIT = 5_000_000  # rows × (columns + 2)²
DENSE_ROWS = 200  # for a full sigma, which is n × n
MIXED_LIMIT = 100_000_000  # multiplications: one block of 250 rows, or about 70,000 rows in groups of 10
LIMITS = (
    f"rows × (columns + 2)² of {LINEAR_LIMIT:,}, {DENSE_ROWS} rows for a full sigma, and for a mixed model "
    "about 250 rows that are linked by their groups, or 70,000 in small groups"
)
MAX_DIGITS = 16.0
# flint's precision is process-wide, so only one thread at a time may compute inside `ctx.workprec`.
PRECISION_LOCK = threading.RLock()


def convert_to_balls(value: Any) -> Any:
    """Return the same numbers as balls of radius zero."""
    if isinstance(value, tuple):
        return tuple(map(convert_to_balls, value))
    return None if value is None else np.frompyfunc(arb, 1, 1)(np.asarray(value, float))


def is_within_limits(case: Case) -> bool:
    n, p = case.X.shape
    if case.random:
        return blocks.cost([Term(term.groups, term.Z) for term in case.random], p) <= MIXED_LIMIT
    is_correlated = case.sigma is not None and case.sigma.ndim == 2
    return n * (p + 2) ** 2 <= LINEAR_LIMIT and not (is_correlated and n > DENSE_ROWS)


def get_ball_reference(reference: Reference, bits: int) -> Reference:
    """Return the same fit on balls. Read its properties under `ctx.workprec(bits)`."""

    def make_ball_reference() -> Reference:
        case = reference.case
        balls = {name: convert_to_balls(getattr(case, name)) for name in REAL_FIELDS}
        random = tuple(replace(term, Z=convert_to_balls(term.Z)) for term in case.random)
        return reference.make_variant(replace(case, random=random, **balls))

    return reference.get_variant(bits, make_ball_reference)


def compute_exact_value(quantity: Quantity, reference: Reference) -> Array:
    """Return the exact value of `quantity`, rounded to float64. It is NaN where undefined or unproven."""
    estimate = reference.get_value(quantity)
    is_defined, scale = np.isfinite(estimate), reference.get_scale(quantity, estimate)
    for bits in PRECISION_BITS:
        with PRECISION_LOCK, ctx.workprec(bits):
            balls = [
                arb(entry)
                for entry in get_ball_reference(reference, bits).get_value(quantity).ravel().tolist()
            ]
            midpoint = np.reshape([float(ball.mid()) for ball in balls], estimate.shape)
            radius = np.reshape([float(ball.rad()) for ball in balls], estimate.shape)
        is_zero = (np.abs(midpoint) <= radius) & (radius <= 2.0**-100 * scale + 1e-70)
        is_proven = is_defined & np.isfinite(midpoint) & ((radius <= 2.0**-60 * np.abs(midpoint)) | is_zero)
        if (is_proven == is_defined).all():
            break
    return np.where(is_proven, np.where(is_zero, 0, midpoint), np.nan)


def count_correct_digits(quantity: Quantity, reference: Reference, value: Array, exact: Array) -> float:
    """Return the correct digits in the worst entry of `value`, or NaN if no entry of `exact` is finite."""
    mask = reference.get_comparable_mask(quantity) & np.isfinite(exact)
    if not mask.any():
        return np.nan
    error = compute_relative_error(quantity, value, exact, reference.get_scale(quantity, exact))
    return float(abs(np.log10(np.clip(np.where(value == exact, 0, error)[mask].max(), 10**-MAX_DIGITS, 1))))
