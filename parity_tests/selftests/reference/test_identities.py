"""What must hold on any data. No package is needed: each test computes one value in two ways."""

from dataclasses import replace

import numpy as np
from flint import ctx
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import linear, specifications
from parity_tests.harness.comparison import oracle
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import compare_to_rounding
from parity_tests.harness.quantities import CATALOGUE
from reference_impl import ols, robust

quick = settings(
    derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=HealthCheck
)

SOUND = ["normal", "factors", "nested", "leverage", "polynomial"]
ANY_DESIGN = [*SOUND, "offset", "units", "timestamps", "near_collinear", "collinear", "empty_cell"]
INDEPENDENT = ["equal", "weights", "zero_weights", "variances"]
ANY_COV = list(linear.OPTIONS["cov"])
UNORDERED = [cov for cov in ANY_COV if cov not in ("HAC", "panel")]


def cases(design=SOUND, errors=("equal",), cov=("nonrobust",), constant=("yes", "no")):
    levels = {"design": design, "errors": errors, "cov": cov, "constant": constant}
    drawn = {option: st.sampled_from(own) for option, own in levels.items()}
    drawn |= {"rows": st.integers(12, 24), "columns": st.integers(1, 3), "seed": st.integers(0, 10**6)}
    return st.fixed_dictionaries(drawn).map(
        lambda own: specifications.format_name(specifications.get_simplest(specifications.LINEAR) | own)
    )


def make_case(name, **changes):
    return replace(specifications.make_case(specifications.parse_name(name)), **changes)


def get_value(fit, name):
    with suppress_warnings():
        return fit.get_value(CATALOGUE[f"lm.{name}"])


def assert_matches(fit, **values):
    """Each value is within its tolerance of the fit's own."""
    with suppress_warnings():
        found = {
            name: compare_to_rounding(CATALOGUE[f"lm.{name}"], fit, np.asarray(v))
            for name, v in values.items()
        }
    assert {name: result for name, result in found.items() if result.has_mismatch} == {}
    assert any(result.is_verified for result in found.values())


def assert_same(case, other, excluded="", order=slice(None)):
    """The cases agree on all that applies to both. The other's rows are the case's, taken in `order`."""
    fit, other_fit, values = make_reference(case), make_reference(other), {}
    for id, quantity in fit.quantities.items():
        name = id.removeprefix("lm.")
        with suppress_warnings():
            if name not in excluded.split() and fit.applies(quantity) and other_fit.applies(quantity):
                values[name] = get_value(other_fit, name)
                for axis, letter in enumerate("nn" if name in ("hat", "resid_cov") else quantity.axes):
                    if letter in "nu":
                        values[name] = values[name].take(np.argsort(np.arange(len(case.y))[order]), axis)
    assert_matches(fit, **values)


def list_row_quantities(case):
    return " ".join(
        ["hat resid_cov", *(k[3:] for k, q in make_reference(case).quantities.items() if {*q.axes} & {*"nu"})]
    )


def assert_zero(balls):
    assert all(abs(ball) < 1e-40 for ball in np.ravel(balls))


@quick
@given(cases(ANY_DESIGN, list(linear.OPTIONS["errors"])))
def test_residuals_are_orthogonal_to_the_columns(name):
    with ctx.workprec(512):
        exact = oracle.get_ball_reference(make_reference(make_case(name)), 512).fit
        assert_zero(exact.Xw.T @ exact.e)


@quick
@given(cases(ANY_DESIGN, INDEPENDENT))
def test_the_hat_matrix_projects_on_p_dimensions(name):
    fit = make_reference(make_case(name))
    with ctx.workprec(512):
        exact = oracle.get_ball_reference(fit, 512).fit
        assert_zero(exact.hat @ exact.hat - exact.hat)
        assert_zero(np.trace(exact.hat) - fit.fit.p)
        assert_zero(exact.hat @ exact.yw - exact.Xw @ exact.b)
    assert_matches(fit, hat=fit.fit.hat @ fit.fit.hat, leverage=fit.fit.hat.diagonal())


@quick
@given(cases(ANY_DESIGN, INDEPENDENT, UNORDERED), st.integers(0, 99))
def test_the_order_of_the_rows_does_not_matter(name, seed):
    case = make_case(name)
    order = np.random.default_rng(seed).permutation(len(case.y))
    sequential_tests = ("goldfeld_quandt", "breusch_godfrey", "ljung_box", "harvey_collier")
    excluded = " ".join(["durbin_watson", *(f"{test} {test}_pvalue" for test in sequential_tests)])

    assert_same(case, case.with_rows(order), excluded, order)


@quick
@given(cases(ANY_DESIGN, list(linear.OPTIONS["errors"]), ANY_COV), st.integers(0, 99))
def test_estimates_follow_a_change_of_units_and_tests_ignore_it(name, seed):
    case = make_case(name)
    c, *units = 10 ** np.random.default_rng(seed).uniform(-8, 8, 1 + len(case.names))
    scaled = {"X": case.X * units, "y": case.y * c, "R": case.R * units, "q": case.q * c}
    other = make_reference(replace(case, **scaled, scale=case.scale and case.scale * c**2))
    per = np.divide(c, units)
    factors = {"coef": per, "se": per, "cov": np.outer(per, per), "fitted": c, "mean_se": c, "sigma2": c**2}
    factors |= dict.fromkeys(["t", "pvalue", "r2", "f", "wald", "terms_stat", "df_resid"], 1)

    assert_matches(
        make_reference(case), **{name: get_value(other, name) / by for name, by in factors.items()}
    )


