"""A table of every column type gives the same model by every route, and every report of it renders."""

import html
import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from parity_tests import check
from parity_tests.book import render_check_page
from parity_tests.reports import records

ROW_COUNT = 40
FORMULA = "y ~ x + count + flag + text + level + factor(day)"
LEVELS = ["<b>", "low", "very high"]  # sorted, since a text file stores no order


@st.composite
def tables(draw):
    """A column of each type, with one missing value in each of a drawn set of columns."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    columns = {
        "y": (rng.integers(-4000, 4000, ROW_COUNT) / 64).tolist(),
        "x": (rng.integers(-400, 400, ROW_COUNT) / 16).tolist(),
        "count": rng.integers(0, 50, ROW_COUNT).tolist(),
        "flag": rng.permutation(np.resize([True, False], ROW_COUNT)).tolist(),
        "text": rng.permutation(np.resize(["a, b", "c 'd'", "e"], ROW_COUNT)).tolist(),
        "level": rng.permutation(np.resize(LEVELS, ROW_COUNT)).tolist(),
        "day": [date(2020, 1, 31) + timedelta(int(i)) for i in rng.permutation(ROW_COUNT) % 2],
    }
    for name in sorted(draw(st.sets(st.sampled_from(list(columns))))):
        columns[name][rng.integers(ROW_COUNT)] = None
    return columns


def build_expected_design(columns):
    rows = [row for row in zip(*columns.values(), strict=True) if None not in row]
    y, x, count, flag, text, level, day = map(np.array, zip(*rows, strict=True))
    dummies = [column == value for column in (text, level, day) for value in sorted(set(column))[1:]]
    return y, np.column_stack([np.ones(len(y)), x, count, flag, *dummies])


def to_pandas(columns):
    frame = pd.DataFrame(columns).astype({"level": "category"})
    return frame.assign(day=pd.to_datetime(frame["day"]).astype("datetime64[ns]"))


def to_nullable(columns):
    return to_pandas(columns).convert_dtypes()


def to_polars(columns):
    return pl.DataFrame(columns).cast({"level": pl.Categorical})


def to_coded(columns):
    """Stata, SPSS and SAS have no booleans, and store a categorical as codes."""
    codes = [level and LEVELS.index(level) for level in columns["level"]]
    return to_pandas(columns).assign(level=codes).astype({"flag": float, "level": float}).fillna({"text": ""})


VALUE_LABELS = {"variable_value_labels": {"level": dict(enumerate(LEVELS)), "flag": {0: "no", 1: "yes"}}}
FRAMES = {
    "numpy": to_pandas,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": to_nullable,
    "arrow-backed": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": pa.table,
    "polars": to_polars,
}
WRITERS = {
    "data.csv": lambda columns, path: to_pandas(columns).to_csv(path, index=False),
    "german.csv.gz": lambda columns, path: to_pandas(columns).to_csv(
        path, sep=";", decimal=",", na_rep="#NV"
    ),
    "data.xlsx": lambda columns, path: to_pandas(columns).to_excel(path, index=False),
    "numpy.parquet": lambda columns, path: to_pandas(columns).to_parquet(path),
    "nullable.parquet": lambda columns, path: to_nullable(columns).to_parquet(path),
    "polars.parquet": lambda columns, path: to_polars(columns).write_parquet(path),
    "data.dta": lambda columns, path: pyreadstat.write_dta(to_coded(columns), path, **VALUE_LABELS),
    "data.sav": lambda columns, path: pyreadstat.write_sav(to_coded(columns), path, **VALUE_LABELS),
    "data.xpt": lambda columns, path: pyreadstat.write_xport(
        to_coded(columns).assign(level=[level or "" for level in columns["level"]]), path
    ),
}


@pytest.mark.parametrize("route", [*FRAMES, *WRITERS])
@settings(
    max_examples=3,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(columns=tables())
def test_every_route_gives_the_same_model_and_every_report(tmp_path, route, columns):
    if route in FRAMES:
        data = FRAMES[route](columns)
    else:
        WRITERS[route](columns, data := tmp_path / route)
    y, X = build_expected_design(columns)

    result = check(data, FORMULA)

    assert_array_equal(result.case.y, y)
    assert_array_equal(result.case.X, X)
    record = json.loads(records.format_json(records.serialize_check(result, result.matches)))
    assert (record["passed"], record["warnings"]) == (True, [])
    assert "another model" not in str(result) or route == "objects"  # patsy takes objects for levels
    assert_allclose(record["reference"]["lm.coef"], np.linalg.lstsq(X, y)[0], rtol=1e-9)
    for report in (
        str(result),
        html.unescape(render_check_page(result)),
        html.unescape(result._repr_html_()),
    ):
        assert "level[T.very high]" in report
