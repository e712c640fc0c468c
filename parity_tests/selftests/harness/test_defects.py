"""Each known defect of statsmodels appears on its reproducer, and matches nothing but its own prediction."""

import contextlib
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams

from parity_tests import Verdict, check, compare
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases.transformations import perturb_last_bits
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.features import find_features
from parity_tests.harness.comparison.outcomes import get_primary_quantity
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import compare_to_rounding
from parity_tests.harness.defects.registry import DEFECTS_BY_LIBRARY, get_installed_defects
from parity_tests.harness.quantities import CATALOGUE, OPTIMUM
from parity_tests.harness.run.plan import load_case
from parity_tests.harness.run.runner import Run
from parity_tests.reports import pages
from parity_tests.selftests.subjects import STATSMODELS, inject_error
from parity_tests.store import FIXTURES

INSTALLED = get_installed_defects("statsmodels")
COPY_COUNT = 8  # of a reproducer, of each kind, for a defect that depends on rounding


def parametrize_defects(defects):
    return pytest.mark.parametrize("defect", defects, ids=lambda defect: defect.id)


def compare_one(case, subject, id):
    """Return the outcome of `id` or, if the fit raises, of the quantity under which that is reported."""
    with suppress_warnings():
        evaluation = CaseEvaluation(subject, case)
    (outcome,) = compare(case, subject, get_primary_quantity(evaluation).id if evaluation.failure else id)
    return outcome


def generate_reproducers(defect):
    case, rng = load_case(defect.reproducer[0]), np.random.default_rng(0)
    yield case
    if defect.rounding:
        for _ in range(COPY_COUNT):
            yield perturb_last_bits(case, rng)
            yield case.with_rows(rng.permutation(len(case.y)))  # which preserves exact ties


@cache
def reproduce_defect(defect):
    """Return the first of the defect's reproducers on which it appears, and the outcome there."""
    for case in generate_reproducers(defect):
        outcome = compare_one(case, STATSMODELS, defect.reproducer[1])
        if defect.id in outcome.defects:
            return case, outcome
    pytest.fail(f"{defect.id} does not appear. If it was fixed upstream, limit its `versions`.")


def replace_value(id, get_value):
    """Return statsmodels with `get_value(values)` as its value for `id`."""

    def read_values(case):
        values = STATSMODELS(case)
        return {**values, id: lambda: get_value(values)}

    return replace(STATSMODELS, read=read_values)


def raise_key_error(_):
    raise KeyError("not the stated exception")


@parametrize_defects(INSTALLED)
def test_defect_appears_on_its_reproducer(defect):
    _, outcome = reproduce_defect(defect)

    if defect.error_bound:
        assert not outcome.failed
    else:
        assert outcome.verdict is Verdict.KNOWN


@parametrize_defects([d for d in DEFECTS_BY_LIBRARY["statsmodels"] if d not in INSTALLED])
def test_defect_of_another_release_is_absent(defect):
    case = load_case(defect.reproducer[0])
    if not find_features(make_reference(case)) <= STATSMODELS.features:
        pytest.skip("this release lacks the method")

    assert not compare_one(case, STATSMODELS, defect.reproducer[1]).failed


@parametrize_defects(INSTALLED)
def test_doubled_value_or_other_exception_is_not_known(defect):
    case, outcome = reproduce_defect(defect)
    id = outcome.quantity
    if not outcome.compared:  # it raises
        subject = replace(STATSMODELS, read=raise_key_error)
        with suppress_warnings():
            if not CaseEvaluation(STATSMODELS, case).failure:
                subject = replace_value(id, raise_key_error)
        assert compare_one(case, subject, id).verdict is Verdict.ERROR
    elif id == OPTIMUM.id:  # it is computed from lmm.G, and a variance of zero cannot be doubled
        subject = replace_value(
            "lmm.G", lambda v: [G + 1e9 * v["lmm.sigma2"]() * np.eye(len(G)) for G in v["lmm.G"]()]
        )
        assert compare_one(case, subject, id).verdict is Verdict.DIFFERS
    else:
        doubled = compare_one(case, inject_error(STATSMODELS, id, 2), id)
        assert doubled.verdict not in (Verdict.KNOWN, Verdict.AGREES)
        assert doubled.failed or outcome.verdict is Verdict.INCONCLUSIVE


@parametrize_defects([defect for defect in INSTALLED if defect.overrides])
def test_defect_formula_rejects_a_second_error_in_the_sixth_digit(defect):
    case, outcome = reproduce_defect(defect)
    subject = inject_error(STATSMODELS, outcome.quantity, 1 + 1e-6)

    assert compare_one(case, subject, outcome.quantity).verdict is Verdict.DIFFERS


