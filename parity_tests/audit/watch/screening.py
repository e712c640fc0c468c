"""A fast test of whether a fit meets a condition under which statsmodels is known to give wrong numbers.

It reads only stored attributes: a cached property would write to the user's results object.
"""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parity_tests.core.model import Array

if TYPE_CHECKING:
    from statsmodels.regression.linear_model import RegressionModel, RegressionResults

# The other covariance types have defects that depend on the order and the values of their labels.
SCREENED_COV_TYPES = frozenset({"nonrobust", "fixed scale", "hc0", "hc1", "hc2", "hc3", "hac", "cluster"})

MAX_CONDITION_NUMBER = 1e7  # the rounding error is about 1e-16 times this
MAX_SQUARED_CONDITION_NUMBER = 1e9  # method="qr" and Wald tests square the condition number
MIN_RATIO = 1e-8  # below this, a weight or a variance is negligible
MIN_RESIDUAL_RATIO = 1e-6  # to the response; smaller residuals lose digits to cancellation
MAX_RESIDUAL_COSINE = 1e-8  # between the residuals and a column, which least squares makes orthogonal
MAX_CONSTANT_RESIDUAL = 1e-13  # of a column of ones, if the columns of X span it
MAGNITUDE_RANGE = (1e-30, 1e30)  # of the response


def get_signature(results: RegressionResults) -> tuple[object, ...]:
    """Return the model and the options of a fit, without its data."""
    model, attributes = results.model, vars(results)
    options = attributes.get("cov_kwds", {})
    return (
        type(model),
        str(getattr(model, "formula", None)),
        np.shape(model.exog)[1:],
        model.k_constant,
        hasattr(model, "effects"),  # set by method="qr"
        tuple(repr(attributes.get(name)) for name in ("cov_type", "use_t", "df_model")),
        tuple(repr(options.get(name)) for name in ("use_correction", "adjust_df")),
        np.ndim(options.get("groups")),
    )


def find_risk(results: RegressionResults) -> str | None:
    """Return the reason why this fit needs a full check, or None if it passes the screen."""
    model = results.model
    if not hasattr(model, "wexog_singular_values"):
        return "a mixed model, whose optimizer can stop below the maximum and report convergence"
    if not getattr(results, "converged", True):
        return "no convergence"
    if model.exog is None or np.ndim(model.endog) != 1:
        return "no data, or several responses"
    return (
        _find_dtype_risk(model)
        or _find_weight_risk(model)
        or _find_design_risk(results)
        or _find_constant_risk(model)
        or _find_solution_risk(results)
        or _find_covariance_risk(results)
    )


def _find_dtype_risk(model: RegressionModel) -> str | None:
    for array in (model.endog, model.exog):
        if array.dtype.kind in "iu":
            if np.square(array, dtype=float).sum() > np.iinfo(array.dtype).max / 2:
                return "a sum of squares that overflows its integer dtype"
        elif array.dtype != np.float64:
            return "boolean, object or single-precision data"
    frame = getattr(model.data, "frame", None)
    if frame is not None:
        # An int64 expression that overflows has a magnitude that fails the limit on the condition number.
        for name in set(re.findall(r"\w+|(?<=['\"`])[^'\"`]+", str(getattr(model, "formula", "")))):
            dtype = getattr(frame[name], "dtype", None) if name in frame else None
            if dtype is not None and dtype.kind in "iu" and dtype.itemsize < 8:
                return "a formula variable of a narrow integer dtype"
    return None


def _find_weight_risk(model: RegressionModel) -> str | None:
    sigma = getattr(model, "sigma", None)
    if sigma is not None and sigma.ndim == 2:
        return "a full error covariance matrix"
    weights = np.asarray(getattr(model, "weights", 1) if sigma is None else 1 / sigma, float)
    if not weights.min() > MIN_RATIO * weights.max():
        return "a zero, negligible or missing weight"
    if np.any(getattr(model, "offset", 0)):
        return "an offset, which OLS.fit ignores"
    if weights.max() != weights.min() and np.array_equal(model.wendog, model.endog):
        return "weights that the model ignores"
    return None


