"""Satterthwaite's degrees of freedom against recorded lmerTest, exact identities and simulated coverage."""

import json

import numpy as np
import pandas as pd
import pytest
from flint import arb, ctx
from numpy.testing import assert_allclose
from scipy import stats

from parity_tests.harness.comparison.overrides import get_property
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.selftests.reference.support import (
    R_OPTIMISER_RTOL,
    convert_to_balls,
    load_table,
    stack_columns,
)
from parity_tests.store import FIXTURES
from reference_impl import fit_mixed
from reference_impl.mixed import Term, dense, solver
from reference_impl.mixed.fast import structured
from reference_impl.mixed.small_sample import satterthwaite_df

RECORDED = json.loads((FIXTURES / "mixed" / "lmertest.json").read_text())["tests"]
CROSSED = [name for name in RECORDED if name.startswith(("crossed", "penicillin", "idle"))]
BY_LMERTEST = ("lmm.satterthwaite_df", "lmm.satterthwaite_pvalue", "lmm.satterthwaite_ci")


def load_recorded_model(name):
    """X, y, the terms, and the contrasts that R tested: each coefficient, and their sum."""
    recorded = RECORDED[name]
    frame = load_table(recorded["data"])
    X, y = stack_columns(frame, recorded["fixed"]), frame[recorded["formula"].split()[0]].to_numpy(float)
    terms = [
        Term(pd.factorize(frame[t["factor"]])[0], stack_columns(frame, t["columns"]))
        for t in recorded["terms"]
    ]
    return X, y, terms, np.vstack([np.eye(X.shape[1]), np.ones(X.shape[1])])


def fit_model(X, y, terms, reml=True):
    fit = solver.fit(X, y, terms, reml)
    return fit.model.at_factors(fit.factors)


@pytest.mark.parametrize("name", RECORDED)
def test_fit_has_the_degrees_of_freedom_of_lmertest(name):
    recorded, (X, y, terms, L) = RECORDED[name], load_recorded_model(name)

    at = fit_model(X, y, terms, recorded["reml"])

    assert_allclose(satterthwaite_df(at, L), recorded["df"], rtol=R_OPTIMISER_RTOL)


@pytest.mark.parametrize("name", RECORDED)
def test_dense_formulas_equal_lmertest_at_its_ratios(name):
    recorded, (X, y, terms, L) = RECORDED[name], load_recorded_model(name)

    at = dense.Evaluation(X, y, terms, recorded["ratios"], recorded["reml"])

    assert_allclose(satterthwaite_df(at, L), recorded["df"], rtol=R_OPTIMISER_RTOL)


@pytest.mark.parametrize("name", RECORDED)
def test_the_quantities_are_those_of_lmertest(name):
    recorded, (X, y, terms, _) = RECORDED[name], load_recorded_model(name)
    fit = fit_mixed(X, y, terms, reml=recorded["reml"])

    df, pvalue, ci = (get_property(fit, CATALOGUE[id].getter) for id in BY_LMERTEST)

    assert_allclose(df, recorded["df"][:-1], rtol=R_OPTIMISER_RTOL)
    assert_allclose(
        np.log(pvalue), np.log(recorded["pvalue"][:-1]), rtol=R_OPTIMISER_RTOL, atol=R_OPTIMISER_RTOL
    )
    limits = stats.t.interval(0.95, recorded["df"][:-1], fit.coef, fit.se)
    assert_allclose(np.diff(ci)[:, 0], limits[1] - limits[0], rtol=R_OPTIMISER_RTOL)
    assert_allclose(ci.mean(axis=1), fit.coef)


@pytest.mark.parametrize("name", CROSSED)
def test_sparse_route_equals_lmertest_at_its_ratios(name, monkeypatch):
    monkeypatch.setattr(structured, "SMALL_EFFECTS", 0)
    recorded, (X, y, terms, L) = RECORDED[name], load_recorded_model(name)

    at = structured.Model(X, y, terms, recorded["reml"]).at(recorded["ratios"])

    assert not at.model.small
    assert_allclose(satterthwaite_df(at, L), recorded["df"], rtol=R_OPTIMISER_RTOL)


