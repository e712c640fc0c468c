"""Degenerate and ill-conditioned cases: no false positive, and an injected error is still detected."""

from dataclasses import replace

import numpy as np
import pytest
from statsmodels.regression.mixed_linear_model import MixedLM

from parity_tests import Case, Known, Verdict, compare, supports
from parity_tests.core.model import Scope
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.run.plan import load_case
from parity_tests.harness.run.runner import Run
from parity_tests.selftests.subjects import STATSMODELS, inject_error
from reference_impl import fit_linear

# A case, a quantity that agrees on it, and a relative error that is detected there.
AGREEING = {
    "score at nearly optimal coefficients": (
        "design=perfect,cov=fixed_scale,constant=no,level=80,index=dates,missing=yes,invariance=repeats,"
        "rows=28,seed=872279",
        "lm.score_at_coef",
        1e-4,
    ),
    "count from a summary that raises": (
        "design=collinear,cov=HC3,method=qr,route=formula,rows=3,columns=4,seed=172573",
        "lm.nobs",
        1e-9,
    ),
    "leverage near 1 under HC2": (
        "design=one_df,errors=variances,cov=HC2,level=99,route=formula,index=dates,missing=yes,"
        "labels=categorical,invariance=units,correction=other,df=residual,kernel=uniform,rows=6,columns=3,"
        "seed=304038",
        "lm.cov",
        1e-5,
    ),
    "dependent column with a large norm": (
        "design=collinear,cov=HC3,constant=no,inference=normal,level=80,missing=yes,memory=columns,"
        "invariance=units,kernel=uniform,bandwidth=automatic,rows=4,columns=4,seed=234779",
        "lm.fitted",
        1e-9,
    ),
    "hypothesis with nearly parallel rows": (
        "design=integers,errors=weights,cov=fixed_scale,constant=no,level=80,method=qr,route=formula,"
        "index=dates,missing=yes,labels=text,memory=columns,invariance=labels,kernel=uniform,"
        "bandwidth=automatic,rows=15,columns=2,seed=551452",
        "lm.wald",
        1e-5,
    ),
}
# A case, and a quantity for which rounding decides between `agrees`, `inconclusive` and `known`.
ROUNDING_DEPENDENT = {
    "two-way sandwiches that cancel": (
        "design=near_collinear,cov=two_way,inference=normal,level=99,memory=columns,invariance=order,"
        "correction=other,df=residual,bandwidth=automatic,rows=5,columns=2,seed=203714",
        "lm.se",
    ),
    "average over badly scaled columns": (
        "design=units,cov=HC2,inference=normal,route=formula,labels=categorical,invariance=repeats,rows=26,"
        "columns=3,seed=607697",
        "lm.average",
    ),
    "leverage near 1 in badly scaled columns": (
        "design=leverage,level=80,route=robustcov,index=dates,missing=yes,labels=categorical,"
        "invariance=units,df=residual,bandwidth=automatic,columns=4,seed=40840",
        "lm.press_resid",
    ),
    "nearly singular Hessian": (
        "structure=nested_slope,variance=none,units=offset,balance=unequal,route=formula,labels=text,"
        "invariance=units,groups=5,size=7,seed=728641",
        "lmm.cov_joint",
    ),
    "dominant random effects": (
        "structure=two_slopes,variance=dominant,units=large,balance=unequal,level=99,index=shuffled,"
        "missing=yes,labels=text,memory=columns,groups=6,seed=975265",
        "lmm.resid",
    ),
}
# A case, a quantity, and the defect whose formula or exception statsmodels shows there.
KNOWN = {
    "integer response with a float design": (
        "design=integers,cov=HC3,route=pandas,rows=35,columns=2,seed=151068",
        "lm.score_at_coef",
        "integer-overflow",
    ),
    "score from boolean columns": (
        "design=booleans,cov=cluster,constant=no,method=qr,index=dates,missing=yes,memory=columns,rows=22,"
        "columns=2,seed=622099",
        "lm.score",
        "integer-overflow",
    ),
    "boolean response with incomplete rows": (
        "design=booleans,errors=weights,route=pandas,missing=yes,rows=21,columns=3,seed=84554",
        "lm.coef",
        "boolean-missing",
    ),
    "two-way text labels with dependent columns": (
        "design=dummy_trap,cov=two_way,route=formula,missing=yes,labels=categorical,rows=37,columns=4,"
        "seed=530869",
        "lm.coef",
        "two-way-text",
    ),
    "panel of one period in a Series": (
        "design=one_df,errors=weights,cov=panel,constant=no,inference=normal,level=80,route=formula,"
        "labels=text,invariance=units,kernel=uniform,rows=10,seed=202825",
        "lm.coef",
        "groupsum-series",
    ),
}
# A case, and a quantity that cannot be verified on it.
INCONCLUSIVE = {
    "type II sums with dependent columns": (
        "design=dummy_trap,errors=weights,constant=no,route=pandas,index=dates,missing=yes,memory=columns,"
        "invariance=repeats,correction=other,rows=14,columns=3,seed=496854",
        "lm.anova2_ss",
    ),
    "PRESS of a perfect fit": (
        "design=perfect,cov=panel,inference=normal,level=99,route=explicit,correction=other,df=residual,"
        "kernel=uniform,bandwidth=automatic,rows=8,columns=4,seed=341746",
        "lm.press",
    ),
    "variance that cancels to zero": (
        "design=one_df,errors=variances,cov=panel,constant=no,level=80,method=qr,route=explicit,"
        "index=dates,invariance=repeats,correction=other,df=residual,kernel=uniform,rows=5,columns=3,"
        "seed=476017",
        "lm.cov",
    ),
    "direction below the pseudo-inverse's cut-off": (
        "design=timestamps,errors=weights,cov=HAC,method=qr,route=pandas,rows=8,columns=3,seed=425942",
        "lm.student",
    ),
    "misread years that cancel the covariance": (
        "design=polynomial,cov=panel,method=qr,route=explicit,missing=yes,kernel=uniform,seed=635579",
        "lm.t",
    ),
}
# HC2 divides by 1 - h, and one leverage is within rounding error of 1.
LEVERAGE_NEAR_ONE = (
    "design=near_collinear,errors=zero_weights,cov=HC2,inference=normal,level=99,method=qr,"
    "route=formula,missing=yes,labels=text,memory=columns,invariance=order,correction=other,"
    "kernel=uniform,rows=4,columns=3,seed=443356"
)


