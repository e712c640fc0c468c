"""Predictions: of a mean, of one new response, and of the average over the rows."""

import numpy as np
import statsmodels.api as sm
from hypothesis import given
from scipy import stats

from parity_tests import assert_parity
from parity_tests.strategies import linear_cases


@given(linear_cases())
def test_standard_errors_of_the_fitted_values(case):
    results, X = sm.OLS(case.y, case.X).fit(), case.X

    assert_parity(case, {"lm.mean_se": np.sqrt(np.diag(X @ results.cov_params() @ X.T))})
    assert_parity(case, {"lm.mean_se": results.get_prediction().se_mean})


@given(linear_cases())
def test_confidence_intervals_of_the_fitted_values(case):
    results = sm.OLS(case.y, case.X).fit()
    prediction, mean = results.get_prediction(), case.X @ results.params
    margin = stats.t.isf(case.alpha / 2, results.df_resid) * prediction.se_mean

    assert_parity(case, {"lm.mean_ci": np.column_stack([mean - margin, mean + margin])})
    assert_parity(case, {"lm.mean_ci": prediction.conf_int(alpha=case.alpha)})


@given(linear_cases())
def test_prediction_intervals_at_new_rows(case):
    results, X_new = sm.OLS(case.y, case.X).fit(), case.X_new
    mean = X_new @ results.params
    se = np.sqrt(np.diag(X_new @ results.cov_params() @ X_new.T) + results.scale)
    margin = stats.t.isf(case.alpha / 2, results.df_resid) * se

    assert_parity(case, {"lm.new_obs_ci": np.column_stack([mean - margin, mean + margin])})
    assert_parity(case, {"lm.new_obs_ci": results.get_prediction(X_new).conf_int(obs=True, alpha=case.alpha)})


@given(linear_cases())
def test_average_prediction(case):
    """The fitted values are correlated, so the variance sums all of XCX', not only its diagonal."""
    results, X = sm.OLS(case.y, case.X).fit(), case.X
    se = np.sqrt(np.sum(X @ results.cov_params() @ X.T)) / len(X)
    prediction = results.get_prediction([X.mean(axis=0)])

    assert_parity(case, {"lm.average": np.mean(X @ results.params), "lm.average_se": se})
    assert_parity(case, {"lm.average": prediction.predicted_mean, "lm.average_se": prediction.se_mean})


@given(linear_cases())
def test_weighted_average_prediction(case):
    """The divisor is the sum of the weights, not n."""
    results = sm.OLS(case.y, case.X).fit()
    x = case.mean_weights @ case.X / case.mean_weights.sum()
    prediction = results.get_prediction([x])

    for average, se in [
        (x @ results.params, np.sqrt(x @ results.cov_params() @ x)),
        (prediction.predicted_mean, prediction.se_mean),
    ]:
        assert_parity(case, {"lm.weighted_average": average, "lm.weighted_average_se": se})
