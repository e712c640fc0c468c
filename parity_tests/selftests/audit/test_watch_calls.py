"""Post-estimation calls under the watcher: correct ones pass, and wrong ones fail at their own line."""

import gc
import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.stats import diagnostic, sandwich_covariance
from statsmodels.stats.anova import AnovaRM, anova_lm
from statsmodels.stats.multicomp import pairwise_tukeyhsd
from statsmodels.stats.outliers_influence import OLSInfluence, outlier_test, variance_inflation_factor

from parity_tests.audit import calls
from parity_tests.audit.calls import verdict
from parity_tests.audit.watch import selection
from parity_tests.audit.watch.records import get_exit_status
from parity_tests.reports import text_watch
from parity_tests.selftests.audit.watch_support import record_fits

pytestmark = pytest.mark.filterwarnings("ignore")

ROW_COUNT = 36
RNG = np.random.default_rng(3)
ROWS = np.arange(ROW_COUNT)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(size=ROW_COUNT),
        "z": RNG.normal(size=ROW_COUNT),
        "a": RNG.permutation(np.resize(list("pqrp"), ROW_COUNT)),
        "g": ROWS // 4,
        "t": ROWS % 4,
        "w": RNG.uniform(0.2, 5, ROW_COUNT),
    }
)
DATA["y"] = 0.4 * DATA.x + RNG.normal(size=9)[DATA.g] + RNG.normal(size=ROW_COUNT)
INCOMPLETE = DATA.assign(x=DATA.x.mask(ROWS == 1))
X = sm.add_constant(DATA[["x", "z"]])
R = np.array([[0, 1.0, -1, 0, 0], [0, 0, 0, 1, 2]])
FORMULA = "y ~ a + x + z"


def fit_ols(formula=FORMULA, data=DATA, **options):
    return smf.ols(formula, data).fit(**options)


def fit_arrays():
    return sm.OLS(DATA.y.values, X.values).fit()


def fit_wls(formula=FORMULA):
    return smf.wls(formula, DATA, weights=DATA.w).fit()


def fit_clustered(**options):
    return fit_ols(cov_type="cluster", cov_kwds={"groups": DATA.g}, **options)


def fit_mixed():
    return smf.mixedlm(FORMULA, DATA, groups="g").fit()


