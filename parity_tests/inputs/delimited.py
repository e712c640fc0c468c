"""Split delimited text into rows and columns, with no cell shifted, merged or rounded."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

import numpy as np
import pandas as pd
from packaging.version import Version

from parity_tests.core.model import InputError
from parity_tests.inputs import layout, limits
from parity_tests.inputs.cells import is_number, normalize_text, quote_text
from parity_tests.inputs.columns import MAX_LABEL_COUNT, QUOTED_NA
from parity_tests.inputs.files import BINARY_FILE_HINT
from parity_tests.inputs.layout import SAMPLE_ROW_COUNT, Grid

DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# From 3.1 on, pandas reads every number to the last bit without being asked.
ROUND_TRIP_OPTIONS = {"float_precision": "round_trip"} if Version(pd.__version__) < Version("3.1") else {}


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]  # row names get the name ""
    width: int  # cells in a row of data
    sample_rows: list[list[str]]  # the first rows of data


def read_text(text: str, encoding: str, decimal: str | None, skip_rows: int | None) -> Grid:
    text = text.removeprefix("\ufeff")
    file = _open_text(text)
    declared = re.match(r'"?sep=(.)"?(?:\1*)\r?$', file.readline(), re.IGNORECASE)  # Excel's first line
    skip = max(skip_rows or 0, bool(declared))
    delimiter = declared[1] if declared else _detect_delimiter(file, skip)
    header = _find_header(file, skip, delimiter, search=skip_rows is None)
    is_nonempty = _validate_rows(file, header, delimiter)
    if '"NA"' in text and _has_unquoted_numbers(file, header, delimiter):
        file = _open_text(_escape_quoted_na(text, delimiter))
    guessed_decimal = decimal or _guess_decimal(header.sample_rows)

    def read_columns(columns: Sequence[int], dtype: type | None = None) -> pd.DataFrame:
        return pd.read_csv(
            _seek_line(file, header.line), sep=delimiter, decimal=guessed_decimal, names=range(header.width),
            usecols=columns, dtype=dtype, skipinitialspace=True, skip_blank_lines=False,
            keep_default_na=False, na_values=layout.EMPTY_CELLS, **ROUND_TRIP_OPTIONS,
        )  # fmt: skip

    # Text preserves the spelling of labels, but takes too much memory for continuous columns.
    cells = read_columns(range(len(header.names)))
    floats = cells.head(2 * MAX_LABEL_COUNT).select_dtypes(float)
    continuous = {j for j in floats if _is_continuous(floats[j])}
    for j, column in read_columns([j for j in cells if j not in continuous], object).items():
        cells[j] = column
    note = (
        f"The file was read as {encoding} text, with {DELIMITER_NAMES.get(delimiter, quote_text(delimiter))} "
        f"between cells and the header on line {header.line}."
    )
    known_decimals = {guessed_decimal} if continuous else set()
    return Grid(header.names, cells.loc[is_nonempty], note, "," if delimiter == ";" else ".", known_decimals)


def _open_text(text: str) -> TextIO:
    """Return `text` as a stream. StringIO would use four bytes per character."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")


def _seek_line(file: TextIO, lines: int) -> TextIO:
    file.seek(0)
    for _ in range(lines):
        file.readline()
    return file


def _detect_delimiter(file: TextIO, skip: int) -> str:
    """Return the delimiter that splits the most leading lines into the same number of cells."""
    lines = list(islice(filter(str.strip, _seek_line(file, skip)), SAMPLE_ROW_COUNT))

    def count_consistent_rows(delimiter: str) -> int:
        rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)
        return max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)

    # With one column, or with spaces between them, commas that only ever stand between digits are decimal.
    has_commas = "," in "".join(lines[:1]) or any(re.search(r"(?<!\d),|,(?!\d)", line) for line in lines)
    best = max("\t;|," if has_commas else "\t;|", key=count_consistent_rows)
    return " " if count_consistent_rows(best) < 2 <= count_consistent_rows(" ") else best


