"""The calls that give each quantity of an OLS, WLS or GLS fit.

The book, `explain` and `--match` print the source of these lambdas, with the session's properties inlined.
Write each as a user would type it, with nothing from lmparity but `s`.
"""

from functools import cached_property
from typing import Any

import numpy as np
from statsmodels.stats import diagnostic, sandwich_covariance, stattools
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.outliers_influence import OLSInfluence, variance_inflation_factor

from parity_tests.core.formula_spec import get_formula_spec
from parity_tests.core.model import Case, SubjectValues
from parity_tests.harness.subjects.base import ACCESSORS_KEY
from parity_tests.harness.subjects.statsmodels import covariances, inputs, linear_fit
from parity_tests.harness.subjects.statsmodels.session import (
    Calls,
    Converters,
    Session,
    bind_calls,
    select_coefficients,
    select_rows,
)
from parity_tests.harness.subjects.statsmodels.summary import Summary, parse_linear_summary

MAX_LEAVE_ONE_OUT_ROWS = 200  # OLSInfluence refits once per row
MAX_HAT_MATRIX_ROWS = 2000  # cov_hc2 and cov_hc3 build the n × n hat matrix
MAX_VIF_COST = 2e8  # rows × columns³, since variance_inflation_factor refits once per column


class LinearSession(Session):
    @cached_property
    def contrast(self) -> Any:
        return self.fit.t_test((self.case.R, self.case.q))

    @cached_property
    def wald(self) -> Any:
        return self.fit.wald_test((self.case.R, self.case.q), use_f=False, scalar=True)

    @cached_property
    def wald_f(self) -> Any:
        return self.fit.f_test((self.case.R, self.case.q))

    @cached_property
    def overall_wald(self) -> Any:
        """The χ² test of every coefficient but the constant's, which `--match` offers in place of F."""
        return self.fit.wald_test(
            np.eye(len(self.fit.params))[np.ptp(self.fit.model.exog, axis=0) > 0], use_f=False, scalar=True
        )

    @cached_property
    def prediction(self) -> Any:
        return self.fit.get_prediction()

    @cached_property
    def new_prediction(self) -> Any:
        return self.fit.get_prediction(**self.new_rows)

    @cached_property
    def average(self) -> Any:
        return self.fit.get_prediction([self.case.X.mean(axis=0, dtype=float)], transform=False)

    @cached_property
    def weighted_average(self) -> Any:
        return self.fit.get_prediction(
            [np.average(self.case.X, axis=0, weights=self.case.mean_weights)], transform=False
        )

    @cached_property
    def anova1(self) -> Any:
        return anova_lm(self.fit, typ=1)[:-1]

    @cached_property
    def anova2(self) -> Any:
        return anova_lm(self.fit, typ=2)[:-1]

    @cached_property
    def anova3(self) -> Any:
        return anova_lm(self.fit, typ=3)[:-1]

    @cached_property
    def classical_fit(self) -> Any:
        """The fit with the classical covariance, to which users apply the stand-alone robust calls."""
        if self.case.invocation.route == "results":
            return self.fit
        return linear_fit.build_model(self.case).fit(self.case.invocation.method or "pinv")

    @cached_property
    def robust_type(self) -> str:
        return self.case.cov_type.lower()

    @cached_property
    def robust_anova1(self) -> Any:
        return anova_lm(self.classical_fit, typ=1, robust=self.robust_type)[:-1]

    @cached_property
    def robust_anova2(self) -> Any:
        return anova_lm(self.classical_fit, typ=2, robust=self.robust_type)[:-1]

    @cached_property
    def robust_anova3(self) -> Any:
        return anova_lm(self.classical_fit, typ=3, robust=self.robust_type)[:-1]

    @cached_property
    def term_tests(self) -> Any:
        return self.fit.wald_test_terms(scalar=True).table

    @cached_property
    def unfitted_model(self) -> Any:
        return linear_fit.build_model(self.case)

    @cached_property
    def restricted_fit(self) -> Any:
        return linear_fit.fit_without_last_term(self.case)

    @cached_property
    def nested_anova(self) -> Any:
        return anova_lm(self.restricted_fit, self.fit).iloc[1]

    @cached_property
    def influence(self) -> Any:
        return OLSInfluence(self.fit)

    @cached_property
    def jarque_bera(self) -> Any:
        return stattools.jarque_bera(self.fit.wresid)

    @cached_property
    def omnibus(self) -> Any:
        return stattools.omni_normtest(self.fit.wresid)

    @cached_property
    def breusch_pagan(self) -> Any:
        return diagnostic.het_breuschpagan(self.fit.resid, self.fit.model.exog)

    @cached_property
    def white(self) -> Any:
        return diagnostic.het_white(self.fit.resid, self.fit.model.exog)

    @cached_property
    def goldfeld_quandt(self) -> Any:
        return diagnostic.het_goldfeldquandt(self.fit.model.endog, self.fit.model.exog)

    @cached_property
    def breusch_godfrey(self) -> Any:
        return diagnostic.acorr_breusch_godfrey(self.fit)

    @cached_property
    def ljung_box(self) -> Any:
        return diagnostic.acorr_ljungbox(self.fit.resid).iloc[-1]

    @cached_property
    def reset(self) -> Any:
        return diagnostic.linear_reset(self.fit, use_f=True)

    @cached_property
    def harvey_collier(self) -> Any:
        return diagnostic.linear_harvey_collier(self.fit)

    @cached_property
    def prediction_frame(self) -> Any:
        return self.new_prediction.summary_frame(**self.alpha_option)

    @cached_property
    def summary(self) -> Summary:
        return parse_linear_summary(
            inputs.copy_results(self.fit).summary(**self.alpha_option), self.case.alpha
        )

    @property
    def statistic_name(self) -> str:
        return "t" if self.case.use_t else "z"

    def get_r2_label(self, label: str) -> str:
        """Return `label` as summary() prints it, with a suffix if the model has no constant."""
        return label if self.fit.k_constant else f"{label} (uncentered)"


