"""Kenward and Roger's and Satterthwaite's tests: the routes agree, exact cases are exact, and sizes hold."""

import numpy as np
import pytest
from flint import ctx
from numpy.testing import assert_allclose
from scipy import stats

from parity_tests.selftests.reference.support import convert_to_balls, load_table
from reference_impl import MixedFit, design, fit_mixed, hypotheses, inference
from reference_impl.mixed import Term, kenward_roger
from reference_impl.mixed.fast import adjustment, structured
from reference_impl.mixed.small_sample import satterthwaite_f_test

PLOTS = load_table("inference/split_plot")


def build_one_way_design(arms):
    return np.column_stack([np.ones(len(arms)), design.indicators(arms)[:, 1:]])


def fit_crossed_slopes():
    X = np.column_stack([build_one_way_design(PLOTS.variety.to_numpy()), PLOTS.rain])
    return fit_mixed(X, PLOTS["yield"], [Term(PLOTS.block, X[:, [0, 3]]), Term(PLOTS.nitrogen, X[:, :1])])


def summarise_adjustment(adjusted, b):
    L = np.eye(len(b))
    test = kenward_roger.f_test(adjusted, b, L[1:])
    return np.array([*adjusted.adjusted_cov.ravel(), *kenward_roger.contrast_df(adjusted, L), *test], float)


@pytest.mark.parametrize("small_effects", [structured.SMALL_EFFECTS, 0], ids=["nested", "crossed"])
def test_the_sparse_route_equals_the_definitions_on_balls(small_effects, monkeypatch):
    monkeypatch.setattr(structured, "SMALL_EFFECTS", small_effects)
    fit = fit_crossed_slopes()
    with ctx.workprec(200):
        exact = MixedFit(fit.X, convert_to_balls(fit.y), fit.terms, given_ratios=fit.ratios)
        expected = summarise_adjustment(exact.kenward_roger_adjustment, exact.b)

    actual = adjustment.compute_adjustment(fit.fast_model.at_factors(fit.factors))

    assert_allclose(summarise_adjustment(actual, fit.b), expected, rtol=1e-8)


@pytest.mark.parametrize(("group_count", "group_size"), [(5, 3), (7, 3), (9, 4), (6000, 4)])
def test_both_methods_give_the_exact_anova_of_equal_groups(group_count, group_size):
    """The denominators have 2 and 4 degrees of freedom, where the general formula is 0/0, and then more."""
    rng, groups = np.random.default_rng(1), np.arange(group_count).repeat(group_size)
    X, y = (
        build_one_way_design(groups % 3),
        5 * rng.normal(size=group_count)[groups] + rng.normal(size=len(groups)),
    )
    means = y.reshape(group_count, -1).mean(axis=1)
    F, pvalue = stats.f_oneway(*(means[arm::3] for arm in range(3)))
    fit, L = fit_mixed(X, y, [Term(groups, X[:, :1])]), np.eye(3)[1:]

    for test in (satterthwaite_f_test(fit, L), kenward_roger.f_test(fit.kenward_roger_adjustment, fit.b, L)):
        assert_allclose(test, (F, 2, group_count - 3, pvalue), rtol=1e-6)


def test_satterthwaites_f_test_drops_dependent_rows_and_has_no_value_if_not_estimable():
    fit = fit_crossed_slopes()
    aliased = fit_mixed(fit.X[:, [0, 1, 2, 3, 3]], fit.y, fit.terms)

    assert_allclose(
        satterthwaite_f_test(aliased, np.eye(5)[[1, 1]])[:3], (fit.t[1] ** 2, 1, fit.satterthwaite_df[1])
    )
    assert np.isnan(satterthwaite_f_test(aliased, np.eye(5)[[1, 3]]).pvalue)


def test_f_tests_and_tukeys_hold_their_size_where_the_chi_squared_test_does_not():
    rng, trial_count = np.random.default_rng(0), 250
    groups = np.arange(9).repeat([2, 3, 4, 5, 6, 7, 3, 8, 4])
    X, L = build_one_way_design(groups % 3), np.eye(3)[1:]
    differences = hypotheses.pairwise_differences(build_one_way_design(np.arange(3)))
    pvalues = []
    for _ in range(trial_count):
        fit = fit_mixed(
            X, 1.5 * rng.normal(size=9)[groups] + rng.normal(size=len(X)), [Term(groups, X[:, :1])]
        )
        adjusted = fit.kenward_roger_adjustment
        t = differences @ fit.b / np.sqrt((differences @ adjusted.adjusted_cov * differences).sum(axis=1))
        largest = [np.abs(t).argmax()]
        pvalues.append(
            [
                satterthwaite_f_test(fit, L).pvalue,
                kenward_roger.f_test(adjusted, fit.b, L).pvalue,
                *hypotheses.tukey_p(t[largest], kenward_roger.contrast_df(adjusted, differences[largest]), 3),
                inference.chi2_p(inference.wald(L, np.zeros(2), fit.b, fit.cov), 2),
            ]
        )

    *counts, chi2_count = (np.array(pvalues) < 0.05).sum(axis=0)
    fewest, most = stats.binom.interval(0.99, trial_count, 0.05)
    assert fewest <= min(counts) <= max(counts) <= most < chi2_count
