"""Missing-value markers: mask the unambiguous ones, and warn about the others."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from parity_tests.inputs.cells import format_label, format_values, is_number, parse_number, quote_text
from parity_tests.inputs.frames import NUMERIC, get_column_kind, get_distinct_text, is_exact_as_float

# The last two alternatives are spreadsheet errors in any language, such as #DIV/0!, #NAME? and #WERT!.
MARKER = re.compile(r"|\.|N/A|n/a|NaN|nan|NAN|NaT|<NA>|\\N|#N/?[AVD]( N/A)?|#[^\sa-z]{3,}[!?]|Err:5\d\d")
AMBIGUOUS_MARKER = re.compile(
    r"null|none|missing|unknown|refused|don.t know|n\.?[ad]\.?|\.[a-z]|[-–—?.*]+|-?99+", re.IGNORECASE
)
# Numeric codes such as -9, 99, -999.9, 9998 and 888.
SENTINELS = [-9.0] + [
    sign * float(digits)
    for nines in ("9" * count for count in range(2, 10))
    for digits in (nines, f"{nines}.9", f"{nines}.99", nines[1:] + "8", nines[1:] + "7", "8" * len(nines))
    for sign in (1, -1)
]


def mask_markers(column: pd.Series, na_values: Collection[str]) -> tuple[pd.Series, list[str]]:
    """Return `column` with `MARKER` and `na_values` set to missing, and the markers that it held.

    A categorical declares its levels, so only `na_values` apply to it.
    """
    markers: list[str | float] = [parse_number(value, ".") for value in na_values if is_number(value, ".")]
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    for cell in get_distinct_text(column):
        if cell.strip() in na_values or (MARKER.fullmatch(cell.strip()) and not is_categorical):
            markers.append(cell)
    if not markers or column.dtype.kind not in "iufOU":
        return column, []
    is_marker = (column if column.dtype.kind in "iuf" else column.astype(object)).isin(markers)
    if not is_marker.any():
        return column, []
    found = {format_label(cell).strip() for cell in column[is_marker].unique().tolist()}
    if column.dtype.kind in "iu" and not is_exact_as_float(column):  # `mask` would convert it to floats
        column = column.astype(object)
    return column.mask(is_marker), sorted(found - {"", "NA"})


def find_marker_warnings(name: str, column: pd.Series) -> list[str]:
    """Return a warning if `column` holds values that may be missing-value markers."""
    if get_column_kind(column) in NUMERIC:
        suspects = _find_sentinels(column.dropna().to_numpy(float))
    else:
        levels = sorted(get_distinct_text(column))
        suspects = [cell for cell in levels if AMBIGUOUS_MARKER.fullmatch(cell) or MARKER.fullmatch(cell)]
    if not suspects:
        return []
    return [
        f"{quote_text(name)} holds {format_values(suspects)}, which was used as data. "
        "If it means a missing value, pass it to --na-values."
    ]


def _find_sentinels(values: np.ndarray) -> list[str]:
    """Return the `SENTINELS` that are the only negative values, or a whole range away from the others."""
    is_sentinel = np.isin(values, SENTINELS)
    if is_sentinel.all():
        return []
    low, high = values[~is_sentinel].min(), values[~is_sentinel].max()
    return [
        format_label(value)
        for value in np.unique(values[is_sentinel]).tolist()
        if value < 0 <= low or max(low - value, value - high) > high - low
    ]
