"""Tracks whether each feature that a subject declares was tested, so that skipped cases cannot pass."""

from collections import defaultdict
from collections.abc import Sequence
from collections.abc import Set as Features
from dataclasses import dataclass, field

from parity_tests.core import covariances
from parity_tests.core.model import Outcome, Tag, Verdict
from parity_tests.harness.quantities import CATALOGUE, find_tagged_ids

# The ids that can test a feature, if not all can. For example, the coefficients do not depend on HC3.
IDS_BY_FEATURE = {
    **dict.fromkeys(covariances.FEATURES, find_tagged_ids(Tag.COVARIANCE)),
    "normal": find_tagged_ids(Tag.DISTRIBUTION),
    "alpha": frozenset(id for id, quantity in CATALOGUE.items() if "i" in quantity.axes),
}


@dataclass
class Coverage:
    is_filtered: bool  # by --only, so that a case can legitimately have no outcome
    decided_ids: set[str] = field(default_factory=set)
    # Each of these is by feature.
    decided_ids_by_feature: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    undecided_reasons: dict[str, str] = field(default_factory=dict)  # the subject was called
    skip_reasons: dict[str, str] = field(default_factory=dict)  # the subject was not called

    def add_case(self, features: Features[str], outcomes: Sequence[Outcome], unsupported_reason: str) -> None:
        """Record a case on which the subject was called. `unsupported_reason` is set if it gave no fit."""
        decided_ids = {outcome.quantity for outcome in outcomes if outcome.decided}
        self.decided_ids |= decided_ids
        for feature in features:
            self.decided_ids_by_feature[feature] |= decided_ids
            relevant = [o for o in outcomes if o.quantity in IDS_BY_FEATURE.get(feature, CATALOGUE)]
            unsupported = [o for o in relevant if o.verdict is Verdict.UNSUPPORTED]
            if unsupported_reason:
                self.undecided_reasons.setdefault(feature, unsupported_reason)
            elif unsupported:
                self.undecided_reasons.setdefault(feature, unsupported[0].diagnosis)
            elif not relevant and not self.is_filtered:
                self.undecided_reasons.setdefault(feature, "it returns no value that depends on the feature")

    def add_skipped_case(self, features: Features[str], missing_feature: str) -> None:
        self.skip_reasons |= dict.fromkeys(features, f"its cases also need the feature {missing_feature}")

    def is_exercised(self, feature: str) -> bool:
        """Whether a quantity that depends on `feature` was decided, or any if the subject has none such."""
        relevant_ids = self.decided_ids & IDS_BY_FEATURE.get(feature, CATALOGUE.keys())
        decided_ids = self.decided_ids_by_feature.get(feature, set())
        return bool(decided_ids & relevant_ids if relevant_ids else decided_ids)

    def find_undecided_features(self, declared: Features[str]) -> dict[str, str]:
        """Return the reason for each `declared` feature that occurred in the run and was not exercised."""
        always_skipped = {
            feature: reason
            for feature, reason in self.skip_reasons.items()
            if feature not in self.decided_ids_by_feature
        }
        return {
            feature: reason
            for feature, reason in sorted((always_skipped | self.undecided_reasons).items())
            if feature in declared and not self.is_exercised(feature)
        }
