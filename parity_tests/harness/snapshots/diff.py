"""Finds the changes between two snapshots, by comparing each with the reference."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from parity_tests import store
from parity_tests.core.model import InputError, Quantity
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import fixtures
from parity_tests.harness.comparison.engine import Comparison, compute_relative_error
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError
from parity_tests.harness.comparison.oracle import count_correct_digits
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM
from parity_tests.harness.snapshots import snapshot


@dataclass(frozen=True)
class Change:
    case: str
    quantity: str
    kind: str  # fix or regression
    entry: str
    old: float
    new: float
    reference: float
    note: str
    old_digits: float = np.nan  # correct ones in the worst entry, or NaN where there is no value
    new_digits: float = np.nan


type Location = tuple[str, str | None]  # a case, and a quantity or None for all


@dataclass
class Diff:
    subjects: tuple[str, str]
    environments: tuple[Mapping[str, Any], Mapping[str, Any]]
    allow_fixes: bool
    compared: int = 0
    changes: list[Change] = field(default_factory=list)
    only_old: list[Location] = field(default_factory=list)
    only_new: list[Location] = field(default_factory=list)
    not_compared: list[Location] = field(default_factory=list)  # other data, or unknown to this version

    @property
    def passed(self) -> bool:
        return all(change.kind == "fix" and self.allow_fixes for change in self.changes)


def diff_snapshots(old_path: str, new_path: str, allow_fixes: bool = False) -> Diff:
    old, new = snapshot.load_snapshot(old_path), snapshot.load_snapshot(new_path)
    result = Diff((old["subject"], new["subject"]), (old["environment"], new["environment"]), allow_fixes)
    cases = fixtures.load_all_fixtures()
    result.only_old += [(name, None) for name in old["cases"] if name not in new["cases"]]
    result.only_new += [(name, None) for name in new["cases"] if name not in old["cases"]]
    for name in (name for name in old["cases"] if name in new["cases"]):
        records = old["cases"][name], new["cases"][name]
        if name not in cases or {record["hash"] for record in records} != {
            store.compute_case_hash(cases[name])
        }:
            result.not_compared.append((name, None))
            continue
        with suppress_warnings():
            reference = make_reference(cases[name])
            before, after = (
                CaseEvaluation(snapshot.make_replay_subject(side), cases[name], reference)
                for side in (old, new)
            )
            shared_error_kinds = {
                id: kind for id, kind in records[0]["wrong"].items() if records[1]["wrong"].get(id) == kind
            }
            result.changes += find_changes(result, before, after, shared_error_kinds)
    if not result.compared:
        raise InputError(f"{old_path!r} and {new_path!r} have nothing in common that can be compared")
    removed = list(find_removed_values(result.only_old, old, new))
    result.compared += len(removed)
    result.changes += removed
    return result


def find_removed_values(
    only_old: list[Location], old: Mapping[str, Any], new: Mapping[str, Any]
) -> Iterator[Change]:
    """Yield a regression for each value that the new snapshot requested, and only the old one has."""
    if "asked" in new:
        cases, ids = new["asked"]["cases"], new["asked"]["quantities"]
    elif "asked" in old:  # the new file is from lmparity 0.1, which did not record what it requested
        cases, ids = new["cases"], {id for record in new["cases"].values() for id in record["values"]}
    else:
        cases, ids = old["cases"], CATALOGUE
    for name, location_id in only_old:
        for id, value in old["cases"][name]["values"].items():
            if name in cases and id in ids and location_id in (None, id):
                old_value = float(value.flat[0]) if value.size == 1 else np.nan
                yield Change(name, id, "regression", "", old_value, np.nan, np.nan, "no longer given")


def find_changes(
    result: Diff, before: CaseEvaluation, after: CaseEvaluation, shared_error_kinds: Mapping[str, str]
) -> Iterator[Change]:
    """Yield the changes on one case. `shared_error_kinds` has the ids with one kind of error in both."""
    name = before.case.name
    for id in dict.fromkeys([OPTIMUM.id, *before.values, *after.values]):
        was_offered, is_offered = before.offers(id), after.offers(id)
        if not (was_offered or is_offered):
            continue
        if not (was_offered or before.failure) or not (is_offered or after.failure):
            (result.only_old if was_offered else result.only_new).append((name, id))
        elif id not in CATALOGUE or not before.reference.applies(CATALOGUE[id]):
            result.not_compared.append((name, id))
        else:
            result.compared += 1
            if change := classify_change(
                RecordedValue(before, CATALOGUE[id]),
                RecordedValue(after, CATALOGUE[id]),
                shared_error_kinds.get(id),
            ):
                yield change


class RecordedValue:
    """One quantity in one of the two snapshots."""

    def __init__(self, evaluation: CaseEvaluation, quantity: Quantity) -> None:
        self.evaluation, self.quantity, self.exception = evaluation, quantity, ""
        self.comparison: Comparison | None = None
        try:
            self.comparison = evaluation.compare(quantity)
        except (SubjectError, UnsupportedCaseError) as error:
            self.exception = str(error)

    @property
    def is_correct(self) -> bool:
        return self.comparison is not None and not self.comparison.has_mismatch

    @cached_property
    def digits(self) -> float:
        """The correct digits of the worst entry. NaN if it raised, or is not finite where it should be."""
        comparison = self.comparison
        if not comparison or not np.isfinite(comparison.actual[comparison.defined]).all():
            return np.nan
        return count_correct_digits(
            self.quantity, self.evaluation.reference, comparison.actual, comparison.expected.value
        )

    def get_entry(self, index: tuple[int, ...]) -> float:
        return float(self.comparison.actual[index]) if self.comparison else np.nan


def classify_change(old: RecordedValue, new: RecordedValue, error_kind: str | None) -> Change | None:
    """Return the change, by the table in docs/snapshots.md. Both snapshots share `error_kind`."""
    comparisons = [value.comparison for value in (old, new) if value.comparison]
    if (old.is_correct and new.is_correct) or not comparisons or not comparisons[0].defined.any():
        return None
    had_number, has_number = not np.isnan(old.digits), not np.isnan(new.digits)
    if not has_number and (new.is_correct or not (old.is_correct or had_number)):
        return None
    exceptions = [("before, it", old.exception), ("now it", new.exception)]
    is_fix, note = (
        new.is_correct,
        "; ".join(f"{when} {exception}" for when, exception in exceptions if exception),
    )
    if old.comparison and new.comparison and not (old.is_correct or new.is_correct):
        has_both = had_number and has_number
        if error_kind == "noise" or (has_both and not has_moved(old.comparison, new.comparison, error_kind)):
            return None
        is_fix = has_both and new.comparison.error.max() < old.comparison.error.max()
        note = "wrong both before and now"
    worst = next((comparison for comparison in comparisons if comparison.has_mismatch), comparisons[0])
    index, evaluation = worst.worst_index, old.evaluation
    return Change(
        evaluation.case.name,
        old.quantity.id,
        "fix" if is_fix else "regression",
        evaluation.reference.get_label(old.quantity, index),
        old.get_entry(index),
        new.get_entry(index),
        float(worst.expected.value[index]),
        note,
        old.digits,
        new.digits,
    )


def has_moved(old: Comparison, new: Comparison, error_kind: str | None) -> bool:
    """Whether two wrong values differ from each other by more than the tolerance."""
    if not np.array_equal(old.expected.value, new.expected.value, equal_nan=True):
        # Each snapshot of a mixed model is compared at its own estimates, so only the errors are comparable.
        return not (error_kind == "known" or np.isclose(old.error.max(), new.error.max(), rtol=0.01))
    scale = old.expected.scale
    if not old.quantity.comparator.get_fixed_rtol:  # the rounding error of a wrong value grows with it
        scale = np.fmax(scale, np.abs(old.quantity.comparator.transform(old.actual)))
    distance = compute_relative_error(old.quantity, new.actual, old.actual, scale)
    return bool((distance > old.rtol)[old.defined].any())
