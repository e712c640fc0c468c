"""The summary of observed fits and calls as plain text, by call site.

pytest loads this module before the user's code, so it must not import numpy.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from parity_tests.audit.watch.records import (
    CHECKED_STATUSES,
    CallSite,
    FitRecord,
    FitStatus,
    group_by_call_site,
    select_by_status,
    split_fits_and_calls,
)
from parity_tests.core.text import format_count, format_paragraph

MAX_SIMILAR_MESSAGES = 3  # shown per call site, of those that differ only in their numbers

# In the order in which the summary lists them.
STATUS_LABELS: dict[FitStatus, str] = {
    "error": "not checked because lmparity failed",
    "wrong": "wrong",
    "replaced": "replaced by refit()",
    "minor": "with a minor error",
    "correct": "correct",
    "screened": "only screened",
    "skipped": "not sampled",
    "unsupported": "not checked",
}
MESSAGE_PREFIXES: dict[FitStatus, str] = {
    "error": "Internal error, please report it: ",
    "replaced": "Replaced by refit(). ",
    "unsupported": "Not checked: ",
}


def format_call_site(call_site: CallSite) -> str:
    """Name the call, its nearest caller and its outermost caller."""
    prefix = os.getcwd() + os.sep
    first, *callers = [f"{file.removeprefix(prefix)}:{line}" for file, line in call_site]
    return ", from ".join([first, *dict.fromkeys(callers[:1] + callers[-1:])])


def format_totals(records: Sequence[FitRecord], adjective: str = "") -> str:
    """Return a phrase such as "2 wrong fits and 1 wrong call"."""
    groups = zip(split_fits_and_calls(records), ("fit", "call"), strict=True)
    return " and ".join(
        format_count(len(group), f"{adjective} {noun}".strip()) for group, noun in groups if group
    )


def format_counts(records: Sequence[FitRecord]) -> str:
    """Count the fits by status, and then the other calls."""
    return "; ".join(format_status_counts(group) for group in split_fits_and_calls(records) if group)


def format_status_counts(records: Sequence[FitRecord]) -> str:
    counts = Counter(record.status for record in records)
    parts = [f"{counts[status]:,} {label}" for status, label in STATUS_LABELS.items() if counts[status]]
    return f"{format_totals(records)}: {', '.join(parts)}"


def format_messages(records: Sequence[FitRecord]) -> list[str]:
    """Give the messages of one call site, function by function."""
    names = dict.fromkeys(record.call_name for record in records)
    groups = ([record for record in records if record.call_name == name] for name in names)
    return [line for group in groups for line in format_function_messages(group)]


def format_function_messages(records: Sequence[FitRecord]) -> list[str]:
    """Give each distinct message once, the most severe first, with the fits or calls that have it."""
    noun = "Call" if records[0].call_name else "Fit"
    numbers_by_message = defaultdict(list)
    for status in STATUS_LABELS:
        for record in select_by_status(records, status):
            if record.message:
                numbers_by_message[MESSAGE_PREFIXES.get(status, "") + record.message].append(record.number)
            for warning in record.warnings:
                numbers_by_message[f"Warning: {warning}"].append(record.number)
    lines = []
    template_counts: Counter[str] = Counter()
    omitted_count = 0
    for message, numbers in numbers_by_message.items():
        template = re.sub(r"-?\d[\d.,e+-]*", "0", message)
        template_counts[template] += 1
        if template_counts[template] > MAX_SIMILAR_MESSAGES:
            omitted_count += 1
        elif len(numbers) > 1:
            lines += format_paragraph(
                f"{noun} {numbers[0]:,} and {len(numbers) - 1:,} more: {message}", "    "
            )
        elif len(records) > 1:
            lines += format_paragraph(f"{noun} {numbers[0]:,}: {message}", "    ")
        else:
            lines += format_paragraph(message, "    ")
    if omitted_count:
        lines.append(
            f"    Not shown: {format_count(omitted_count, 'message')} like these, with other numbers."
        )
    return lines


def format_summary(records: Sequence[FitRecord], verbose: bool = True) -> list[str]:
    """Unless `verbose`, omit each call site whose fits and calls are all correct and have no message."""
    if not records:
        return ["lmparity saw no fit of a statsmodels model, so nothing was checked."]
    lines = format_paragraph(f"lmparity saw {format_counts(records)}.")
    for call_site, site_records in group_by_call_site(records).items():
        messages = format_messages(site_records)
        if verbose or messages or select_by_status(site_records, "screened", "skipped"):
            lines += format_paragraph(f"{format_call_site(call_site)}  {format_counts(site_records)}", "  ")
            lines += messages
    if select_by_status(records, "screened"):
        lines += format_paragraph(
            "A fit that was only screened meets no condition of a known defect, but its numbers were not "
            "compared with the reference."
        )
    if select_by_status(records, "skipped"):
        lines.append("A call that was not sampled is in a long loop, and its numbers were not checked.")
    if not select_by_status(records, *CHECKED_STATUSES):
        lines.append("Nothing was checked. lmparity checks the fits of OLS, WLS, GLS, GLSAR and MixedLM.")
    if any(not record.call_name for record in select_by_status(records, "wrong")):
        lines.append("For the full report, print parity_tests.check(results) after a wrong fit.")
    return lines


def format_details(records: Sequence[FitRecord]) -> list[str]:
    lines = []
    for call_site, site_records in group_by_call_site(records).items():
        lines += [*format_paragraph(format_call_site(call_site), "  "), *format_messages(site_records)]
    return lines


def format_test_failure(wrong_records: Sequence[FitRecord], marker: str) -> list[str]:
    return [
        f"lmparity found {format_totals(wrong_records, 'wrong')}.",
        *format_details(wrong_records),
        f"If the test is meant to make a wrong fit or call, mark it with @pytest.mark.{marker}.",
    ]


def format_test_error(error_records: Sequence[FitRecord]) -> list[str]:
    return [
        f"lmparity failed to check {format_totals(error_records)}.",
        *format_details(error_records),
    ]


def format_session_notes(
    outside_tests: Sequence[FitRecord], exempt_test_count: int, marker: str
) -> list[str]:
    lines = []
    if wrong_records := select_by_status(outside_tests, "wrong"):
        lines.append(f"The run fails for {format_totals(wrong_records, 'wrong')} made outside any test.")
    if error_count := len(select_by_status(outside_tests, "error")):
        lines.append(f"The run fails for {format_count(error_count, 'internal error')} outside any test.")
    if exempt_test_count:
        lines.append(f"This excludes the fits of {format_count(exempt_test_count, 'test')} marked {marker}.")
    return lines
