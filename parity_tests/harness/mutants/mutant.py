"""The record of one mutant: a plausible wrong formula."""

from dataclasses import dataclass
from functools import partial

from parity_tests.core.model import Case, SubjectValues
from parity_tests.harness.comparison.overrides import Overrides
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.subjects.base import FEATURES, ROUTES, Subject
from reference_impl import LinearFit, MixedFit


@dataclass(frozen=True)
class Mutant[F: (LinearFit, MixedFit)]:
    id: str
    quantity_id: str  # a quantity that it changes
    explanation: str
    overrides: Overrides[F]

    @property
    def is_mixed(self) -> bool:
        return self.quantity_id.startswith("lmm.")

    def as_subject(self) -> Subject:
        """Return a subject whose only error is this mutant."""

        def compute_values(case: Case) -> SubjectValues:
            mutated = make_reference(case).with_overrides(
                self.id, self.overrides if self.is_mixed == bool(case.random) else {}
            )
            return {
                id: partial(mutated.get_value, q)
                for id, q in mutated.quantities.items()
                if id != "lmm.optimum"
            }

        return Subject(compute_values, f"mistake:{self.id}", frozenset({*FEATURES, ROUTES}))
