"""Runs a subject on generated and fixture cases, and collects the outcomes."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from parity_tests.core.model import Case, Outcome, Verdict
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import fixtures, specifications
from parity_tests.harness.cases.family import Family
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.features import find_features
from parity_tests.harness.comparison.guard import UnsupportedCaseError
from parity_tests.harness.comparison.outcomes import compare_quantities
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.defects import baseline
from parity_tests.harness.defects.matching import match_known_defect
from parity_tests.harness.defects.registry import DEFECTS
from parity_tests.harness.quantities import select_quantities
from parity_tests.harness.run.coverage import Coverage
from parity_tests.harness.run.plan import generate_replacements, load_case
from parity_tests.harness.subjects.base import FEATURES, Subject

MAX_REPLACEMENTS = 5  # replacement cases for each generated case that the subject does not support
MAX_ORACLE_FAILURES = 3  # after this many failures of one quantity, the oracle is skipped for it


class CaseResult(NamedTuple):
    features: set[str]
    outcomes: list[Outcome]
    unsupported_reason: str  # why the subject gave no fit, if it does not support the case


class DefectSummary(NamedTuple):
    """The outcomes that one known defect matched."""

    name: str
    outcomes: int
    unverified: int  # of those, the ones for which it gives no useful error bound
    without_value: int  # of those, the exceptions and NaNs
    largest_gap: float  # among the rest
    max_gap: float | None = None


@dataclass
class Run:
    subject: Subject
    only: str | None = None
    use_known_defects: bool = True
    complete: bool = True  # False for a single case, which need not decide every quantity and feature
    on_case_start: Callable[[str], None] = lambda name: None  # called with each case's name before it is run
    outcomes: list[Outcome] = field(default_factory=list)
    cases: int = 0
    unsupported_counts: Counter[Family] = field(default_factory=Counter)  # cases yet to be replaced
    missing_features: set[str] = field(default_factory=set)  # undeclared features that cases needed
    failure_counts: Counter[str] = field(default_factory=Counter)  # by quantity

    def __post_init__(self) -> None:
        self.coverage = Coverage(is_filtered=self.only is not None)
        for known in self.subject.known:
            select_quantities(known.quantities)  # so that a misspelt id raises immediately

    def add(self, names: Iterable[str]) -> Run:
        """Run each of the cases `names` that the subject supports."""
        with threadpool_limits(1):  # threads only slow small matrices down
            for name in names:
                if self.add_case(load_case(name)).unsupported_reason and name not in fixtures.ALL_SOURCES:
                    self.unsupported_counts[specifications.get_family(specifications.parse_name(name))] += 1
        return self

    def replace_unsupported_cases(self, seed: int, part: int = 0) -> Run:
        """Run replacement cases, until the subject has fitted as many as were planned."""
        with threadpool_limits(1):
            for family, case_count in self.unsupported_counts.items():
                for name in islice(
                    generate_replacements(family, self.subject, seed, part), MAX_REPLACEMENTS * case_count
                ):
                    if not self.unsupported_counts[family]:
                        break
                    if not self.add_case(load_case(name)).unsupported_reason:
                        self.unsupported_counts[family] -= 1
        return self

    def add_case(self, case: Case) -> CaseResult:
        skip_oracle_ids = {id for id, count in self.failure_counts.items() if count >= MAX_ORACLE_FAILURES}
        result = self.evaluate_case(case, self.only, skip_oracle_ids)
        self.outcomes += result.outcomes
        if result.outcomes and not result.unsupported_reason:
            self.cases += 1
        self.failure_counts.update(outcome.quantity for outcome in result.outcomes if outcome.failed)
        if missing := result.features - self.subject.features:
            self.missing_features |= missing
            self.coverage.add_skipped_case(result.features, min(missing))
        else:
            self.coverage.add_case(result.features, result.outcomes, result.unsupported_reason)
        return result

    def evaluate_case(self, case: Case, only: str | None, skip_oracle_ids: Iterable[str] = ()) -> CaseResult:
        """Return the result of `case`, without adding it to the run."""
        self.on_case_start(case.name)
        with suppress_warnings():
            reference, selected = make_reference(case), select_quantities(only)
            features = find_features(reference)
            if not features <= self.subject.features:
                return CaseResult(features, [], "it lacks a feature")
            evaluation = CaseEvaluation(self.subject, case, reference)
            match_defect = match_known_defect if self.use_known_defects else None
            outcomes = compare_quantities(evaluation, selected, match_defect, set(skip_oracle_ids))
            outcomes = baseline.apply_baseline(evaluation, selected, outcomes)
        if isinstance(evaluation.failure, UnsupportedCaseError):
            return CaseResult(features, outcomes, f"it does not support those cases: {evaluation.failure}")
        if not evaluation.failure and not evaluation.values:
            return CaseResult(features, outcomes, "it returns no value on those cases")
        return CaseResult(features, outcomes, "")

    @property
    def undecided_ids(self) -> list[str]:
        """The quantities that the subject offers, and on which no case gave a verdict."""
        decided = {outcome.quantity for outcome in self.outcomes if outcome.decided}
        return sorted({o.quantity for o in self.outcomes if o.offered and self.complete} - decided)

    @property
    def undecided_features(self) -> dict[str, str]:
        """The declared features on which no case gave a verdict, each with the reason."""
        return self.coverage.find_undecided_features(self.subject.features) if self.complete else {}

    @property
    def unexercised_features(self) -> list[str]:
        return [feature for feature in FEATURES if not self.coverage.is_exercised(feature)]

    @property
    def defect_summaries(self) -> list[DefectSummary]:
        """A summary of each of the subject's `Known` entries, and of each registry defect that matched."""
        known = [outcome for outcome in self.outcomes if outcome.is_wrong and not outcome.failed]

        def summarise_defect(
            name: str, outcomes: list[Outcome], max_gap: float | None = None
        ) -> DefectSummary:
            errors = [outcome.largest_gap for outcome in outcomes if np.isfinite(outcome.largest_gap)]
            unverified = sum(map(self.is_unverified_defect, outcomes))
            return DefectSummary(
                name,
                len(outcomes),
                unverified,
                len(outcomes) - len(errors),
                max(errors, default=np.nan),
                max_gap,
            )

        entries = [
            summarise_defect(f"{id}: {DEFECTS[id].title}", [o for o in known if id in o.defects])
            for id, _ in Counter(id for outcome in known for id in outcome.defects).most_common()
        ]
        for index, entry in enumerate(self.subject.known if self.use_known_defects else ()):
            if select_quantities(entry.quantities).keys() & select_quantities(self.only).keys():
                entries.append(
                    summarise_defect(
                        f"{entry.quantities}: {entry.reason}",
                        [o for o in known if o.known == index],
                        entry.max_gap,
                    )
                )
        return entries

    def is_verified(self, outcome: Outcome) -> bool:
        """Whether a value was compared and found correct, or wrong by a bounded amount."""
        if outcome.known is not None:
            max_gap = self.subject.known[outcome.known].max_gap
            return max_gap is not None and max_gap < 1
        return outcome.compared > 0 and outcome.verdict in (Verdict.AGREES, Verdict.KNOWN)

    def is_unverified_defect(self, outcome: Outcome) -> bool:
        """Whether a known defect accepts the outcome, but would accept a very different value too."""
        if outcome.known is not None:
            return not self.is_verified(outcome)
        return outcome.verdict is Verdict.INCONCLUSIVE and bool(outcome.defects)

    @property
    def has_verified_value(self) -> bool:
        return any(map(self.is_verified, self.outcomes))

    @property
    def passed(self) -> bool:
        untested = self.undecided_ids or self.undecided_features
        return (
            self.has_verified_value and not untested and not any(outcome.failed for outcome in self.outcomes)
        )