def make_small_case(cov_type, columns, y, weights=None, clusters=None, transformation=None):
    X = np.array(columns, float).T
    return Case(
        "small",
        X,
        np.array(y, float),
        tuple(f"x{j}" for j in range(X.shape[1])),
        has_constant=bool((X[:, 0] == 1).all()),
        cov_type=cov_type,
        weights=weights and np.array(weights, float),
        clusters=clusters and np.array(clusters).T,
        scope=Scope(transformation=transformation),
    )


def compare_scaled(name, id, factor=1):
    """Return the outcome of statsmodels' value for `id`, multiplied by `factor`."""
    subject = STATSMODELS if factor == 1 else inject_error(STATSMODELS, id, factor)
    (outcome,) = compare(load_case(name), subject, id)
    return outcome


@pytest.mark.parametrize(("name", "id", "error"), AGREEING.values(), ids=AGREEING)
def test_value_agrees_and_injected_error_differs(name, id, error):
    assert compare_scaled(name, id).verdict is Verdict.AGREES
    assert compare_scaled(name, id, 1 + error).verdict is Verdict.DIFFERS


@pytest.mark.parametrize(("name", "id"), ROUNDING_DEPENDENT.values(), ids=ROUNDING_DEPENDENT)
def test_inaccurate_value_does_not_fail_and_doubled_value_differs(name, id):
    assert not compare_scaled(name, id).failed
    assert compare_scaled(name, id, 2).verdict is Verdict.DIFFERS


@pytest.mark.parametrize(("name", "id", "defect_id"), KNOWN.values(), ids=KNOWN)
def test_defect_is_known_and_second_error_fails(name, id, defect_id):
    def raise_key_error(case):
        raise KeyError("not the stated exception")

    outcome = compare_scaled(name, id)

    assert (outcome.verdict, outcome.defects) == (Verdict.KNOWN, (defect_id,))
    if outcome.compared:
        assert compare_scaled(name, id, 1 + 1e-5).verdict is Verdict.DIFFERS
    else:
        assert compare(load_case(name), replace(STATSMODELS, read=raise_key_error), id)[0].failed


