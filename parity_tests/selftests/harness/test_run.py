"""A subject can declare known defects, and cannot pass a run by computing less."""

import json
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from parity_tests import InputError, Known, Verdict, check, compare, supports
from parity_tests.core import suppression
from parity_tests.harness.cases import fixtures
from parity_tests.harness.run.failures import collect_failures, group_by_cause
from parity_tests.harness.run.plan import FIXED_CASES, load_case, plan_cases
from parity_tests.harness.run.runner import MAX_REPLACEMENTS, Run
from parity_tests.harness.subjects import load_subject
from parity_tests.inputs.delimited import ROUND_TRIP_OPTIONS
from parity_tests.parametrized import make_test_parameters
from parity_tests.reports import text_run
from parity_tests.selftests import subjects
from parity_tests.selftests.subjects import (
    STATSMODELS,
    divide_by_n,
    fit_by_qr,
    fit_coefficients,
    inject_error,
)
from parity_tests.store import FIXTURES


def run_briefly(subject, examples=20, only=None):
    loaded = load_subject(subject)
    return (
        Run(loaded, only)
        .add(plan_cases(loaded, examples, only=only, include_fixed=False))
        .replace_unsupported_cases(0)
    )


def format_report(run):
    return "\n".join(text_run.format_run(run, collect_failures(run)))


def raise_unsupported(*_):
    raise NotImplementedError("not here")


def make_inexact_subject(factor, known):
    return inject_error(supports(known=known)(fit_coefficients), "lm.coef", factor)


def test_known_defect_matches_only_up_to_max_gap():
    known = [Known("lm.coef", "slightly off", max_gap=1e-6)]
    within_bound, exceeds_bound = (
        run_briefly(make_inexact_subject(1 + 5e-7, known)),
        run_briefly(make_inexact_subject(1 + 5e-6, known)),
    )

    assert within_bound.passed and not exceeds_bound.passed
    assert within_bound.defect_summaries[0].largest_gap == pytest.approx(5e-7, rel=0.05)
    assert "5.0e-07  lm.coef: slightly off (max_gap 1e-06)" in format_report(within_bound)
    assert "accepts a relative error of at most 1e-06" in format_report(exceeds_bound)


@pytest.mark.parametrize("value", [np.full(3, np.nan), lambda: 1 / 0])
def test_known_defect_with_max_gap_matches_no_nan_or_exception(value):
    def get_outcome(**bound):
        subject = supports(known=[Known("lm.coef", "", **bound)])(lambda case: {"lm.coef": value})
        return compare(fixtures.load_fixture("worked-example"), subject)[0]

    assert get_outcome().verdict is Verdict.KNOWN
    assert get_outcome(max_gap=1e9).failed


def test_max_gap_applies_to_every_entry():
    case = fixtures.load_fixture("sklearn-cutoff")
    for j in range(3):
        subject = make_inexact_subject(
            np.where(np.arange(3) == j, 1.1, 1 + 1e-5), [Known("lm.coef", "", max_gap=1e-3)]
        )

        assert compare(case, subject)[0].failed


def test_max_gap_must_be_positive():
    with pytest.raises(InputError, match="max_gap"):
        Known("lm.coef", "", max_gap=0)


def test_unmatched_known_defect_is_reported():
    run = run_briefly(supports(known=[Known("lm.coef", "fixed long ago")])(fit_coefficients))

    assert run.passed
    assert "matched nothing, and may have been fixed: lm.coef: fixed long ago" in format_report(run)


def test_known_defect_is_an_expected_failure_under_pytest():
    subject = supports(known=[Known("lm.sigma2", "the ML variance")])(divide_by_n)
    tests = {test.id: test.values[0] for test in make_test_parameters(subject, examples=5)}

    tests["lm.coef"]()
    with pytest.raises(pytest.xfail.Exception, match="the ML variance"):
        tests["lm.sigma2"]()


def raise_import_error(case):
    raise ImportError("no extension module")


@pytest.mark.parametrize(
    ("read", "max_gap"),
    [
        (raise_import_error, None),
        (lambda case: {"lm.coef": partial(raise_import_error, case)}, None),
        (lambda case: {"lm.coef": np.full(len(case.names), np.nan)}, None),
        (lambda case: {"lm.coef": 3 * fit_coefficients(case)["lm.coef"] + 1}, None),
        (lambda case: {"lm.coef": 3 * fit_coefficients(case)["lm.coef"] + 1}, np.inf),
    ],
)
def test_known_defect_cannot_pass_a_run_that_verified_nothing(read, max_gap):
    subject = supports(known=[Known("lm.coef", "rounded", max_gap=max_gap)])(read)
    run = run_briefly(subject, 5)

    assert not run.passed
    assert "No value was verified." in format_report(run)
    with pytest.raises(pytest.fail.Exception, match="No value was verified"):
        make_test_parameters(subject, examples=5)[-1].values[0]()


