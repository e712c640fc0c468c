"""Explains a mismatch: which mutant reproduces the value, and how many digits of each side are correct."""

from dataclasses import replace

import numpy as np

from parity_tests.core.model import Outcome, Quantity, Verdict
from parity_tests.harness.comparison import oracle
from parity_tests.harness.comparison.engine import Comparison
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.mutants import MUTANTS, Mutant
from parity_tests.harness.quantities import OPTIMUM
from reference_impl.linalg import EPS
from reference_impl.mixed import Unfittable

UNEXPLAINED = "no listed wrong formula gives this value"
ILL_CONDITIONED = "forming X'X, or cutting off small singular values without scaling, would lose these digits"


def add_diagnosis(evaluation: CaseEvaluation, comparison: Comparison, outcome: Outcome) -> Outcome:
    """Return `outcome` with the mutants that reproduce the subject's value."""
    quantity = comparison.quantity
    mutants = [mutant for mutant in MUTANTS.values() if is_reproduced_by(mutant, evaluation, comparison)]
    direct_mutants = [mutant for mutant in mutants if mutant.quantity_id == quantity.id]
    mutants = direct_mutants or mutants
    explanations = "; or ".join(mutant.explanation for mutant in mutants)
    diagnosis = explanations or describe_error(evaluation, comparison)
    return replace(outcome, diagnosis=diagnosis, mistakes=tuple(mutant.id for mutant in mutants))


def is_reproduced_by(mutant: Mutant, evaluation: CaseEvaluation, comparison: Comparison) -> bool:
    quantity, index = comparison.quantity, comparison.worst_index
    if mutant.is_mixed != quantity.is_mixed:
        return False
    mutated = evaluation.reference.with_overrides(mutant.id, mutant.overrides)
    if not can_evaluate(mutated, quantity):
        return False
    actual, expected, candidate = (
        comparison.actual[index],
        comparison.expected.value[index],
        mutated.get_value(quantity)[index],
    )
    if not np.isfinite(actual):
        is_near = not np.isfinite(candidate)
    else:  # rejecting most mutants by one entry saves their perturbation samples
        is_near = abs(actual - candidate) < abs(actual - expected) / 2
    if not is_near:
        return False
    match = evaluation.compare(quantity, mutated)
    return bool(
        np.where(match.defined, match.verified, ~comparison.defined | ~np.isfinite(match.actual)).all()
    )


def can_evaluate(variant: Reference, quantity: Quantity) -> bool:
    """Whether the overrides of `variant` give a value of the correct shape."""
    try:
        return variant.get_value(quantity).shape == variant.base.get_value(quantity).shape
    except ArithmeticError, Unfittable:
        return False


def describe_error(evaluation: CaseEvaluation, comparison: Comparison) -> str:
    """Describe an error that no mutant reproduces."""
    actual, expected = comparison.actual, comparison.expected.value
    error = comparison.error[comparison.worst_index]
    if comparison.quantity is OPTIMUM:
        return f"its optimiser stopped {error:.2g} from the maximum of the log-likelihood"
    if not np.isfinite(actual[comparison.worst_index]):
        return "it is not finite, though the quantity is well defined here"
    ratios = (actual / expected)[np.isfinite(expected) & (expected != 0)]
    if ratios.size > 1 and np.ptp(ratios) < 1e-4 * abs(ratios[0] - 1):
        return f"every entry is {ratios[0]:.12g} times the reference"
    columns = evaluation.fit.columns
    condition = np.linalg.cond(columns.select_kept(columns.X))
    if not evaluation.case.random and (condition > 1e5 or error < EPS * condition**2):
        return (
            f"X has condition number {condition:.1e} ({columns.condition:.1e} with its columns scaled): "
            + ILL_CONDITIONED
        )
    return UNEXPLAINED


def add_correct_digits(evaluation: CaseEvaluation, quantity: Quantity, outcome: Outcome) -> Outcome:
    """Return `outcome` with the oracle's count of each side's correct digits."""
    if not oracle.is_within_limits(evaluation.case):
        return replace(outcome, ruling="too large for arbitrary precision")
    reference = evaluation.reference
    exact = oracle.compute_exact_value(quantity, reference)
    reference_digits = oracle.count_correct_digits(quantity, reference, reference.get_value(quantity), exact)
    subject_digits = oracle.count_correct_digits(
        quantity, reference, evaluation.get_nearest_actual(quantity, exact), exact
    )
    if np.isnan(subject_digits):
        return replace(outcome, ruling="arbitrary precision proves no value")
    is_reference_error = reference_digits < subject_digits and 10**-subject_digits <= outcome.allowance
    if outcome.verdict is Verdict.DIFFERS and is_reference_error:
        outcome = replace(outcome, verdict=Verdict.AGREES, diagnosis="the error was in the reference")
    ruling = f"the subject has {subject_digits:.1f} correct digits, the reference {reference_digits:.1f}"
    return replace(outcome, ruling=ruling, digits=subject_digits)
