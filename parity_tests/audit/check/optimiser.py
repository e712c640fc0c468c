"""The check of a mixed model's optimiser: how far its estimates are below the maximum log-likelihood.

The formulas of a mixed model are checked separately, at the subject's own variance estimates.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from parity_tests.audit.check import formatting
from parity_tests.audit.check.findings import Finding, describe_mismatches
from parity_tests.audit.check.policy import MaterialErrorPolicy
from parity_tests.audit.check.quantity_ids import LMERTEST_TABLE, MIXED_TABLE, VARIANCES
from parity_tests.core.model import Outcome, Quantity
from parity_tests.harness.comparison.engine import Comparison, Expectation
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.outcomes import HIGHER_OPTIMUM, compare_quantity
from parity_tests.harness.defects.matching import match_known_defect
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM

MAX_SHORTFALL = 1e-4  # in log-likelihood units
# The printed numbers by which a report shows the effect of a shortfall.
SHORTFALL_EXAMPLE_IDS = (MIXED_TABLE.coef, MIXED_TABLE.se, MIXED_TABLE.pvalue, *VARIANCES)
DEFAULT_CAUSE = "Its optimiser stops once its steps gain little, which can be far below the maximum."


class OptimiserCheck:
    """Always passes for a linear model, and for a mixed model that is checked at fixed variances."""

    def __init__(self, evaluation: CaseEvaluation, policy: MaterialErrorPolicy) -> None:
        self.evaluation, self.policy = evaluation, policy

    @cached_property
    def shortfall(self) -> float:
        """The maximum log-likelihood, minus the reference's log-likelihood at the subject's estimates."""
        if not self.policy.is_at_optimum:
            return 0
        return float(self.policy.fit.optimum - self.evaluation.fit.loglik)

    @property
    def has_converged(self) -> bool:
        return abs(self.shortfall) <= MAX_SHORTFALL

    @property
    def is_on_boundary(self) -> bool:
        """Whether the optimum has a variance of 0 or a correlation of ±1."""
        return self.policy.is_at_optimum and self.policy.fit.best.singular

    @cached_property
    def outcome(self) -> Outcome:
        return compare_quantity(self.evaluation, OPTIMUM, match_known_defect)

    def has_stopped_early(self, strict: bool) -> bool:
        if not self.policy.is_at_optimum or not self.evaluation.has_estimates:
            return False
        return bool(self.shortfall > (self.evaluation.compare(OPTIMUM).rtol if strict else MAX_SHORTFALL))

    def get_expectation(self, quantity: Quantity) -> Expectation:
        """Return the expected value of `quantity` at the optimum."""
        if self.is_on_boundary and quantity.id == MIXED_TABLE.se:  # MixedLM's formula is invalid there
            quantity = CATALOGUE[LMERTEST_TABLE.se]
        return self.policy.get_expectation(quantity)

    def rebase_on_optimum(self, comparison: Comparison) -> Comparison:
        """Return the comparison of the same actual value with the expected value at the optimum."""
        return replace(comparison, expected=self.get_expectation(comparison.quantity))

    def format_shortfall(self, name: str) -> str:
        shortfall = formatting.format_number(self.shortfall)
        return f"{name} stopped {shortfall} below the maximum of the log-likelihood"

    def describe_failure(self, comparisons: Mapping[str, Comparison]) -> Finding:
        """Return the finding for an optimiser that has not converged, with its effect on `comparisons`."""
        if self.shortfall < 0:
            return Finding(HIGHER_OPTIMUM, quantities=(OPTIMUM.id,))
        clause = self.format_shortfall("the optimiser")
        rebased = {id: self.rebase_on_optimum(comparison) for id, comparison in comparisons.items()}
        masks = {id: comparison.mismatched for id, comparison in rebased.items() if id != MIXED_TABLE.pvalue}
        # The report shows lmerTest's values, so it omits an error as small as the change of convention.
        displayed = dict(rebased)
        for id, table_id in (
            (MIXED_TABLE.se, LMERTEST_TABLE.se),
            (MIXED_TABLE.pvalue, LMERTEST_TABLE.pvalue),
        ):
            if id in rebased:
                expected = self.policy.get_expectation(CATALOGUE[table_id])
                displayed[id] = replace(rebased[id], expected=expected)
                if id in masks:
                    convention_difference = np.abs(expected.value / rebased[id].expected.value - 1)
                    masks[id] = masks[id] & (rebased[id].error > 2 * convention_difference)
        masked = [(displayed[id], mask) for id, mask in masks.items() if mask.any()]
        if not masked:
            return Finding(clause, quantities=(OPTIMUM.id,))
        effect = describe_mismatches(self.evaluation.case, masked, displayed, " by Satterthwaite's t")
        details = (formatting.format_sentence(effect.clause), *effect.details)
        return Finding(clause, details, (OPTIMUM.id, *effect.quantities))
