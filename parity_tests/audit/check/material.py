"""The default rule: a fit fails if it has a material error, one that would mislead a reader of its summary.

docs/check.md has the table of findings. caveats.py has those that do not fail the check.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from parity_tests.audit.check import formatting, summary
from parity_tests.audit.check.findings import Finding, describe_mismatches, is_per_coefficient
from parity_tests.audit.check.optimiser import SHORTFALL_EXAMPLE_IDS, OptimiserCheck
from parity_tests.audit.check.policy import MaterialErrorPolicy
from parity_tests.audit.check.quantity_ids import (
    DIAGNOSTICS,
    F_TEST,
    LINEAR_TABLE,
    VARIANCE_SE,
    get_summary_table,
)
from parity_tests.audit.check.untestable import divides_by_zero, list_unaffected_regressors
from parity_tests.core.model import Array
from parity_tests.harness.comparison.engine import Comparison
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError
from parity_tests.harness.comparison.outcomes import is_raised_on_undefined_value
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM, select_quantities

BOUNDARY_SE_RTOL = 0.1  # of a standard error on the boundary, relative to lme4's


class MaterialCheck:
    """Compares the printed numbers: those of the summary, or those that `only` selects.

    `policy` has the expected values, which for a mixed model are at the optimum. Use it with warnings
    suppressed.
    """

    def __init__(
        self, evaluation: CaseEvaluation, policy: MaterialErrorPolicy, only: str | None = None
    ) -> None:
        self.evaluation, self.case, self.policy, self.only = evaluation, evaluation.case, policy, only
        self.optimiser = OptimiserCheck(evaluation, policy)
        self.table_ids = get_summary_table(self.case)
        # A mixed model's formulas are compared at the subject's own variance estimates.
        self.formula_policy = (
            MaterialErrorPolicy(evaluation.reference, policy.exact) if self.case.random else policy
        )
        self.exception_messages: dict[str, str] = {}  # by id; filled when `comparisons` is first read

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        evaluation = self.evaluation
        if self.only is None:
            return {c.quantity.id: c for c in summary.compare_summary(evaluation, self.formula_policy)}
        comparisons = {}
        for id, quantity in select_quantities(self.only).items():
            if quantity is OPTIMUM or not (evaluation.offers(id) and evaluation.reference.applies(quantity)):
                continue
            try:
                comparisons[id] = summary.compare_accessors(evaluation, self.formula_policy, quantity)
            except UnsupportedCaseError:
                continue
            except SubjectError as error:
                if not is_raised_on_undefined_value(evaluation, quantity, error):
                    self.exception_messages[id] = str(error)
        return comparisons

    @property
    def has_printed_tests(self) -> bool:
        return any(id in self.comparisons for id in self.table_ids.inference)

    @cached_property
    def actual_pvalues(self) -> Array:
        try:
            return self.evaluation.get_actual(CATALOGUE[self.table_ids.pvalue])
        except SubjectError, UnsupportedCaseError:
            return np.full(len(self.case.names), np.nan)

    @cached_property
    def failures(self) -> tuple[Finding, ...]:
        """The findings that fail the check unless they are minor, most severe first."""
        name = self.evaluation.subject.name
        if self.evaluation.failure:
            return (Finding(f"{name} gave no fit ({self.evaluation.failure})"),)
        if not self.optimiser.has_converged:
            examples = {
                id: comparison
                for id, comparison in self.comparisons.items()
                if id in SHORTFALL_EXAMPLE_IDS or self.only is not None
            }
            return (self.optimiser.describe_failure(examples),)
        invalid_tests, mismatches = list(self.find_invalid_tests()), list(self.find_mismatches())
        if invalid_tests and not mismatches and self.only is None and self.has_valid_tests():
            details = (*invalid_tests[-1].details, "The other rows of its table are correct.")
            usable_names = list_unaffected_regressors(self.case, self.policy.untestable)
            invalid_tests[-1] = replace(invalid_tests[-1], details=details, usable_names=usable_names)
        failures = [*invalid_tests, *mismatches, *self.find_boundary_errors()]
        failures += [
            Finding(f"{id} {text}", quantities=(id,)) for id, text in self.exception_messages.items()
        ]
        if failures or self.has_compared_values():
            return tuple(failures)
        return (Finding(f"{name} gives none of the selected numbers, or they are undefined on these data"),)

    def has_compared_values(self) -> bool:
        if self.case.random and self.only is not None and OPTIMUM.id in select_quantities(self.only):
            return True
        return any(comparison.defined.any() for comparison in self.comparisons.values())

    def get_failure_mask(self, comparison: Comparison) -> Array:
        """Return the mismatched entries, except those that are reported as caveats."""
        id, is_nan = comparison.quantity.id, np.isnan(comparison.actual)
        if self.only is None and id == VARIANCE_SE:
            return np.zeros_like(is_nan)
        if self.only is None and id in (*F_TEST, *DIAGNOSTICS):
            return comparison.mismatched & ~is_nan
        if id in LINEAR_TABLE.inference and divides_by_zero(self.policy.fit):
            return comparison.mismatched & ~is_nan
        return comparison.mismatched

    def find_mismatches(self) -> Iterator[Finding]:
        """Yield one finding for all the wrong numbers, if there are any."""
        comparisons = self.comparisons
        masks = {id: mask for id, c in comparisons.items() if (mask := self.get_failure_mask(c)).any()}
        if not masks:
            return
        if self.case.random:  # every expected value in a report is the one at the optimum
            comparisons = {id: self.optimiser.rebase_on_optimum(c) for id, c in comparisons.items()}
        finding = describe_mismatches(self.case, [(comparisons[id], masks[id]) for id in masks], comparisons)
        if self.only is None and not any(is_per_coefficient(CATALOGUE[id]) for id in masks):
            qualifier = " that have a test" if np.any(self.policy.untestable) else ""
            detail = f"The coefficients{qualifier} are correct, and so are their tests."
            finding = replace(finding, details=(*finding.details, detail))
        yield finding

    def find_boundary_errors(self) -> Iterator[Finding]:
        """On the boundary the gradient is not zero, so the Hessian does not give a covariance."""
        if not self.optimiser.is_on_boundary or not self.has_printed_tests:
            return
        quantity = CATALOGUE[self.table_ids.se]
        actual, margin = summary.read_printed_value(self.evaluation, quantity)
        comparison = self.optimiser.rebase_on_optimum(
            summary.compare_materially(self.formula_policy, quantity, actual, margin)
        )
        is_wrong = comparison.defined & ~(comparison.error <= BOUNDARY_SE_RTOL)
        if not is_wrong.any():
            return
        finding = describe_mismatches(self.case, [(comparison, is_wrong)], {})
        details = finding.details
        critical_se = np.abs(self.policy.fit.coef) / -ndtri(self.case.alpha / 2)
        is_crossing = (actual < critical_se) != (comparison.expected.value < critical_se)
        if (mask := is_wrong & np.isfinite(actual) & is_crossing).any():
            names = formatting.format_column_names(self.case, mask)
            details = (f"That takes the test of {names} across {self.case.alpha:g}.", *details)
        yield Finding(
            finding.clause,
            details,
            (*self.table_ids.inference, "lmm.cov_joint"),
            "The optimum lies on the boundary, with a variance of 0 or a correlation of ±1. MixedLM's "
            "standard errors come from a Hessian that is not valid there; lme4's do not.",
        )

    def find_invalid_tests(self) -> Iterator[Finding]:
        """Yield a finding for each reason why the summary prints a test that is not defined."""
        if not self.has_printed_tests:
            return
        case, untestable, ids = self.case, self.policy.untestable, self.table_ids.inference
        is_printed = np.isfinite(self.actual_pvalues)
        if (mask := untestable.not_estimable & is_printed).any():
            pvalue = self.format_smallest_pvalue(mask)
            yield Finding(
                f"it prints {pvalue}, a coefficient that the data cannot determine",
                self.describe_pvalues(mask),
                ids,
                "A column is empty, or is a combination of others, so many values fit equally well.",
            )
        if (mask := untestable.on_leverage_one & is_printed).any():
            yield Finding(
                f"it prints {self.format_smallest_pvalue(mask)}, whose {case.cov_type} standard error is 0/0",
                self.describe_pvalues(mask),
                ids,
                f"The fit passes through {formatting.format_row_numbers(self.policy.fit.saturated)} "
                "whatever the "
                f"response is (a leverage of 1), as with a level that has one row. {case.cov_type} divides "
                "such a residual of 0 by 0, and rounding decides.",
            )
        if (mask := untestable.undefined & is_printed).any():
            pvalue = self.format_smallest_pvalue(mask)
            yield Finding(
                f"it prints {pvalue}, whose {case.cov_type} standard error is undefined",
                quantities=ids,
                cause="Some coefficient has no estimate once a cluster is left out.",
            )
        if (mask := untestable.negative_variance).any():
            names = formatting.format_column_names(case, mask)
            clause = f"the variance of {names} is negative, so it has no standard error"
            if mask.sum() > 1:
                clause = f"the variances of {names} are negative, so they have no standard errors"
            yield Finding(
                clause,
                quantities=ids,
                cause="This covariance is a difference of sums, which can fall below 0 in a small sample.",
            )

    def has_valid_tests(self) -> bool:
        """Whether some coefficients are testable, and the subject gives a p-value for each of them."""
        is_testable = ~np.any(self.policy.untestable, axis=0)
        return bool(is_testable.any() and np.isfinite(self.actual_pvalues[is_testable]).all())

    def format_smallest_pvalue(self, mask: Array) -> str:
        """Format the smallest p-value in `mask`, preferring any other coefficient to the constant."""
        is_slope = mask & (self.case.X[0] != self.case.X).any(axis=0)
        mask = is_slope if is_slope.any() else mask
        index = np.flatnonzero(mask)[np.argmin(self.actual_pvalues[mask])]
        return f"p = {formatting.format_number(self.actual_pvalues[index], 2)} for {self.case.names[index]}"

    def describe_pvalues(self, mask: Array) -> tuple[str, ...]:
        """Return a sentence that lists the p-values in `mask`, if there are several."""
        items = [
            f"{self.case.names[index]} (p = {formatting.format_number(self.actual_pvalues[index], 2)})"
            for index in np.flatnonzero(mask)
        ]
        return (f"That holds for {formatting.format_list(items)}.",) if len(items) > 1 else ()
