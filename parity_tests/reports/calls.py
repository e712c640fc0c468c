"""The code that a reader would type to get a quantity on one of the examples, in each of three programs."""

import re
import tomllib
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from parity_tests.core.model import Array, Case
from parity_tests.harness.quantities import CATALOGUE, select_quantities
from parity_tests.harness.subjects.expressions import (
    Call,
    Input,
    Instance,
    UnprintableError,
    Variable,
    format_code,
)
lazy from parity_tests.harness.subjects import statsmodels
lazy from parity_tests.harness.subjects.statsmodels import linear, linear_fit, mixed, mixed_fit

TABLES = tomllib.loads(files(__package__).joinpath("calls.toml").read_text(encoding="utf-8"))

# The reference's further arguments, and the quantities that need them.
ARGUMENTS = {
    "R=R, q=q": "*.contrast*,*.wald*",
    "X_new=X_new": "*.new_*",
    "mean_weights=d.w": "lm.weighted_*",
    "trial_coef=trial_coef": "lm.trial_sse,lm.*_at_coef",
    "trial_coef=trial_coef, trial_scale=trial_scale": "lm.density,lm.likelihood,lm.loglik_at_scale,lm.score",
}
# `fit_mixed` takes no trial values, so these are set on the fit that it returns.
TRIAL_ARGUMENTS = {
    "trial_factors=[L]": "lmm.*_at",
    "trial_factors=[L], trial_coef=trial_coef": "lmm.*_at_coef",
}
IMPORTED_NAMES = ("np", "pd", "smf")  # by `format_data_loading`


@dataclass(frozen=True)
class Programs:
    """Each is whole lines, of which the last gives the value. It is empty if the program has no call."""

    reference: str
    statsmodels: str
    r: str


def get_title(quantity_id: str) -> str:
    """Return the quantity's name in the book's index."""
    return TABLES["quantities"].get(quantity_id, [CATALOGUE[quantity_id].description.rstrip(".")])[0]


def get_table_name(case_name: str) -> str:
    """Return the name of the example whose data the case uses."""
    return TABLES["cases"].get(case_name, {}).get("data", case_name)


def format_results_call(quantity_id: str) -> str:
    """Return the statsmodels call if it needs only the results `fit`, and otherwise an empty string."""
    session_class = mixed.MixedSession if quantity_id.startswith("lmm.") else linear.LinearSession
    call = (linear.CALLS | mixed.CALLS).get(statsmodels.ALIASES.get(quantity_id, quantity_id))
    if call is None:
        return ""
    try:
        return format_code(Call(call, Instance(session_class, {"fit": Input("fit"), "alpha_option": {}})))
    except UnprintableError:  # it needs a hypothesis, new rows or another input from the case
        return ""


def format_data_loading(case_name: str) -> str:
    """Return Python that assigns the case's data to `d`, `X` and `y`."""
    table_name = get_table_name(case_name)
    assignments = TABLES["data"].get(table_name, "").split("; ")
    imports = [
        "import numpy as np, pandas as pd",
        "import statsmodels.formula.api as smf",
        "from parity_tests import example",
    ]
    if any("Term(" in line for line in assignments):
        imports += ["from reference_impl import fit_mixed", "from reference_impl.mixed import Term"]
    else:
        imports += ["from reference_impl import fit_linear"]
    return "\n".join([*imports, "", f'd = example("{table_name}")', *assignments]).strip()


@cache
def format_programs(quantity_id: str, case: Case) -> Programs:
    """Return code to run after `format_data_loading`, or in R on the same table `d`."""
    return Programs(
        _define_inputs(case, _format_reference_call(quantity_id, case), in_r=False),
        _define_inputs(case, _format_statsmodels_call(quantity_id, case), in_r=False),
        _define_inputs(case, _format_r_call(quantity_id, case), in_r=True),
    )


def _format_reference_call(quantity_id: str, case: Case) -> str:
    if quantity_id == "lm.design":
        terms = [term.name.split(":") if term.variables else [] for term in case.terms]
        call = f"model_matrix({{name: np.array(d[name].tolist()) for name in d}}, {terms})".replace("'", '"')
        return f"from reference_impl.design import model_matrix\n{call}"
    options = [TABLES["cases"].get(case.name, {}).get("options")]
    options += [text for text, ids in ARGUMENTS.items() if quantity_id in select_quantities(ids)]
    arguments = ", ".join(["X, y, terms" if case.random else "X, y", *filter(None, options)])
    fit = f"{'fit_mixed' if case.random else 'fit_linear'}({arguments})"
    for text, ids in TRIAL_ARGUMENTS.items():
        if quantity_id in select_quantities(ids):
            fit = f"from dataclasses import replace\nreplace({fit}, {text})"
    return f"{fit}.{quantity_id.partition('.')[2]}"


