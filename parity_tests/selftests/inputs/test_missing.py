"""Unambiguous missing-value markers are dropped with a note, and ambiguous ones get a warning."""

import numpy as np
import pandas as pd
import pytest

from parity_tests.inputs.formula import build_case
from parity_tests.inputs.table import read_frame, read_table

Y = [1.5, 3.25, 2, 5, 4.5, 7, 6.5, 1]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.fixture(params=[*WRITERS, "frame"])
def build_model(request, tmp_path):
    def build_model(x, formula="y ~ x", na_values=None):
        frame, notes, warnings = pd.DataFrame({"y": Y, "x": x}), [], []
        if request.param == "frame":
            frame = read_frame(frame, na_values)
        else:
            WRITERS[request.param](frame, path := tmp_path / f"data.{request.param}")
            frame = read_table(path, na_values=na_values)
        return build_case(frame, formula, notes=notes, warnings=warnings), notes, warnings

    return build_model


@pytest.mark.parametrize("marker", [".", "#N/A", "N/A", "n/a", "NaN", "#DIV/0!", "#NAME?", "#NV", "<NA>"])
def test_an_unambiguous_marker_is_no_group(build_model, marker):
    case, notes, warnings = build_model(["1", marker, "2", "1", marker, "2", "1", "2"], "y ~ (1 | x)")

    assert case.y.tolist() == [1.5, 2, 5, 7, 6.5, 1]
    assert f"In 'x', {marker!r} was read as missing." in notes
    assert warnings == []


def test_markers_among_numbers_leave_a_numeric_column(tmp_path):
    (path := tmp_path / "data.csv").write_text("y;x\n1;.\n2;1,5\n3;#WERT!\n4;-999,0\n5;2,5\n6;?\n7;4\n")

    case = build_case(read_table(path, na_values=[-999, "?"]), "y ~ x")

    assert (case.y.tolist(), case.X[:, 1].tolist()) == ([2, 5, 7], [1.5, 2.5, 4])


@pytest.mark.parametrize("marker", ["?", "-", "NULL", "None", "missing", "n.a.", ".a"])
def test_an_ambiguous_label_gets_a_warning_until_it_is_declared(build_model, marker):
    x = ["a", marker, "b", "a", marker, "b", "a", "b"]

    case, _, (warning,) = build_model(x)
    assert (len(case.y), warning.startswith(f"'x' holds {marker!r}")) == (8, True)
    case, _, warnings = build_model(x, na_values=marker)
    assert (case.names, len(case.y), warnings) == (("Intercept", "x[T.b]"), 6, [])


@pytest.mark.parametrize(
    ("code", "scale"), [(-999, 1), (-99, 1e4), (-9, 1), (99, 1), (9998, 10), (-999.9, 1)]
)
def test_a_numeric_code_gets_a_warning_until_it_is_declared(build_model, code, scale):
    x = [code, *(scale * np.array([1, 4, 9, 2, 7, 3, 5]))]

    _, _, (warning,) = build_model(x)
    assert warning.startswith(f"'x' holds '{code}'")
    case, _, warnings = build_model(x, na_values=[code])
    assert (case.X[:, 1].tolist(), warnings) == (x[1:], [])


@pytest.mark.parametrize("x", [[99, 45, 70, 88, 62, 97, 51, 80], [-9, -4, 3, 8, 0, -2, 5, 1]])
def test_a_plausible_value_gets_no_warning(build_model, x):
    assert build_model(x)[2] == []


def test_a_marker_in_an_unused_column_is_not_reported(build_model):
    case, notes, warnings = build_model([".", "?", "a", "b"] * 2, "y ~ 1")

    assert (len(case.y), [note for note in notes if "'x'" in note], warnings) == (8, [], [])


def test_a_categorical_keeps_a_marker_as_a_level():
    frame, warnings = pd.DataFrame({"y": Y, "x": pd.Categorical(["N/A", "yes"] * 4)}), []

    assert len(build_case(read_frame(frame), "y ~ x", warnings=warnings).y) == 8
    assert warnings[0].startswith("'x' holds 'N/A'")


def test_masking_keeps_long_ids_distinct():
    frame = pd.DataFrame({"y": Y, "id": [2**53, 2**53 + 1, -1, 2**53] * 2})

    assert build_case(read_frame(frame, -1), "y ~ C(id)").names[1] == f"C(id)[T.{2**53 + 1}]"
