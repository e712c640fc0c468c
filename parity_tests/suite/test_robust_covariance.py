"""Sandwich covariances: A Σ A', where b = Ay and Σ estimates the covariance of the errors.

The reference's formulas are in reference_impl/robust.py.
"""

import numpy as np
import statsmodels.api as sm
from hypothesis import given
from scipy import stats

from parity_tests import assert_parity
from parity_tests.strategies import linear_cases


@given(linear_cases("HC0"))
def test_hc0_covariance(case):
    results = sm.OLS(case.y, case.X).fit()
    A, e = np.linalg.pinv(case.X), results.resid  # A = (X'X)⁻¹X'

    assert_parity(case, {"lm.cov": A @ np.diag(e**2) @ A.T})
    assert_parity(case, {"lm.cov": results.cov_HC0})


@given(linear_cases("HC1"))
def test_hc1_covariance(case):
    results, (n, p) = sm.OLS(case.y, case.X).fit(), case.X.shape
    A, e = np.linalg.pinv(case.X), results.resid

    assert_parity(case, {"lm.cov": n / (n - p) * A @ np.diag(e**2) @ A.T})
    assert_parity(case, {"lm.cov": results.cov_HC1})


@given(linear_cases("HC2"))
def test_hc2_covariance(case):
    results = sm.OLS(case.y, case.X).fit()
    A = np.linalg.pinv(case.X)
    e, h = results.resid, np.diag(case.X @ A)  # residuals and leverages

    assert_parity(case, {"lm.cov": A @ np.diag(e**2 / (1 - h)) @ A.T})
    assert_parity(case, {"lm.cov": results.cov_HC2})


@given(linear_cases("HC3"))
def test_hc3_covariance(case):
    results = sm.OLS(case.y, case.X).fit()
    A = np.linalg.pinv(case.X)  # (X'X)⁻¹X'
    e, h = results.resid, np.diag(case.X @ A)  # residuals and leverages

    assert_parity(case, {"lm.cov": A @ np.diag(e**2 / (1 - h) ** 2) @ A.T})
    assert_parity(case, {"lm.cov": results.cov_HC3})


@given(linear_cases("HC0", "normal"))
def test_robust_p_values_use_the_normal_distribution(case):
    results = sm.OLS(case.y, case.X).fit(cov_type="HC0")
    z = results.params / np.sqrt(np.diag(results.cov_HC0))

    assert_parity(case, {"lm.pvalue": 2 * stats.norm.sf(np.abs(z))})
    assert_parity(case, {"lm.pvalue": results.pvalues})


@given(linear_cases("cluster"))
def test_cluster_covariance(case):
    results = sm.OLS(case.y, case.X).fit(cov_type="cluster", cov_kwds={"groups": case.clusters})
    A, e = np.linalg.pinv(case.X), results.resid
    (n, p), G = case.X.shape, len(set(case.clusters))
    Sigma = np.outer(e, e) * np.equal.outer(case.clusters, case.clusters)

    assert_parity(case, {"lm.cov": G / (G - 1) * (n - 1) / (n - p) * A @ Sigma @ A.T})
    assert_parity(case, {"lm.cov": results.cov_params()})


@given(linear_cases("HAC"))
def test_newey_west_covariance(case):
    results = sm.OLS(case.y, case.X).fit(cov_type="HAC", cov_kwds={"maxlags": case.maxlags})
    A, e, times = np.linalg.pinv(case.X), results.resid, np.arange(len(case.y))
    bartlett_weights = np.maximum(0, 1 - np.abs(times[:, None] - times) / (case.maxlags + 1))

    assert_parity(case, {"lm.cov": A @ (np.outer(e, e) * bartlett_weights) @ A.T})
    assert_parity(case, {"lm.cov": results.cov_params()})
