"""Fitting OLS, WLS and GLS, by each route that users take."""

from collections import OrderedDict
from dataclasses import replace
from typing import Any

import numpy as np
import patsy
import statsmodels.formula
import statsmodels.formula.api as smf
from formulaic import Formula, ModelSpec
from formulaic.materializers.base import EncodedTermStructure
from statsmodels.regression.linear_model import GLS, OLS, WLS

from parity_tests.core.model import Case
from parity_tests.harness.subjects.expressions import Call, evaluate
from parity_tests.harness.subjects.statsmodels import covariances
from parity_tests.harness.subjects.statsmodels.inputs import (
    get_column,
    get_response_and_design,
    get_table,
    omit_defaults,
)


def specify_formula_model(formula: str, data: object, **options: object) -> Call:
    """Return the expression for the model of `formula` on `data`. `weights` or `sigma` selects its class."""
    arguments = formula, data, options
    if "sigma" in options:
        return Call(lambda formula, data, options: smf.gls(formula, data, **options), *arguments)
    if "weights" in options:
        return Call(lambda formula, data, options: smf.wls(formula, data, **options), *arguments)
    return Call(lambda formula, data: smf.ols(formula, data), formula, data)


def specify_array_model(y: object, X: object, **options: object) -> Call:
    """Return the expression for the model of `y` on `X`. `weights` or `sigma` selects its class."""
    if "sigma" in options:
        return Call(lambda y, X, options: GLS(y, X, **options), y, X, options)
    if "weights" in options:
        return Call(lambda y, X, options: WLS(y, X, **options), y, X, options)
    return Call(lambda y, X, options: OLS(y, X, **options), y, X, options)


def specify_fit(model: object, case: Case, groups: object = None, time: object = None) -> Call:
    """Return the expression that fits `model` with the options of `case`.

    `groups` and `time` are the expressions for `case.clusters` and `case.time`.
    """
    is_robust = case.cov_type != "nonrobust"
    options = omit_defaults(case, method=(case.invocation.method or "pinv", "pinv"))
    cov_kwds = covariances.get_cov_kwds(case, groups, time)
    if is_robust and case.invocation.route == "robustcov":  # inherits use_t=True from the classical fit
        fit = Call(lambda model, options: model.fit(**options), model, options)
        options = {"cov_type": case.cov_type, **omit_defaults(case, use_t=(case.use_t, True)), **cov_kwds}
        return Call(lambda fit, options: fit.get_robustcov_results(**options), fit, options)
    options |= omit_defaults(case, cov_type=(case.cov_type, "nonrobust"))
    if cov_kwds:
        options["cov_kwds"] = cov_kwds
    options |= omit_defaults(case, use_t=(case.use_t, not is_robust))
    return Call(lambda model, options: model.fit(**options), model, options)


def build_model(case: Case) -> Any:
    if case.sigma is not None and case.has_incomplete_rows:  # sigma is given for the complete rows
        case = replace(case, table=get_table(case).dropna())
    options: dict[str, object] = {}
    if case.weights is not None:
        options["weights"] = get_column(case, "weights", case.weights)
    if case.sigma is not None:
        options["sigma"] = case.sigma
    if case.invocation.route == "formula":
        return evaluate(specify_formula_model(str(case.formula), get_table(case), **options))
    if case.has_incomplete_rows:
        options["missing"] = "drop"
    model = evaluate(specify_array_model(*get_response_and_design(case), **options))
    model.data.model_spec = model.data.design_info = _describe_terms(case)  # renamed in 0.15
    return model


def fit_model(case: Case) -> Any:
    groups, time = covariances.get_groups(case), covariances.get_time(case)
    return evaluate(specify_fit(build_model(case), case, groups, time))


def fit_without_last_term(case: Case) -> Any:
    p = case.terms[-1].columns[0]
    restricted_case = replace(
        case.as_arrays().with_invocation(route="arrays"),
        X=case.X[:, :p],
        names=case.names[:p],
        terms=case.terms[:-1],
    )
    return fit_model(restricted_case)


def _describe_terms(case: Case) -> Any:
    """Return the columns of each term, in the formula engine's format, which `anova_lm` requires."""
    variables = sorted({variable for term in case.terms for variable in term.variables})
    factors = [[f"v{variables.index(v)}" for v in sorted(term.variables)] for term in case.terms]
    columns = [[f"c{j}" for j in term.columns] for term in case.terms]
    engine = getattr(getattr(statsmodels.formula, "options", None), "formula_engine", "patsy")  # from 0.15 on
    return (_build_design_info if engine == "patsy" else _build_model_spec)(factors, columns)


def _build_design_info(factors: list[list[str]], columns: list[list[str]]) -> patsy.DesignInfo:
    eval_factors = {name: patsy.EvalFactor(name) for names in factors for name in names}
    codings = OrderedDict()
    for names, term_columns in zip(factors, columns, strict=True):
        parts = [eval_factors[name] for name in names]
        widths = zip(parts, [len(term_columns)] + [1] * len(parts), strict=False)
        contrasts = {part: patsy.ContrastMatrix(np.ones((1, k)), [""] * k) for part, k in widths}
        codings[patsy.Term(parts)] = [patsy.SubtermInfo(parts, contrasts, len(term_columns))]
    infos = {
        part: patsy.FactorInfo(part, "categorical", {}, categories=[0]) for part in eval_factors.values()
    }
    return patsy.DesignInfo([name for term_columns in columns for name in term_columns], infos, codings)


def _build_model_spec(factors: list[list[str]], columns: list[list[str]]) -> ModelSpec:
    formula: Any = Formula([":".join(names) or "1" for names in factors], _ordering="none")
    structure = [
        EncodedTermStructure(term, [], term_columns)
        for term, term_columns in zip(formula, columns, strict=True)
    ]
    return ModelSpec(formula=formula, structure=structure)
