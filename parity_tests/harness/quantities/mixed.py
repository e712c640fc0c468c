"""The mixed model's quantities: an id, a description, a property of the fit, and its formula."""

from parity_tests.core.model import Quantity, Tag
from parity_tests.harness.quantities.comparators import (
    COEFFICIENT,
    COUNT,
    COVARIANCE_MATRIX,
    EFFECT_COVARIANCE,
    GRADIENT,
    JOINT_COVARIANCE,
    LARGEST_ENTRY,
    LOG_LIKELIHOOD_OPTIMUM,
    PREDICTION,
    PROBABILITY,
    RANDOM_EFFECT,
    RELATIVE,
    ROW_MAXIMUM,
    STATISTIC,
)
from parity_tests.harness.quantities.linear import MAX_MATRIX_ROWS
from reference_impl import MixedFit, estimation, inference, influence, ols, prediction
from reference_impl.mixed import dense, kenward_roger, small_sample, summaries

M = MixedFit
Q = Quantity[MixedFit]
CORE, DATA_ONLY, PER_TERM = Tag.CORE, Tag.DATA_ONLY, Tag.PER_TERM


def has_few_rows(fit: MixedFit) -> bool:
    return fit.n <= MAX_MATRIX_ROWS


def has_small_blocks(fit: MixedFit) -> bool:
    return fit.fast_model.small


def is_reml(fit: MixedFit) -> bool:
    return fit.reml


def has_hypothesis(fit: MixedFit) -> bool:
    return fit.hypothesis is not None


def has_new_rows(fit: MixedFit) -> bool:
    return fit.X_new is not None


def has_trial(fit: MixedFit) -> bool:
    return fit.trial_factors is not None


def has_trial_coef(fit: MixedFit) -> bool:
    return has_trial(fit) and fit.trial_coef is not None and fit.columns.full_rank


def has_single_random_intercept(fit: MixedFit) -> bool:
    return len(fit.terms) == 1 and fit.terms[0].k == 1 and bool((fit.terms[0].Z == 1).all())


