"""Read the formats that store column types: Parquet, Stata, SPSS and SAS."""

import io
from collections import Counter
from collections.abc import Mapping
from functools import partial

import pandas as pd
lazy import pyreadstat
lazy from pyarrow import parquet, types

from parity_tests.inputs import frames, limits
from parity_tests.inputs.cells import format_label, normalize_text

FORMATS = {".parquet": "Parquet", ".dta": "Stata", ".sav": "SPSS", ".xpt": "SAS", ".sas7bdat": "SAS"}
type ValueLabels = Mapping[str, Mapping[float, str]]  # by column, then code


def read_typed_file(content: bytes, suffix: str, encoding: str | None) -> tuple[pd.DataFrame, ValueLabels]:
    """Return the table, with codes in the columns that have value labels, and those labels."""
    file = io.BytesIO(content)
    if suffix == ".parquet":
        return _read_parquet(file), {}
    if suffix == ".dta":  # by pandas, so that it needs no extra
        with pd.read_stata(file, convert_categoricals=False, convert_dates=False, iterator=True) as reader:
            frame, label_sets = reader.read(), reader.value_labels()
            set_names = zip(frame, reader._lbllist, strict=True)  # pandas has no public accessor for these
        return frame, {name: label_sets[key] for name, key in set_names if key in label_sets}
    if suffix == ".xpt":  # XPORT declares no encoding, and Latin-1 decodes every byte
        read = partial(pyreadstat.read_xport, encoding=encoding or "latin1")
    else:
        read = partial(
            pyreadstat.read_sav if suffix == ".sav" else pyreadstat.read_sas7bdat, encoding=encoding
        )
    frame, metadata = read(file, disable_datetime_conversion=True)
    return frame, metadata.variable_value_labels


def _read_parquet(file: io.BytesIO) -> pd.DataFrame:
    metadata = parquet.read_metadata(file)
    limits.check_shape(metadata.num_rows, metadata.num_columns)
    limits.check_bytes(sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)))
    table = parquet.ParquetFile(file).read()
    # Dates and times stay in Arrow: Python cannot represent all of them, and they may be unused.
    unconverted = {t: pd.ArrowDtype(t) for t in table.schema.types if types.is_date(t) or types.is_time(t)}
    frame = table.to_pandas(integer_object_nulls=True, types_mapper=unconverted.get)
    frame = frames.convert_small_integers(frame)
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    # Arrow restores only the categoricals of strings.
    for column in (table.schema.pandas_metadata or {}).get("columns", []):
        if column["pandas_type"] == "categorical" and column["name"] in frame:
            frame[column["name"]] = frame[column["name"]].astype("category")
    return frames.sort_categories(frame) if metadata.created_by.startswith("Polars") else frame


def name_levels(column: pd.Series, labels: Mapping[float, str]) -> dict[float, str]:
    """Return a distinct name for each observed code in order, or {} unless all of them have labels."""
    codes = sorted(column.dropna().unique().tolist())
    names = {code: normalize_text(labels[code]) for code in codes if code in labels}
    if column.dtype.kind not in "iuf" or len(names) < len(codes):
        return {}
    counts = Counter(names.values())
    return {
        code: name if name and counts[name] == 1 else f"{name} ({format_label(code)})".strip()
        for code, name in names.items()
    }
