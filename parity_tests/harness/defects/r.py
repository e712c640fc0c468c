"""The defects of R's lm, lmtest, sandwich, clubSandwich and lme4. Their `code` is R."""

import numpy as np

from parity_tests.core.model import Array, Quantity
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError
from parity_tests.harness.comparison.overrides import Overrides, compute_original
from parity_tests.harness.comparison.reference import Reference
from parity_tests.harness.defects.defect import (
    FROM_COVARIANCE,
    FROM_LEAST_SQUARES,
    MIXED_FIT,
    Defect,
    get_infinite_bound,
    magnify_tolerance,
)
from parity_tests.harness.defects.statsmodels.diagnostics import (
    HARVEY_COLLIER,
    bound_recursion_error,
    compute_start_condition,
)
from parity_tests.harness.defects.statsmodels.mixed import bound_by_start_value
from parity_tests.harness.defects.statsmodels.units import bound_squared_error, compute_norm_ratio
from parity_tests.harness.subjects.r.process import RError
from reference_impl import LinearFit, covariances, design, linalg, ols, robust

L = LinearFit

LM_TOLERANCE = 1e-7  # lm's default `tol`
CLUB_CUTOFF = 1e-12  # clubSandwich's own, on the eigenvalues of X'X in the data's units
ILL_SCALED = 30  # the condition number of the random slopes' covariates, beside a column of ones
NEAR_BOUND = 0.01  # a diagonal entry of lme4's Cholesky factor, which is bounded by 0
SANDWICH_TYPES = (*covariances.HC, covariances.CLUSTER, covariances.HAC)
CLUB_TYPES = (covariances.CR2, covariances.CR3)


def compute_meat_of_all_rows(fit: LinearFit) -> Array:
    """The factors of the meat count every row and cluster. The bread counts the rows of positive weight."""
    row_count = len(fit.y)
    if fit.covariance is covariances.CLUSTER:
        counts = [len(np.unique(codes)) for codes in fit.cluster_codes]
        factors = [
            1 if fit.correction == "none" else robust.cluster_factor(G, row_count, fit.p) for G in counts
        ]
        parts = zip((1, 1, -1), factors, fit.cluster_sums, strict=False)
        meat = sum(sign * factor * u @ u.T for sign, factor, u in parts)
    else:
        meat = compute_original(fit, L.basis_cov)
        if fit.covariance is covariances.HC1 or fit.correction == "hac":
            meat = meat * (row_count / (row_count - fit.p)) / (fit.n / fit.df_resid)
    return np.asarray(meat) * (fit.n / row_count) ** 2


def count_zero_weight_rows(evaluation: CaseEvaluation) -> Overrides[LinearFit]:
    """hatvalues() omits the rows of weight zero, so R recycles the leverages of the others."""
    return {
        L.basis_cov: compute_meat_of_all_rows,
        L.h: lambda f: np.resize(compute_original(f, L.h)[f.used], len(f.y)),
    }


def find_small_scores(fit: LinearFit) -> Array:
    return (np.abs(fit.Xw * compute_original(fit, L.e)[:, None]) < linalg.EPS).all(axis=1) & fit.used


def zero_small_residuals(evaluation: CaseEvaluation) -> Overrides[LinearFit]:
    """Only the meat loses these residuals. The residual sum of squares keeps them."""
    return {
        L.e: lambda f: compute_original(f, L.e) * ~find_small_scores(f),
        L.sse: lambda f: ols.sum_of_squares(compute_original(f, L.e)),
    }


def has_dropped_column(evaluation: CaseEvaluation) -> bool:
    """Whether a column is below lm's tolerance, and the subject's degrees of freedom show it dropped."""
    fit = evaluation.fit
    unexplained = np.min(np.abs(fit.R.diagonal()) / design.column_norms(fit.R))
    try:
        # lm's own estimate of the unexplained fraction is rounded.
        return unexplained < 1.01 * LM_TOLERANCE and bool(evaluation.read_array("lm.df_resid") > fit.df_resid)
    except SubjectError:
        return False


def is_below_club_cutoff(fit: LinearFit) -> bool:
    return bool(fit.covariance is covariances.CR2 and np.linalg.norm(fit.R, -2) ** 2 < 2 * CLUB_CUTOFF)


def is_ill_conditioned_for_club(evaluation: CaseEvaluation) -> bool:
    fit = evaluation.fit
    condition = np.linalg.cond(fit.R) if fit.covariance is covariances.CR2 else fit.columns.condition
    return fit.covariance in CLUB_TYPES and (condition > 10 or is_below_club_cutoff(fit))


def bound_club_error(evaluation: CaseEvaluation, quantity: Quantity, reference: Reference) -> Array | float:
    """Under CR2 the hat matrix has the error of inverting X'X with its columns unscaled."""
    fit = evaluation.fit
    if fit.covariance is not covariances.CR2:
        return bound_squared_error(evaluation, quantity, reference)
    if is_below_club_cutoff(fit):
        return np.inf
    return magnify_tolerance(
        evaluation, quantity, reference, compute_norm_ratio(fit.R) ** 2 * fit.columns.condition
    )


def get_slope_covariates(evaluation: CaseEvaluation) -> Array:
    Z = np.unique(np.hstack([term.Z for term in evaluation.case.random]), axis=1)
    return Z[:, (Z != 1).any(axis=0)]