def _find_design_risk(results: RegressionResults) -> str | None:
    model = results.model
    row_count, column_count = model.wexog.shape
    if row_count <= column_count or results.df_resid != row_count - column_count:
        return "a saturated or rank-deficient design, or df_resid set by the user"
    condition_number = _get_condition_number(model)
    if not condition_number < MAX_CONDITION_NUMBER:
        return "badly scaled or nearly dependent columns"
    is_squared = results.cov_type != "nonrobust" or hasattr(model, "effects")
    if is_squared and condition_number**2 > MAX_SQUARED_CONDITION_NUMBER:
        return "a condition number that is too large to square"
    return None


def _get_condition_number(model: RegressionModel) -> float:
    return model.wexog_singular_values.max() / model.wexog_singular_values.min()


def _find_constant_risk(model: RegressionModel) -> str | None:
    """Without a constant column, statsmodels detects an implicit constant by an unscaled rank."""
    if model.data.const_idx is not None:
        return None
    X, ones = np.asarray(model.exog, float), np.ones(len(model.exog))
    if model.k_constant:
        is_reliable = np.abs(X @ np.linalg.lstsq(X, ones)[0] - ones).max() < MAX_CONSTANT_RESIDUAL
    else:
        is_reliable = np.linalg.cond(np.column_stack([ones, X])) < MAX_CONDITION_NUMBER
    return None if is_reliable else "columns that nearly span a constant"


def _find_solution_risk(results: RegressionResults) -> str | None:
    X, y = np.asarray(results.model.wexog, float), np.asarray(results.model.wendog, float)
    if not np.isfinite(results.params).all():
        return "non-finite estimates"
    residuals = y - X @ results.params
    response_norm, residual_norm = np.linalg.norm(y), np.linalg.norm(residuals)
    if not MAGNITUDE_RANGE[0] < response_norm < MAGNITUDE_RANGE[1]:
        return "a response of extreme magnitude"
    if not residual_norm > MIN_RESIDUAL_RATIO * response_norm:
        return "a nearly perfect fit"
    if not (np.abs(residuals @ X) <= MAX_RESIDUAL_COSINE * residual_norm * np.linalg.norm(X, axis=0)).all():
        return "estimates that do not solve the normal equations"
    if abs(np.sum(((residuals - residuals.mean()) / residual_norm) ** 3)) < 1e-12:
        return "symmetric residuals, for which the omnibus test is wrong"
    return None


def _find_covariance_risk(results: RegressionResults) -> str | None:
    if results.cov_type == "nonrobust":
        return None
    if results.cov_type.lower() not in SCREENED_COV_TYPES:
        return "a panel or jackknife covariance"
    if "groups" in results.cov_kwds and np.any(pd.isna(results.cov_kwds["groups"])):
        return "a missing cluster label"
    model = results.model
    leverages = np.einsum("ij,ji->i", model.wexog, model.pinv_wexog)
    if 1 - leverages.max() < _get_condition_number(model) ** 2 / MAX_SQUARED_CONDITION_NUMBER:
        return "a leverage that is 1, or too near 1 for its rounding error"
    residuals = model.wendog - model.wexog @ results.params
    classical_variances = results.normalized_cov_params.diagonal() * np.mean(residuals**2)
    if not _is_positive_definite(results.cov_params_default, classical_variances):
        return "a singular or indefinite covariance"
    return None


def _is_positive_definite(covariance: Array, scale_variances: Array) -> bool:
    scaled = covariance / np.sqrt(np.outer(scale_variances, scale_variances))
    return bool(np.isfinite(scaled).all() and np.linalg.eigvalsh(scaled)[0] > MIN_RATIO)
