"""The linear model's quantities, by topic: an id, a description, a property of the fit, and its formula."""

from typing import Any

import numpy as np

from parity_tests.core.model import Array, Quantity, Tag
from parity_tests.harness.quantities.case_fit import CaseFit
from parity_tests.harness.quantities.comparators import (
    COEFFICIENT,
    COUNT,
    COVARIANCE_MATRIX,
    HALF_WIDTH,
    LARGEST_ENTRY,
    PREDICTION,
    PROBABILITY,
    RELATIVE,
    ROW_MAXIMUM,
    STATISTIC,
    SUM_OF_SQUARES,
)
from reference_impl import (
    LinearFit,
    algebra,
    anova,
    clusters,
    covariances,
    design,
    diagnostics,
    estimation,
    inference,
    influence,
    linalg,
    ols,
    prediction,
    robust,
    specification_tests,
)

L = LinearFit
Q = Quantity[LinearFit]
CORE, COVARIANCE, DISTRIBUTION = Tag.CORE, Tag.COVARIANCE, Tag.DISTRIBUTION
DATA_ONLY, WALD_TEST = Tag.DATA_ONLY, Tag.WALD_TEST

MAX_MATRIX_ROWS = 100  # for an n × n quantity
MAX_ANOVA_TERMS = 40  # for a table, which refits for each term
MAX_ROWS_WITH_OWN_DF = 1000  # for intervals at every row, if each has its own degrees of freedom
MAX_WHITE_COLUMNS = 12  # White's test regresses on every product of two columns
MAX_RECURSIVE_ROWS = 2000  # for recursive residuals, which libraries compute in a loop over the rows
MIN_RESIDUAL_TEST_DF = 5
MAX_TEXTBOOK_CONDITION = 30  # the condition number up to which the explicit inverse is checked


def has_full_rank(fit: LinearFit) -> bool:
    return fit.columns.full_rank


def is_unweighted(fit: LinearFit) -> bool:
    return fit.weights is None and fit.error_cov is None


def has_independent_errors(fit: LinearFit) -> bool:
    return fit.error_cov is None or fit.error_cov.ndim == 1


def has_few_rows(fit: LinearFit) -> bool:
    return len(fit.y) <= MAX_MATRIX_ROWS and has_independent_errors(fit)


def has_df_per_row(fit: LinearFit) -> bool:
    return fit.covariance.has_row_df and fit.use_t


def has_row_intervals(fit: LinearFit) -> bool:
    return not has_df_per_row(fit) or len(fit.y) <= MAX_ROWS_WITH_OWN_DF


def has_slopes(fit: LinearFit) -> bool:
    return fit.df_model > 0


def is_well_conditioned(fit: LinearFit) -> bool:
    return has_full_rank(fit) and fit.columns.condition <= MAX_TEXTBOOK_CONDITION


def has_hypothesis(fit: LinearFit) -> bool:
    return fit.hypothesis is not None


def has_new_rows(fit: LinearFit) -> bool:
    return fit.X_new is not None


def has_trial(fit: LinearFit) -> bool:
    return fit.trial_coef is not None


def has_unweighted_trial(fit: LinearFit) -> bool:
    return has_trial(fit) and is_unweighted(fit) and fit.trial_scale is not None


def has_small_unweighted_trial(fit: LinearFit) -> bool:
    return has_unweighted_trial(fit) and has_few_rows(fit)


def has_average(fit: LinearFit) -> bool:
    return bool(fit.used.all() or fit.columns.estimable(fit.X).all())


def has_mean_weights(fit: LinearFit) -> bool:
    return fit.mean_weights is not None and has_average(fit)


def has_deletion_diagnostics(fit: LinearFit) -> bool:
    return has_independent_errors(fit) and fit.df_resid > 1


def has_vif(fit: LinearFit) -> bool:
    return fit.constant_column is not None and fit.p > 1 and has_full_rank(fit) and is_unweighted(fit)


def has_few_terms(fit: LinearFit) -> bool:
    return len(fit.terms) <= MAX_ANOVA_TERMS


def has_anova_table(fit: LinearFit) -> bool:
    return fit.cov_type == "nonrobust" and has_few_terms(fit) and any(term.variables for term in fit.terms)