CALLS: Calls[LinearSession] = {
    "lm.design": lambda s: s.fit.model.exog,
    "lm.loglik_at_scale": lambda s: s.fit.model.loglike(s.case.trial_coef, scale=s.case.trial_scale),
    "lm.loglik_at_coef": lambda s: s.fit.model.loglike(s.case.trial_coef),
    "lm.likelihood": lambda s: np.exp(s.fit.model.loglike(s.case.trial_coef, scale=s.case.trial_scale)),
    "lm.score": lambda s: s.fit.model.score(s.case.trial_coef, scale=s.case.trial_scale),
    "lm.score_at_coef": lambda s: s.fit.model.score(s.case.trial_coef),
    "lm.loglik": lambda s: s.fit.llf,
    "lm.aic": lambda s: s.fit.aic,
    "lm.bic": lambda s: s.fit.bic,
    "lm.aic_with_scale": lambda s: s.fit.info_criteria("aic", dk_params=1),
    "lm.bic_with_scale": lambda s: s.fit.info_criteria("bic", dk_params=1),
    "lm.posterior_mean": lambda s: s.fit.model.fit_regularized(alpha=1 / s.fit.nobs, L1_wt=0).params,
    "lm.coef": lambda s: s.fit.params,
    "lm.coef_textbook": lambda s: s.fit.params,
    "lm.xtx_inverse": lambda s: s.fit.normalized_cov_params,
    "lm.estimator": lambda s: s.fit.model.pinv_wexog,
    "lm.fitted": lambda s: s.fit.fittedvalues,
    "lm.resid": lambda s: s.fit.resid,
    "lm.sse": lambda s: s.fit.ssr,
    "lm.nobs": lambda s: s.fit.nobs,
    "lm.df_resid": lambda s: s.fit.df_resid,
    "lm.mse": lambda s: s.fit.mse_resid,
    "lm.sigma2": lambda s: s.fit.scale,
    "lm.sigma": lambda s: np.sqrt(s.fit.scale),
    "lm.cov": lambda s: s.fit.cov_params(),
    "lm.cov_sandwich": lambda s: SANDWICH_CALLS[s.case.cov_type](s),
    "lm.tss": lambda s: s.fit.centered_tss if s.fit.k_constant else s.fit.uncentered_tss,
    "lm.tss_uncentred": lambda s: s.fit.uncentered_tss,
    "lm.ess": lambda s: s.fit.ess,
    "lm.df_model": lambda s: s.fit.df_model,
    "lm.ms_model": lambda s: s.fit.mse_model,
    "lm.ms_total": lambda s: s.fit.mse_total,
    "lm.r2": lambda s: s.fit.rsquared,
    "lm.r2_adj": lambda s: s.fit.rsquared_adj,
    "lm.se": lambda s: s.fit.bse,
    "lm.t": lambda s: s.fit.tvalues,
    "lm.pvalue": lambda s: s.fit.pvalues,
    "lm.ci": lambda s: s.fit.conf_int(**s.alpha_option),
    "lm.f": lambda s: s.fit.fvalue,
    "lm.f_pvalue": lambda s: s.fit.f_pvalue,
    "lm.contrast": lambda s: s.contrast.effect,
    "lm.contrast_se": lambda s: np.ravel(s.contrast.sd),
    "lm.contrast_t": lambda s: np.ravel(s.contrast.statistic),
    "lm.contrast_pvalue": lambda s: np.ravel(s.contrast.pvalue),
    "lm.contrast_ci": lambda s: s.contrast.conf_int(**s.alpha_option),
    "lm.wald": lambda s: s.wald.statistic,
    "lm.wald_pvalue": lambda s: s.wald.pvalue,
    "lm.wald_f": lambda s: s.wald_f.fvalue,
    "lm.wald_f_pvalue": lambda s: s.wald_f.pvalue,
    "lm.mean_se": lambda s: s.prediction.se_mean,
    "lm.mean_ci": lambda s: s.prediction.conf_int(**s.alpha_option),
    "lm.obs_se": lambda s: s.prediction.se_obs,
    "lm.obs_ci": lambda s: s.prediction.conf_int(obs=True, **s.alpha_option),
    "lm.new_mean": lambda s: s.new_prediction.predicted_mean,
    "lm.new_mean_se": lambda s: s.new_prediction.se_mean,
    "lm.new_mean_ci": lambda s: s.new_prediction.conf_int(**s.alpha_option),
    "lm.new_obs_se": lambda s: s.new_prediction.se_obs,
    "lm.new_obs_ci": lambda s: s.new_prediction.conf_int(obs=True, **s.alpha_option),
    "lm.average": lambda s: s.average.predicted_mean[0],
    "lm.average_se": lambda s: s.average.se_mean[0],
    "lm.average_ci": lambda s: s.average.conf_int(**s.alpha_option)[0],
    "lm.weighted_average": lambda s: s.weighted_average.predicted_mean[0],
    "lm.weighted_average_se": lambda s: s.weighted_average.se_mean[0],
    "lm.weighted_average_ci": lambda s: s.weighted_average.conf_int(**s.alpha_option)[0],
    "lm.anova1_ss": lambda s: s.anova1["sum_sq"],
    "lm.anova1_df": lambda s: s.anova1["df"],
    "lm.anova1_ms": lambda s: s.anova1["mean_sq"],
    "lm.anova1_f": lambda s: s.anova1["F"],
    "lm.anova1_pvalue": lambda s: s.anova1["PR(>F)"],
    "lm.anova2_ss": lambda s: s.anova2["sum_sq"],
    "lm.anova2_df": lambda s: s.anova2["df"],
    "lm.anova2_f": lambda s: s.anova2["F"],
    "lm.anova2_pvalue": lambda s: s.anova2["PR(>F)"],
    "lm.anova3_ss": lambda s: s.anova3["sum_sq"],
    "lm.anova3_df": lambda s: s.anova3["df"],
    "lm.anova3_f": lambda s: s.anova3["F"],
    "lm.anova3_pvalue": lambda s: s.anova3["PR(>F)"],
    "lm.anova1_robust_f": lambda s: s.robust_anova1["F"],
    "lm.anova1_robust_pvalue": lambda s: s.robust_anova1["PR(>F)"],
    "lm.anova2_robust_f": lambda s: s.robust_anova2["F"],
    "lm.anova2_robust_pvalue": lambda s: s.robust_anova2["PR(>F)"],
    "lm.anova3_robust_f": lambda s: s.robust_anova3["F"],
    "lm.anova3_robust_pvalue": lambda s: s.robust_anova3["PR(>F)"],
    "lm.terms_stat": lambda s: s.term_tests["statistic"],
    "lm.terms_df": lambda s: s.term_tests["df_constraint"],
    "lm.terms_pvalue": lambda s: s.term_tests["pvalue"],
    "lm.nested_ss": lambda s: s.nested_anova["ss_diff"],
    "lm.nested_f": lambda s: s.fit.compare_f_test(s.restricted_fit)[0],
    "lm.nested_f_pvalue": lambda s: s.fit.compare_f_test(s.restricted_fit)[1],
    "lm.nested_lr": lambda s: s.fit.compare_lr_test(s.restricted_fit)[0],
    "lm.nested_lr_pvalue": lambda s: s.fit.compare_lr_test(s.restricted_fit)[1],
    "lm.leverage": lambda s: s.influence.hat_matrix_diag,
    "lm.resid_var": lambda s: s.influence.resid_var,
    "lm.resid_pearson": lambda s: s.fit.resid_pearson,
    "lm.student": lambda s: s.influence.resid_studentized_internal,
    "lm.student_external": lambda s: s.influence.resid_studentized_external,
    "lm.press_resid": lambda s: s.influence.resid_press,
    "lm.press": lambda s: s.influence.ess_press,
    "lm.cooks_d": lambda s: s.influence.cooks_distance[0],
    "lm.dffits": lambda s: s.influence.dffits[0],
    "lm.dfbetas": lambda s: s.influence.dfbetas,
    "lm.durbin_watson": lambda s: stattools.durbin_watson(s.fit.wresid),
    "lm.jarque_bera": lambda s: s.jarque_bera[0],
    "lm.jarque_bera_pvalue": lambda s: s.jarque_bera[1],
    "lm.skew": lambda s: s.jarque_bera[2],
    "lm.kurtosis": lambda s: s.jarque_bera[3],
    "lm.omnibus": lambda s: s.omnibus[0],
    "lm.omnibus_pvalue": lambda s: s.omnibus[1],
    "lm.breusch_pagan": lambda s: s.breusch_pagan[0],
    "lm.breusch_pagan_pvalue": lambda s: s.breusch_pagan[1],
    "lm.white": lambda s: s.white[0],
    "lm.white_pvalue": lambda s: s.white[1],
    "lm.goldfeld_quandt": lambda s: s.goldfeld_quandt[0],
    "lm.goldfeld_quandt_pvalue": lambda s: s.goldfeld_quandt[1],
    "lm.breusch_godfrey": lambda s: s.breusch_godfrey[0],
    "lm.breusch_godfrey_pvalue": lambda s: s.breusch_godfrey[1],
    "lm.ljung_box": lambda s: s.ljung_box["lb_stat"],
    "lm.ljung_box_pvalue": lambda s: s.ljung_box["lb_pvalue"],
    "lm.reset": lambda s: s.reset.statistic,
    "lm.reset_pvalue": lambda s: s.reset.pvalue,
    "lm.harvey_collier": lambda s: abs(s.harvey_collier.statistic),
    "lm.harvey_collier_pvalue": lambda s: s.harvey_collier.pvalue,
    "lm.condition_number": lambda s: s.fit.condition_number,
    "lm.smallest_eigenvalue": lambda s: s.fit.eigenvals[-1],
    "lm.vif": lambda s: [variance_inflation_factor(s.case.X, j) for j in np.flatnonzero(s.case.X.min(axis=0) < s.case.X.max(axis=0))],
}  # fmt: skip

