"""The verdict and the text of the report. Expected values are R's or exact, as each test notes."""

import io
import pickle
import sys
import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from flint import fmpq, fmpq_mat

from parity_tests import InputError, Verdict, check
from parity_tests.audit.check import formatting
from parity_tests.harness.comparison import oracle
from parity_tests.harness.defects.registry import DEFECTS
from parity_tests.harness.subjects.statsmodels import mixed_fit
from parity_tests.reports import progress
from parity_tests.reports.check_tables import CORRECT_LABEL
from parity_tests.store import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore")  # statsmodels', about the fits that are checked
RATS, CARS, YEARS = (
    pd.read_csv(FIXTURES / f"check/{name}.csv") for name in ("bodyweight", "mtcars", "year-polynomial")
)
SLEEP, PASTES, FEW = (
    pd.read_csv(FIXTURES / f"mixed/{name}.csv") for name in ("sleepstudy", "pastes", "few_groups")
)
QUARTIC = "y ~ year + I(year**2) + I(year**3) + I(year**4)"


def simulate_survey(n=60, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "g": np.arange(n) % 6, "sex": rng.integers(0, 2, n)})
    data["people"], data["w"] = rng.lognormal(15, 1, n).round(), rng.uniform(1, 50, n)
    return data.assign(y=10 + data.x + data.sex + rng.normal(size=n))


SURVEY = simulate_survey()


def build_growth_model():
    return smf.mixedlm("weight ~ Time * C(Diet)", RATS, groups="Rat", re_formula="~Time")


def fit_clustered(formula, data=SURVEY, cluster_column="g"):
    return smf.ols(formula, data).fit(
        cov_type="cluster", cov_kwds={"groups": data[cluster_column].to_numpy()}
    )


def format_report(result):
    return " ".join(str(result).split())


def fit_with_shifted_slope(shift):
    fit = smf.ols("y ~ x", SURVEY).fit()
    fit.summary()  # caches the residuals, so that only the slope's row changes
    fit._results.params[1] += shift
    return fit


# The verdict.


@pytest.mark.parametrize("seed", range(5))
def test_large_units_pass_in_a_short_report(seed):
    result = check(smf.ols("y ~ people + x + sex", simulate_survey(400, seed)).fit())

    assert result.headline == "You can use this fit: every number in its summary is correct."
    assert len(str(result).splitlines()) <= 4 + 30


def test_error_below_printed_precision_passes_unless_strict_or_selected():
    assert check(fit_with_shifted_slope(3e-5)).passed
    assert not check(fit_with_shifted_slope(7e-5)).passed
    assert not check(fit_with_shifted_slope(3e-5), strict=True).passed
    assert not check(fit_with_shifted_slope(3e-5), only="lm.coef").passed
    assert check(fit_with_shifted_slope(1e-7), only="lm.coef").passed


@pytest.mark.parametrize(
    "name", ["rsquared", "rsquared_adj", "fvalue", "f_pvalue", "llf", "aic", "bic", "condition_number", "bse"]
)
def test_each_printed_statistic_is_checked(name):
    fit = smf.ols("y ~ x", SURVEY).fit()
    fit._results._cache[name] = np.asarray(getattr(fit, name))[()] * 1.02

    assert not check(fit).passed


def test_printed_margin_is_not_added_to_the_relative_tolerance():
    # The slope is about 1 and has 4 decimals: the margin is 5e-5, and the relative tolerance about 1e-6.
    assert check(fit_with_shifted_slope(4.98e-5)).passed
    assert not check(fit_with_shifted_slope(5.02e-5)).passed


def test_wrong_diagnostic_fails_and_coefficients_are_reported_correct():
    fit = smf.ols("y ~ x", SURVEY).fit()
    fit._results._cache["condition_number"] = 5.0
    result = check(fit)

    assert result.headline.startswith("Do not use this fit's diagnostics: the condition number is 5")
    assert "The coefficients are correct" in format_report(result)


