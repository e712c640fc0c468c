"""Whatever a subject raises, returns or modifies, the run completes with the correct verdict."""

import sys

import numpy as np
import pytest

from parity_tests import InputError, Known, Verdict, compare, supports
from parity_tests.harness.cases import fixtures
from parity_tests.harness.run.failures import collect_failures
from parity_tests.harness.run.plan import load_case, plan_cases
from parity_tests.harness.run.runner import Run
from parity_tests.harness.subjects import load_subject
from parity_tests.selftests.subjects import STATSMODELS, divide_by_n, fit_coefficients

EXAMPLE = fixtures.load_fixture("worked-example")


def run_briefly(subject, **options):
    loaded = load_subject(subject)
    return Run(loaded).add(plan_cases(loaded, 12, include_fixed=False, **options))


def raise_error(error):
    raise error


@pytest.mark.parametrize(
    ("read", "verdict", "expected_text"),
    [
        (lambda case: 1 / 0, "error", "ZeroDivisionError"),
        (lambda case: sys.exit(0), "error", "SystemExit"),
        (lambda case: None, "error", "NoneType"),
        (lambda case: {"lm.coef": lambda: raise_error(KeyError("b"))}, "error", "KeyError"),
        (lambda case: {"lm.coef": np.zeros(4)}, "error", "shape (4,)"),
        (lambda case: {"lm.coef": fit_coefficients(case)["lm.coef"][:, None]}, "error", "shape (3, 1)"),
        (lambda case: {"lm.coef": fit_coefficients(case)["lm.coef"] + 0j}, "error", "real numbers"),
        (lambda case: {"lm.df_resid": "27"}, "error", "real numbers"),
        (lambda case: {"lm.df_resid": None}, "error", "real numbers"),
        (lambda case: {"lm.coeff": 1}, "error", "did you mean 'lm.coef'"),
        (lambda case: {"lm.coef": np.full(3, np.nan)}, "differs", "not finite"),
        (lambda case: {"lm.coef": np.full(3, np.inf)}, "differs", "not finite"),
        (lambda case: {"lm.pvalue": np.zeros(3)}, "differs", ""),
        (lambda case: raise_error(NotImplementedError("not today")), "unsupported", "not today"),
    ],
)
def test_invalid_result_or_exception_becomes_an_outcome(read, verdict, expected_text):
    (outcome,) = compare(EXAMPLE, read)

    assert outcome.verdict == verdict
    assert expected_text in outcome.diagnosis


def test_arithmetic_error_on_an_undefined_value_is_inconclusive():
    degenerate = fixtures.load_fixture("hc3-leverage-one")

    assert compare(degenerate, lambda case: 1 / 0)[0].verdict is Verdict.INCONCLUSIVE
    assert compare(degenerate, lambda case: case.nothing)[0].verdict is Verdict.ERROR


def test_subject_cannot_modify_the_original_case():
    def overwrite_case(case):
        values = fit_coefficients(case)
        case.X[:], case.y[:], case.invocation.variables["x1"][:] = 0, 0, 0
        return values

    assert compare(EXAMPLE, overwrite_case)[0].verdict is Verdict.AGREES
    assert EXAMPLE.X.all() and EXAMPLE.invocation.variables["x1"].all()


def test_subject_that_zeroes_the_response_differs():
    def zero_response(case):
        case.y[:] = 0
        return fit_coefficients(case)

    assert compare(EXAMPLE, zero_response)[0].verdict is Verdict.DIFFERS


@pytest.mark.parametrize(
    "read",
    [
        lambda case: {},
        lambda case: raise_error(NotImplementedError()),
        lambda case: fit_coefficients(case) | {"lm.se": lambda: raise_error(NotImplementedError())},
        lambda case: fit_coefficients(case) | {"lmm.coef": 0},
    ],
)
def test_run_with_an_undecided_quantity_fails(read):
    assert not run_briefly(read).passed


def test_quantity_may_be_omitted_on_some_cases():
    assert run_briefly(lambda case: fit_coefficients(case) if case.has_constant else {}).passed


def test_known_defect_matches_only_its_quantities_and_cases():
    def run_with_known(*known):
        return run_briefly(supports(known=known)(divide_by_n))

    run = run_with_known(Known("lm.sigma2", "we report the ML variance"))
    assert run.passed
    assert {o.diagnosis for o in run.outcomes if o.verdict is Verdict.KNOWN} == {"we report the ML variance"}
    assert not run_with_known(Known("lm.coef", "another quantity")).passed
    assert not run_with_known(Known("lm.sigma2", "some cases", when=lambda case: len(case.y) % 2)).passed


def test_statsmodels_defects_do_not_match_another_subject():
    without_library = supports("weights", "zero_weights")(STATSMODELS.read)

    assert (
        compare(fixtures.load_fixture("zero-weights"), without_library, "lm.se")[0].verdict is Verdict.DIFFERS
    )


def test_shrunk_failure_is_reproduced_by_its_case_name():
    (failure,) = collect_failures(run_briefly(divide_by_n))

    assert len(failure.case.y) <= 6
    assert compare(load_case(failure.case.name), divide_by_n, "lm.sigma2") == [failure.outcome]


def test_mixed_values_are_unsupported_without_variance_estimates():
    def omit_variances(case):
        return {id: value for id, value in STATSMODELS(case).items() if id == "lmm.coef"}

    (outcome,) = compare(fixtures.load_fixture("u40"), omit_variances)

    assert outcome.verdict is Verdict.UNSUPPORTED
    assert "lmm.G" in outcome.diagnosis


@pytest.mark.parametrize(("G", "sigma2"), [(-1, 1), (1, 0), (np.nan, 1)])
def test_impossible_variances_are_an_error(G, sigma2):
    (outcome,) = compare(fixtures.load_fixture("u40"), lambda case: {"lmm.G": [[[G]]], "lmm.sigma2": sigma2})

    assert outcome.verdict is Verdict.ERROR


def test_misspelt_feature_or_known_id_is_rejected():
    with pytest.raises(InputError, match="did you mean 'HC3'"):
        supports("hc3")
    with pytest.raises(InputError, match=r"did you mean 'lm\.se'"):
        Run(supports(known=[Known("lm.se_", "")])(fit_coefficients))
