"""Tests of the residuals, each as its textbook regression and as statsmodels' call.

Where statsmodels has a known defect, its call is compared only on the cases that the defect leaves alone.
"""

import numpy as np
import statsmodels.api as sm
from hypothesis import assume, given
from scipy import stats
from statsmodels.stats import diagnostic

from parity_tests import assert_parity
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.strategies import linear_cases


def fit_if_applicable(case, id):
    """Return statsmodels' fit, or reject a case on which the quantity `id` is not defined."""
    assume(make_reference(case).applies(CATALOGUE[id]))
    return sm.OLS(case.y, case.X).fit()


def compute_sse(X, y):
    e = y - X @ np.linalg.lstsq(X, y)[0]
    return e @ e


def compute_r2(X, y):
    return 1 - compute_sse(X, y) / np.sum((y - y.mean()) ** 2)


@given(linear_cases())
def test_breusch_pagan(case):
    e = fit_if_applicable(case, "lm.breusch_pagan").resid
    statistic, pvalue, *_ = diagnostic.het_breuschpagan(e, case.X)

    assert_parity(case, {"lm.breusch_pagan": len(e) * compute_r2(case.X, e**2)})
    assert_parity(case, {"lm.breusch_pagan": statistic, "lm.breusch_pagan_pvalue": pvalue})


@given(linear_cases())
def test_white(case):
    e = fit_if_applicable(case, "lm.white").resid
    X = sm.add_constant(stats.zscore(case.X[:, 1:]))  # in the data's units: the defect auxiliary-units
    first, second = np.triu_indices(X.shape[1])
    products = X[:, first] * X[:, second]
    assume(np.linalg.cond(products) < 1e4)
    statistic, pvalue, *_ = diagnostic.het_white(e, X)

    assert_parity(case, {"lm.white": len(e) * compute_r2(products, e**2)})
    assert_parity(case, {"lm.white": statistic, "lm.white_pvalue": pvalue})


@given(linear_cases())
def test_goldfeld_quandt(case):
    fit_if_applicable(case, "lm.goldfeld_quandt")
    X, y, (n, p) = case.X, case.y, case.X.shape
    half = n // 2
    df1, df2 = half - p, n - half - p
    F = (compute_sse(X[half:], y[half:]) / df2) / (compute_sse(X[:half], y[:half]) / df1)
    statistic, pvalue, _ = diagnostic.het_goldfeldquandt(y, X, store=True)[:3]

    assert_parity(case, {"lm.goldfeld_quandt": F, "lm.goldfeld_quandt_pvalue": stats.f.sf(F, df2, df1)})
    assert_parity(case, {"lm.goldfeld_quandt": statistic})
    if df1 == df2:  # or else: the defect goldfeld-quandt-df
        assert_parity(case, {"lm.goldfeld_quandt_pvalue": pvalue})


@given(linear_cases())
def test_breusch_godfrey(case):
    results = fit_if_applicable(case, "lm.breusch_godfrey")
    e, n = results.resid, len(case.y)
    lags = [np.r_[np.zeros(k), e[:-k]] for k in range(1, min(10, n // 5) + 1)]
    by_hand = n * (1 - compute_sse(np.column_stack([case.X, *lags]), e) / (e @ e))
    statistic, pvalue, *_ = diagnostic.acorr_breusch_godfrey(results, store=True)

    assert_parity(case, {"lm.breusch_godfrey": by_hand})
    if case.has_constant:  # or else: the defect breusch-godfrey-constant
        assert_parity(case, {"lm.breusch_godfrey": statistic, "lm.breusch_godfrey_pvalue": pvalue})


@given(linear_cases())
def test_ljung_box(case):
    e = fit_if_applicable(case, "lm.ljung_box").resid
    d, n = e - e.mean(), len(e)
    terms = [(d[k:] @ d[:-k] / (d @ d)) ** 2 / (n - k) for k in range(1, min(10, n // 5) + 1)]
    statistic, pvalue = diagnostic.acorr_ljungbox(e).iloc[-1]

    assert_parity(case, {"lm.ljung_box": n * (n + 2) * sum(terms)})
    assert_parity(case, {"lm.ljung_box": statistic, "lm.ljung_box_pvalue": pvalue})


@given(linear_cases())
def test_reset(case):
    fitted = fit_if_applicable(case, "lm.reset").fittedvalues
    offset, scale = fitted.mean() if case.has_constant else 0, np.abs(fitted).max()
    y, z = (case.y - offset) / scale, (fitted - offset) / scale  # or else: the defect auxiliary-units
    results = sm.OLS(y, case.X).fit()
    sse = compute_sse(np.column_stack([case.X, z**2, z**3]), y)
    test = diagnostic.linear_reset(results, use_f=True)

    assert_parity(case, {"lm.reset": (results.ssr - sse) / 2 / (sse / (results.df_resid - 2))})
    assert_parity(case, {"lm.reset": test.statistic, "lm.reset_pvalue": test.pvalue})


@given(linear_cases())
def test_harvey_collier(case):
    results = fit_if_applicable(case, "lm.harvey_collier")
    X, y, (n, p) = case.X, case.y, case.X.shape
    w = []
    for i in range(p, n):
        a = X[i] @ np.linalg.pinv(X[:i])  # the prediction of row i is a'y, of the rows before it
        w.append((y[i] - a @ y[:i]) / np.sqrt(1 + a @ a))
    tests = [stats.ttest_1samp(w, 0)]
    if p == 3 and np.linalg.cond(X[:p]) < 30:  # or else: harvey-collier-columns and recursion-start
        tests.append(diagnostic.linear_harvey_collier(results))

    for t, pvalue in tests:
        assert_parity(case, {"lm.harvey_collier": abs(t), "lm.harvey_collier_pvalue": pvalue})
