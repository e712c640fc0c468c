"""`lmparity run` inside anyone's pytest run, together with a search on data that Hypothesis draws."""

import warnings
from collections.abc import Callable
from functools import cached_property, partial

import pytest
from _pytest.mark import ParameterSet

from parity_tests.core.model import Case, Outcome
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness import subjects
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.features import find_features
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import select_quantities
from parity_tests.harness.run import failures, search
from parity_tests.harness.run.plan import EXAMPLES, load_case, plan_cases
from parity_tests.harness.run.runner import Run
from parity_tests.harness.subjects import Spec
from parity_tests.harness.subjects.base import Subject
from parity_tests.reports import terminal, text_run

PROBE_CASE_COUNT = 24  # cases that are run at collection, to find the ids that a subject offers
CASES_PER_PART = 400  # cases in one pytest test, so that the workers of pytest-xdist can share a long search
DRAWN_INTERVAL = 3  # one drawn case for this many generated ones

type Check = Callable[[], None]


class Part:
    """Some of the cases. They are run once, by the first test that needs them."""

    def __init__(self, subject: Subject, only: str | None, names: list[str], seed: int, number: int) -> None:
        self.subject, self.only, self.names, self.seed, self.number = subject, only, names, seed, number
        self.draw_count, self.draw_seed = max(1, len(names) // DRAWN_INTERVAL), seed * 1000 + number

    @cached_property
    def run(self) -> Run:
        return Run(self.subject, self.only).add(self.names).replace_unsupported_cases(self.seed, self.number)

    @cached_property
    def drawn_failures(self) -> dict[str, tuple[Case, Outcome]]:
        """By quantity, the first failure on drawn data."""
        is_mixed_values = {quantity.is_mixed for quantity in select_quantities(self.only).values()}
        if "mixed" not in self.subject.features:
            is_mixed_values.discard(True)
        searches = [
            search.find_drawn_failures(self.run, is_mixed, self.draw_count, self.draw_seed)
            for is_mixed in sorted(is_mixed_values)
        ]
        return {id: failure for by_id in searches for id, failure in by_id.items()}

    def assert_no_failure(self, is_selected: Callable[[str], bool]) -> None:
        """Fail if a selected quantity does. A failure on drawn data comes first, since it is smaller."""
        __tracebackhide__ = True
        if id := next(filter(is_selected, self.drawn_failures), None):
            case, outcome = search.shrink_drawn_failure(
                self.run, self.drawn_failures[id], self.draw_count, self.draw_seed
            )
            lines = text_run.format_drawn_failure(
                failures.describe_failure(self.run, outcome, case, [outcome]), self.subject
            )
            named_failures = [o for o in self.run.outcomes if o.failed and o.quantity == id]
            if named_failures:
                lines += ["", "It also fails on a case that has a name:"]
                lines += text_run.format_failure(
                    failures.find_smallest_failure(self.run, named_failures), self.subject, with_data=False
                )
            self.report_failure(lines)
        if groups := failures.group_by_cause([o for o in self.run.outcomes if is_selected(o.quantity)]):
            self.report_failure(
                text_run.format_failure(failures.find_smallest_failure(self.run, groups[0]), self.subject)
            )

    def report_failure(self, lines: list[str]) -> None:
        pytest.fail("\n".join(lines + terminal.format_precision_note(self.subject.precision)), pytrace=False)

    def check_quantity(self, id: str) -> None:
        __tracebackhide__ = True
        self.assert_no_failure(lambda other: other == id)
        outcomes = [outcome for outcome in self.run.outcomes if outcome.quantity == id]
        if not any(outcome.decided for outcome in outcomes):
            pytest.fail(f"no case decided {id}", pytrace=False)
        if known := [outcome for outcome in outcomes if outcome.known is not None]:
            reasons = "; ".join(dict.fromkeys(outcome.diagnosis for outcome in known))
            pytest.xfail(f"known on {len(known)} of {len(outcomes)} cases: {reasons}")

    def check_remainder(self, ids: list[str]) -> None:
        """Check the declared features, and the quantities that are not among `ids`."""
        __tracebackhide__ = True
        self.assert_no_failure(lambda other: other not in ids)
        if undecided := [id for id in self.run.undecided_ids if id not in ids]:
            pytest.fail(f"no case decided {', '.join(undecided)}", pytrace=False)
        if not self.run.has_verified_value:
            self.report_failure(text_run.format_nothing_verified(self.run))
        if lines := text_run.format_undecided_features(self.run):
            self.report_failure(lines)
        for line in text_run.format_unmatched_defects(self.run):
            warnings.warn(line, stacklevel=1)


def find_offered_ids(subject: Subject, names: list[str], only: str | None) -> list[str]:
    """Return the ids that the subject offers on a few of the cases."""
    offered_ids = set[str]()
    with suppress_warnings():
        for case in map(load_case, names[:1] + names[-PROBE_CASE_COUNT:]):
            if find_features(reference := make_reference(case)) <= subject.features - {"large"}:
                evaluation = CaseEvaluation(subject, case, reference)
                offered_ids |= set(filter(evaluation.offers, select_quantities(only)))
    return [id for id in select_quantities(only) if id in offered_ids]


def make_test_parameters(
    subject: Spec, examples: int = EXAMPLES, seed: int = 0, only: str | None = None
) -> list[ParameterSet]:
    """Return `lmparity run` as pytest parameters: one for each quantity offered, and one for the rest."""
    loaded = subjects.load_subject(subject)
    names = plan_cases(loaded, examples, seed, only)
    part_count, ids = max(1, len(names) // CASES_PER_PART), find_offered_ids(loaded, names, only)
    parameters = []
    for k in range(part_count):
        part = Part(loaded, only, names[k::part_count], seed, k)
        suffix = f"-part{k + 1}" if part_count > 1 else ""
        parameters += [pytest.param(partial(part.check_quantity, id), id=id + suffix) for id in ids]
        parameters += [pytest.param(partial(part.check_remainder, ids), id="the-rest" + suffix)]
    return parameters


def parametrize(
    subject: Spec, examples: int = EXAMPLES, seed: int = 0, only: str | None = None
) -> pytest.MarkDecorator:
    """Decorate `def test_parity(check): check()` to run lmparity's checks on a subject under pytest."""
    return pytest.mark.parametrize("check", make_test_parameters(subject, examples, seed, only))