# lm.cov_sandwich, by cov_type.
SANDWICH_CALLS: Calls[LinearSession] = {
    "HC0": lambda s: sandwich_covariance.cov_hc0(s.classical_fit),
    "HC1": lambda s: sandwich_covariance.cov_hc1(s.classical_fit),
    "HC2": lambda s: sandwich_covariance.cov_hc2(s.classical_fit),
    "HC3": lambda s: sandwich_covariance.cov_hc3(s.classical_fit),
    "cluster": lambda s: covariances.compute_cluster_covariance(s.classical_fit, s.case),
    "cluster-crv3": lambda s: covariances.compute_jackknife_covariance(s.classical_fit, s.case),
    "cluster-jk": lambda s: covariances.compute_jackknife_covariance(s.classical_fit, s.case),
    "HAC": lambda s: sandwich_covariance.cov_hac(s.classical_fit, **covariances.get_lag_options(s.case)),
    "hac-panel": lambda s: covariances.compute_panel_covariance(s.classical_fit, s.case),
    "hac-groupsum": lambda s: sandwich_covariance.cov_nw_groupsum(s.classical_fit, time=s.case.time, **covariances.get_lag_options(s.case)),
}  # fmt: skip

# Other calls that users make for the same numbers, under the name that a failure reports.
ACCESSORS: dict[str, Calls[LinearSession]] = {
    "summary()": {
        "lm.nobs": lambda s: s.summary.statistics["No. Observations"],
        "lm.df_resid": lambda s: s.summary.statistics["Df Residuals"],
        "lm.df_model": lambda s: s.summary.statistics["Df Model"],
        "lm.r2": lambda s: s.summary.statistics[s.get_r2_label("R-squared")],
        "lm.r2_adj": lambda s: s.summary.statistics[s.get_r2_label("Adj. R-squared")],
        "lm.f": lambda s: s.summary.statistics["F-statistic"],
        "lm.f_pvalue": lambda s: s.summary.statistics["Prob (F-statistic)"],
        "lm.loglik": lambda s: s.summary.statistics["Log-Likelihood"],
        "lm.aic": lambda s: s.summary.statistics["AIC"],
        "lm.bic": lambda s: s.summary.statistics["BIC"],
        "lm.coef": lambda s: s.summary.get_column("coef", s.coefficient_labels),
        "lm.se": lambda s: s.summary.get_column("std err", s.coefficient_labels),
        "lm.t": lambda s: s.summary.get_column(s.statistic_name, s.coefficient_labels),
        "lm.pvalue": lambda s: s.summary.get_column(f"P>|{s.statistic_name}|", s.coefficient_labels),
        "lm.ci": lambda s: s.summary.get_limits(s.coefficient_labels),
        "lm.omnibus": lambda s: s.summary.statistics["Omnibus"],
        "lm.omnibus_pvalue": lambda s: s.summary.statistics["Prob(Omnibus)"],
        "lm.skew": lambda s: s.summary.statistics["Skew"],
        "lm.kurtosis": lambda s: s.summary.statistics["Kurtosis"],
        "lm.durbin_watson": lambda s: s.summary.statistics["Durbin-Watson"],
        "lm.jarque_bera": lambda s: s.summary.statistics["Jarque-Bera (JB)"],
        "lm.jarque_bera_pvalue": lambda s: s.summary.statistics["Prob(JB)"],
        "lm.condition_number": lambda s: s.summary.statistics["Cond. No."],
    },
    "the notes under summary()": {  # printed only for an ill-conditioned X
        "lm.condition_number": lambda s: s.summary.statistics.get("condition number is large,", s.fit.condition_number),
        "lm.smallest_eigenvalue": lambda s: s.summary.statistics.get("smallest eigenvalue is", s.fit.eigenvals[-1]),
    },
    "predict()": {
        "lm.fitted": lambda s: s.fit.predict(),
        "lm.new_mean": lambda s: s.fit.predict(**s.new_rows),
    },
    "summary_frame()": {
        "lm.new_mean": lambda s: s.prediction_frame["mean"],
        "lm.new_mean_se": lambda s: s.prediction_frame["mean_se"],
        "lm.new_mean_ci": lambda s: s.prediction_frame[["mean_ci_lower", "mean_ci_upper"]],
        "lm.new_obs_ci": lambda s: s.prediction_frame[["obs_ci_lower", "obs_ci_upper"]],
    },
    "anova_lm() on two fits": {
        "lm.nested_f": lambda s: s.nested_anova["F"],
        "lm.nested_f_pvalue": lambda s: s.nested_anova["Pr(>F)"],
    },
}  # fmt: skip
WHITE_CALLS: Calls[LinearSession] = {
    "lm.cov_sandwich": lambda s: sandwich_covariance.cov_white_simple(s.classical_fit, s.case.cov_type == "HC1")
}  # fmt: skip
UNFITTED_MODEL_CALLS: Calls[LinearSession] = {
    "lm.df_resid": lambda s: s.unfitted_model.df_resid,
    "lm.df_model": lambda s: s.unfitted_model.df_model,
}

