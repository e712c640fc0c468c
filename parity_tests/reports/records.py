"""The JSON output of `run`, `check` and `diff`.

Every key is public (docs/commands.md, docs/match.md) and is written out here, so that renaming a field of a
record does not change the output.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from parity_tests.audit.check import Report
from parity_tests.audit.match import Explanation, Match
from parity_tests.core.model import Outcome, Verdict
from parity_tests.harness.environment import describe_environment
from parity_tests.harness.run.failures import Failure
from parity_tests.harness.run.runner import DefectSummary, Run
from parity_tests.harness.snapshots.diff import Change, Diff
from parity_tests.harness.subjects.base import Subject
from parity_tests.reports import text_match
from parity_tests.store import convert_to_json_types

VERSION = 1
MAX_ENTRIES = 10_000


def format_json(record: dict[str, Any]) -> str:
    return json.dumps(convert_to_json_types({"format_version": VERSION, **record}), allow_nan=False)


def serialize_common_keys(
    subject: Subject, outcomes: Sequence[Outcome], passed: bool, seed: int | None = None
) -> dict[str, Any]:
    return {
        "subject": subject.name,
        "precision": subject.precision or None,
        "passed": passed,
        "counts": {verdict.value: sum(o.verdict is verdict for o in outcomes) for verdict in Verdict},
        "environment": describe_environment(subject, seed),
    }


def serialize_run(result: Run, failures: Sequence[Failure], seed: int) -> dict[str, Any]:
    return serialize_common_keys(result.subject, result.outcomes, result.passed, seed) | {
        "cases": result.cases,
        "undecided": result.undecided_ids,
        "undecided_features": list(result.undecided_features),
        "features_not_exercised": result.unexercised_features,
        "known_defects": [serialize_known_defect(defect) for defect in result.defect_summaries],
        "smallest_failures": [serialize_failure(failure) for failure in failures],
        "outcomes": [
            serialize_outcome(outcome) for outcome in result.outcomes if outcome.verdict is not Verdict.AGREES
        ],
        "stopped": None,
    }


def serialize_stopped_run(subject: str, case: str, cause: str, repeat: str, seed: int) -> dict[str, Any]:
    """Serialize a run that timed out or crashed. It has the keys of any run, and no outcomes."""
    empty_run = Run(Subject(lambda case: {}, subject))
    return serialize_run(empty_run, [], seed) | {
        "stopped": {"case": case or None, "cause": cause, "repeat": repeat}
    }


def serialize_check(report: Report, matches: Sequence[Match] = ()) -> dict[str, Any]:
    values = ((id, report.reference(id)) for id in report.quantities)
    return serialize_common_keys(report.evaluation.subject, report.outcomes, report.passed) | {
        "grade": report.grade,
        "headline": report.headline,
        "model": ", ".join(report.model),
        "details": report.details,
        "causes": report.causes,
        "mend": {"advice": report.mend.advice, "code": report.mend.code} if report.mend else None,
        "remarks": report.remarks,
        "warnings": report.warnings,
        "table": {name: values for name, (values, _) in report.get_table_columns().items()},
        "columns": report.case.names,
        "rows": len(report.case.y),
        "rows_dropped": report.dropped,
        "notes": report.notes,
        "matches": [serialize_match(match) for match in matches],
        "outcomes": [serialize_outcome(outcome) for outcome in report.outcomes],
        "reference": {id: value for id, value in values if value.size <= MAX_ENTRIES},
    }


def serialize_diff(result: Diff) -> dict[str, Any]:
    return {
        "passed": result.passed,
        "subjects": dict(zip(("old", "new"), result.subjects, strict=True)),
        "compared": result.compared,
        "counts": {
            kind: sum(change.kind == kind for change in result.changes) for kind in ("fix", "regression")
        },
        "environment": dict(zip(("old", "new"), result.environments, strict=True)),
        "changes": [serialize_change(change) for change in result.changes],
        "only_old": serialize_uncompared(result.only_old),
        "only_new": serialize_uncompared(result.only_new),
        "not_compared": serialize_uncompared(result.not_compared),
    }


def serialize_outcome(outcome: Outcome) -> dict[str, object]:
    return {
        "case": outcome.case,
        "quantity": outcome.quantity,
        "verdict": outcome.verdict.value,
        "gap": outcome.gap,
        "allowance": outcome.allowance,
        "diagnosis": outcome.diagnosis,
        "entry": outcome.entry,
        "reference": outcome.reference,
        "value": outcome.value,
        "compared": outcome.compared,
        "ruling": outcome.ruling,
        "digits": outcome.digits,
        "defects": outcome.defects,
        "mistakes": outcome.mistakes,
        "call": outcome.call,
        "known": outcome.known,
        "largest_gap": outcome.largest_gap,
        "offered": outcome.offered,
    }


def serialize_failure(failure: Failure) -> dict[str, object]:
    return serialize_outcome(failure.outcome) | {
        "repeat": failure.repeat,
        "quantities": failure.quantities,
        "cases": failure.cases,
    }


def serialize_known_defect(defect: DefectSummary) -> dict[str, object]:
    return {
        "name": defect.name,
        "outcomes": defect.outcomes,
        "unverified": defect.unverified,
        "without_value": defect.without_value,
        "largest_gap": defect.largest_gap,
        "max_gap": defect.max_gap,
    }


def serialize_match(match: Match) -> dict[str, object]:
    return {
        "claim": match.claim.text,
        "quantity": match.quantity,
        "entry": match.entry,
        "value": match.value,
        "too_few_digits": match.too_few_digits,
        "error": match.error,
        "explanations": [serialize_explanation(explanation) for explanation in match.explanations],
        "nearest": [serialize_explanation(explanation) for explanation in match.nearest],
    }


def serialize_explanation(explanation: Explanation) -> dict[str, object]:
    users = dict.fromkeys(user for reason in explanation.reasons for user in reason.users)
    return {
        "kind": explanation.kind,
        "ids": [reason.id for reason in explanation.reasons],
        "text": text_match.describe_explanation(explanation),
        "value": explanation.value,
        "entry": explanation.entry,
        "to_the_digit": explanation.to_the_digit,
        "used_by": [
            {"program": user.program, "evidence": user.evidence, "source": user.source} for user in users
        ],
        "call": explanation.call,
    }


def serialize_change(change: Change) -> dict[str, object]:
    return {
        "case": change.case,
        "quantity": change.quantity,
        "kind": change.kind,
        "entry": change.entry,
        "old": change.old,
        "new": change.new,
        "reference": change.reference,
        "note": change.note,
        "old_digits": change.old_digits,
        "new_digits": change.new_digits,
    }


def serialize_uncompared(entries: Iterable[tuple[str, str | None]]) -> list[dict[str, object]]:
    return [{"case": case_name, "quantity": quantity_id} for case_name, quantity_id in entries]
