"""Cross-products, the inverse, and the derivative rules that give the normal equations."""

import numpy as np
import statsmodels.api as sm
from hypothesis import given
from statsmodels.tools.numdiff import approx_fprime_cs

from parity_tests import assert_parity
from parity_tests.strategies import linear_cases


@given(linear_cases())
def test_cross_products(case):
    X, y = case.X, case.y
    results = sm.OLS(y, X).fit()

    assert_parity(case, {"lm.xtx": X.T @ X, "lm.xty": X.T @ y, "lm.tss_uncentred": y @ y})
    assert_parity(case, {"lm.tss_uncentred": results.uncentered_tss})


@given(linear_cases())
def test_inner_product_of_ones_is_the_row_count(case):
    ones = np.ones(len(case.y))

    assert_parity(case, {"lm.nobs": ones @ ones})
    assert_parity(case, {"lm.nobs": sm.OLS(case.y, case.X).fit().nobs})


@given(linear_cases())
def test_inverse_of_the_cross_product(case):
    X = case.X

    assert_parity(case, {"lm.xtx_inverse": np.linalg.inv(X.T @ X)})
    assert_parity(case, {"lm.xtx_inverse": sm.OLS(case.y, X).fit().normalized_cov_params})


@given(linear_cases())
def test_sample_covariance_centres_the_cross_product(case):
    X, n = case.X, len(case.y)
    means = X.mean(axis=0)

    assert_parity(case, {"lm.x_cov": (X.T @ X - n * np.outer(means, means)) / (n - 1)})
    assert_parity(case, {"lm.x_cov": np.atleast_2d(np.cov(X, rowvar=False))})


@given(linear_cases())
def test_gradient_of_a_quadratic_form(case):
    """The gradient of b'Sb is 2Sb and that of c'b is c, so that of the loss is 2X'Xb - 2X'y."""
    X, y, b = case.X, case.y, case.trial_coef
    by_hand = 2 * X.T @ X @ b - 2 * X.T @ y
    numerical = approx_fprime_cs(b, lambda b: (y - X @ b) @ (y - X @ b)).ravel()

    for gradient in (by_hand, numerical):
        assert_parity(case, {"lm.score": -gradient / (2 * case.trial_scale)})