# Read by the conditions of known defects.
DEFECT_EVIDENCE: Calls[LinearSession] = {
    "_design_in_doubles": lambda s: s.fit.model.exog.dtype == float,
    "_singular_values": lambda s: s.fit.model.wexog_singular_values,
    "_restricted_singular_values": lambda s: s.restricted_fit.model.wexog_singular_values,
}

LABEL_CONVERTERS: Converters[LinearSession] = {
    **dict.fromkeys(["lm.coef", "lm.se", "lm.t", "lm.pvalue", "lm.ci"], select_coefficients),
    **dict.fromkeys(["lm.fitted", "lm.resid"], select_rows),
}
LEAVE_ONE_OUT_IDS = {"lm.student_external", "lm.dffits", "lm.dfbetas"}
INFLUENCE_IDS = {"lm.leverage", "lm.student", "lm.press_resid", "lm.cooks_d", *LEAVE_ONE_OUT_IDS}


def select_calls(case: Case) -> Calls[LinearSession]:
    """Return the entries of `CALLS` that statsmodels supports on `case`, in a reasonable time."""
    calls = dict(CALLS)
    if case.cov_type in SANDWICH_CALLS:
        calls["lm.cov_sandwich"] = SANDWICH_CALLS[case.cov_type]
    # A known defect makes a robust F test depend on the order of reading. Each route uses one order:
    # that of summary(), except on the route `robustcov`.
    if case.cov_type != "nonrobust" and case.invocation.route == "robustcov":
        calls["lm.f"] = lambda s: (s.fit.f_pvalue, s.fit.fvalue)[1]
    elif case.cov_type != "nonrobust":
        calls["lm.f_pvalue"] = lambda s: (s.fit.fvalue, s.fit.f_pvalue)[1]

    n, p = case.X.shape
    omitted_ids: set[str] = set()
    if n > MAX_LEAVE_ONE_OUT_ROWS:
        omitted_ids |= LEAVE_ONE_OUT_IDS
    if n > MAX_HAT_MATRIX_ROWS and case.cov_type in ("HC2", "HC3"):
        omitted_ids.add("lm.cov_sandwich")
    if n * p**3 > MAX_VIF_COST:
        omitted_ids.add("lm.vif")
    if case.sigma is not None:
        omitted_ids |= INFLUENCE_IDS
    return {id: call for id, call in calls.items() if id not in omitted_ids}


def bind_values(results: Any, case: Case) -> SubjectValues:
    calls, data = select_calls(case), results.model.data
    if not get_formula_spec(data):  # anova_lm needs the terms
        calls = {id: call for id, call in calls.items() if not id.startswith("lm.anova")}
    # statsmodels computes no robust overall test if the constant is implicit.
    if case.cov_type != "nonrobust" and data.k_constant and data.const_idx is None:
        del calls["lm.f"], calls["lm.f_pvalue"]

    accessors = dict(ACCESSORS)
    if case.invocation.route != "results":
        accessors["the model before fit()"] = UNFITTED_MODEL_CALLS
    if case.cov_type in ("HC0", "HC1"):
        accessors["cov_white_simple()"] = WHITE_CALLS

    session = LinearSession(results, case, inputs.get_alpha_option(case))
    bound_accessors = {
        name: bind_calls(session, {id: call for id, call in accessor.items() if id in calls})
        for name, accessor in accessors.items()
    }
    converters = LABEL_CONVERTERS if inputs.is_labelled(case) else {}
    return {**bind_calls(session, calls | DEFECT_EVIDENCE, converters), ACCESSORS_KEY: bound_accessors}
