"""The inference methods of `Result`, as an analyst calls them. The expected values are from R."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from parity_tests import check, compare
from parity_tests.core.model import InputError, Verdict
from parity_tests.harness.cases.fixtures import load_fixture
from parity_tests.harness.subjects import frozen_r
from parity_tests.store import FIXTURES

ROOT = Path(__file__).parents[3]
RECORDED = json.loads((FIXTURES / "inference/results.json").read_text())["fits"]
METHODS = [(name, method) for name, fit in RECORDED.items() for method in fit["methods"]]
MIXED = [name for name, fit in RECORDED.items() if "effects" in fit]
TRIAL = pd.read_csv(FIXTURES / "inference/trial.csv")
PLOTS = pd.read_csv(FIXTURES / "inference/split_plot.csv").rename(columns={"yield": "y"})
RTOL, ATOL = 1e-4, 1e-7  # lme4's optimiser, and the quantiles of R's qtukey


@cache
def check_recorded_fit(name):
    fit = RECORDED[name]
    table = pd.read_csv(FIXTURES / f"inference/{fit['data']}.csv")
    return check(
        table if fit["rows"] == "TRUE" else table.query(fit["rows"]), fit["formula"], **fit["options"]
    )


def assert_table_equal(actual, expected):
    for column in expected.keys() - {"_row"}:
        assert_allclose(actual[column], np.array(expected[column], float), RTOL, ATOL, err_msg=column)


def get_recorded(name, method="satterthwaite"):
    return RECORDED[name]["methods"][method]


@pytest.mark.parametrize(("name", "method"), METHODS)
def test_terms_coefficients_and_means_are_those_of_r(name, method):
    result, expected = check_recorded_fit(name), get_recorded(name, method)

    assert_table_equal(result.test_terms(df_method=method), expected["terms"])
    if "table" in expected:
        assert_table_equal(result.table(alpha=0.1, df_method=method).dropna(), expected["table"])
    for request in expected["means"]:
        means = result.estimate_marginal_means(request["factor"], request["by"], df_method=method)
        assert_table_equal(means, request["means"])


@pytest.mark.parametrize(
    ("name", "method", "index"),
    [
        ("trial", "kenward-roger", 1),
        ("trial_slopes", "satterthwaite", 1),
        ("split_plot", "satterthwaite", 0),
        ("empty_cell", "kenward-roger", 0),
        ("weights", "satterthwaite", 0),
        ("hc3", "satterthwaite", 0),
        ("cluster", "satterthwaite", 0),
    ],
)
def test_tukey_comparisons_are_those_of_emmeans(name, method, index):
    request = get_recorded(name, method)["means"][index]

    pairs = check_recorded_fit(name).compare_marginal_means(
        request["factor"], request["by"], df_method=method
    )

    assert_table_equal(pairs, request["pairs"])


def test_the_recorded_fits_include_a_boundary_and_a_mean_that_is_not_estimable():
    assert RECORDED["boundary"]["singular"]
    assert None in get_recorded("empty_cell")["means"][0]["means"]["estimate"]


@pytest.mark.parametrize("name", frozen_r.load_pbkrtest_values())
def test_the_kenward_roger_quantities_agree_with_pbkrtest(name):
    outcomes = compare(load_fixture(name), frozen_r.SUBJECT, only="lmm.kenward_roger_*")

    assert [outcome.verdict for outcome in outcomes] == [Verdict.AGREES] * 3


def test_match_finds_the_degrees_of_freedom_of_pbkrtest():
    df = get_recorded("trial", "kenward-roger")["table"]["df"][6]

    (match,) = check(TRIAL, RECORDED["trial"]["formula"], match=f"kenward_roger_df:age={df:.3f}").matches

    assert match.explanations[0].kind == "as asked"


def assert_random_effects_equal(result, name):
    """lme4 writes the inner factor of a nested pair first."""
    variances, effects = (pd.DataFrame(RECORDED[name][key]) for key in ("variances", "effects"))
    actual_variances, actual_effects = result.get_variance_components(), result.get_random_effects()

    def convert_labels(*labels):
        return tuple(":".join(label.strip("()").split(":")[::-1]) for label in labels)

    for row in variances.fillna("").itertuples():
        group, first, second = convert_labels(row.grp, row.var1, row.var2)
        label = ((group, second), f"corr({first})") if second else ((group, first), "sd")
        assert_allclose(actual_variances.loc[label], row.sdcor, RTOL, 1e-6)
    labels = [convert_labels(row.grpvar, row.grp, row.term) for row in effects.itertuples()]
    assert len(labels) == len(actual_effects)
    assert_allclose(actual_effects.loc[labels], effects[["condval", "condsd"]], RTOL, 1e-5)


@pytest.mark.parametrize("name", MIXED)
def test_variances_and_random_effects_are_those_of_lme4(name):
    assert_random_effects_equal(check_recorded_fit(name), name)


@pytest.fixture(params=["patsy", "formulaic"])
def formula_engine(request, monkeypatch):
    if hasattr(statsmodels.formula, "options"):
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", request.param)
    elif request.param == "formulaic":
        pytest.skip("this release of statsmodels has only patsy")


def test_a_repeated_measures_trial_from_statsmodels_has_the_numbers_of_r(formula_engine):
    model = smf.mixedlm("score ~ arm * C(week) + age", TRIAL, groups="subject", missing="drop")
    result, expected = check(model.fit()), get_recorded("trial", "kenward-roger")

    terms = result.test_terms(df_method="kenward-roger")
    means = result.estimate_marginal_means("arm", by="week", df_method="kenward-roger")

    assert_table_equal(terms.loc[["arm", "C(week)", "age", "arm:C(week)"]], expected["terms"])
    assert_table_equal(means, expected["means"][1]["means"])
    assert means.index[-1] == ("8", "low")


def test_a_split_plot_from_statsmodels_has_the_numbers_of_r():
    options = {"groups": "block", "re_formula": "1", "vc_formula": {"plot": "0 + C(variety)"}}
    shuffled = PLOTS.sample(frac=1, random_state=0)
    result = check(smf.mixedlm("y ~ variety * C(nitrogen, Sum)", shuffled, **options).fit())

    assert_table_equal(result.test_terms(), get_recorded("split_plot")["terms"])
    assert_table_equal(
        result.compare_marginal_means("variety"), get_recorded("split_plot")["means"][0]["pairs"]
    )
    assert_random_effects_equal(result, "split_plot")


def test_transformations_and_weights_from_statsmodels_have_the_numbers_of_r(formula_engine):
    formula = "y ~ block + variety * np.log(rain) + variety * C(nitrogen) + center(area) + I(area**2)"
    transformed = check(smf.ols(formula, PLOTS).fit())
    weighted = check(smf.wls("y ~ variety * C(nitrogen) + rain", PLOTS, weights=PLOTS.area).fit())

    assert_table_equal(
        transformed.estimate_marginal_means("nitrogen"), get_recorded("covariates")["means"][1]["means"]
    )
    assert_table_equal(
        weighted.estimate_marginal_means("variety", "C(nitrogen)"),
        get_recorded("weights")["means"][0]["means"],
    )


@pytest.mark.parametrize("coding", ["Sum", "Poly", "Treatment('B')"])
def test_type3_tests_do_not_depend_on_the_coding(coding):
    formula = f"y ~ C(variety, {coding}) * C(nitrogen) + (1 | block/variety)"

    assert_table_equal(check(PLOTS, formula).test_terms(), get_recorded("split_plot")["terms"])


def test_type3_tests_do_not_depend_on_the_units_or_origin_of_a_covariate():
    table = PLOTS.assign(rain=1e9 * (PLOTS.rain + 1e4))

    terms = check(table, "y ~ variety * C(nitrogen) + rain", cov_type="HC3").test_terms()

    assert_table_equal(terms, get_recorded("hc3")["terms"])


def test_a_file_with_decimal_commas_and_missing_weights_gives_the_same_means(tmp_path):
    extra = PLOTS.iloc[:2].assign(variety=["D", "A"], y=[1, 2], area=np.nan)
    pd.concat([extra, PLOTS]).to_csv(tmp_path / "plots.csv", sep=";", decimal=",", index=False)

    result = check(tmp_path / "plots.csv", "y ~ variety * C(nitrogen) + rain", weights="area")

    assert_table_equal(result.test_terms(), get_recorded("weights")["terms"])
    assert_table_equal(
        result.estimate_marginal_means("variety", "nitrogen"), get_recorded("weights")["means"][0]["means"]
    )


@pytest.mark.parametrize("name", ["trial", "hc3", "cr2"])
def test_the_contrasts_of_the_identity_matrix_are_the_table(name):
    result = check_recorded_fit(name)

    assert_allclose(result.test_contrasts(np.eye(len(result.table()))), result.table(), rtol=1e-8)


def test_a_data_frame_names_the_coefficients_and_the_contrasts():
    R = pd.DataFrame({"variety[T.C]": [-1], "variety[T.B]": [1]}, index=["B - C"])
    expected = get_recorded("crossed")["means"][0]["pairs"]

    row = check_recorded_fit("crossed").test_contrasts(R).loc["B - C"]

    assert_table_equal(row, {column: expected[column][2] for column in ("estimate", "se", "df")})


def test_aliased_terms_have_no_tests_but_their_sum_is_estimable():
    result = check(PLOTS.assign(copy=PLOTS.rain), "y ~ rain + copy + area")

    contrasts = result.test_contrasts([[0, 1, 0, 0], [0, 1, 1, 0]])

    assert contrasts.loc[0].isna().all()
    assert_allclose(contrasts.loc[1, "t"], smf.ols("y ~ rain + area", PLOTS).fit().tvalues["rain"])
    assert result.test_terms()["pvalue"].isna().tolist() == [True, True, False]


def test_a_mean_that_depends_on_a_row_of_leverage_one_has_no_hc3_error():
    table = pd.concat([PLOTS, PLOTS.iloc[:1].assign(variety="D")])
    result = check(table, "y ~ variety", cov_type="HC3")

    assert result.estimate_marginal_means("variety")["se"].isna().tolist() == [False, False, False, True]
    assert result.test_terms()["f"].isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.estimate_marginal_means("arms"), "no factor 'arms'; the factors are 'arm'"),
        (lambda result: result.estimate_marginal_means("age"), "'age' is a covariate"),
        (lambda result: result.compare_marginal_means("arm", by="subject"), "no factor 'subject'"),
        (lambda result: result.compare_marginal_means("week", by="C(week)"), "different factors"),
        (lambda result: result.estimate_marginal_means(["arm"]), "by its name"),
        (lambda result: result.test_terms(df_method="kr"), "df_method must be"),
        (lambda result: result.table(df_method=None), "df_method must be"),
        (lambda result: result.table(df_method="kenward-roger"), "needs a fit by REML"),
        (lambda result: result.table(alpha=5), "between 0 and 1"),
        (lambda result: result.test_contrasts([1, 0]), "9 columns"),
        (lambda result: result.test_contrasts([np.nan] * 9), "missing or infinite"),
        (lambda result: result.test_contrasts(pd.Series({"agee": 1})), "did you mean 'age'"),
    ],
)
def test_bad_arguments_are_rejected(call, message):
    with pytest.raises(InputError, match=message):
        call(check_recorded_fit("trial_ml"))


def test_models_whose_design_cannot_be_built_again_are_rejected():
    table = PLOTS.copy()
    changed = check(smf.ols("y ~ variety + rain", table).fit())
    table["rain"] += 1
    stateless = check(smf.ols("y ~ variety + I(rain / rain.std())", PLOTS).fit())
    from_arrays = check(sm.OLS(PLOTS.y, sm.add_constant(PLOTS.rain)).fit())

    with pytest.raises(InputError, match="have changed"):
        changed.test_terms()
    with pytest.raises(InputError, match="depends on a whole column"):
        stateless.estimate_marginal_means("variety")
    with pytest.raises(InputError, match="made from a formula"):
        from_arrays.test_terms()
    with pytest.raises(InputError, match="for mixed models"):
        from_arrays.get_random_effects()


def test_the_documented_example_prints_its_documented_output(monkeypatch, capsys):
    code, output = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/inference.md").read_text(), re.DOTALL)
    monkeypatch.chdir(ROOT)

    exec(code, {})

    assert capsys.readouterr().out.split() == output.split()
