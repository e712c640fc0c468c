"""The minor grade: an error that has a known cause and is too small to change a conclusion."""

from typing import Literal

import numpy as np

from parity_tests.audit.check import formatting
from parity_tests.audit.check.findings import Finding
from parity_tests.audit.check.material import MaterialCheck
from parity_tests.audit.check.optimiser import MAX_SHORTFALL
from parity_tests.audit.check.quantity_ids import F_STATISTIC, LOG_LIKELIHOODS, PVALUES, get_reference_table
from parity_tests.core.model import Array, Outcome
from parity_tests.harness.comparison.engine import Comparison
from parity_tests.harness.comparison.outcomes import compare_quantity
from parity_tests.harness.defects.matching import match_known_defect
from parity_tests.harness.defects.registry import DEFECTS
from parity_tests.harness.quantities import CATALOGUE

type Grade = Literal["correct", "minor", "wrong"]

MAX_RELATIVE_ERROR = 0.01  # for a coefficient, relative to its standard error
MAX_LOGLIK_ERROR = 0.01
# Errors of MAX_RELATIVE_ERROR move a confidence limit, or the logarithm of a p-value, by less than this.
MAX_DERIVED_ERROR = 0.03
MAX_DIGITS = 15


def find_minor_error(check: MaterialCheck) -> Finding | None:
    """Return the finding that replaces `check.failures` if they are all minor, and otherwise None."""
    if not check.failures or check.evaluation.failure or check.exception_messages:
        return None
    if not -MAX_SHORTFALL <= check.optimiser.shortfall <= MAX_LOGLIK_ERROR:
        return None
    if any(check.find_invalid_tests()) or any(check.find_boundary_errors()):
        return None
    wrong = [c for c in check.comparisons.values() if check.get_failure_mask(c).any()]
    if not wrong and check.optimiser.has_converged:
        return None
    comparisons = [*wrong, *compare_main_results(check)]
    if any(exceeds_limit(check, comparison) for comparison in comparisons):
        return None
    outcomes = [compare_quantity(check.evaluation, c.quantity, match_known_defect) for c in wrong]
    if any(outcome.failed for outcome in outcomes):
        return None
    causes = [] if check.optimiser.has_converged else ["the optimiser's stopping rule"]
    causes += dict.fromkeys(map(describe_cause, outcomes))
    failure = check.failures[0]
    return Finding(
        f"it has a minor error, with at least {count_correct_digits(check, comparisons)} correct digits in "
        "its coefficients, standard errors and test statistics",
        (
            formatting.format_sentence(failure.clause),
            f"The cause is {formatting.format_list(causes)}. No test crosses {check.case.alpha:g}.",
        ),
        failure.quantities,
    )


def describe_cause(outcome: Outcome) -> str:
    if not outcome.defects:
        return "rounding"
    return f"a known defect ({'; '.join(DEFECTS[id].title for id in outcome.defects)})"


def compare_main_results(check: MaterialCheck) -> list[Comparison]:
    """Compare the summary's coefficient table and log-likelihood with their values at the optimum."""
    summary = check if check.only is None else MaterialCheck(check.evaluation, check.policy)
    return [
        check.optimiser.rebase_on_optimum(comparison)
        for id, comparison in summary.comparisons.items()
        if id in (*check.table_ids, *LOG_LIKELIHOODS)
    ]


def exceeds_limit(check: MaterialCheck, comparison: Comparison) -> bool:
    """Return whether any entry of `comparison` has an error that is too large to be minor."""
    quantity, actual, expected = comparison.quantity, comparison.actual, comparison.expected.value
    is_exceeded: Array
    if quantity.id == check.table_ids.coef:
        se = check.policy.get_expectation(CATALOGUE[get_reference_table(check.case).se]).value
        is_within = np.abs(actual - expected) + comparison.expected.uncertainty <= MAX_RELATIVE_ERROR * se
        is_exceeded = np.where(se > 0, ~is_within, comparison.mismatched)
    elif quantity.id in LOG_LIKELIHOODS:
        is_exceeded = ~(np.abs(actual - expected) <= MAX_LOGLIK_ERROR)
    elif quantity.id in PVALUES:
        crosses_level = (actual < check.case.alpha) != (expected < check.case.alpha)
        is_exceeded = crosses_level | (comparison.error > MAX_DERIVED_ERROR)
    else:
        is_interval = quantity.axes.endswith("i")
        is_exceeded = comparison.error > (MAX_DERIVED_ERROR if is_interval else MAX_RELATIVE_ERROR)
    # A NaN that is reported as a caveat is not an error.
    is_compared = comparison.defined & (~np.isnan(actual) | check.get_failure_mask(comparison))
    return bool((is_compared & is_exceeded).any())


def count_correct_digits(check: MaterialCheck, comparisons: list[Comparison]) -> int:
    """Return the fewest correct digits among coefficients, standard errors and test statistics."""
    tables = (check.table_ids, get_reference_table(check.case))
    ids = {F_STATISTIC, *(id for table in tables for id in (table.coef, table.se, table.statistic))}
    errors = [c.error[np.isfinite(c.error)].max(initial=0) for c in comparisons if c.quantity.id in ids]
    return int(-np.log10(max([10.0**-MAX_DIGITS, *errors])))
