"""Each listed mutant does what its explanation says.

The expected values here share no code with the reference.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy import diag, eye, log, ones, outer, pi, sqrt
from numpy.linalg import inv, slogdet
from scipy import stats

from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import fixtures
from parity_tests.harness.comparison.reference import fix_ratios, make_reference
from parity_tests.harness.mutants import MUTANTS
from parity_tests.harness.quantities import CATALOGUE

PLAIN = replace(fixtures.load_fixture("worked-example"), q=np.array([1.0, -1]))
X, y, R, q, u = PLAIN.X, PLAIN.y, PLAIN.R, PLAIN.q, PLAIN.mean_weights
n, p, G, LAGS = 30, 3, 6, 5
g, lag_matrix = np.arange(n) // 5, abs(np.arange(n) - np.arange(n)[:, None])
ZEROS = np.where(np.arange(n) < 4, 0, u)


def fit_least_squares(X=X, y=y, w=1.0):
    """Least squares, straight from the normal equations."""
    w = w * ones(n)
    B = inv(X.T * w @ X)
    b = B @ (X.T * w) @ y
    e = y - X @ b
    return SimpleNamespace(B=B, b=b, e=e, sse=w @ e**2, A=B @ (X.T * w))


B, b, e, sse, A = vars(fit_least_squares()).values()
s2, h, tss = sse / (n - p), diag(X @ A), ((y - y.mean()) ** 2).sum()
se, v = sqrt(s2 * diag(B)), s2 * h
t, W = b / se, (R @ b - q) @ inv(s2 * R @ B @ R.T) @ (R @ b - q)
F, loglik = (tss - sse) / 2 / s2, stats.norm.logpdf(e, scale=sqrt(sse / n)).sum()
trial_e, weighted, with_zeros = y - X @ PLAIN.trial_coef, fit_least_squares(w=u), fit_least_squares(w=ZEROS)
s2_deleted = np.array([fit_least_squares(w=np.arange(n) != i).sse for i in range(n)]) / (n - p - 1)


def compute_sandwich_se(factor, fit=None):
    """Standard errors, if the errors' covariance is this factor times the products of the residuals."""
    fit = fit or fit_least_squares()
    return sqrt(diag(fit.A @ (factor * outer(fit.e, fit.e)) @ fit.A.T))


def compute_jackknife_se():
    shifts = np.array([fit_least_squares(w=g != k).b - b for k in range(G)])
    return sqrt((shifts**2).sum(0))


SAME = g == g[:, None]
CLUSTER_T = b / compute_sandwich_se(SAME * G / (G - 1) * (n - 1) / (n - p))
NO_CONSTANT = {"X": X[:, 1:], "names": ("x1", "x2"), "has_constant": False, "terms": ()}
REPEATED = {"X": X[:, [0, 1, 2, 2]], "names": ("1", "x1", "x2", "again"), "terms": ()}
CLUSTERS, HC0, HAC = (
    {"cov_type": "cluster", "clusters": g},
    {"cov_type": "HC0"},
    {"cov_type": "HAC", "maxlags": LAGS},
)

