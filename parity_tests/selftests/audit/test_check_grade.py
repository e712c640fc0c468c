"""The minor grade: small errors pass only if they have a known cause."""

import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from parity_tests import check
from parity_tests.store import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore")
SLEEP = pd.read_csv(FIXTURES / "mixed/sleepstudy.csv")
OPTIMAL_RATIO = 1378.1785 / 960.4566  # of the variances, from lme4
MAX_LOGLIK = -893.232543


def fit_at_ratio(factor, data=SLEEP):
    model = smf.mixedlm("Reaction ~ Days", data, groups="Subject")
    return model.fit(start_params=[(factor * OPTIMAL_RATIO) ** 0.5], method="bfgs", maxiter=0)


def test_small_shortfall_is_minor_and_fails_the_strict_check():
    results = fit_at_ratio(1.01)
    result = check(results)

    assert 1e-4 < MAX_LOGLIK - results.llf < 0.01
    assert (result.passed, result.grade) == (True, "minor")
    assert 1e-3 < results.bse["Intercept"] / 9.746716 - 1 < 1e-2  # lme4's standard error
    assert "at least 2 correct digits" in result.headline and "stopping rule" in result.warnings[0]
    assert check(results, strict=True).grade == "wrong"


def test_standard_error_above_one_percent_is_wrong():
    results = fit_at_ratio(1.045)

    assert MAX_LOGLIK - results.llf < 0.01 < results.bse["Intercept"] / 9.746716 - 1
    assert check(results).grade == "wrong"


def test_error_that_crosses_the_significance_level_is_wrong():
    target = 0.999 * stats.norm.isf(0.025) * 9.746716  # an intercept with p just over 0.05 at the optimum
    results = fit_at_ratio(0.99, SLEEP.assign(Reaction=SLEEP.Reaction - 251.405105 + target))

    assert results.pvalues["Intercept"] < 0.05
    assert (check(fit_at_ratio(0.99)).grade, check(results).grade) == ("minor", "wrong")


def test_unexplained_error_is_wrong_beside_a_minor_shortfall():
    results = fit_at_ratio(1.01)
    results._results.params[1] += 0.002  # 0.25% of its standard error
    results._results.fe_params = results._results.params[:2]

    assert check(results).grade == "wrong"


def test_known_defect_is_minor_and_a_smaller_unexplained_error_is_wrong():
    y = 1e3 * SLEEP.Reaction
    ill_conditioned = sm.OLS(y, sm.add_constant(SLEEP.Days + 3e6)).fit(method="qr")
    modified = sm.OLS(y, sm.add_constant(SLEEP.Days)).fit()
    expected_se = modified.bse["Days"]  # a shift of the predictor does not change it
    assert check(modified).grade == "correct"
    modified._results.params *= 1 + 2e-6

    assert 2e-6 < abs(ill_conditioned.bse["Days"] / expected_se - 1) < 0.01
    assert check(ill_conditioned).grade == "minor"
    assert check(modified).grade == "wrong"
