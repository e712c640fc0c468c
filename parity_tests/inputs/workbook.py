"""Split a sheet of an Excel workbook into rows and columns."""

import io
import zipfile
from datetime import datetime
from itertools import chain

import pandas as pd
lazy import openpyxl

from parity_tests.core.model import InputError
from parity_tests.inputs import layout, limits
from parity_tests.inputs.cells import format_label, format_values, normalize_text, quote_text

SUFFIXES = (".xlsx", ".xlsm", ".xls")
type Cells = dict[int, dict[int, str | float]]  # by row number, then column number; both count from 1


def read_workbook(content: bytes, sheet: str | None, skip_rows: int | None) -> layout.Grid:
    file = io.BytesIO(content)
    if zipfile.is_zipfile(file):
        limits.check_bytes(sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
    with pd.ExcelFile(file) as book:
        sheets = [str(name) for name in book.sheet_names]
        if sheet is None:
            sheet = next((name for name in sheets if _has_table(book, name)), sheets[0])
        if sheet not in sheets:
            names = format_values(sheets, 10)
            raise InputError(f"there is no sheet {quote_text(sheet)}; the sheets are {names}")
        cells = _read_cells(book, sheet)
    rows = _build_frame({number: row for number, row in cells.items() if number > (skip_rows or 0)})
    if len(rows) < 2:
        raise InputError(f"the sheet {quote_text(sheet)} has no rows below a header")
    head = rows.head(layout.SAMPLE_ROW_COUNT).map(format_label).to_numpy().tolist()
    index = layout.find_header_index(head) if skip_rows is None else 0
    note = f"The sheet {quote_text(sheet)} was read, with the header in row {rows.index[index]}."
    if others := [name for name in sheets if name != sheet]:
        note += f" For another ({format_values(others)}), pass --sheet."
    errors = _find_uncached_formulas(content, sheet, cells, rows.index[index]) if _is_xlsx(book) else {}
    column_errors = {name: errors[j] for j, name in zip(rows, head[index], strict=True) if j in errors}
    data = rows.iloc[index + 1 :].set_axis(range(rows.shape[1]), axis=1)
    return layout.Grid(head[index], data, note, column_errors=column_errors)


def _is_xlsx(book: pd.ExcelFile) -> bool:
    return bool(book.engine == "openpyxl")


def _has_table(book: pd.ExcelFile, sheet: str) -> bool:
    """Return whether `sheet` is visible, and most of its leading rows are data."""
    if _is_xlsx(book) and book.book[sheet].sheet_state != "visible":
        return False
    rows = _build_frame(_read_cells(book, sheet, layout.SAMPLE_ROW_COUNT)).map(str).to_numpy().tolist()
    data_row_count = sum(layout.has_number(row) and layout.count_filled(row) > 1 for row in rows)
    return data_row_count > max(2, len(rows) / 2)


def _read_cells(book: pd.ExcelFile, sheet: str, max_row_count: int | None = None) -> Cells:
    """Return the cells that store a value. A cell that has only a style takes no space."""
    if not _is_xlsx(book):
        rows = book.parse(sheet, header=None, dtype=object, na_filter=False, nrows=max_row_count)
        return {i: dict(enumerate(map(_convert_cell, row), 1)) for i, row in enumerate(rows.to_numpy(), 1)}
    cells: Cells = {}
    book.book[sheet].reset_dimensions()  # the declared dimensions include styled cells
    for cell in chain.from_iterable(book.book[sheet].iter_rows(max_row=max_row_count)):
        if cell.value is not None or cell.data_type == "str":  # "str" is a formula that returned ""
            value = "" if cell.value is None else _convert_cell(cell.value)
            cells.setdefault(cell.row, {})[cell.column] = value
    return cells


def _convert_cell(value: object) -> str | float:
    """Return the text that a CSV file would hold. A float stays one, since text can be ambiguous."""
    if isinstance(value, float):
        return "#N/A" if pd.isna(value) else value  # pandas gives NaN for every error cell
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return normalize_text(str(value))


def _build_frame(cells: Cells) -> pd.DataFrame:
    """Return the nonempty rows and columns, labelled by their numbers in the sheet."""
    columns = sorted({j for row in cells.values() for j, value in row.items() if value != ""})
    rows = {i: row for i, row in cells.items() if any(value != "" for value in row.values())}
    limits.check_shape(len(rows) - 1, len(columns))
    return pd.DataFrame([[row.get(j, "") for j in columns] for row in rows.values()], rows, columns, object)


def _find_uncached_formulas(content: bytes, sheet: str, cells: Cells, header_row: int) -> dict[int, str]:
    """Return an error message by column number, for formulas whose result the file does not store."""
    worksheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[sheet]
    worksheet.reset_dimensions()
    formulas = [cell for row in worksheet.iter_rows(header_row + 1) for cell in row if cell.data_type == "f"]
    results = [cells.get(cell.row, {}).get(cell.column) for cell in formulas]
    is_placeholder = set(results) == {"0"}  # XlsxWriter stores 0 for every formula
    return {
        cell.column: f"has a formula with no stored value in cell {cell.coordinate}; "
        "recalculate the workbook in a spreadsheet program and save it"
        for cell, result in zip(reversed(formulas), reversed(results), strict=True)
        if result is None or is_placeholder
    }
