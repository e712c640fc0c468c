"""Each property of a fit is right for its model, raises ValueError, or is NaN, as docs/reference.md says."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parity_tests.store import FIXTURES
from reference_impl import covariances, fit_linear, fit_mixed, submodels
from reference_impl.mixed import Term

DATA = pd.read_csv(FIXTURES / "regression_n30.csv")
SLEEP = pd.read_csv(FIXTURES / "mixed/sleepstudy.csv").assign(one=1)
X, y, w = np.column_stack([np.ones(30), DATA.x1, DATA.x2, DATA.x1**2]), DATA.y.to_numpy(), DATA.w.to_numpy()
AR1 = 0.5 ** np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
COLLINEAR = np.insert(X, 3, X[:, 1] + X[:, 2], axis=1)
SUBJECT = Term(SLEEP.Subject, SLEEP[["one"]])


def fit_sleep(*terms, **options):
    return fit_mixed(SLEEP[["one", "Days"]], SLEEP.Reaction, terms, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [  # car::vif of lm(weights = w), and of nlme::gls(correlation = corAR1(0.5, fixed = TRUE))
        ({"weights": w}, [4.88906954435480, 1.06456920648893, 4.88269557146844]),
        ({"weights": 100 * w}, [4.88906954435480, 1.06456920648893, 4.88269557146844]),
        ({"sigma": 1 / w}, [4.88906954435480, 1.06456920648893, 4.88269557146844]),
        ({"sigma": AR1}, [4.07045876571069, 1.10115766397557, 4.05207368078410]),
    ],
)
def test_vif_matches_car(options, expected):
    assert_allclose(fit_linear(X, y, **options).vif, expected, rtol=1e-11)


def test_weighted_press_matches_r():
    """The expected value is sum(rstandard(m, type = "predictive")^2)."""
    assert_allclose(fit_linear(X, y, weights=w).press, 542.434807383666, rtol=1e-11)


def test_gls_posterior_mean_solves_the_penalized_normal_equations():
    precision = np.linalg.inv(AR1)
    b = fit_linear(X, y, sigma=AR1).posterior_mean

    assert_allclose((X.T @ precision @ X + np.eye(4)) @ b, X.T @ precision @ y)


def test_term_that_adds_no_rank_has_no_f_ratio():
    """R's drop1 gives 3.7608 for the last term, and no F ratio for the three dependent ones."""
    assert_allclose(fit_linear(COLLINEAR, y).anova2_f, [np.nan, np.nan, np.nan, 3.7608], rtol=2e-5)


@pytest.mark.parametrize(
    "name",
    [
        *("coef", "se", "pvalue", "r2", "r2_adj", "f", "loglik", "bic", "vif", "press", "posterior_mean"),
        *("anova1_f", "anova2_f", "nested_lr", "durbin_watson", "omnibus", "condition_number"),
    ],
)
def test_zero_weight_is_equivalent_to_deleting_the_row(name):
    used = np.arange(30) % 5 > 0
    actual, expected = fit_linear(X, y, weights=w * used), fit_linear(X[used], y[used], weights=w[used])

    assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-9)


