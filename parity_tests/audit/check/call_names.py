"""The statsmodels call behind each quantity, as its user knows it."""

from collections.abc import Sequence

from parity_tests.audit.check import formatting
from parity_tests.audit.check.origin import BEFORE_SUMMARY
from parity_tests.audit.check.quantity_ids import F_PVALUE
from parity_tests.core.model import Case

MAX_NAMED_CALLS = 8
# Each call, and how the ids of its quantities start after `lm.` or `lmm.`. The longest prefix applies.
PREFIXES_BY_CALL = {
    "exog": ("design",),
    "loglike": ("loglik_at", "likelihood"),
    "score": ("score",),
    "hessian": ("hessian_at",),
    "llf": ("loglik", "optimum"),
    "aic": ("aic",),
    "bic": ("bic",),
    "info_criteria": ("aic_with_scale", "bic_with_scale"),
    "fit_regularized": ("posterior_mean",),
    "params": ("coef", "variances"),
    "normalized_cov_params": ("xtx_inverse",),
    "pinv_wexog": ("estimator",),
    "fittedvalues": ("fitted",),
    "predict": ("fitted_marginal", "new_mean"),
    "resid": ("resid",),
    "resid_pearson": ("resid_pearson",),
    "ssr": ("sse",),
    "nobs": ("nobs", "group_sizes"),
    "df_resid": ("df_resid",),
    "df_model": ("df_model",),
    "mse_resid": ("mse",),
    "mse_model": ("ms_model",),
    "mse_total": ("ms_total",),
    "scale": ("sigma",),
    "cov_params": ("cov",),
    "sandwich_covariance": ("cov_sandwich",),
    "centered_tss": ("tss",),
    "uncentered_tss": ("tss_uncentred",),
    "ess": ("ess",),
    "rsquared": ("r2",),
    "bse": ("se",),
    "tvalues": ("t", "z"),
    "pvalues": ("pvalue",),
    "conf_int": ("ci",),
    "fvalue": ("f",),
    "t_test": ("contrast",),
    "wald_test": ("wald",),
    "f_test": ("wald_f",),
    "wald_test_terms": ("terms_",),
    "get_prediction": ("mean_", "obs_", "new_mean_", "new_obs_", "average", "weighted_average"),
    "anova_lm(typ=1)": ("anova1",),
    "anova_lm(typ=2)": ("anova2",),
    "anova_lm(typ=3)": ("anova3",),
    "anova_lm(typ=1, robust=...)": ("anova1_robust",),
    "anova_lm(typ=2, robust=...)": ("anova2_robust",),
    "anova_lm(typ=3, robust=...)": ("anova3_robust",),
    "anova_lm(restricted, full)": ("nested_ss",),
    "compare_f_test": ("nested_f",),
    "compare_lr_test": ("nested_lr",),
    "OLSInfluence": ("leverage", "resid_var", "student", "press", "cooks_d", "dffits", "dfbetas"),
    "variance_inflation_factor": ("vif",),
    "durbin_watson": ("durbin_watson",),
    "jarque_bera": ("jarque_bera", "skew", "kurtosis"),
    "omni_normtest": ("omnibus",),
    "het_breuschpagan": ("breusch_pagan",),
    "het_white": ("white",),
    "het_goldfeldquandt": ("goldfeld_quandt",),
    "acorr_breusch_godfrey": ("breusch_godfrey",),
    "acorr_ljungbox": ("ljung_box",),
    "linear_reset": ("reset",),
    "linear_harvey_collier": ("harvey_collier",),
    "condition_number": ("condition_number",),
    "eigenvals": ("smallest_eigenvalue",),
    "cov_re": ("G",),
    "bse_re": ("G_se",),
    "random_effects": ("blups",),
    "random_effects_cov": ("blup_cov",),
}
CALLS_BY_PREFIX = {prefix: call for call, prefixes in PREFIXES_BY_CALL.items() for prefix in prefixes}


def get_call_name(quantity_id: str) -> str:
    if quantity_id == F_PVALUE:
        return BEFORE_SUMMARY
    name = quantity_id.partition(".")[2]
    return f"`{CALLS_BY_PREFIX[max(filter(name.startswith, CALLS_BY_PREFIX), key=len)]}`"


def describe_wrong_calls(case: Case, quantity_ids: Sequence[str]) -> str:
    """Return a sentence that names the calls behind `quantity_ids`, which are wrong or raise."""
    names = list(dict.fromkeys(map(get_call_name, quantity_ids)))
    subject = formatting.format_list(names, MAX_NAMED_CALLS)
    verb = "is" if len(names) == 1 else "are"
    noun = "fit" if case.weights is None else "weighted fit"
    return f"Outside the summary, {subject} {verb} wrong for this {noun}."