def test_single_case_whose_fit_raises_a_known_exception_fails(lmparity):
    result = lmparity("run", "--case", "grunfeld-two-way-text")

    assert result.status == 1
    assert "No value was verified." in result.out


INCOMPLETE_SUBJECTS = {
    "unsupported case": (
        "weights",
        lambda case: raise_unsupported() if case.weights is not None else fit_coefficients(case),
    ),
    "no values": ("weights", lambda case: {} if case.weights is not None else fit_coefficients(case)),
    "unsupported value": (
        "HC3",
        lambda case: fit_by_qr(case) | ({"lm.se": raise_unsupported} if case.cov_type == "HC3" else {}),
    ),
    "omitted value": (
        "HC3",
        lambda case: fit_coefficients(case) if case.cov_type == "HC3" else fit_by_qr(case),
    ),
    "lacks another feature": ("two_way", fit_coefficients),
}


@pytest.mark.parametrize(("feature", "read"), INCOMPLETE_SUBJECTS.values(), ids=INCOMPLETE_SUBJECTS)
def test_undecided_declared_feature_fails(feature, read):
    subject = supports(feature)(
        lambda case: {id: v for id, v in read(case).items() if id in ("lm.coef", "lm.se")}
    )
    run = run_briefly(subject)

    assert not run.passed
    assert f"Never decided: the declared feature {feature}" in format_report(run)
    with pytest.raises(pytest.fail.Exception, match=feature):
        make_test_parameters(subject, examples=20)[-1].values[0]()


def test_sums_of_squares_do_not_decide_a_robust_covariance():
    def read(case):
        fit = fit_by_qr(case)
        classical = {"lm.se": fit["lm.se"]} if case.cov_type == "nonrobust" else {}
        return {"lm.sse": fit["lm.resid"] @ fit["lm.resid"], **classical}

    assert "HC3" in run_briefly(supports("HC3")(read)).undecided_features


def test_feature_excluded_by_only_or_a_short_run_does_not_fail():
    assert run_briefly(fit_by_qr, only="lm.vif").passed
    assert run_briefly(fit_by_qr, only="lm.coef").passed
    assert run_briefly(fit_by_qr, examples=2).passed


def test_not_implemented_error_inside_statsmodels_is_an_error(monkeypatch):
    monkeypatch.setattr("statsmodels.regression.mixed_linear_model.MixedLM.fit", raise_unsupported)

    assert compare(fixtures.load_fixture("u40"))[0].verdict is Verdict.ERROR


def test_unsupported_cases_are_replaced_up_to_a_limit():
    received_cases = []

    def fit_odd_row_counts(case):
        return fit_coefficients(case) if len(case.y) % 2 else raise_unsupported()

    assert run_briefly(fit_odd_row_counts, 30).cases == 30
    assert not run_briefly(lambda case: received_cases.append(case) or raise_unsupported(), 10).passed
    assert 10 < len(received_cases) <= 10 * (1 + MAX_REPLACEMENTS)


def test_failures_are_grouped_by_cause():
    def fit_with_two_faults(case):
        values = fit_by_qr(case)
        n, p = case.X.shape
        return {
            "lm.sigma2": values["lm.sigma2"] * (n - p) / n,
            "lm.se": values["lm.se"] * np.sqrt((n - p) / n),
            "lm.leverage": lambda: values["missing"],
        }

    run = Run(load_subject(fit_with_two_faults)).add(f"design=normal,rows=9,seed={seed}" for seed in range(4))

    assert [{o.quantity for o in group} for group in group_by_cause(run.outcomes)] == [
        {"lm.sigma2", "lm.se"},
        {"lm.leverage"},
    ]
    assert "It fails on 4 cases, as do lm.se." in format_report(run)


def test_causes_that_shrink_to_one_failure_are_reported_once():
    subject = load_subject(lambda case: {"lm.fitted": fit_by_qr(case)["lm.fitted"] + 1})
    run = Run(subject).add(["design=normal,rows=9", "design=timestamps,rows=9"])

    assert len(group_by_cause(run.outcomes)) == 2
    assert format_report(run).count("lm.fitted differs on") == 1
    assert "It fails on 2 cases" in format_report(run) and "other causes" not in format_report(run)


def test_named_case_is_reported_and_saved_without_shrinking(lmparity, tmp_path):
    name, subject = "structure=nested_slope,groups=7,size=6,seed=3", f"{subjects.__file__}:halve_variances"
    result = lmparity(
        "run", "--subject", subject, "--case", name, "--only", "lmm.optimum", "--save", tmp_path
    )
    saved, case = pd.read_csv(tmp_path / "lmm.optimum.csv", **ROUND_TRIP_OPTIONS), load_case(name)

    assert f"lmm.optimum differs on {name} (n=42" in result.out
    assert all(
        expected_text in result.out for expected_text in ("at the maximum", "x × Intercept | g", "residual")
    )
    assert np.array_equal(saved[["Intercept | g", "x | g"]], case.random[0].Z)
    assert np.array_equal(saved["cell"], case.random[1].groups)


class Panic(BaseException):
    pass


