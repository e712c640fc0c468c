"""A report leads with what can be used, names calls as users know them, and credits the right programs."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from parity_tests import InputError, check
from parity_tests.audit.check.call_names import get_call_name
from parity_tests.harness.subjects.statsmodels import ALIASES, linear, mixed
from parity_tests.store import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore")  # of statsmodels, on the fits that we make here
PANEL = pd.read_csv(FIXTURES / "panel.csv")


def test_weighted_fit_names_its_wrong_calls():
    result = check(smf.wls("y ~ x + z", PANEL, weights=PANEL.w).fit())

    assert "`anova_lm(typ=1)` and `OLSInfluence` are wrong for this weighted fit." in result.secondary_note


def test_reset_is_named_only_if_the_response_is_large():
    assert "linear_reset" not in check(PANEL, "y ~ x + z").secondary_note
    assert "`linear_reset`" in check(PANEL, "I(1e6 * y) ~ x + z").secondary_note


def test_every_quantity_of_statsmodels_has_a_call_name():
    names = {id: get_call_name(id) for id in (*linear.CALLS, *mixed.CALLS, *ALIASES)}

    assert names["lm.new_mean_se"] == "`get_prediction`"
    assert names["lm.wald_f_pvalue"] == "`f_test`"
    assert names["lmm.G_se"] == "`bse_re`"


def test_ignored_weights_are_compared_with_the_weighted_fit():
    result = check(smf.ols("y ~ x", PANEL, weights=PANEL.w).fit())

    assert not result.passed
    assert "coefficients are correct" not in str(result)
    assert result.table().estimate["x"] == pytest.approx(np.polyfit(PANEL.x, PANEL.y, 1, w=PANEL.w**0.5)[0])
    assert "wls in place of ols" in result.mend.advice


def test_negative_variances_of_fixed_effects_leave_the_regressors_usable():
    result = check(PANEL, "y ~ x + z + C(id) + C(t)", cluster=["id", "t"])

    assert not result.passed
    assert result.headline.startswith("You can use the estimates and tests of x and z, but")
    assert "indefinite" in str(result)
    assert "singular" not in str(result)


def test_negative_variance_of_a_regressor_makes_the_fit_unusable():
    row, column = np.divmod(np.arange(16), 4)
    signs = (-1.0) ** (row + column)  # the scores of x cancel within every cluster
    data = pd.DataFrame({"row": row, "column": column, "x": np.where(row < 2, 1.0, -1.0), "y": signs})

    assert check(data, "y ~ 0 + x", cluster=["row", "column"]).headline.startswith("Do not use this fit")


@pytest.mark.parametrize("mistyped", ["sf:x=0.1", "se:xx=0.1", "se:x=abc"])
def test_mistyped_claim_does_not_stop_the_others(mistyped):
    result = check(PANEL, "y ~ x", match=[mistyped, "nobs=60"])
    invalid, valid = result.matches

    assert invalid.error
    assert f"{mistyped} was not traced" in str(result)
    assert (valid.error, valid.explanations[0].kind) == (None, "as asked")
    with pytest.raises(InputError):
        check(PANEL, "y ~ x", match=[mistyped, mistyped])


def test_variances_are_found_by_lme4s_labels():
    labels = ["a:block", "block:a", "(Intercept) | a:block", "a:block.(Intercept)", "block", "Residual"]
    claims = [f"variances:{label}=1" for label in labels]

    matches = check(FIXTURES / "mixed/b24.csv", "y ~ C(a) + (1 | block/a)", match=claims).matches

    assert [match.entry for match in matches] == [*["Intercept | block:a"] * 4, "Intercept | block", ""]
    assert matches[-1].quantity == "lmm.sigma2"


@pytest.mark.parametrize(
    ("formula", "is_credited"),
    [
        ("y ~ a * b", False),
        ("y ~ C(a, Treatment(-1)) * C(b, Treatment(-1))", False),
        ("y ~ C(a, Sum) * C(b, Sum)", True),
        ("y ~ a + b", True),
    ],
)
def test_sas_is_credited_only_with_sum_coded_type_3(formula, is_credited):
    data = pd.read_csv(FIXTURES / "claims/type3.csv")
    value = check(smf.ols(formula, data).fit()).reference("lm.anova3_ss")[1]
    base_formula = "y ~ a * b" if "*" in formula else formula

    (match,) = check(data, base_formula, match={"anova1_ss:a": f"{value:.9g}"}).matches
    programs = [user.program for e in match.explanations for reason in e.reasons for user in reason.users]

    assert match.explanations
    assert any(program.startswith(("SAS", "SPSS")) for program in programs) == is_credited
