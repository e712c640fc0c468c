"""Reads the numbers that a subject prints, and compares them under a `MaterialErrorPolicy`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from parity_tests.audit.check.policy import MaterialErrorPolicy
from parity_tests.core.model import Array, Quantity
from parity_tests.harness.comparison.engine import MATERIAL_RTOL, Comparison, compare_value
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError
from parity_tests.harness.comparison.outcomes import is_raised_on_undefined_value

SUMMARY = "summary()"
PRINTED_ACCESSORS = (SUMMARY, "the notes under summary()")


def compare_materially(
    policy: MaterialErrorPolicy,
    quantity: Quantity,
    actual: Array,
    margin: Array | float = 0,
    accessor: str = "",
) -> Comparison:
    return replace(compare_value(quantity, actual, policy.reference, policy, margin), accessor=accessor)


def read_printed_value(
    evaluation: CaseEvaluation, quantity: Quantity, accessor: str = SUMMARY
) -> tuple[Array, Array | float]:
    """Return the value of the default call, clipped to what `accessor` prints, and the printed margin.

    Raises SubjectError if both calls do.
    """
    printed = evaluation.select_accessor(accessor)
    try:
        rounded = printed.get_actual(quantity)
    except SubjectError:  # summary() raises on some fits whose numbers can still be read one by one
        return evaluation.get_actual(quantity), 0
    margin = printed.margins.get(quantity.id, 0)
    try:
        unrounded = evaluation.get_actual(quantity)
    except SubjectError:
        return rounded, margin
    clipped = printed.get_nearest_actual(quantity, unrounded)
    return np.where(np.isinf(unrounded) & np.isnan(rounded), unrounded, clipped), margin


def find_summary_error(evaluation: CaseEvaluation) -> SubjectError | None:
    try:
        evaluation.select_accessor(SUMMARY).read_array("lmm.nobs" if evaluation.case.random else "lm.nobs")
    except SubjectError as error:
        return error
    return None


def compare_summary(evaluation: CaseEvaluation, policy: MaterialErrorPolicy) -> Iterator[Comparison]:
    """Yield a comparison for each quantity of the summary that applies and does not raise."""
    for id, quantity in evaluation.reference.quantities.items():
        accessors = [name for name in evaluation.list_accessors(id) if name in PRINTED_ACCESSORS]
        if not accessors or not evaluation.reference.applies(quantity):
            continue
        try:
            actual, margin = read_printed_value(evaluation, quantity, accessors[0])
        except SubjectError, UnsupportedCaseError:
            continue
        if accessors[0] == SUMMARY or np.any(margin):  # a note that was not printed has no margin
            yield compare_materially(policy, quantity, actual, margin)


def compare_accessors(
    evaluation: CaseEvaluation, policy: MaterialErrorPolicy, quantity: Quantity
) -> Comparison:
    """Compare every call for `quantity` in full precision, and return the first mismatch if there is one.

    Raises SubjectError or UnsupportedCaseError if a call does.
    """
    default = evaluation.get_actual(quantity)
    comparisons = [compare_materially(policy, quantity, default)]
    for accessor in evaluation.list_accessors(quantity.id):
        if accessor in PRINTED_ACCESSORS:
            actual, _ = read_printed_value(evaluation, quantity, accessor)
        else:
            actual = evaluation.select_accessor(accessor).get_actual(quantity)
        if not np.array_equal(actual, default, equal_nan=True):
            comparisons.append(compare_materially(policy, quantity, actual, accessor=accessor))
    return next((comparison for comparison in comparisons if comparison.has_mismatch), comparisons[0])


def is_wrong_outside_summary(evaluation: CaseEvaluation, quantity: Quantity, is_printed: bool) -> bool:
    """Whether a call for `quantity` raises, or has an error beyond both rounding and MATERIAL_RTOL.

    If `is_printed`, the value of the default call was already compared as part of the summary.
    """
    accessors = [name for name in evaluation.list_accessors(quantity.id) if name not in PRINTED_ACCESSORS]
    for accessor in ("", *accessors):
        selected = evaluation.select_accessor(accessor)
        try:
            selected.get_actual(quantity)
        except UnsupportedCaseError:
            continue
        except SubjectError as error:
            return not is_raised_on_undefined_value(evaluation, quantity, error)
        if accessor or not is_printed:
            comparison = selected.compare(quantity)
            if (comparison.error[comparison.mismatched] > MATERIAL_RTOL).any():
                return True
    return False
