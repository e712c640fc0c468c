"""Every figure of the worked examples, to the last digit shown."""

import json
from dataclasses import replace
from decimal import Decimal
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from parity_tests.harness.cases import fixtures, rstream
from parity_tests.harness.comparison.overrides import get_property
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import PERTURBATION_ULPS, compare_to_rounding
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.inputs.table import read_table
from parity_tests.store import FIXTURES
from reference_impl import algebra, design, estimation, inference, linalg, ols, prediction
from reference_impl.mixed import symmetry

FIGURES = json.loads((FIXTURES / "printed.json").read_text(encoding="utf-8"))
QUARTILES = [0, 0.25, 0.5, 0.75, 1]


@cache
def load_example(name):
    if name == "matrices":
        return SimpleNamespace(y=np.array([1.0, 2, 3]), X=np.array([[1.0, 4], [2, 5], [3, 6]]))
    return make_reference(fixtures.load_fixture(name)).fit


def rounds_to(value, figure):
    """Whether the value rounds to the figure. An integer must match to ten decimals."""
    exponent = Decimal(figure).as_tuple().exponent or -10
    return abs(Decimal(float(value)) - Decimal(figure)) <= Decimal(5).scaleb(exponent - 1)


def compute_wald_test(f, row):
    tested = replace(f, hypothesis=np.array([row], float), q=np.zeros(1))
    return tested.wald, tested.wald_pvalue


def compute_weighted_total(f, w):
    return ols.fitted_values(w @ f.X, f.coef), prediction.mean_se(w @ f.X, f.cov)


def compute_fitted_variances(f):
    return prediction.mean_variance(f.X, f.cov)


def build_grouped_design(f, *terms):
    frame = fixtures.load_fixture("worked-grouped").invocation.variables
    return design.model_matrix({"predictor": frame["predictor"], "group": frame["group"].astype(str)}, terms)


@cache
def fit_compound_symmetry(f):
    return symmetry.fit(f.X, f.y, f.terms[0].groups)


def compute_slope_test(fit):
    se = inference.standard_errors(fit.cov)[1]
    return se, inference.two_sided_p(inference.t_ratios(fit.coef[1], se), 8)


# The figures that are not quantities of the catalogue.
DERIVED = {
    "y'y": lambda f: algebra.cross_product(f.y, f.y),
    "X'y": lambda f: algebra.cross_product(f.X, f.y),
    "X'X": lambda f: algebra.cross_product(f.X, f.X),
    "inverse of X'X": lambda f: algebra.inverse(f.X.T @ f.X),
    "identity": lambda f: linalg.identity(3, f.y),
    "determinant of the identity": lambda f: algebra.determinant(np.eye(3)),
    "quadratic form at (1, 2)": lambda f: algebra.quadratic_form(f.y[:2], f.X.T @ f.X),
    "its gradient": lambda f: algebra.quadratic_form_gradient(f.y[:2], f.X.T @ f.X),
    "uncentred R²": lambda f: ols.r_squared(f.sse, f.tss_uncentred),
    "greatest likelihood": lambda f: estimation.likelihood(estimation.density(f.resid, f.sse / f.n)),
    "log-likelihood at s²": lambda f: estimation.log_likelihood(f.sse, f.mse, f.n),
    "log-likelihood with x1 alone": lambda f: f.restricted_loglik,
    "ML variance": lambda f: ols.mean_square(f.sse, f.n),
    "trace of the covariance": lambda f: np.trace(f.cov),
    "variances at the true σ²": lambda f: replace(f, cov_type="fixed scale", scale=36.0).cov.diagonal(),
    "p-values with y negated": lambda f: replace(f, y=-f.y).pvalue,
    "restrictions": lambda f: f.restriction_count,
    "χ² and p for the intercept": lambda f: compute_wald_test(f, [1, 0, 0]),
    "χ² and p for the sum of the slopes": lambda f: compute_wald_test(f, [0, 1, 1]),
    "true size of the 5% χ² test": lambda f: inference.f_p(stats.chi2.isf(0.05, 2) / 2, 2, f.df_resid),
    "critical t": lambda f: linalg.t_critical(0.05, f.df_resid, f.y),
    "mean variance of the fitted values": lambda f: compute_fitted_variances(f).mean(),
    "its root": lambda f: np.sqrt(compute_fitted_variances(f).mean()),
    "root of the summed variances of the fitted values": lambda f: np.sqrt(compute_fitted_variances(f).sum()),
    "that root over n": lambda f: np.sqrt(compute_fitted_variances(f).sum()) / f.n,
    "sum of the weights": lambda f: f.mean_weights.sum(),
    "weighted total and its standard error": lambda f: compute_weighted_total(f, f.mean_weights),
    "weighted total over n and its standard error": lambda f: compute_weighted_total(f, f.mean_weights / f.n),
    "that standard error without covariances": lambda f: (
        np.sqrt(f.mean_weights**2 @ compute_fitted_variances(f)) / f.n
    ),
    "weighted mean of y": lambda f: prediction.average_row(f.y, f.mean_weights),
    "quartiles of the residuals": lambda f: np.quantile(f.resid, QUARTILES),
    "quartiles of the scaled residuals": lambda f: np.quantile(f.resid_scaled, QUARTILES),
    "size of X": lambda f: build_grouped_design(f, [], ["predictor"], ["group"]).shape,
    "X with the group": lambda f: build_grouped_design(f, [], ["predictor"], ["group"]),
    "X without the group": lambda f: build_grouped_design(f, [], ["predictor"]),
    "size of Z": lambda f: f.Z.shape,
    "Z within a group": lambda f: f.terms[0].Z,
    "REML criterion": lambda f: -2 * f.loglik,
    "standard deviations": lambda f: ols.standard_deviation(np.append(f.G, f.sigma2)),
    "slope's p-value on 8 df": lambda f: compute_slope_test(f)[1],
    "compound symmetry: covariance and σ²": lambda f: fit_compound_symmetry(f)[:2],
    "compound symmetry: correlation": lambda f: (
        fit_compound_symmetry(f).covariance / sum(fit_compound_symmetry(f)[:2])
    ),
    "compound symmetry: REML criterion": lambda f: -2 * fit_compound_symmetry(f).loglik,
    "compound symmetry: coefficients": lambda f: fit_compound_symmetry(f).coef,
    "compound symmetry: slope's standard error and p-value": lambda f: compute_slope_test(
        fit_compound_symmetry(f)
    ),
}