@quick
@given(cases(["normal", "factors", "nested"], list(linear.OPTIONS["errors"])))
def test_the_explicit_inverse_equals_qr(name):
    fit = make_reference(make_case(name))

    assert_matches(fit, coef=ols.textbook_coefficients(fit.fit.Xw, fit.fit.yw), coef_textbook=fit.fit.coef)


@quick
@given(cases(["normal", "leverage", "polynomial"], ["equal", "weights"]))
def test_leave_one_out_formulas_equal_refits(name):
    case = make_case(name)
    fit, everyone = make_reference(case), np.arange(len(case.y))
    with ctx.workprec(256):
        whole = oracle.get_ball_reference(fit, 256).fit
        for i in everyone:
            without = oracle.get_ball_reference(make_reference(case.with_rows(everyone != i)), 256).fit
            shift, s = whole.coef - without.coef, without.sigma
            miss, moved = whole.yw[i] - whole.Xw[i] @ without.coef, whole.Xw @ shift
            spread = (1 + whole.Xw[i] @ without.xtx_inverse @ whole.Xw[i]).sqrt()
            assert_zero(whole.press_resid[i] - (whole.y[i] - whole.X[i] @ without.coef))
            assert_zero(whole.student_external[i] - miss / (s * spread))
            assert_zero(whole.cooks_d[i] - moved @ moved / (fit.fit.p * whole.mse))
            assert_zero(whole.dffits[i] - moved[i] / (s * whole.leverage[i].sqrt()))
            assert_zero(whole.dfbetas[i] - shift / (s * np.sqrt(whole.xtx_inverse.diagonal())))


@quick
@given(cases(), st.integers(0, 99))
def test_whole_weights_are_repeated_rows(name, seed):
    case = make_case(name)
    counts = np.random.default_rng(seed).integers(1, 5, len(case.y))
    repeated = make_reference(case.with_rows(np.repeat(np.arange(len(counts)), counts)))
    names = ["coef", "xtx_inverse", "sse", "tss", "r2", "anova1_ss", "anova2_ss", "anova3_ss"]

    assert_matches(
        make_reference(replace(case, weights=1.0 * counts)), **{k: get_value(repeated, k) for k in names}
    )


@quick
@given(cases(errors=["zero_weights"], cov=UNORDERED))
def test_zero_weights_are_deleted_rows(name):
    case = make_case(name)
    averages = " ".join(key[3:] for key in make_reference(case).quantities if "average" in key)  # of all rows

    assert_same(case, case.with_rows(case.weights > 0), f"{list_row_quantities(case)} {averages}")


@quick
@given(cases(errors=["weights"], cov=ANY_COV))
def test_gls_with_a_diagonal_sigma_is_wls(name):
    case = make_case(name)

    assert_same(case, replace(case, weights=None, sigma=np.diag(1 / case.weights)))
    assert_same(case, replace(case, weights=None, sigma=1 / case.weights))


@quick
@given(cases(errors=INDEPENDENT))
def test_the_sandwich_with_equal_variances_is_the_classical_covariance(name):
    fit = make_reference(make_case(name))

    assert_matches(fit, cov=robust.sandwich(fit.fit.estimator, fit.fit.mse * np.eye(len(fit.fit.y))))


@quick
@given(cases(errors=INDEPENDENT, cov=["HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]))
def test_each_robust_covariance_is_the_sandwich_of_its_own_sigma(name):
    fit = make_reference(case := make_case(name))
    e, h, n, p, index = fit.fit.e, fit.fit.leverage, fit.fit.n, fit.fit.p, np.arange(len(fit.fit.y))
    if case.cov_type == "HAC":
        factor = np.maximum(0, 1 - np.abs(index - index[:, None]) / (case.maxlags + 1))
    elif case.cov_type == "cluster":
        G = len(set(case.clusters[fit.fit.used]))
        factor = (case.clusters == case.clusters[:, None]) * G / (G - 1) * (n - 1) / (n - p)
    else:
        by_type = {"HC0": 1, "HC1": n / (n - p), "HC2": 1 / (1 - h), "HC3": 1 / (1 - h) ** 2}
        factor = np.eye(len(e)) * by_type[case.cov_type]

    assert_matches(
        fit,
        cov=robust.sandwich(fit.fit.estimator, factor * np.outer(e, e)),
        coef=fit.fit.estimator @ fit.fit.yw,
    )


@quick
@given(cases(errors=INDEPENDENT, cov=["HC0"]))
def test_newey_west_without_lags_is_hc0(name):
    assert_same(make_case(name), make_case(name, cov_type="HAC", maxlags=0))


@quick
@given(cases(errors=INDEPENDENT, cov=["HC1"]))
def test_clusters_of_one_row_are_hc1(name):
    case = make_case(name, use_t=False)
    other = replace(case, cov_type="cluster", clusters=np.arange(len(case.y))[::-1])

    assert_same(case, other, "f_pvalue wald_f_pvalue")  # which take G − 1 degrees of freedom


@quick
@given(cases(errors=INDEPENDENT, cov=["cluster"]))
def test_clustering_twice_by_the_same_labels_is_clustering_once(name):
    case = make_case(name)

    assert_same(case, replace(case, clusters=np.column_stack([case.clusters, -case.clusters])))
