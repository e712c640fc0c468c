"""Infer whether a column of text holds numbers, booleans or labels."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from parity_tests.core.model import Array
from parity_tests.inputs import decimal_separator
from parity_tests.inputs.cells import OTHER_SEPARATOR, format_label, parse_number, quote_text
from parity_tests.inputs.frames import get_distinct_text, normalize_column
from parity_tests.inputs.layout import Grid

MAX_LABEL_COUNT = 10_000  # a column with more distinct fractions is continuous, and keeps no labels
QUOTED_NA = '"NA"'  # R's quoted level, such as North America, which is not a missing value
BOOLEANS = {"TRUE": True, "True": True, "true": True, "FALSE": False, "False": False, "false": False}


@dataclass(frozen=True)
class NumberFormat:
    """The text format of a numeric column. The formula decides whether it is used as numbers or labels."""

    decimal: str = "."
    labels: dict[float, str] = field(default_factory=dict)  # original text, such as 02139 for 2139
    ambiguity: str = ""  # why the column cannot be used as numbers
    note: str = ""  # what to report if it is


def infer_column_types(grid: Grid, decimal: str | None) -> tuple[pd.DataFrame, dict[str, NumberFormat]]:
    """Return the typed table, and the format of each numeric column by name.

    Numbers stay text if they collide as floats, like 007 and 7, or if their decimal separator is ambiguous.
    """
    frame, formats = grid.cells.reset_index(drop=True), {}
    columns = {j: normalize_column(column) for j, column in frame.items() if column.dtype != float}
    texts = {j: [cell for cell in get_distinct_text(columns[j]) if cell != QUOTED_NA] for j in columns}
    candidates = {j: decimal_separator.find_candidates(texts[j], decimal or ".,") for j in columns}
    known = grid.known_decimals | {decimals for decimals in candidates.values() if len(decimals) == 1}
    for j, name in enumerate(grid.names):
        if j not in columns:
            formats[name] = _describe_format(name, min(grid.known_decimals), [])
        elif candidates[j]:
            inferred = _infer_format(name, columns[j], texts[j], candidates[j], known, grid.default_decimal)
            frame[j], formats[name] = _convert_numbers(columns[j], inferred)
        else:
            frame[j] = _convert_labels(columns[j])
    return frame.set_axis(grid.names, axis=1), formats


def _convert_labels(column: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(column)
    labels = ["NA" if cell == QUOTED_NA else format_label(cell) for cell in distinct]
    values = [BOOLEANS[label] for label in labels] if set(labels) <= set(BOOLEANS) else labels
    return pd.Series(np.array([*values, None], object)[codes]).infer_objects()


def _infer_format(
    name: str, column: pd.Series, cells: list[str], candidates: str, known: set[str], default: str
) -> NumberFormat:
    """Return the format of a column whose distinct `cells` parse with each separator in `candidates`."""
    if not (separated_cells := decimal_separator.select_separated_cells(cells)):
        return NumberFormat()
    example = separated_cells[0]
    row = column.tolist().index(example) + 1
    location = f"column {quote_text(name)} holds {quote_text(example)} in data row {row}"
    if candidates == "," and default == "." and "." in known:
        advice = "if ',' is the decimal separator, pass --decimal ,"
        return NumberFormat(",", ambiguity=f"{location}, but others have a decimal point; {advice}")
    if len(candidates) == 1:
        return _describe_format(name, candidates, separated_cells)
    separator = example[-4]
    large = format_label(parse_number(example, OTHER_SEPARATOR[separator]))
    small = format_label(parse_number(example, separator))
    if (decimal := decimal_separator.resolve_ambiguity(cells, known, default)) is None:
        advice = f"pass --thousands {separator} for {large}, or --decimal {separator} for {small}"
        return NumberFormat(separator, ambiguity=f"{location}, which can be read two ways; {advice}")
    if decimal in known:
        return _describe_format(name, decimal, separated_cells)
    note = f"In {quote_text(name)}, {quote_text(example)} was read as {small}"
    return NumberFormat(decimal, note=f"{note}; for {large}, pass --thousands {separator} instead.")


def _describe_format(name: str, decimal: str, separated_cells: list[str]) -> NumberFormat:
    note = "Numbers were read with a decimal comma." if decimal == "," else ""
    if grouped := next((cell for cell in separated_cells if OTHER_SEPARATOR[decimal] in cell), None):
        number = format_label(parse_number(grouped, decimal))
        note = f"In {quote_text(name)}, {quote_text(grouped)} was read as {number}."
    return NumberFormat(decimal, note=note)


def _convert_numbers(column: pd.Series, number_format: NumberFormat) -> tuple[Array, NumberFormat]:
    codes, distinct = pd.factorize(column)
    decimal = number_format.decimal
    cells = [cell if isinstance(cell, str) else format_label(cell).replace(".", decimal) for cell in distinct]
    text = np.array([*cells, QUOTED_NA], object)  # the last entry is for code -1, a missing cell
    values = np.array([np.nan if cell == QUOTED_NA else parse_number(cell, decimal) for cell in text])
    present = ~np.isnan(values)
    spellings = {cell.removesuffix(decimal + "0") for cell in text[present]}
    has_collision = len(np.unique(values[present].view(np.int64))) < len(spellings)  # by bits: -0.0 != 0.0
    if has_collision or number_format.ambiguity:
        return np.where(present, text, np.array(None))[codes], number_format
    if len(spellings) <= MAX_LABEL_COUNT:  # reversed, so that the first of 1 and 1.0 names their level
        labels = dict(zip(values[present][::-1], text[present][::-1], strict=True))
        number_format = replace(number_format, labels=labels)
    return values[codes], number_format
