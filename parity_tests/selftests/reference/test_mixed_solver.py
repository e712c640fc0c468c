"""Mixed-model fits against recorded lme4 and nlme, known right values and invariances."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parity_tests.selftests.reference.support import (
    R_OPTIMISER_RTOL,
    load_table,
    stack_columns,
)
from parity_tests.store import FIXTURES
from reference_impl.mixed import Term, Unfittable, dense, solver, summaries, symmetry
from reference_impl.mixed.fast import crossed, structured

RECORDED = json.loads((FIXTURES / "mixed" / "r_results.json").read_text())
ROUNDING = 1e-10  # between two implementations at the same ratios


def load_recorded_model(name):
    recorded = RECORDED["lmer"][name]
    frame = load_table(recorded["data"])
    terms = [
        Term(np.array(term["groups"]), stack_columns(frame, term["columns"])) for term in recorded["terms"]
    ]
    return np.array(recorded["X"], float), frame[recorded["formula"].split()[0]].to_numpy(float), terms


def assert_close(actual, expected, tolerance):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def evaluate_structured(X, y, terms, ratios, reml):
    return structured.Model(X, y, terms, reml).at(ratios)


@pytest.mark.parametrize("evaluate", [dense.Evaluation, evaluate_structured], ids=["dense", "structured"])
@pytest.mark.parametrize("name", RECORDED["lmer"])
def test_formulas_equal_lme4_at_its_ratios(name, evaluate):
    recorded, (X, y, terms) = RECORDED["lmer"][name], load_recorded_model(name)

    at = evaluate(X, y, terms, recorded["ratios"], recorded["reml"])

    for actual, key in ((at.loglik, "logLik"), (at.coef, "coef"), (at.cov, "vcov"), (at.sigma2, "sigma2")):
        assert_close(actual, recorded[key], ROUNDING)
    for b, C, term in zip(at.blups, at.blup_covs, recorded["terms"], strict=True):
        assert_close(b, term["ranef"], ROUNDING)
        assert_close(C, term["condVar"], ROUNDING)
    assert_close(summaries.conditional_fitted(X, at.coef, terms, at.blups), recorded["fitted"], ROUNDING)
    for away in recorded["away"]:
        assert_close(
            -2 * evaluate(X, y, terms, away["ratios"], recorded["reml"]).loglik, away["deviance"], ROUNDING
        )


@pytest.mark.parametrize("name", RECORDED["lmer"])
def test_fit_equals_lme4(name):
    recorded = RECORDED["lmer"][name]

    fit = solver.fit(*load_recorded_model(name), recorded["reml"])

    assert_close(fit.loglik, recorded["logLik"], ROUNDING)
    assert fit.singular == recorded["singular"]
    for actual, key in ((fit.coef, "coef"), (fit.cov, "vcov"), (fit.sigma2, "sigma2")):
        assert_close(actual, recorded[key], R_OPTIMISER_RTOL)
    for actual, expected in zip(fit.ratios, recorded["ratios"], strict=True):
        assert_close(actual, expected, R_OPTIMISER_RTOL)  # exactly, where lme4 has zero


def test_sparse_route_fits_as_lme4_does(monkeypatch):
    monkeypatch.setattr(structured, "SMALL_EFFECTS", 0)

    for name in ("penicillin-reml", "penicillin-ml"):
        fit = solver.fit(*load_recorded_model(name), RECORDED["lmer"][name]["reml"])

        assert not fit.model.small
        assert_close(fit.loglik, RECORDED["lmer"][name]["logLik"], ROUNDING)
        assert_close(fit.ratios, RECORDED["lmer"][name]["ratios"], R_OPTIMISER_RTOL)


def test_balanced_blocks_give_the_analysis_of_variance_estimates():
    X, y, terms = load_recorded_model("b24-reml")
    cells = y.reshape(6, 2, 2).mean(axis=2)
    error = y.reshape(12, 2).var(axis=1, ddof=1).mean()
    interaction, blocks = (cells[:, 0] - cells[:, 1]).var(ddof=1), 4 * cells.mean(axis=1).var(ddof=1)

    fit = solver.fit(X, y, terms)

    assert_close(
        np.ravel(fit.ratios) * fit.sigma2, [(interaction - error) / 2, (blocks - interaction) / 4], ROUNDING
    )


def fit_fault_input(name, fixed, random):
    frame = load_table(f"faults/{name}")
    term = Term(pd.factorize(frame["g"])[0], stack_columns(frame, ["(Intercept)", *random]))
    return solver.fit(stack_columns(frame, ["(Intercept)", *fixed]), frame["y"].to_numpy(float), [term])


@pytest.mark.parametrize(
    ("name", "slopes", "loglik"),
    [
        ("mixed-gradient-sign", [], -103.44310353351831),
        ("mixed-lbfgs-zero", [], -33.555770743958),
        ("mixed-local-optimum", ["x"], -44.80117992844828),
    ],
)
def test_optimum_that_a_package_misses(name, slopes, loglik):
    assert_close(fit_fault_input(name, ["x"], slopes).loglik, loglik, ROUNDING)


def test_intercept_that_a_package_zeroes():
    assert_close(fit_fault_input("mixed-lbfgs-zero", ["x"], []).coef[0], 9.96026599118656, R_OPTIMISER_RTOL)


def compute_variance_se(fit):
    at = fit.model.at(fit.ratios)
    return summaries.variance_se(at.ratios, at.sigma2, at.sigma2_gradient, at.hessian, at.df)


def test_standard_error_of_a_variance():
    assert_close(
        compute_variance_se(fit_fault_input("mixed-variance-se", [], [])), 174.634923233487, ROUNDING
    )
    assert compute_variance_se(solver.fit(*load_recorded_model("u40-reml"))).round(4) == 2.3404


@pytest.mark.parametrize("name", RECORDED["gls"])
def test_compound_symmetry_equals_nlme(name):
    recorded = RECORDED["gls"][name]
    frame, (response, _, predictor) = load_table(recorded["data"]), recorded["formula"].split()
    X = stack_columns(frame, ["(Intercept)"] + [predictor] * (predictor != "1"))

    fit = symmetry.fit(
        X, frame[response].to_numpy(), pd.factorize(frame[recorded["group"]])[0], recorded["reml"]
    )

    assert_close(fit.loglik, recorded["logLik"], ROUNDING)
    assert_close(
        summaries.intraclass_correlation(fit.covariance, fit.sigma2),
        recorded["correlation"],
        R_OPTIMISER_RTOL,
    )
    assert_close(fit.covariance + fit.sigma2, recorded["variance"], R_OPTIMISER_RTOL)
    assert_close(fit.coef, recorded["coef"], R_OPTIMISER_RTOL)
    assert_close(
        fit.cov * (1 if recorded["reml"] else len(X) / (len(X) - X.shape[1])),
        recorded["vcov"],
        R_OPTIMISER_RTOL,
    )


def test_compound_symmetry_rejects_what_has_no_estimate():
    X, y, (term,) = load_recorded_model("grouped_n10-ml")
    for groups, reml, message in [
        (0 * term.groups, True, "not identified"),
        (np.arange(10), True, "not identified"),
        (term.groups, False, "no local maximum"),
    ]:
        with pytest.raises(Unfittable, match=message):
            symmetry.fit(X, y, groups, reml)
    with pytest.raises(Unfittable, match="confounded"):
        symmetry.fit(np.column_stack([X, term.groups]), y, term.groups)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (1, 2.0**20), (1e-3, 2000)])
def test_fit_ignores_units_offsets_row_order_and_labels(unit, offset):
    X, y, (term,) = load_recorded_model("sleepstudy-ml")
    change, rows = np.array([[1, offset * unit], [0, unit]]), np.random.default_rng(0).permutation(len(y))
    moved = (X @ change)[rows]

    before = solver.fit(X, y, [term], reml=False)
    after = solver.fit(moved, (y[rows] + offset) / unit, [Term(17 - term.groups[rows], moved)], reml=False)

    assert_close(after.loglik - len(y) * np.log(unit), before.loglik, ROUNDING)
    assert_close(after.ratios[0][1, 1] * unit**2, before.ratios[0][1, 1], 1e-8)


def generate_model(seed, size):
    """Few unbalanced groups, with nested and crossed terms, and effects of the given size and of rank one."""
    rng, n = np.random.default_rng(seed), 48
    g = np.append(np.arange(6), rng.choice(6, n - 6, p=rng.dirichlet(np.ones(6))))
    h = np.unique(2 * g + rng.integers(2, size=n), return_inverse=True)[1]
    X = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    terms = [
        [Term(g, X[:, :2])],
        [Term(g, X)],
        [Term(g, X[:, :2]), Term(h, X[:, :1])],
        [Term(g, X[:, :2]), Term(np.arange(n) % 4, X[:, :1])],
    ][seed % 4]
    return X, rng.normal(size=n) + size * rng.normal(size=6)[g] * (1 - X[:, 1]), terms


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("seed", range(8))
def test_fit_meets_the_conditions_for_a_maximum_on_the_cone(seed, size):
    X, y, terms = generate_model(seed, size)

    fit = solver.fit(X, y, terms, reml=seed < 4)

    at = dense.Evaluation(X, y, terms, fit.ratios, reml=seed < 4)
    assert_close(fit.loglik, at.loglik, ROUNDING)
    for S, ratio in zip(at.score, fit.ratios, strict=True):
        assert np.linalg.eigvalsh(S).max() < 1e-7  # no variance can be added with gain
        assert abs(S @ ratio).max() < 1e-7  # and none that is there can be changed
    assert fit.singular == any(np.linalg.matrix_rank(ratio) < len(ratio) for ratio in fit.ratios)


@pytest.mark.parametrize("seed", range(4))
def test_huge_effects_of_rank_one_are_fitted_at_least_as_well_as_by_the_true_ratios(seed):
    X, y, terms = generate_model(seed, size=1e5)
    direction = np.array([1e5, -1e5, 0][: terms[0].k])

    fit = solver.fit(X, y, terms)

    expected = fit.model.at([np.outer(direction, direction), np.zeros((1, 1))][: len(terms)])
    assert fit.loglik > expected.loglik


def test_the_higher_of_two_local_maxima_is_found():
    """Two large groups agree, so small variances fit. A lone row lies far off, so large ones do too."""
    groups, X = np.repeat([0, 1, 2], [20, 20, 1]), np.ones((41, 1))
    for outlier, winner in ((3.6, 0), (3.8, 1)):
        y = np.append(np.tile([-1.0, 1.0], 20), outlier)
        grid = np.append(0, np.geomspace(1e-3, 1e3, 60))
        logliks = np.array([dense.Evaluation(X, y, [Term(groups, X)], [[[r]]], False).loglik for r in grid])
        maxima = logliks[
            (logliks > np.append(-np.inf, logliks[:-1])) & (logliks > np.append(logliks[1:], -np.inf))
        ]

        fit = solver.fit(X, y, [Term(groups, X)], reml=False)

        assert (len(maxima), maxima.argmax()) == (2, winner)
        assert fit.loglik > maxima.max() - ROUNDING


@pytest.mark.parametrize("seed", range(4))
def test_uncorrelated_terms_fit_no_worse_than_either_alone(seed):
    """Far from x = 0 an intercept and a slope explain the same variation, and each may have a maximum."""
    X, y, (term,) = generate_model(4 * seed, size=30)
    terms = [Term(term.groups, X[:, :1]), Term(term.groups, X[:, 1:2] + 3)]

    both = solver.fit(X, y, terms)

    assert both.loglik > max(solver.fit(X, y, [alone]).loglik for alone in terms) - ROUNDING


def test_sparse_route_reaches_a_singular_optimum_with_slopes(monkeypatch):
    X, y, terms = generate_model(3, size=1)
    by_rows = solver.fit(X, y, terms)
    monkeypatch.setattr(structured, "SMALL_EFFECTS", 0)

    by_cross_products = solver.fit(X, y, terms)

    assert by_rows.singular and by_cross_products.singular
    assert_close(by_cross_products.loglik, by_rows.loglik, ROUNDING)


@pytest.mark.parametrize("size", [0, 1, 1e3, 1e6])
@pytest.mark.parametrize("seed", [3, 7, 11, 15])
def test_search_on_cross_products_finds_as_high_a_maximum(seed, size, monkeypatch):
    X, y, terms = generate_model(seed, size)
    unaided = solver.fit(X, y, terms)
    monkeypatch.setattr(structured, "FEW_EFFECTS", 0)

    scouted = solver.fit(X, y, terms)

    assert scouted.model.rough is not None
    assert_close(scouted.loglik, unaided.loglik, ROUNDING)


def list_unfittable_models():
    rng, n = np.random.default_rng(0), 24
    g, c, ones, x, y = (
        np.arange(n) // 4,
        np.arange(n) % 4,
        np.ones((n, 1)),
        rng.normal(size=n),
        rng.normal(size=n),
    )
    X = np.column_stack([ones, x])
    return {
        "one row per cell": (
            X,
            y,
            [Term(g, ones), Term(np.arange(n), ones)],
            "cannot be distinguished from the residual",
        ),
        "repeated term": (X, y, [Term(g, ones), Term(5 - g, 2 * ones)], "repeats another"),
        "repeated intercept": (X, y, [Term(g, X), Term(g, ones)], "repeats another"),
        "fixed groups": (np.eye(6)[g], y, [Term(g, ones), Term(c, ones)], "confounded"),
        "two-valued slope between groups": (
            X,
            y,
            [Term(g, np.column_stack([ones, g % 2]))],
            "not identified",
        ),
        "one group": (X, y, [Term(0 * g, ones)], "only one group"),
        "collinear covariates": (X, y, [Term(g, np.column_stack([X, 1 - x]))], "collinear"),
        "zero covariate": (X, y, [Term(g, 0 * ones)], "collinear"),
        "constant response": (X, 0 * y + 7, [Term(g, ones)], "no maximum"),
        "perfect fixed part": (X, 1 + 2 * x, [Term(g, ones)], "no maximum"),
        "perfect random part": (X, x + y[g], [Term(g, ones)], "no maximum"),
        "perfect crossed parts, far from zero": (
            X,
            1e8 + y[g] + x[c],
            [Term(g, ones), Term(c, ones)],
            "no maximum",
        ),
        "more coefficients than rows": (np.eye(n), y, [Term(g, ones)], "no maximum"),
        "missing value": (X, np.append(y[1:], np.nan), [Term(g, ones)], "finite"),
        "no term": (X, y, [], "at least one"),
    }


@pytest.mark.parametrize("small_effects", [0, structured.SMALL_EFFECTS])
@pytest.mark.parametrize("name", list_unfittable_models())
def test_unfittable_model_is_rejected_with_its_cause(name, small_effects, monkeypatch):
    monkeypatch.setattr(structured, "SMALL_EFFECTS", small_effects)
    *model, message = list_unfittable_models()[name]

    with pytest.raises(Unfittable, match=message):
        solver.fit(*model)


def test_too_many_crossed_levels_are_rejected():
    m = crossed.MAX_EFFECTS + 1
    rows, ones = np.arange(3 * m), np.ones((3 * m, 1))

    with pytest.raises(Unfittable, match=f"not {m}"):
        solver.fit(ones, np.sin(rows), [Term(rows // 3, ones), Term(np.roll(rows // 3, 1), ones)])