def test_exception_from_summary_is_in_the_headline(monkeypatch):
    fit = smf.ols("y ~ x", SURVEY).fit()
    monkeypatch.setattr(type(fit._results), "summary", lambda self: 1 / 0)

    assert "summary() raised ZeroDivisionError" in check(fit).headline


def test_columns_with_any_labels_are_found_in_the_summary():
    X = pd.DataFrame({0: 1.0, " x ": SURVEY.x})
    fit = sm.OLS(SURVEY.y, X).fit()
    fit._results.params[1] += 3e-5

    assert check(fit).passed


def test_formula_is_not_evaluated_again():
    calls = []

    def count_call(x):
        calls.append(1)
        return x

    fit = smf.ols("y ~ count_call(x)", SURVEY).fit()
    calls.clear()

    assert check(fit).passed and not calls


def test_workaround_for_booleans_is_conversion_to_float():
    result = check(sm.OLS(SURVEY.y > 10, SURVEY[["w"]]).fit())

    assert not result.passed and "astype(float)" in result.mend.advice


def test_non_estimable_coefficient_with_a_pvalue_fails():
    result = check(smf.ols("y ~ x + sex + other", SURVEY.assign(other=1 - SURVEY.sex)).fit())

    assert "cannot determine" in result.headline and not result.passed
    assert all(
        expected_text in format_report(result)
        for expected_text in ("sex (p =", "other rows", "Drop the column other")
    )
    assert " x (p =" not in format_report(result)


def test_only_coefficients_affected_by_leverage_one_have_no_standard_error():
    fit = smf.ols("mpg ~ wt + C(carb)", CARS).fit(cov_type="HC3")
    result = check(fit)

    assert result.passed == fit.pvalues.isna().all()  # rounding decides between noise and NaN
    assert "0/0" in result.headline
    se = result.table().se
    assert list(se.index[se.isna()]) == ["C(carb)[T.6]", "C(carb)[T.8]"]
    assert se["wt"] == pytest.approx(0.776287, abs=1e-6)  # sandwich::vcovHC, without those two cars


def test_negative_variance_fails():
    signs = np.array([1, -1, -1, 1] * 3)  # they cancel within each cluster dimension, but not within a cell
    data = pd.DataFrame({"y": signs + np.arange(12) / 100, "a": [0, 0, 1, 1] * 3, "b": [0, 1] * 6})

    assert (
        "Do not use this fit: the variance of Intercept is negative"
        in check(data, "y ~ 1", cluster=["a", "b"]).headline
    )


@pytest.mark.parametrize(
    ("fit", "expected_text"),
    [
        (lambda: fit_clustered("y ~ x + sex + C(g)"), "is undefined"),
        (lambda: fit_clustered("y ~ C(g)"), "exactly 0"),
        (lambda: smf.ols("I(2 * x) ~ x + sex", SURVEY).fit(), "perfect"),
        (lambda: smf.ols("y ~ x + w", SURVEY[:3]).fit(), "saturated"),
        (lambda: smf.ols("y ~ 0 + C(g)", SURVEY).fit(cov_type="HC1"), "F is NaN"),
    ],
)
def test_caveat_passes_and_is_in_the_headline(fit, expected_text):
    result = check(fit())

    assert result.passed
    assert expected_text in result.headline


def test_unprinted_error_is_noted_and_fails_only_if_selected():
    fit = sm.OLS(SURVEY.y > 10, sm.add_constant(SURVEY.x)).fit()
    result = check(fit)

    assert result.passed
    assert "lm.tss_uncentred" in [outcome.quantity for outcome in result.wrong]
    assert "`uncentered_tss`" in result.secondary_note
    assert "lm." not in str(result)
    assert not check(fit, only="lm.tss_uncentred").passed


def fit_at_ratio(model, ratio):
    return model.fit(start_params=[ratio**0.5], method="bfgs", maxiter=0)


