"""The check of one fit, under the default rule or the strict one. Each part is computed when first read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from parity_tests.audit.check import formatting, summary
from parity_tests.audit.check.caveats import find_caveats, find_variance_se_error
from parity_tests.audit.check.findings import Entry, Finding, describe_entry
from parity_tests.audit.check.grading import find_minor_error
from parity_tests.audit.check.material import MaterialCheck
from parity_tests.audit.check.optimiser import OptimiserCheck
from parity_tests.audit.check.policy import MaterialErrorPolicy
from parity_tests.core.model import Array, Outcome, Quantity, Verdict
from parity_tests.harness.comparison.diagnosis import add_correct_digits
from parity_tests.harness.comparison.engine import Comparison
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError
from parity_tests.harness.comparison.outcomes import compare_quantities
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.defects.matching import match_known_defect
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM, select_quantities

MIN_REPORTED_DIGITS = 4  # a strict failure with at least this many correct digits says so


@dataclass(eq=False)
class FitCheck:
    """Use it with warnings suppressed. `only`, `exact` and `strict` are the options of `check`."""

    evaluation: CaseEvaluation
    reference: Reference  # of a mixed model: at the optimum, not at the subject's estimates
    only: str | None = None
    exact: bool = False
    strict: bool = False

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """The selected quantities that apply to the model."""
        selected = select_quantities(self.only)
        return {id: quantity for id, quantity in selected.items() if self.reference.applies(quantity)}

    @cached_property
    def policy(self) -> MaterialErrorPolicy:
        case = self.evaluation.case
        is_at_optimum = bool(case.random) and not case.scope.fixed_ratios
        return MaterialErrorPolicy(self.reference, self.exact, is_at_optimum)

    @cached_property
    def material(self) -> MaterialCheck:
        return MaterialCheck(self.evaluation, self.policy, self.only)

    @property
    def optimiser(self) -> OptimiserCheck:
        return self.material.optimiser

    @cached_property
    def minor_error(self) -> Finding | None:
        return None if self.strict else find_minor_error(self.material)

    @property
    def has_usable_estimates(self) -> bool:
        """Whether the subject gave a fit that is at the optimum, or within a minor error of it."""
        return not self.evaluation.failure and (self.optimiser.has_converged or bool(self.minor_error))

    @cached_property
    def failures(self) -> tuple[Finding, ...]:
        """The findings that fail the check, most severe first."""
        if self.strict and not self.evaluation.failure:
            return tuple(self._find_strict_failures())
        return () if self.minor_error else self.material.failures

    @cached_property
    def caveats(self) -> tuple[Finding, ...]:
        """The findings that the verdict names, but that do not fail the check."""
        if self.strict:
            return () if self.failures else tuple(self._find_strict_caveats())
        if self.minor_error:
            return (self.minor_error, *find_caveats(self.material))
        return tuple(find_caveats(self.material)) if self.has_usable_estimates else ()

    @cached_property
    def variance_se_error(self) -> Finding | None:
        """No test depends on the standard errors of the variances, so their error is only a note."""
        if self.strict or self.only is not None or not self.has_usable_estimates:
            return None
        return find_variance_se_error(self.material)

    @cached_property
    def wrong_unprinted_ids(self) -> list[str]:
        """The quantities that raise or have a material error in a call other than summary()."""
        if self.only is not None or not self.has_usable_estimates:
            return []
        return [
            id
            for id, quantity in self.quantities.items()
            if quantity is not OPTIMUM and self.evaluation.offers(id)
            if summary.is_wrong_outside_summary(self.evaluation, quantity, id in self.material.comparisons)
        ]

    @cached_property
    def rounding_outcomes(self) -> list[Outcome]:
        """An outcome for each quantity under the policy of `run`, which allows only rounding error."""
        evaluation = self.evaluation
        reason = str(evaluation.failure or "the subject does not give it")
        compared = {
            outcome.quantity: self._count_digits(outcome)
            for outcome in compare_quantities(evaluation, self.quantities, match_known_defect)
        }
        unexpected = [outcome for id, outcome in compared.items() if id not in self.quantities]
        return unexpected + [
            compared.get(id) or Outcome(evaluation.case.name, id, Verdict.UNSUPPORTED, diagnosis=reason)
            for id in self.quantities
        ]

    def compare_for_report(self, outcome: Outcome) -> Comparison | None:
        """Compare the value behind `outcome` with the expected value that reports show, if there is one."""
        quantity = self.quantities.get(outcome.quantity)
        if quantity is None or outcome.verdict is Verdict.UNSUPPORTED:
            return None
        try:
            actual = self.evaluation.select_accessor(outcome.call).get_actual(quantity)
        except SubjectError, UnsupportedCaseError:
            return None
        margin: Array | float = 0
        if not self.strict and not outcome.call and (printed := self.material.comparisons.get(quantity.id)):
            actual, margin = printed.actual, printed.margin
        expected = self.optimiser.get_expectation(quantity)
        comparable = self.reference.get_comparable_mask(quantity)
        return Comparison(quantity, actual, expected, comparable, margin)

    def _count_digits(self, outcome: Outcome) -> Outcome:
        is_linear_defect = bool(outcome.defects) and not self.evaluation.case.random
        if (self.exact or (self.strict and is_linear_defect)) and outcome.compared and not outcome.ruling:
            return add_correct_digits(self.evaluation, CATALOGUE[outcome.quantity], outcome)
        return outcome

    def _is_core(self, outcome: Outcome) -> bool:
        return outcome.quantity in CATALOGUE and CATALOGUE[outcome.quantity].core

    def _find_strict_failures(self) -> Iterator[Finding]:
        """A known defect fails only in a core or selected quantity; any other wrong value always fails."""
        name, outcomes = self.evaluation.subject.name, self.rounding_outcomes
        decided_count = sum(outcome.decided or outcome.is_wrong for outcome in outcomes)
        if not decided_count:
            yield Finding(f"nothing from {name} could be decided on these data")
        wrong = [outcome for outcome in outcomes if outcome.is_wrong]
        failing = [o for o in wrong if o.failed or self.only is not None or self._is_core(o)]
        if not failing:
            return
        failing.sort(key=lambda outcome: not self._is_core(outcome))
        if self.optimiser.has_stopped_early(strict=True):
            clause = self.optimiser.format_shortfall(name)
        else:
            clause = f"{name} gets {len(wrong)} of {decided_count} quantities wrong"
            digits = min(np.nan_to_num(-np.log10(outcome.gap), nan=0) for outcome in failing)
            if digits >= MIN_REPORTED_DIGITS and not self.reference.case.random:
                clause += f", though each has {int(digits)} correct digits"
        yield Finding(clause, self._describe_outcome(failing[0]), tuple(o.quantity for o in failing))

    def _describe_outcome(self, outcome: Outcome) -> tuple[str, ...]:
        """Return a sentence on the worst entry of `outcome`, or on the exception that it raised."""
        if not outcome.compared:
            return (f"{outcome.quantity}: {outcome.diagnosis}.",)
        if not (comparison := self.compare_for_report(outcome)):
            return ()
        entry = Entry(replace(comparison, accessor=outcome.call), comparison.worst_index)
        return (formatting.format_sentence(describe_entry(self.reference.case, entry)),)

    def _find_strict_caveats(self) -> Iterator[Finding]:
        # On ill-conditioned data, an error within the rounding tolerance can still be material.
        if self.evaluation.subject.library == "statsmodels" and self.material.failures:
            yield Finding(self.material.failures[0].clause)
        outcomes = self.rounding_outcomes
        if ids := [outcome.quantity for outcome in outcomes if outcome.is_wrong]:
            yield Finding(f"it gets {formatting.format_list(ids)} wrong, outside the main results")
        inconclusive = [o for o in outcomes if o.verdict is Verdict.INCONCLUSIVE and not o.is_wrong]
        if ids := [outcome.quantity for outcome in inconclusive if self._is_core(outcome)]:
            yield Finding(f"these data cannot decide {formatting.format_list(ids)}")
