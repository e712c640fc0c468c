"""Convert a file or a user's frame to a DataFrame for formulas, with metadata on how it was read."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd

from parity_tests.core.model import InputError
from parity_tests.core.suppression import suppress_warnings
from parity_tests.core.text import escape_control_characters
from parity_tests.inputs import files, frames, limits, typed_files, workbook
from parity_tests.inputs.cells import OTHER_SEPARATOR, SPACES, format_label, parse_number, quote_text
from parity_tests.inputs.columns import NumberFormat, infer_column_types
from parity_tests.inputs.delimited import read_text
from parity_tests.inputs.layout import Grid
from parity_tests.inputs.missing import mask_markers
from parity_tests.inputs.summary_rows import check_summary_rows

INSTALL_HINT = "install lmparity with its files extra, as pip install '.[files]'"
type NaValues = str | float | Iterable[str | float] | None


@dataclass(eq=False)
class TableMetadata:
    """What a DataFrame cannot hold of its source. It is stored in the frame's `attrs`; keys are columns."""

    notes: tuple[str, ...] = ()
    warnings: list[str] = field(default_factory=list)
    decimal: str | None = None  # the value of --decimal
    untyped: bool = False  # the source was text or a sheet, where a header has to be found
    number_formats: dict[str, NumberFormat] = field(default_factory=dict)
    markers: dict[str, list[str]] = field(default_factory=dict)  # that were read as missing
    codes: dict[str, dict[str, float]] = field(default_factory=dict)  # of value labels
    column_errors: dict[str, str] = field(default_factory=dict)  # raised only if the column is used

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies `attrs` at every step


def get_metadata(frame: pd.DataFrame) -> TableMetadata:
    return frame.attrs.get("lmparity") or TableMetadata()


def read_table(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    sheet: str | None = None,
    na_values: NaValues = None,
) -> pd.DataFrame:
    """Read a file by its suffix, or standard input for "-". An option that is None is detected."""
    decimal, path = _resolve_decimal_option(decimal, thousands), os.fspath(path)
    markers = _parse_na_values(na_values)
    if skip_rows is not None and skip_rows not in range(limits.MAX_ROWS + 1):
        raise InputError(f"--skip-rows takes a number from 0 to {limits.MAX_ROWS:,}, not {skip_rows!r}")
    try:
        with suppress_warnings():  # readers warn of styles, extensions and mixed types, which need no action
            return _read_file(path, decimal, encoding, skip_rows, sheet, markers)
    except ImportError as error:
        cause = "it needs zstandard: pip install zstandard" if path.lower().endswith(".zst") else INSTALL_HINT
        raise InputError(f"cannot read {path!r}: {cause}") from error
    except MemoryError:
        raise
    except Exception as error:  # each format's library has its own errors for a corrupt file
        cause = str(getattr(error, "strerror", None) or error).strip()
        if not isinstance(error, InputError) and not getattr(error, "strerror", None):
            cause = f"it is corrupt, or is not what its suffix says ({cause[:200] or type(error).__name__})"
        raise InputError(f"cannot read {path!r}: {escape_control_characters(cause)}") from error


@suppress_warnings()
def read_frame(data: pd.DataFrame | frames.ArrowFrame, na_values: NaValues = None) -> pd.DataFrame:
    """Return a shallow copy of `data` with markers masked. Raises InputError for summary rows."""
    try:
        frame = data.copy(deep=False) if isinstance(data, pd.DataFrame) else frames.convert_arrow_frame(data)
    except ImportError as error:
        raise InputError(f"this kind of frame needs pyarrow: {INSTALL_HINT}") from error
    metadata = replace(get_metadata(frame), markers={})
    _mask_missing(frame, frame.columns, _parse_na_values(na_values), metadata)
    return _attach_metadata(frame, metadata, is_file=False)


def _parse_na_values(na_values: NaValues) -> list[str]:
    if na_values is None:
        return []
    values = (
        [na_values] if isinstance(na_values, str) or not isinstance(na_values, Iterable) else [*na_values]
    )
    if isinstance(na_values, dict) or not all(isinstance(value, str | Real) for value in values):
        raise InputError(f"na_values takes strings or numbers, not {quote_text(na_values)}")
    return [format_label(value).strip() for value in values]


def _resolve_decimal_option(decimal: str | None, thousands: str | None) -> str | None:
    if decimal not in (None, *OTHER_SEPARATOR):
        raise InputError(f"--decimal takes '.' or ',', not {quote_text(decimal)}")
    if thousands not in (None, *OTHER_SEPARATOR, *SPACES):
        raise InputError(f"--thousands takes '.', ',', a space or an apostrophe, not {quote_text(thousands)}")
    if decimal and decimal == thousands:
        raise InputError(f"--decimal and --thousands cannot both be {decimal!r}")
    return decimal or OTHER_SEPARATOR.get(thousands or "")


