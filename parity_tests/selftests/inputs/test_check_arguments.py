"""`check` reports input warnings, takes missing-value markers, and rejects arguments of the wrong type."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parity_tests import InputError, check
from parity_tests.store import FIXTURES

CLEAN = pd.read_csv(FIXTURES / "files/clean.csv")
CODED = pd.concat([CLEAN, CLEAN.head(2).assign(x=[-999, -99])], ignore_index=True)
SLOPE = np.cov(CLEAN["x"], CLEAN["y"])[0, 1] / CLEAN["x"].var()


def test_a_suspected_marker_is_a_warning_in_every_report(lmparity, tmp_path):
    CODED.to_csv(data := tmp_path / "data.csv", index=False)
    command, warning = ("check", data, "y ~ x"), "--na-values"

    assert warning in lmparity(*command, "--html", tmp_path / "page.html").out
    assert warning in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "'-999', '-99'" in lmparity(*command, "--json").json["warnings"][0]


@pytest.mark.parametrize("options", [["--na-values", "-999,-99"], ["--na-values=-999", "--na-values", "-99"]])
def test_the_command_takes_markers(lmparity, tmp_path, options):
    CODED.to_csv(data := tmp_path / "data.csv", index=False)

    record = lmparity("check", data, "y ~ x", "--json", *options).json

    assert record["warnings"] == []
    assert_allclose(record["reference"]["lm.coef"][1], SLOPE)


def test_a_frame_takes_markers_and_is_not_mutated():
    frame = CODED.copy()

    assert check(frame, "y ~ x", na_values=[-999, -99], only="lm.coef").dropped == 2
    pd.testing.assert_frame_equal(frame, CODED)


def test_only_takes_a_list():
    result = check(CLEAN, "y ~ x", only=["lm.coef", "lm.se"])

    assert {outcome.quantity for outcome in result.outcomes} == {"lm.coef", "lm.se"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cluster", CLEAN["g"]),
        ("cluster", CLEAN[["g", "t"]]),
        ("cluster", CLEAN["g"].to_numpy()),
        ("cluster", [CLEAN["g"]]),
        ("cluster", 1.5),
        ("weights", CLEAN["x"]),
        ("weights", ["x"]),
        ("only", 3),
        ("only", [3]),
        ("cov_type", np.array(["HC1", "HC3"])),
        ("formula", ["y", "x"]),
        ("subject", 3),
        ("ml", "no"),
        ("maxlags", "2"),
        ("na_values", {"x": -999}),
        ("encoding", 8),
        ("skip_rows", [0]),
        ("decimal", CLEAN["g"]),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(name, value):
    with pytest.raises(InputError, match=f"^{name} takes"):
        check(FIXTURES / "files/clean.csv", **{"formula": "y ~ x", name: value})


@pytest.mark.parametrize("data", [None, CLEAN["y"], CLEAN.to_dict("list"), CLEAN.to_numpy()])
def test_data_of_the_wrong_type_is_an_input_error(data):
    with pytest.raises(InputError):
        check(data, "y ~ x")
