"""Results objects with invalid data, a misread formula or a nonstandard option."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from parity_tests import InputError, check
from parity_tests.book import render_check_page
from parity_tests.reports import records
from parity_tests.store import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore")
SLEEP = pd.read_csv(FIXTURES / "mixed/sleepstudy.csv")


def simulate_data(row_count=60):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=row_count), "age": rng.integers(18, 66, row_count)})
    data["firm"], data["year"] = np.arange(row_count) % 10, np.arange(row_count) // 10
    return data.assign(y=data.x + rng.normal(size=10)[data.firm] + rng.normal(size=row_count))


DATA = simulate_data()
X = sm.add_constant(DATA[["x", "age"]])


def assert_invalid(results, expected_text):
    result = check(results)

    assert (result.passed, result.grade) == (False, "wrong")
    assert expected_text in result.headline
    for report in (str(result), result._repr_html_(), render_check_page(result)):
        assert "Do not use this fit" in report and "Reference values" not in report
    assert json.loads(records.format_json(records.serialize_check(result)))["passed"] is False
    with pytest.raises(InputError, match="no reference values"):
        result.table()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_non_finite_estimates_fail(value, cov_type):
    assert_invalid(sm.OLS(DATA.y.mask(DATA.index == 2, value), X).fit(cov_type=cov_type), "NaN or infinite")


def test_unidentified_model_fails_and_names_the_random_term():
    data = DATA.assign(treated=DATA.firm % 2)
    results = smf.mixedlm("y ~ x", data, groups="firm", re_formula="x + treated").fit(maxiter=2)

    assert_invalid(results, "random term (treated | firm).")
    assert "(treated | firm)" in check(data, "y ~ x + (x + treated | firm)").headline


def test_single_cluster_fails():
    options = {"groups": np.zeros(60, int), "use_correction": False}

    assert_invalid(sm.OLS(DATA.y, X).fit(cov_type="cluster", cov_kwds=options), "only one cluster")


@pytest.mark.parametrize(
    ("dtype", "formula"),
    [
        ("int8", "y ~ age + I(age**2)"),
        ("uint8", "y ~ I(age - 40)"),
        ("int8", "y ~ I(age * year)"),
        ("int8", "y ~ np.tanh(np.square(age) / 100)"),
        ("int8", "y ~ C(firm):I(Q('age') * age)"),
        ("int8", "I(age**2) ~ x"),
        ("int8", "y ~ I(data.age * data['year'])"),
        ("int16", "y ~ np.power(age, 3)"),
        ("int32", "y ~ center(age**6)"),
        ("int64", "y ~ I(age**11 / 1e19)"),
    ],
)
def test_integer_overflow_fails(dtype, formula):
    data = DATA.astype({"age": dtype, "year": dtype}).assign(y=DATA.y.mask(DATA.index == 3))

    assert_invalid(smf.ols(formula, data).fit(), "overflowed")
    data = data.astype({"age": float})
    assert "overflowed" not in check(smf.ols(formula, data).fit()).headline


def test_integer_overflow_in_a_random_slope_fails():
    data = DATA.astype({"age": "int8"})

    assert_invalid(
        smf.mixedlm("y ~ x", data, groups="firm", re_formula="I(age**2)").fit(maxiter=2), "overflowed"
    )


def test_overflow_is_decided_by_the_fitted_rows_and_values():
    data = DATA.assign(age=np.r_[100, np.arange(59) % 11].astype("int8"))
    assert check(smf.ols("y ~ I(age**2)", data.assign(y=data.y.mask(data.index == 0))).fit()).passed

    overflowed = smf.ols("y ~ I(age**2)", data).fit()
    data["age"] = data.age.astype(float)
    correct = smf.ols("y ~ I(age**2)", data).fit()
    assert not check(overflowed).passed
    data["age"] = data.age.astype("int8")
    assert check(correct).passed


@pytest.mark.parametrize(
    "labels",
    [
        DATA.firm.mask(DATA.index < 7),
        DATA.firm.astype("Int64").mask(DATA.index < 7),
        [np.nan] * 7 + list(DATA.firm[7:].astype(str)),
        np.c_[DATA.year, DATA.firm.mask(DATA.index < 7)],
    ],
    ids=["NaN", "NA", "text", "two-way"],
)
def test_missing_cluster_labels_fail(labels):
    results = sm.OLS(DATA.y, X).fit(cov_type="cluster", cov_kwds={"groups": labels})

    assert_invalid(results, "missing in 7 rows")


@pytest.mark.parametrize("base_class", [sm.OLS, sm.WLS, sm.GLS, sm.GLSAR, sm.MixedLM])
def test_subclass_is_checked_as_its_base_class(base_class):
    class NamedModel(base_class):
        def describe(self):
            return "a model"

    results = NamedModel(DATA.y, X, *([DATA.firm] if base_class is sm.MixedLM else [])).fit()
    assert check(results).passed

    results._results.params[1] *= 1.1
    results._results.fe_params = results._results.params[:3]
    assert not check(results).passed


def test_subclass_that_overrides_a_method_is_unsupported():
    class ScaledOLS(sm.OLS):
        def whiten(self, x):
            return 2 * x

    with pytest.raises(InputError, match="ScaledOLS, which overrides whiten"):
        check(ScaledOLS(DATA.y, X).fit())


@pytest.mark.parametrize(
    ("formula", "data", "expected_text"),
    [
        ("y ~ x + x**2", DATA, "I(x**2)"),
        ("y ~ x * x + I(age // 10)", DATA, "I(x**2)"),
        ("y ~ age^2", DATA, "I(age**2)"),
        ("y ~ year", DATA.astype({"year": str}), "numbers as text"),
        ("y ~ year", DATA.astype({"year": object}), "numbers as text"),
        ("y ~ year", DATA.assign(year=DATA.year.astype(str).replace("0", "n/a")), "'n/a'"),
        ("y ~ arm", DATA.assign(arm=["low", "Low", "high"] * 20), "different levels"),
    ],
)
def test_misread_formula_passes_with_a_warning(formula, data, expected_text):
    result = check(smf.ols(formula, data).fit())

    assert result.passed and "intended" in result.headline
    assert expected_text in result.warnings[0] and "Warning:" in str(result)


@pytest.mark.parametrize("formula", ["y ~ (x + age)**2", "y ~ I(x**2) + C(year)", "y ~ arm", "y ~ age:firm"])
def test_intended_formula_has_no_warning(formula):
    data = DATA.astype({"year": str, "age": "int8", "firm": "int8"}).assign(arm=["a1", "b2"] * 30)

    assert check(smf.ols(formula, data).fit()).warnings == []


def test_negligible_weights_warn_and_true_inverse_variances_do_not():
    weights = np.where(DATA.index < 5, 5.4e-79, 1.0)
    result = check(sm.WLS(DATA.y, X, weights).fit())
    assert result.passed and "5.4e-79) in 5 rows" in result.warnings[0]

    noise_scale = np.where(DATA.index < 5, 1e5, 1.0)
    assert check(sm.WLS(DATA.y * noise_scale, X, noise_scale**-2).fit()).warnings == []


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_custom_df_resid_gives_the_standard_error_of_the_dummy_variable_model(cov_type):
    within = DATA[["y", "x"]] - DATA.groupby("firm")[["y", "x"]].transform("mean")
    model = sm.OLS(within.y, within[["x"]])
    model.df_resid = 49
    results = model.fit(cov_type=cov_type)
    result = check(results)

    assert result.grade == "correct" and "df_resid was set to 49" in result.warnings[0]
    expected = smf.ols("y ~ x + C(firm)", DATA).fit(cov_type=cov_type).bse["x"]
    assert result.table().se["x"] == pytest.approx(expected, rel=1e-10)
    results._results._cache["bse"] = np.array([expected * 1.005])
    assert not check(results).passed


def test_custom_df_model_excludes_the_quantities_that_use_it():
    model = sm.OLS(DATA.y, X)
    model.df_model = 11
    result = check(model.fit())

    assert result.passed and "not checked" in result.headline and "df_model was set to 11" in result.notes[0]


@pytest.mark.parametrize(
    ("design", "hasconst", "is_excluded"),
    [
        (X[["x", "age"]], True, True),
        (pd.get_dummies(DATA.year, dtype=float), False, True),
        (pd.get_dummies(DATA.year, dtype=float), True, False),
    ],
)
def test_r_squared_is_excluded_only_if_hasconst_contradicts_the_design(design, hasconst, is_excluded):
    result = check(sm.OLS(DATA.y, design, hasconst=hasconst).fit())

    assert result.passed and ("R²" in result.headline) == is_excluded


@pytest.mark.parametrize("refit", [True, False])
def test_regularized_fit_is_unsupported(refit):
    with pytest.raises(InputError, match="fit_regularized"):
        check(sm.OLS(DATA.y, X).fit_regularized(alpha=0.3, refit=refit))


def test_glsar_results_are_unsupported_after_a_fit_with_another_rho():
    model = sm.GLSAR(DATA.y, X, rho=1)
    first = model.fit()
    assert check(first).passed

    assert check(model.iterative_fit()).passed
    with pytest.raises(InputError, match="a different rho"):
        check(first)


def test_glsar_reports_no_missing_values_for_its_first_rows():
    result = check(smf.glsar("y ~ x", DATA, rho=2).iterative_fit())

    assert result.dropped == 0 and "58 rows used, after 2 more" in result.model[1]


@pytest.mark.parametrize(
    "formula",
    [
        "Reaction ~ Days * arm + (Days | Subject)",
        "log(Reaction) ~ scale(Days) + factor(batch) + (Days || Subject)",
        "Reaction ~ poly(Days, 2) + level + (1 | Subject)",
        "Reaction ~ bs(Days, df=4) + (1 | Subject)",
        "Reaction ~ cr(Days, df=3) - 1 + (1 | Subject)",
        "Reaction ~ 1 + (1 | Subject) + (1 | Days)",
    ],
)
def test_refit_keeps_the_names_and_predicts_from_a_new_frame(formula):
    data = SLEEP.assign(arm=["a", "b", "c"] * 60, batch=np.arange(180) % 7)
    data["level"] = pd.Categorical(data.arm, ["c", "b", "a", "unused"])
    data.loc[0, "Reaction"] = np.nan
    result = check(data, formula)
    results = pickle.loads(pickle.dumps(result.refit()))
    new_frame = data.drop(columns=["Reaction", "Subject"]).tail(2).astype({"level": str})

    pd.testing.assert_series_equal(results.fe_params, result.table().estimate, check_names=False, rtol=1e-4)
    assert "Subject Var" in str(results.summary())
    expected = pd.Series(results.model.exog[-2:] @ results.fe_params.to_numpy(), new_frame.index)
    pd.testing.assert_series_equal(results.predict(new_frame), expected, rtol=1e-12)


def test_predict_gives_nan_for_a_missing_value_and_rejects_a_new_level():
    results = check(SLEEP.assign(arm=["a", "b"] * 90), "Reaction ~ Days + arm + (1 | Subject)").refit()

    assert list(results.predict({"Days": [1, np.nan], "arm": ["a", "a"]}).isna()) == [False, True]
    with pytest.raises(InputError, match="level 'z'"):
        results.predict({"Days": [1], "arm": ["z"]})
