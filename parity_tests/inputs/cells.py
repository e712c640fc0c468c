"""Parse and format the text of one cell."""

import re
from collections.abc import Sequence
from unicodedata import normalize

OTHER_SEPARATOR = {".": ",", ",": "."}
SPACES = " '’\xa0\u2009\u202f"  # and apostrophes: they separate thousands, but never decimals
GROUPED_NUMBER = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}{SPACES}])\d{{3}}(?:\1\d{{3}})*(?:[{decimal}]\d*)?")
    for decimal, other in OTHER_SEPARATOR.items()
}


def normalize_text(cell: str) -> str:
    return normalize("NFC", cell.strip())


def parse_number(cell: str, decimal: str) -> float:
    """Return the float nearest to `cell`. Raises ValueError for other text, including Python's 1_0."""
    if cell.isdecimal():  # fast path for integer ids
        return float(cell)
    cell = cell.replace("−", "-")
    if grouped := GROUPED_NUMBER[decimal].fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    if "_" in cell or OTHER_SEPARATOR[decimal] in cell:
        raise ValueError(cell)
    return float(cell.replace(decimal, "."))


def is_number(cell: str, decimals: str = ".,") -> bool:
    """Return whether `cell` parses with one of the decimal separators in `decimals`."""
    for decimal in decimals:
        try:
            parse_number(cell, decimal)
        except ValueError:
            continue
        return True
    return False


def format_label(value: object) -> str:
    """Return the level name of a typed value: 2, not 2.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def quote_text(value: object) -> str:
    """Quote, escape and truncate `value` for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def format_values(values: Sequence[object], max_count: int = 4) -> str:
    text = ", ".join(map(quote_text, values[:max_count]))
    return f"{text} and {len(values) - max_count:,} more" if len(values) > max_count else text
