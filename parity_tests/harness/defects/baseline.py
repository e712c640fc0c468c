"""The baseline: outcomes on the fixed cases that agree today, and that no known defect may match later.

fixtures/write_baseline.py writes the file. It records only outcomes that agree on perturbed data too.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version

from packaging.version import Version

from parity_tests.core.model import Outcome, Quantity, Verdict
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.store import FIXTURES

BASELINE_PATH = FIXTURES / "pinned.json"


@cache
def load_baseline(library: str) -> tuple[str, Mapping[str, str]]:
    """Return the newest recorded release up to the installed one, and its quantity ids by case."""
    releases = json.loads(BASELINE_PATH.read_text(encoding="utf-8")).get(library, {})
    earlier = [
        release for release in releases if Version(release).release <= Version(version(library)).release
    ]
    newest = max(earlier, key=Version, default="")
    return newest, releases.get(newest, {})


def apply_baseline(
    evaluation: CaseEvaluation, selected: Mapping[str, Quantity], outcomes: Sequence[Outcome]
) -> list[Outcome]:
    """Return `outcomes`, with a failure for each baseline quantity that is now wrong or missing."""
    release, by_case = load_baseline(evaluation.subject.library)
    ids = [id for id in by_case.get(evaluation.case.name, "").split() if id in selected]
    history = f"it was correct in {evaluation.subject.library} {release}"

    def check_outcome(outcome: Outcome) -> Outcome:
        if not (outcome.quantity in ids or (evaluation.failure and ids)):
            return outcome
        if outcome.defects:
            verdict = Verdict.DIFFERS if outcome.compared else Verdict.ERROR
            diagnosis = f"{history}, so this known defect must have grown: {outcome.diagnosis}"
            return replace(outcome, verdict=verdict, diagnosis=diagnosis, defects=())
        if not outcome.decided and not outcome.compared:
            return replace(
                outcome, verdict=Verdict.ERROR, diagnosis=f"{history}, and is now {outcome.diagnosis}"
            )
        return outcome

    reported_ids = {outcome.quantity for outcome in outcomes}
    missing_ids = [] if evaluation.failure else [id for id in ids if id not in reported_ids]
    diagnosis = f"{history}, and is no longer returned"
    return [
        *map(check_outcome, outcomes),
        *(Outcome(evaluation.case.name, id, Verdict.ERROR, diagnosis=diagnosis) for id in missing_ids),
    ]