FITS = {
    "ols": fit_ols,
    "wls": fit_wls,
    "hc3": lambda: fit_ols(cov_type="HC3"),
    "clustered": fit_clustered,
    "clustered t": lambda: fit_clustered(use_t=True),
    "missing rows": lambda: fit_ols(data=INCOMPLETE),
    "mixed": fit_mixed,
}
# Correct on every fit.
GENERAL_CALLS = [
    lambda r: r.t_test(R),
    lambda r: r.t_test(R, use_t=True).conf_int(0.1),
    lambda r: r.t_test(R[:1]).summary_frame(alpha=0.2),
    lambda r: r.f_test("x = 1, z = 0"),
    lambda r: r.wald_test(["x = z", "a[T.q] = 0.5"], scalar=True),
    lambda r: r.wald_test_terms(scalar=True),
    lambda r: r.conf_int(alpha=0.2),
    lambda r: r.predict(),
    lambda r: r.predict(INCOMPLETE.head(3)),
    lambda r: r.predict({"a": ["q"], "x": [1], "z": [2]}),
    lambda r: r.predict(R, transform=False),
]
# Correct on every linear fit.
LINEAR_CALLS = [
    lambda r: r.t_test("x = 1"),
    lambda r: r.t_test((R, [1, 2])),
    lambda r: r.t_test([0, 1, 0, 0, 0]),
    lambda r: r.t_test({"x": 2}),
    lambda r: r.t_test(pd.DataFrame(R)),
    lambda r: r.f_test(np.vstack([R, R.sum(axis=0)])),
    lambda r: r.wald_test((R, np.array([1.0, 0])), use_f=False, scalar=False),
    lambda r: r.wald_test_terms(True, [("both", R)], ["a"], scalar=False),
    lambda r: r.t_test_pairwise("a"),
    lambda r: r.t_test_pairwise("a", ["bonferroni", "sidak", "holm", "sh", "fdr_bh", "fdr_by"], alpha=0.6),
    lambda r: r.get_prediction(),
    lambda r: r.get_prediction(INCOMPLETE.head(4)).se_obs,
    lambda r: anova_lm(r, typ=2),
    lambda r: anova_lm(r, typ="III"),
    lambda r: r.HC1_se,
    lambda r: r.cov_HC2,
]
PREDICTION_CALLS = [
    lambda r: r.get_prediction().summary_frame(alpha=0.1),
    lambda r: r.get_prediction(DATA.head(2), weights=2.0).conf_int(obs=True),
    lambda r: r.get_prediction(R[0], transform=False).conf_int(),
]
UNITS = [(start, start + 4) for start in range(0, ROW_COUNT, 4)]
OLS_CALLS = [
    lambda r: anova_lm(r),
    lambda r: anova_lm(r, typ=2, robust="hc3"),
    lambda r: anova_lm(fit_ols("y ~ x"), r),
    lambda r: r.compare_f_test(fit_ols("y ~ x")),
    lambda r: r.compare_lr_test(fit_ols("y ~ 1")),
    lambda r: r.get_influence().summary_frame(),
    lambda r: r.outlier_test(),
    lambda r: outlier_test(r, "fdr_bh", order=True),
    lambda r: variance_inflation_factor(X.values, 1),
    lambda r: sandwich_covariance.cov_hc0(fit_arrays()),
    lambda r: sandwich_covariance.cov_hc1(fit_arrays()),
    lambda r: sandwich_covariance.cov_hc2(fit_arrays()),
    lambda r: sandwich_covariance.cov_hc3(fit_arrays()),
    lambda r: sandwich_covariance.cov_white_simple(r, use_correction=False),
    lambda r: sandwich_covariance.cov_cluster(r, DATA.g.astype(str)),
    lambda r: sandwich_covariance.cov_cluster_2groups(r, DATA.g.values, DATA.t.values),
    lambda r: sandwich_covariance.cov_hac(r),
    lambda r: sandwich_covariance.cov_hac(r, 2, sandwich_covariance.weights_uniform, False),
    lambda r: sandwich_covariance.cov_nw_panel(r, 2, UNITS, use_correction="cluster"),
    lambda r: sandwich_covariance.cov_nw_groupsum(r, 1, DATA.t.values),
    lambda r: sandwich_covariance.se_cov(r.cov_params()),
    lambda r: diagnostic.het_breuschpagan(r.resid, r.model.exog),
    lambda r: diagnostic.het_breuschpagan(r.resid, X, robust=False),
    lambda r: diagnostic.het_white(r.resid, r.model.exog),
    lambda r: diagnostic.het_goldfeldquandt(DATA.y, X, idx=1),
    lambda r: diagnostic.het_goldfeldquandt(DATA.y, X, split=0.3, drop=2, alternative="two-sided"),
    lambda r: diagnostic.acorr_breusch_godfrey(r, nlags=3),
    lambda r: diagnostic.acorr_ljungbox(r.resid),
    lambda r: diagnostic.acorr_ljungbox(r.resid, [1, 5], boxpierce=True, model_df=1),
    lambda r: diagnostic.linear_reset(r),
    lambda r: diagnostic.linear_reset(r, [2, 4], "exog", use_f=True, cov_type="HC1"),
    lambda r: diagnostic.linear_reset(r, 2, "princomp"),
    lambda r: diagnostic.linear_harvey_collier(fit_ols("y ~ x + z"), order_by=np.argsort(DATA.w)),
    *(
        lambda r, name=name: getattr(OLSInfluence(r), name)
        for name in sorted(selection.INFLUENCE_ATTRIBUTES - {"det_cov_params_not_obsi"})
    ),
]
MIXED_CALLS = [lambda r: r.random_effects, lambda r: r.random_effects_cov]


def list_calls(fit_name):
    if fit_name == "mixed":
        return GENERAL_CALLS + MIXED_CALLS
    selected = GENERAL_CALLS + LINEAR_CALLS
    if fit_name != "clustered t":
        selected = selected + PREDICTION_CALLS
    return selected + OLS_CALLS if fit_name == "ols" else selected


@pytest.fixture
def records():
    with record_fits() as records:
        yield records


def get_summary(records):
    return " ".join(" ".join(text_watch.format_summary(records)).split())


@pytest.mark.parametrize("fit_name", FITS)
def test_correct_calls_pass_at_their_line(records, fit_name):
    results, failures = FITS[fit_name](), []
    for make_call in list_calls(fit_name):
        records.clear()
        make_call(results)
        line = make_call.__code__.co_firstlineno
        failures += [(line, record.message) for record in records if record.status != "correct"]
        if not (records and records[-1].call_name and records[-1].call_site[0] == (__file__, line)):
            failures.append((line, "not observed"))

    assert failures == []


