"""The outcomes that a check publishes: one for each quantity, with the expected value of its report."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from parity_tests.audit.check.findings import Finding
from parity_tests.audit.check.fit_check import FitCheck
from parity_tests.core.model import Outcome, Verdict
from parity_tests.harness.comparison.engine import MATERIAL_RTOL, Comparison
from parity_tests.harness.quantities import OPTIMUM


class Classification(NamedTuple):
    verdict: Verdict
    diagnosis: str
    defects: tuple[str, ...] = ()


def build_outcomes(check: FitCheck) -> list[Outcome]:
    if check.evaluation.failure:
        return check.rounding_outcomes
    findings = index_findings(check)
    return [build_outcome(check, rounding, findings) for rounding in check.rounding_outcomes]


def index_findings(check: FitCheck) -> dict[str, Finding]:
    """Return the first finding of the default rule that names each id."""
    if check.strict:
        return {}
    findings = [*check.material.failures, *check.caveats]
    if check.variance_se_error:
        findings.append(check.variance_se_error)
    return {id: finding for finding in reversed(findings) for id in finding.quantities}


def build_outcome(check: FitCheck, rounding: Outcome, findings: Mapping[str, Finding]) -> Outcome:
    """Combine the classification of a quantity with the numbers of its worst entry."""
    comparison = check.compare_for_report(rounding)
    if comparison is None:
        return rounding
    verdict, diagnosis, defects = classify_value(check, rounding, comparison, findings.get(rounding.quantity))
    outcome = replace(rounding, verdict=verdict, diagnosis=diagnosis, defects=defects)
    if not comparison.defined.any():
        return outcome
    index, quantity = comparison.worst_index, comparison.quantity
    return replace(
        outcome,
        entry=check.reference.get_label(quantity, index),
        reference=float(comparison.expected.value[index]),
        value=float(comparison.actual[index]),
        gap=float(comparison.error[index]) if outcome.is_wrong and quantity is not OPTIMUM else outcome.gap,
    )


def classify_value(
    check: FitCheck, rounding: Outcome, comparison: Comparison, finding: Finding | None
) -> Classification:
    """Classify a value by the first check that it fails: its formula, the optimiser, or a finding.

    `rounding` is at the subject's own variances and `comparison` at the optimum, so a value that fails only
    `comparison` has the optimiser's error.
    """
    if not rounding.is_wrong:
        if comparison.has_mismatch and check.optimiser.has_stopped_early(check.strict):
            optimum = check.optimiser.outcome
            return Classification(optimum.verdict, optimum.diagnosis, optimum.defects)
        if finding:
            return Classification(Verdict.DIFFERS, finding.clause)
    return Classification(rounding.verdict, rounding.diagnosis, rounding.defects)


def select_wrong_outcomes(check: FitCheck, outcomes: list[Outcome]) -> list[Outcome]:
    """Return the `outcomes` that are wrong under the rule in force."""
    wrong = [outcome for outcome in outcomes if outcome.is_wrong]
    if check.strict or check.evaluation.failure:
        return wrong
    ids = {*index_findings(check), *check.wrong_unprinted_ids}
    if check.optimiser.has_stopped_early(strict=False):
        # The relative error is NaN if the call raised.
        ids.update(outcome.quantity for outcome in wrong if not outcome.gap <= MATERIAL_RTOL)
    return [outcome for outcome in wrong if outcome.quantity in ids]