@pytest.mark.parametrize(
    ("cov_type", "correction"),
    [
        (kind.name, correction)
        for kind in covariances.TYPES.values()
        if kind.grouped and kind is not covariances.PANEL
        for correction in (None, *kind.corrections[1:])
    ],
)
@pytest.mark.parametrize("labels", [np.zeros(30), np.arange(30) // 20], ids=["one", "one of positive weight"])
def test_single_cluster_gives_nan_under_every_correction(cov_type, correction, labels):
    layout = {"time": labels, "maxlags": 1} if cov_type == "hac-groupsum" else {"clusters": labels}
    fit = fit_linear(
        X, y, weights=labels == 0, cov_type=cov_type, correction=correction, use_t=False, **layout
    )

    assert np.isnan([*fit.se, *fit.pvalue, *fit.mean_se, fit.f]).all()


def test_single_cluster_in_one_of_two_dimensions_gives_nan():
    clusters = np.column_stack([np.arange(30) % 5, np.zeros(30)])

    assert np.isnan(fit_linear(X, y, cov_type="cluster", clusters=clusters, correction="none").cov).all()


@pytest.mark.parametrize(
    ("changes", "names", "requirement"),
    [
        ({"weights": w}, "resid_var resid_cov density likelihood", "a fit without weights"),
        ({"sigma": AR1}, "student student_external press press_resid cooks_d dffits dfbetas", "independent"),
        ({"X": X[:5], "y": y[:5]}, "student_external dffits dfbetas", "df_resid >= 2"),
        ({"X": X[:, 1:]}, "vif", "a constant column"),
        (
            {"X": COLLINEAR},
            "vif anova1_robust_f anova2_robust_f anova3_robust_pvalue",
            "X of full column rank",
        ),
        ({"X": COLLINEAR[:, :4]}, "nested_f nested_lr_pvalue", "a last term"),
        ({"cov_type": "HC3"}, "anova1_f anova2_pvalue anova3_f nested_f nested_lr", "a classical cov_type"),
        ({"X": X[:, :1]}, "f f_pvalue ms_model", "df_model >= 1"),
        ({"y": np.full(30, 0.1)}, "r2 r2_adj", "a total sum of squares"),
        ({"R": [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0.1, 0.3, 0]]}, "wald wald_f_pvalue", "linearly independent"),
        (
            {"X": np.column_stack([X, np.arange(30) == 0]), "weights": np.arange(30) > 0},
            "average average_se",
            "an estimable fitted value",
        ),
        (
            {
                "terms": [
                    submodels.Term([0], set()),
                    submodels.Term([3], {"b"}),
                    submodels.Term([1, 2], {"a"}),
                ]
            },
            "anova1_robust_f",
            "terms in the order",
        ),
    ],
)
def test_inapplicable_linear_property_raises(changes, names, requirement):
    fit = fit_linear(**{"X": X, "y": y} | changes)

    for name in names.split():
        with pytest.raises(ValueError, match=f"^{name} requires {requirement}"):
            getattr(fit, name)


def test_wald_statistic_is_independent_of_the_units_of_x():
    R, units = np.array([[0, 1, 1, 0], [0, 1, -1, 0]]), np.array([1, 1e9, 1e-9, 1])

    assert_allclose(fit_linear(X * units, y, R=R * units).wald, fit_linear(X, y, R=R).wald)


def test_icc_matches_lme4():
    assert_allclose(fit_sleep(SUBJECT).icc, 0.589308917113987, rtol=1e-5)


@pytest.mark.parametrize(
    "terms",
    [
        [SUBJECT, Term(SLEEP.Days, SLEEP[["one"]])],
        [Term(SLEEP.Subject, SLEEP[["one", "Days"]])],
        [Term(SLEEP.Subject, SLEEP[["Days"]])],
    ],
    ids=["two terms", "intercept and slope", "slope"],
)
def test_icc_requires_a_single_random_intercept(terms):
    with pytest.raises(ValueError, match="icc requires a single random term"):
        _ = fit_sleep(*terms).icc


def test_group_sizes_raises_if_the_order_of_the_terms_would_decide_it():
    unbalanced = Term(np.minimum(np.arange(180) % 20, 17), SLEEP[["one"]])

    with pytest.raises(ValueError, match="group_sizes requires"):
        _ = fit_sleep(SUBJECT, unbalanced).group_sizes
    assert_allclose(fit_sleep(SUBJECT, Term(SLEEP.Subject, SLEEP[["Days"]])).group_sizes, [18, 10, 10, 10])


def test_mixed_wald_requires_independent_rows():
    with pytest.raises(ValueError, match="wald requires linearly independent rows"):
        _ = fit_sleep(SUBJECT, R=[[0.1, 0.7], [0.3, 2.1]]).wald


def test_singular_fit_has_only_the_standard_errors_that_take_the_variances_as_known():
    """The group means are equal, so the variance is 0 and the fit is that of least squares."""
    response, ones = np.tile([1.0, 2, 6], 4), np.ones((12, 1))
    fit = fit_mixed(ones, response, [Term(np.arange(12) // 3, ones)])

    assert_allclose(fit.se, response.std(ddof=1) / np.sqrt(12))
    for name in ("G_se", "se_joint", "pvalue", "ci"):
        with pytest.raises(ValueError, match=f"^{name} requires"):
            getattr(fit, name)