# By mutant: how the case differs from the worked example, and the value of the quantity that it shows in.
LINEAR = {
    "n-for-df": ({}, sse / n),
    "n-less-one": ({}, sse / (n - 1)),
    "intercept-uncounted": ({}, 28),
    "intercept-counted-twice": ({}, 26),
    "columns-for-rank": (REPEATED, 26),
    "mean-square-for-sum": ({}, s2),
    "sd-for-variance": ({}, sqrt(s2)),
    "explained-for-residual": ({}, ((X @ b - y.mean()) ** 2).sum()),
    "variance-for-se": ({}, se**2),
    "trace-for-covariance": ({}, ones(p) * sqrt(se @ se)),
    "unscaled-covariance": ({}, B),
    "residuals-for-errors": ({}, A @ (s2 * (eye(n) - X @ A)) @ A.T),
    "errors-for-residuals": ({}, s2 * eye(n)),
    "cross-product-for-covariance": ({}, X.T @ X),
    "residual-sign": ({}, -e),
    "intercept-last": ({}, b[[1, 2, 0]]),
    "r2-uncentred": ({}, 1 - sse / (y @ y)),
    "r2-centred": (NO_CONSTANT, 1 - fit_least_squares(X[:, 1:]).sse / tss),
    "constant-in-df-model": ({}, 3),
    "loglik-at-s2": ({}, stats.norm.logpdf(e, scale=sqrt(s2)).sum()),
    "loglik-without-constant": ({}, -n / 2 * (log(sse / n) + 1)),
    "loglik-without-weights": ({"weights": u}, -n / 2 * (log(2 * pi * weighted.sse / n) + 1)),
    "scale-ignored": ({}, stats.norm.logpdf(trial_e, scale=sqrt(np.mean(trial_e**2))).sum()),
    "scale-as-sd": ({}, stats.norm.logpdf(trial_e, scale=PLAIN.trial_scale).sum()),
    "aic-counts-scale": ({}, 8 - 2 * loglik),
    "p-without-abs": ({"y": -y}, 2 * stats.t.sf(-t, n - p)),
    "one-sided-p": ({}, stats.t.sf(abs(t), n - p)),
    "p-by-subtraction": ({"y": y + 1e4}, [0, *2 * stats.t.sf(abs(t[1:]), n - p)]),
    "normal-for-t": ({}, 2 * stats.norm.sf(abs(t))),
    "t-for-normal": ({"use_t": False}, 2 * stats.t.sf(abs(t), n - p)),
    "one-sided-interval": ({}, b[:, None] + outer(se, stats.t.ppf([0.05, 0.95], n - p))),
    "chi2-for-f": ({}, stats.chi2.sf(W, 2)),
    "wald-undivided": ({}, 2 * F),
    "f-for-wald": ({}, W / 2),
    "q-ignored": ({}, 2 * F),
    "classical-f": (HC0, F),
    "average-se-trace": ({}, sqrt(v.sum())),
    "average-se-mean": ({}, sqrt(v.mean())),
    "average-se-independent": ({}, sqrt(v.sum() / n**2)),
    "weighted-total": ({}, u @ X @ b),
    "weighted-over-n": ({}, u @ X @ b / n),
    "weighted-se-independent": ({}, sqrt(u**2 @ v) / n),
    "mean-for-observation": ({}, sqrt(v)),
    "equal-prediction-variance": (
        {"weights": u},
        sqrt(weighted.sse / (n - p) * (diag(X @ weighted.B @ X.T) + 1)),
    ),
    "weights-ignored": ({"weights": u}, b),
    "weights-squared": ({"weights": u}, fit_least_squares(X * u[:, None], y * u).b),
    "residuals-unweighted": ({"weights": u}, weighted.e @ weighted.e / (n - p)),
    "leverage-unweighted": ({"weights": u}, diag(X @ weighted.B @ X.T) * sqrt(u)),
    "zero-weights-counted": ({"weights": ZEROS}, n - p),
    "zero-weights-in-meat": ({"weights": ZEROS} | HC0, compute_sandwich_se(eye(n), with_zeros) * 26 / 30),
    "as-nonrobust": (HC0, se),
    "as-HC0": ({}, compute_sandwich_se(eye(n))),
    "as-HC1": ({}, compute_sandwich_se(eye(n) * n / (n - p))),
    "as-HC2": ({}, compute_sandwich_se(diag(1 / (1 - h)))),
    "as-HC3": ({}, compute_sandwich_se(diag(1 / (1 - h) ** 2))),
    "summed-meat": (HC0, sqrt(sse * diag(B))),
    "cluster-no-factor": (CLUSTERS, compute_sandwich_se(SAME)),
    "cluster-g-factor": (CLUSTERS, compute_sandwich_se(SAME * 6 / 5)),
    "cluster-jackknife": (CLUSTERS, compute_jackknife_se()),
    "cluster-columns": (CLUSTERS | REPEATED, [*compute_sandwich_se(SAME * 6 / 5 * 29 / 26), np.nan]),
    "cluster-df": (CLUSTERS, 2 * stats.t.sf(abs(CLUSTER_T), n - p)),
    "extra-df-factor": (HC0, compute_sandwich_se(eye(n) * 30 / 27)),
    "hac-bandwidth": (HAC, compute_sandwich_se(np.maximum(1 - lag_matrix / LAGS, 0))),
    "hac-automatic-lags": (
        HAC,
        compute_sandwich_se(np.maximum(1 - lag_matrix / 4, 0)),
    ),  # the rule gives 3 lags for 30 rows
    "internal-for-external": ({}, e / sqrt(s2 * (1 - h))),
    "external-in-cooks": ({}, e**2 * h / (p * s2_deleted * (1 - h) ** 2)),
    "studentised-without-leverage": ({}, e / sqrt(s2)),
    "vif-uncentred": (
        {},
        [X[:, j] @ X[:, j] / fit_least_squares(np.delete(X, j, 1), X[:, j]).sse for j in (1, 2)],
    ),
    "type-1-for-2": ({}, [tss - fit_least_squares(X[:, :2]).sse, fit_least_squares(X[:, :2]).sse - sse]),
}

