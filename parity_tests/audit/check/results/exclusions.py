"""Sets of quantities that are not checked if an option of the user's fit changes their meaning."""

from parity_tests.audit.check.quantity_ids import F_TEST, MIXED_TABLE, R_SQUARED, VARIANCE_SE
from parity_tests.harness.quantities import OPTIMUM

ANOVA_COLUMNS = ("ss", "df", "f", "pvalue", "robust_f", "robust_pvalue")
ANOVA = ("lm.anova1_ms", *(f"lm.anova{kind}_{column}" for kind in (1, 2, 3) for column in ANOVA_COLUMNS))
TERM_TESTS = ("lm.terms_stat", "lm.terms_df", "lm.terms_pvalue")
MODEL_TEST = ("lm.df_model", "lm.ms_model", "lm.ms_total", *F_TEST)
INFORMATION_CRITERIA = ("lm.aic", "lm.bic", "lm.aic_with_scale", "lm.bic_with_scale")
DEPENDS_ON_CONSTANT = ("lm.tss", "lm.ess", *R_SQUARED, *MODEL_TEST)
INFLUENCE = (
    *("lm.resid_var", "lm.leverage", "lm.student", "lm.student_external", "lm.press", "lm.press_resid"),
    *("lm.cooks_d", "lm.dffits", "lm.dfbetas"),
)
RESIDUAL_TESTS = (
    *("lm.breusch_pagan", "lm.white", "lm.goldfeld_quandt", "lm.breusch_godfrey", "lm.ljung_box"),
    *("lm.reset", "lm.harvey_collier"),
)
DEPENDS_ON_ROWS = (
    *("lm.fitted", "lm.resid", "lm.mean_se", "lm.mean_ci", "lm.obs_se", "lm.obs_ci"),
    *("lm.average", "lm.average_se", "lm.average_ci"),
    *("lm.weighted_average", "lm.weighted_average_se", "lm.weighted_average_ci"),
    *INFLUENCE,
    *RESIDUAL_TESTS,
    *(f"{id}_pvalue" for id in RESIDUAL_TESTS),
)

MIXED_INFORMATION_CRITERIA = ("lmm.aic", "lmm.bic")
DEPENDS_ON_TERM_LAYOUT = ("lmm.variances", VARIANCE_SE, "lmm.blups", "lmm.blup_cov")
DEPENDS_ON_FREE_PARAMETERS = (
    *(OPTIMUM.id, *MIXED_INFORMATION_CRITERIA, *MIXED_TABLE.inference),
    *("lmm.cov_joint", "lmm.contrast_se", "lmm.wald", "lmm.wald_pvalue"),
)
