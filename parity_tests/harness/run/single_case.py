"""A subject on one case."""

from parity_tests.core.model import Case, Outcome
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.outcomes import compare_quantities
from parity_tests.harness.defects.matching import match_known_defect
from parity_tests.harness.quantities import select_quantities
from parity_tests.harness.subjects.base import Subject


def compare_case(
    case: Case, subject: Subject, only: str | None = None, use_known_defects: bool = True
) -> list[Outcome]:
    """Return an outcome for each quantity that the subject offers and that applies to the case."""
    with suppress_warnings():
        return compare_quantities(
            CaseEvaluation(subject, case),
            select_quantities(only),
            match_known_defect if use_known_defects else None,
        )
