"""Mutants of the linear model. Each overrides some properties of the fit `f` with wrong formulas."""

import numpy as np

from parity_tests.core.model import Array
from parity_tests.harness.comparison.overrides import compute_original
from parity_tests.harness.mutants.mutant import Mutant
from reference_impl import (
    LinearFit,
    clusters,
    covariances,
    estimation,
    inference,
    influence,
    ols,
    robust,
    series,
)
from reference_impl.arguments import require_argument

L = LinearFit
Linear = Mutant[LinearFit]


def _compute_weight_power(f: LinearFit, power: float) -> Array | None:
    w = compute_original(f, L.w)
    return None if w is None else w**power


def _get_cluster_dimensions(f: LinearFit) -> list[tuple[Array, int]]:
    return list(zip(f.cluster_sums, f.cluster_counts, strict=True))


def _compute_cr3(f: LinearFit, codes: Array) -> Array:
    return clusters.cr3(clusters.deletion_shifts(f.Q, f.e, codes))


MUTANTS = [
    # Variances and degrees of freedom.
    Linear(
        "n-for-df",
        "lm.sigma2",
        "the residual sum of squares was divided by n, not n − p",
        {L.mse: lambda f: f.sse / f.n},
    ),
    Linear(
        "n-less-one",
        "lm.sigma2",
        "the residual sum of squares was divided by n − 1, not n − p",
        {L.mse: lambda f: f.sse / (f.n - 1)},
    ),
    Linear(
        "intercept-uncounted",
        "lm.df_resid",
        "p does not count the intercept",
        {L.df_resid: lambda f: f.n - f.p + f.k_constant},
    ),
    Linear(
        "intercept-counted-twice",
        "lm.df_resid",
        "the degrees of freedom are n − p − 1, though p counts any intercept",
        {L.df_resid: lambda f: f.n - f.p - 1},
    ),
    Linear(
        "columns-for-rank",
        "lm.df_resid",
        "the degrees of freedom count columns, not the rank",
        {L.df_resid: lambda f: f.n - f.columns.count},
    ),
    Linear(
        "mean-square-for-sum",
        "lm.sse",
        "this is the mean square, not the sum of squares",
        {
            L.sse: lambda f: compute_original(f, L.sse) / f.df_resid,
            L.mse: lambda f: f.sse,
        },
    ),
    Linear(
        "sd-for-variance",
        "lm.sigma2",
        "the standard deviation stands where the variance belongs",
        {L.sigma2: lambda f: np.sqrt(compute_original(f, L.sigma2))},
    ),
    Linear(
        "explained-for-residual",
        "lm.sse",
        "this is the explained sum of squares; statsmodels' ssr is the residual one",
        {L.sse: lambda f: f.tss - compute_original(f, L.sse)},
    ),
    Linear(
        "variance-for-se",
        "lm.se",
        "the square root was not taken",
        {L.se: lambda f: f.cov.diagonal()},
    ),
    Linear(
        "trace-for-covariance",
        "lm.se",
        "E[b'b] − E[b]'E[b] was taken, which is the trace of the covariance",
        {L.se: lambda f: np.full(f.columns.count, np.sqrt(np.trace(f.C)))},
    ),
    Linear(
        "unscaled-covariance",
        "lm.cov",
        "(X'X)⁻¹ was not multiplied by s²",
        {L.cov: lambda f: f.xtx_inverse},
    ),
    Linear(
        "residuals-for-errors",
        "lm.cov",
        "the residuals' covariance stands for the errors', and A annihilates it",
        {L.cov: lambda f: 0 * f.xtx_inverse},
    ),
    Linear(
        "errors-for-residuals",
        "lm.resid_cov",
        "residuals were given the errors' covariance s²I, not s²(I − H)",
        {
            L.resid_cov: lambda f: f.mse * np.eye(len(f.y)),
            L.resid_var: lambda f: f.mse * f.ones,
        },
    ),
    Linear(
        "cross-product-for-covariance",
        "lm.x_cov",
        "X'X was taken for the covariance of the columns",
        {L.x_cov: lambda f: f.X.T @ f.X},
    ),
    Linear(
        "residual-sign",
        "lm.resid",
        "the residuals are fitted less observed",
        {L.resid: lambda f: f.fitted - f.y},
    ),
    Linear(
        "intercept-last",
        "lm.coef",
        "the intercept stands last, not where X has it",
        {L.coef: lambda f: np.roll(compute_original(f, L.coef), -f.k_constant)},
    ),
    Linear(
        "r2-uncentred",
        "lm.r2",
        "the total sum of squares is about zero, though the columns span a constant",
        {L.k_constant: lambda f: 0},
    ),
    Linear(
        "r2-centred",
        "lm.r2",
        "the total sum of squares is about the mean, though there is no constant",
        {L.tss: lambda f: ols.total_sum_of_squares(f.yw, f.whiten(f.ones))},
    ),
    Linear(
        "constant-in-df-model",
        "lm.df_model",
        "the model's degrees of freedom count the constant",
        {L.df_model: lambda f: f.p},
    ),
    # Likelihood.
    Linear(
        "loglik-at-s2",
        "lm.loglik",
        "the likelihood was taken at s², not at its maximum SSE/n",
        {L.loglik: lambda f: estimation.log_likelihood(f.sse, f.mse, f.n, f.log_det)},
    ),
    Linear(
        "loglik-without-constant",
        "lm.loglik",
        "the term in log 2π was left out",
        {L.loglik: lambda f: compute_original(f, L.loglik) + f.n * np.log(2 * np.pi) / 2},
    ),
    Linear(
        "loglik-without-weights",
        "lm.loglik",
        "the term ½ Σ log w was left out",
        {L.log_det: lambda f: 0},
    ),
    Linear(
        "scale-ignored",
        "lm.loglik_at_scale",
        "the variance was profiled out, though one was given",
        {L.loglik_at_scale: lambda f: f.loglik_at_coef},
    ),
    Linear(
        "scale-as-sd",
        "lm.loglik_at_scale",
        "the given variance was read as a standard deviation",
        {
            L.loglik_at_scale: lambda f: estimation.log_likelihood(
                f.trial_sse, require_argument("trial_scale", f.trial_scale) ** 2, f.n
            )
        },
    ),
    Linear(
        "aic-counts-scale",
        "lm.aic",
        "σ² was counted as a parameter, as in R; see lm.aic_with_scale",
        {
            L.aic: lambda f: f.aic_with_scale,
            L.bic: lambda f: f.bic_with_scale,
        },
    ),
    # Tests and intervals.
    Linear(
        "p-without-abs",
        "lm.pvalue",
        "the survival function of t was doubled without taking |t|",
        {
            L.pvalue: lambda f: np.where(
                f.t < 0, 2 - compute_original(f, L.pvalue), compute_original(f, L.pvalue)
            )
        },
    ),
    Linear(
        "one-sided-p",
        "lm.pvalue",
        "the p-value is one-sided",
        {L.pvalue: lambda f: compute_original(f, L.pvalue) / 2},
    ),
    Linear(
        "p-by-subtraction",
        "lm.pvalue",
        "the survival function was computed as 1 − cdf, which loses small p-values",
        {L.pvalue: lambda f: 2 * (1 - (1 - compute_original(f, L.pvalue) / 2))},
    ),
    Linear(
        "normal-for-t",
        "lm.pvalue",
        "the normal distribution was used in place of t",
        {L.df_t: lambda f: np.inf},
    ),
    Linear(
        "t-for-normal",
        "lm.pvalue",
        "the t distribution was used in place of the normal",
        {L.df_t: lambda f: f.df_f},
    ),
    Linear(
        "one-sided-interval",
        "lm.ci",
        "the quantile is at 1 − α, not 1 − α/2",
        {L.ci: lambda f: inference.interval(f.coef, f.se, f.df, 2 * f.alpha)},
    ),
    Linear(
        "chi2-for-f",
        "lm.wald_f_pvalue",
        "the large-sample χ² distribution was used in place of F",
        {
            L.wald_f_pvalue: lambda f: f.wald_pvalue,
            L.f_pvalue: lambda f: inference.chi2_p(f.f * f.df_model, f.df_model),
        },
    ),
    Linear(
        "wald-undivided",
        "lm.f",
        "the Wald statistic was not divided by the number of restrictions",
        {
            L.wald_f: lambda f: f.wald,
            L.f: lambda f: compute_original(f, L.f) * f.df_model,
        },
    ),
    Linear(
        "f-for-wald",
        "lm.wald",
        "this is F, the Wald statistic over the number of restrictions",
        {L.wald: lambda f: compute_original(f, L.wald) / f.restriction_count},
    ),
    Linear(
        "q-ignored",
        "lm.wald",
        "Rβ was tested against 0, not against q",
        {
            L.wald: lambda f: f.compute_wald(f.hypothesis_rows),
            L.contrast_t: lambda f: f.contrast / f.contrast_se,
        },
    ),
    Linear(
        "classical-f",
        "lm.f",
        "the overall F comes from sums of squares, and ignores the covariance type",
        {L.f: lambda f: f.ms_model / f.mse},
    ),
    # Predictions.
    Linear(
        "average-se-trace",
        "lm.average_se",
        "the variances of the fitted values were summed, without their covariances or 1/n²",
        {L.average_se: lambda f: np.sqrt(f.mean_se @ f.mean_se)},
    ),
    Linear(
        "average-se-mean",
        "lm.average_se",
        "the variances of the fitted values were averaged",
        {L.average_se: lambda f: np.sqrt(np.mean(f.mean_se**2))},
    ),
    Linear(
        "average-se-independent",
        "lm.average_se",
        "the fitted values were taken to be uncorrelated",
        {L.average_se: lambda f: np.sqrt(f.mean_se @ f.mean_se) / len(f.y)},
    ),
    Linear(
        "weighted-total",
        "lm.weighted_average",
        "the weighted sum was not divided by Σw",
        {
            L.weighted_average: lambda f: f.averaging_weights @ f.fitted,
            L.weighted_average_se: lambda f: (
                compute_original(f, L.weighted_average_se) * f.averaging_weights.sum()
            ),
        },
    ),
    Linear(
        "weighted-over-n",
        "lm.weighted_average",
        "the weighted sum was divided by n, not by Σw",
        {
            L.weighted_average: lambda f: f.averaging_weights @ f.fitted / len(f.y),
            L.weighted_average_se: lambda f: (
                compute_original(f, L.weighted_average_se) * f.averaging_weights.mean()
            ),
        },
    ),
    Linear(
        "weighted-se-independent",
        "lm.weighted_average_se",
        "the fitted values were taken to be uncorrelated, and the sum divided by n",
        {L.weighted_average_se: lambda f: np.linalg.norm(f.averaging_weights * f.mean_se) / len(f.y)},
    ),
    Linear(
        "mean-for-observation",
        "lm.obs_se",
        "the new response's own error variance was left out",
        {
            L.obs_se: lambda f: f.mean_se,
            L.new_obs_se: lambda f: f.new_mean_se,
        },
    ),
    Linear(
        "equal-prediction-variance",
        "lm.obs_se",
        "every row was given the same error variance",
        {L.row_variances: lambda f: f.sigma2 * f.ones},
    ),
    # Weights.
    Linear(
        "weights-ignored",
        "lm.coef",
        "the weights were ignored",
        {L.w: lambda f: _compute_weight_power(f, 0)},
    ),
    Linear(
        "weights-squared",
        "lm.coef",
        "the rows were multiplied by w, not by its square root",
        {L.w: lambda f: _compute_weight_power(f, 2)},
    ),
    Linear(
        "residuals-unweighted",
        "lm.sigma2",
        "the residuals were not weighted",
        {L.e: lambda f: f.resid},
    ),
    Linear(
        "leverage-unweighted",
        "lm.leverage",
        "the leverages pair unweighted rows with the weighted fit",
        {L.leverage: lambda f: (f.columns.select_kept(f.X) * f.A.T).sum(axis=1)},
    ),
    Linear(
        "zero-weights-counted",
        "lm.df_resid",
        "rows of weight zero were counted as observations",
        {
            L.n: lambda f: len(f.y),
            L.log_det: lambda f: compute_original(f, L.log_det) if f.used.all() else np.inf,
            L.cluster_counts: lambda f: [len(np.unique(codes)) for codes in f.cluster_codes],
            L.e_observed: lambda f: f.mask_if_perfect(f.e),
        },
    ),
    Linear(
        "zero-weights-in-meat",
        "lm.se",
        "the sandwich's meat was averaged over all rows, and its bread over those of positive weight",
        {L.basis_cov: lambda f: compute_original(f, L.basis_cov) * (f.n / len(f.y)) ** 2},
    ),
    # Robust covariance.
    Linear(
        "as-nonrobust",
        "lm.se",
        "the covariance is of type nonrobust, not the type asked for",
        {L.covariance: lambda f: covariances.NONROBUST},
    ),
    Linear(
        "as-HC0",
        "lm.se",
        "the covariance is of type HC0, not the type asked for",
        {L.covariance: lambda f: covariances.HC0},
    ),
    Linear(
        "as-HC1",
        "lm.se",
        "the covariance is of type HC1, not the type asked for",
        {L.covariance: lambda f: covariances.HC1},
    ),
    Linear(
        "as-HC2",
        "lm.se",
        "the covariance is of type HC2, not the type asked for",
        {L.covariance: lambda f: covariances.HC2},
    ),
    Linear(
        "as-HC3",
        "lm.se",
        "the covariance is of type HC3, not the type asked for",
        {L.covariance: lambda f: covariances.HC3},
    ),
    Linear(
        "summed-meat",
        "lm.se",
        "the Σ of the sandwich was read as a sum: every row got the total of the squared residuals",
        {L.basis_cov: lambda f: robust.independent_sandwich(f.Q.T, f.sse * f.ones)},
    ),
    Linear(
        "cluster-no-factor",
        "lm.se",
        "the cluster covariance has no small-sample factor",
        {L.cluster_meats: lambda f: [u @ u.T for u in f.cluster_sums]},
    ),
    Linear(
        "cluster-g-factor",
        "lm.se",
        "the cluster factor is G/(G − 1), without (n − 1)/(n − p)",
        {L.cluster_meats: lambda f: [u @ u.T * G / (G - 1) for u, G in _get_cluster_dimensions(f)]},
    ),
    Linear(
        "cluster-jackknife",
        "lm.se",
        "each cluster's residuals were corrected for leverage, as CR3 does",
        {L.cluster_meats: lambda f: [_compute_cr3(f, codes) for codes in f.cluster_codes]},
    ),
    Linear(
        "cluster-columns",
        "lm.se",
        "the cluster factor counts columns, not the rank",
        {
            L.cluster_meats: lambda f: [
                robust.cluster(u, G, f.n, f.columns.count) for u, G in _get_cluster_dimensions(f)
            ]
        },
    ),
    Linear(
        "cluster-df",
        "lm.pvalue",
        "the degrees of freedom are n − p, not the number of clusters less one",
        {L.df_f: lambda f: f.df_resid},
    ),
    Linear(
        "extra-df-factor",
        "lm.se",
        "the robust covariance was multiplied by a further n/(n − p)",
        {L.basis_cov: lambda f: compute_original(f, L.basis_cov) * f.n / f.df_resid},
    ),
    Linear(
        "hac-bandwidth",
        "lm.se",
        "the Newey-West weights are 1 − lag/L, not 1 − lag/(L + 1)",
        {L.lags: lambda f: max(compute_original(f, L.lags) - 1, 0)},
    ),
    Linear(
        "hac-automatic-lags",
        "lm.se",
        "the number of lags came from a rule of thumb, not from the case",
        {L.lags: lambda f: series.automatic_lags(len(f.y))},
    ),
    # Influence and analysis of variance.
    Linear(
        "internal-for-external",
        "lm.student_external",
        "s² includes the row that is meant to be left out",
        {L.mse_deleted: lambda f: f.mse * f.ones},
    ),
    Linear(
        "external-in-cooks",
        "lm.cooks_d",
        "the residuals were studentised externally",
        {L.student: lambda f: f.student_external},
    ),
    Linear(
        "studentised-without-leverage",
        "lm.student",
        "the residuals were divided by s alone",
        {L.student: lambda f: influence.standardise(f.e, f.mse)},
    ),
    Linear(
        "vif-uncentred",
        "lm.vif",
        "the auxiliary R² is about zero, not about the mean",
        {L.vif: lambda f: (f.xtx_inverse.diagonal() * f.xtx.diagonal())[f.varying]},
    ),
    Linear(
        "type-1-for-2",
        "lm.anova2_ss",
        "the sums of squares are sequential",
        {L.type2: lambda f: f.type1},
    ),
]
