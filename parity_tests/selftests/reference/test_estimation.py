"""The three routes to an estimate, and which models are linear."""

import numpy as np
import pytest
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import OLS

from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import fixtures, specifications
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import SAFETY_FACTOR
from parity_tests.harness.subjects import frozen_r
from reference_impl import design, estimation, linalg, ols

# A loss is flat at its minimum, so a search that sees only its values finds half the digits.
SEARCHED = SAFETY_FACTOR * np.sqrt(linalg.EPS)
WORKED = ["worked-line", "worked-example", "worked-grouped"]
GENERATED = [f"design=normal,rows=25,columns={1 + seed % 3},seed={seed}" for seed in range(4)]

# The mean at x, whether it is linear in b, and whether b is identified.
CANDIDATES = {
    "square": (lambda b, x: b[0] + b[1] * x + b[2] * x**2, True, True),
    "logarithm": (lambda b, x: b[0] + b[1] * x + b[2] * np.log(x), True, True),
    "exponential": (lambda b, x: b[0] + b[1] * np.exp(b[2] * x), False, True),
    "logarithm of a parameter": (lambda b, x: b[0] + b[1] * x + np.log(b[2]) * x, False, False),
    "repeated column": (lambda b, x: b[0] + b[1] * x + b[2] * x, True, False),
}


def load_candidate(name):
    """Its mean as a function of b, and y, on the rows of the worked example where it is defined."""
    frame = fixtures.load_fixture("worked-example").invocation.variables
    rows = frame["x1"] > (0 if name == "logarithm" else -np.inf)
    return lambda b: CANDIDATES[name][0](b, frame["x1"][rows]), frame["y"][rows]


@pytest.mark.parametrize("name", WORKED)
def test_the_least_loss_is_at_rs_coefficients(name):
    case, r = fixtures.load_fixture(name), frozen_r.read_values(fixtures.load_fixture(name))
    path = estimation.minimise_loss(case.X, case.y)
    losses = [estimation.loss(case.X, case.y, b) for b in path]

    assert np.all(np.abs(path[-1] - r["lm.coef"]) <= SEARCHED * r["lm.se"])
    assert not path[0].any()
    assert losses == sorted(losses, reverse=True)


@pytest.mark.parametrize("name", WORKED)
def test_the_greatest_likelihood_is_at_rs_coefficients_and_divides_by_n(name):
    case, r = fixtures.load_fixture(name), frozen_r.read_values(fixtures.load_fixture(name))
    b, s2 = estimation.maximise_likelihood(case.X, case.y)

    assert np.all(np.abs(b - r["lm.coef"]) <= SEARCHED * r["lm.se"])
    assert abs(s2 * len(case.y) / r["lm.sse"] - 1) <= SEARCHED


@pytest.mark.parametrize("name", GENERATED)
def test_both_searches_end_where_statsmodels_nelder_mead_does(name):
    case = specifications.make_case(specifications.parse_name(name))
    options = {"xtol": 1e-10, "ftol": 1e-12, "maxiter": 5000, "maxfun": 5000, "max_start_irls": 0}
    with suppress_warnings():
        results = GLM(case.y, case.X).fit(np.zeros(len(case.names)), method="nm", scale=1.0, **options)
    ends = estimation.minimise_loss(case.X, case.y)[-1], estimation.maximise_likelihood(case.X, case.y)[0]

    assert np.all(np.abs(np.array(ends) - results.params) <= SEARCHED * make_reference(case).fit.se)


@pytest.mark.parametrize("precision", [0.25, 1, 64])
@pytest.mark.parametrize("name", GENERATED)
def test_the_posterior_is_ridge_regression(name, precision):
    case = specifications.make_case(specifications.parse_name(name))
    mean, M = estimation.posterior(case.X, case.y, precision)
    ridge = OLS(case.y, case.X).fit_regularized(alpha=precision / len(case.y), L1_wt=0).params
    S = case.X.T @ case.X + precision * np.eye(len(M))
    rounding = SAFETY_FACTOR * linalg.EPS * np.linalg.cond(S)

    assert np.linalg.norm(mean - ridge) <= rounding * np.linalg.norm(ridge)
    assert np.abs(M @ S - np.eye(len(M))).max() <= rounding


def test_a_flat_prior_gives_rs_least_squares():
    case = fixtures.load_fixture("worked-example")
    r, (mean, M) = frozen_r.read_values(case), estimation.posterior(case.X, case.y, 0)
    rtol = SAFETY_FACTOR * linalg.EPS * np.linalg.cond(case.X) ** 2

    np.testing.assert_allclose(mean, r["lm.coef"], rtol=rtol)
    np.testing.assert_allclose(M, r["lm.xtx_inverse"], rtol=rtol)


def test_a_search_without_a_minimum_raises():
    with suppress_warnings(), pytest.raises(ArithmeticError, match="did not converge"):
        estimation.minimise_nelder_mead(lambda b: b[0], np.zeros(1))


@pytest.mark.parametrize("name", CANDIDATES)
def test_which_candidates_are_linear_and_identified(name):
    mean, _ = load_candidate(name)
    for a, b in np.random.default_rng(0).uniform(0.2, 1.5, (10, 2, 3)):
        assert (design.is_linear(mean, a, b), design.is_identified(mean, a)) == CANDIDATES[name][1:]


@pytest.mark.parametrize(
    ("name", "from_lm"),
    [("square", [3.639365, -0.427043, 0.508470]), ("logarithm", [-0.430936, 3.345606, -1.536677])],
)
def test_linear_candidates_have_rs_coefficients(name, from_lm):
    mean, y = load_candidate(name)
    X = np.column_stack([mean(b) for b in np.eye(3)])

    assert ols.coefficients(*linalg.triangularise(X, y)).round(6).tolist() == from_lm


def test_the_exponential_candidate_has_the_coefficients_of_rs_nls():
    mean, y = load_candidate("exponential")
    found = estimation.minimise_nelder_mead(lambda b: ols.sum_of_squares(y - mean(b)), np.array([1, 1, 0.5]))[
        -1
    ]

    assert found.round(5).tolist() == [2.23535, 1.36474, 0.42031]  # with tol = 1e-7
