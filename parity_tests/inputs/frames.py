"""Convert and inspect the DataFrames of pandas, polars and Arrow."""

from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from parity_tests.inputs.cells import normalize_text

NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")  # as pandas infers them
TEXT = ("string", "mixed", "mixed-integer")


@runtime_checkable
class ArrowFrame(Protocol):
    """A polars DataFrame or a pyarrow Table."""

    schema: object

    def to_pandas(self, *, integer_object_nulls: bool) -> pd.DataFrame: ...


def convert_arrow_frame(data: ArrowFrame) -> pd.DataFrame:
    frame = convert_small_integers(data.to_pandas(integer_object_nulls=True))
    return frame if getattr(data.schema, "pandas_metadata", None) else sort_categories(frame)


def convert_small_integers(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert columns of Python integers to floats in place, unless long ids would collide."""
    for j, (_, column) in enumerate(frame.items()):
        if column.dtype == object and get_column_kind(column) == "integer" and is_exact_as_float(column):
            frame.isetitem(j, column.astype(float))
    return frame


def is_exact_as_float(integers: pd.Series) -> bool:
    return bool(integers.dropna().abs().max() <= 2**53)


def sort_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Sort the levels of unordered categoricals in place: polars and Arrow store them by first appearance."""
    for j, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            frame.isetitem(j, frame.iloc[:, j].cat.reorder_categories(dtype.categories.sort_values()))
    return frame


def normalize_column(column: pd.Series) -> pd.Series:
    """Strip and normalize the text in `column`, as for a file. Empty strings become missing."""
    if isinstance(column.dtype, pd.ArrowDtype) and hasattr(column.dtype.pyarrow_dtype, "index_type"):
        column = column.array.__arrow_array__().to_pandas()  # Arrow's categorical becomes pandas' own
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = pd.factorize(_normalize_values(column.cat.categories))
        return pd.Series(pd.Categorical.from_codes(np.append(codes, -1)[column.cat.codes], levels))
    if get_column_kind(column) not in TEXT:
        return column
    try:
        codes, distinct = pd.factorize(column)
    except TypeError, NotImplementedError:  # cells such as lists, which are rejected where they are used
        return column
    return pd.Series(np.append(_normalize_values(distinct), np.array([None]))[codes], dtype=object)


def _normalize_values(values: pd.Index) -> np.ndarray:
    cells = (normalize_text(cell) or None if isinstance(cell, str) else cell for cell in values)
    return np.fromiter(cells, object, len(values))


def get_column_kind(column: pd.Series) -> str:
    return pd.api.types.infer_dtype(column.dropna())


def get_distinct_text(column: pd.Series) -> list[str]:
    """Return the distinct strings in `column`, in order of appearance."""
    if column.dtype.kind not in "OU":
        return []
    return list(dict.fromkeys(cell for cell in column.to_numpy(object) if isinstance(cell, str)))
