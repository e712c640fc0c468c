"""Compare a call's result with its specification, under the policy of `check`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from parity_tests.audit.calls.fits import CheckedFit
from parity_tests.audit.calls.specification import Output, Specification, Workaround
from parity_tests.audit.check import formatting
from parity_tests.audit.check.grading import MAX_DERIVED_ERROR, MAX_RELATIVE_ERROR
from parity_tests.audit.check.policy import MaterialErrorPolicy
from parity_tests.core.model import Quantity
from parity_tests.harness.comparison.engine import MATERIAL_RTOL, Comparison, compare_value
from parity_tests.harness.comparison.tolerance import compare_to_rounding
from parity_tests.harness.defects.defect import Defect
from parity_tests.harness.defects.matching import find_present_defects
from parity_tests.harness.quantities.comparators import COUNT, PROBABILITY

MIN_DIGITS = 5  # of the two values in a message
MAX_LISTED_ERRORS = 3
UNKNOWN_CAUSE = "It is not known."


class CallVerdict(NamedTuple):
    status: Literal["correct", "minor", "wrong", "unsupported"]
    message: str = ""
    warnings: tuple[str, ...] = ()


class Mismatch(NamedTuple):
    output: Output
    comparison: Comparison


class ShapeError(ValueError):
    """A result has more or fewer entries than the call should return."""


def check_call(specification: Specification, result: object, description: str) -> CallVerdict:
    """`description` is the call as the user knows it. Raise InputError if the call is not covered."""
    fit, warnings = specification.fit, tuple(specification.warnings)
    for output in specification.outputs:
        fit.require_quantity(output.quantity_id)
    try:
        comparisons = compare_outputs(specification, result)
    except ShapeError as error:
        return CallVerdict("wrong", f"{description} is wrong: {error}.", warnings)
    pairs = list(zip(specification.outputs, comparisons, strict=True))
    if mismatches := [Mismatch(*pair) for pair in pairs if pair[1].has_mismatch]:
        return grade_mismatches(specification, mismatches, description)
    undecided = [output.name for output, comparison in pairs if not is_decided(comparison)]
    if undecided:
        names = formatting.format_list(undecided)
        return CallVerdict(
            "unsupported", f"{description}: these data leave {names} undefined or uncertain.", warnings
        )
    if specification.unchecked:
        names = formatting.format_list(specification.unchecked)
        return CallVerdict("correct", f"Not checked in {description}: {names}.", warnings)
    return CallVerdict("correct", "", warnings)


def compare_outputs(specification: Specification, result: object) -> list[Comparison]:
    reference = specification.fit.reference
    policy = MaterialErrorPolicy(reference)
    comparisons = []
    for index, output in enumerate(specification.outputs):
        quantity = Quantity(f"call.{index}", output.name, output.formula, output.formula, output.comparator)
        actual, shape = np.asarray(output.read(result), float), reference.get_value(quantity).shape
        if actual.size != np.prod(shape):
            raise ShapeError(f"{output.name} has shape {actual.shape}, and should have shape {shape}")
        comparisons.append(compare_value(quantity, actual.reshape(shape), reference, policy))
    return comparisons


def is_decided(comparison: Comparison) -> bool:
    """Whether each entry is verified, or is undefined and was not returned as a number."""
    return bool(np.where(comparison.defined, comparison.verified, ~np.isfinite(comparison.actual)).all())


def grade_mismatches(
    specification: Specification, mismatches: list[Mismatch], description: str
) -> CallVerdict:
    fit, warnings = specification.fit, tuple(specification.warnings)
    mismatches.sort(key=lambda mismatch: is_small(mismatch.comparison, fit))
    errors = "; ".join(map(describe_mismatch, mismatches[:MAX_LISTED_ERRORS]))
    workaround = next((item for item in specification.workarounds if passes(specification, item)), None)
    cause = find_cause(fit, mismatches, workaround)
    advice = (
        f"Workaround, which passed on these data: {workaround.advice}"
        if workaround
        else "No workaround passed."
    )
    explanation = f"{errors}. Cause: {cause or UNKNOWN_CAUSE} {advice}"
    if cause and all(is_small(mismatch.comparison, fit) for mismatch in mismatches):
        return CallVerdict("minor", "", (f"{description} has a minor error: {explanation}", *warnings))
    return CallVerdict("wrong", f"{description} is wrong: {explanation}", warnings)


def is_small(comparison: Comparison, fit: CheckedFit) -> bool:
    """Whether the errors are within the limits of a minor error."""
    comparator, alpha = comparison.quantity.comparator, fit.case.alpha
    if comparator is COUNT:
        return not comparison.has_mismatch
    if comparator is not PROBABILITY:
        return bool((comparison.error <= MAX_RELATIVE_ERROR).all())
    crosses_level = (comparison.actual < alpha) != (comparison.expected.value < alpha)
    return not (comparison.defined & (crosses_level | (comparison.error > MAX_DERIVED_ERROR))).any()


def describe_mismatch(mismatch: Mismatch) -> str:
    output, comparison = mismatch
    index, expected = comparison.worst_index, comparison.expected
    name = output.name
    if index and (output.labels or comparison.actual.shape[0] > 1):
        name += f" of {output.labels[index[0]]}" if output.labels else f" of row {index[0] + 1}"
    if comparison.actual.ndim == 2:
        is_interval = "interval" in output.name
        name += f" ({('lower', 'upper')[index[1]]} limit)" if is_interval else f", column {index[1] + 1},"
    uncertainty = np.broadcast_to(expected.uncertainty, expected.value.shape)[index]
    values = formatting.format_pair(comparison.actual[index], expected.value[index], uncertainty, MIN_DIGITS)
    return f"{name} is {values[0]}, and should be {values[1]}"


def passes(specification: Specification, workaround: Workaround) -> bool:
    """A mixed model's workaround may be at the exact optimum, so it may differ by a minor error."""
    fit = specification.fit
    try:
        comparisons = compare_outputs(specification, workaround.compute())
    except Exception:  # statsmodels can raise anything on the changed call, which then does not pass
        return False
    return all(
        is_small(c, fit) if fit.case.random else not c.unverified.any() and not c.has_mismatch
        for c in comparisons
    )


