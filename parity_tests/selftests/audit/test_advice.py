"""The workaround of each known defect must give the expected value on that defect's reproducer."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.outliers_influence import OLSInfluence

from parity_tests import check
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import fixtures
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.defects.registry import DEFECTS_BY_LIBRARY, get_installed_defects
from parity_tests.harness.quantities import CATALOGUE

LONGLEY = "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR"


def fit_ols(formula, data, cov_type="nonrobust", **keywords):
    return smf.ols(formula, data).fit(cov_type=cov_type, cov_kwds=keywords or None)


def compute_se_at_mean(fit):
    return fit.get_prediction(fit.model.exog.mean(axis=0)[None], transform=False).se_mean


def fit_independent_columns(formula, data):
    """The fit without each column that adds no rank."""
    model = smf.ols(formula, data)
    ranks = [0, *(np.linalg.matrix_rank(model.exog[:, : j + 1]) for j in range(model.exog.shape[1]))]
    return sm.OLS(model.endog, model.exog[:, np.diff(ranks) > 0]).fit()


def compute_nested_df(data):
    return [
        fit_independent_columns(big, data).compare_f_test(fit_ols(small, data))[2] for small, big in NESTED
    ]


def compute_nested_ss(data):
    return [fit_ols(small, data).ssr - fit_independent_columns(big, data).ssr for small, big in NESTED]


NESTED = [("y ~ 1", "y ~ a"), ("y ~ a", "y ~ a + a:b")]


def fit_standardised(data):
    centre, unit = data.t.mean(), data.t.std()
    a, b = fit_ols("y ~ t", data.assign(t=(data.t - centre) / unit)).params
    return [a - b * centre / unit, b / unit]


def compute_centred_jackknife_se(data):
    fit = fit_ols("y ~ x + year", data.assign(year=data.year - 2000), "cluster-crv3", groups=data.id)
    return fit.t_test([[1, 0, -2000], [0, 1, 0], [0, 0, 1e-3]]).sd


def compute_goldfeld_quandt_pvalue(data):
    X, half = sm.add_constant(data[["AIRFLOW", "WATERTEMP", "ACIDCONC"]]), len(data) // 2
    F = sm.stats.het_goldfeldquandt(data.STACKLOSS, X)[0]
    return stats.f.sf(F, len(data) - half - 4, half - 4)


def compute_harvey_collier(fit):
    w = sm.stats.recursive_olsresiduals(fit)[4][len(fit.params) :]
    return abs(stats.ttest_1samp(w, 0).statistic)


def compute_harvey_collier_by_refits(data):
    w = []
    for i in range(3, len(data)):
        X = sm.add_constant(data[["x", "z"]].to_numpy())
        a = X[i] @ np.linalg.pinv(X[:i])
        w.append((data.y[i] - a @ data.y[:i]) / np.sqrt(1 + a @ a))
    return abs(stats.ttest_1samp(w, 0).statistic)


def compute_gls_prediction_se(data):
    fit = smf.gls("y ~ x", data, sigma=data.v.to_numpy()).fit()
    return np.sqrt(fit.get_prediction().se_mean ** 2 + fit.scale * data.v)


def read_f_before_pvalue(data):
    fit = fit_ols("y ~ x", data).get_robustcov_results("cluster", groups=data.g)
    return (fit.fvalue, fit.f_pvalue)[1]


def compute_interval_by_t_test(data):
    fit = smf.ols("y ~ x", data).fit(cov_type="cluster", cov_kwds={"groups": data.g}, use_t=True)
    return fit.t_test([1, data.x.mean()]).conf_int()


def fit_whitened(data):
    root = np.sqrt(data.w.to_numpy())
    return sm.OLS(root * data.y.to_numpy(), root[:, None] * sm.add_constant(data.x.to_numpy())).fit()


def compute_se_with_integer_labels(data):
    groups = np.column_stack([data.groupby(column).ngroup() for column in ("firm", "year")])
    return fit_ols("invest ~ value + capital", data, "cluster", groups=groups).bse


def compute_sorted_panel_se(data):
    data = data.sort_values(["id", "year"])
    return fit_ols("y ~ x", data, "hac-panel", groups=data.id, maxlags=1).bse


def check_mixed(formula, data, groups, **options):
    return check(smf.mixedlm(formula, data, groups=groups, **options).fit())


def build_float_design(X):
    return sm.add_constant(X).to_numpy(float)


# For each defect, each of its workarounds as a function of the reproducer's table.
WORKAROUNDS = {
    "units": [fit_standardised],
    "qr-covariance": [lambda data: fit_ols(LONGLEY, data).bse],
    "rank-missed": [lambda data: fit_ols("y ~ d0", data).df_resid],
    "qr-collinear": [
        lambda data: smf.ols("y ~ x + z", data).fit(method="qr").ssr,
        lambda data: fit_ols("y ~ x + z + s", data).ssr,
    ],
    "anova-df": [compute_nested_df],
    "anova-squares": [compute_nested_ss],
    "columns-for-rank": [lambda data: compute_se_at_mean(fit_ols("y ~ x", data, "cluster", groups=data.g))],
    "robust-f-rank": [lambda data: fit_ols("y ~ x + s", data, "HC1").fvalue],
    "anova-wls": [
        lambda data: (
            smf.wls("y ~ x", data, weights=data.w)
            .fit()
            .compare_f_test(smf.wls("y ~ 1", data, weights=data.w).fit())[0]
        ),
        lambda data: sm.stats.anova_lm(smf.wls("y ~ x", data, weights=data.w).fit(), typ=2).F["x"],
        lambda data: sm.stats.anova_lm(smf.wls("y ~ x", data, weights=data.w).fit(), typ=3).F["x"],
    ],
    "influence-wls": [lambda data: OLSInfluence(fit_whitened(data)).cooks_distance[0]],
    "gls-prediction": [
        compute_gls_prediction_se,
        lambda data: smf.wls("y ~ x", data, weights=1 / data.v).fit().get_prediction().se_obs,
    ],
    "zero-weights": [lambda data: smf.wls("y ~ x", data[data.w > 0], weights=data.w[data.w > 0]).fit().bse],
    "cluster-prediction-df": [compute_interval_by_t_test],
    "cluster-f-order": [read_f_before_pvalue],
    "two-way-text": [compute_se_with_integer_labels],
    "integer-overflow": [lambda data: sm.OLS(data.y.astype(float), data[["x"]].astype(float)).fit().rsquared],
    "boolean-score": [
        lambda data: sm.OLS(data.y.to_numpy(float), build_float_design(data.x)).score(
            np.array([0.25, 0.5]), scale=0.25
        )
    ],
    "boolean-missing": [
        lambda data: (
            sm.OLS(
                np.append(data.y.to_numpy(float), 0),
                sm.add_constant(np.append(data.x, np.nan)),
                missing="drop",
            )
            .fit()
            .params
        )
    ],
    "omnibus-symmetry": [lambda data: stats.kurtosistest(fit_ols("y ~ x", data).resid)[0] ** 2],
    "groupsum-years": [
        lambda data: (
            fit_ols(
                "y ~ x",
                data,
                "hac-groupsum",
                time=(data.year - data.year.min()).to_numpy(int),
                maxlags=2,
                use_correction=False,
            ).bse
        )
    ],
    "groupsum-series": [
        lambda data: (
            fit_ols("y ~ x", data, "hac-groupsum", time=(data.year - 2001).to_numpy(int), maxlags=2).bse
        )
    ],
    "panel-unstacked": [compute_sorted_panel_se],
    "panel-joined": [lambda data: fit_ols("y ~ x", data, "hac-panel", groups=data.id, maxlags=1).bse],
    "hac-columns": [
        lambda data: compute_se_at_mean(fit_ols("y ~ x", data, "HAC", maxlags=2, use_correction=True))
    ],
    "sandwich-weights": [lambda data: smf.wls("y ~ x", data, weights=data.w).fit().cov_HC3],
    "sandwich-pandas": [
        lambda data: fit_ols("y ~ x", data).cov_HC3,
        lambda data: fit_ols("y ~ x", data, "HC3").cov_params(),
    ],
    "anova-robust": [
        lambda data: sm.stats.anova_lm(fit_ols("y ~ x", data), typ=2, robust="hc3").F["x"],
        lambda data: sm.stats.anova_lm(fit_ols("y ~ x", data), typ=3, robust="hc3").F["x"],
    ],
    "jackknife-undefined": [
        lambda data: fit_ols("y ~ x + C(id)", data, "cluster", groups=data.id).params.iloc[
            [0, -1, *range(1, data.id.nunique())]
        ]
    ],
    "jackknife-collinear": [
        lambda data: compute_se_at_mean(fit_ols("y ~ x", data, "cluster-jk", groups=data.id))
    ],
    "jackknife-integers": [
        lambda data: (
            sm.OLS(data.y, build_float_design(data.x > 0))
            .fit(cov_type="cluster-jk", cov_kwds={"groups": data.id})
            .bse
        )
    ],
    "jackknife-digits": [compute_centred_jackknife_se],
    "auxiliary-units": [
        lambda data: sm.stats.linear_reset(fit_ols("y ~ x", data.apply(stats.zscore)), use_f=True).statistic
    ],
    "goldfeld-quandt-df": [compute_goldfeld_quandt_pvalue],
    "harvey-collier-columns": [lambda data: compute_harvey_collier(fit_ols("y ~ x", data))],
    "recursion-start": [compute_harvey_collier_by_refits],
    "recursion-integers": [
        lambda data: compute_harvey_collier(sm.OLS(data.y * 1.0, build_float_design(data.x > 0)).fit())
    ],
    "gradient-sign": [
        lambda data: -smf.mixedlm("y ~ x", data, groups="g").fit().model.score(np.array([0.5]))
    ],
    "misled-optimiser": [lambda data: check_mixed("response ~ predictor", data, "group").refit().llf],
    "early-stop": [
        lambda data: (
            check_mixed("Reaction ~ x", data.assign(x=data.Days / 1000), "Subject", re_formula="x")
            .refit()
            .llf
        )
    ],
    "collapse": [
        lambda data: check(smf.mixedlm("y ~ x", data, groups="g").fit(method="lbfgs")).refit().fe_params,
        lambda data: check(smf.mixedlm("y ~ x", data, groups="g").fit(method="lbfgs")).table().estimate,
    ],
    "variance-se": [lambda data: check_mixed("y ~ 1", data, "g").reference("lmm.G_se")],
    "variance-se-labels": [
        lambda data: check_mixed(
            "strength ~ 1", data, "batch", re_formula="1", vc_formula={"c": "0 + cask"}
        ).reference("lmm.G_se")
    ],
    "sparse-components": [
        lambda data: (
            check(
                smf.mixedlm(
                    "strength ~ 1", data, groups="batch", re_formula="1", vc_formula={"c": "0 + cask"}
                ).fit()
            )
            .refit()
            .fittedvalues
        )
    ],
    "missing-groups": [
        lambda data: sm.MixedLM(data.y, np.ones((len(data), 1)), data.g).fit().llf,
        lambda data: (
            smf.mixedlm("y ~ 1", data.reindex(range(len(data) + 1)), groups="g", missing="drop").fit().llf
        ),
    ],
    "mixed-rank": [lambda data: smf.mixedlm("y ~ g", data, groups="g").fit().llf],
}

# Workarounds that change the model, and so the expected value. The new fit must pass for this quantity.
REFITTING_WORKAROUNDS = {
    "breusch-godfrey-constant": ("lm.breusch_godfrey", lambda data: fit_ols("y ~ x", data)),
    "terms-df-columns": ("lm.terms_df", lambda data: fit_independent_columns("y ~ a * b", data)),
    "terms-not-estimable": ("lm.terms_df", lambda data: fit_ols("y ~ x + z", data)),
    "panel-lags": (
        "lm.se",
        lambda data: fit_ols(
            "y ~ x", data, "hac-panel", groups=data.id, maxlags=data.id.value_counts().max() - 1
        ),
    ),
}
DEFECTS = {defect.id: defect for defect in DEFECTS_BY_LIBRARY["statsmodels"]}
ABSENT_DEFECT_IDS = {defect.id for defect in DEFECTS.values()} - {
    defect.id for defect in get_installed_defects("statsmodels")
}


def load_reproducer(id):
    name, quantity = DEFECTS[id].reproducer
    return fixtures.ALL_SOURCES[name].read(), make_reference(fixtures.load_fixture(name)), CATALOGUE[quantity]


def test_every_defect_has_a_tested_workaround():
    assert set(DEFECTS) == {*WORKAROUNDS, *REFITTING_WORKAROUNDS, "fixed-scale"}


@pytest.mark.parametrize("id", [id for id in WORKAROUNDS if id not in ABSENT_DEFECT_IDS])
def test_workaround_gives_the_expected_value_on_the_reproducer(id):
    data, reference, quantity = load_reproducer(id)

    with suppress_warnings():
        for apply_workaround in WORKAROUNDS[id]:
            np.testing.assert_allclose(
                np.ravel(apply_workaround(data)), reference.get_value(quantity).ravel(), rtol=1e-6
            )


@pytest.mark.parametrize("id", REFITTING_WORKAROUNDS)
def test_refitting_workaround_passes_the_strict_check(id):
    quantity, apply_workaround = REFITTING_WORKAROUNDS[id]

    with suppress_warnings():
        assert check(apply_workaround(load_reproducer(id)[0]), only=quantity, strict=True).passed


def test_fixed_scale_workaround_gives_the_pearson_residuals():
    data, reference, _ = load_reproducer("fixed-scale")

    np.testing.assert_allclose(
        fit_ols("y ~ x", data, "fixed scale", scale=9.0).wresid / 3, reference.fit.resid_pearson
    )
