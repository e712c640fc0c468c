"""R's values on the fixture cases, as fixtures/record_r.py recorded them. It needs no R."""

import json
from functools import cache
from typing import Any

import numpy as np

from parity_tests.core.model import Case, SubjectValues
from parity_tests.harness.subjects.base import FEATURES, Subject
from parity_tests.store import FIXTURES

PER_TERM_IDS = ("lmm.G", "lmm.variances", "lmm.blups", "lmm.blup_cov")
# lmerTest takes its derivatives by finite differences.
LMERTEST_PRECISIONS = tuple((f"lmm.satterthwaite_{name}", 1e-6) for name in ("df", "pvalue", "ci"))
# These come from another run of lmer than the variances at which they are compared.
PBKRTEST_PRECISIONS = tuple((f"lmm.kenward_roger_{name}", 1e-6) for name in ("se", "df", "pvalue"))


@cache
def load_recording() -> dict[str, Any]:
    return json.loads((FIXTURES / "r.json").read_text(encoding="utf-8"))


@cache
def load_pbkrtest_values() -> dict[str, dict[str, list[float]]]:
    """Return the values that fixtures/inference.R recorded, by case and quantity id."""
    return json.loads((FIXTURES / "inference" / "results.json").read_text(encoding="utf-8"))["cases"]


def read_values(case: Case) -> SubjectValues:
    if (values := load_recording()["values"].get(case.name)) is None:
        raise NotImplementedError("R was not run on this case")
    return {
        id: [np.array(part, float) for part in value] if id in PER_TERM_IDS else np.array(value, float)
        for id, value in (values | load_pbkrtest_values().get(case.name, {})).items()
    }


SUBJECT = Subject(
    read_values, "R", frozenset(FEATURES), quantity_precisions=LMERTEST_PRECISIONS + PBKRTEST_PRECISIONS
)