def _iterate_rows(file: TextIO, skip: int, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's last line number and its cells. An empty row has no cells."""
    reader = csv.reader(_seek_line(file, skip), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = skip
    try:
        for cells in reader:
            line, text = skip + reader.line_num, "".join(cells).strip()
            if "\0" in text:
                raise InputError(f"line {line} holds a zero byte; {BINARY_FILE_HINT}")
            yield line, cells if text else []
    except csv.Error as error:
        raise InputError(f"check the quotation marks from line {line + 1} on: {error}") from None


def _find_header(file: TextIO, skip: int, delimiter: str, search: bool) -> Header:
    nonempty_rows = (row for row in _iterate_rows(file, skip, delimiter, strict=False) if row[1])
    if not (head := dict(islice(nonempty_rows, SAMPLE_ROW_COUNT))):
        raise InputError("it is empty")
    lines, rows = list(head), list(head.values())
    index = layout.find_header_index(rows) if search and len(rows) > 1 else 0
    names, sample_rows = [normalize_text(name) for name in rows[index]], rows[index + 1 :]
    if not sample_rows:
        raise InputError(f"no rows follow {quote_text(delimiter.join(names))}")
    line, next_line, width = lines[index], lines[index + 1], layout.get_modal_width(sample_rows)
    limits.check_shape(1, width)
    in_quotes = all(_seek_line(file, n - 1).read(1) == '"' for n in (line, next_line))
    if len(names) == width - 1 and in_quotes and any(cells[-1] for cells in sample_rows):
        return Header(line, ["", *names], width, sample_rows)  # R's write.table has no name for row names
    if layout.count_filled(names) == 1 < width != len(names):
        raise InputError(
            f"line {line}, {quote_text(delimiter.join(names))}, does not name all the columns; "
            f"if the header is line {next_line}, pass --skip-rows {next_line - 1}"
        )
    return Header(line, names if any(names[width:]) else names[:width], width, sample_rows)


def _validate_rows(file: TextIO, header: Header, delimiter: str) -> list[bool]:
    """Return whether each row is nonempty. Rejects rows that pandas would pad, shift or merge."""
    is_nonempty, name_count, width, start = list[bool](), len(header.names), header.width, header.line + 1
    for line, cells in _iterate_rows(file, header.line, delimiter, strict=True):
        if line > start:
            _reject_merged_rows(delimiter.join(cells).splitlines()[1:], delimiter, width, start)
        if cells and (len(cells) != width or name_count > width or "".join(cells[name_count:]).strip()):
            cause = f"the header has {name_count}" if len(cells) != name_count else f"other rows have {width}"
            if len(cells) > name_count:
                cause += "; name any column of row names, and quote cells that hold the delimiter"
                cause += ", such as numbers with a decimal comma"
            text = quote_text(delimiter.join(cells))
            raise InputError(f"line {line}, {text}, has {len(cells)} cells, but {cause}")
        is_nonempty.append(bool(cells))
        limits.check_shape(len(is_nonempty), width)
        start = line + 1
    return is_nonempty


def _reject_merged_rows(continuation_lines: list[str], delimiter: str, width: int, start: int) -> None:
    """Reject a multiline cell that holds data rows, as two stray quotation marks (ditto marks) produce."""
    rows = [line.split(delimiter) for line in continuation_lines if line]
    if sum(len(row) == width and layout.has_number(row) for row in rows) > len(rows) / 2:
        raise InputError(
            f"one quoted cell holds {len(rows)} whole row(s); remove the quotation mark on line {start}"
        )


def _has_unquoted_numbers(file: TextIO, header: Header, delimiter: str) -> bool:
    """Return whether only text is quoted, as by R's write.csv, rather than every cell."""
    lines = islice(_seek_line(file, header.line), SAMPLE_ROW_COUNT)
    rows = csv.reader(lines, delimiter=delimiter, quoting=csv.QUOTE_NONE)
    return any(is_number(cell.strip()) for row in rows for cell in row)


def _escape_quoted_na(text: str, delimiter: str) -> str:
    """Rewrite each cell "NA" so that it keeps its quotation marks when it is parsed."""
    inside = rf"[^\r\n{re.escape(delimiter)}]"
    return re.sub(rf'(?<!{inside})"NA"(?!{inside})', f'""{QUOTED_NA}""', text)


def _guess_decimal(rows: list[list[str]]) -> str:
    matches = (re.fullmatch(r"-?\d+([.,])\d+", cell) for row in rows for cell in row)
    counts = Counter(match[1] for match in matches if match)
    return "," if counts[","] > counts["."] else "."


def _is_continuous(x: pd.Series) -> bool:
    """Return whether `x` has too many fractions to be labels, and some that cannot be thousands."""
    fractions = x[x != np.floor(x)].abs().dropna()
    could_be_thousands = fractions.between(1, 1000).all() and (fractions == fractions.round(3)).all()
    return fractions.nunique() > MAX_LABEL_COUNT and not could_be_thousands
