"""A run on cases that Hypothesis draws number by number, and the shrinking of a failure to a few rows."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, assume, given, seed, settings
from hypothesis.errors import Flaky, Unsatisfiable

from parity_tests.core.model import Case, Outcome
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import drawn
from parity_tests.harness.comparison.conditioning import is_well_conditioned
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.harness.run.runner import Run
from reference_impl import design
from reference_impl.mixed import Unfittable, dense

MIXED_INTERVAL = 6  # one mixed case for this many linear ones


class FailureFound(Exception):
    """Tells Hypothesis that a case fails."""


def visit_drawn_cases(
    run: Run, is_mixed: bool, examples: int, random_seed: int, visit: Callable[[Case], None]
) -> None:
    """Call `visit` on drawn cases. If it raises FailureFound, Hypothesis shrinks the case."""

    # Every setting is given, so that the user's own Hypothesis profile is neither used nor changed.
    @seed(random_seed)
    @settings(
        settings.get_profile("default"),
        max_examples=max(1, examples // MIXED_INTERVAL) if is_mixed else examples,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given((drawn.small_mixed_cases if is_mixed else drawn.small_linear_cases)(run.subject.features))
    def visit_case(case: Case) -> None:
        assume(is_comparable(case))
        visit(case)

    with suppress(FailureFound, Flaky, Unsatisfiable):
        visit_case()


def is_comparable(case: Case) -> bool:
    """Whether the case is well conditioned. A mixed model also needs a positive residual variance."""
    with suppress_warnings():
        fit = make_reference(case).fit
        if not case.random:
            return is_well_conditioned(fit)
        augmented = np.column_stack([fit.X, dense.random_design(fit.terms), fit.y])
        if augmented.shape[1] - 1 not in design.independent_columns(augmented):
            return False
        try:
            return is_well_conditioned(fit)
        except Unfittable:
            return False


def find_drawn_failures(
    run: Run, is_mixed: bool, examples: int, random_seed: int
) -> dict[str, tuple[Case, Outcome]]:
    """Return, by quantity id, the first drawn case on which it fails."""
    first_failures: dict[str, tuple[Case, Outcome]] = {}

    def visit(case: Case) -> None:
        for outcome in run.evaluate_case(case, run.only, first_failures).outcomes:
            if outcome.failed:
                first_failures.setdefault(outcome.quantity, (case, outcome))

    visit_drawn_cases(run, is_mixed, examples, random_seed, visit)
    return first_failures


def shrink_drawn_failure(
    run: Run, failure: tuple[Case, Outcome], examples: int, random_seed: int
) -> tuple[Case, Outcome]:
    """Return the smallest case that Hypothesis can find on which the same quantity fails."""
    id, smallest = failure[1].quantity, [failure[0]]
    only = id if id in CATALOGUE else run.only

    def list_failures(case: Case, skip_oracle_ids: list[str]) -> list[Outcome]:
        return [
            o
            for o in run.evaluate_case(case, only, skip_oracle_ids).outcomes
            if o.failed and o.quantity == id
        ]

    def visit(case: Case) -> None:
        if any(outcome.verdict is failure[1].verdict for outcome in list_failures(case, [id])):
            smallest.append(case)
            raise FailureFound

    visit_drawn_cases(run, bool(failure[0].random), examples, random_seed, visit)
    return next(((smallest[-1], outcome) for outcome in list_failures(smallest[-1], [])), failure)