def _format_statsmodels_call(quantity_id: str, case: Case) -> str:
    """Print the adapter's call, with each of the session's inputs under the name that the book gives it."""
    case = case.with_invocation(route="formula", method=None)
    call = statsmodels.find_call(quantity_id, case)
    if call is None:
        return ""
    data = Input("d", pd.DataFrame(dict(case.invocation.variables or {})))
    formula = str(case.formula).replace("factor(", "C(").partition(" + (")[0]
    fields: dict[str, object] = {name: Input(name) for name in ("X", "R", "q", "trial_coef", "trial_scale")}
    fields["mean_weights"] = Call(lambda d: d.w, data)
    attributes: dict[str, object] = {"case": Instance(Case, fields), "new_rows": {"exog": Input("new")}}
    if case.random:
        fit = mixed_fit.specify_fit(mixed_fit.specify_formula_model(case, formula, data), case)
        cov_re = Call(lambda L: L @ L.T, Input("L"))
        attributes["trial"] = Variable("trial", mixed_fit.specify_parameters(Input("trial_coef"), cov_re))
        attributes["packed_trial"] = Call(lambda L: L[np.tril_indices(len(L))], Input("L"))
    else:
        fit = _specify_linear_fit(case, formula, data)
        classical_case = replace(case, cov_type="nonrobust")
        classical_fit = _specify_linear_fit(classical_case, formula, data)
        if quantity_id == "lm.cov_sandwich":  # cov_hc0 raises on a fit to pandas objects
            model = linear_fit.specify_array_model(Input("y"), Input("X"))
            classical_fit = linear_fit.specify_fit(model, classical_case)
        restricted_fit = _specify_linear_fit(case, formula.rpartition(" + ")[0], data)
        attributes["restricted_fit"] = Variable("restricted_fit", restricted_fit)
        attributes["classical_fit"] = Variable("classical_fit", classical_fit)
        attributes["robust_type"] = case.cov_type.lower()
    return format_code(statsmodels.specify_value(call, case, fit, attributes), IMPORTED_NAMES)


def _specify_linear_fit(case: Case, formula: str, data: Input) -> Call:
    """The examples' weights and clusters are those of `[cases]` in calls.toml."""
    options = {} if case.weights is None else {"weights": Call(lambda d: d.w, data)}
    groups = Call(lambda d: np.arange(len(d)) // 5, data)
    return linear_fit.specify_fit(linear_fit.specify_formula_model(formula, data, **options), case, groups)


def _format_r_call(quantity_id: str, case: Case) -> str:
    rows = TABLES["quantities"]
    _, call = rows.get(f"{quantity_id} on {case.name}") or rows.get(quantity_id, ["", ""])
    if not call:
        return ""
    if case.random:
        lines = ["library(lme4)"]
        if "a:block" in str(case.formula):
            lines.append("d$a <- factor(d$a)")
        lines.append(f"m <- lmer({case.formula}, d{'' if case.reml else ', REML = FALSE'})")
    else:
        lines = [f"m <- lm({case.formula}, d{'' if case.weights is None else ', weights = w'})"]
    call = call.replace("COV", TABLES["cases"].get(case.name, {}).get("cov", "vcov(m)"))
    return "\n".join([*lines, *call.split("; ")])


def _define_inputs(case: Case, code: str, in_r: bool) -> str:
    """Prepend an assignment for each hypothesis, table of new rows or trial value that `code` names."""
    names, lines = set(re.findall(r"\w+", code)), []
    values = {
        **{name: getattr(case, name) for name in ("R", "q", "X_new", "trial_coef", "trial_scale")},
        "L": case.trial_factors[0] if case.trial_factors else None,
    }
    for name, value in values.items():
        if name in names and value is not None:
            array = np.asarray(value)
            lines.append(
                f"{name} <- {_format_r_array(array)}" if in_r else f"{name} = {_format_array(array)}"
            )
    if "new" in names and case.X_new is not None:
        columns = list(zip(case.names, case.X_new.T, strict=True))[1:]
        for_r = ", ".join(f"{name} = {_format_r_array(column)}" for name, column in columns)
        for_python = ", ".join(f'"{name}": [{_join_numbers(column)}]' for name, column in columns)
        lines.append(f"new <- data.frame({for_r})" if in_r else f"new = pd.DataFrame({{{for_python}}})")
    return "\n".join([*lines, code])


def _join_numbers(values: Array) -> str:
    return ", ".join(f"{value:g}" for value in values)


def _format_array(value: Array) -> str:
    if value.ndim == 2:
        return f"np.array([{', '.join(f'[{_join_numbers(row)}]' for row in value)}])"
    return f"np.array([{_join_numbers(value)}])" if value.ndim else f"{value:g}"


def _format_r_array(value: Array) -> str:
    if value.ndim == 2:
        return f"rbind({', '.join(map(_format_r_array, value))})"
    return f"c({_join_numbers(value)})" if value.ndim else f"{value:g}"
