"""Size limits of tables and models."""

from parity_tests.core.model import InputError

MAX_BYTES = 1_000_000_000  # of a file, before and after decompression
MAX_ROWS = 5_000_000
MAX_FIELDS = 10_000  # columns of a table
MAX_CELLS = 100_000_000  # of a table, and of a design matrix
MAX_COLUMNS = 1_000  # of a design matrix
MAX_DEGREE = 20


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES:,} bytes")


def check_shape(row_count: int, column_count: int) -> None:
    if column_count > MAX_FIELDS:
        raise InputError(f"it has {column_count:,} columns; the limit is {MAX_FIELDS:,}")
    if row_count > MAX_ROWS or row_count * column_count > MAX_CELLS:
        raise InputError(f"it is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
