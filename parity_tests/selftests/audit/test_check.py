import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from parity_tests import InputError, Verdict, check
from parity_tests.selftests.subjects import fit_coefficients
from parity_tests.store import FIXTURES

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning"
)  # statsmodels', about the fits that are checked
EXAMPLE = FIXTURES / "regression_n30.csv"
DATA = pd.read_csv(EXAMPLE).assign(g=list("abcdef") * 5, h=np.arange(30) // 6)
SLEEP, PASTES = (pd.read_csv(FIXTURES / f"mixed/{name}.csv") for name in ("sleepstudy", "pastes"))


def get_verdicts(result):
    return {outcome.quantity: outcome.verdict for outcome in result.outcomes}


def test_correct_fit_passes_with_the_values_of_r(lmparity):
    completed = lmparity("check", EXAMPLE, "y ~ x1 + x2", "--json")

    assert (completed.status, completed.json["rows"], completed.json["columns"]) == (
        0,
        30,
        ["Intercept", "x1", "x2"],
    )
    assert np.round(completed.json["reference"]["lm.coef"], 9).tolist() == [
        2.812701876,
        1.539202922,
        0.332328683,
    ]
    assert round(completed.json["reference"]["lm.average_se"], 9) == 1.020145659


def test_dependent_column_is_null_and_only_the_estimable_is_compared(lmparity):
    completed = lmparity("check", EXAMPLE, "y ~ x1 + x2 + I(x1 + x2)", "--json")

    assert completed.status == 1 and "cannot determine" in completed.json["headline"]
    assert completed.json["reference"]["lm.coef"][3] is None
    assert next(o for o in completed.json["outcomes"] if o["quantity"] == "lm.coef")["compared"] == 1


def test_wrong_core_quantity_fails_and_the_verdict_precedes_the_table(lmparity):
    completed = lmparity("check", FIXTURES / "faults/zero-weights.csv", "y ~ x", "--weights", "w")

    verdict_text = completed.out[: completed.out.index("Reference values")]
    assert completed.status == 1
    assert verdict_text.splitlines()[1].startswith("Do not use this fit")
    assert all(
        expected_text in verdict_text
        for expected_text in ("should be 0.0951", "weight zero", "Delete the rows")
    )


def test_wrong_secondary_quantity_is_reported_and_fails_only_if_selected():
    result = check(SLEEP, "Reaction ~ Days + (1 | Subject)")

    assert result.passed
    assert result.headline == "You can use this fit: its estimates and tests are correct."
    assert f"should be {result.reference('lmm.G_se')[0]:.1f} for Intercept | Subject" in result.secondary_note
    assert "lmm.G_se" in [outcome.quantity for outcome in result.wrong]
    assert not check(SLEEP, "Reaction ~ Days + (1 | Subject)", only="lmm.G_se")


def test_reference_values_are_at_the_optimum(lmparity):
    completed = lmparity(
        "check", FIXTURES / "grouped_n10.csv", "response ~ predictor + (1 | group)", "--json"
    )

    assert completed.status == 1
    assert completed.json["reference"]["lmm.G"] == [0]
    assert round(completed.json["reference"]["lmm.sigma2"], 6) == 68.196496


def test_exact_counts_digits_and_rejects_an_oversized_model():
    digits = check(DATA.assign(t=DATA.x1 + 1e7), "y ~ t", exact=True).to_frame().set_index("quantity").digits

    assert digits["lm.df_resid"] == 16
    assert 3 < digits["lm.coef"] < 13
    with pytest.raises(InputError, match="limited to"):
        check(pd.concat([SLEEP] * 4), "Reaction ~ 1 + (1 | Days) + (1 | Subject)", exact=True)


@pytest.mark.parametrize(
    "run_check",
    [
        lambda: check(DATA, "y ~ x1", weights="w", subject=fit_coefficients),
        lambda: check(DATA, "y ~ x1 + (x1 | g) + (1 | h)"),
    ],
)
def test_unsupported_model_fails_and_shows_reference_values(run_check):
    result = run_check()

    assert set(get_verdicts(result).values()) == {Verdict.UNSUPPORTED}
    assert not result.passed
    assert "Reference values" in str(result)


def test_missing_rows_are_counted_and_labels_stay_text():
    data = DATA.assign(y=DATA.y.mask(DATA.index < 2), g=DATA.g.replace("b", "b\x1b[2J<script>"))
    result = check(data, "y ~ x1 + g")

    assert "28 rows used, 2 dropped" in str(result)
    assert "\x1b" not in str(result)
    assert "<script>" not in result._repr_html_()


@pytest.mark.parametrize(
    "fit",
    [
        lambda: sm.OLS(DATA.y.values, sm.add_constant(DATA[["x1", "x2"]].values, prepend=False)).fit(),
        lambda: smf.ols("y ~ x1 * g + x2", DATA).fit(),
        lambda: smf.ols("y ~ 0 + g + x2", DATA).fit(cov_type="HC1"),
        lambda: smf.wls("y ~ x1", DATA, weights=DATA.w).fit(cov_type="hc3", use_t=True),
        lambda: smf.gls("y ~ x1", DATA, sigma=0.5 ** abs(np.arange(30) - np.arange(30)[:, None])).fit(),
        lambda: smf.ols("y ~ x1", DATA).fit(cov_type="cluster", cov_kwds={"groups": DATA.g}),
        lambda: smf.ols("y ~ x1", DATA).fit().get_robustcov_results("HAC", maxlags=2),
        lambda: sm.OLS(DATA.y.astype("float32"), DATA[["x1", "x2"]].astype("float32")).fit(),
        lambda: smf.mixedlm("Reaction ~ Days", SLEEP, groups="Subject", re_formula="Days").fit(reml=False),
        lambda: smf.mixedlm(
            "strength ~ 1", PASTES, groups="batch", re_formula="1", vc_formula={"c": "0 + cask"}
        ).fit(),
    ],
)
def test_results_object_is_checked_without_refitting(fit):
    assert check(fit()).passed

    results = fit()
    inner = getattr(results, "_results", results)
    inner.params *= 1.001
    inner.fe_params = inner.params[: results.model.exog.shape[1]]
    verdicts = get_verdicts(check(results))
    assert verdicts.get("lm.coef", verdicts.get("lmm.coef")) is Verdict.DIFFERS


@pytest.mark.parametrize(
    ("fit", "expected_text"),
    [
        (lambda: sm.GLM(DATA.y, DATA.x1).fit(), "OLS, WLS, GLS or MixedLM"),
        (lambda: sm.OLS(DATA.y, DATA.x1), "results of fit"),
        (
            lambda: sm.OLS(DATA.y, DATA.x1).fit(
                cov_type="HAC", cov_kwds={"maxlags": 1, "kernel": lambda L: [1, 0.9]}
            ),
            "HAC",
        ),
    ],
)
def test_unsupported_results_raise_input_error(fit, expected_text):
    with pytest.raises(InputError, match=expected_text):
        check(fit())


def test_offset_in_a_random_slope_changes_no_reference_value():
    formula = "Reaction ~ Days + (Days | Subject)"
    near, far = (
        check(SLEEP.assign(Days=SLEEP.Days + offset), formula, subject=lambda case: {}) for offset in (0, 1e8)
    )

    for id in ("lmm.loglik", "lmm.sigma2", "lmm.fitted"):
        np.testing.assert_allclose(far.reference(id), near.reference(id), rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "id", "expected_text"),
    [
        ("Reaction ~ Days + (1 | Subject)", "lm.pvalue", "does not apply"),
        ("Reaction ~ Days", "lmm.coef", "does not apply"),
        ("Reaction ~ Days", "lm.contrast", "does not apply"),
        ("Reaction ~ Days", "lm.coeff", "did you mean 'lm.coef'"),
    ],
)
def test_reference_rejects_an_inapplicable_or_unknown_id(formula, id, expected_text):
    with pytest.raises(InputError, match=expected_text):
        check(SLEEP, formula).reference(id)


def test_zero_weight_rows_are_counted_separately():
    result = check(SLEEP.assign(w=1.0 * (SLEEP.Days > 0)), "Reaction ~ Days", weights="w")

    assert "180 rows used (18 of them with weight 0)" in str(result)


def test_unsupported_selection_fails_with_no_workaround():
    result = check(SLEEP[:20], "Reaction ~ Days", only="lm.hat")

    assert not result and "gives none of the selected numbers" in result.headline
    assert "workaround" not in str(result)
