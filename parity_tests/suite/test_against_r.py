"""The reference against R's recorded results, and a test that every quantity is checked."""

from collections import defaultdict
from functools import cache

import pytest

from parity_tests.core.model import Verdict
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness import subjects
from parity_tests.harness.cases import fixtures, specifications
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.harness.run.single_case import compare_case
from parity_tests.harness.subjects import frozen_r

RECORDED = frozen_r.load_recording()
CASES_WITH_FORMULA = {name: case for name, case in fixtures.load_all_fixtures().items() if case.formula}

# The only cases on which an outcome may be inconclusive, by reason.
DEGENERATE = {
    "a variance is on the boundary": "worked-grouped-mixed mixed-local-optimum",
    "a term adds no rank": "dummy-trap-undetected qr-collinear qr-collinear-pinv simulated-15-collinear",
    "a leverage is 1": "hc3-leverage-one dummy-trap-hc1 simulated-14-leverage_one",
    "each cluster has a dummy of its own": "panel-CR2-dummies jackknife-dummies",
    "every fitted value is zero": "symmetric-residuals",
    "the fit is perfect": "simulated-13-perfect",
    "the clustered covariance is not positive definite": "simulated-35-normal-weights-two_way "
    "simulated-44-normal-zero_weights-two_way-qr simulated-52-normal-variances-cluster-level-80-qr",
}


@cache
def compare_with_r():
    by_quantity = defaultdict(list)
    for name in RECORDED["values"]:
        for outcome in compare_case(CASES_WITH_FORMULA[name], frozen_r.SUBJECT, use_known_defects=False):
            by_quantity[outcome.quantity].append(outcome)
    return dict(by_quantity)


@cache
def find_ids_agreeing_with_statsmodels():
    cases = [
        specifications.make_case(specifications.parse_name(f"structure=intercept,groups=8,seed={seed}"))
        for seed in range(2)
    ]
    outcomes = [
        outcome for case in cases for outcome in compare_case(case, subjects.load_subject("statsmodels"))
    ]
    return {outcome.quantity for outcome in outcomes if outcome.verdict is Verdict.AGREES}


@pytest.mark.parametrize("id", RECORDED["calls"])
def test_r_agrees(id):
    degenerate = " ".join(DEGENERATE.values()).split()
    disagreements = [o for o in compare_with_r()[id] if o.verdict is not Verdict.AGREES]

    assert [
        o for o in disagreements if o.verdict is not Verdict.INCONCLUSIVE or o.case not in degenerate
    ] == []
    assert len(disagreements) < len(compare_with_r()[id])


def test_r_was_run_on_every_case_with_a_formula():
    assert set(RECORDED["values"]) == set(CASES_WITH_FORMULA)


@pytest.mark.parametrize(
    "name", [name for name in CASES_WITH_FORMULA if name.startswith(("worked-", "u40", "sleepstudy"))]
)
def test_r_recorded_every_applicable_quantity_of_the_teaching_cases(name):
    fit = make_reference(CASES_WITH_FORMULA[name])
    with suppress_warnings():
        applicable = {quantity.id for quantity in fit.quantities.values() if fit.applies(quantity)}

    if len(CASES_WITH_FORMULA[name].y) < 20:  # the omnibus test in R raises below 20 rows
        applicable -= {"lm.omnibus", "lm.omnibus_pvalue"}

    assert set(RECORDED["values"][name]) == applicable & set(RECORDED["calls"])


def test_every_quantity_agrees_with_r_or_statsmodels():
    ids_agreeing_with_r = {
        id for id, outcomes in compare_with_r().items() if any(o.verdict is Verdict.AGREES for o in outcomes)
    }

    assert {id for id in CATALOGUE if id.startswith("lm.")} - ids_agreeing_with_r == set()
    assert set(CATALOGUE) - ids_agreeing_with_r - find_ids_agreeing_with_statsmodels() == set()


def test_unrecorded_case_is_unsupported():
    [outcome] = compare_case(
        specifications.make_case(specifications.parse_name("design=normal")), frozen_r.SUBJECT
    )

    assert outcome.verdict is Verdict.UNSUPPORTED
