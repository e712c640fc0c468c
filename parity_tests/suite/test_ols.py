"""Least squares: the coefficients, the residuals, the error variance and R²."""

import numpy as np
import statsmodels.api as sm
from hypothesis import given

from parity_tests import assert_parity
from parity_tests.strategies import linear_cases


@given(linear_cases())
def test_coefficients_solve_the_normal_equations(case):
    X, y = case.X, case.y

    assert_parity(case, {"lm.coef": np.linalg.solve(X.T @ X, X.T @ y)})
    assert_parity(case, {"lm.coef": sm.OLS(y, X).fit().params})


@given(linear_cases())
def test_coefficients_are_a_linear_map_of_the_response(case):
    X = case.X
    A = np.linalg.solve(X.T @ X, X.T)  # b = Ay

    assert_parity(case, {"lm.estimator": A})
    assert_parity(case, {"lm.estimator": sm.OLS(case.y, X).fit().model.pinv_wexog})


@given(linear_cases())
def test_hat_matrix_gives_the_fitted_values_and_residuals(case):
    X, y = case.X, case.y
    results = sm.OLS(y, X).fit()
    H = X @ np.linalg.pinv(X)  # X(X'X)⁻¹X'

    assert_parity(case, {"lm.hat": H, "lm.fitted": H @ y, "lm.resid": y - H @ y})
    assert_parity(case, {"lm.fitted": results.fittedvalues, "lm.resid": results.resid})


@given(linear_cases())
def test_error_variance(case):
    results = sm.OLS(case.y, case.X).fit()
    e, (n, p) = results.resid, case.X.shape
    s2 = e @ e / (n - p)

    assert_parity(case, {"lm.sse": e @ e, "lm.df_resid": n - p, "lm.sigma2": s2, "lm.sigma": np.sqrt(s2)})
    assert_parity(case, {"lm.sse": results.ssr, "lm.df_resid": results.df_resid, "lm.sigma2": results.scale})


@given(linear_cases())
def test_residual_covariance(case):
    results = sm.OLS(case.y, case.X).fit()
    H = case.X @ np.linalg.pinv(case.X)

    assert_parity(case, {"lm.resid_cov": results.scale * (np.eye(len(H)) - H)})
    assert_parity(case, {"lm.resid_var": results.get_influence().resid_var})  # its diagonal


@given(linear_cases())
def test_coefficient_covariance(case):
    results = sm.OLS(case.y, case.X).fit()
    A = np.linalg.pinv(case.X)  # (X'X)⁻¹X'
    error_covariance = results.scale * np.eye(len(case.y))

    assert_parity(case, {"lm.cov": A @ error_covariance @ A.T})
    assert_parity(case, {"lm.cov": results.cov_params()})


@given(linear_cases())
def test_r_squared(case):
    y, (n, p) = case.y, case.X.shape
    results = sm.OLS(y, case.X).fit()
    centred, df_total = (y - y.mean(), n - 1) if case.has_constant else (y, n)
    r2 = 1 - results.ssr / (centred @ centred)

    assert_parity(case, {"lm.r2": r2, "lm.r2_adj": 1 - (1 - r2) * df_total / (n - p)})
    assert_parity(case, {"lm.r2": results.rsquared, "lm.r2_adj": results.rsquared_adj})


@given(linear_cases("weights"))
def test_weighted_least_squares(case):
    X, y, root_weights = case.X, case.y, np.sqrt(case.weights)

    assert_parity(case, {"lm.coef": np.linalg.pinv(root_weights[:, None] * X) @ (root_weights * y)})
    assert_parity(case, {"lm.coef": sm.WLS(y, X, case.weights).fit().params})


@given(linear_cases("gls"))
def test_generalised_least_squares(case):
    L = np.linalg.cholesky(np.diag(case.sigma) if case.sigma.ndim == 1 else case.sigma)
    X_whitened, y_whitened = np.linalg.solve(L, case.X), np.linalg.solve(L, case.y)

    assert_parity(case, {"lm.coef": np.linalg.pinv(X_whitened) @ y_whitened})
    assert_parity(case, {"lm.coef": sm.GLS(case.y, case.X, case.sigma).fit().params})
