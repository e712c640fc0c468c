"""Formatting that the plain-text reports share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from parity_tests.core.model import Outcome, Verdict
from parity_tests.core.text import escape_control_characters, wrap_text

MAX_ROWS = 12  # of a list or a table, before it is truncated


def format_table(rows: Iterable[Sequence[Any]], left: int = 1, indent: str = "") -> list[str]:
    """Return `rows` as aligned lines. The first `left` columns are left-aligned."""
    cells = [[escape_control_characters(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    alignments = "<" * left + ">" * len(widths)
    return [
        (indent + "  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, alignments, widths, strict=False))).rstrip()
        for row in cells
    ]


def format_field(label: str, text: object) -> list[str]:
    prefix = f"  {label:<11}"
    return wrap_text(text, prefix, " " * len(prefix))


def format_truncated_list(items: Sequence[str], limit: int) -> str:
    text = ", ".join(items[:limit])
    return f"{text} and {len(items) - limit:,} more" if len(items) > limit else text


def format_number(value: Any, spec: str = ".10g") -> str:
    return "-" if np.isnan(value) else format(value, spec)


def format_value_pair(outcome: Outcome) -> tuple[str, str]:
    """Return the expected and the actual value, with enough digits to distinguish them."""
    spec = ".10g" if outcome.gap > 1e-8 else ".16g"
    return format(outcome.reference, spec), format(outcome.value, spec)


def format_verdict_counts(outcomes: Iterable[Outcome]) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict]) or "none"


def format_precision_note(precision: float) -> list[str]:
    if not precision:
        return []
    return [f"Compared at the stated precision of {precision:g}, not at that of float64."]
