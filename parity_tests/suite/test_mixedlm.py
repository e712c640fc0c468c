"""The mixed model y = Xβ + Zb + ε, with b ~ N(0, G) and ε ~ N(0, σ²I).

Each formula is compared at MixedLM's own variance estimates, which `assert_parity` reads from "lmm.G" and
"lmm.sigma2". `test_optimiser_reaches_the_maximum` checks those estimates.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from scipy import stats
from scipy.linalg import block_diag

from parity_tests import assert_parity
from parity_tests.strategies import mixed_cases

# MixedLM also warns about any variance below 0.01, which depends only on the units of y.
pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")


def fit_mixedlm(case):
    """Return the fit of a model with one random term, and its variance estimates by quantity id."""
    [term] = case.random
    # The default optimiser often stops before the maximum: see docs/known-defects.md.
    results = sm.MixedLM(case.y, case.X, term.groups, term.Z).fit(reml=case.reml, method="powell", ftol=1e-12)
    return results, {"lmm.G": results.cov_re, "lmm.sigma2": results.scale}


def build_matrices(case, results):
    """Return Z, G and V = ZGZ' + σ²I. The columns of Z are ordered by group."""
    [term] = case.random
    Z = np.hstack([term.Z * (term.groups == group)[:, None] for group in np.unique(term.groups)])
    G = np.kron(np.eye(term.groups.max() + 1), results.cov_re)
    return Z, G, Z @ G @ Z.T + results.scale * np.eye(len(Z))


@given(mixed_cases())
def test_random_intercept_is_compound_symmetry(case):
    results, estimates = fit_mixedlm(case)
    Z, _, V = build_matrices(case, results)
    groups, group_variance = case.random[0].groups, results.cov_re.item()
    compound_symmetry = group_variance * np.equal.outer(groups, groups) + results.scale * np.eye(len(groups))

    assert_parity(case, estimates | {"lmm.Z": Z, "lmm.V": V})
    assert_parity(case, estimates | {"lmm.V": compound_symmetry})


@given(mixed_cases())
def test_fixed_effects_are_generalised_least_squares(case):
    results, estimates = fit_mixedlm(case)
    X, (_, _, V) = case.X, build_matrices(case, results)
    by_hand = np.linalg.solve(X.T @ np.linalg.solve(V, X), X.T @ np.linalg.solve(V, case.y))

    assert_parity(case, estimates | {"lmm.coef": by_hand})
    assert_parity(case, estimates | {"lmm.coef": results.fe_params})


@given(mixed_cases())
def test_fixed_effects_covariance(case):
    """lme4 inverts the fixed effects' block of the information matrix, and MixedLM inverts all of it."""
    results, estimates = fit_mixedlm(case)
    X, p, (_, _, V) = case.X, results.k_fe, build_matrices(case, results)
    C = np.linalg.inv(X.T @ np.linalg.solve(V, X))
    se, information = np.sqrt(np.diag(C)), np.linalg.inv(results.cov_params())

    assert_parity(case, estimates | {"lmm.cov": C, "lmm.se": se, "lmm.corr": C / np.outer(se, se)})
    assert_parity(case, estimates | {"lmm.cov": np.linalg.inv(information[:p, :p])})
    assert_parity(case, estimates | {"lmm.se_joint": results.bse_fe})


@given(mixed_cases())
def test_reml_log_likelihood(case):
    results, estimates = fit_mixedlm(case)
    X, (n, p), (_, _, V) = case.X, case.X.shape, build_matrices(case, results)
    e = case.y - X @ results.fe_params
    log_determinants = np.linalg.slogdet(V)[1] + np.linalg.slogdet(X.T @ np.linalg.solve(V, X))[1]
    criterion = (n - p) * np.log(2 * np.pi) + log_determinants + e @ np.linalg.solve(V, e)

    assert_parity(case, estimates | {"lmm.loglik": -criterion / 2})
    assert_parity(case, estimates | {"lmm.loglik": results.llf})


@given(mixed_cases("ml"))
def test_ml_log_likelihood(case):
    results, estimates = fit_mixedlm(case)
    _, _, V = build_matrices(case, results)
    by_hand = stats.multivariate_normal.logpdf(case.y, case.X @ results.fe_params, V)

    assert_parity(case, estimates | {"lmm.loglik": by_hand})
    assert_parity(case, estimates | {"lmm.loglik": results.llf})


@given(mixed_cases())
def test_random_effects_and_conditional_residuals(case):
    results, estimates = fit_mixedlm(case)
    Z, G, V = build_matrices(case, results)
    e = case.y - case.X @ results.fe_params
    b = G @ Z.T @ np.linalg.solve(V, e)

    for blups, residuals in [(b, e - Z @ b), (list(results.random_effects.values()), results.resid)]:
        scaled_residuals = residuals / np.sqrt(results.scale)
        assert_parity(case, estimates | {"lmm.blups": blups, "lmm.resid_scaled": scaled_residuals})


@given(mixed_cases())
def test_optimiser_reaches_the_maximum(case):
    results, estimates = fit_mixedlm(case)

    assert_parity(case, estimates | {"lmm.optimum": results.llf})


@given(mixed_cases("nested"))
def test_two_variance_components(case):
    """Blocks, and cells within blocks: Z = [Z_block, Z_cell], and G is diagonal."""
    block, cell = sorted(case.random, key=lambda term: term.groups.max())
    data = pd.DataFrame(case.X, columns=case.names).assign(y=case.y, block=block.groups, cell=cell.groups)
    formula = f"y ~ {' + '.join(case.names[1:])}"
    model = smf.mixedlm(formula, data, groups="block", re_formula="1", vc_formula={"cell": "0 + C(cell)"})
    results = model.fit(method="powell")
    variances = {block: results.cov_re.iloc[0, 0], cell: results.vcomp[0]}
    estimates = {"lmm.G": [variances[term] for term in case.random], "lmm.sigma2": results.scale}

    indicators = {term: np.eye(term.groups.max() + 1)[term.groups] for term in case.random}
    Z = np.hstack(list(indicators.values()))
    G = block_diag(*(variances[term] * np.eye(Z_term.shape[1]) for term, Z_term in indicators.items()))
    V = Z @ G @ Z.T + results.scale * np.eye(len(Z))
    by_hand = np.linalg.solve(case.X.T @ np.linalg.solve(V, case.X), case.X.T @ np.linalg.solve(V, case.y))

    assert_parity(case, estimates | {"lmm.coef": by_hand})
    assert_parity(case, estimates | {"lmm.coef": results.fe_params, "lmm.loglik": results.llf})
