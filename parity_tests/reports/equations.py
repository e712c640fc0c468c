"""The equation of a quantity under the options of one case, and the functions that those options bring in."""

from functools import cached_property

from parity_tests.core.model import Case, Quantity, Tag
from parity_tests.reports import source
from reference_impl import LinearFit, clusters, ols, robust, series
from reference_impl.mixed import dense

ESTIMATORS: dict[str, source.Function] = {
    "HC0": robust.hc0,
    "HC1": robust.hc1,
    "HC2": robust.hc2,
    "HC3": robust.hc3,
    "cluster": robust.cluster,
    "CR2": clusters.cr2,
    "cluster-crv3": clusters.cr3,
    "cluster-jk": clusters.jackknife,
    "HAC": series.hac,
    "hac-panel": series.panel_hac,
    "hac-groupsum": series.driscoll_kraay,
}
# The types whose function has the whole of C for its equation, unless another small-sample factor is chosen.
COMPLETE_EQUATION_TYPES = ("HC0", "HC1", "HC2", "HC3", "cluster", "HAC")


def get_property_function(quantity: Quantity) -> source.Function:
    """Return the property of the fit that computes `quantity`."""
    assert isinstance(quantity.getter, cached_property)
    return quantity.getter.func


def get_formula(quantity: Quantity, case: Case) -> source.Function:
    """Return the function that the property calls under the options of `case`."""
    return dense.ml_loglik if quantity.formula is dense.reml_loglik and not case.reml else quantity.formula


def get_estimator(quantity: Quantity, case: Case) -> source.Function | None:
    """Return the robust covariance from which the quantity is made, if there is one."""
    if Tag.COVARIANCE not in quantity.tags or quantity.getter is LinearFit.df:
        return None
    two_way = case.cov_type == "cluster" and case.clusters is not None and case.clusters.ndim == 2
    return robust.two_way_cluster if two_way else ESTIMATORS.get(case.cov_type)


def get_whitening(case: Case) -> source.Function | None:
    if case.sigma is not None and case.sigma.ndim == 2:
        return ols.decorrelate
    return None if case.weights is None and case.sigma is None else ols.weigh


def get_default_equations(quantity: Quantity) -> list[str]:
    """Return the equations under default options: the property's own, or else those of its formula."""
    return source.get_equations(get_property_function(quantity)) or source.get_equations(quantity.formula)


def get_case_equations(quantity: Quantity, case: Case) -> list[str]:
    equations = source.get_equations(get_property_function(quantity)) or source.get_equations(
        get_formula(quantity, case)
    )
    if not case.reml:
        return [latex.replace(r"\ell_R", r"\ell") for latex in equations]
    if quantity.id == "lm.coef" and case.weights is not None:
        return [r"b = (X'WX)^{-1}X'Wy, \quad W = \operatorname{diag}(w_i)"]
    if quantity.id not in ("lm.cov", "lm.cov_sandwich", "lm.se") or case.cov_type == "nonrobust":
        return equations
    return [
        *(equations if quantity.id == "lm.se" else []),
        get_covariance_equation(get_estimator(quantity, case), case),
    ]


def get_covariance_equation(sandwich: source.Function | None, case: Case) -> str:
    """Return the equation of C under a type other than the classical one."""
    if sandwich is None:
        return r"C = \sigma^2 (X'X)^{-1}"
    if case.cov_type in COMPLETE_EQUATION_TYPES and case.correction is None:
        return f"C = {source.get_equations(sandwich)[0]}"
    return source.get_equations(robust.sandwich)[0]