def find_cause(fit: CheckedFit, mismatches: Sequence[Mismatch], workaround: Workaround | None) -> str:
    """Return a cause that is confirmed, or an empty string."""
    for defect in find_matching_defects(fit, mismatches[0]):
        return f"{defect.title}. {defect.cause}"
    if workaround and workaround.cause:
        return workaround.cause
    comparisons = [mismatch.comparison for mismatch in mismatches]
    if not any(compare_to_rounding(c.quantity, fit.reference, c.actual).has_mismatch for c in comparisons):
        return "Rounding errors are magnified on these data."
    if fit.report and fit.report.grade == "minor" and not fit.case.random:
        return "The fit itself has a minor error."
    return ""


def find_matching_defects(fit: CheckedFit, mismatch: Mismatch) -> Iterator[Defect]:
    """Yield the known defects whose formulas reproduce the wrong value."""
    output, comparison = mismatch
    if output.quantity_id not in fit.reference.quantities or not (evaluation := fit.create_evaluation()):
        return
    for defect in find_present_defects(evaluation, {output.quantity_id}):
        if defect.overrides:
            overrides = {**fit.reference.overrides, **defect.overrides(evaluation)}
            with suppress(ValueError):  # the defect's formula needs an argument that this call lacks
                predicted = fit.reference.make_variant(fit.case, overrides).get_value(comparison.quantity)
                if (comparison.compute_error_from(predicted)[comparison.defined] <= MATERIAL_RTOL).all():
                    yield defect