def test_mixed_fit_is_correct_within_the_shortfall_tolerance():
    model = smf.mixedlm("Reaction ~ Days", SLEEP, groups="Subject")
    optimal_ratio = 1378.1785 / 960.4566  # lme4's ratio, where the log-likelihood is -893.232543
    near, far = fit_at_ratio(model, optimal_ratio * 1.003), fit_at_ratio(model, optimal_ratio * 1.008)

    assert 1e-5 < -893.232543 - near.llf < 1e-4 < -893.232543 - far.llf
    assert check(near).passed and not check(near, strict=True).passed
    assert (check(near).grade, check(far).grade) == ("correct", "minor")


def test_standard_error_far_from_lme4s_on_the_boundary_fails():
    data = pd.read_csv(FIXTURES / "grouped_n10.csv")
    fit = fit_at_ratio(smf.mixedlm("response ~ predictor", data, groups="group"), 1e-7)
    ols = smf.ols("response ~ predictor", data).fit()  # which is lme4's fit at a variance of 0
    assert np.allclose(fit.bse_fe, ols.bse, rtol=0.1) and check(fit).passed

    fit._results.normalized_cov_params = fit.normalized_cov_params * 1.3
    fit._results._cache.clear()
    assert any("boundary" in failure.cause for failure in check(fit).failures)


# Workarounds and reference values.


def test_early_stop_reports_expected_values_at_the_optimum():
    result = check(build_growth_model().fit(), all=True)
    outcomes = {outcome.quantity: outcome for outcome in result.outcomes}

    assert "below the maximum" in result.headline
    assert "should be 0.0911" in result.details[0] and "should be 0.0017" in result.details[0]
    assert outcomes["lmm.G"].verdict is not Verdict.AGREES and outcomes["lmm.G"] in result.wrong
    assert outcomes["lmm.loglik"].reference == pytest.approx(-575.859874, abs=1e-6)  # lme4
    verdict_text = str(result).partition("Reference values")[0]
    assert not any(word in verdict_text for word in ("lmm.", "subject", "known"))


@pytest.mark.parametrize("strict", [False, True])
def test_early_stop_names_its_defect_in_every_value_that_it_changes(strict):
    results = build_growth_model().fit()
    result = check(results, strict=strict)
    outcomes = {outcome.quantity: outcome for outcome in result.wrong}

    assert not result.passed and results.llf < -575.87  # lme4's maximum is -575.859874
    assert outcomes["lmm.optimum"].defects == outcomes["lmm.G"].defects == ("misled-optimiser",)
    assert result.causes[0].startswith(DEFECTS["misled-optimiser"].title)
    assert "lmm.nobs" not in outcomes


def test_strict_check_fails_on_a_core_defect_with_no_error_bound():
    results = smf.ols(QUARTIC, YEARS).fit()
    result = check(results, strict=True, only="lm.coef")

    (outcome,) = result.wrong
    assert outcome.verdict is Verdict.INCONCLUSIVE and outcome.defects
    assert not result.passed and not check(results, strict=True).passed


def test_table_matches_lmertest():
    row = check(build_growth_model().fit()).table().loc["Time"]

    assert list(row.index) == ["estimate", "se", "df", "t", "pvalue", "lower", "upper"]
    assert list(row) == pytest.approx(
        [0.3596391, 0.0911397, 13, 3.946019, 0.00167408, 0.162744, 0.556535], rel=1e-4
    )


@pytest.mark.parametrize("options", [{}, {"method": "powell"}, {"reml": False, "maxiter": 1}])
def test_printed_call_and_refit_converge_to_the_optimum(options):
    model = build_growth_model()
    result = check(model.fit(**options))
    refitted = eval(result.mend.code, {"model": model})

    assert check(refitted).passed and check(result.refit()).passed
    assert refitted.reml == options.get("reml", True)
    assert not refitted.reml or result.refit().llf == pytest.approx(-575.859874, abs=1e-5)  # lme4


def test_workaround_for_a_table_builds_the_model():
    result = check(RATS, "weight ~ Time * factor(Diet) + (Time | Rat)")

    assert eval(result.mend.code, {"smf": smf, "data": RATS}).llf == pytest.approx(-575.859874, abs=1e-5)


