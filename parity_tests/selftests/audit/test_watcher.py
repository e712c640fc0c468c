"""Which fits the watcher observes, which of them it checks, and what it reports."""

import signal
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from parity_tests import api
from parity_tests.audit import check
from parity_tests.audit.watch import sampling
from parity_tests.audit.watch.records import FitRecord, apply_replacements, get_exit_status, select_by_status
from parity_tests.core.model import InputError
from parity_tests.reports import text_watch
from parity_tests.selftests.audit.watch_support import record_fits

pytestmark = pytest.mark.filterwarnings("ignore")

ROW_COUNT = 24
RNG = np.random.default_rng(1)
X = np.c_[np.ones(ROW_COUNT), RNG.normal(size=(ROW_COUNT, 2))]
y = RNG.normal(size=ROW_COUNT)
ROWS = np.arange(ROW_COUNT)
GROUPS = ROWS // 4


@pytest.fixture
def records():
    with record_fits() as records:
        yield records


def get_statuses(records):
    return [record.status for record in records]


def get_summary(records, **options):
    return " ".join(" ".join(text_watch.format_summary(records, **options)).split())


def test_internal_fits_of_statsmodels_and_lmparity_are_excluded(records):
    fit = sm.OLS(y, X).fit()
    sm.stats.het_breuschpagan(fit.resid, X)
    assert fit.get_influence().dfbetas.shape == X.shape
    assert api.check(fit)

    assert [record.call_name for record in records] == ["", "het_breuschpagan", "OLSInfluence.dfbetas"]
    assert get_statuses(records) == ["correct"] * 3


def test_each_fitting_method_is_recorded_once_at_its_line(records):
    fit = sm.OLS(y, X).fit(cov_type="HC1")
    fit.get_robustcov_results("HC3")
    sm.GLSAR(y, X).iterative_fit(5)

    assert get_statuses(records) == ["correct"] * 3
    assert [record.call_site[0][1] - records[0].call_site[0][1] for record in records] == [0, 1, 2]


def test_fit_is_checked_before_its_data_change(records):
    response, design = y.copy(), X.copy()
    sm.OLS(response, design).fit()
    design[:, 1], response[:] = 0, 1

    assert get_statuses(records) == ["correct"]


def test_unsupported_models_are_listed_by_name(records):
    sm.Logit(1.0 * (y > 0), X).fit(disp=0)
    sm.GLM(y, X).fit()
    sm.QuantReg(y, X).fit()
    sm.OLS(y, X).fit_regularized(alpha=0.1, refit=True)
    sm.OLS(np.c_[y, y], X).fit()

    assert get_statuses(records) == ["unsupported"] * 5
    for name in ("Logit.fit", "GLM.fit", "QuantReg.fit", "OLS.fit_regularized", "OLS.fit:"):
        assert f"Not checked: {name}" in get_summary(records)
    assert get_exit_status(records) == 1
    sm.OLS(y, X).fit()
    assert get_exit_status(records) == 0


def test_non_finite_estimates_are_wrong(records):
    sm.OLS(np.where(ROWS == 2, np.nan, y), X).fit()
    sm.OLS(np.where(ROWS == 2, -np.inf, y), X).fit()

    assert get_statuses(records) == ["wrong", "wrong"]


def test_subclass_is_checked_as_its_base_class(records):
    class NamedOLS(sm.OLS):
        pass

    NamedOLS(y, X).fit()
    NamedOLS(y, np.c_[np.ones(ROW_COUNT), 1.7e15 + 8.64e10 * ROWS]).fit()

    assert get_statuses(records) == ["correct", "wrong"]


