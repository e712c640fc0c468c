"""The Python side of --subject r, against a fake Rscript. test_r_live.py has the tests that need R."""

import gc
import json
import os
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parity_tests import Verdict, check, compare
from parity_tests.harness import subjects
from parity_tests.harness.cases import fixtures
from parity_tests.harness.snapshots.snapshot import take_snapshot
from parity_tests.harness.subjects import r
from parity_tests.harness.subjects.r.session import Session
from parity_tests.store import FIXTURES

LINE, EXAMPLE = fixtures.load_fixture("worked-line"), fixtures.load_fixture("worked-example")
ONE_CASE = ("run", "--subject", "r", "--case", "worked-example")


@pytest.fixture
def fake_r(tmp_path, monkeypatch):
    """Put the fake on the PATH. Calling the fixture configures it, and returns a reader for its log."""
    script, log = tmp_path / "Rscript", tmp_path / "log"
    command = shlex.join([sys.executable, str(Path(__file__).with_name("fake_rscript.py"))])
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(r, "SESSION", Session())

    def install(**settings):
        monkeypatch.setenv("FAKE_R", json.dumps({"log": str(log), **settings}))
        return lambda: log.read_text(encoding="utf-8")

    yield install
    r.SESSION.close()


@pytest.mark.parametrize(
    "command", [("run",), ("snapshot", "out.json"), ("check", FIXTURES / "line_n3.csv", "y ~ x")]
)
def test_without_r_one_line_says_what_to_install(command, lmparity, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(r, "SESSION", Session())
    monkeypatch.chdir(tmp_path)
    result = lmparity(*command, "--subject", "r")

    assert (result.status, result.out) == (2, "")
    assert result.err == "lmparity: --subject r needs R: install it, and put Rscript on the PATH\n"


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        ({"missing": ["lme4", "sandwich"]}, 'install.packages(c("lme4", "sandwich"))'),
        ({"fault": "broken"}, "status 1: error while loading shared libraries: libR.so"),
    ],
)
def test_unusable_r_installation_is_a_one_line_error(settings, expected_text, fake_r, lmparity):
    fake_r(**settings)
    result = lmparity(*ONE_CASE)

    assert (result.status, result.err.count("\n")) == (2, 1)
    assert expected_text in result.err


def test_missing_optional_package_removes_only_its_dependents(fake_r, capsys):
    fake_r(missing=["e1071", "clubSandwich"], calls=["lm.coef", "lm.skew", "lm.jarque_bera"])
    subject = subjects.load_subject("r")

    assert set(subject(EXAMPLE)) == {"lm.coef", "lm.jarque_bera"}
    assert r.FEATURES - subject.features == {"CR2", "jackknife"}
    assert 'install.packages(c("clubSandwich", "e1071"))' in capsys.readouterr().err


@pytest.mark.parametrize(("fault", "status"), [(None, 0), ("noisy", 0), ("wrong", 1)])
def test_run_compares_r_values_and_reports_versions(fault, status, fake_r, lmparity):
    fake_r(fault=fault)
    result = lmparity(*ONE_CASE, "--json")

    assert result.status == status
    assert result.json["counts"]["differs" if status else "agrees"] == 1
    assert (result.json["environment"]["R"], result.json["environment"]["lme4"]) == ("9.9.9", "1.0-1")


def test_a_snapshot_names_the_versions(fake_r):
    fake_r()
    snapshot = take_snapshot(subjects.load_subject("r"), [LINE])

    assert (snapshot["environment"]["R"], snapshot["environment"]["sandwich"]) == ("9.9.9", "1.0-1")
    assert list(snapshot["cases"]["worked-line"]["values"]) == ["lm.coef"]


def test_one_r_process_serves_every_case_and_exits_with_its_parent(fake_r):
    log = fake_r()
    program = (
        "from parity_tests import compare\nfrom parity_tests.harness.cases.fixtures import load_fixture\n"
        "for name in ('worked-line', 'worked-example'):\n"
        "    print(compare(load_fixture(name), 'r')[0].verdict)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)

    assert result.stdout.split() == ["agrees", "agrees"]
    assert log().count("started") == 1
    assert log().endswith("ended\n")
    with pytest.raises(ProcessLookupError):
        os.kill(int(log().split()[1]), 0)


def test_r_deletes_a_fit_when_its_values_are_garbage_collected(fake_r):
    log = fake_r()
    subject = subjects.load_subject("r")
    kept = subject(LINE)
    subject(EXAMPLE)
    gc.collect()
    subject(EXAMPLE)

    assert json.loads(log().splitlines()[-1])["forget"] == ["1"]
    assert kept["lm.coef"]().shape == (2,)


def test_an_error_in_r_is_an_error_with_its_message(fake_r):
    fake_r(fault="error")
    (outcome,) = compare(LINE, "r")

    assert outcome.verdict is Verdict.ERROR
    assert outcome.diagnosis.endswith("system is computationally singular")


def test_a_crash_is_an_error_of_that_case_alone(fake_r):
    fake_r(fault="crash")
    subject = subjects.load_subject("r")
    (crashed,), (after,) = compare(LINE, subject), compare(EXAMPLE, subject)

    assert (crashed.verdict, after.verdict) == (Verdict.ERROR, Verdict.AGREES)
    assert "R crashed" in crashed.diagnosis and "caught segfault" in crashed.diagnosis


def test_every_double_round_trips_exactly(fake_r):
    fake_r(fault="echo")
    X = np.array([[np.nan, np.inf], [-np.inf, -0.0], [5e-324, 0.1 + 0.2]])

    assert subjects.load_subject("r")(replace(LINE, X=X))["lm.coef"]().tobytes() == X.tobytes()


@pytest.mark.parametrize(
    ("formula", "options"),
    [("yield_ ~ dose_ * soil_", {"cluster": "farm_"}), ("yield_ ~ dose_ + (dose_ | farm_)", {})],
)
def test_no_name_label_or_formula_of_the_users_reaches_r(formula, options, fake_r):
    log = fake_r()
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"yield_": rng.normal(size=24), "dose_": rng.normal(size=24)})
    d["soil_"], d["farm_"] = ["clay (wet)", "`loam`"] * 12, [f"Acre's {k // 4}" for k in range(24)]
    check(d, formula, subject="r", **options)

    assert '"formula": "y ~ 1 + x0_' in log()
    assert [word for word in (*d, "clay (", "`loam", "Acre's") if word in log()] == []
