"""The reference that a call is compared with: that of the user's fit, or of the arrays that they passed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.regression.linear_model import OLS

from parity_tests.audit.check import Report
from parity_tests.core.model import Array, Case, InputError, Quantity
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.overrides import Overrides
from parity_tests.harness.comparison.reference import Reference, make_reference
from reference_impl import LinearFit

WHITENED_ADVICE = "Make the call on sm.OLS(results.model.wendog, results.model.wexog).fit()."
STANDARDISE_CAUSE = "The auxiliary regression loses rank or digits on columns of very different scales."
CLASSICAL_OPTIONS: dict[str, Any] = {
    "cov_type": "nonrobust",
    **dict.fromkeys(["clusters", "maxlags", "time", "correction", "scale"]),
    "kernel": "bartlett",
}


class FormulaReference(Reference):
    """A reference for quantities whose getter is any function of the fit, and not only a property of it."""

    @classmethod
    def wrap(cls, reference: Reference) -> FormulaReference:
        parent = reference.parent and cls.wrap(reference.parent)
        return cls(reference.case, reference.fit, reference.overrides, parent)

    def get_value(self, quantity: Quantity) -> Array:
        return np.asarray(quantity.getter(self.fit))

    def make_variant(self, case: Case, overrides: Overrides | None = None) -> Reference:
        return self.wrap(super().make_variant(case, overrides))


@dataclass(frozen=True)
class CheckedFit:
    reference: Reference  # of a mixed model: at the user's own variances
    report: Report | None = None  # None if the call takes arrays, and no fit

    @classmethod
    def from_report(cls, report: Report) -> CheckedFit:
        return cls(FormulaReference.wrap(report.evaluation.reference), report)

    @classmethod
    def from_arrays(cls, X: ArrayLike, y: ArrayLike) -> CheckedFit:
        design, response = np.array(X, float), np.array(y, float).squeeze()
        if design.ndim != 2 or response.shape != design.shape[:1]:
            raise InputError(f"arrays of shapes {design.shape} and {response.shape} are not covered")
        if not (np.isfinite(design).all() and np.isfinite(response).all()):
            raise InputError("its data have missing or infinite values")
        if not design.any():
            raise InputError("it has no nonzero regressor")
        names = tuple(f"x{j}" for j in range(design.shape[1]))
        return cls(FormulaReference.wrap(make_reference(Case("arrays", design, response, names, False))))

    @property
    def case(self) -> Case:
        return self.reference.case

    @property
    def is_weighted(self) -> bool:
        return self.case.weights is not None or self.case.sigma is not None

    def with_covariance(self, **options: Any) -> CheckedFit:
        """Return the model with a classical covariance, and then with the `Case` fields in `options`."""
        if self.case.random or self.reference.overrides:
            raise InputError("it is not covered for a mixed model, or if df_resid was set")
        case = replace(self.case, **CLASSICAL_OPTIONS | options)
        return replace(self, reference=FormulaReference.wrap(make_reference(case)))

    def refit_variant(self, variant: LinearFit, X: Array) -> LinearFit:
        """Fit `X` to the response of `variant`, which can be perturbed or in the oracle's precision.

        `X` stands for this model's design, from which the rank and other discrete decisions are taken.
        """
        case = replace(self.case, X=X, y=variant.y, weights=variant.weights, sigma=variant.error_cov)
        return self.reference.make_variant(case).fit

    def require_quantity(self, quantity_id: str) -> None:
        if quantity_id in self.case.scope.excluded:
            raise InputError("it is not covered with the options of this fit")

    def create_evaluation(self) -> CaseEvaluation | None:
        """Return what the conditions of known defects read."""
        if self.report is None:
            return None
        if self.case.random:
            return self.report.evaluation
        return CaseEvaluation(self.report.evaluation.subject, self.case)


def standardise_columns(columns: ArrayLike) -> Array:
    """Return the z-scores of each column that is not constant."""
    X = np.array(columns, float)
    varying = X[:, np.ptp(X, axis=0) > 0]
    X[:, np.ptp(X, axis=0) > 0] = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    return X


def fit_whitened(results: Any) -> Any:
    """Return the OLS fit to the whitened rows of `results`."""
    return OLS(results.model.wendog, results.model.wexog).fit()
