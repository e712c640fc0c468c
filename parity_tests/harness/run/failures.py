"""A run's failures, grouped by their cause, each shown on the smallest data that has it."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from parity_tests.core.model import Case, Outcome, Verdict
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import fixtures, specifications
from parity_tests.harness.comparison.diagnosis import ILL_CONDITIONED
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM, labels
from parity_tests.harness.run.plan import load_case
from parity_tests.harness.run.runner import Run

MAX_REPORTED_CAUSES = 5  # causes that are shrunk and shown in full
# Most other quantities are computed from these.
PRIMARY_IDS = (OPTIMUM.id, "lm.nobs", "lm.coef", "lm.df_resid", "lm.sigma2", "lm.se")


@dataclass(frozen=True)
class Failure:
    outcome: Outcome
    case: Case
    repeat: str  # a command
    quantities: tuple[str, ...]  # all that fail for the same cause
    cases: int  # on which they do
    variances: tuple[tuple[str, float, float], ...] = ()  # of a missed optimum: name, actual, expected


def get_precedence(id: str) -> int:
    """Return a sort key that puts a quantity before those that are computed from it."""
    core = [key for key, quantity in CATALOGUE.items() if quantity.core]
    order = [*PRIMARY_IDS, *core, *CATALOGUE]
    return order.index(id) if id in CATALOGUE else len(order)


def group_by_cause(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    """Return the failures in groups, the most basic first.

    A group shares a mutant or an error message. A wrong value that has neither goes with the most
    basic quantity that fails on the same case.
    """
    precedence = {id: get_precedence(id) for id in {outcome.quantity for outcome in outcomes}}
    failed = sorted((o for o in outcomes if o.failed), key=lambda o: precedence[o.quantity])
    mutant_counts = Counter(id for outcome in failed for id in outcome.mistakes)
    groups, cause_by_case = defaultdict(list), dict[str, str]()
    for outcome in failed:
        if outcome.verdict is Verdict.ERROR:
            cause = (
                re.sub(r"[\d.]*\d|lmm?\.\w+", "", outcome.diagnosis)
                if outcome.quantity in CATALOGUE
                else outcome.quantity
            )
        elif outcome.mistakes:
            cause = max(outcome.mistakes, key=mutant_counts.__getitem__)
        elif outcome.diagnosis.endswith(ILL_CONDITIONED):
            cause = cause_by_case.get(outcome.case, ILL_CONDITIONED)
        else:
            cause = cause_by_case.get(outcome.case, outcome.quantity)
        cause_by_case.setdefault(outcome.case, cause)
        groups[cause].append(outcome)
    return list(groups.values())


def collect_failures(run: Run) -> list[Failure]:
    """Return a failure for each of the first few causes. Causes that shrink to one failure are merged."""
    merged: dict[tuple[str, str, str], tuple[Outcome, Case, list[Outcome]]] = {}
    for group in group_by_cause(run.outcomes)[:MAX_REPORTED_CAUSES]:
        outcome, case = shrink_failure(run, group)
        _, _, outcomes = merged.setdefault(
            (outcome.quantity, outcome.case, outcome.call), (outcome, case, [])
        )
        outcomes += group
    return [describe_failure(run, *cause) for cause in merged.values()]


def find_smallest_failure(run: Run, group: Sequence[Outcome]) -> Failure:
    return describe_failure(run, *shrink_failure(run, group), group)


def shrink_failure(run: Run, group: Sequence[Outcome]) -> tuple[Outcome, Case]:
    """Return the failure of `group`'s first quantity on the simplest case. A named case is not shrunk."""
    id = group[0].quantity
    only = id if id in CATALOGUE else run.only
    # Prefer a small generated case whose failure exactly one mutant reproduces.
    candidates = [outcome for outcome in group if outcome.quantity == id]
    outcome = min(
        candidates,
        key=lambda o: (len(o.mistakes) != 1, o.case in fixtures.ALL_SOURCES, o.compared > 1000, len(o.case)),
    )
    while (
        run.complete
        and outcome.case not in fixtures.ALL_SOURCES
        and (simpler := next(generate_simpler_failures(run, outcome, only), None))
    ):
        outcome = simpler
    case = load_case(outcome.case)
    repeated = (o for o in run.evaluate_case(case, only).outcomes if o.quantity == id and o.failed)
    return next(repeated, outcome), case  # now with the oracle's count of correct digits


def generate_simpler_failures(run: Run, failure: Outcome, only: str | None) -> Iterator[Outcome]:
    """Yield the same failure on cases that are one step simpler."""
    signature = (failure.quantity, failure.verdict, failure.mistakes, failure.call)
    for specification in specifications.generate_simpler(specifications.parse_name(failure.case)):
        outcomes = run.evaluate_case(
            specifications.make_case(specification), only, [failure.quantity]
        ).outcomes
        yield from (o for o in outcomes if (o.quantity, o.verdict, o.mistakes, o.call) == signature)


def describe_failure(run: Run, outcome: Outcome, case: Case, group: Sequence[Outcome]) -> Failure:
    command = ["lmparity", "run", "--subject", run.subject.name, "--case", case.name]
    if outcome.quantity in CATALOGUE:
        command += ["--only", outcome.quantity]
    if not run.use_known_defects:
        command += ["--no-ledger"]
    quantities, cases = tuple(dict.fromkeys(o.quantity for o in group)), len({o.case for o in group})
    is_missed_optimum = outcome.quantity == OPTIMUM.id and outcome.compared
    return Failure(
        outcome,
        case,
        shlex.join(command),
        quantities,
        cases,
        compare_variances(run, case) if is_missed_optimum else (),
    )


def compare_variances(run: Run, case: Case) -> tuple[tuple[str, float, float], ...]:
    with suppress_warnings():
        reference = make_reference(case)
        evaluation = CaseEvaluation(run.subject, case, reference)
        if evaluation.failure or not evaluation.has_estimates:
            return ()
        rows = zip(
            labels.list_variance_labels(case), evaluation.read_array("lmm.G"), reference.fit.G, strict=True
        )
        components = [
            (name, actual, expected)
            for (name, in_lower_triangle), actual, expected in rows
            if in_lower_triangle
        ]
        return (
            *components,
            ("residual", float(evaluation.read_array("lmm.sigma2", ())), reference.fit.sigma2),
        )