def inject_error(output):
    """Return the output with an error of 5% in its largest entry."""

    def read(result):
        values = np.array(output.read(result), float)
        index = np.nanargmax(np.abs(values))
        values.flat[index] = 0.95 * values.flat[index] or 1
        return values

    return output._replace(read=read)


@pytest.mark.parametrize("fit_name", ["ols", "mixed"])
def test_error_in_any_output_of_any_call_is_wrong(records, monkeypatch, fit_name):
    check_call, missed, output_names = calls.check_call, [], []

    def check_each_output(specification, result, description):
        for output in specification.outputs:
            changed = replace(specification, outputs=[inject_error(output)], workarounds=())
            output_names.append(output.name)
            if check_call(changed, result, description).status != "wrong":
                missed.append((description, output.name))
        return check_call(specification, result, description)

    monkeypatch.setattr(calls, "check_call", check_each_output)
    results = FITS[fit_name]()
    for make_call in list_calls(fit_name):
        make_call(results)

    assert missed == []
    assert len(output_names) > len(list_calls(fit_name))
    assert [record.message for record in records if record.status != "correct"] == []


def test_error_inside_statsmodels_fails_the_call_and_not_the_fit(records, monkeypatch):
    results = fit_ols()
    monkeypatch.setattr("statsmodels.base.model.recipr", lambda sd: 1.0001 / sd)
    results.t_test("x = 5")

    assert [record.status for record in records] == ["correct", "wrong"]
    assert "t_test('x = 5') is wrong: t is " in records[-1].message
    assert "Cause: It is not known. No workaround passed." in records[-1].message


LARGE = DATA.assign(y=1e6 + 1e5 * DATA.y, x=1e6 + 1e5 * DATA.x)
WRONG_CALLS = {
    "ignore the weights": lambda: anova_lm(fit_wls()),
    "accepts a weighted fit": lambda: OLSInfluence(fit_wls()).cooks_distance,
    "clusters' degrees of freedom": lambda: fit_clustered(use_t=True).get_prediction(DATA[:1]).conf_int(),
    "sigma": lambda: smf.gls("y ~ x", DATA, sigma=DATA.w.values).fit().get_prediction().summary_frame(),
    "wendog": lambda: sandwich_covariance.cov_hc1(sm.WLS(DATA.y.values, X.values, DATA.w.values).fit()),
    "wrong units": lambda: fit_mixed().bse_re,
    "own row's df_resid": lambda: anova_lm(
        fit_ols("y ~ 1"), fit_ols("y ~ x"), fit_ols("y ~ x + C(g) * z + C(t)")
    ),
    "pseudo-inverse": lambda: fit_ols().f_test(R * [[1], [1e-9]]),
    "different scales": lambda: diagnostic.linear_reset(fit_ols("y ~ x + z", LARGE)),
    "each column of exog": lambda: diagnostic.het_white(
        DATA.y, sm.add_constant(LARGE[["x", "z"]] * [1e3, 1])
    ),
    "without the weights": lambda: diagnostic.linear_reset(fit_wls()),
    "swaps": lambda: diagnostic.het_goldfeldquandt(DATA.y, X, split=10),
    "start at row 3": lambda: diagnostic.linear_harvey_collier(fit_ols("y ~ x")),
}


@pytest.mark.parametrize("expected_text", WRONG_CALLS)
def test_wrong_call_has_a_cause_and_a_workaround(records, expected_text):
    make_call = WRONG_CALLS[expected_text]
    make_call()
    *earlier, record = records

    assert {item.status for item in earlier} <= {"correct"}
    assert (record.status, record.call_site[0]) == ("wrong", (__file__, make_call.__code__.co_firstlineno))
    assert expected_text in record.message
    assert ", and should be " in record.message
    assert "Workaround, which passed on these data: " in record.message
    assert "not known" not in record.message


def test_fits_to_different_rows_cannot_be_compared(records):
    fit_ols(data=INCOMPLETE).compare_f_test(fit_ols("y ~ z", INCOMPLETE))

    assert records[-1].status == "wrong"
    assert "36 and 35 rows" in records[-1].message


def test_call_on_a_wrong_fit_is_not_reported(records):
    results = smf.wls(FORMULA, DATA, weights=1.0 * (ROWS > 8)).fit()
    results.t_test(R).conf_int()
    anova_lm(results, typ=2)
    _ = OLSInfluence(results).cooks_distance

    assert [(record.status, record.call_name) for record in records] == [("wrong", "")]