def test_the_recorded_fits_include_each_kind_of_boundary():
    ranks = {
        (len(ratio), np.linalg.matrix_rank(ratio, 1e-10))
        for fit in RECORDED.values()
        for ratio in fit["ratios"]
    }

    assert {(1, 0), (2, 1), (3, 2)} <= ranks


def test_few_groups_turn_a_significant_z_into_an_insignificant_t():
    X, y, terms, L = load_recorded_model("few_groups-reml")
    at = fit_model(X, y, terms)

    t = at.coef[1] / at.cov[1, 1] ** 0.5

    p = 2 * stats.t.sf(abs(t), satterthwaite_df(at, L)[1])
    assert_allclose(p, RECORDED["few_groups-reml"]["pvalue"][1], rtol=R_OPTIMISER_RTOL)
    assert 2 * stats.norm.sf(abs(t)) < 0.05 < p


@pytest.mark.parametrize("reml", [True, False], ids=["REML", "ML"])
def test_balanced_one_way_has_its_exact_degrees_of_freedom_to_forty_digits(reml):
    m, k = 4, 3
    groups, X = np.arange(m).repeat(k), np.ones((m * k, 1))
    with ctx.workprec(400):
        y = convert_to_balls(np.random.default_rng(0).normal(size=m * k) + 3 * groups)
        means = y.reshape(m, k).sum(axis=1) / k
        between = k * ((means - means.sum() / m) ** 2).sum() / (m - reml)
        within = ((y - means[groups]) ** 2).sum() / (m * k - m)

        for ratio, df in (((between / within - 1) / k, m - reml), (arb(0), m * k - reml)):
            at = dense.Evaluation(X, y, [Term(groups, X)], [np.array([[ratio]])], reml)

            assert abs(satterthwaite_df(at, np.eye(1))[0] - df) < 1e-40


@pytest.mark.parametrize("name", ["u40_slope-reml", "u40_slope-ml"])
def test_balls_agree_with_lmertest_on_the_boundary(name):
    recorded, (X, y, terms, L) = RECORDED[name], load_recorded_model(name)
    with ctx.workprec(256):
        factors = [convert_to_balls(L) for L in solver.fit(X, y, terms, recorded["reml"]).factors]

        df = satterthwaite_df(
            dense.Evaluation(X, convert_to_balls(y), terms, [F @ F.T for F in factors], recorded["reml"]), L
        )

    assert recorded["singular"]
    assert all(entry.rad() < 1e-30 for entry in df)
    assert_allclose(df.astype(float), recorded["df"], rtol=R_OPTIMISER_RTOL)


@pytest.mark.parametrize("name", ["sleepstudy-reml", "u40_slope-reml", "crossed_slopes-ml"])
@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (1, 2000), (1, 1e7)])
def test_units_and_offsets_of_a_random_slope_change_nothing(name, unit, offset):
    X, y, terms, L = load_recorded_model(name)
    moved = [Term(term.groups, term.Z @ [[1, offset], [0, unit]]) for term in terms]

    at = fit_model(X, y, moved, RECORDED[name]["reml"])

    assert_allclose(satterthwaite_df(at, L), RECORDED[name]["df"], rtol=R_OPTIMISER_RTOL)


def test_ratios_at_which_the_likelihood_curves_up_have_no_degrees_of_freedom():
    X, y, terms, L = load_recorded_model("u40-reml")

    assert np.isnan(satterthwaite_df(structured.Model(X, y, terms).at([[[1e4]]]), L)).all()


def test_intervals_cover_the_true_value_where_normal_ones_do_not():
    rng, trials = np.random.default_rng(0), 600
    groups = np.arange(6).repeat([3, 4, 5, 6, 7, 8])
    X = np.column_stack([np.ones(len(groups)), groups % 2])
    t, df = np.zeros((2, trials))
    for i in range(trials):
        at = fit_model(
            X, 1.5 * rng.normal(size=6)[groups] + rng.normal(size=len(X)), [Term(groups, X[:, :1])]
        )
        t[i], df[i] = at.coef[1] / at.cov[1, 1] ** 0.5, satterthwaite_df(at, np.eye(2))[1]

    fewest, most = stats.binom.interval(0.99, trials, 0.05)
    assert fewest <= (abs(t) > stats.t.ppf(0.975, df)).sum() <= most < (abs(t) > stats.norm.ppf(0.975)).sum()