def has_type3(fit: LinearFit) -> bool:
    return has_anova_table(fit) and has_full_rank(fit)


def has_robust_anova_table(fit: LinearFit) -> bool:
    return (
        fit.covariance in covariances.HC
        and has_few_terms(fit)
        and has_full_rank(fit)
        and bool(fit.tested_terms)
    )


def has_nested_model(fit: LinearFit) -> bool:
    return has_hypothesis(fit) and has_anova_table(fit) and 0 < fit.nested_df < fit.p


def has_omnibus(fit: LinearFit) -> bool:
    return fit.n >= diagnostics.OMNIBUS_ROWS


def has_residual_tests(fit: LinearFit) -> bool:
    """The tests do not depend on the covariance, so they are compared only under the classical one."""
    is_ordinary = is_unweighted(fit) and fit.cov_type == "nonrobust" and has_full_rank(fit)
    return is_ordinary and fit.df_resid >= MIN_RESIDUAL_TEST_DF and not fit.perfect


def has_breusch_pagan(fit: LinearFit) -> bool:
    return has_residual_tests(fit) and fit.constant_column is not None and fit.p > 1


def has_white(fit: LinearFit) -> bool:
    return has_breusch_pagan(fit) and fit.p <= MAX_WHITE_COLUMNS and fit.p * (fit.p + 1) // 2 < fit.n


def has_independent_columns(X: Array) -> bool:
    return len(design.independent_columns(X)) == X.shape[1]


