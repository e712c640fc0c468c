"""Thousands separators are never parsed as decimal separators, nor the reverse."""

import pytest

from parity_tests.core.model import InputError
from parity_tests.inputs.columns import MAX_LABEL_COUNT
from parity_tests.inputs.formula import build_case
from parity_tests.inputs.table import read_table

INTEGERS, POINTS, COMMAS = "5 9 2", "5.5 9.25 2", "5,5 9,25 2"


@pytest.fixture
def read_predictor(tmp_path):
    def read_predictor(separator, y, x, formula="y ~ x", **options):
        cells = [[f'"{c}"' if separator in c else c for c in column.split(" ")] for column in (y, x)]
        rows = [("y", "x"), *zip(*cells, strict=True)]
        (tmp_path / "data.csv").write_text("\n".join(map(separator.join, rows)), encoding="utf-8")
        return build_case(read_table(tmp_path / "data.csv", **options), formula).X[:, -1].tolist()

    return read_predictor


@pytest.mark.parametrize(
    ("separator", "y", "x", "values"),
    [
        (",", INTEGERS, "1.200 0.950 15.300", [1.2, 0.95, 15.3]),
        (";", INTEGERS, "1.200 0.950 15.300", [1.2, 0.95, 15.3]),
        (",", INTEGERS, "1.200 2.950 15.300", [1.2, 2.95, 15.3]),
        ("\t", "1.125 7.500 3.250", "1.200 2.950 15.300", [1.2, 2.95, 15.3]),
        (",", INTEGERS, "2 1.125 7.375", [2, 1.125, 7.375]),
        (",", INTEGERS, "0 1.200 7.300", [0, 1.2, 7.3]),
        (";", POINTS, "1.200 3 15.300", [1.2, 3, 15.3]),
        (";", INTEGERS, "1,200 2,950 15,300", [1.2, 2.95, 15.3]),
        ("\t", COMMAS, "1,200 2,950 15,300", [1.2, 2.95, 15.3]),
        (";", COMMAS, "950 1.200 15.300", [950, 1200, 15300]),
        (",", POINTS, "950 1,200 15,300", [950, 1200, 15300]),
        (";", INTEGERS, "950 1.200 1.015.300", [950, 1200, 1015300]),
        (";", INTEGERS, "950 1.200 -15.300,5", [950, 1200, -15300.5]),
        (",", INTEGERS, "950 1,200 15,300.5", [950, 1200, 15300.5]),
        (";", INTEGERS, "950 1\xa0200 15\u202f300,5", [950, 1200, 15300.5]),
        (";", INTEGERS, "950 1'200 15’300.5", [950, 1200, 15300.5]),
    ],
)
def test_unambiguous_numbers_are_parsed(read_predictor, separator, y, x, values):
    assert read_predictor(separator, y, x) == values


@pytest.mark.parametrize(
    ("separator", "y", "x"),
    [
        *(
            (separator, INTEGERS, f"950 1{symbol}200 15{symbol}300")
            for separator in ",;\t"
            for symbol in ".,"
        ),
        (";", POINTS, "950 1.200 15.300"),
        (";", INTEGERS, "950 1.200 15.301"),
        (";", INTEGERS, "2.950 1.200 15.300"),
        (",", INTEGERS, "2,950 1,200 15,300"),
        (",", INTEGERS, "95 1.200 15.300"),
    ],
)
def test_ambiguous_numbers_are_rejected_with_both_options(read_predictor, separator, y, x):
    symbol = x[-4]
    with pytest.raises(
        InputError, match=rf"--thousands \{symbol} for \d+, or --decimal \{symbol} for \d+\.\d"
    ):
        read_predictor(separator, y, x)

    assert read_predictor(separator, INTEGERS, x, thousands=symbol)[1] == 1200
    assert read_predictor(separator, INTEGERS, x, decimal=symbol)[1] == 1.2
    assert read_predictor(separator, y, x, "y ~ 1") == [1, 1, 1]


def test_a_long_column_of_thousands_is_still_ambiguous(read_predictor):
    x = " ".join(f"{value:,}".replace(",", ".") for value in range(900, 3 * MAX_LABEL_COUNT))

    with pytest.raises(InputError, match="two ways"):
        read_predictor(";", " ".join("37"[i % 2] for i in range(900, 3 * MAX_LABEL_COUNT)), x)


def test_codes_with_commas_are_not_numbers_beside_decimal_points(read_predictor):
    with pytest.raises(InputError, match="others have a decimal point"):
        read_predictor(",", POINTS, "1,2 2,3 1")
