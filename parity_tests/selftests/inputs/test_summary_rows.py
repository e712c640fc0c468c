"""Totals and other statistics are not fitted as observations, and observations are not rejected."""

import numpy as np
import pandas as pd
import pytest

from parity_tests.core.model import InputError
from parity_tests.inputs.table import get_metadata, read_frame, read_table
from parity_tests.store import FIXTURES

CLEAN = pd.read_csv(FIXTURES / "files/clean.csv")
NUMBERS = CLEAN[["y", "x"]]
NAMED = NUMBERS.assign(name=list("abcdefghijkl"))
GROUP_SUMS = CLEAN.groupby("t", as_index=False)[["y", "x"]].sum()
SUM, MEAN = NUMBERS.sum().to_dict(), NUMBERS.mean().to_dict()


def append_rows(frame, *rows):
    return pd.DataFrame([*frame.to_dict("records"), *rows])


def insert_subtotals(label, statistic="sum", above=False):
    rows = []
    for group, block in CLEAN.groupby("t"):
        subtotal = block[["y", "x"]].agg(statistic).round(2).to_dict() | {"t": label and label.format(group)}
        rows += [subtotal, *block.to_dict("records")] if above else [*block.to_dict("records"), subtotal]
    return pd.DataFrame(rows)


def append_statistics(**statistics):
    rows = [NUMBERS.agg(name).round(2).to_dict() | {"t": label} for label, name in statistics.items()]
    return append_rows(CLEAN, *rows)


# Each table, and the data rows that the message must name.
LABELLED = {
    "total": (append_statistics(Total="sum"), [13]),
    "total in Japanese": (append_statistics(合計="sum"), [13]),
    "total first": (append_statistics(TOTAL="sum")[::-1], [1]),
    "median and SD": (append_statistics(Median="median", SD="std"), [13, 14]),
    "many statistics": (append_statistics(n="count", Mean="mean", Min="min", Max="max"), [13, 14, 15, 16]),
    "rounded means": (append_rows(CLEAN, {"y": 13.5, "x": 3.0, "t": "Average"}), [13]),
    "a sum beside a ratio": (append_rows(CLEAN, {"y": 162, "x": 0.4, "t": "Total"}), [13]),
    "sums of hidden digits": (append_rows(NAMED, {"y": 162.01, "x": 35.49, "name": "Summe"}), [13]),
    "a label among ids": (append_rows(CLEAN[["y"]].assign(id=range(12)), {"y": 162, "id": "Suma"}), [13]),
    "a label in the index": (pd.concat([NUMBERS, pd.DataFrame(SUM, ["Total"])]), [13]),
    "subtotals": (insert_subtotals("{} Total"), [5, 10, 15]),
    "subtotals of one label": (insert_subtotals("Subtotal"), [5, 10, 15]),
    "subtotals above their groups": (insert_subtotals("Total {}", above=True), [1, 6, 11]),
    "group means": (insert_subtotals("{} Average", "mean"), [5, 10, 15]),
    "group totals at the end": (
        pd.concat([CLEAN, GROUP_SUMS.assign(g="Total")], ignore_index=True),
        [13, 14, 15],
    ),
    "a grand total": (append_rows(insert_subtotals("{} Total"), SUM | {"t": "Grand Total"}), [5, 10, 15, 16]),
    "a grand total of unknown subtotals": (append_rows(insert_subtotals("{}!"), SUM | {"t": "Total"}), [16]),
}
UNLABELLED = {
    "sums": (append_rows(NUMBERS, SUM), [13]),
    "sums first": (append_rows(NUMBERS, SUM)[::-1], [1]),
    "means": (append_rows(NUMBERS, MEAN), [13]),
    "rounded means": (append_rows(NUMBERS, {"y": 13.5, "x": 2.96}), [13]),
    "one sum": (append_rows(CLEAN, {"y": 162}), [13]),
    "a sum beside a mean": (append_rows(CLEAN, {"y": 162, "x": 2.96, "t": "Ukupno"}), [13]),
    "sums beside a year": (append_rows(NAMED.assign(year=[2020, 2021] * 6), SUM | {"year": 2021}), [13]),
    "means beside a row number": (append_rows(NUMBERS, MEAN).assign(row=range(13)), [13]),
    "sums above footnotes": (append_rows(CLEAN, SUM, {"t": "Source: us"}, {"t": "May 2020"}), [13]),
    "sums of a long table": (append_rows(pd.concat([CLEAN] * 200), {"y": 32400, "x": 7100}), [2401]),
    "a last subtotal": (append_rows(pd.concat([NUMBERS * 2, NUMBERS]), SUM), [25]),
    "subtotals with blank labels": (insert_subtotals(None), [5, 10, 15]),
}
OBSERVATIONS = {
    "the means last, of five rows": {
        "x": [1.25, 2.5, 3.75, 4.5, 6, 3.6],
        "y": [2.15, 3.4, 2.85, 5.05, 4.4, 3.57],
    },
    "a small sum": {"y": [1, 2, 3, 6], "x": [1, 1, 2, 4]},
    "a centre point": {"y": [*CLEAN["y"][:8], 12], "a": [30, 40] * 4 + [35], "b": [1, 1, 3, 3] * 2 + [2]},
    "doubling doses": {"y": CLEAN["y"], "x": 0.1 * 2.0 ** np.arange(12), "g": list("aaaabbbbcccd")},
    "imputed means": append_rows(CLEAN, {"y": 17, "x": MEAN["x"], "t": "drug", "g": "West"}),
    "the mean in a group of its own": {"y": [1, 3, 1, 3, 2], "g": list("aabbc")},
    "a rating called Average": {
        "y": [1, 3, 5] * 4,
        "rating": ["Poor", "Average", "Good"] * 4,
        "x": CLEAN["x"],
    },
    "sorted ratings": {"y": [1, 1, 3, 3, 5, 5], "rating": np.repeat(["Poor", "Average", "Good"], 2)},
    "South Dakota": NAMED.replace({"l": "SD"}),
}


