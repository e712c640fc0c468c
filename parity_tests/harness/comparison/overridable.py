"""The properties that a mutant, a known defect or a convention may override.

Overriding one changes every property that reads it. Those that are not listed are implementation details of
`reference_impl`, and may change freely.
"""

from collections.abc import Callable

from parity_tests.harness.quantities.case_fit import CaseFit
from reference_impl import LinearFit, MixedFit

L, M = LinearFit, MixedFit

OVERRIDABLE: dict[type, frozenset[Callable]] = {
    CaseFit: frozenset({
        # Discrete decisions, which a variant copies from its base fit.
        L.used, L.columns, L.varying, L.spans_constant, L.constant_index, L.perfect, L.saturated,
        L.cluster_codes, L.saturated_cluster, L.untestable_terms,
        # Least squares.
        L.w, L.n, L.augmented_r, L.Q, L.coef, L.resid, L.e, L.sse, L.df_resid, L.mse, L.sigma2, L.resid_cov,
        L.x_cov, L.k_constant, L.tss, L.tss_uncentred, L.df_model, L.r2,
        # Covariance.
        L.covariance, L.basis_cov, L.cov, L.cov_sandwich, L.correction_factor, L.lags,
        L.cluster_counts, L.cluster_meats, L.cluster_shifts,
        # Tests and predictions.
        L.df, L.df_f, L.df_t, L.se, L.t, L.pvalue, L.ci, L.f, L.f_pvalue, L.contrast_t, L.wald, L.wald_f,
        L.wald_f_pvalue, L.row_variances, L.obs_se, L.new_obs_se, L.average_se, L.weighted_average,
        L.weighted_average_se,
        # Analysis of variance.
        L.type1, L.type2, L.anova1_df, L.anova2_df, L.anova1_robust_f, L.terms_df,
        # Influence and diagnostics.
        L.leverage, L.h, L.resid_var, L.student, L.student_external, L.mse_deleted, L.cooks_d, L.dfbetas,
        L.vif, L.e_observed, L.omnibus,
        L.goldfeld_quandt_test, L.breusch_godfrey_test, L.harvey_collier_test,
        # Likelihood.
        L.log_det, L.loglik, L.loglik_at_scale, L.aic, L.bic, L.aic_with_scale, L.bic_with_scale,
        L.score, L.score_at_coef,
    }),
    MixedFit: frozenset({
        M.columns, M.best, M.factors, M.optimum, M.at, M.trial,
        M.Z, M.G, M.variances, M.G_se, M.sigma2, M.cov, M.C_joint, M.df_z, M.effect_covs,
        M.fitted, M.fitted_marginal, M.loglik, M.bic, M.score_at,
    }),
}  # fmt: skip
