"""Tests and confidence intervals, for one coefficient and for the hypothesis Rβ = q."""

import numpy as np
import statsmodels.api as sm
from hypothesis import given
from scipy import stats

from parity_tests import assert_parity
from parity_tests.strategies import linear_cases


@given(linear_cases())
def test_standard_errors_and_t_ratios(case):
    results = sm.OLS(case.y, case.X).fit()
    se = np.sqrt(np.diag(results.cov_params()))

    assert_parity(case, {"lm.se": se, "lm.t": results.params / se})
    assert_parity(case, {"lm.se": results.bse, "lm.t": results.tvalues})


@given(linear_cases())
def test_two_sided_p_values(case):
    results, (n, p) = sm.OLS(case.y, case.X).fit(), case.X.shape

    assert_parity(case, {"lm.pvalue": 2 * stats.t.sf(np.abs(results.tvalues), n - p)})
    assert_parity(case, {"lm.pvalue": results.pvalues})


@given(linear_cases() | linear_cases("alpha"))
def test_confidence_intervals(case):
    results = sm.OLS(case.y, case.X).fit()
    b, margin = results.params, stats.t.isf(case.alpha / 2, results.df_resid) * results.bse

    assert_parity(case, {"lm.ci": np.column_stack([b - margin, b + margin])})
    assert_parity(case, {"lm.ci": results.conf_int(case.alpha)})


@given(linear_cases())
def test_linear_combinations(case):
    results, R = sm.OLS(case.y, case.X).fit(), case.R
    se = np.sqrt(np.diag(R @ results.cov_params() @ R.T))
    t_test = results.t_test((R, case.q))

    assert_parity(case, {"lm.contrast": R @ results.params, "lm.contrast_se": se})
    assert_parity(case, {"lm.contrast": t_test.effect, "lm.contrast_se": np.ravel(t_test.sd)})


@given(linear_cases())
def test_wald_chi_squared(case):
    results, R = sm.OLS(case.y, case.X).fit(), case.R
    d = R @ results.params - case.q
    W = d @ np.linalg.solve(R @ results.cov_params() @ R.T, d)
    wald = results.wald_test((R, case.q), use_f=False, scalar=True)

    assert_parity(case, {"lm.wald": W, "lm.wald_pvalue": stats.chi2.sf(W, len(R))})
    assert_parity(case, {"lm.wald": wald.statistic, "lm.wald_pvalue": wald.pvalue})


@given(linear_cases())
def test_wald_f(case):
    results, R = sm.OLS(case.y, case.X).fit(), case.R
    d = R @ results.params - case.q
    F = d @ np.linalg.solve(R @ results.cov_params() @ R.T, d) / len(R)
    f_test = results.f_test((R, case.q))

    assert_parity(case, {"lm.wald_f": F, "lm.wald_f_pvalue": stats.f.sf(F, len(R), results.df_resid)})
    assert_parity(case, {"lm.wald_f": f_test.fvalue, "lm.wald_f_pvalue": f_test.pvalue})


@given(linear_cases())
def test_overall_f(case):
    y, (n, p) = case.y, case.X.shape
    results = sm.OLS(y, case.X).fit()
    centred, df_model = (y - y.mean(), p - 1) if case.has_constant else (y, p)
    F = (centred @ centred - results.ssr) / df_model / results.scale

    assert_parity(case, {"lm.f": F, "lm.f_pvalue": stats.f.sf(F, df_model, n - p)})
    assert_parity(case, {"lm.f": results.fvalue, "lm.f_pvalue": results.f_pvalue})
