"""A run, and its failures, as plain text."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from parity_tests.core.model import Case, Outcome, Verdict
from parity_tests.core.text import WIDTH, escape_control_characters, format_count
from parity_tests.harness.quantities import CATALOGUE, select_quantities
from parity_tests.harness.run.failures import MAX_REPORTED_CAUSES, Failure, group_by_cause
from parity_tests.harness.run.runner import Run
from parity_tests.harness.subjects.base import Subject
from parity_tests.reports.cases import build_case_table, format_as_python
from parity_tests.reports.terminal import (
    MAX_ROWS,
    format_field,
    format_number,
    format_precision_note,
    format_table,
    format_truncated_list,
    format_value_pair,
    format_verdict_counts,
)


def format_outcome(outcome: Outcome, case: Case) -> list[str]:
    verb = {Verdict.DIFFERS: "differs", Verdict.ERROR: "is an error"}.get(
        outcome.verdict, f"is {outcome.verdict}"
    )
    lines = [
        escape_control_characters(
            f"{outcome.quantity} {verb} on {case.name} (n={len(case.y)}, p={len(case.names)})"
        )
    ]
    lines += format_field("read from", outcome.call)
    if outcome.compared:
        expected, actual = format_value_pair(outcome)
        lines += format_field("reference", f"{expected}  at {outcome.entry}" if outcome.entry else expected)
        lines += format_field(
            "yours", f"{actual}  relative error {outcome.gap:.1e}, tolerance {outcome.allowance:.1e}"
        )
    lines += format_field("digits", outcome.ruling) + format_field(
        "likely" if outcome.compared else "cause", outcome.diagnosis
    )
    return lines


def format_evidence(failure: Failure, subject: Subject) -> list[str]:
    outcome = failure.outcome
    lines = format_outcome(outcome, failure.case)
    for known in subject.known:
        if (
            known.max_gap
            and outcome.quantity in select_quantities(known.quantities)
            and not outcome.largest_gap <= known.max_gap
        ):
            lines += format_field(
                "known", f"{known.reason!r} accepts a relative error of at most {known.max_gap:g}"
            )
    if failure.variances:
        rows = [
            [name, format_number(actual, ".6g"), format_number(expected, ".6g")]
            for name, actual, expected in failure.variances
        ]
        lines += format_table([["variances", "yours", "at the maximum"], *rows], 1, "  ")
    return lines


def format_failure(failure: Failure, subject: Subject, with_data: bool = True) -> list[str]:
    lines, others = format_evidence(failure, subject), failure.quantities[1:]
    if others or failure.cases > 1:
        suffix = f", as do {format_truncated_list(others, MAX_ROWS)}" if others else ""
        lines += format_field("same cause", f"It fails on {format_count(failure.cases, 'case')}{suffix}.")
    lines += [f"  {'repeat':<11}{escape_control_characters(failure.repeat)}"]
    if not with_data:
        return lines
    data = build_case_table(failure.case)
    shown = data.iloc[:MAX_ROWS, :8]
    cells = [[x if isinstance(x, str) else f"{x:.6g}" for x in row] for row in shown.to_numpy(object)]
    lines += ["  data", *format_table([list(shown), *cells], 0, " " * 4)]
    if shown.shape != data.shape:
        lines += ["    ... --save DIR writes all of it as CSV"]
    return lines


def format_drawn_failure(failure: Failure, subject: Subject) -> list[str]:
    """Return the failure with a program that repeats it, since a drawn case has no name to rebuild it."""
    names = "Case, RandomTerm, compare" if failure.case.random else "Case, compare"
    only = f", only={failure.outcome.quantity!r}" if failure.outcome.quantity in CATALOGUE else ""
    first, *rest = format_as_python(failure.case)
    program = ["import numpy as np", f"from parity_tests import {names}"]
    if failure.case.scope.transformation:
        program += ["from parity_tests.core.model import Scope"]
    program += ["", f"case = {first}", *rest]
    program += [f"print(compare(case, {subject.name!r}{only}))"]
    return [*format_evidence(failure, subject), "  To repeat it:", "", *program]


def format_stopped_run(subject: str, case: str, cause: str, repeat: str) -> list[str]:
    """Return the report of a run that ended in a timeout or a crash."""
    where = f"on the case {case}" if case else "before the first case"
    lines = [
        f"{subject} {cause}, {where}.",
        f"  {'repeat':<11}{repeat}",
        f"Parity does not hold for {subject}.",
    ]
    return list(map(escape_control_characters, lines))


def format_quantity_table(result: Run) -> list[str]:
    outcomes = defaultdict(list)
    for outcome in result.outcomes:
        outcomes[outcome.quantity].append(outcome)
    verdicts = [v for v in Verdict if v is Verdict.AGREES or any(o.verdict is v for o in result.outcomes)]
    rows: list[list[object]] = [["quantity", "compared", *verdicts, "worst error"]]
    for id in dict.fromkeys([*(id for id in CATALOGUE if id in outcomes), *outcomes]):
        counts = Counter(outcome.verdict for outcome in outcomes[id])
        errors = [o.gap for o in outcomes[id] if o.verdict in (Verdict.AGREES, Verdict.DIFFERS)]
        worst = format_number(max(errors, default=np.nan), ".0e")
        rows.append([id, len(outcomes[id]), *(counts[v] or "." for v in verdicts), worst])
    return [
        *format_table(rows),
        "The worst error is relative, and leaves out known and inconclusive outcomes.",
    ]


def format_defect_table(result: Run) -> list[str]:
    entries = [entry for entry in result.defect_summaries if entry.outcomes]
    if not entries:
        return []
    rows = [["outcomes", "unverified", "NaN or raised", "largest error"]]
    for entry in entries:
        row_counts = (entry.outcomes, entry.unverified, entry.without_value)
        rows.append(
            [
                *(f"{count:,}" if count else "." for count in row_counts),
                format_number(entry.largest_gap, ".1e"),
            ]
        )
    names = ["known defect", *(e.name + (f" (max_gap {e.max_gap:g})" if e.max_gap else "") for e in entries)]
    return [
        "",
        *(
            f"{line}  {escape_control_characters(name)}"
            for line, name in zip(format_table(rows, 0), names, strict=True)
        ),
    ]


def format_unmatched_defects(result: Run) -> list[str]:
    stale = [entry for entry in result.defect_summaries if not entry.outcomes and result.complete]
    return [
        escape_control_characters(f"This known defect matched nothing, and may have been fixed: {e.name}")
        for e in stale
    ]


def format_undecided_features(result: Run) -> list[str]:
    return [
        escape_control_characters(f"Never decided: the declared feature {feature} ({reason}).")
        for feature, reason in result.undecided_features.items()
    ]


def format_nothing_verified(result: Run) -> list[str]:
    lines = ["No value was verified."]
    if known := next((o for o in result.outcomes if o.verdict is Verdict.KNOWN), None):
        lines += [
            escape_control_characters(f"A known defect is no evidence of a correct value: {known.diagnosis}.")
        ]
    if result.missing_features and not result.complete:
        needed = ", ".join(f'"{feature}"' for feature in sorted(result.missing_features))
        lines += [f"The case needs features that the subject does not declare: supports({needed})."]
    return lines


def format_run(result: Run, shown: Sequence[Failure]) -> list[str]:
    lines = [*format_quantity_table(result), *format_defect_table(result), *format_unmatched_defects(result)]
    subject = result.subject
    cases = [failure.case.name for failure in shown]
    for i, failure in enumerate(shown):
        lines += ["", *format_failure(failure, subject, with_data=cases[i] not in cases[:i])]
    if further := group_by_cause(result.outcomes)[MAX_REPORTED_CAUSES:]:
        ids = ", ".join(dict.fromkeys(escape_control_characters(group[0].quantity) for group in further))
        lines += [
            "",
            *textwrap.wrap(f"Failures with other causes, which --only will show, begin with: {ids}.", WIDTH),
        ]
    lines += ["", *format_precision_note(subject.precision)]
    if result.unexercised_features and result.complete:
        lines += textwrap.wrap(f"Features not exercised: {', '.join(result.unexercised_features)}.", WIDTH)
    if result.complete and (unsupported_count := result.unsupported_counts.total()):
        lines += [f"{unsupported_count:,} of the planned cases are unsupported, and could not be replaced."]
    for id in result.undecided_ids:
        reason = next(outcome.diagnosis for outcome in result.outcomes if outcome.quantity == id)
        lines += [escape_control_characters(f"Never decided: {id} ({reason}).")]
    lines += format_undecided_features(result)
    if not result.has_verified_value:
        lines += format_nothing_verified(result)
    values = sum(outcome.compared for outcome in result.outcomes)
    work = f"{format_count(values, 'value')} compared on {format_count(result.cases, 'case')}"
    lines += [f"{work}. Outcomes: {format_verdict_counts(result.outcomes)}."]
    if unverified := sum(map(result.is_unverified_defect, result.outcomes)):
        share = unverified / len(result.outcomes)
        lines += [
            f"Unverified: {format_count(unverified, 'outcome')} ({share:.1%}) of defects with no error bound."
        ]
    conclusion = "holds" if result.passed else "does not hold"
    return [*lines, f"Parity {conclusion} for {escape_control_characters(subject.name)}."]
