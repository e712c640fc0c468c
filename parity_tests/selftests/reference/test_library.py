"""`fit_linear` and `fit_mixed`, as a student calls them. The expected values are R's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from parity_tests.harness.subjects.frozen_r import load_recording
from parity_tests.inputs.delimited import ROUND_TRIP_OPTIONS
from parity_tests.store import FIXTURES
from reference_impl import fit_linear, fit_mixed, inference
from reference_impl.mixed import Term, Unfittable

D = pd.read_csv(FIXTURES / "regression_n30.csv", **ROUND_TRIP_OPTIONS).assign(one=1)
X, y, R = D[["one", "x1", "x2"]], D.y, load_recording()["values"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("worked-example", {}),
        ("worked-example-HC3", {"cov_type": "HC3"}),
        ("worked-example-weights", {"weights": D.w}),
        ("worked-example-HAC", {"cov_type": "HAC", "maxlags": 3}),
        ("worked-example-cluster", {"cov_type": "cluster", "clusters": np.repeat(list("abcdef"), 5)}),
    ],
)
def test_every_quantity_is_a_property_with_the_name_of_its_id(name, options):
    asked = {"R": np.eye(3)[1:], "X_new": [[1, 0, 0], [1, 2, 3]], "mean_weights": D.w}
    fit = fit_linear(X, y, **options, **asked, trial_coef=[3, 2, 0.5], trial_scale=36)

    for id, value in R[name].items():
        assert_allclose(getattr(fit, id.removeprefix("lm.")), value, rtol=1e-9, atol=1e-12, err_msg=id)


def test_a_dependent_column_keeps_its_index_as_nan():
    fit = fit_linear(D[["one", "x1", "x1", "x2"]], y)

    for name in ("coef", "se", "pvalue"):
        assert_allclose(
            getattr(fit, name), np.insert(R["worked-example"][f"lm.{name}"], 2, np.nan), rtol=1e-9
        )


@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "cluster", "clusters": np.zeros(30)},
        {"cov_type": "cluster", "clusters": np.column_stack([np.zeros(30), np.arange(30) % 3])},
        {"cov_type": "cluster", "clusters": np.arange(30) // 20, "weights": np.arange(30) < 20},
        {"cov_type": "hac-panel", "clusters": np.zeros(30), "maxlags": 1, "correction": "cluster"},
        {"cov_type": "hac-groupsum", "time": np.zeros(30, int), "maxlags": 1},
    ],
    ids=["one cluster", "in one of two dimensions", "one of positive weight", "one unit", "one period"],
)
def test_nothing_that_depends_on_the_cluster_factor_is_defined_for_a_single_group(options):
    """G/(G − 1) divides by zero. Taken as infinite, it would give t = 0 and a p-value of 1."""
    fit = fit_linear(D[["x1"]], y, use_t=False, **options)

    assert np.isnan([fit.se, fit.t, fit.pvalue]).all()


def test_a_mixed_model_takes_groups_by_any_label():
    d = pd.read_csv(FIXTURES / "mixed/sleepstudy.csv").assign(one=1)
    fit = fit_mixed(
        d[["one", "Days"]], d.Reaction, [Term("no. " + d.Subject.astype(str), d[["one", "Days"]])]
    )

    assert fit.route == "dense"
    for name in ("coef", "se", "sigma2", "loglik", "G"):
        assert_allclose(np.ravel(getattr(fit, name)), np.ravel(R["sleepstudy"][f"lmm.{name}"]), rtol=1e-4)


def test_tests_and_intervals_take_a_degree_of_freedom_for_each_coefficient():
    b, se, df = np.array([1.0, 2, -3]), np.array([1.0, 0.5, 2]), np.array([2.5, 7, 40])

    assert_allclose(inference.two_sided_p(b / se, df), 2 * stats.t.sf(abs(b / se), df))
    assert_allclose(inference.interval(b, se, df, 0.1), np.transpose(stats.t.interval(0.9, df, b, se)))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fit_linear(X, y[1:]), "y must have the shape 30"),
        (lambda: fit_linear(D.x1, y), "X must have the shape any × any"),
        (lambda: fit_linear(X, y.mask(y > 5)), "y has missing"),
        (lambda: fit_linear(X, y, weights=-D.w), "weights must be >= 0"),
        (lambda: fit_linear(X, y, sigma=-np.eye(30)), "positive definite"),
        (lambda: fit_linear(X, y, cov_type="hc3"), "not 'hc3'"),
        (lambda: fit_linear(X, y, cov_type="cluster"), "needs clusters"),
        (lambda: fit_linear(X, y, clusters=np.arange(30) % 3), "takes no clusters"),
        (lambda: fit_linear(X, y, alpha=5), "between 0 and 1"),
        (lambda: fit_linear(X, y).wald, "needs the argument R"),
    ],
)
def test_input_that_makes_no_model_is_rejected(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_mixed_model_without_a_maximum_is_rejected_by_fit_mixed():
    with pytest.raises(Unfittable, match="one row per group"):
        fit_mixed(X, y, [Term(np.arange(30), np.ones((30, 1)))])