def test_workaround_with_variance_components_passes():
    model = smf.mixedlm("strength ~ 1", PASTES, groups="batch", re_formula="1", vc_formula={"c": "0 + cask"})
    result = check(model.fit(method="bfgs", maxiter=0))

    assert check(eval(result.mend.code, {"model": model, "np": np})).passed


def test_refit_rejects_a_linear_fit():
    with pytest.raises(InputError, match="mixed"):
        check(SURVEY, "y ~ x").refit()


def test_no_workaround_is_printed_unless_it_passes():
    result = check(smf.mixedlm("Reaction ~ Days", SLEEP, groups="Subject").fit(), only="lmm.G_se")

    assert result.mend is None
    assert "No workaround" in str(result)


def solve_quartic_exactly():
    X = fmpq_mat([[int(year) ** k for k in range(5)] for year in YEARS.year])
    y = fmpq_mat([[fmpq(*value.as_integer_ratio())] for value in YEARS.y])
    return [int(b.p) / int(b.q) for b in (X.transpose() * X).solve(X.transpose() * y).entries()]


@pytest.mark.parametrize("limit", [oracle.LINEAR_LIMIT, 0], ids=["oracle", "float64"])
def test_printed_reference_digits_match_exact_arithmetic(limit, monkeypatch):
    monkeypatch.setattr(oracle, "LINEAR_LIMIT", limit)
    result = check(smf.ols(QUARTIC, YEARS).fit())

    assert not result.passed and "Subtract" in result.mend.advice
    for line, expected in zip(
        str(result).partition("upper\n")[2].splitlines(), solve_quartic_exactly(), strict=False
    ):
        printed = Decimal(line.split()[-7])
        assert abs(printed - Decimal(expected)) <= Decimal(10) ** printed.as_tuple().exponent / 2
    assert not limit or list(result.table().estimate) == pytest.approx(solve_quartic_exactly(), rel=1e-14)


def test_unverified_values_are_named_above_the_oracle_limit(monkeypatch):
    monkeypatch.setattr(oracle, "LINEAR_LIMIT", 0)

    assert "cannot verify" in format_report(check(SURVEY.assign(y=SURVEY.y + 1e12), "y ~ x"))


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.23456, 1e-9, "1.2346"),
        (1.23456, 1e-3, "1.2"),
        (1e-17, 1e-15, "0"),
        (3.3, 5, "?"),
        (180, 1e-12, "180"),
    ],
)
def test_expected_value_is_rounded_to_its_certain_digits(value, error, text):
    assert formatting.format_certain_digits(value, error, 5) == text


# Usage errors and remarks.


def test_ols_weights_are_reported_as_a_usage_error():
    result = check(smf.ols("y ~ x", SURVEY, weights=SURVEY.w).fit())

    assert not result.passed
    assert "wls was meant" in format_report(result) and "wls" in result.mend.advice


def test_gls_with_dropped_rows_is_reported_as_a_usage_error():
    sigma = 0.5 ** abs(np.arange(60) - np.arange(60)[:, None])
    result = check(
        sm.GLS(SURVEY.y.mask(SURVEY.index % 9 == 3), sm.add_constant(SURVEY.x), sigma, missing="drop").fit()
    )

    assert not result.passed
    assert all(
        expected_text in format_report(result)
        for expected_text in ('missing="drop"', "53 rows used, 7 dropped", "yourself")
    )


@pytest.mark.parametrize(
    ("result", "expected_text"),
    [
        (lambda: check(smf.ols("y ~ 0 + w", SURVEY).fit()), "taken about zero"),
        (lambda: check(FEW, "y ~ arm + t + (1 | g)"), "0.0575 by Satterthwaite"),  # lmerTest
        (lambda: check(fit_clustered("mpg ~ wt", CARS, "carb")), "0.029 by CR2"),  # clubSandwich
        (lambda: check(SURVEY, "y ~ g + I(g^2)"), "another model"),
        (
            lambda: check(
                smf.mixedlm("strength ~ 1", PASTES, groups="batch", vc_formula={"c": "0 + cask"}).fit()
            ),
            "strength ~ 1 + (1 | batch:cask), by REML",
        ),
    ],
)
def test_report_contains_the_remark(result, expected_text):
    assert expected_text in format_report(result())


