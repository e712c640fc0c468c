"""Which functions are observed, decided from the names of their module and their own."""

from enum import Enum, auto
from functools import cache


class Kind(Enum):
    FIT = auto()
    LMPARITY = auto()  # `check` and `refit`, which link a wrong fit to its replacement
    CALL = auto()  # any other statistical function or method
    ATTRIBUTE = auto()  # a cached value, which statsmodels may compute before the user reads it


FIT_METHODS = frozenset(
    {
        "fit",
        "fit_constrained",
        "fit_map",
        "fit_regularized",
        "fit_vb",
        "get_robustcov_results",
        "iterative_fit",
    }
)
INFLUENCE_ATTRIBUTES = frozenset(
    {
        *("hat_matrix_diag", "hat_diag_factor", "influence", "resid_press", "ess_press", "resid_var"),
        *("resid_std", "resid_studentized", "resid_studentized_internal", "resid_studentized_external"),
        *("cooks_distance", "dffits", "dffits_internal", "dfbeta", "dfbetas", "cov_ratio"),
        *("sigma2_not_obsi", "params_not_obsi", "det_cov_params_not_obsi"),
    }
)
ATTRIBUTES_BY_CLASS = {
    "OLSInfluence": INFLUENCE_ATTRIBUTES,
    "MixedLMResults": {"bse_re", "random_effects", "random_effects_cov"},
    "RegressionResults": {name for k in range(4) for name in (f"cov_HC{k}", f"HC{k}_se")},
}

# The modules of the supported models and their results. Their other members belong to the check of the fit.
RESULTS_MODULES = (
    "statsmodels.base.model",
    "statsmodels.regression.linear_model",
    "statsmodels.regression.mixed_linear_model",
    "statsmodels.regression._prediction",
)
RESULTS_METHODS = frozenset(
    {
        *("t_test", "f_test", "wald_test", "wald_test_terms", "t_test_pairwise", "conf_int", "predict"),
        *("compare_f_test", "compare_lr_test", "compare_lm_test", "get_prediction", "summary_frame"),
        *("se_obs", "outlier_test", "el_test", "conf_int_el", "profile_re", "bootstrap", "info_criteria"),
    }
)
# Data helpers, plots and formatting.
HELPER_MODULES = tuple(
    f"statsmodels.{name}."
    for name in (
        *("base", "compat", "conftest", "datasets", "formula", "graphics", "iolib", "tools", "tsa.tsatools"),
        *("genmod.families", "genmod.cov_struct", "robust.norms", "tsa.deterministic"),
    )
)
STATISTICAL_HELPER_MODULES = ("statsmodels.tools.eval_measures",)
HELPER_PREFIXES = ("_", "<", "plot", "summary", "from_formula", "weights_")
OTHER_OBSERVED_NAMES = ("OLSInfluence.summary_frame", "ContrastResults.summary_frame")
FORWARDING_METHOD = "RegressionResults.get_prediction"  # the function that it calls is observed instead
SELF_TEST_PACKAGE = "parity_tests.selftests."  # these tests call statsmodels as a user does


@cache
def is_statsmodels_module(module_name: str) -> bool:
    """statsmodels' tests count as user code."""
    parts = module_name.split(".")
    return parts[0] == "statsmodels" and "tests" not in parts


def is_lmparity_module(module_name: str) -> bool:
    return module_name.startswith("parity_tests.") and not module_name.startswith(SELF_TEST_PACKAGE)


@cache
def classify_function(module_name: str, qualified_name: str) -> Kind | None:
    """Return None for a function that is not observed."""
    class_name, _, name = qualified_name.rpartition(".")
    if is_lmparity_module(module_name):
        return Kind.LMPARITY if name in ("check", "refit") else None
    if (
        not is_statsmodels_module(module_name)
        or "<locals>" in class_name
        or qualified_name == FORWARDING_METHOD
    ):
        return None
    if class_name and name in FIT_METHODS:
        return Kind.FIT
    if name in ATTRIBUTES_BY_CLASS.get(class_name, ()):
        return Kind.ATTRIBUTE
    return Kind.CALL if _is_statistical_function(module_name, class_name, name) else None


def _is_statistical_function(module_name: str, class_name: str, name: str) -> bool:
    if module_name in RESULTS_MODULES:
        return name in RESULTS_METHODS if class_name else not name.startswith(("_", "<"))
    if f"{module_name}.".startswith(HELPER_MODULES) and module_name not in STATISTICAL_HELPER_MODULES:
        return False
    if name == "__init__":  # some classes, such as PCA, compute their results there
        return class_name != "OLSInfluence"
    is_helper = name.startswith(HELPER_PREFIXES) or name.endswith("plot")
    return not is_helper or f"{class_name}.{name}" in OTHER_OBSERVED_NAMES