@pytest.mark.parametrize(
    ("name", "label", "text"),
    [
        pytest.param(name, label, text, id=f"{kind}-{name}-{label}")
        for kind in ("printed", "measured")
        for name, figures in FIGURES[kind].items()
        for label, text in figures.items()
    ],
)
def test_figure_is_reproduced(name, label, text):
    fit, figures = load_example(name), text.removesuffix(" ...").split()
    values = np.ravel(
        get_property(fit, CATALOGUE[label].getter) if label in CATALOGUE else DERIVED[label](fit)
    )
    values = values[: len(figures)] if text.endswith("...") else values

    assert [pair for pair in zip(values, figures, strict=True) if not rounds_to(*pair)] == []


def test_nelder_mead_reaches_the_minimum_that_r_stopped_near():
    line, r_result = load_example("worked-line"), FIGURES["optim"]
    minimiser = estimation.minimise_loss(line.X, line.y)[-1]

    assert rounds_to(estimation.loss(line.X, line.y, minimiser), r_result["value"])
    assert estimation.loss(line.X, line.y, minimiser) < estimation.loss(
        line.X, line.y, np.array(r_result["par"])
    )
    assert np.all(np.abs(minimiser - [-0.34, 1.04]) < np.abs(np.subtract(r_result["par"], [-0.34, 1.04])))


def test_standard_error_of_the_average_is_s_over_root_n_not_s_root_p():
    f = load_example("worked-example")

    assert rounds_to(f.sigma * np.sqrt(f.p), "9.677951")
    assert rounds_to(f.average_se, "1.020146")
    assert not compare_to_rounding(
        CATALOGUE["lm.average_se"],
        make_reference(fixtures.load_fixture("worked-example")),
        np.asarray(f.sigma / np.sqrt(f.n)),
    ).has_mismatch


@pytest.mark.parametrize(
    ("table", "simulate"),
    [
        ("regression_n30", rstream.simulate_regression_example),
        ("grouped_n10", rstream.simulate_grouped_example),
    ],
)
def test_r_random_stream_regenerates_the_data(table, simulate):
    stored, simulated = read_table(FIXTURES / f"{table}.csv"), simulate()

    assert list(simulated) == list(stored)
    for (
        name,
        column,
    ) in simulated.items():  # bit for bit on x86-64; another libm may round a logarithm otherwise
        assert np.abs(column - stored[name]).max() <= PERTURBATION_ULPS * np.spacing(np.abs(column).max())
