"""Parquet, Stata, SPSS and SAS files are read with the meaning that their own programs give them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from parity_tests.inputs.formula import build_case
from parity_tests.inputs.table import read_table
from parity_tests.store import FIXTURES

FRAME = pd.DataFrame({"y": [1.5, 0, 2, 5, -4.25, 7], "g": [3, 1, 2, 3, 1, 2]})
LABELS = {1: "low", 2: "mid", 3: "high"}


@pytest.fixture(params=["dta", "sav"])
def read_labelled(request, tmp_path):
    def read_labelled(labels, **options):
        path = tmp_path / f"data.{request.param}"
        write = pyreadstat.write_dta if request.param == "dta" else pyreadstat.write_sav
        write(FRAME, path, variable_value_labels={"g": labels})
        return read_table(path, **options)

    return read_labelled


def test_a_fully_labelled_variable_is_a_factor_in_the_order_of_its_codes(read_labelled):
    case = build_case(read_labelled(LABELS | {9: "unused"}), "y ~ g")

    assert case.names == ("Intercept", "g[T.mid]", "g[T.high]")
    assert_array_equal(case.X[:, 2], FRAME["g"] == 3)


def test_the_codes_of_a_labelled_variable_are_its_numbers(read_labelled):
    frame = read_labelled(LABELS)

    assert_array_equal(build_case(frame, "g ~ y").y, FRAME["g"])
    assert_array_equal(build_case(frame, "y ~ I(2 * g)").X[:, 1], 2 * FRAME["g"])
    assert_array_equal(build_case(frame, "y ~ I(g == 'high')").X, build_case(frame, "y ~ I(g == 3)").X)


@pytest.mark.parametrize("labels", [{99: "Refused"}, {1: "low", 3: "high"}])
def test_a_partly_labelled_variable_is_numeric(read_labelled, labels):
    assert_array_equal(build_case(read_labelled(labels), "y ~ g").X.T, [np.ones(6), FRAME["g"]])


def test_codes_that_share_a_label_are_distinct_levels(read_labelled):
    case = build_case(read_labelled({1: "other", 2: "b", 3: "other"}), "y ~ 0 + g")

    assert case.names == ("g[other (1)]", "g[b]", "g[other (3)]")


@pytest.mark.parametrize("marker", [3, "high"])
def test_na_values_takes_a_code_or_its_label(read_labelled, marker):
    assert build_case(read_labelled(LABELS, na_values=marker), "y ~ g").y.tolist() == [0, 2, -4.25, 7]


def test_user_missing_values_of_spss_are_missing(tmp_path):
    pyreadstat.write_sav(FRAME, tmp_path / "data.sav", missing_ranges={"g": [3]})

    assert build_case(read_table(tmp_path / "data.sav"), "y ~ g").y.tolist() == [0, 2, -4.25, 7]


def test_an_xport_zero_is_zero(tmp_path):
    pyreadstat.write_xport(FRAME, tmp_path / "data.xpt", file_format_version=5)

    assert_array_equal(read_table(tmp_path / "data.xpt"), FRAME)


def test_xport_text_is_latin1_unless_the_encoding_is_given(tmp_path):
    pyreadstat.write_xport(FRAME.assign(g="Köln"), path := tmp_path / "data.xpt")
    assert read_table(path, encoding="utf-8")["g"][0] == "Köln"

    path.write_bytes(path.read_bytes().replace("Köln".encode(), "Köln ".encode("latin1")))
    assert read_table(path)["g"][0] == "Köln"


def test_a_sas_data_set_equals_its_csv_source():
    """The fixture was written by R: haven::write_sas(read.csv("clean.csv"), "clean.sas7bdat")."""
    actual, expected = (read_table(FIXTURES / f"files/clean.{suffix}") for suffix in ("sas7bdat", "csv"))

    assert actual.to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize("dtype", [int, float, bool, str])
def test_a_parquet_categorical_of_any_type_is_a_factor(tmp_path, dtype):
    frame = FRAME.assign(g=(FRAME["g"] - 1).astype(dtype).astype("category"))
    frame.to_parquet(tmp_path / "data.parquet")

    actual, expected = build_case(read_table(tmp_path / "data.parquet"), "y ~ g"), build_case(frame, "y ~ g")
    assert actual.names == expected.names
    assert_array_equal(actual.X, expected.X)


def test_parquet_keeps_a_declared_order_of_levels_and_sorts_an_incidental_one(tmp_path):
    path, labels = tmp_path / "data.parquet", FRAME["g"].map({1: "c", 2: "a", 3: "b"}).tolist()

    FRAME.assign(g=pd.Categorical(labels, list("cab"))).to_parquet(path)
    assert build_case(read_table(path), "y ~ g").names[1:] == ("g[T.a]", "g[T.b]")
    pl.DataFrame({"y": FRAME["y"].tolist(), "g": labels}).cast({"g": pl.Categorical}).write_parquet(path)
    assert build_case(read_table(path), "y ~ g").names[1:] == ("g[T.b]", "g[T.c]")


@pytest.mark.parametrize(
    "unused",
    [
        pa.array([2**30] * 6, pa.date32()),
        pa.array([2**62] * 6, pa.timestamp("us")),
        pa.array([1] * 6, pa.time64("ns")),
        pa.array([[1, 2]] * 6),
        pa.array([{"a": 1}] * 6),
        pa.array([b"\xff"] * 6),
        pa.nulls(6),
    ],
    ids=lambda array: str(array.type),
)
def test_an_unused_parquet_column_may_hold_anything(tmp_path, unused):
    parquet.write_table(pa.table({"y": FRAME["y"], "unused": unused}), tmp_path / "data.parquet")

    assert_array_equal(build_case(read_table(tmp_path / "data.parquet"), "y ~ 1").y, FRAME["y"])