@pytest.mark.parametrize(("name", "id"), INCONCLUSIVE.values(), ids=INCONCLUSIVE)
def test_unverifiable_value_is_inconclusive_and_other_values_are_still_compared(name, id):
    assert compare_scaled(name, id).verdict is Verdict.INCONCLUSIVE
    assert compare_scaled(name, "lm.nobs", 2).verdict is Verdict.DIFFERS


def test_t_is_inconclusive_if_all_weighted_rows_share_one_period():
    x, y = np.array([[4.0], [4], [-2], [-2], [3]]), np.array([-1.0, -1, -2, -2, -1])
    panel = {"cov_type": "hac-groupsum", "maxlags": 1, "time": np.array([0, 0, 1, 2, 0])}
    case = Case("one period", x, y, ("x",), False, weights=np.array([2.0, 2, 0, 0, 2]), **panel)
    outcomes = {outcome.quantity: outcome for outcome in compare(case, STATSMODELS)}

    assert outcomes["lm.t"].verdict is Verdict.INCONCLUSIVE
    assert not any(outcome.failed for outcome in outcomes.values())


@pytest.mark.parametrize(
    ("p", "verdict"), [(0, Verdict.AGREES), (1e-100, Verdict.DIFFERS), (1, Verdict.DIFFERS)]
)
def test_zero_pvalue_is_compared_if_its_statistic_is_well_determined(p, verdict):
    x = np.arange(200)
    case = make_small_case("HC0", [np.ones(200), x], x + np.sin(x) / 100)
    subject = supports("HC0")(lambda case: {"lm.f_pvalue": p})

    assert compare(case, subject)[0].verdict is verdict


@pytest.mark.parametrize(
    "name",
    [
        "structure=slope,variance=dominant,units=offset,criterion=ml,balance=unequal,groups=6,size=5,"
        "seed=392310",
        "structure=nested_slope,variance=dominant,units=small,criterion=ml,route=formula,index=dates,"
        "missing=yes,groups=6,size=6,seed=721826",
    ],
    ids=["a slope far from zero", "nested terms"],
)
def test_covariance_of_large_random_effects_does_not_fail_and_doubled_value_is_not_accepted(name):
    assert not compare_scaled(name, "lmm.blup_cov").failed
    assert compare_scaled(name, "lmm.blup_cov", 2).verdict in (Verdict.DIFFERS, Verdict.INCONCLUSIVE)


def test_press_of_a_perfect_fit_differs_if_above_rounding_noise():
    name, id = INCONCLUSIVE["PRESS of a perfect fit"]
    subject = replace(STATSMODELS, read=lambda case: {id: 1e-3 * (case.y @ case.y)})

    assert compare(load_case(name), subject, id)[0].verdict is Verdict.DIFFERS


@pytest.mark.parametrize(
    ("name", "factor", "error", "verdict"),
    [
        (LEVERAGE_NEAR_ONE, np.nan, ValueError, Verdict.INCONCLUSIVE),
        (LEVERAGE_NEAR_ONE, np.nan, TypeError, Verdict.ERROR),
        (LEVERAGE_NEAR_ONE, 1, ValueError, Verdict.ERROR),
        ("design=normal,cov=HC3,rows=20", np.nan, ValueError, Verdict.ERROR),
    ],
    ids=["caused by rounding", "not arithmetic", "a finite covariance", "well-conditioned data"],
)
def test_wald_exception_is_inconclusive_only_if_rounding_made_the_covariance_non_finite(
    name, factor, error, verdict
):
    def raise_in_wald_test():
        raise error

    def read(case):
        return {"lm.cov": factor * np.eye(len(case.names)), "lm.f": raise_in_wald_test}

    case = replace(load_case(name), scope=Scope())

    assert compare(case, read, "lm.f")[0].verdict is verdict


@pytest.mark.parametrize("design", ["collinear", "normal"], ids=["NaN for dropped columns", "its own Known"])
def test_wald_exception_is_an_error_if_the_covariance_is_nan_for_another_reason(design):
    case = load_case(f"design={design},rows=20,columns=2")
    is_rank_deficient = design == "collinear"

    def raise_in_wald_test():
        raise ValueError

    @supports("rank_deficient", known=[] if is_rank_deficient else [Known("lm.cov", "it is not written yet")])
    def subject(case):
        return {
            "lm.cov": fit_linear(case.X, case.y).cov * (1 if is_rank_deficient else np.nan),
            "lm.f": raise_in_wald_test,
        }

    covariance, test = compare(case, subject)

    assert covariance.verdict is (Verdict.AGREES if is_rank_deficient else Verdict.KNOWN)
    assert test.verdict is Verdict.ERROR


