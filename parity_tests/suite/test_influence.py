"""Leverage and influence. The deletion measures are checked against refits without each row."""

import numpy as np
import statsmodels.api as sm
from hypothesis import assume, given
from statsmodels.stats.outliers_influence import variance_inflation_factor

from parity_tests import assert_parity
from parity_tests.strategies import linear_cases


def refit_without_each_row(case):
    """Return the n × p coefficients and the n error variances of the fits that omit one row."""
    X, y, (n, p) = case.X, case.y, case.X.shape
    fits = [np.linalg.lstsq(np.delete(X, i, axis=0), np.delete(y, i)) for i in range(n)]
    return np.array([b for b, *_ in fits]), np.array([sse[0] for _, sse, *_ in fits]) / (n - 1 - p)


@given(linear_cases())
def test_leverage(case):
    influence = sm.OLS(case.y, case.X).fit().get_influence()

    assert_parity(case, {"lm.leverage": np.diag(case.X @ np.linalg.pinv(case.X))})
    assert_parity(case, {"lm.leverage": influence.hat_matrix_diag})


@given(linear_cases())
def test_studentised_residuals(case):
    results = sm.OLS(case.y, case.X).fit()
    influence = results.get_influence()
    e, h = results.resid, influence.hat_matrix_diag

    assert_parity(case, {"lm.student": e / np.sqrt(results.scale * (1 - h))})
    assert_parity(case, {"lm.student": influence.resid_studentized_internal})


@given(linear_cases())
def test_externally_studentised_residuals(case):
    results = sm.OLS(case.y, case.X).fit()
    influence = results.get_influence()
    _, s2 = refit_without_each_row(case)

    assert_parity(
        case, {"lm.student_external": results.resid / np.sqrt(s2 * (1 - influence.hat_matrix_diag))}
    )
    assert_parity(case, {"lm.student_external": influence.resid_studentized_external})


@given(linear_cases())
def test_leave_one_out_residuals(case):
    B, _ = refit_without_each_row(case)

    assert_parity(case, {"lm.press_resid": case.y - np.sum(case.X * B, axis=1)})
    assert_parity(case, {"lm.press_resid": sm.OLS(case.y, case.X).fit().get_influence().resid_press})


@given(linear_cases())
def test_cooks_distance(case):
    results, p = sm.OLS(case.y, case.X).fit(), case.X.shape[1]
    B, _ = refit_without_each_row(case)
    fitted_changes = (B - results.params) @ case.X.T

    assert_parity(case, {"lm.cooks_d": np.sum(fitted_changes**2, axis=1) / (p * results.scale)})
    assert_parity(case, {"lm.cooks_d": results.get_influence().cooks_distance[0]})


@given(linear_cases())
def test_variance_inflation_factors(case):
    X = case.X
    assume(case.has_constant)
    correlations = np.atleast_2d(np.corrcoef(X[:, 1:], rowvar=False))

    assert_parity(case, {"lm.vif": np.diag(np.linalg.inv(correlations))})
    assert_parity(case, {"lm.vif": [variance_inflation_factor(X, j) for j in range(1, X.shape[1])]})
