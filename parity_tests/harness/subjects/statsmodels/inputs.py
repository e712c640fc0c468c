"""A case's data and options in the forms that users pass to statsmodels."""

from copy import copy
from typing import Any

import pandas as pd

from parity_tests.core.model import Array, Case


class StatsmodelsLimitError(NotImplementedError):
    """The case is beyond a known limit of statsmodels. An error that statsmodels itself raises is a failure."""


def require_field[T](field: T | None) -> T:
    """Narrow the type of an optional `Case` field, in a call that is made only if the field is set."""
    assert field is not None
    return field


def is_labelled(case: Case) -> bool:
    return case.invocation.route in ("formula", "pandas")


def get_table(case: Case) -> pd.DataFrame:
    if case.table is not None:
        return case.table
    return pd.DataFrame(
        {"y": case.y, **dict(zip(case.names, case.X.T, strict=True)), **(case.invocation.variables or {})}
    )


def get_column(case: Case, name: str, values: Array) -> Any:
    """Return column `name` if the case has a table with missing values or labels, and otherwise `values`."""
    if case.table is None or not (is_labelled(case) or case.has_incomplete_rows):
        return values
    return case.table[name] if is_labelled(case) else case.table[name].to_numpy()


def get_response_and_design(case: Case) -> tuple[Any, Any]:
    if case.invocation.route != "pandas" and not case.has_incomplete_rows:
        return case.y, case.X
    table = get_table(case)
    y, X = table["y"], table[list(case.names)]
    return (y, X) if case.invocation.route == "pandas" else (y.to_numpy(), X.to_numpy())


def get_prediction_arguments(fit: Any, case: Case) -> dict[str, Any]:
    """Return the arguments of `predict` for `case.X_new`, in the input format of `fit.model`."""
    if getattr(fit.model, "formula", None):
        if case.invocation.new_table is None:
            return {"exog": case.X_new, "transform": False}
        return {"exog": case.invocation.new_table}
    if case.invocation.route == "pandas":
        index = None if case.invocation.new_table is None else case.invocation.new_table.index
        return {"exog": pd.DataFrame(case.X_new, index, case.names)}
    return {"exog": case.X_new}


def omit_defaults(case: Case, **options: tuple[object, object]) -> dict[str, Any]:
    """Take (value, documented default) pairs, and omit those at their default except on the explicit route."""
    return {
        name: value
        for name, (value, default) in options.items()
        if value != default or case.invocation.route == "explicit"
    }


def get_alpha_option(case: Case) -> dict[str, Any]:
    return omit_defaults(case, alpha=(case.alpha, 0.05))


def get_coefficient_labels(case: Case, model: Any) -> list[str]:
    """Return `case.names` where statsmodels preserves them, and its generated labels for factor columns."""
    model_labels = list(model.exog_names[: len(case.names)])
    if not is_labelled(case):
        return list(map(str, model_labels))  # as summary() prints them
    # A case may name a two-level factor's column `b`, where the formula engine names it `b[T.level]`.
    numeric_variables = [
        name for name, values in (case.invocation.variables or {}).items() if values.dtype.kind in "iuf"
    ]
    preserved_names = case.names if case.invocation.route == "pandas" else ("Intercept", *numeric_variables)
    return [
        name if name in preserved_names else label
        for name, label in zip(case.names, model_labels, strict=True)
    ]


def copy_results(results: Any) -> Any:
    """Copy `results` with a separate cache, since reading one attribute can change another."""
    inner = copy(getattr(results, "_results", results))
    for name in ("_cache", "_summary_cache"):
        if name in vars(inner):
            setattr(inner, name, dict(getattr(inner, name)))
    return type(results)(inner) if hasattr(results, "_results") else inner
