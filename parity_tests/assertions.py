"""The assertion for hand-written parity tests."""

from collections.abc import Mapping
from dataclasses import replace

from parity_tests.core.model import Case, Outcome, Verdict, suggest_name
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.outcomes import compare_quantity
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM
from parity_tests.harness.subjects.base import Subject
from parity_tests.reports.terminal import format_table
from parity_tests.reports.text_run import format_outcome

MAX_ROWS, MAX_COLUMNS = 10, 8  # of the data in a failure message


def assert_parity(case: Case, actual: Mapping[str, object]) -> None:
    """Raise AssertionError unless each value in `actual`, by quantity id, is within tolerance on `case`.

    A value of which no entry can be verified fails too. For a mixed case, `actual` must include "lmm.G" and
    "lmm.sigma2", since the other values are compared at those estimates. Include "lmm.optimum", the maximum
    log-likelihood, to check that the estimates attain it.
    """
    __tracebackhide__ = True
    if not isinstance(case, Case):
        raise TypeError(f"`case` must be a Case; got {type(case).__name__}")
    if not isinstance(actual, Mapping):
        raise TypeError(f'`actual` must be a dict such as {{"lm.coef": b}}; got {type(actual).__name__}')
    if not actual:
        raise AssertionError("`actual` is empty, so no value was verified")
    with suppress_warnings():
        evaluation = CaseEvaluation(Subject(lambda case: actual), case)
        failures = [outcome for id in actual if (outcome := find_failure(evaluation, id))]
        if case.random and OPTIMUM.id in actual and not failures:
            # With estimates, the engine compares the log-likelihood at them, and ignores the stated value.
            stated = CaseEvaluation(Subject(lambda case: {OPTIMUM.id: actual[OPTIMUM.id]}), case)
            if outcome := find_failure(stated, OPTIMUM.id):
                failures.append(outcome)
    if failures:
        lines = [line for outcome in failures for line in format_outcome(outcome, case)]
        raise AssertionError("\n".join([*lines, *format_first_rows(case)]))


def format_first_rows(case: Case) -> list[str]:
    columns = [("y", case.y), *zip(case.names, case.X.T, strict=True)]
    columns += [(term.name, term.groups) for term in case.random]
    shown = [[name, *(f"{x:.6g}" for x in values[:MAX_ROWS])] for name, values in columns[:MAX_COLUMNS]]
    is_complete = len(case.y) <= MAX_ROWS and len(columns) <= MAX_COLUMNS
    title = "  data" if is_complete else "  data (truncated)"
    return [title, *format_table(list(zip(*shown, strict=True)), 0, " " * 4)]


def find_failure(evaluation: CaseEvaluation, id: str) -> Outcome | None:
    error = Outcome(evaluation.case.name, str(id), Verdict.ERROR)
    if id not in CATALOGUE:
        return replace(error, diagnosis=f"there is no quantity {id!r}; {suggest_name(id, CATALOGUE)}")
    quantity = CATALOGUE[id]
    if not evaluation.reference.applies(quantity):
        return replace(error, diagnosis="the quantity does not apply to this case")
    outcome = compare_quantity(evaluation, quantity)
    if outcome.verdict is Verdict.AGREES:
        return None
    is_partly_verified = (
        not outcome.failed and outcome.compared and evaluation.compare(quantity).verified.any()
    )
    return None if is_partly_verified else outcome