def test_uncovered_functions_and_arguments_are_listed_but_helpers_are_not(records):
    results = fit_ols()
    pairwise_tukeyhsd(DATA.y, DATA.a).summary()
    AnovaRM(DATA, "y", "g", within=["t"]).fit()
    sm.stats.durbin_watson(results.resid)
    _ = sm.stats.DescrStatsW(DATA.y).mean
    results.el_test([0], [1])
    results.t_test(R, cov_p=np.eye(5))
    sm.GLM(DATA.y, sm.add_constant(DATA.x)).fit().t_test([0, 1])
    sm.Poisson(DATA.t, X).fit(method="bfgs", disp=0).summary()
    sm.tsa.lagmat(DATA.y, 2)
    results.summary()

    assert [record.message.split()[0] for record in records[1:]] == [
        *("pairwise_tukeyhsd", "AnovaRM.fit", "durbin_watson", "DescrStatsW", "OLSResults.el_test"),
        *("t_test():", "GLM.fit", "t_test():", "Poisson.fit"),
    ]
    assert {record.status for record in records[1:]} == {"unsupported"}
    assert get_exit_status(records) == 0


def test_attribute_that_statsmodels_cached_first_is_checked(records):
    results = fit_mixed()
    _ = results.resid, results.random_effects

    assert [record.call_name for record in records] == ["", "MixedLMResults.random_effects"]


@pytest.mark.parametrize(
    ("formula", "has_warning"), [("a * x", True), ("C(a, Sum) * x", False), ("a + x", False)]
)
def test_type3_table_warns_under_treatment_coding(records, formula, has_warning):
    anova_lm(fit_ols(f"y ~ {formula}"), typ=3)

    assert records[-1].status == "correct"
    assert ("depends on the coding" in get_summary(records)) == has_warning


def test_mixed_test_warns_if_satterthwaite_disagrees(records):
    """On balanced data, Satterthwaite's test of a between-group factor is the ANOVA of group means."""
    data = DATA.assign(arm=DATA.g % 3, y=DATA.y + 2.5 * (DATA.g % 3))
    expected = anova_lm(fit_ols("y ~ C(arm)", data.groupby("g")[["y", "arm"]].mean())).iloc[0]
    smf.mixedlm("y ~ C(arm) + t", data, groups="g").fit(gtol=1e-9).wald_test_terms(scalar=True)

    assert records[-1].status == "correct"
    assert len(records[-1].warnings) == 1
    assert f"F(2, 6) = {expected.F:.5g}, p = {expected['PR(>F)']:.3g}" in records[-1].warnings[0]


def test_calls_in_a_loop_are_sampled(records):
    results = fit_ols()
    for _ in range(300):
        results.predict()

    assert "300 calls: 68 correct, 232 not sampled" in get_summary(records)


def test_data_modified_after_the_fit_are_not_taken_for_an_error(records):
    y = DATA.y.to_numpy(copy=True)
    results = sm.OLS(y, X.values).fit()
    y[:] = y[::-1]
    results.t_test([0, 1, 0])

    assert records[-1].status == "unsupported"


def test_results_are_neither_modified_nor_kept_alive():
    def make_calls():
        results = fit_wls()
        anova_lm(results)
        prediction = results.get_prediction()
        return results, prediction, (set(vars(results._results)), set(results._cache), set(vars(results)))

    *_, expected = make_calls()
    with record_fits():
        results, prediction, actual = make_calls()
        references = [weakref.ref(results._results), weakref.ref(prediction)]
        del results, prediction
        gc.collect()

        assert actual == expected
        assert [reference() for reference in references] == [None, None]


def test_unconverged_principal_component_is_a_minor_error(records):
    """R's prcomp and vcovHC give χ² = 393.82389 on these data."""
    rng = np.random.RandomState(32320969)
    x = rng.standard_normal((1000, 3))
    y = 1 + (x + x**2).sum(axis=1) + rng.standard_normal(1000)
    diagnostic.linear_reset(sm.OLS(y, sm.add_constant(x)).fit(), 2, "princomp", cov_type="HC0")

    assert records[-1].status == "minor"
    assert "should be 393.8239" in records[-1].warnings[0]


def test_every_formula_can_be_evaluated_by_the_oracle(records, monkeypatch):
    monkeypatch.setattr(verdict, "MaterialErrorPolicy", partial(verdict.MaterialErrorPolicy, exact=True))
    results = fit_ols()
    for make_call in list_calls("ols"):
        make_call(results)

    assert [record.message for record in records if record.status != "correct"] == []