def has_goldfeld_quandt(fit: LinearFit) -> bool:
    halves = np.split(fit.X, [fit.n // 2])
    return has_residual_tests(fit) and fit.n // 2 > fit.p and all(map(has_independent_columns, halves))


def has_breusch_godfrey(fit: LinearFit) -> bool:
    return has_residual_tests(fit) and fit.df_resid > fit.residual_lags


def has_reset(fit: LinearFit) -> bool:
    """Programs differ on the degrees of freedom of a power that adds no rank."""
    if not has_residual_tests(fit) or not fit.varying or fit.ess <= linalg.EPS * fit.tss:
        return False
    return has_independent_columns(np.hstack([fit.X, specification_tests.reset_columns(fit.X, fit.y)]))


def has_harvey_collier(fit: LinearFit) -> bool:
    return has_residual_tests(fit) and fit.n <= MAX_RECURSIVE_ROWS and has_independent_columns(fit.X[: fit.p])


def get_varying_pair_mask(fit: LinearFit) -> Array:
    varies = np.isin(np.arange(fit.p), fit.varying)
    return np.outer(varies, varies)


def get_kept_term_mask(fit: LinearFit) -> Array:
    return np.array([len(rows) > 0 for rows in fit.term_rows])


def get_testable_term_mask(fit: LinearFit) -> Array:
    """Return the terms whose every column is estimable or empty."""
    is_determined = fit.columns.estimable_coefs | ~fit.columns.X.any(axis=0)
    return np.array([is_determined[list(term.columns)].all() for term in fit.terms]) & get_kept_term_mask(fit)


TOPICS = {
    "algebra": [
        Q("lm.xtx", "Sums of squares and products of the columns.", L.xtx, algebra.cross_product, COVARIANCE_MATRIX, "pp", has_full_rank, tags=DATA_ONLY),
        Q("lm.xty", "The right-hand side of the normal equations.", L.xty, algebra.cross_product, RELATIVE, "p", has_full_rank, tags=DATA_ONLY),
        Q("lm.xtx_det", "The determinant of X'X, which nears 0 as the columns near dependence.", L.xtx_det, algebra.determinant, RELATIVE, "", lambda f: has_trial(f) and is_well_conditioned(f), exponent=1),
        Q("lm.x_cov", "The covariance matrix of the columns.", L.x_cov, algebra.sample_covariance, COVARIANCE_MATRIX, "pp", lambda f: has_unweighted_trial(f) and has_full_rank(f), get_varying_pair_mask, tags=DATA_ONLY),
    ],
    "estimation": [
        Q("lm.trial_sse", "The loss at trial coefficients.", L.trial_sse, estimation.loss, RELATIVE, "", has_trial, tags=DATA_ONLY, exponent=1),
        Q("lm.density", "The density of each response at a trial b and σ².", L.density, estimation.density, PROBABILITY, "n", has_small_unweighted_trial, tags=DATA_ONLY),
        Q("lm.likelihood", "The likelihood at a trial b and σ²: the product of the densities.", L.likelihood, estimation.likelihood, PROBABILITY, "", has_small_unweighted_trial, tags=DATA_ONLY, exponent=1),
        Q("lm.loglik_at_scale", "The log-likelihood at a trial b and σ².", L.loglik_at_scale, estimation.log_likelihood, STATISTIC, "", has_unweighted_trial, tags=DATA_ONLY, exponent=1),
        Q("lm.loglik_at_coef", "The log-likelihood at a trial b, with the best σ² for it.", L.loglik_at_coef, estimation.profile_log_likelihood, STATISTIC, "", has_trial, tags=DATA_ONLY, exponent=1),
        Q("lm.score", "The slope of the log-likelihood at a trial b and σ².", L.score, estimation.score, RELATIVE, "p", lambda f: has_unweighted_trial(f) and has_full_rank(f), tags=DATA_ONLY, exponent=1),
        Q("lm.score_at_coef", "The slope of the log-likelihood at a trial b, with the best σ² for it.", L.score_at_coef, estimation.score, RELATIVE, "p", lambda f: has_unweighted_trial(f) and has_full_rank(f), tags=DATA_ONLY, exponent=1),
        Q("lm.loglik", "The greatest log-likelihood.", L.loglik, estimation.profile_log_likelihood, STATISTIC, tags=CORE),
        Q("lm.aic", "AIC as statsmodels counts it, without σ².", L.aic, estimation.aic, STATISTIC),
        Q("lm.bic", "BIC as statsmodels counts it, without σ².", L.bic, estimation.bic, STATISTIC),
        Q("lm.aic_with_scale", "AIC as R counts it, with σ².", L.aic_with_scale, estimation.aic, STATISTIC),
        Q("lm.bic_with_scale", "BIC as R counts it, with σ².", L.bic_with_scale, estimation.bic, STATISTIC),
        Q("lm.posterior_mean", "The Bayesian estimate, which is also ridge regression.", L.posterior_mean, estimation.posterior_mean, RELATIVE, "p", lambda f: has_unweighted_trial(f) and has_full_rank(f), exponent=1),
    ],
    "least squares": [
        Q("lm.coef", "The least-squares coefficients.", L.coef, ols.coefficients, COEFFICIENT, "p", tags=CORE),
        Q("lm.coef_textbook", "The coefficients by the explicit inverse, on well-conditioned data.", L.coef_textbook, ols.textbook_coefficients, COEFFICIENT, "p", lambda f: has_trial(f) and is_well_conditioned(f), exponent=1),
        Q("lm.xtx_inverse", "The inverse of X'X.", L.xtx_inverse, ols.unscaled_covariance, COVARIANCE_MATRIX, "pp"),
        Q("lm.estimator", "The matrix that turns y into b.", L.estimator, ols.estimator_matrix, ROW_MAXIMUM, "pu", has_few_rows),
        Q("lm.hat", "The hat matrix.", L.hat, ols.hat_matrix, LARGEST_ENTRY, "..", has_few_rows),
        Q("lm.fitted", "The fitted values.", L.fitted, ols.fitted_values, LARGEST_ENTRY, "n", tags=CORE),
        Q("lm.resid", "The residuals, in the units of y.", L.resid, ols.residuals, LARGEST_ENTRY, "n", tags=CORE),
        Q("lm.sse", "The residual sum of squares, weighted if the fit is.", L.sse, ols.sum_of_squares, RELATIVE, tags=CORE),
        Q("lm.nobs", "The number of observations. A row of weight zero is not one.", L.nobs, ols.observations, COUNT, tags=CORE | DATA_ONLY),
        Q("lm.df_resid", "The residual degrees of freedom: observations less rank.", L.df_resid, ols.degrees_of_freedom, COUNT, tags=CORE),
        Q("lm.mse", "The residual mean square.", L.mse, ols.mean_square, RELATIVE, tags=CORE),
        Q("lm.sigma2", "The error variance: the residual mean square, unless it is given as known.", L.sigma2, ols.mean_square, RELATIVE, tags=CORE),
        Q("lm.sigma", "The error standard deviation.", L.sigma, ols.standard_deviation, RELATIVE, tags=CORE),
        Q("lm.resid_cov", "The estimated covariance of the residuals.", L.resid_cov, ols.residual_covariance, LARGEST_ENTRY, "..", lambda f: has_few_rows(f) and is_unweighted(f)),
        Q("lm.cov", "The covariance of the coefficients, of whichever type was asked for.", L.cov, robust.sandwich, COVARIANCE_MATRIX, "pp", tags=CORE | COVARIANCE),
        Q("lm.cov_sandwich", "A robust covariance again, from a function that is applied to a classical fit.", L.cov_sandwich, robust.sandwich, COVARIANCE_MATRIX, "pp", lambda f: not f.covariance.classical, tags=COVARIANCE),
        Q("lm.tss", "The total sum of squares: about the mean if the columns span a constant.", L.tss, ols.total_sum_of_squares, RELATIVE),
        Q("lm.tss_uncentred", "The total sum of squares about zero.", L.tss_uncentred, ols.sum_of_squares, RELATIVE, tags=DATA_ONLY),
        Q("lm.ess", "The sum of squares that the model explains.", L.ess, anova.extra_sum_of_squares, SUM_OF_SQUARES, "", has_slopes),
        Q("lm.df_model", "The model's degrees of freedom: the rank, less one for a constant.", L.df_model, ols.degrees_of_freedom, COUNT),
        Q("lm.ms_model", "The explained mean square.", L.ms_model, ols.mean_square, SUM_OF_SQUARES, "", has_slopes),
        Q("lm.ms_total", "The total mean square.", L.ms_total, ols.mean_square, RELATIVE),
        Q("lm.r2", "The coefficient of determination.", L.r2, ols.r_squared, STATISTIC, tags=CORE),
        Q("lm.r2_adj", "R², adjusted for the number of columns.", L.r2_adj, ols.adjusted_r_squared, STATISTIC, tags=CORE),
    ],
    "tests": [
        Q("lm.se", "The standard errors of the coefficients.", L.se, inference.standard_errors, RELATIVE, "p", tags=CORE | COVARIANCE),
        Q("lm.df", "The degrees of freedom of each coefficient under CR2, by Bell and McCaffrey's rule.", L.df, clusters.bell_mccaffrey_df, RELATIVE, "p", has_df_per_row, tags=CORE | COVARIANCE),
        Q("lm.t", "Each coefficient over its standard error.", L.t, inference.t_ratios, STATISTIC, "p", tags=CORE | COVARIANCE),
        Q("lm.pvalue", "The p-values for a coefficient of zero.", L.pvalue, inference.two_sided_p, PROBABILITY, "p", tags=CORE | COVARIANCE | DISTRIBUTION),
        Q("lm.ci", "Confidence intervals for the coefficients.", L.ci, inference.interval, ROW_MAXIMUM, "pi", tags=CORE | COVARIANCE | DISTRIBUTION),
        Q("lm.f", "The overall F: a Wald test, under the chosen covariance, that only the constant matters.", L.f, inference.wald_f, STATISTIC, "", has_slopes, tags=CORE | COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.f_pvalue", "The p-value of the overall F.", L.f_pvalue, inference.f_p, PROBABILITY, "", has_slopes, tags=CORE | COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.contrast", "The estimate Rb, for the hypothesis Rβ = q.", L.contrast, ols.fitted_values, PREDICTION, ".", has_hypothesis),
        Q("lm.contrast_se", "The standard error of each row of Rb.", L.contrast_se, prediction.mean_se, RELATIVE, ".", has_hypothesis, tags=COVARIANCE, exponent=1),
        Q("lm.contrast_t", "Each row of Rb against its q.", L.contrast_t, inference.t_ratios, STATISTIC, ".", has_hypothesis, tags=COVARIANCE, exponent=1),
        Q("lm.contrast_pvalue", "The p-value of each row alone.", L.contrast_pvalue, inference.two_sided_p, PROBABILITY, ".", has_hypothesis, tags=COVARIANCE | DISTRIBUTION, exponent=1),
        Q("lm.contrast_ci", "Confidence intervals for Rβ.", L.contrast_ci, inference.interval, HALF_WIDTH, ".i", has_hypothesis, tags=COVARIANCE | DISTRIBUTION, exponent=1),
        Q("lm.wald", "The Wald statistic for all rows of Rβ = q together.", L.wald, inference.wald, STATISTIC, "", has_hypothesis, tags=COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.wald_pvalue", "The p-value of the Wald statistic, as χ².", L.wald_pvalue, inference.chi2_p, PROBABILITY, "", has_hypothesis, tags=COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.wald_f", "The Wald test of Rβ = q as an F ratio.", L.wald_f, inference.wald_f, STATISTIC, "", has_hypothesis, tags=COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.wald_f_pvalue", "The p-value of the Wald test, as F.", L.wald_f_pvalue, inference.f_p, PROBABILITY, "", has_hypothesis, tags=COVARIANCE | WALD_TEST, exponent=1),
    ],
    "predictions": [
        Q("lm.mean_se", "The standard errors of the fitted values.", L.mean_se, prediction.mean_se, LARGEST_ENTRY, "n", tags=COVARIANCE, exponent=1),
        Q("lm.mean_ci", "Confidence intervals for the mean at each row.", L.mean_ci, inference.interval, LARGEST_ENTRY, "ni", has_row_intervals, tags=COVARIANCE | DISTRIBUTION, exponent=1),
        Q("lm.obs_se", "The standard error of predicting a new response at each row.", L.obs_se, prediction.observation_se, RELATIVE, "u", tags=COVARIANCE, exponent=1),
        Q("lm.obs_ci", "Prediction intervals for a new response at each row.", L.obs_ci, inference.interval, ROW_MAXIMUM, "ui", has_row_intervals, tags=COVARIANCE | DISTRIBUTION, exponent=1),
        Q("lm.new_mean", "Predictions at new rows.", L.new_mean, ols.fitted_values, PREDICTION, ".", has_new_rows),
        Q("lm.new_mean_se", "The standard errors of the mean at new rows.", L.new_mean_se, prediction.mean_se, RELATIVE, ".", has_new_rows, tags=COVARIANCE, exponent=1),
        Q("lm.new_mean_ci", "Confidence intervals for the mean at new rows.", L.new_mean_ci, inference.interval, HALF_WIDTH, ".i", has_new_rows, tags=COVARIANCE | DISTRIBUTION, exponent=1),
        Q("lm.new_obs_se", "The standard errors of predicting one response, of weight 1, at new rows.", L.new_obs_se, prediction.observation_se, RELATIVE, ".", has_new_rows, tags=COVARIANCE, exponent=1),
        Q("lm.new_obs_ci", "Prediction intervals at new rows.", L.new_obs_ci, inference.interval, ROW_MAXIMUM, ".i", has_new_rows, tags=COVARIANCE | DISTRIBUTION, exponent=1),
        Q("lm.average", "The plain mean of the fitted values.", L.average, prediction.average, PREDICTION, "", has_average),
        Q("lm.average_se", "The standard error of the mean prediction.", L.average_se, prediction.average_se, RELATIVE, "", has_average, tags=COVARIANCE, exponent=1),
        Q("lm.average_ci", "The confidence interval for the mean prediction.", L.average_ci, inference.interval, HALF_WIDTH, "i", has_average, tags=COVARIANCE | DISTRIBUTION, exponent=1),
        Q("lm.weighted_average", "A weighted mean of the fitted values. Its weights play no part in the fit.", L.weighted_average, prediction.average, PREDICTION, "", has_mean_weights),
        Q("lm.weighted_average_se", "The standard error of the weighted mean prediction.", L.weighted_average_se, prediction.average_se, RELATIVE, "", has_mean_weights, tags=COVARIANCE, exponent=1),
        Q("lm.weighted_average_ci", "The confidence interval for the weighted mean prediction.", L.weighted_average_ci, inference.interval, HALF_WIDTH, "i", has_mean_weights, tags=COVARIANCE | DISTRIBUTION, exponent=1),
    ],
    "model matrices": [
        Quantity[Any]("lm.design", "The matrix X that a formula makes of the variables.", CaseFit.design, design.model_matrix, STATISTIC, "..", lambda f: f.variables is not None, tags=DATA_ONLY),
        Q("lm.anova1_ss", "Sums of squares of type I: each term after the terms before it.", L.anova1_ss, anova.extra_sum_of_squares, SUM_OF_SQUARES, "T", has_anova_table),
        Q("lm.anova1_df", "The rank that each term adds in the type I table.", L.anova1_df, ols.degrees_of_freedom, COUNT, "T", has_anova_table),
        Q("lm.anova1_f", "The F ratios of the type I table.", L.anova1_f, anova.f_ratio, STATISTIC, "T", has_anova_table),
        Q("lm.anova1_pvalue", "The p-values of the type I table.", L.anova1_pvalue, inference.f_p, PROBABILITY, "T", has_anova_table),
        Q("lm.anova1_ms", "The mean squares of type I.", L.anova1_ms, ols.mean_square, SUM_OF_SQUARES, "T", has_anova_table),
        Q("lm.anova2_ss", "Sums of squares of type II: each term after all terms that do not contain it.", L.anova2_ss, anova.extra_sum_of_squares, SUM_OF_SQUARES, "T", has_anova_table, tags=WALD_TEST, exponent=1),
        Q("lm.anova2_df", "The rank that each term adds in the type II table.", L.anova2_df, ols.degrees_of_freedom, COUNT, "T", has_anova_table, tags=WALD_TEST),
        Q("lm.anova2_f", "The F ratios of the type II table.", L.anova2_f, anova.f_ratio, STATISTIC, "T", has_anova_table, tags=WALD_TEST, exponent=1),
        Q("lm.anova2_pvalue", "The p-values of the type II table.", L.anova2_pvalue, inference.f_p, PROBABILITY, "T", has_anova_table, tags=WALD_TEST, exponent=1),
        Q("lm.anova3_ss", "Sums of squares of type III: each term after all the others.", L.anova3_ss, anova.extra_sum_of_squares, SUM_OF_SQUARES, "t", has_type3, tags=WALD_TEST, exponent=1),
        Q("lm.anova3_df", "The rank that each term adds in the type III table.", L.anova3_df, ols.degrees_of_freedom, COUNT, "t", has_type3, tags=WALD_TEST),
        Q("lm.anova3_f", "The F ratios of the type III table.", L.anova3_f, anova.f_ratio, STATISTIC, "t", has_type3, tags=WALD_TEST, exponent=1),
        Q("lm.anova3_pvalue", "The p-values of the type III table.", L.anova3_pvalue, inference.f_p, PROBABILITY, "t", has_type3, tags=WALD_TEST, exponent=1),
        Q("lm.anova1_robust_f", "The type I table under HC0 to HC3: a Wald test of each term, as an F ratio.", L.anova1_robust_f, inference.wald_f, STATISTIC, "T", has_robust_anova_table, tags=COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.anova1_robust_pvalue", "The p-values of the type I table under HC0 to HC3.", L.anova1_robust_pvalue, inference.f_p, PROBABILITY, "T", has_robust_anova_table, tags=COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.anova2_robust_f", "The type II table under HC0 to HC3: a Wald test of each term, as an F ratio.", L.anova2_robust_f, inference.wald_f, STATISTIC, "T", has_robust_anova_table, tags=COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.anova2_robust_pvalue", "The p-values of the type II table under HC0 to HC3.", L.anova2_robust_pvalue, inference.f_p, PROBABILITY, "T", has_robust_anova_table, tags=COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.anova3_robust_f", "The type III table under HC0 to HC3: a Wald test of each term, as an F ratio.", L.anova3_robust_f, inference.wald_f, STATISTIC, "t", has_robust_anova_table, tags=COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.anova3_robust_pvalue", "The p-values of the type III table under HC0 to HC3.", L.anova3_robust_pvalue, inference.f_p, PROBABILITY, "t", has_robust_anova_table, tags=COVARIANCE | WALD_TEST, exponent=1),
        Q("lm.terms_stat", "A Wald test of each term, under the chosen covariance: F, or χ² if tests use the normal distribution.", L.terms_stat, inference.wald_f, STATISTIC, "t", has_few_terms, get_testable_term_mask, tags=COVARIANCE | DISTRIBUTION | WALD_TEST, exponent=1),
        Q("lm.terms_df", "How many restrictions each term's Wald test can make: the rank that the term adds.", L.terms_df, ols.degrees_of_freedom, COUNT, "t", has_few_terms, get_kept_term_mask, tags=WALD_TEST),
        Q("lm.terms_pvalue", "The p-values of the term-wise Wald tests.", L.terms_pvalue, inference.f_p, PROBABILITY, "t", has_few_terms, get_testable_term_mask, tags=COVARIANCE | DISTRIBUTION | WALD_TEST, exponent=1),
        Q("lm.nested_ss", "What the last term adds to the model without it.", L.nested_ss, anova.extra_sum_of_squares, SUM_OF_SQUARES, "", has_nested_model),
        Q("lm.nested_f", "The F test of the model against the one without its last term.", L.nested_f, anova.f_ratio, STATISTIC, "", has_nested_model),
        Q("lm.nested_f_pvalue", "The p-value of the F test of nested models.", L.nested_f_pvalue, inference.f_p, PROBABILITY, "", has_nested_model),
        Q("lm.nested_lr", "The likelihood-ratio test of the model against the one without its last term.", L.nested_lr, anova.likelihood_ratio, STATISTIC, "", has_nested_model),
        Q("lm.nested_lr_pvalue", "The p-value of the likelihood-ratio test, as χ².", L.nested_lr_pvalue, inference.chi2_p, PROBABILITY, "", has_nested_model),
    ],
    "influence": [
        Q("lm.leverage", "The leverage of each row.", L.leverage, influence.leverage, LARGEST_ENTRY, "u", has_independent_errors),
        Q("lm.resid_var", "The estimated variance of each residual.", L.resid_var, influence.residual_variances, LARGEST_ENTRY, "u", is_unweighted, exponent=1),
        Q("lm.resid_pearson", "Weighted residuals over the error standard deviation.", L.resid_pearson, influence.standardise, LARGEST_ENTRY, "u", has_independent_errors),
        Q("lm.student", "Internally studentised residuals.", L.student, influence.studentised_residuals, LARGEST_ENTRY, "u", has_independent_errors, exponent=1),
        Q("lm.student_external", "Externally studentised residuals, each with the s of a fit without its row.", L.student_external, influence.studentised_residuals, LARGEST_ENTRY, "u", has_deletion_diagnostics, exponent=1),
        Q("lm.press_resid", "The leave-one-out residuals, in the units of y.", L.press_resid, influence.deleted_residuals, LARGEST_ENTRY, "u", has_independent_errors, exponent=1),
        Q("lm.press", "PRESS, the sum of the squared leave-one-out residuals.", L.press, ols.sum_of_squares, RELATIVE, "", is_unweighted, exponent=1),
        Q("lm.cooks_d", "Cook's distances: how far each row moves the coefficients together.", L.cooks_d, influence.cooks_distance, LARGEST_ENTRY, "u", has_independent_errors, exponent=1),
        Q("lm.dffits", "DFFITS: how far each row moves its own fitted value.", L.dffits, influence.dffits, LARGEST_ENTRY, "u", has_deletion_diagnostics, exponent=1),
        Q("lm.dfbetas", "DFBETAS: how far each row moves each coefficient.", L.dfbetas, influence.dfbetas, LARGEST_ENTRY, "up", has_deletion_diagnostics, exponent=1),
        Q("lm.vif", "The variance inflation factors of the columns that are not constant.", L.vif, influence.variance_inflation, RELATIVE, "v", has_vif, exponent=1),
    ],
    "diagnostics": [
        Q("lm.durbin_watson", "The Durbin-Watson statistic, for correlation between neighbouring residuals.", L.durbin_watson, diagnostics.durbin_watson, STATISTIC),
        Q("lm.skew", "The skewness of the residuals.", L.skew, diagnostics.skewness, STATISTIC),
        Q("lm.kurtosis", "The kurtosis of the residuals, which is 3 for the normal distribution.", L.kurtosis, diagnostics.kurtosis, STATISTIC),
        Q("lm.jarque_bera", "The Jarque-Bera test that the errors are normal.", L.jarque_bera, diagnostics.jarque_bera, STATISTIC),
        Q("lm.jarque_bera_pvalue", "The p-value of the Jarque-Bera test.", L.jarque_bera_pvalue, inference.chi2_p, PROBABILITY),
        Q("lm.omnibus", "The omnibus test that the errors are normal.", L.omnibus, diagnostics.omnibus, STATISTIC, "", has_omnibus),
        Q("lm.omnibus_pvalue", "The p-value of the omnibus test.", L.omnibus_pvalue, inference.chi2_p, PROBABILITY, "", has_omnibus),
        Q("lm.breusch_pagan", "The studentised Breusch-Pagan test that the error variance does not depend on the columns.", L.breusch_pagan, specification_tests.breusch_pagan, STATISTIC, "", has_breusch_pagan, exponent=1),
        Q("lm.breusch_pagan_pvalue", "The p-value of the Breusch-Pagan test.", L.breusch_pagan_pvalue, inference.chi2_p, PROBABILITY, "", has_breusch_pagan, exponent=1),
        Q("lm.white", "White's test that the error variance does not depend on the columns, their squares or their products.", L.white, specification_tests.white, STATISTIC, "", has_white, exponent=1),
        Q("lm.white_pvalue", "The p-value of White's test.", L.white_pvalue, inference.chi2_p, PROBABILITY, "", has_white, exponent=1),
        Q("lm.goldfeld_quandt", "The Goldfeld-Quandt test that the error variance is no larger in the second half of the rows.", L.goldfeld_quandt, specification_tests.goldfeld_quandt, STATISTIC, "", has_goldfeld_quandt, exponent=1),
        Q("lm.goldfeld_quandt_pvalue", "The p-value of the Goldfeld-Quandt test.", L.goldfeld_quandt_pvalue, inference.f_p, PROBABILITY, "", has_goldfeld_quandt, exponent=1),
        Q("lm.breusch_godfrey", "The Breusch-Godfrey test of serial correlation, with a lag for every 5 rows, up to 10.", L.breusch_godfrey, specification_tests.breusch_godfrey, STATISTIC, "", has_breusch_godfrey, exponent=1),
        Q("lm.breusch_godfrey_pvalue", "The p-value of the Breusch-Godfrey test.", L.breusch_godfrey_pvalue, inference.chi2_p, PROBABILITY, "", has_breusch_godfrey, exponent=1),
        Q("lm.ljung_box", "The Ljung-Box test of serial correlation, with a lag for every 5 rows, up to 10.", L.ljung_box, specification_tests.ljung_box, STATISTIC, "", has_residual_tests, exponent=1),
        Q("lm.ljung_box_pvalue", "The p-value of the Ljung-Box test.", L.ljung_box_pvalue, inference.chi2_p, PROBABILITY, "", has_residual_tests, exponent=1),
        Q("lm.reset", "Ramsey's RESET, as F: whether the squares and cubes of the fitted values improve the fit.", L.reset, specification_tests.reset, STATISTIC, "", has_reset, exponent=1),
        Q("lm.reset_pvalue", "The p-value of the RESET test.", L.reset_pvalue, inference.f_p, PROBABILITY, "", has_reset, exponent=1),
        Q("lm.harvey_collier", "The Harvey-Collier test that the mean is linear along the rows, as |t|.", L.harvey_collier, specification_tests.harvey_collier, STATISTIC, "", has_harvey_collier, exponent=1),
        Q("lm.harvey_collier_pvalue", "The p-value of the Harvey-Collier test.", L.harvey_collier_pvalue, inference.two_sided_p, PROBABILITY, "", has_harvey_collier, exponent=1),
        Q("lm.smallest_eigenvalue", "The smallest eigenvalue of X'X.", L.smallest_eigenvalue, diagnostics.smallest_eigenvalue, RELATIVE, "", has_full_rank, exponent=1),
        Q("lm.condition_number", "The condition number of X, in the units that it was given in.", L.condition_number, diagnostics.condition_number, RELATIVE, "", has_full_rank, exponent=1),
    ],
}  # fmt: skip