def is_suboptimal_slope_fit(evaluation: CaseEvaluation) -> bool:
    fit = evaluation.fit
    return not evaluation.failure and get_slope_covariates(evaluation).size > 0 and fit.loglik < fit.optimum


def has_ill_scaled_slopes(evaluation: CaseEvaluation) -> bool:
    return np.linalg.cond(np.insert(get_slope_covariates(evaluation), 0, 1, axis=1)) > ILL_SCALED


def is_near_bound(evaluation: CaseEvaluation) -> bool:
    return min(np.abs(np.linalg.qr(L.T)[1].diagonal()).min() for L in evaluation.fit.factors) < NEAR_BOUND


RESTART_ADVICE = (
    "Give lmer the right variances as its start: for each term, the lower Cholesky factor of G/σ². "
    "lmparity check prints G and σ²."
)


DEFECTS = [
    Defect(
        "harvtest-start",
        "harvtest loses digits if the first rows are nearly dependent",
        "It inverts X'X of the first p rows, which squares their condition number, and updates that inverse.",
        "Compute each recursive residual from a fit to the rows before it, and test their mean.",
        HARVEY_COLLIER,
        lambda e: compute_start_condition(e.fit) > 10,
        ("recursion-start", "lm.harvey_collier"),
        "lmtest::harvtest(lm(y ~ x + z, d))$statistic",
        error_bound=bound_recursion_error,
        rounding=True,
    ),
    Defect(
        "sandwich-zero-weights",
        "sandwich counts rows of weight zero",
        "Its meat is averaged over all rows, and its bread over those of positive weight, so standard errors "
        "are too small by the share of rows that have no weight. The small-sample factors count those rows "
        "too, and HC2 and HC3 pair the residuals with the wrong leverages.",
        "Leave those rows out, as with lm(..., subset = w > 0). That also closes the gaps in a time series.",
        FROM_COVARIANCE,
        lambda e: e.fit.covariance in SANDWICH_TYPES and not e.fit.used.all(),
        ("zero-weights-HC0", "lm.se"),
        'sqrt(diag(sandwich::vcovHC(lm(y ~ x, d, weights = w), "HC0")))',
        overrides=count_zero_weight_rows,
    ),
    Defect(
        "sandwich-small-scores",
        "vcovHC takes residuals in small units for zero",
        "It sets a residual to zero if its product with every column is below 2.2e-16, whatever the units.",
        "Multiply the response by a large number before fitting.",
        FROM_COVARIANCE,
        lambda e: e.fit.covariance in covariances.HC and find_small_scores(e.fit).any(),
        ("small-scores", "lm.se"),
        'sqrt(diag(sandwich::vcovHC(lm(I(y / 1e8) ~ 0 + I(x / 1e8), d), "HC0")))',
        overrides=zero_small_residuals,
    ),
    Defect(
        "lm-tolerance",
        "lm drops a column that is nearly, but not quite, dependent",
        "A column goes if the columns before it leave less than 1e-7 of its length unexplained. A large "
        "offset is enough. Its coefficient is then NA, and all else is that of the smaller model.",
        "Centre the columns, or take from each what the columns before it explain, as poly() does.",
        FROM_LEAST_SQUARES,
        has_dropped_column,
        ("large-offset", "lm.sse"),
        "deviance(lm(y ~ I(x + 1e8), d))",
        error_bound=get_infinite_bound,
        raises=(RError,),
        documented=True,
    ),
    Defect(
        "club-conditioning",
        "clubSandwich loses digits on nearly dependent columns, and CR2 on columns in very different units",
        "It builds each cluster's part of the hat matrix from the inverse of X'X, which squares the "
        "condition number. For CR2 it inverts by eigenvalues, without scaling the columns, and drops those "
        "below 1e-12. With a timestamp among the columns, not even the first digit need be right.",
        "Scale the columns, and take from each what the columns before it explain, as poly() does.",
        FROM_COVARIANCE,
        is_ill_conditioned_for_club,
        ("small-units-CR2", "lm.df"),
        'clubSandwich::coef_test(lm(y ~ I(x / 1e7), d), "CR2", cluster = d$id)$df_Satt',
        error_bound=bound_club_error,
        raises=(RError,),
        rounding=True,
    ),
    Defect(
        "lmer-units",
        "lmer stops short when a random slope's covariate is not in standard units",
        "It starts from G = σ²I and stops when its steps or its gains are small, whatever the covariate's "
        "units and origin. That can be far below the maximum.",
        RESTART_ADVICE,
        MIXED_FIT,
        lambda e: is_suboptimal_slope_fit(e) and has_ill_scaled_slopes(e),
        ("sleepstudy-large-units", "lmm.optimum"),
        "logLik(lme4::lmer(Reaction ~ I(Days * 1000) + (I(Days * 1000) | Subject), d))",
        error_bound=bound_by_start_value,
        rounding=True,
    ),
    Defect(
        "lmer-boundary",
        "lmer stops short near a singular G",
        "It searches among triangular L with G = σ²LL', and keeps the diagonal from going below zero. Near "
        "that bound the likelihood is flat in L, or has a lower local maximum, where the search ends.",
        RESTART_ADVICE,
        MIXED_FIT,
        lambda e: is_suboptimal_slope_fit(e) and is_near_bound(e),
        ("mixed-local-optimum", "lmm.optimum"),
        "logLik(lme4::lmer(y ~ x + (x | g), d))",
        error_bound=bound_by_start_value,
        rounding=True,
    ),
]
