"""The tolerance rule accepts stable algorithms and rejects unstable ones, on the cases of a default run."""

from collections import Counter
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

from parity_tests import Verdict, compare, supports
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import specifications
from parity_tests.harness.comparison.conditioning import is_well_conditioned
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import estimate_tolerance
from parity_tests.harness.run.failures import collect_failures
from parity_tests.harness.run.plan import EXAMPLES, load_case, plan_cases
from parity_tests.harness.run.runner import Run
from parity_tests.harness.subjects import load_subject
from parity_tests.selftests import subjects
from parity_tests.selftests.subjects import STATSMODELS, inject_error
from reference_impl import ols

FAMILIES = {"linear": specifications.LINEAR, "mixed": specifications.MIXED}


@pytest.fixture(scope="module")
def default_run():
    return Run(STATSMODELS).add(plan_cases(STATSMODELS))


def run_subject(subject, example_count, **options):
    loaded = load_subject(subject)
    return Run(loaded).add(plan_cases(loaded, example_count, **options))


@cache
def list_generated(seed, example_count=EXAMPLES, only=None):
    names = plan_cases(STATSMODELS, example_count, seed, only, include_fixed=False)
    return list(map(specifications.parse_name, names))


def has_ill_conditioned_level(specification):
    options = specifications.get_family(specification).options
    return any(levels[specification[option]].weight == 0 for option, levels in options.items())


def test_default_run_passes_with_few_inconclusive_outcomes(default_run):
    counts = Counter(outcome.verdict for outcome in default_run.outcomes)

    assert default_run.passed
    assert counts[Verdict.AGREES] >= 10_000
    assert counts[Verdict.INCONCLUSIVE] < 0.05 * counts.total()
    assert counts[Verdict.KNOWN] < 0.15 * counts.total()


def test_matched_outcome_of_each_defect_fails_without_the_registry(default_run):
    outcome_by_defect = {id: outcome for outcome in default_run.outcomes for id in outcome.defects}

    assert len(outcome_by_defect) >= 30
    for outcome in outcome_by_defect.values():
        run = Run(STATSMODELS, outcome.quantity, use_known_defects=False).add([outcome.case])
        assert [unmatched.failed for unmatched in run.outcomes] == [True], outcome


@pytest.mark.parametrize(
    "subject",
    [subjects.fit_by_qr, subjects.fit_by_svd, subjects.fit_by_pivoted_qr, subjects.fit_by_gram_schmidt],
    ids=lambda subject: subject.read.__name__,
)
def test_stable_algorithm_passes(subject):
    run = run_subject(subject, EXAMPLES, seed=7)

    assert [outcome for outcome in run.outcomes if outcome.failed] == []
    assert run.passed


@pytest.mark.parametrize("subject", [subjects.solve_normal_equations, subjects.fit_in_float32])
def test_unstable_algorithm_fails_on_generated_cases(subject):
    failure = collect_failures(run_subject(subject, 60, include_fixed=False))[0].outcome

    assert failure.verdict is Verdict.DIFFERS
    assert failure.digits < 13


def test_stated_precision_accepts_float32_qr_but_not_an_error_of_one_percent():
    subject = supports(precision=1e-5)(subjects.fit_in_float32)

    assert run_subject(subject, 60).passed
    assert not run_subject(inject_error(subject, "lm.coef", 1.01), 10).passed


def test_stated_precision_does_not_accept_one_pass_cancellation():
    run = run_subject(supports(precision=1e-6)(subjects.fit_one_pass), 10)
    verdicts = {outcome.case: outcome.verdict for outcome in run.outcomes}

    assert verdicts["worked-line"] is Verdict.AGREES
    assert verdicts["design=unix_seconds,rows=12"] is Verdict.DIFFERS
    assert not run.passed


@pytest.mark.parametrize("precision", [0, 1e-4])
@pytest.mark.parametrize("name", ["worked-example", "large-regressor", "design=near_collinear,rows=20000"])
@pytest.mark.parametrize("id", ["lm.nobs", "lm.df_resid"])
def test_counts_are_compared_exactly(id, name, precision):
    case = load_case(name)
    row_count, column_count = case.X.shape
    count = row_count if id == "lm.nobs" else row_count - column_count

    def get_verdict(value):
        return compare(case, supports("large", precision=precision)(lambda case: {id: value}))[0].verdict

    assert get_verdict(count) is Verdict.AGREES
    assert get_verdict(count + 1) is Verdict.DIFFERS
    assert get_verdict(count * (1 + 1e-12)) is Verdict.DIFFERS


def test_median_tolerance_on_well_conditioned_data_is_eleven_digits():
    tolerances = []
    with suppress_warnings():
        for seed in range(5):
            reference = make_reference(load_case(f"design=normal,rows=30,columns=2,seed={seed}"))
            quantities = filter(reference.applies, reference.quantities.values())
            tolerances += [estimate_tolerance(quantity, reference, 0).max() for quantity in quantities]

    assert np.median(tolerances) <= 1e-11


def test_oracle_accepts_a_correct_subject_if_the_reference_is_wrong(monkeypatch):
    r_squared = ols.r_squared
    monkeypatch.setattr(
        ols, "r_squared", lambda a, b: r_squared(a, b) + (1e-9 if isinstance(a, float) else 0)
    )

    (outcome,) = compare(load_case("worked-example"), only="lm.r2")

    assert outcome.verdict is Verdict.AGREES
    assert "the reference 9.0" in outcome.ruling


def test_only_well_conditioned_cases_depend_on_the_seed():
    first, second = list_generated(0), list_generated(1)
    shared = [specification for specification in first if specification in second]
    random = [specification for specification in first + second if specification not in shared]

    assert shared == list(filter(has_ill_conditioned_level, first))
    assert shared == list(filter(has_ill_conditioned_level, second))
    assert len(shared) > 100 and len(random) > 300
    with suppress_warnings():
        assert all(is_well_conditioned(make_reference(specifications.make_case(s)).fit) for s in random)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
@pytest.mark.parametrize("seed", [0, 1])
def test_plan_covers_every_pair_of_well_conditioned_levels(family, seed):
    planned = list_generated(seed, 500, "lmm.*") if family is specifications.MIXED else list_generated(seed)
    generated = [s for s in planned if specifications.get_family(s) is family]
    levels = {
        option: [level for level, choice in choices.items() if choice.weight]
        for option, choices in specifications.get_supported_options(family, STATSMODELS.features).items()
    }

    for a, b in combinations(levels, 2):
        assert set(product(levels[a], levels[b])) - {(s[a], s[b]) for s in generated} == set(), (a, b)


def test_subject_without_features_gets_plain_but_ill_conditioned_cases():
    cases = []
    run_subject(lambda case: cases.append(case) or {}, 60)

    for case in cases:
        assert case.X.dtype == case.y.dtype == float
        assert np.linalg.matrix_rank(case.X / np.linalg.norm(case.X, axis=0)) == len(case.names)
        assert (case.weights, case.sigma, case.clusters, case.random) == (None, None, None, ())
        assert (case.cov_type, case.use_t, case.alpha) == ("nonrobust", True, 0.05)
        assert case.table is None and case.X.flags.c_contiguous
    assert {case.has_constant for case in cases} == {True, False}
    assert max(len(case.y) for case in cases) >= 1000
    assert max(np.linalg.cond(case.X) for case in cases) > 1e12