@parametrize_defects(INSTALLED)
def test_published_snippet_behaves_as_the_reproducer_does(defect, monkeypatch):
    name, id = defect.reproducer
    case, quantity, printed = load_case(name), CATALOGUE[id], []
    outcome = compare_one(case, STATSMODELS, id)
    monkeypatch.chdir(FIXTURES.parent)
    if defect.rounding:  # rounding decides between the stated exception and a wrong value
        expectation = contextlib.suppress(*defect.raises)
    elif outcome.compared:
        expectation = contextlib.nullcontext()
    else:
        expectation = pytest.raises(defect.raises)
    with suppress_warnings():
        with expectation:
            exec(pages.build_snippet(defect), {"print": printed.append})
            assert len(printed) == 1
        if not printed:
            return
        evaluation = CaseEvaluation(STATSMODELS, case)
        expected = evaluation.reference.get_value(quantity)
        value = np.ravel(printed[0]).astype(float).reshape(expected.shape)

        if defect.id in outcome.defects:
            assert compare_to_rounding(quantity, evaluation.reference, value).has_mismatch
        if not defect.rounding:
            np.testing.assert_allclose(value, evaluation.get_actual(quantity), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "id", "factor"),
    [
        ("stackloss", "lm.se", 1.001),
        ("longley", "lm.coef", 1.01),
        ("large-regressor", "lm.nobs", 2),
        ("huge-units", "lm.nobs", 2),
        ("collinear-cluster", "lm.df_resid", 0.9),
        ("design=near_collinear,method=qr,rows=20,columns=2,seed=3", "lm.sse", 1 + 1e-6),
        ("panel-years", "lm.terms_df", 0),
    ],
)
def test_present_defect_does_not_match_an_error_outside_its_effect(name, id, factor):
    case = load_case(name)

    assert not compare_one(case, STATSMODELS, id).failed
    assert compare_one(case, inject_error(STATSMODELS, id, factor), id).verdict is Verdict.DIFFERS


def test_defect_with_the_narrowest_bound_is_reported():
    """Longley's columns differ in scale too, but QR does not depend on their scale."""
    subject = inject_error(STATSMODELS, "lm.se", 1 + 1e-6)

    assert compare_one(load_case("longley-qr"), subject, "lm.se").defects == ("qr-covariance",)


def test_gradient_defect_does_not_match_a_gradient_free_fit():
    data = pd.DataFrame(load_case("worked-grouped-mixed").invocation.variables)
    model = smf.mixedlm("response ~ predictor", data, groups="group")
    with suppress_warnings():
        default_fit, gradient_free_fit = model.fit(), model.fit(method="nm", maxiter=2)

    assert check(default_fit, only="lmm.optimum").outcomes[0].defects == ("misled-optimiser",)
    assert check(gradient_free_fit, only="lmm.optimum").outcomes[0].defects == ()


def test_powell_reaches_the_optimum_that_the_default_fit_misses():
    case = load_case("worked-grouped-mixed").with_invocation(method="powell")

    assert compare_one(case, STATSMODELS, "lmm.optimum").verdict is Verdict.AGREES


@pytest.mark.parametrize(
    ("name", "id", "evidence_key"),
    [
        ("worked-grouped-mixed", "lmm.optimum", "_by_gradient"),
        ("pastes-pandas", "lmm.G_se", "_components"),
        ("pastes-sparse", "lmm.fitted", "_sparse"),
    ],
)
def test_defect_does_not_match_if_its_evidence_cannot_be_read(name, id, evidence_key):
    assert compare_one(load_case(name), STATSMODELS, id).verdict is Verdict.KNOWN
    assert compare_one(load_case(name), replace_value(evidence_key, raise_key_error), id).failed


def patch_fit_options(monkeypatch, **options):
    original_fit = MixedLM.fit
    monkeypatch.setattr(MixedLM, "fit", lambda model, **given: original_fit(model, **given | options))


def test_optimiser_that_makes_no_iteration_differs(monkeypatch):
    patch_fit_options(monkeypatch, maxiter=0, method="bfgs")

    assert compare_one(load_case("u40"), STATSMODELS, "lmm.optimum").verdict is Verdict.DIFFERS


@pytest.mark.parametrize("start_ratio", [0, 1e-12])
@pytest.mark.parametrize("seed", range(3))
def test_fit_started_at_zero_variance_fails_if_the_variance_is_dominant(seed, start_ratio, monkeypatch):
    name = f"structure=intercept,variance=dominant,groups=8,size=6,seed={seed}"
    assert Run(STATSMODELS, "lmm.optimum").add([name]).passed
    start = MixedLMParams.from_components(np.zeros(2), cov_re_sqrt=np.sqrt([[start_ratio]]))
    patch_fit_options(monkeypatch, start_params=start)

    run = Run(STATSMODELS, "lmm.optimum").add([name])

    assert [outcome.failed for outcome in run.outcomes] == [True]
    assert not run.passed


@pytest.mark.parametrize(("name", "error"), [("u40", np.linalg.LinAlgError), ("dyestuff2", TypeError)])
def test_fit_that_raises_without_a_known_cause_is_an_error(name, error):
    def raise_error(case):
        raise error

    assert compare(load_case(name), replace(STATSMODELS, read=raise_error))[0].verdict is Verdict.ERROR