GROUPED, RATIO = fixtures.load_fixture("u40"), 0.75
Z = 1.0 * (GROUPED.random[0].groups[:, None] == np.unique(GROUPED.random[0].groups))


def fit_mixed_model(ratio=RATIO, reml=True, beta=None):
    """The mixed model at this ratio, with σ² at its best, and the fixed effects too unless they are given."""
    X, y, df = GROUPED.X, GROUPED.y, 40 - 2 * reml
    Omega = eye(40) + ratio * Z @ Z.T
    M = inv(X.T @ inv(Omega) @ X)
    beta = M @ X.T @ inv(Omega) @ y if beta is None else beta
    e = y - X @ beta
    s2 = e @ inv(Omega) @ e / df
    loglik = -(df * log(2 * pi * s2) + df + slogdet(Omega)[1] - reml * slogdet(M)[1]) / 2
    effects = ratio * Z.T @ inv(Omega) @ e
    return SimpleNamespace(beta=beta, s2=s2, cov=s2 * M, loglik=loglik, marginal=X @ beta, effects=effects)


def compute_joint_covariance(step=1e-3):
    """The inverse of the curvature in the fixed effects and the ratio, by differences."""
    centre, offsets = np.append(fit_mixed_model().beta, RATIO), step * eye(3)

    def compute_loglik(point):
        return fit_mixed_model(point[2], beta=point[:2]).loglik

    H = [
        [
            compute_loglik(centre + a + b)
            - compute_loglik(centre + a - b)
            - compute_loglik(centre - a + b)
            + compute_loglik(centre - a - b)
            for a in offsets
        ]
        for b in offsets
    ]
    return inv(-np.array(H) / (4 * step**2))


def compute_prediction_error_variances():
    """From the inverse of Henderson's equations."""
    both = np.hstack([GROUPED.X, Z])
    return fit_mixed_model().s2 * diag(inv(both.T @ both + diag([0, 0, *ones(Z.shape[1]) / RATIO])))[2:]


REML, JOINT = fit_mixed_model(), compute_joint_covariance()
MIXED = {
    "reml-terms-left-out": (
        {},
        stats.multivariate_normal(REML.marginal, REML.s2 * (eye(40) + RATIO * Z @ Z.T)).logpdf(GROUPED.y),
    ),
    "ml-for-reml": ({}, fit_mixed_model(reml=False).loglik),
    "reml-constant": ({}, REML.loglik + slogdet(GROUPED.X.T @ GROUPED.X)[1] / 2),
    "reml-bic": ({}, 4 * log(38) - 2 * REML.loglik),
    "joint-for-gls": ({}, sqrt(diag(JOINT)[:2])),
    "gls-for-joint": ({}, sqrt(diag(REML.cov))),
    "ml-se-inflated": ({"reml": False}, sqrt(diag(fit_mixed_model(reml=False).cov) * 40 / 38)),
    "mixed-t-for-normal": ({}, 2 * stats.t.sf(abs(REML.beta) / sqrt(diag(JOINT)[:2]), 38)),
    "marginal-for-conditional": ({}, REML.marginal),
    "conditional-for-marginal": ({}, REML.marginal + Z @ REML.effects),
    "prediction-error-variance": ({}, compute_prediction_error_variances()),
    "variance-se-units": ({}, [sqrt(REML.s2 * JOINT[2, 2])]),
    "term-left-out": ({}, REML.s2 * eye(40)),
    "gradient-sign": (
        {"trial_factors": (np.array([[-0.5]]),)},
        [(fit_mixed_model(0.5001**2).loglik - fit_mixed_model(0.4999**2).loglik) / 2e-4],
    ),
}


@pytest.mark.parametrize("id", MUTANTS)
def test_mutant_gives_the_value_that_its_explanation_describes(id):
    mutant = MUTANTS[id]
    changes, expected = (MIXED if mutant.is_mixed else LINEAR)[id]
    reference = make_reference(replace(GROUPED if mutant.is_mixed else PLAIN, **changes))
    reference = fix_ratios(reference, [np.array([[RATIO]])]) if mutant.is_mixed else reference
    with suppress_warnings():
        original, mutated = (
            fit.get_value(CATALOGUE[mutant.quantity_id])
            for fit in (reference, reference.with_overrides(id, mutant.overrides))
        )

    # Differences give the mixed model's derivatives to about five digits.
    np.testing.assert_allclose(
        mutated,
        expected,
        rtol=1e-4 if mutant.is_mixed else 1e-9,
        atol=1e-13 if id == "residuals-for-errors" else 0,
    )
    assert not np.allclose(original, expected, rtol=2e-4, atol=0, equal_nan=True)