def _read_file(
    path: str, decimal: str | None, encoding: str | None, skip_rows: int | None, sheet: str | None,
    na_values: list[str],
) -> pd.DataFrame:  # fmt: skip
    content, suffix = files.read_bytes(path)
    if sheet is not None and suffix not in workbook.SUFFIXES:
        raise InputError("--sheet is for an Excel workbook")
    if name := typed_files.FORMATS.get(suffix):
        if decimal or skip_rows or (encoding and name in ("Parquet", "Stata")):
            raise InputError(f"--decimal, --thousands, --encoding and --skip-rows do not apply to {name}")
        frame, value_labels = typed_files.read_typed_file(content, suffix, encoding)
        return _convert_typed_table(frame, value_labels, name, na_values)
    if suffix in workbook.SUFFIXES:
        return _convert_grid(workbook.read_workbook(content, sheet, skip_rows), decimal, na_values)
    text, encoding = files.decode_text(content, encoding)
    del content
    return _convert_grid(read_text(text, encoding, decimal, skip_rows), decimal, na_values)


def _convert_typed_table(
    frame: pd.DataFrame, value_labels: typed_files.ValueLabels, format_name: str, na_values: list[str]
) -> pd.DataFrame:
    limits.check_shape(*frame.shape)
    metadata = TableMetadata((f"The file was read as {format_name} data.",))
    _mask_missing(frame, frame.columns, na_values, metadata)
    for name, labels in value_labels.items():
        kept = {code: label for code, label in labels.items() if label not in na_values}
        column = frame[name].mask(frame[name].isin(labels.keys() - kept.keys()))
        if levels := typed_files.name_levels(column, kept):
            column = pd.Categorical(column.map(levels), list(levels.values()))
            metadata.codes[name] = {label: code for code, label in levels.items()}
        elif column.dtype.kind in "iuf" and column.isin(kept).any():
            note = f"{quote_text(name)} was used as numbers: only some of its values have labels."
            metadata.number_formats[name] = NumberFormat(note=note)
        frame[name] = column
    return _attach_metadata(frame, metadata, is_file=True)


def _convert_grid(grid: Grid, decimal: str | None, na_values: list[str]) -> pd.DataFrame:
    metadata = TableMetadata((grid.note,), decimal=decimal, untyped=True, column_errors=grid.column_errors)
    _mask_missing(grid.cells, grid.names, [*na_values, "NA"], metadata)
    frame, metadata.number_formats = infer_column_types(grid, decimal)
    if na_values:  # again, by value: -999 also matches the text -999,0
        _mask_missing(frame, grid.names, na_values, metadata)
    frame = _attach_metadata(frame, metadata, is_file=True)
    # A first column without a name holds row names.
    kept = [bool(name or (j > 0 and x.notna().any())) for j, (name, x) in enumerate(frame.items())]
    return frame.loc[:, kept]


def _mask_missing(
    frame: pd.DataFrame, names: Iterable[object], na_values: Collection[str], metadata: TableMetadata
) -> None:
    """Mask the markers in `frame` in place, and record them in `metadata`."""
    for j, name in enumerate(names):
        column, markers = mask_markers(frame.iloc[:, j], na_values)
        frame.isetitem(j, column)
        metadata.markers.setdefault(str(name).strip(), []).extend(markers)


def _attach_metadata(frame: pd.DataFrame, metadata: TableMetadata, is_file: bool) -> pd.DataFrame:
    """Check `frame` for summary rows, and store `metadata` in it."""
    columns = []
    for name, column in frame.items():
        with suppress(ValueError, OverflowError):
            if (numbers := parse_numbers(column, metadata.number_formats.get(name))) is not None:
                columns.append(numbers)
    if columns:
        metadata.warnings = check_summary_rows(frame, np.transpose(columns), is_file)
    frame.attrs = {"lmparity": metadata}
    return frame


def parse_numbers(column: pd.Series, number_format: NumberFormat | None) -> np.ndarray | None:
    """Return `column` as floats, or None if it is not numeric. Text is parsed only with a `number_format`."""
    kind = frames.get_column_kind(column)
    if kind == "string" and number_format:
        column = column.map({x: parse_number(x, number_format.decimal) for x in column.dropna().unique()})
    elif kind not in frames.NUMERIC:
        return None
    return column.to_numpy(float, na_value=np.nan)
