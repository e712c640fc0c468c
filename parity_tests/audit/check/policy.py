"""The comparison policy of `check` and `watch`: an error counts only if it could mislead a reader.

The tolerance is fixed, so the expected value must be known more accurately than that. Its uncertainty comes
from the cheapest source that suffices: the condition number, perturbation samples, or the oracle.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from parity_tests.audit.check import untestable
from parity_tests.audit.check.quantity_ids import VARIANCE_SE
from parity_tests.core.model import Array, Quantity
from parity_tests.harness.comparison import oracle
from parity_tests.harness.comparison.engine import MATERIAL_RTOL, Expectation
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.comparison.tolerance import measure_sensitivity
from parity_tests.harness.quantities import OPTIMUM
from parity_tests.harness.quantities.comparators import PROBABILITY
from reference_impl import LinearFit, MixedFit, design
from reference_impl.linalg import EPS
from reference_impl.mixed.model import DENSE_LOSS

MAX_UNCERTAINTY = MATERIAL_RTOL / 10  # relative; above it, a more accurate source is used
MAX_FIRST_UNCERTAINTY = 1e-4  # relative; up to it, the cheapest source is tried, as printed digits are few
SAFETY_FACTOR = 4  # on an estimate of an error
SAMPLE_COUNT = 2
OPTIMISER_RTOL = 1e-8  # the error of a value at our optimum of a mixed model
# These do not change to first order as the variances move from the optimum.
STATIONARY_IDS = (OPTIMUM.id, "lmm.loglik", "lmm.aic", "lmm.bic", "lmm.nobs", "lmm.group_sizes")
NEVER_MEASURED_IDS = (VARIANCE_SE,)  # wrong in nearly every fit, so the oracle would run for every check


class MaterialErrorPolicy:
    """The expected values of one fit. If `is_at_optimum`, they are at our optimum of a mixed model."""

    def __init__(self, reference: Reference, exact: bool = False, is_at_optimum: bool = False) -> None:
        self.exact, self.is_at_optimum = exact, is_at_optimum
        self.untestable = untestable.find_untestable(untestable.ignore_leverage_one(reference).fit)
        self.reference = untestable.mark_undefined_tests(reference, self.untestable)
        self.fit = self.reference.fit
        self._measured: dict[str, Expectation] = {}

    @cached_property
    def perfect(self) -> bool:
        return not isinstance(self.fit, MixedFit) and self.fit.perfect

    def generate_expectations(self, quantity: Quantity, reference: Reference) -> Iterator[Expectation]:
        if not self.exact and self.error_estimate <= MAX_FIRST_UNCERTAINTY:
            yield self._estimate_expectation(quantity)
            if quantity.id in NEVER_MEASURED_IDS:
                return
        yield self._measure_expectation(quantity)

    def get_expectation(self, quantity: Quantity) -> Expectation:
        """Return the value to show the user, with an uncertainty of at most MAX_UNCERTAINTY if possible."""
        if self.exact or quantity.id in self._measured or not self.error_estimate <= MAX_UNCERTAINTY:
            return self._measure_expectation(quantity)
        return self._estimate_expectation(quantity)

    def _estimate_expectation(self, quantity: Quantity) -> Expectation:
        return self._make_expectation(quantity, self._get_value(quantity), self.error_estimate)

    def _measure_expectation(self, quantity: Quantity) -> Expectation:
        if quantity.id not in self._measured:
            value = self._get_value(quantity)
            error = SAFETY_FACTOR * (measure_sensitivity(quantity, self.reference, EPS, SAMPLE_COUNT) + EPS)
            error = error * self.reference.get_scale(quantity, value) / self._get_scale(quantity, value)
            is_uncertain = (np.isfinite(value) & ~(error <= MAX_UNCERTAINTY)).any()
            if (self.exact or is_uncertain) and oracle.is_within_limits(self.reference.case):
                exact = oracle.compute_exact_value(quantity, self.reference)
                is_proven = np.isfinite(value + exact)
                value = np.where(is_proven, exact, value)
                rounding_error = (
                    EPS
                    if quantity.comparator is PROBABILITY
                    else EPS * np.abs(value) / self._get_scale(quantity, value)
                )
                error = np.where(is_proven, rounding_error, error)
            self._measured[quantity.id] = self._make_expectation(quantity, value, error)
        return self._measured[quantity.id]

    def _make_expectation(
        self, quantity: Quantity, value: Array, relative_error: Array | float
    ) -> Expectation:
        if self.is_at_optimum and quantity.id not in STATIONARY_IDS:
            relative_error = relative_error + OPTIMISER_RTOL
        scale = self._get_scale(quantity, value)
        # A probability's scale is that of its logarithm.
        absolute_scale = scale * np.abs(value) if quantity.comparator is PROBABILITY else scale
        return Expectation(value, scale, MATERIAL_RTOL, relative_error * absolute_scale, is_unrounded=True)

    def _get_value(self, quantity: Quantity) -> Array:
        value = self.reference.get_value(quantity).astype(float)
        if (
            untestable.divides_by_zero(self.fit)
            and quantity.getter not in untestable.PARTLY_DEFINED_PROPERTIES
        ):
            return np.where(np.isnan(self.reference.base.get_value(quantity)), np.nan, value)
        return value

    def _get_scale(self, quantity: Quantity, value: Array) -> Array:
        """Return the quantity's own error scale, unless a variance of zero makes that rounding noise."""
        scale, fit = self.reference.get_scale(quantity, value), self.fit
        if quantity.getter is LinearFit.se or (quantity.getter is LinearFit.coef and self.perfect):
            classical = np.sqrt(fit.xtx_inverse.diagonal() * (fit.tss_uncentred if self.perfect else fit.mse))
            return np.where(self.untestable.zero_variance | self.perfect, np.fmax(scale, classical), scale)
        return scale

    @cached_property
    def error_estimate(self) -> float:
        """About the largest relative error of a printed number in float64, without any perturbation sample.

        A coefficient's error, in standard errors, has two parts: what cancels in y − Xb, and the condition
        number times the length of the residuals. A robust covariance magnifies both where it nearly cancels.
        """
        fit = self.fit
        if self.perfect:
            return SAFETY_FACTOR * EPS * fit.columns.condition
        norms = design.column_norms(fit.columns.select_kept(fit.columns.X))
        sigma = np.sqrt(fit.sigma2 if isinstance(fit, MixedFit) else fit.mse)
        loss = norms @ np.abs(fit.b) / sigma + fit.columns.condition * np.sqrt(fit.n)
        if isinstance(fit, MixedFit):
            return SAFETY_FACTOR * EPS * (loss + self.reference.condition_number + DENSE_LOSS)
        if fit.L is not None:
            loss *= (fit.L.diagonal().max() / fit.L.diagonal().min()) ** 2
        if not fit.covariance.classical:
            ratios = np.abs(untestable.compute_variance_ratios(fit))
            smallest_ratio = ratios[ratios > untestable.ZERO_VARIANCE].min(initial=1)
            if fit.df_model and np.isfinite(fit.f) and fit.f:
                smallest_ratio = min(smallest_ratio, fit.ms_model / fit.mse / abs(fit.f))
            loss = loss / np.sqrt(smallest_ratio) + 1 / smallest_ratio
        if fit.cov_type in ("HC2", "HC3"):
            loss /= 1 - fit.h.max()
        return float(SAFETY_FACTOR * EPS * loss)
