"""Checks one post-estimation call, with the user's own arguments. docs/watch.md lists the calls.

A specifier turns a call into a `Specification`: how to read each output, its formula on the reference, and
workarounds to try. `check_call` compares the result with that.
"""

from collections.abc import Callable, Iterable

from parity_tests.audit.calls import anova, diagnostics, hypotheses, influence, mixed, predictions, sandwich
from parity_tests.audit.calls.specification import Specification, UserCall
from parity_tests.audit.calls.verdict import check_call

__all__ = ["RESULT_METHOD_IDS", "SPECIFIERS", "check_call"]

type Specifier = Callable[[UserCall], Specification]


def _register(owner: str, names: Iterable[str], specifier: Specifier) -> dict[str, Specifier]:
    return {f"statsmodels.{owner}.{name}": specifier for name in names}


_RESULTS = "base.model.LikelihoodModelResults"
_LINEAR_RESULTS = "regression.linear_model.RegressionResults"
_MIXED_RESULTS = "regression.mixed_linear_model.MixedLMResults"
_HC_ATTRIBUTES = [name for k in range(4) for name in (f"cov_HC{k}", f"HC{k}_se")]

# The methods of the objects that `t_test` and `get_prediction` return.
_RESULT_METHODS = {
    **_register(
        "stats.contrast.ContrastResults", ["conf_int", "summary_frame"], hypotheses.specify_contrast_method
    ),
    **_register(
        "regression._prediction.PredictionResults",
        ["conf_int", "summary_frame", "se_obs"],
        predictions.specify_prediction_method,
    ),
}
RESULT_METHOD_IDS = frozenset(_RESULT_METHODS)

# By the module and qualified name of the statsmodels function.
SPECIFIERS = {
    **_RESULT_METHODS,
    **_register(_RESULTS, ["t_test"], hypotheses.specify_t_test),
    **_register(_MIXED_RESULTS, ["t_test"], hypotheses.specify_t_test),
    **_register(_RESULTS, ["f_test", "wald_test"], hypotheses.specify_wald_test),
    **_register(_RESULTS, ["wald_test_terms"], hypotheses.specify_wald_test_terms),
    **_register(_RESULTS, ["t_test_pairwise"], hypotheses.specify_t_test_pairwise),
    **_register("stats.contrast", ["t_test_pairwise"], hypotheses.specify_t_test_pairwise),
    **_register(_RESULTS, ["conf_int"], hypotheses.specify_conf_int),
    **_register(_LINEAR_RESULTS, ["conf_int"], hypotheses.specify_conf_int),
    **_register("base.model.Results", ["predict"], predictions.specify_predict),
    **_register("regression._prediction", ["get_prediction"], predictions.specify_get_prediction),
    **_register(_LINEAR_RESULTS, ["compare_f_test", "compare_lr_test"], anova.specify_model_comparison),
    **_register("stats.anova", ["anova_lm"], anova.specify_anova_lm),
    **_register(
        "stats.outliers_influence.OLSInfluence", influence.OUTPUTS_BY_MEMBER, influence.specify_influence
    ),
    **_register("stats.outliers_influence", ["outlier_test"], influence.specify_outlier_test),
    **_register("regression.linear_model.OLSResults", ["outlier_test"], influence.specify_outlier_test),
    **_register("stats.outliers_influence", ["variance_inflation_factor"], influence.specify_vif),
    **_register("stats.sandwich_covariance", sandwich.OPTION_READERS, sandwich.specify_sandwich),
    **_register("stats.moment_helpers", ["se_cov"], sandwich.specify_se_cov),
    **_register(_LINEAR_RESULTS, _HC_ATTRIBUTES, sandwich.specify_hc_attribute),
    **_register(_MIXED_RESULTS, mixed.ATTRIBUTES, mixed.specify_mixed_attribute),
    **_register(
        "stats.diagnostic", ["het_breuschpagan", "het_white"], diagnostics.specify_heteroscedasticity_test
    ),
    **_register("stats.diagnostic", ["het_goldfeldquandt"], diagnostics.specify_goldfeld_quandt),
    **_register("stats.diagnostic", ["acorr_breusch_godfrey"], diagnostics.specify_breusch_godfrey),
    **_register("stats.diagnostic", ["acorr_ljungbox"], diagnostics.specify_ljung_box),
    **_register("stats.diagnostic", ["linear_reset"], diagnostics.specify_reset),
    **_register("stats.diagnostic", ["linear_harvey_collier"], diagnostics.specify_harvey_collier),
}
