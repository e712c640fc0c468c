"""Three routes to an estimate: a loss, a likelihood and a posterior."""

import numpy as np
import statsmodels.api as sm
from hypothesis import given
from scipy import stats

from parity_tests import assert_parity
from parity_tests.strategies import linear_cases


@given(linear_cases())
def test_squared_loss(case):
    e = case.y - case.X @ case.trial_coef

    assert_parity(case, {"lm.trial_sse": e @ e})
    assert_parity(case, {"lm.trial_sse": np.sum(e**2)})


@given(linear_cases())
def test_normal_density(case):
    mean, s2 = case.X @ case.trial_coef, case.trial_scale
    by_hand = np.exp(-((case.y - mean) ** 2) / (2 * s2)) / np.sqrt(2 * np.pi * s2)

    assert_parity(case, {"lm.density": by_hand})
    assert_parity(case, {"lm.density": stats.norm.pdf(case.y, mean, np.sqrt(s2))})


@given(linear_cases())
def test_likelihood_is_the_product_of_the_densities(case):
    b, s2 = case.trial_coef, case.trial_scale
    model = sm.OLS(case.y, case.X)

    assert_parity(case, {"lm.likelihood": np.prod(stats.norm.pdf(case.y, case.X @ b, np.sqrt(s2)))})
    assert_parity(case, {"lm.likelihood": np.exp(model.loglike(b, scale=s2))})


@given(linear_cases())
def test_log_likelihood_at_trial_parameters(case):
    b, s2, n = case.trial_coef, case.trial_scale, len(case.y)
    e = case.y - case.X @ b

    assert_parity(case, {"lm.loglik_at_scale": -n / 2 * np.log(2 * np.pi * s2) - e @ e / (2 * s2)})
    assert_parity(case, {"lm.loglik_at_scale": sm.OLS(case.y, case.X).loglike(b, scale=s2)})


@given(linear_cases())
def test_score(case):
    X, y, b, s2 = case.X, case.y, case.trial_coef, case.trial_scale

    assert_parity(case, {"lm.score": X.T @ (y - X @ b) / s2})
    assert_parity(case, {"lm.score": sm.OLS(y, X).score(b, scale=s2)})


@given(linear_cases())
def test_maximum_log_likelihood(case):
    results, n = sm.OLS(case.y, case.X).fit(), len(case.y)
    ml_variance = results.ssr / n  # not n - p

    assert_parity(case, {"lm.loglik": -n / 2 * (np.log(2 * np.pi * ml_variance) + 1)})
    assert_parity(case, {"lm.loglik": results.llf})


@given(linear_cases())
def test_information_criteria(case):
    results, (n, p) = sm.OLS(case.y, case.X).fit(), case.X.shape

    assert_parity(case, {"lm.aic": -2 * results.llf + 2 * p, "lm.bic": -2 * results.llf + p * np.log(n)})
    assert_parity(case, {"lm.aic": results.aic, "lm.bic": results.bic})


@given(linear_cases())
def test_posterior_mean_is_ridge_regression(case):
    """The prior is β ~ N(0, σ²I)."""
    X, y, (n, p) = case.X, case.y, case.X.shape

    assert_parity(case, {"lm.posterior_mean": np.linalg.solve(X.T @ X + np.eye(p), X.T @ y)})
    assert_parity(case, {"lm.posterior_mean": sm.OLS(y, X).fit_regularized(alpha=1 / n, L1_wt=0).params})