def test_base_exception_is_an_error():
    def raise_panic(case):
        raise Panic("index out of bounds")

    (outcome,) = compare(fixtures.load_fixture("worked-example"), raise_panic)

    assert (outcome.verdict, outcome.diagnosis) == (Verdict.ERROR, "raised Panic: index out of bounds")


@pytest.mark.parametrize(
    ("fault", "expected_text"),
    [
        ("time.sleep(600)", "gave no answer within 5 s"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "crashed the process"),
        ("os._exit(0)", "ended the process, with status 0"),
    ],
)
def test_timeout_or_crash_fails_and_names_its_case(lmparity, tmp_path, fault, expected_text):
    file = tmp_path / "faulty.py"
    file.write_text(
        f"import os, signal, time\ndef fit(case):\n    if case.name == 'longley': {fault}\n    return {{}}\n"
    )
    result = lmparity("run", "--subject", f"{file}:fit", "--timeout", 5, "--json")

    assert (result.status, result.json["passed"], result.json["stopped"]["case"]) == (1, False, "longley")
    assert expected_text in result.json["stopped"]["cause"]


def test_plugin_preserves_user_options_and_hypothesis_profile(pytester):
    pytester.makeconftest(
        "from hypothesis import settings\n"
        "settings.register_profile('mine', max_examples=7)\nsettings.load_profile('mine')\n"
        "def pytest_addoption(parser): parser.addoption('--seed')\n"
    )
    pytester.makepyfile(
        "from hypothesis import settings\nfrom parity_tests.plugin import get_options\n"
        "def test_mine(pytestconfig):\n"
        "    assert (settings().max_examples, pytestconfig.getoption('seed')) == (7, 'abc')\n"
        "    assert get_options(pytestconfig) == ('sklearn', 3, 0)\n"
    )
    options = ("--seed", "abc", "--examples", "3", "--subject=sklearn")

    pytester.runpytest_subprocess("-p", "parity_tests.plugin", *options).assert_outcomes(passed=1)


def render_all_views(data):
    result = check(data, "y ~ x1 + log(x2 + 100)")
    return result and str(result) and len(result.table()) and len(result.to_frame()) and result._repr_html_()


def test_concurrent_checks_preserve_stdout_and_warning_filters():
    data = pd.read_csv(FIXTURES / "regression_n30.csv")
    render_all_views(data)  # its imports add filters of their own
    before = sys.stdout, warnings.showwarning, list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(render_all_views, [data[:rows] for rows in range(10, 30)]))

    assert all(results)
    assert (sys.stdout, warnings.showwarning, warnings.filters) == before


@pytest.mark.parametrize("load", [str, pd.read_csv])
def test_no_library_changes_the_warning_filters_outside_the_lock(load, monkeypatch):
    """An unlocked change is a race condition, which the test with threads detects only occasionally."""
    data, unlocked, enter = load(FIXTURES / "regression_n30.csv"), [], warnings.catch_warnings.__enter__

    def record_unlocked_entry(self):
        if not suppression._SHARED_STATE.active_count and not suppression._SHARED_STATE.lock.locked():
            unlocked.append(sys._getframe(1).f_code.co_filename)
        return enter(self)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", record_unlocked_entry)

    assert render_all_views(data)
    assert unlocked == []


def test_baseline_agreement_cannot_become_a_known_defect():
    def get_outcome(subject):
        (only_outcome,) = Run(subject, "lm.coef").add(["longley"]).outcomes
        return only_outcome

    within_bound = inject_error(STATSMODELS, "lm.coef", 1 + 1e-7, lambda case: case.name == "longley")
    without_coefficients = replace(STATSMODELS, read=lambda case: {"lm.se": STATSMODELS(case)["lm.se"]})

    assert compare(fixtures.load_fixture("longley"), within_bound, "lm.coef")[0].verdict is Verdict.KNOWN
    assert get_outcome(within_bound).verdict is Verdict.DIFFERS
    assert "no longer returned" in get_outcome(without_coefficients).diagnosis


def test_every_fixed_case_has_a_baseline_for_each_release():
    baseline = json.loads((FIXTURES / "pinned.json").read_text())["statsmodels"]

    assert [set(FIXED_CASES) - set(by_case) for by_case in baseline.values()] == [set(), set()], (
        "run fixtures/write_baseline.py"
    )


@pytest.mark.parametrize("id", ["lmm.new_mean", "lmm.icc", "lm.hat", "lm.se"])
def test_known_fit_exception_fails_no_selected_quantity(id):
    run = Run(STATSMODELS, id).add(["mixed-collinear", "grunfeld-two-way-text"])

    assert not any(outcome.failed for outcome in run.outcomes)


def test_skipped_case_reports_its_missing_features(lmparity):
    result = lmparity(
        "run",
        "--subject",
        "parity_tests.selftests.harness.test_run:return_no_values",
        "--case",
        "design=units,cov=HC3",
    )

    assert result.status == 1 and 'supports("HC3")' in result.out


def return_no_values(case):
    return {}