@pytest.fixture
def read_as(tmp_path):
    def read_as(route, frame):
        if route == "frame":
            return read_frame(frame)
        frame.to_csv(tmp_path / "data.csv", index=frame.index.dtype == object)
        return read_table(tmp_path / "data.csv")

    return read_as


def format_row_pattern(rows):
    return ", ".join(rf"data row {row} \([^)]*\)" for row in rows) + "(;|, which)"


@pytest.mark.parametrize("route", ["file", "frame"])
@pytest.mark.parametrize(("frame", "rows"), LABELLED.values(), ids=LABELLED)
def test_a_row_with_a_label_and_its_arithmetic_is_rejected(read_as, route, frame, rows):
    with pytest.raises(InputError, match=f"are in {format_row_pattern(rows)}"):
        read_as(route, frame)


@pytest.mark.parametrize(("frame", "rows"), UNLABELLED.values(), ids=UNLABELLED)
def test_arithmetic_alone_is_an_error_in_a_file_and_a_warning_in_a_frame(read_as, frame, rows):
    with pytest.raises(InputError, match=f"are in {format_row_pattern(rows)}"):
        read_as("file", frame)

    (warning,) = get_metadata(read_as("frame", frame)).warnings
    assert all(f"data row {row} " in warning for row in rows)


@pytest.mark.parametrize("route", ["file", "frame"])
def test_a_label_alone_gets_a_warning(read_as, route):
    frame = read_as(route, append_rows(NAMED, {"y": 13.5, "x": 7, "name": "Total"}))

    assert "data row 13 ('Total')" in get_metadata(frame).warnings[0]


@pytest.mark.parametrize("route", ["file", "frame"])
@pytest.mark.parametrize("columns", OBSERVATIONS.values(), ids=OBSERVATIONS)
def test_an_observation_that_resembles_a_summary_is_kept(read_as, route, columns):
    frame = read_as(route, pd.DataFrame(columns))

    assert (frame["y"].tolist(), get_metadata(frame).warnings) == (list(columns["y"]), [])


def test_random_tables_are_not_rejected(read_as):
    rng = np.random.default_rng(0)
    for row_count in rng.integers(5, 40, 100):
        columns = {
            "y": rng.normal(size=row_count).round(1),
            "x": rng.poisson(2, row_count),
            "rating": rng.choice(["Poor", "Average", "Good", None], row_count),
        }
        assert len(read_as("file", pd.DataFrame(columns))) == row_count