TOPICS = {
    "mixed models": [
        Q("lmm.optimum", "The greatest log-likelihood. The reference's log-likelihood at a program's estimates is compared with it.", M.optimum, dense.reml_loglik, LOG_LIKELIHOOD_OPTIMUM, tags=CORE),
        Q("lmm.nobs", "The number of observations.", M.nobs, ols.observations, COUNT, tags=CORE | DATA_ONLY),
        Q("lmm.group_sizes", "The number of groups, and their least, greatest and mean size, for the factor that has the fewest groups.", M.group_sizes, summaries.group_sizes, STATISTIC, "m", tags=DATA_ONLY),
        Q("lmm.Z", "The design of the random effects.", M.Z, dense.random_design, STATISTIC, "..", has_few_rows, tags=DATA_ONLY),
        Q("lmm.G", "The covariance of one group's random effects, term by term.", M.G, summaries.group_covariance, RELATIVE, "g", tags=CORE | PER_TERM),
        Q("lmm.variances", "Each term's lower triangle of G, row by row, as a summary lists it.", M.variances, summaries.group_covariance, RELATIVE, "s", tags=PER_TERM),
        Q("lmm.V", "The covariance of the response.", M.V, dense.marginal_covariance, COVARIANCE_MATRIX, "..", has_few_rows),
        Q("lmm.sigma2", "The residual variance.", M.sigma2, dense.profiled_sigma2, RELATIVE, tags=CORE),
        Q("lmm.icc", "The intraclass correlation of a random intercept.", M.icc, summaries.intraclass_correlation, RELATIVE, "", has_single_random_intercept),
        Q("lmm.loglik", "The log-likelihood at the estimates: restricted, unless ML was asked for.", M.loglik, dense.reml_loglik, STATISTIC, tags=CORE),
        Q("lmm.aic", "AIC, counting the fixed effects and every variance parameter.", M.aic, estimation.aic, STATISTIC),
        Q("lmm.bic", "BIC, counting the fixed effects and every variance parameter, with log n as in lme4.", M.bic, estimation.bic, STATISTIC),
        Q("lmm.coef", "The fixed effects.", M.coef, dense.gls_coef, COEFFICIENT, "p", tags=CORE),
        Q("lmm.cov", "The fixed effects' covariance as R gives it, with the variances taken as known.", M.cov, dense.gls_cov, COVARIANCE_MATRIX, "pp", tags=CORE),
        Q("lmm.se", "The fixed effects' standard errors as R gives them.", M.se, inference.standard_errors, RELATIVE, "p", tags=CORE),
        Q("lmm.corr", "The correlations of the fixed effects.", M.corr, inference.correlations, STATISTIC, "pp"),
        Q("lmm.t", "Each fixed effect over lme4's standard error.", M.t, inference.t_ratios, STATISTIC, "p", tags=CORE),
        Q("lmm.blups", "The predicted random effects, term by term and group by group.", M.blups, dense.blups, RANDOM_EFFECT, ".", tags=PER_TERM),
        Q("lmm.blup_cov", "Each group's conditional covariance, with the fixed effects taken as known.", M.blup_cov, dense.conditional_cov, EFFECT_COVARIANCE, ".", has_small_blocks, tags=PER_TERM, exponent=1),
        Q("lmm.fitted_marginal", "The fitted values for a new group.", M.fitted_marginal, ols.fitted_values, LARGEST_ENTRY, "n", tags=CORE),
        Q("lmm.fitted", "The fitted values for the groups at hand.", M.fitted, summaries.conditional_fitted, LARGEST_ENTRY, "n", tags=CORE),
        Q("lmm.new_mean", "Predictions at new rows, for a new group.", M.new_mean, ols.fitted_values, PREDICTION, ".", has_new_rows),
        Q("lmm.resid_marginal", "The residuals from the fixed part.", M.resid_marginal, ols.residuals, LARGEST_ENTRY, "n"),
        Q("lmm.resid", "The conditional residuals.", M.resid, ols.residuals, LARGEST_ENTRY, "n", tags=CORE),
        Q("lmm.resid_scaled", "The conditional residuals over σ.", M.resid_scaled, influence.standardise, LARGEST_ENTRY, "n"),
    ],
    "mixed inference": [
        Q("lmm.loglik_at", "The log-likelihood at trial variance ratios.", M.loglik_at, dense.reml_loglik, STATISTIC, "", has_trial),
        Q("lmm.score_at", "The log-likelihood's slope at trial ratios, in the entries of each term's Cholesky factor L, where G = σ²LL'.", M.score_at, dense.score, GRADIENT, ".", has_trial, tags=PER_TERM),
        Q("lmm.hessian_at", "The log-likelihood's curvature at trial ratios, in the fixed effects and the ratios G/σ².", M.hessian_at, dense.hessian, COVARIANCE_MATRIX, "..", lambda f: has_trial(f) and f.columns.full_rank),
        Q("lmm.loglik_at_coef", "The log-likelihood at trial ratios and trial fixed effects.", M.loglik_at_coef, estimation.log_likelihood_at_offset, STATISTIC, "", has_trial_coef),
        Q("lmm.score_at_coef", "The log-likelihood's slope in the fixed effects, at trial ratios and trial fixed effects.", M.score_at_coef, estimation.score_at_offset, RELATIVE, "p", has_trial_coef),
        Q("lmm.satterthwaite_df", "Satterthwaite's degrees of freedom for each fixed effect, as lmerTest gives them.", M.satterthwaite_df, small_sample.matched_df, RELATIVE, "p"),
        Q("lmm.satterthwaite_pvalue", "The p-values of t on Satterthwaite's degrees of freedom.", M.satterthwaite_pvalue, inference.two_sided_p, PROBABILITY, "p"),
        Q("lmm.satterthwaite_ci", "Confidence intervals for the fixed effects, from lme4's standard errors and Satterthwaite's t.", M.satterthwaite_ci, inference.interval, ROW_MAXIMUM, "pi"),
        Q("lmm.kenward_roger_se", "The fixed effects' standard errors from Kenward and Roger's adjusted covariance, as pbkrtest gives them.", M.kenward_roger_se, kenward_roger.adjusted_covariance, RELATIVE, "p", is_reml),
        Q("lmm.kenward_roger_df", "Kenward and Roger's degrees of freedom for each fixed effect.", M.kenward_roger_df, kenward_roger.contrast_df, RELATIVE, "p", is_reml),
        Q("lmm.kenward_roger_pvalue", "The p-values of t with Kenward and Roger's standard errors and degrees of freedom.", M.kenward_roger_pvalue, inference.two_sided_p, PROBABILITY, "p", is_reml),
        Q("lmm.cov_joint", "The fixed effects' covariance as MixedLM gives it: their block of the inverse of −H.", M.cov_joint, dense.hessian, JOINT_COVARIANCE, "pp", tags=CORE),
        Q("lmm.se_joint", "The fixed effects' standard errors as MixedLM gives them.", M.se_joint, inference.standard_errors, RELATIVE, "p", tags=CORE),
        Q("lmm.z", "Each fixed effect over MixedLM's standard error.", M.z, inference.t_ratios, STATISTIC, "p", tags=CORE),
        Q("lmm.pvalue", "The p-values of z under the normal distribution.", M.pvalue, inference.two_sided_p, PROBABILITY, "p", tags=CORE),
        Q("lmm.ci", "Confidence intervals for the fixed effects, from MixedLM's standard errors and the normal distribution.", M.ci, inference.interval, ROW_MAXIMUM, "pi", tags=CORE),
        Q("lmm.contrast", "The estimate of Rβ, for the hypothesis Rβ = q.", M.contrast, ols.fitted_values, PREDICTION, ".", has_hypothesis),
        Q("lmm.contrast_se", "The standard error of each row's estimate of Rβ.", M.contrast_se, prediction.mean_se, RELATIVE, ".", has_hypothesis),
        Q("lmm.wald", "The Wald statistic for Rβ = q.", M.wald, inference.wald, STATISTIC, "", has_hypothesis),
        Q("lmm.wald_pvalue", "The p-value of the Wald statistic, as χ².", M.wald_pvalue, inference.chi2_p, PROBABILITY, "", has_hypothesis),
        Q("lmm.G_se", "The standard errors of each term's lower triangle of G.", M.G_se, summaries.variance_se, RELATIVE, "s", tags=PER_TERM),
    ],
}  # fmt: skip
