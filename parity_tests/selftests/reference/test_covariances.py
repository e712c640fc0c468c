"""The cluster and panel covariances against their definitions, identities and simulated coverage."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

from parity_tests.harness.cases import fixtures
from parity_tests.harness.comparison import oracle
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.store import FIXTURES
from reference_impl import fit_linear

D = pd.read_csv(FIXTURES / "panel.csv")
X, Y, UNITS, TIME = np.column_stack([np.ones(len(D)), D.x, D.z]), D.y.to_numpy(), D.id.to_numpy(), D.t
ROWS = np.arange(len(D))


def compute_cov(cov_type, **options):
    return fit_linear(X, Y, cov_type=cov_type, **options).cov


def assert_same(a, b):
    np.testing.assert_allclose(a, b, rtol=1e-11)


def test_clusters_of_one_row_give_hc2_and_hc3():
    assert_same(compute_cov("CR2", clusters=ROWS), compute_cov("HC2"))
    assert_same(compute_cov("cluster-crv3", clusters=ROWS, correction="none"), compute_cov("HC3"))


def test_cr2_gives_the_mean_of_equal_clusters_its_exact_t_test():
    fit = fit_linear(np.ones((60, 1)), Y, cov_type="CR2", clusters=ROWS % 6)
    means = Y.reshape(10, 6).mean(axis=0)

    assert_same(fit.df, [5])
    assert_same(fit.se, [means.std(ddof=1) / np.sqrt(6)])


def test_cr2_is_unbiased_for_equal_independent_errors():
    """A quadratic form's expectation is its sum over the unit vectors."""
    expected = sum(fit_linear(X, y, cov_type="CR2", clusters=UNITS).cov for y in np.eye(len(Y)))

    assert_same(expected, linalg.inv(X.T @ X))


def test_cr2_intervals_cover_with_few_treated_clusters_where_the_usual_ones_do_not():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(10), [2, 3, 12, 4, 4, 5, 5, 6, 8, 10])
    design = np.column_stack([np.ones(len(groups)), groups < 3])
    samples = rng.normal(size=(1000, len(groups))) + 0.3 * rng.normal(size=(1000, 10))[:, groups]

    def simulate_coverage(cov_type):
        return np.mean(
            [fit_linear(design, y, cov_type=cov_type, clusters=groups).pvalue[1] > 0.05 for y in samples]
        )

    assert 0.93 < simulate_coverage("CR2") < 0.99  # a simulation error of 0.007
    assert simulate_coverage("cluster") < 0.9


def test_the_jackknife_is_the_spread_of_the_refits():
    refits = np.array([linalg.lstsq(X[g != UNITS], Y[g != UNITS])[0] for g in range(9)])

    assert_same(compute_cov("cluster-jk", clusters=UNITS), 8 * np.cov(refits.T, bias=True))


def test_a_panel_of_one_unit_is_one_series():
    series = compute_cov("HAC", maxlags=3)

    assert_same(compute_cov("hac-panel", clusters=0 * ROWS, maxlags=3, correction="none"), series)
    assert_same(compute_cov("hac-groupsum", time=1990 + ROWS, maxlags=3, correction="none"), series)


def test_panels_reduce_to_clusters():
    every_lag = compute_cov("hac-panel", clusters=UNITS, maxlags=99, kernel="uniform", correction="cluster")

    assert_same(every_lag, compute_cov("cluster", clusters=UNITS))
    assert_same(compute_cov("hac-groupsum", time=TIME, maxlags=0), compute_cov("cluster", clusters=TIME))


def test_driscoll_kraay_weighs_each_pair_of_rows_by_their_distance_in_time():
    fit = fit_linear(X, Y, cov_type="hac-groupsum", time=TIME, maxlags=2, correction="none")
    u = linalg.pinv(X) * fit.resid
    kernel = np.maximum(1 - np.abs(np.subtract.outer(*[TIME.to_numpy()] * 2)) / 3, 0)

    assert 5 not in set(TIME)
    assert_same(fit.cov, u @ kernel @ u.T)


@pytest.mark.parametrize(
    "name",
    [
        "panel-CR2",
        "panel-CR2-dummies",
        "panel-crv3",
        "panel-jackknife",
        "panel-units",
        "panel-periods-uniform",
    ],
)
def test_covariance_matches_the_oracle(name):
    reference, quantity = make_reference(fixtures.load_fixture(name)), CATALOGUE["lm.ci"]

    assert_same(oracle.compute_exact_value(quantity, reference), reference.get_value(quantity))


@pytest.mark.parametrize(
    ("cov_type", "options", "words"),
    [
        ("CR2", {"clusters": D[["id", "t"]]}, "one label"),
        ("CR2", {"clusters": UNITS, "df_correction": False}, "no df_correction"),
        ("HC1", {"kernel": "uniform"}, "no kernel"),
        ("HAC", {"maxlags": 1, "correction": "cluster"}, "no correction"),
        ("hac-panel", {"maxlags": 1}, "needs clusters"),
        ("hac-panel", {"maxlags": 1, "clusters": UNITS, "time": TIME}, "takes no time"),
        ("hac-groupsum", {"maxlags": 1, "time": TIME / 2}, "whole numbers"),
        ("hac-groupsum", {"maxlags": "auto", "time": TIME}, "as a number"),
    ],
)
def test_options_that_make_no_covariance_are_rejected(cov_type, options, words):
    with pytest.raises(ValueError, match=words):
        compute_cov(cov_type, **options)