def test_hessian_summed_over_many_groups_agrees_without_the_oracle():
    name = (
        "structure=intercept,criterion=ml,balance=unequal,route=formula,index=shuffled,groups=300,size=5,"
        "seed=18"
    )
    (outcome,) = Run(STATSMODELS, "lmm.hessian_at").add([name]).outcomes

    assert (outcome.verdict, outcome.ruling) == (Verdict.AGREES, "")


TIED_CASES = {
    "rows of weight zero that make a variance negative": make_small_case(
        "cluster", [[4, 4, 0, 0, 3], [0, 0, 1, 0, 1]], [0, 0, 0, 0, 1], [1, 1, 1, 0, 1],
        [[0, 0, 2, 0, 2], [0, 0, 0, 2, 1]],
    ),
    "rows of weight zero that hide a constant": make_small_case(
        "cluster", [[-4, -2, -4, -2, -2, -3], [1, 1, 1, 1, 1, 3]], [1, 4, 1, -3, -3, -2], [0, 2, 0, 1, 1, 1],
        [[1, 3, 1, 1, 1, 3], [1, 2, 2, 3, 3, 3]],
    ),
    "a t ratio over a variance of zero": make_small_case(
        "cluster", [[1, 0, 0, 0], [3, 0, 2, 2]], [1, 3, 1, 1], [2, 2, 1, 1], [0, 2, 0, 0], "order"
    ),
    "a table that raises at a leverage of 1": make_small_case(
        "HC3", [[1] * 6, [1] * 6, [3, 3, 3, 0, 3, 3]], [0, 0, 0, 1, 0, 0]
    ),
    "a row without which the fit is perfect": make_small_case(
        "nonrobust", [[3, 3, -2, -2, 3], [-2, -2, -3, -2, -2]], [-2, -2, -4, -3, -2], transformation="order"
    ),
    "the covariances of a perfect fit": make_small_case(
        "HC1", [[1] * 7, [-1, -1, 1, -1, 0, 0, 2], [1, 1, -3, 1, 0, 0, -3]], [-1, -1, -3, -1, -3, -3, -1],
        [0, 0, 3, 0, 1, 1, 3],
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", TIED_CASES.values(), ids=TIED_CASES)
def test_tied_rows_give_no_false_positive_and_injected_error_fails(case):
    outcomes = compare(case)

    assert [outcome.quantity for outcome in outcomes if outcome.failed] == []
    assert compare(case, inject_error(STATSMODELS, "lm.fitted", 1 + 1e-8), "lm.fitted")[0].failed


def test_zero_variance_does_not_widen_the_tolerance_of_other_entries():
    """The first group's responses are all equal, so the robust variance of its mean is zero."""
    case = make_small_case("HC0", [[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]], [0.3, 0.3, 0.3, 1, 2, 6])

    def get_verdict(variance):
        subject = supports("HC0", "implicit_constant")(lambda case: {"lm.cov": np.diag([0, variance])})
        return compare(case, subject)[0].verdict

    assert get_verdict(14 / 9) is Verdict.INCONCLUSIVE
    assert get_verdict(14 / 9 * (1 + 1e-9)) is Verdict.DIFFERS


@pytest.mark.parametrize("singular", [False, True], ids=["an inner optimum", "an optimum at zero"])
@pytest.mark.parametrize(("ratio", "verdict"), [(1e-11, Verdict.KNOWN), (1e-9, Verdict.ERROR)])
def test_mixed_fit_exception_is_known_only_below_the_ratio_cutoff(monkeypatch, ratio, verdict, singular):
    name = f"structure=intercept,variance={'none' if singular else 'dominant'},groups=8,size=6,seed=2"
    assert make_reference(load_case(name)).fit.best.singular == singular

    def fit_and_raise(model, **options):
        model.get_fe_params(np.array([[ratio]]), np.zeros(0))
        raise np.linalg.LinAlgError("Singular matrix")

    monkeypatch.setattr(MixedLM, "fit", fit_and_raise)
    (outcome,) = Run(STATSMODELS, "lmm.optimum").add([name]).outcomes

    assert (outcome.verdict, outcome.defects) == (verdict, ("collapse",) if verdict is Verdict.KNOWN else ())
