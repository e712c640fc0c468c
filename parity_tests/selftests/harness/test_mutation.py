"""A run detects each mutant and each injected error, on most of the cases where it changes a value."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import pytest

from parity_tests import Verdict, compare
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import specifications
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.outcomes import compare_accessor
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import get_sample, get_unit_roundoff
from parity_tests.harness.defects.matching import match_known_defect
from parity_tests.harness.mutants import MUTANTS, Mutant
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM
from parity_tests.harness.run.plan import load_case, plan_cases
from parity_tests.harness.run.runner import Run
from parity_tests.harness.run.sampling import generate_well_conditioned
from parity_tests.selftests.subjects import STATSMODELS, inject_error
from reference_impl.mixed import Unfittable

CORRECT_SUBJECT = Mutant("none", "lm.coef", "", {}).as_subject()
CASE_COUNT = 10  # on which each error is injected
MIN_DETECTED_SHARE = 0.7


@cache
def list_default_cases(is_mixed):
    return plan_cases(CORRECT_SUBJECT, only="lmm.*" if is_mixed else "lm.*")


@cache
def evaluate_well_conditioned(subject, is_mixed):
    """Return the subject's evaluations of some random cases. Each quantity's test reuses their fits."""
    family, count = (specifications.MIXED, 16) if is_mixed else (specifications.LINEAR, 120)
    generated = islice(generate_well_conditioned(family, subject.features - {"large"}, 0), count)
    with suppress_warnings():
        return [CaseEvaluation(subject, specifications.make_case(settings)) for settings in generated]


def match_without_diagnosis(evaluation, quantity, comparison, outcome):
    """Match the registry, and skip the slow search for a mutant that explains a failure."""
    return match_known_defect(evaluation, quantity, comparison, outcome) or outcome


def generate_corrupted_outcomes(subject, quantity, factor):
    """Yield the outcome of `factor` times the subject's value, wherever that is a number other than zero."""
    for evaluation in evaluate_well_conditioned(subject, quantity.is_mixed):
        if not evaluation.offers(quantity.id) or not evaluation.reference.applies(quantity):
            continue
        if not compare_accessor(evaluation, quantity, match_without_diagnosis).compared:
            continue
        if not np.nan_to_num(actual := evaluation.get_actual(quantity)).any():
            continue
        values = {**evaluation.values, quantity.id: factor * actual}
        corrupted_subject = replace(subject, read=lambda case, values=values: values)
        corrupted = CaseEvaluation(corrupted_subject, evaluation.case, evaluation.reference)
        yield compare_accessor(corrupted, quantity, match_without_diagnosis)


@pytest.mark.parametrize("mutant", MUTANTS.values(), ids=MUTANTS)
def test_default_run_detects_and_names_mutant(mutant):
    run = Run(mutant.as_subject())
    outcomes = (
        outcome
        for name in list_default_cases(mutant.is_mixed)
        for outcome in run.evaluate_case(load_case(name), mutant.quantity_id, CATALOGUE).outcomes
    )

    failure = next((outcome for outcome in outcomes if mutant.id in outcome.mistakes), None)

    assert failure, f"no case of the default run detects {mutant.id}"
    assert failure.verdict is Verdict.DIFFERS
    assert mutant.explanation in failure.diagnosis


@pytest.mark.parametrize("name", ["design=normal,cov=HC3,rows=9", "structure=slope"])
def test_perturbed_mutant_has_no_cyclic_dependency(name):
    with suppress_warnings():
        reference = make_reference(load_case(name))
        for mutant in (m for m in MUTANTS.values() if m.is_mixed == bool(reference.case.random)):
            sample = get_sample(
                reference.with_overrides(mutant.id, mutant.overrides), 1, get_unit_roundoff(1e-5)
            )
            for quantity in filter(reference.applies, reference.quantities.values()):
                with suppress(ArithmeticError, Unfittable):  # some wrong formulas are undefined here
                    assert sample.get_value(quantity).size


@pytest.mark.parametrize("id", [id for id in CATALOGUE if id not in (OPTIMUM.id, "lmm.G")])
def test_small_error_is_detected_on_most_well_conditioned_cases(id):
    """The error is injected into statsmodels, with its known defects, if it computes the quantity."""
    quantity = CATALOGUE[id]
    is_offered = any(e.offers(id) for e in evaluate_well_conditioned(STATSMODELS, quantity.is_mixed))
    subject = STATSMODELS if is_offered else CORRECT_SUBJECT
    # A p-value is compared on the log scale, where the same factor is a much smaller relative error.
    factor = 1 + 1e-6 if id.endswith("pvalue") else 1 + 1e-8
    with suppress_warnings():
        outcomes = list(islice(generate_corrupted_outcomes(subject, quantity, factor), CASE_COUNT))

    assert len(outcomes) >= 2
    assert np.mean([outcome.verdict is Verdict.DIFFERS for outcome in outcomes]) >= MIN_DETECTED_SHARE


@pytest.mark.parametrize("name", ["u40", "sleepstudy", "pastes"])
def test_variances_that_are_five_percent_too_large_miss_the_optimum(name):
    (outcome,) = Run(inject_error(STATSMODELS, "lmm.G", 1.05), OPTIMUM.id).add([name]).outcomes

    assert outcome.verdict is Verdict.DIFFERS
    assert outcome.value < outcome.reference


def test_likelihood_above_the_reference_optimum_is_reported_as_a_bug_in_lmparity(monkeypatch):
    case = load_case("u40")
    optimum = make_reference(case).fit.best
    suboptimal = replace(optimum, factors=tuple(1.1 * L for L in optimum.factors))
    monkeypatch.setattr("reference_impl.mixed.solver.fit", lambda *_: suboptimal)

    (outcome,) = compare(case, only=OPTIMUM.id)

    assert outcome.verdict is Verdict.ERROR
    assert "bug in lmparity" in outcome.diagnosis
