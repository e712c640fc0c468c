"""A diff as plain text."""

from collections import Counter, defaultdict

import numpy as np

from parity_tests.core.text import escape_control_characters
from parity_tests.harness.snapshots.diff import Change, Diff
from parity_tests.reports.terminal import format_field, format_number, format_table, format_truncated_list

MAX_LISTED_CASES = 6  # of cases in one list


def format_values(change: Change) -> list[str]:
    """Return the old value, the new one and the reference, with enough digits to distinguish them."""
    numbers = (change.old, change.new, change.reference)
    correct_digits = np.nanmin([change.old_digits, change.new_digits, 16])
    return [format_number(x, f".{int(min(max(correct_digits + 3, 6), 17))}g") for x in numbers]


def compute_digit_change(change: Change) -> float:
    return abs(np.nan_to_num(change.old_digits) - np.nan_to_num(change.new_digits))


def format_changes(result: Diff) -> list[str]:
    """Return a row for each quantity and kind of change, with its largest change. Regressions come first."""
    groups = defaultdict(list)
    for change in sorted(result.changes, key=lambda change: change.kind == "fix"):
        groups[change.kind, change.quantity, change.note].append(change)
    rows, notes = [], []
    for (kind, id, note), changes in groups.items():
        largest = max(changes, key=compute_digit_change)
        digits = f"{format_number(largest.old_digits, '.1f')} -> {format_number(largest.new_digits, '.1f')}"
        location = f"{largest.case}, {largest.entry}" if largest.entry else largest.case
        rows.append([kind, id, location, len(changes), digits, *format_values(largest)])
        notes.append(note)
    header, *lines = format_table(
        [["change", "quantity", "largest on", "cases", "correct digits", "old", "new", "reference"], *rows], 3
    )
    return [
        "",
        header,
        *(
            f"{line}  {escape_control_characters(note)}".rstrip()
            for line, note in zip(lines, notes, strict=True)
        ),
    ]


def format_locations(title: str, items: list[tuple[str, str | None]]) -> list[str]:
    cases = defaultdict(list)
    for name, id in items:
        cases[id or "cases"].append(name)
    lines = ["", title] if items else []
    for id, names in cases.items():
        lines += format_field(
            escape_control_characters(id) + " ", format_truncated_list(names, MAX_LISTED_CASES)
        )
    return lines


def format_diff(result: Diff) -> list[str]:
    old, new = result.environments
    kinds = Counter(change.kind for change in result.changes)
    lines = [
        f"Of {result.compared:,} quantities: fixes {kinds['fix']:,}, regressions {kinds['regression']:,}."
        if kinds
        else f"No change in {result.compared:,} quantities."
    ]
    if len(set(result.subjects)) > 1:
        lines += [
            escape_control_characters(
                "The two files are of different subjects: {} and {}.".format(*result.subjects)
            )
        ]
    lines += [
        escape_control_characters(f"  {key}: {old.get(key)} -> {new.get(key)}")
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    ]
    lines += format_changes(result) if kinds else []
    changed_locations = {(change.case, id) for change in result.changes for id in (change.quantity, None)}
    lines += format_locations(
        "Only in the old file", [item for item in result.only_old if item not in changed_locations]
    )
    lines += format_locations("Only in the new file", result.only_new)
    return lines + format_locations(
        "Not compared (other data, or unknown to this version)", result.not_compared
    )
