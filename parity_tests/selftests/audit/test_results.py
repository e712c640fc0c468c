"""Results objects with various options: each is checked, and a note names what is excluded."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.regression.mixed_linear_model import MixedLMParams

from parity_tests import Verdict, check
from parity_tests.store import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore")

PANEL = pd.read_csv(FIXTURES / "panel.csv")
X = sm.add_constant(PANEL[["x", "z"]])
YEARS = pd.read_csv(FIXTURES / "faults/panel-years.csv")
SLEEP = pd.read_csv(FIXTURES / "mixed/sleepstudy.csv")
PASTES = pd.read_csv(FIXTURES / "mixed/pastes.csv").astype({"sample": "category"})


def fit_robust(cov_type, data=PANEL, **keywords):
    return smf.ols("y ~ x", data).fit(cov_type=cov_type, cov_kwds=keywords)


def fit_sleepstudy(free=None, data=SLEEP, **options):
    pattern = None if free is None else MixedLMParams.from_components(np.ones(2), np.array(free, float))
    model = smf.mixedlm("Reaction ~ Days", data, groups="Subject", **{"re_formula": "~Days"} | options)
    return model.fit(free=pattern)


def fit_pastes(re_formula="1", **options):
    components = {"s": "0 + C(sample)"}
    model = smf.mixedlm(
        "strength ~ 1", PASTES, groups="batch", re_formula=re_formula, vc_formula=components, **options
    )
    return model.fit()


FIVE_YEAR_PERIODS = SLEEP.assign(x=SLEEP.Days, y=SLEEP.Reaction, year=1950 + 5 * SLEEP.Days)
LATE = SLEEP.assign(late=1.0 * (SLEEP.Days > 4) * (SLEEP.Subject != SLEEP.Subject[0]))
CORRECT_FITS = {
    "no factor": (
        lambda: fit_robust("cluster", groups=PANEL.id, use_correction=False, df_correction=False),
        "",
    ),
    "automatic lags": (lambda: fit_robust("HAC", maxlags=None, kernel="uniform", use_correction=True), ""),
    "own kernel": (lambda: fit_robust("HAC", maxlags=2, kernel=lambda L: np.ones(L + 1)), ""),
    "panel": (lambda: fit_robust("hac-panel", groups=PANEL.id, maxlags=2, use_correction="cluster"), ""),
    "panel by time": (lambda: fit_robust("hac-panel", time=PANEL.t, maxlags=2), "there are 9"),
    "true for a name": (
        lambda: fit_robust("hac-panel", groups=PANEL.id, maxlags=2, use_correction=True),
        "no correction",
    ),
    "periods": (lambda: fit_robust("hac-groupsum", time=PANEL.t.to_numpy(), maxlags=2), ""),
    "every fifth year": (
        lambda: fit_robust(
            "hac-groupsum", FIVE_YEAR_PERIODS, time=FIVE_YEAR_PERIODS.year.to_numpy(), maxlags=2
        ),
        "consecutive periods",
    ),
    "GLSAR": (lambda: sm.GLSAR(PANEL.y, X, rho=2).iterative_fit(), "final rho"),
    "hasconst": (lambda: sm.OLS(PANEL.y, X, hasconst=False).fit(), "hasconst=False"),
    "saturated": (lambda: sm.OLS(PANEL.y[:3], X[:3]).fit(), "saturated"),
    "numbered columns": (lambda: sm.OLS(PANEL.y, pd.DataFrame(X.to_numpy())).fit(), ""),
    "uncorrelated": (lambda: fit_sleepstudy(np.eye(2)), "uncorrelated"),
    "fixed variance": (lambda: fit_sleepstudy([[1, 0], [0, 0]]), "at its own variances"),
    "0/1 slope": (lambda: fit_sleepstudy(data=LATE, re_formula="1", vc_formula={"v": "0 + late"}), ""),
    "shared variance": (
        lambda: fit_sleepstudy(data=LATE, re_formula="1", vc_formula={"v": "0 + late + Days"}),
        "overlap",
    ),
    "unused levels": (fit_pastes, ""),
    "components only": (lambda: fit_pastes(re_formula="0"), "no random effect"),
}


def get_verdicts(result):
    return {outcome.quantity: outcome.verdict for outcome in result.outcomes}


def test_glsar_is_named_in_the_model_description():
    assert check(CORRECT_FITS["GLSAR"][0]()).model[1].startswith("by GLSAR;")


@pytest.mark.parametrize("name", CORRECT_FITS)
def test_correct_fit_passes_with_a_note_on_exclusions(name):
    make_fit, expected_note = CORRECT_FITS[name]
    result = check(make_fit())

    assert result.passed
    assert not [outcome for outcome in result.outcomes if outcome.failed]
    assert expected_note in " ".join(result.origin.notes)
    assert bool(expected_note) == bool(result.origin.notes)
    assert set(result.origin.notes) <= set(result.notes)


@pytest.mark.parametrize("name", CORRECT_FITS)
def test_same_fit_with_wrong_coefficients_fails(name):
    results = CORRECT_FITS[name][0]()
    inner = results._results
    inner.params *= 1.01
    inner.fe_params = inner.params[: results.model.exog.shape[1]]

    assert not check(results).passed


def test_optimum_is_checked_for_uncorrelated_effects_but_not_fixed_variances():
    assert get_verdicts(check(fit_sleepstudy(np.eye(2))))["lmm.optimum"] is Verdict.AGREES
    assert "lmm.optimum" not in get_verdicts(check(fit_sleepstudy([[1, 0], [0, 0]])))


@pytest.mark.parametrize(
    ("make_fit", "defect"),
    [
        (lambda: fit_robust("hac-groupsum", YEARS, time=YEARS.year.to_numpy(), maxlags=2), "groupsum-years"),
        (lambda: fit_robust("hac-panel", groups=np.roll(PANEL.id, 2), maxlags=1), "panel-unstacked"),
    ],
)
def test_panel_that_statsmodels_misreads_fails(make_fit, defect):
    result = check(make_fit())

    assert not result.passed
    assert next(o.defects for o in result.outcomes if o.quantity == "lm.se") == (defect,)


def test_sparse_components_agree_except_for_calls_that_raise():
    outcomes = {outcome.quantity: outcome for outcome in check(fit_pastes(use_sparse=True)).outcomes}

    assert outcomes["lmm.optimum"].verdict is outcomes["lmm.blups"].verdict is Verdict.AGREES
    assert outcomes["lmm.fitted"].defects == ("sparse-components",)
    assert not any(outcome.failed for outcome in outcomes.values())


def test_offset_that_the_fit_ignores_fails():
    result = check(sm.OLS(PANEL.y, X, offset=PANEL.w).fit())

    assert not result.passed
    assert "offset" in result.notes[0]
