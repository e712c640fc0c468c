"""Decides whether a known defect explains a failed outcome, and whether that verifies the value."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from parity_tests.core.model import Case, InputError, Outcome, Quantity, Verdict
from parity_tests.harness.comparison.diagnosis import can_evaluate
from parity_tests.harness.comparison.engine import MAX_CONCLUSIVE_RTOL, Comparison, compute_relative_error
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError
from parity_tests.harness.comparison.outcomes import get_primary_quantity
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.defects.defect import Defect
from parity_tests.harness.defects.registry import get_installed_defects
from parity_tests.harness.quantities import select_quantities
from parity_tests.harness.subjects.base import Known


class DefectMatch(NamedTuple):
    defects: tuple[Defect, ...]
    is_verified: bool  # False if the defects would equally explain a very different value
    rtol: float = np.inf  # around the defects' prediction, at the entry with the largest error


def match_known_defect(
    evaluation: CaseEvaluation, quantity: Quantity, comparison: Comparison | None, outcome: Outcome
) -> Outcome | None:
    """Return `outcome` as a known defect explains it, or None. `comparison` is None if the subject raised."""
    for index, known in enumerate(evaluation.subject.known):
        is_within_bound = known.max_gap is None or outcome.largest_gap <= known.max_gap
        if (
            quantity.id in select_quantities(known.quantities)
            and is_within_bound
            and applies_to(known, evaluation.case)
        ):
            diagnosis = known.reason if comparison else f"{known.reason} (it {outcome.diagnosis})"
            return replace(outcome, verdict=Verdict.KNOWN, diagnosis=diagnosis, known=index)
    match = match_value(evaluation, comparison) if comparison else match_exception(evaluation, quantity)
    if not match:
        return None
    titles = "; ".join(defect.title for defect in match.defects)
    return replace(
        outcome,
        verdict=Verdict.KNOWN if match.is_verified else Verdict.INCONCLUSIVE,
        diagnosis=titles if match.is_verified else f"wrong by an unverified amount: {titles}",
        defects=tuple(defect.id for defect in match.defects),
    )


def applies_to(known: Known, case: Case) -> bool:
    try:
        return bool(known.when(case.copy()))
    except Exception as error:
        raise InputError(f"the `when` of the known defect {known.reason!r} raised {error!r}") from error


def find_present_defects(evaluation: CaseEvaluation, ids: set[str]) -> list[Defect]:
    """Return the library's defects that affect one of `ids`, and whose condition holds."""
    defects = get_installed_defects(evaluation.subject.library)
    return [defect for defect in defects if defect.affects & ids and defect.condition(evaluation)]


def match_exception(evaluation: CaseEvaluation, quantity: Quantity) -> DefectMatch | None:
    ids = {quantity.id}
    if evaluation.accessor:  # summary() computes many values, so it can raise for any defect in the fit
        ids.add(get_primary_quantity(evaluation).id)
    try:
        evaluation.get_actual(quantity)
    except SubjectError as error:
        for defect in find_present_defects(evaluation, ids):
            bound = (
                defect.error_bound(evaluation, quantity, evaluation.reference)
                if defect.error_bound
                else np.inf
            )
            if isinstance(error.__cause__, defect.raises) and np.isinf(bound).any():
                return DefectMatch((defect,), is_verified=True)
    return None


def match_value(evaluation: CaseEvaluation, original: Comparison) -> DefectMatch | None:
    """Return the defects that explain the mismatch in `original`.

    A verified match is preferred, then the fewest defects, and then the narrowest tolerance.
    """
    present = find_present_defects(evaluation, {original.quantity.id})
    candidates = [defect for defect in present if defect.overrides or defect.error_bound]
    unverified = None
    for size in range(1, len(candidates) + 1):
        matches = [match_defects(evaluation, original, subset) for subset in combinations(candidates, size)]
        best = min(filter(None, matches), key=lambda m: (not m.is_verified, m.rtol), default=None)
        if best and best.is_verified:
            return best
        unverified = unverified or best
    return unverified


def match_defects(
    evaluation: CaseEvaluation, original: Comparison, defects: tuple[Defect, ...]
) -> DefectMatch | None:
    """Return the match if `defects` together predict every entry that `original` compares."""
    quantity, reference = original.quantity, apply_defects(evaluation, defects)
    if not can_evaluate(reference, quantity):
        return None
    bounds = [defect.error_bound(evaluation, quantity, reference) for defect in defects if defect.error_bound]
    # The largest bound applies, not their sum: defects that share a bound would otherwise double it.
    comparison = evaluation.compare(quantity, reference, reduce(np.maximum, bounds, np.zeros(())))
    if (comparison.mismatched & original.defined).any():
        return None
    rtol = float(comparison.rtol[original.worst_index])
    return DefectMatch(defects, is_prediction_verified(comparison, original), rtol)


def apply_defects(evaluation: CaseEvaluation, defects: Sequence[Defect]) -> Reference:
    """Return the reference with the wrong formulas of `defects`."""
    by_id = {defect.id: defect.overrides(evaluation) for defect in defects if defect.overrides}
    if not by_id:
        return evaluation.reference
    overrides = {
        descriptor: formula for formulas in by_id.values() for descriptor, formula in formulas.items()
    }
    return evaluation.reference.with_overrides((evaluation.accessor, *by_id), overrides)


def is_prediction_verified(comparison: Comparison, original: Comparison) -> bool:
    """Whether `comparison`, made against a defect's prediction, would reject a very different value."""
    is_finite = np.isfinite(comparison.actual)
    if (original.defined & (is_finite != comparison.defined)).any():  # only one side has a number
        return False
    mask = original.defined & is_finite
    rtol = comparison.rtol[mask]
    if (rtol <= MAX_CONCLUSIVE_RTOL).all():
        return True
    value, scale = comparison.expected.value, comparison.expected.scale
    doubling_error = compute_relative_error(comparison.quantity, 2 * value, value, scale)[mask]
    # Twice a value within rtol is within 2 rtol of twice the prediction, so it is rejected beyond 3 rtol.
    return bool((rtol < 1).all() and (doubling_error > 3 * rtol).any())
