"""The mixed model's formulas: structured against dense, dense against balls, and both against identities."""

import inspect
import re
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
from flint import arb, ctx

from parity_tests.selftests.reference.support import (
    convert_to_balls,
)
from reference_impl.mixed import (
    Term,
    Unfittable,
    blocks,
    dense,
    directions,
    small_sample,
    summaries,
    symmetry,
)
from reference_impl.mixed.fast import crossed, nested, stacks, structured

VALUES = (
    *("coef", "cov", "sigma2", "loglik", "blups", "score", "sigma2_gradient", "hessian"),
    *("profile_hessian", "cov_gradient", "blup_covs"),
)

# Per term, its factor and its covariates (0 is the intercept). h nests in g, i in h; c and d cross them.
# a crosses h within each group of g, and "g paired" joins the groups of g two by two.
STRUCTURES = {
    "intercept": [("g", [0])],
    "slope": [("h", [0, 1])],
    "three covariates": [("g", [0, 1, 2])],
    "uncorrelated": [("h", [0]), ("h relabelled", [1])],
    "nested thrice": [("g", [0]), ("i", [0]), ("h", [0])],
    "nested slopes": [("g", [0, 1]), ("h", [0, 2])],
    "crossed": [("c", [0]), ("g", [0])],
    "crossed and nested": [("c", [0, 1]), ("h", [0]), ("g", [0]), ("d", [2]), ("h relabelled", [1])],
    "crossed within groups": [("a", [0, 1]), ("h", [0]), ("g", [0, 2])],
    "crossed within nested groups": [("g paired", [0]), ("a", [0]), ("h", [0, 1]), ("d", [1])],
}
CROSSED = [name for name in STRUCTURES if name.startswith("crossed")]


@pytest.fixture(autouse=True)
def _set_precision():
    with ctx.workprec(600):
        yield


def flatten(value):
    return np.concatenate([np.ravel(part) for part in (value if isinstance(value, tuple) else [value])])


