"""The error scale of each kind of quantity: the denominator of its relative error.

An entry that is near zero by chance is determined as accurately as its neighbours in absolute terms, so most
scales have a lower limit that does not depend on the entry itself.
"""

import numpy as np

from parity_tests.core.model import Array, Comparator
from reference_impl import LinearFit, MixedFit
from reference_impl.mixed.model import flatten

type Fit = LinearFit | MixedFit

MIN_PROBABILITY = 1e-280  # smaller probabilities are compared as equal, because libraries underflow there
OPTIMUM_TOLERANCE = 1e-6  # in log-likelihood units; converged fits stop about 1e-8 below the maximum


def get_magnitude(fit: Fit, value: Array) -> Array:
    return np.abs(value)


def get_largest_entry(fit: Fit, value: Array) -> Array:
    return np.full(value.shape, np.abs(value[np.isfinite(value)]).max(initial=0))


def get_row_maximum(fit: Fit, value: Array) -> Array:
    return np.broadcast_to(np.abs(value).max(axis=-1, keepdims=True), value.shape)


def get_half_width(fit: Fit, value: Array) -> Array:
    return np.broadcast_to(np.ptp(value, axis=-1, keepdims=True) / 2, value.shape)


def get_statistic_scale(fit: Fit, value: Array) -> Array:
    return np.maximum(np.abs(value), 1)


def compute_log_probability(value: Array) -> Array:
    return np.log(np.where(value < 0, np.nan, np.maximum(value, MIN_PROBABILITY)))


def get_probability_scale(fit: Fit, value: Array) -> Array:
    return get_statistic_scale(fit, compute_log_probability(value))


def get_covariance_scale(fit: Fit, value: Array) -> Array:
    """Return the product of the standard deviations of each entry's row and column."""
    deviations = np.sqrt(np.abs(value.diagonal(axis1=-2, axis2=-1)))
    return np.maximum(deviations[..., None] * deviations[..., None, :], np.abs(value))


def get_coefficient_scale(fit: Fit, value: Array) -> Array:
    """Return the magnitude, but at least the classical standard error."""
    se = fit.se if isinstance(fit, MixedFit) else np.sqrt(fit.mse * fit.xtx_inverse.diagonal())
    return np.fmax(np.abs(value), se)


def get_prediction_scale(fit: Fit, value: Array) -> Array:
    """Return the magnitude, but at least the standard error of the mean response."""
    variance = fit.sigma2 if isinstance(fit, MixedFit) else fit.mse
    return np.fmax(np.abs(value), np.sqrt(variance / fit.n))


def get_sum_of_squares_scale(fit: LinearFit, value: Array) -> Array:
    """Return the magnitude, but at least the residual mean square."""
    return np.fmax(np.abs(value), fit.mse)


def get_joint_covariance_scale(fit: MixedFit, value: Array) -> Array:
    return get_covariance_scale(fit, fit.cov) + np.abs(value)


def get_random_effect_scale(fit: MixedFit, value: Array) -> Array:
    """Return the magnitude, but at least the standard deviation of the random effect."""
    deviations = [np.tile(np.sqrt(G.diagonal()), term.m) for term, G in zip(fit.terms, fit.Gs, strict=True)]
    return np.maximum(np.abs(value), flatten(deviations))


def get_effect_covariance_scale(fit: MixedFit, value: Array) -> Array:
    return flatten([get_covariance_scale(fit, C) for C in fit.at.blup_covs])


def get_gradient_scale(fit: MixedFit, value: Array) -> Array:
    """Return the magnitude, plus the gradient that changes the log-likelihood by 1 as a row of L doubles."""
    units = [1 / np.linalg.norm(L, axis=1)[np.tril_indices(len(L))[0]] for L in fit.required_trial_factors]
    return np.abs(value) + flatten(units)


RELATIVE = Comparator(get_magnitude)
LARGEST_ENTRY = Comparator(get_largest_entry)  # for entries that share a unit, such as residuals
ROW_MAXIMUM = Comparator(get_row_maximum)  # for interval limits, and matrices with one unit per row
HALF_WIDTH = Comparator(get_half_width)  # for intervals of which the width can be zero, and so be noise
STATISTIC = Comparator(get_statistic_scale, is_dimensionless=True)  # for which 1 is an ordinary value
PROBABILITY = Comparator(get_probability_scale, compute_log_probability, is_dimensionless=True)
COUNT = Comparator(get_statistic_scale, get_fixed_rtol=lambda precision, row_count: 0)
COVARIANCE_MATRIX = Comparator(get_covariance_scale)
COEFFICIENT = Comparator(get_coefficient_scale)
PREDICTION = Comparator(get_prediction_scale)
SUM_OF_SQUARES = Comparator(get_sum_of_squares_scale)  # for a difference of two sums of squares

JOINT_COVARIANCE = Comparator(get_joint_covariance_scale)
RANDOM_EFFECT = Comparator(get_random_effect_scale)
EFFECT_COVARIANCE = Comparator(get_effect_covariance_scale)
GRADIENT = Comparator(get_gradient_scale)
LOG_LIKELIHOOD_OPTIMUM = Comparator[MixedFit](
    lambda fit, value: np.ones(value.shape),
    get_fixed_rtol=lambda precision, row_count: max(OPTIMUM_TOLERANCE, precision * row_count),
)
