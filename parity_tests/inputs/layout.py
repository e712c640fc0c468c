"""Locate the header in a text file or a worksheet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mode

import pandas as pd

from parity_tests.inputs.cells import is_number

SAMPLE_ROW_COUNT = 200  # leading rows that are used to detect the layout
EMPTY_CELLS = ["", "NA"]


@dataclass(frozen=True)
class Grid:
    """A table that is split into cells, before type inference."""

    names: list[str]
    cells: pd.DataFrame  # columns are numbered. They hold text, or floats that are unambiguous
    note: str  # how the file was read
    default_decimal: str = "."  # the usual decimal separator for the file's delimiter
    known_decimals: set[str] = field(default_factory=set)  # of the columns that are already floats
    column_errors: dict[str, str] = field(default_factory=dict)


def has_number(row: Sequence[str]) -> bool:
    return any(is_number(cell.strip()) for cell in row)


def count_filled(row: Sequence[str]) -> int:
    return sum(cell.strip() not in EMPTY_CELLS for cell in row)


def get_modal_width(rows: Sequence[Sequence[str]]) -> int:
    """Return the most common number of cells in a data row."""
    return mode(len(row) for row in reversed([row for row in rows if has_number(row)] or rows))


def find_header_index(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the fullest row of text above the first full row of data."""
    width, counts = get_modal_width(rows[1:]), list(map(count_filled, rows))
    full_width = [i for i, row in enumerate(rows) if len(row) == width]
    max_count = max(counts[i] for i in full_width)
    start = next((i for i in full_width if counts[i] == max_count and has_number(rows[i])), len(rows) - 1)
    text_indices = [i for i in range(start) if not has_number(rows[i]) and counts[i] <= width]
    best = max(text_indices, key=lambda i: (counts[i], not rows[i][0].startswith("#")), default=0)
    if counts[best] == 1 < max_count:  # a title, above a header with numeric names: id, 2023, 2024
        index = next((i for i in range(best, start + 1) if counts[i] > max(1, max_count / 2)), best)
        if any(cell.strip() and not is_number(cell.strip()) for cell in rows[index]):
            return index
    return best
