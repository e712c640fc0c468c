"""A case as a table to read or save, and as Python to paste."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import pandas as pd

from parity_tests.core.model import ARRAY_FIELDS, Case, RandomTerm, Scope
from parity_tests.harness.run.failures import Failure
from parity_tests.harness.run.plan import load_case


def build_case_table(case: Case) -> pd.DataFrame:
    """Return the case's rows. A random term has a column for its groups, and one for each column of its Z."""
    columns = {"y": case.y, **dict(zip(case.names, case.X.T, strict=True))}
    for name, axes in ARRAY_FIELDS.items():
        if axes == "n" and name not in ("y", "mean_weights") and (values := getattr(case, name)) is not None:
            parts, label = list(values.reshape(len(values), -1).T), name.replace("clusters", "cluster")
            if len(parts) == 1:
                columns[label] = parts[0]
            else:
                columns |= {f"{label}{j + 1}": part for j, part in enumerate(parts)}
    for term in case.random:
        columns[term.name] = term.labelled
        columns |= {f"{name} | {term.name}": z for name, z in zip(term.names, term.Z.T, strict=True)}
    return pd.DataFrame(columns)


def build_tables_to_save(shown: Sequence[Failure], requested_case: str | None) -> dict[str, pd.DataFrame]:
    """Return each failure's data by file name. `requested_case` is included even if it passes."""
    tables = {"case.csv": build_case_table(load_case(requested_case))} if requested_case and not shown else {}
    for number, failure in enumerate(shown, 1):
        name = failure.outcome.quantity if failure.outcome.compared else f"error-{number}"
        tables[f"{name}-{number}.csv" if f"{name}.csv" in tables else f"{name}.csv"] = build_case_table(
            failure.case
        )
    return tables


def format_as_python(case: Case) -> list[str]:
    """Return an expression that rebuilds `case`, with the fields that are not at their defaults."""
    values = {field.name: getattr(case, field.name) for field in fields(case) if field.name != "terms"}
    defaults = {field.name: field.default for field in fields(case)}
    shown = [
        name for name, value in values.items() if isinstance(value, np.ndarray) or value != defaults[name]
    ]
    return ["Case(", *(f"    {name}={_format_literal(values[name])}," for name in shown), ")"]


def _format_literal(value: object) -> str:
    if isinstance(value, np.ndarray):
        is_integral = value.dtype == float and (value == np.round(value)).all()
        return (
            f"np.array({value.astype(int).tolist()}, float)" if is_integral else f"np.array({value.tolist()})"
        )
    if isinstance(value, RandomTerm):
        return (
            f"RandomTerm({', '.join(map(_format_literal, (value.name, value.groups, value.Z, value.names)))})"
        )
    if isinstance(value, Scope):
        return f"Scope(transformation={value.transformation!r})"
    if isinstance(value, tuple):
        items = ", ".join(map(_format_literal, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    return repr(value.item() if isinstance(value, np.generic) else value)