def test_unidentified_mixed_model_is_wrong(records):
    data = pd.DataFrame({"y": y, "visit": ROWS % 2, "subject": ROWS // 2})
    smf.mixedlm("y ~ visit", data, groups="subject", re_formula="visit").fit()

    assert get_statuses(records) == ["wrong"]


def test_caveats_and_warnings_are_shown_even_if_not_verbose(records):
    saturated = sm.OLS(y[:3], X[:3]).fit()
    smf.ols("y ~ x + x**2", pd.DataFrame({"y": y, "x": X[:, 1]})).fit()

    assert get_exit_status(records) == 0
    assert api.check(saturated).warnings[0] in get_summary(records, verbose=False)
    assert "I(x**2)" in get_summary(records, verbose=False)


def test_minor_error_is_shown_and_passes(records):
    model = sm.MixedLM(y + 10 * GROUPS, X, GROUPS)
    root_at_optimum = np.sqrt(model.fit(method="bfgs", gtol=1e-8).cov_re_unscaled[0])
    model.fit(start_params=1.008 * root_at_optimum, method="bfgs", maxiter=0)

    assert get_statuses(records) == ["correct", "minor"]
    assert get_exit_status(records) == 0
    assert "below the maximum" in get_summary(records, verbose=False)


def test_many_similar_messages_do_not_hide_a_different_one():
    warnings = [*(f"p is 0.{number}." for number in range(50)), "A term was dropped."]
    summary = get_summary([FitRecord((("a.py", 1),), "correct", warnings=(text,)) for text in warnings])

    assert summary.count("p is") == 3
    assert "Not shown: 47 messages" in summary
    assert "A term was dropped." in summary


def test_control_characters_are_escaped():
    record = FitRecord((("a\x1b[2J.py", 1),), "wrong", "x\x1b[31m is wrong", ("\x1b[1m",))

    assert "\x1b" not in get_summary([record])


def test_refit_replaces_only_the_fit_that_was_checked(records):
    model = sm.MixedLM(y + 10 * GROUPS, X, GROUPS)
    fits = [model.fit(method="bfgs", maxiter=0) for _ in range(3)]
    api.check(fits[0])
    api.check(fits[1]).refit()

    assert get_statuses(apply_replacements(records)) == ["wrong", "replaced", "wrong", "correct"]


def fit_with_clusters(labels):
    return sm.OLS(y, X).fit(cov_type="cluster", cov_kwds={"groups": labels})


def fit_square(dtype):
    return smf.ols("y ~ I(age**2)", pd.DataFrame({"y": y, "age": (ROWS + 18).astype(dtype)})).fit()


# For each condition, a function that makes a correct fit or, with the same signature, a wrong one.
FITS_BY_CONDITION = {
    "zero weights": lambda is_wrong: sm.WLS(y, X, np.where(is_wrong & (ROWS < 9), 0, 1.0 + ROWS)).fit(),
    "NaN response": lambda is_wrong: sm.OLS(np.where(is_wrong & (ROWS == 2), np.nan, y), X).fit(),
    "rank": lambda is_wrong: sm.OLS(y, X[:, [0, 1, 2 - is_wrong]]).fit(),
    "scaling": lambda is_wrong: sm.OLS(y, X * [1, 1, 1e9**is_wrong]).fit(cov_type="HC1"),
    "integer overflow": lambda is_wrong: sm.OLS((ROWS * 10_000**is_wrong).astype("int32"), X[:, 1:]).fit(),
    "boolean": lambda is_wrong: sm.OLS((y > 0).astype(bool if is_wrong else float), X[:, 1:]).fit(),
    "leverage 1": lambda is_wrong: sm.OLS(y, np.c_[X, 3 - 2 * is_wrong > ROWS]).fit(cov_type="HC3"),
    "near constant": lambda is_wrong: sm.OLS(y, X[:, 1:] * [1e3, 1e-6 if is_wrong else 1e4] + [0, 7e4]).fit(),
    "missing cluster": lambda is_wrong: fit_with_clusters(np.where(is_wrong & (ROWS < 6), np.nan, GROUPS)),
    "formula overflow": lambda is_wrong: fit_square("int8" if is_wrong else "int64"),
    "stopped early": lambda is_wrong: sm.MixedLM(y + 10 * GROUPS, X, GROUPS).fit(
        method="bfgs", gtol=1e3 if is_wrong else 1e-7
    ),
}


@pytest.mark.parametrize("condition", FITS_BY_CONDITION)
def test_wrong_fit_outside_the_sample_is_checked(records, monkeypatch, condition):
    monkeypatch.setattr(sampling.Sampler, "select_call", lambda self, signature: False)
    for is_wrong in (False, True):
        FITS_BY_CONDITION[condition](is_wrong)

    assert get_statuses(records) == ["correct" if condition == "stopped early" else "screened", "wrong"]


def test_long_loop_checks_first_fits_and_new_signatures_and_counts_the_rest(records):
    for number in range(1, 501):
        sm.OLS(y, X[:, :2] if number in range(400, 405) else X).fit()
    checked = [record.number for record in select_by_status(records, "correct")]

    assert checked[:60] == list(range(1, 61))
    assert [number for number in checked if 400 <= number < 405] == [400, 401, 402]
    assert len(checked) < 80
    assert checked[-1] > 500 / sampling.GROWTH_FACTOR
    assert f"500 fits: {len(checked)} correct, {500 - len(checked)} only screened" in get_summary(records)


def test_signature_is_not_sampled_after_the_screen_misses_a_failure(records, monkeypatch):
    monkeypatch.setattr(check, "check_fit", Mock(side_effect=InputError("unsupported option")))
    for _ in range(100):
        sm.OLS(y, X).fit()

    assert get_statuses(records) == ["unsupported"] * 100


@pytest.mark.parametrize("exception_type", [TimeoutError, KeyboardInterrupt, SystemExit, ValueError])
def test_exception_from_a_signal_handler_reaches_the_caller(records, monkeypatch, exception_type):
    def raise_exception(signal_number, frame):
        raise exception_type("from the handler")

    def read_standard_errors(results):
        signal.raise_signal(signal.SIGUSR1)
        return np.sqrt(np.diag(results.cov_params()))

    monkeypatch.setattr(sm.regression.linear_model.RegressionResults, "bse", property(read_standard_errors))
    previous_handler = signal.signal(signal.SIGUSR1, raise_exception)
    try:
        with pytest.raises(exception_type, match="from the handler"):
            sm.OLS(y, X).fit()
    finally:
        handler_after_fit = signal.signal(signal.SIGUSR1, previous_handler)

    assert handler_after_fit is raise_exception
    assert get_statuses(records) == ["correct"]