def make_example(structure, p=2, rank=3, n=22):
    """Shuffled, unbalanced groups, one of them a single row. The ratios have exactly the rank asked for."""
    rng = np.random.default_rng([n, p, rank, *structure.encode()])
    g = rng.permutation(np.append(np.arange(n - 1) % 5 // 2, 3))
    h = np.unique(2 * g + rng.integers(2, size=n), return_inverse=True)[1]
    i = np.unique(2 * h + rng.integers(2, size=n), return_inverse=True)[1]
    factors = {
        "g": g,
        "h": h,
        "h relabelled": h.max() - h,
        "i": i,
        "a": np.unique(2 * g + np.arange(n) % 2, return_inverse=True)[1],
        "g paired": g // 2,
        "c": np.arange(n) % 3,
        "d": np.arange(n) % 2,
    }
    covariates = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    terms = [Term(factors[name], covariates[:, columns]) for name, columns in STRUCTURES[structure]]
    roots = [rng.choice([-1.5, -0.5, 0.25, 1], size=(term.k, rank)) for term in terms]
    return covariates[:, 3 - p :], rng.normal(size=n) + h, terms, [L @ L.T for L in roots]


def assert_same(evaluation, oracle, names, tolerance):
    for name in names:
        actual, expected = (flatten(getattr(side, name)).astype(float) for side in (evaluation, oracle))
        assert actual.shape == expected.shape, name
        assert abs(actual - expected).max(initial=0) <= tolerance * abs(expected).max(initial=0), name


@pytest.mark.parametrize("reml", [True, False], ids=["REML", "ML"])
@pytest.mark.parametrize(("p", "rank"), [(3, 3), (2, 1), (0, 3), (3, 0)])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_structured_equals_dense(structure, p, rank, reml):
    X, y, terms, ratios = make_example(structure, p, rank)

    actual = structured.Model(X, y, terms, reml).at(ratios)

    assert_same(actual, dense.Evaluation(X, y, terms, ratios, reml), VALUES, 1e-12)


@pytest.mark.parametrize("reml", [True, False], ids=["REML", "ML"])
@pytest.mark.parametrize(("p", "rank"), [(3, 3), (2, 1), (0, 3), (3, 0)])
@pytest.mark.parametrize("structure", CROSSED)
@pytest.mark.parametrize(("full", "chunk"), [(0, 10**6), (1, 1)], ids=["full", "sparse in chunks"])
def test_sparse_route_equals_dense(full, chunk, structure, p, rank, reml, monkeypatch):
    monkeypatch.setattr(structured, "SMALL_EFFECTS", 0)
    monkeypatch.setattr(crossed, "FULL", full)
    monkeypatch.setattr(crossed, "CHUNK", chunk)
    X, y, terms, ratios = make_example(structure, p, rank)

    actual = structured.Model(X, y, terms, reml).at(ratios)

    assert_same(actual, dense.Evaluation(X, y, terms, ratios, reml), VALUES[:-1], 1e-12)
    with pytest.raises(Unfittable, match="crossed random effects"):
        _ = actual.blup_covs


@pytest.mark.parametrize("reml", [True, False], ids=["REML", "ML"])
def test_sparse_route_equals_dense_when_one_factor_has_far_more_groups(reml, monkeypatch):
    monkeypatch.setattr(structured, "SMALL_EFFECTS", 0)
    monkeypatch.setattr(crossed, "FULL", 1)
    X, y, terms, ratios = make_example("crossed and nested", n=90)
    terms, ratios = [Term(np.arange(90) // 2, terms[0].Z), terms[0]], [ratios[0], ratios[0]]

    actual = structured.Model(X, y, terms, reml).at(ratios)

    assert_same(actual, dense.Evaluation(X, y, terms, ratios, reml), VALUES[:-1], 1e-12)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_the_route_for_wide_groups_equals_dense(structure, monkeypatch):
    for module, name in ((stacks, "HEAVY"), (stacks, "SHORT"), (nested, "HEAVY")):
        monkeypatch.setattr(module, name, 0)
    X, y, terms, ratios = make_example(structure)

    actual = structured.Model(X, y, terms).at(ratios)

    assert_same(actual, dense.Evaluation(X, y, terms, ratios, True), VALUES, 1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_any_arrangement_of_factors_equals_dense(seed):
    """Each factor is drawn within the groups of one of three nested ones, or joins those groups."""
    rng, n = np.random.default_rng(seed), 40
    X = np.column_stack([np.ones(n), rng.normal(size=n)])
    finest, terms = rng.integers(12, size=n), []
    for _ in range(rng.integers(2, 6)):
        labels = finest // rng.choice([1, 3, 12]) * 3 + rng.integers(rng.integers(1, 4), size=n)
        terms.append(Term(np.unique(labels, return_inverse=True)[1], X[:, : rng.integers(1, 3)]))
    model = (X, rng.normal(size=n), terms)
    ratios = [L @ L.T for L in (rng.normal(size=(term.k, 2)) for term in terms)]

    expected = dense.Evaluation(*model, ratios, True)

    assert_same(structured.Model(*model).at(ratios), expected, VALUES, 1e-11)
    assert_same(blocks.Evaluation(*model, ratios, True), expected, VALUES, 1e-11)


@pytest.mark.parametrize(("p", "rank", "reml"), [(3, 1, True), (0, 3, True), (2, 0, False)])
@pytest.mark.parametrize("structure", ["slope", "nested slopes", "crossed"])
def test_dense_runs_on_balls(structure, p, rank, reml):
    X, y, terms, ratios = make_example(structure, p, rank, n=14)

    exact = dense.Evaluation(X, convert_to_balls(y), terms, ratios, reml)

    assert all(entry.rad() < 1e-60 for name in VALUES for entry in flatten(getattr(exact, name)))
    assert_same(dense.Evaluation(X, y, terms, ratios, reml), exact, VALUES, 1e-12)


@pytest.mark.parametrize("reml", [True, False], ids=["REML", "ML"])
@pytest.mark.parametrize(("p", "rank"), [(3, 3), (2, 1), (0, 3), (3, 0)])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_blocks_equal_dense(structure, p, rank, reml):
    X, y, terms, ratios = make_example(structure, p, rank)

    actual = blocks.Evaluation(X, y, terms, ratios, reml)

    assert_same(actual, dense.Evaluation(X, y, terms, ratios, reml), VALUES, 1e-12)


@pytest.mark.parametrize(("p", "reml"), [(3, True), (0, True), (2, False)])
@pytest.mark.parametrize("structure", ["slope", "nested slopes", "crossed within groups"])
def test_blocks_equal_dense_on_balls_to_sixty_digits(structure, p, reml):
    X, y, terms, ratios = make_example(structure, p, n=14)

    actual, expected = (
        route(X, convert_to_balls(y), terms, ratios, reml) for route in (blocks.Evaluation, dense.Evaluation)
    )

    assert len(actual.blocks) > 1
    for name in VALUES:
        assert (abs(flatten(getattr(actual, name)) - flatten(getattr(expected, name))) < 1e-60).all(), name
    assert not {"Z", "Psi", "Omega", "G", "V", "P"} & set(vars(actual))  # no n x n matrix was made


def test_the_cost_of_blocks_is_linear_in_small_groups_and_cubic_in_crossed_ones():
    def estimate_cost(n, *factors):
        return blocks.cost([Term(factor(np.arange(n)), np.ones((n, 1))) for factor in factors], p=0)

    assert estimate_cost(1000, lambda i: i // 10) == 10 * estimate_cost(100, lambda i: i // 10)
    assert estimate_cost(1000, lambda i: i // 10, lambda i: i % 10) > 500 * estimate_cost(
        100, lambda i: i // 10, lambda i: i % 10
    )


@pytest.mark.parametrize("structure", ["slope", "nested slopes", "crossed", "crossed within groups"])
def test_a_group_without_rows_keeps_its_prior(structure):
    X, y, terms, ratios = make_example(structure)
    terms = [Term(term.groups + (term.groups > 0), term.Z) for term in terms]

    expected = dense.Evaluation(X, y, terms, ratios, True)

    assert np.array_equal(expected.blup_covs[0][1], ratios[0] * expected.sigma2)
    assert_same(blocks.Evaluation(X, y, terms, ratios, True), expected, VALUES, 1e-12)
    assert_same(structured.Model(X, y, terms).at(ratios), expected, VALUES, 1e-12)


@pytest.mark.parametrize("route", [dense.Evaluation, blocks.Evaluation], ids=["dense", "blocks"])
@pytest.mark.parametrize(
    ("formula", "value"),
    [
        *[(formula, "cov") for formula in ("random_design", "random_covariance", "marginal_covariance")],
        *[(formula, "cov") for formula in ("gls_coef", "gls_cov", "profiled_sigma2")],
        *[(formula, "loglik") for formula in ("ml_loglik", "reml_loglik")],
        *[(name, name) for name in ("blups", "score", "hessian", "profile_hessian")],
        *[(name, name) for name in ("sigma2_gradient", "cov_gradient")],
        ("conditional_cov", "blup_covs"),
    ],
)
def test_breaking_a_formula_changes_the_value(formula, value, route, monkeypatch):
    model, right = (*make_example("nested slopes"), True), getattr(dense, formula)
    before = flatten(getattr(route(*model), value))

    monkeypatch.setattr(dense, formula, lambda *arguments: 1.5 * right(*arguments) + 0.25)

    assert abs(flatten(getattr(route(*model), value)) - before).max() > 1e-3 * abs(before).max()


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_dominant_variance_costs_only_the_digits_that_it_takes_from_the_response(structure):
    X, y, terms, ratios = make_example(structure, p=3, n=18)
    ratios[0] = ratios[0] * np.outer(*[[1] * (terms[0].k - 1) + [2.0**13]] * 2)
    y = y + 2.0**13 * terms[0].Z[:, -1] * np.cos(terms[0].groups)

    actual = structured.Model(X, y, terms, True).at(ratios)

    exact = dense.Evaluation(X, convert_to_balls(y), terms, ratios, True)
    assert_same(actual, exact, set(VALUES) - {"coef", "cov_gradient"}, 2.0**13 * 1e-14)
    # A coefficient that the huge effects mask is as sensitive to rounding as it is uncertain.
    se = np.sqrt(exact.cov.diagonal())
    assert (abs(actual.coef - exact.coef) < 2.0**13 * 1e-14 * se).all()
    assert (abs(actual.cov_gradient - exact.cov_gradient) < 2.0**13 * 1e-14 * np.outer(se, se)).all()


def test_sparse_route_keeps_the_likelihood_under_a_dominant_variance(monkeypatch):
    monkeypatch.setattr(structured, "SMALL_EFFECTS", 0)
    X, y, terms, ratios = make_example("crossed", p=3, n=18)
    ratios[0], y = ratios[0] * 2.0**26, y + 2.0**13 * np.cos(terms[0].groups)

    actual = structured.Model(X, y, terms, True).at(ratios)

    assert_same(
        actual,
        dense.Evaluation(X, convert_to_balls(y), terms, ratios, True),
        ["loglik", "sigma2", "cov"],
        2.0**13 * 1e-14,
    )


@pytest.mark.parametrize("structure", ["slope", "nested slopes", "crossed and nested"])
def test_offsets_cost_their_size_in_digits_and_not_its_square(structure):
    X, y, terms, ratios = make_example(structure, p=3, n=18)
    shift = np.array([[1, 1e5 / 3], [0, 1]])
    terms[0], ratios[0] = (
        Term(terms[0].groups, terms[0].Z @ shift),
        np.linalg.inv(shift) @ ratios[0] @ np.linalg.inv(shift).T,
    )
    X, y, ratios[0] = X + np.array([0, 1e5, 0]), y + 1e5, (ratios[0] + ratios[0].T) / 2

    actual = structured.Model(X, y, terms, True).at(ratios)

    assert_same(actual, dense.Evaluation(X, convert_to_balls(y), terms, ratios, True), VALUES, 1e5 * 1e-14)


@pytest.mark.parametrize("reml", [True, False], ids=["REML", "ML"])
def test_derivatives_equal_differences_of_the_likelihood_to_forty_digits(reml):
    X, y, terms, ratios = make_example("slope", p=1, rank=1, n=9)
    at, h = dense.Evaluation(X, convert_to_balls(y), terms, ratios, reml), arb(2) ** -100
    (D,), Z = directions(terms), dense.random_design(terms)

    def evaluate_joint(step):
        """The log-likelihood and sigma^2, after a step in beta and the three ratios."""
        Omega = dense.marginal_covariance(
            Z, dense.random_covariance(terms, [at.ratios[0] + D.T @ step[1:]]), 1
        )
        e, Omega_inv = y - X @ (at.coef + step[:1]), dense.inverse(Omega)
        sigma2 = dense.profiled_sigma2(e, Omega_inv, at.df)
        loglik = dense.ml_loglik(e, Omega * sigma2, Omega_inv / sigma2)
        return np.array([dense.reml_loglik(loglik, X, Omega_inv / sigma2) if reml else loglik, sigma2])

    steps = np.eye(4) * h
    slopes = np.array([(evaluate_joint(a) - evaluate_joint(-a)) / (2 * h) for a in steps])
    curvatures = [
        [
            (evaluate_joint(a + b) - evaluate_joint(a - b) - evaluate_joint(b - a) + evaluate_joint(-a - b))[
                0
            ]
            for a in steps
        ]
        for b in steps
    ]

    assert (abs(slopes[:, 0] - [0, *(D * at.score[0]).sum((1, 2))]) < 1e-40).all()
    assert (abs(slopes[1:, 1] - at.sigma2_gradient) < 1e-40).all()
    assert (abs(np.array(curvatures) / (4 * h * h) - at.hessian) < 1e-40).all()


@pytest.mark.parametrize("reml", [True, False], ids=["REML", "ML"])
def test_balanced_one_way_has_its_closed_forms_to_forty_digits(reml):
    m, k = 3, 7
    groups, X = np.arange(m).repeat(k), np.ones((m * k, 1))
    y = convert_to_balls(np.random.default_rng(0).normal(size=m * k) + 3 * groups)
    means = y.reshape(m, k).sum(axis=1) / k
    between = k * ((means - means.sum() / m) ** 2).sum() / (m - reml)
    within = ((y - means[groups]) ** 2).sum() / (m * k - m)
    variance, terms = (between - within) / k, [Term(groups, X)]

    at = dense.Evaluation(X, y, terms, [np.array([[variance / within]])], reml)

    reliability = 1 - within / between
    gaps = [
        at.score[0],
        at.sigma2 - within,
        at.cov - between / (m * k),
        at.blups[0][:, 0] - reliability * (means - means.sum() / m),
        at.blup_covs[0] - reliability * within / k,
        summaries.conditional_fitted(X, at.coef, terms, at.blups)
        - (means - (1 - reliability) * (means - at.coef))[groups],
        summaries.intraclass_correlation(variance, within)
        - (between - within) / (between + (k - 1) * within),
        summaries.variance_se(at.ratios, at.sigma2, at.sigma2_gradient, at.hessian, at.df)
        - (2 * between**2 / (m - reml) + 2 * within**2 / (m * k - m)).sqrt() / k,
    ]
    assert (abs(flatten(tuple(gaps))) < 1e-40).all()


def test_the_three_codings_of_compound_symmetry_give_one_V():
    groups, third = np.array([1, 0, 1, 2, 0, 1]), arb(1) / 3
    expected = (groups[:, None] == groups) * third + 2 * np.eye(6)

    for coding in (symmetry.as_residuals, symmetry.as_indicators, symmetry.as_intercepts):
        assert (abs(coding(groups, third, arb(2)) - expected) < 1e-40).all()
    assert np.linalg.eigvalsh(symmetry.block(3, 5.0, 2.0)) == pytest.approx([2, 2, 2 + 3 * 5])


def test_blocks_with_an_interaction_have_nine_random_effects():
    blocks, ones = np.tile(np.arange(3), 2), np.ones((6, 1))
    terms = [Term(blocks, ones), Term(np.arange(6), ones)]

    Z, G = dense.random_design(terms), dense.random_covariance(terms, [np.array([[5.0]]), np.array([[3.0]])])

    assert np.array_equal(Z, np.hstack([np.kron(np.ones((2, 1)), np.eye(3)), np.eye(6)]))
    assert np.array_equal(G, np.diag([5] * 3 + [3] * 6))
    assert np.array_equal(
        dense.marginal_covariance(Z, G, 2), 5 * (blocks[:, None] == blocks) + (3 + 2) * np.eye(6)
    )


@pytest.mark.parametrize(
    "ratio", [[[1, 2], [2, 1]], [[-1, 0], [0, 1]], [[0, 1], [1, 0]], [[np.nan, 0], [0, 1]]]
)
def test_ratios_that_are_no_covariance_are_rejected(ratio):
    X, y, terms, _ = make_example("slope")

    with pytest.raises(ValueError, match="variance ratios must be"):
        structured.Model(X, y, terms).at([np.array(ratio)])


def test_memory_is_linear_when_two_huge_groups_hold_many_small_ones():
    n, rng = 40_000, np.random.default_rng(0)
    X = np.column_stack([np.ones(n), rng.normal(size=n)])
    terms = [Term(np.arange(n) % 2, X[:, :1]), Term(np.arange(n) % 10_000, X)]
    tracemalloc.start()
    try:
        at = structured.Model(X, rng.normal(size=n), terms).at([np.eye(1), np.eye(2)])
        finite = all(np.isfinite(flatten(getattr(at, name))).all() for name in VALUES)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert finite
    assert peak_bytes < 1000 * n  # a matrix over the small groups of one huge group would take 20,000 n


def test_factors_crossed_within_many_groups_are_eliminated_group_by_group():
    rows = np.arange(60_000)
    ones, factors = np.ones((len(rows), 1)), (rows // 10, rows // 5, rows // 10 * 2 + rows % 2)
    model = structured.Model(ones, np.sin(rows), [Term(groups, ones) for groups in factors])

    at = model.at([np.eye(1)] * 3)

    first = dense.Evaluation(
        ones[:10], np.sin(rows[:10]), [Term(g[:10], ones[:10]) for g in factors], at.ratios, True
    )
    assert [(level.m, level.k) for level in model.levels] == [(12_000, 1), (6000, 3)]
    for actual, expected in zip(at.blup_covs, first.blup_covs, strict=True):  # every group is like the first
        assert abs(actual / at.sigma2 - expected[0] / first.sigma2).max() < 1e-12


def test_every_equation_converts_to_mathml():
    convert = pytest.importorskip("latex2mathml.converter").convert
    sources = "".join(inspect.getsource(module) for module in (dense, small_sample, summaries, symmetry))
    equations = re.findall(r"\$\$ (.*?) \$\$", sources)

    assert len(equations) == sources.count("$$") / 2 > 0
    for equation in equations:
        assert "\\" not in "".join(ElementTree.fromstring(convert(equation)).itertext()), equation
