"""--subject r with a real R. `make test-r` runs these, and `make test` does not."""

import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from parity_tests import Verdict, check, compare
from parity_tests.harness import subjects
from parity_tests.harness.cases import fixtures
from parity_tests.harness.defects.registry import get_installed_defects
from parity_tests.harness.run.plan import load_case
from parity_tests.harness.subjects.r import SESSION, request
from parity_tests.harness.subjects.r.session import Fit
from parity_tests.reports import pages
from parity_tests.selftests.subjects import inject_error
from parity_tests.store import FIXTURES

pytestmark = pytest.mark.live_r
each_defect = pytest.mark.parametrize("defect", get_installed_defects("r"), ids=lambda defect: defect.id)


@pytest.fixture(scope="module")
def R():
    return subjects.load_subject("r")


def compare_reproducer(defect, subject):
    name, id = defect.reproducer
    (outcome,) = compare(fixtures.load_fixture(name), subject, id)
    return outcome


@each_defect
def test_defect_appears_on_its_reproducer(defect, R):
    assert defect.id in compare_reproducer(defect, R).defects


@each_defect
def test_published_snippet_prints_the_value_of_the_reproducer(defect, R):
    *lines, last = pages.build_r_snippet(defect).splitlines()
    program = "\n".join([*lines, f'cat(sprintf("%.17g", {last}))'])
    process = subprocess.run(["Rscript", "-e", program], cwd=FIXTURES.parent, capture_output=True, check=True)
    name, id = defect.reproducer

    np.testing.assert_allclose(
        np.array(process.stdout.split(), float), R(fixtures.load_fixture(name))[id](), rtol=1e-12
    )


@each_defect
def test_corrupted_value_is_not_known(defect, R):
    id = defect.reproducer[1]
    original = compare_reproducer(defect, R)
    subject = inject_error(R, "lmm.G", 1e4) if id == "lmm.optimum" else inject_error(R, id, 2)

    corrupted = compare_reproducer(defect, subject)

    assert corrupted.verdict not in (Verdict.KNOWN, Verdict.AGREES)
    assert corrupted.failed or original.verdict is Verdict.INCONCLUSIVE


@pytest.mark.parametrize(
    ("name", "id"), [("worked-example-HC3", "lm.se"), ("panel-CR2", "lm.df"), ("sleepstudy", "lmm.blups")]
)
def test_error_in_the_ninth_digit_is_detected(name, id, R):
    verdicts = [
        compare(fixtures.load_fixture(name), s, id)[0].verdict for s in (R, inject_error(R, id, 1 + 1e-9))
    ]

    assert verdicts == [Verdict.AGREES, Verdict.DIFFERS]


@pytest.mark.parametrize("name", ["u40", "sleepstudy"])
def test_suboptimal_fit_on_well_conditioned_data_differs(name, R):
    (outcome,) = compare(fixtures.load_fixture(name), inject_error(R, "lmm.G", 1.1), "lmm.optimum")

    assert outcome.verdict is Verdict.DIFFERS


@pytest.mark.parametrize(
    "name",
    [
        "design=one_df,cov=jackknife,constant=no,seed=528265",
        "design=factors,cov=HC1,invariance=units,rows=20,seed=1",
        "design=factors,invariance=units,rows=20,seed=1",
        "design=dummy_trap,errors=weights,cov=CR2,constant=no,inference=normal,seed=57114",
        "design=leverage_one,errors=zero_weights,cov=jackknife,constant=no,rows=20,columns=4,seed=895076",
    ],
)
def test_ill_conditioned_case_gives_no_false_positive(name, R):
    outcomes = compare(load_case(name), R)

    assert [outcome for outcome in outcomes if outcome.failed] == []
    assert sum(outcome.verdict is Verdict.AGREES for outcome in outcomes) > 30


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("zero-weights-HC0", lambda case: case.with_rows(np.flatnonzero(case.weights))),
        ("small-scores", lambda case: replace(case, y=case.y * 1e8)),
    ],
)
def test_sandwich_workaround_agrees(name, advice, R):
    assert compare(advice(fixtures.load_fixture(name)), R, "lm.se")[0].verdict is Verdict.AGREES


def test_every_double_round_trips_exactly():
    """The call for `lm.contrast` is R %*% fixef(mm), and this fit has one fixed effect."""
    values = np.array([np.nan, np.inf, -np.inf, 5e-324, 0.1 + 0.2, 1 / 3, 1e300])
    case = replace(fixtures.load_fixture("dyestuff"), R=values[:, None])
    fit = Fit(SESSION, request.encode_options(case) | request.encode_model(case))

    np.testing.assert_array_equal(fit.value("lmm.contrast"), values * fit.value("lmm.coef"))


def test_r_error_names_its_cause_and_the_session_continues(R):
    case = fixtures.load_fixture("worked-line")

    with pytest.raises(RuntimeError, match="NA/NaN/Inf in 'y'"):
        R(replace(case, y=np.array([1, np.inf, 2])))
    assert compare(case, R, "lm.coef")[0].verdict is Verdict.AGREES


@pytest.mark.parametrize("formula", ["`net y` ~ `if` * a", "`net y` ~ `if` + a + (1 | id)"])
def test_names_that_are_invalid_in_r_are_supported(formula):
    d = pd.read_csv(FIXTURES / "panel.csv").rename(columns={"y": "net y", "x": "if"})

    assert check(d, formula, subject="r").passed