@pytest.mark.parametrize(
    ("data", "formula"),
    [(SURVEY, "y ~ x * C(g)"), (SURVEY, "y ~ 0 + C(g)"), (SLEEP, "Reaction ~ Days + (Days | Subject)")],
)
def test_ordinary_fit_gets_no_remark(data, formula):
    assert check(data, formula).remarks == []


def test_cr2_gives_reference_values_and_no_workaround():
    result = check(CARS, "mpg ~ wt", cluster="carb", cov_type="CR2")

    assert result.headline.startswith("Use the reference values") and "workaround" not in str(result)
    assert result.table().pvalue["wt"] == pytest.approx(0.02930449066, rel=1e-6)  # clubSandwich


# The user's object.


@pytest.mark.parametrize(
    "make_fit", [lambda: fit_clustered("y ~ x + sex"), lambda: build_growth_model().fit()]
)
def test_check_does_not_mutate_the_results(make_fit):
    def capture_state():
        parts = [fit._results, fit.model, fit.model.data]
        arrays = [
            {k: v for k, v in vars(part).items() if isinstance(v, np.ndarray | float)} for part in parts
        ]
        return (
            [sorted(vars(part)) for part in parts],
            sorted(getattr(fit, "_cache", ())),
            pickle.dumps(arrays),
        )

    fit = make_fit()
    before = capture_state()
    result = check(fit, all=True)
    assert str(result) and result.outcomes

    assert capture_state() == before


def test_order_dependent_f_pvalue_is_reported_and_not_mutated():
    fit, unchecked_fit = fit_clustered("y ~ x + sex"), fit_clustered("y ~ x + sex")

    assert "f_pvalue read before summary()" in format_report(check(fit))
    assert fit.f_pvalue == unchecked_fit.f_pvalue


@pytest.mark.parametrize(
    ("model", "later_options"),
    [
        (lambda: smf.mixedlm("weight ~ Time", RATS, groups="Rat"), {"reml": False}),
        (lambda: smf.ols(QUARTIC, YEARS), {"method": "qr"}),
    ],
)
def test_later_fit_of_the_same_model_changes_nothing(model, later_options):
    fit = model().fit()
    before, unread = str(check(fit)), check(fit)
    fit.model.fit(**later_options)

    assert str(check(fit)) == str(unread) == before


# The command, and its limits.


def test_all_lists_every_quantity_with_both_values(lmparity):
    command = ("check", FIXTURES / "regression_n30.csv", "y ~ x1 + x2")
    line = next(
        line for line in lmparity(*command, "--all").out.splitlines() if line.startswith("lm.average_se")
    )

    assert line.split()[1:] == [CORRECT_LABEL, "1.020145659", "1.020145659"]
    assert "lm." not in lmparity(*command).out
    assert lmparity(*command, "--strict").status == 0


def test_size_limit_message_names_the_limit_and_the_alternative(monkeypatch):
    monkeypatch.setattr(mixed_fit, "MAX_GROUPS", 10)

    headline = check(SLEEP, "Reaction ~ Days + (1 | Subject)").headline
    assert "10 groups" in headline and "check(results)" in headline


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(terminal, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", stream := Stream())
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    with progress.show_progress("Checking"):
        deadline = time.monotonic() + (5 if terminal else 0.05)
        while not stream.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)

    assert ("Checking" in stream.getvalue()) == terminal


def test_strict_headline_reports_the_optimiser_shortfall():
    early = smf.mixedlm("Reaction ~ Days", SLEEP, groups="Subject").fit(method="nm", maxiter=1)

    assert "below the maximum of the log-likelihood" in check(early, strict=True).headline
