"""Input formats of a case: a DataFrame with its own index, missing values, text labels or Fortran order."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from parity_tests.core.model import Array, Case
from parity_tests.harness.cases.family import Choice, Level, Specification

OPTIONS: dict[str, dict[Level, Choice]] = {
    "index": {"range": Choice(3), "shuffled": Choice(1.5, "tables"), "dates": Choice(0.5, "tables")},
    "missing": {"no": Choice(3), "yes": Choice(1, "tables missing")},
    "labels": {
        "numbers": Choice(3),
        "text": Choice(1, "text_labels"),
        "categorical": Choice(1, "tables text_labels"),
    },
    "memory": {"rows": Choice(3), "columns": Choice(1, "column_major")},
}
INCOMPLETE_ROW_COUNT = 4


def apply_input_format(
    case: Case, specification: Specification, prediction_variables: Mapping[str, Array]
) -> Case:
    """Return `case` in the specified format. Its formula builds `case.X_new` from `prediction_variables`."""
    rng = np.random.default_rng([specification["seed"], 1])
    if specification["memory"] == "columns":
        random = tuple(replace(term, Z=np.asfortranarray(term.Z)) for term in case.random)
        case = replace(case, X=np.asfortranarray(case.X), random=random)
    if specification["labels"] != "numbers":
        random = tuple(
            replace(term, labels=format_text_labels(np.arange(term.groups.max() + 1))) for term in case.random
        )
        case = replace(
            case, clusters=None if case.clusters is None else format_text_labels(case.clusters), random=random
        )
    has_default_format = (specification["index"], specification["missing"]) == (
        "range",
        "no",
    ) and specification["labels"] != "categorical"
    if has_default_format and case.invocation.route not in ("formula", "pandas"):
        return case
    table = build_table(case)
    if specification["labels"] == "categorical":
        table = table.astype({name: "category" for name in table if table[name].dtype.kind not in "biuf"})
    if specification["missing"] == "yes":
        table = insert_incomplete_rows(rng, table, case)
    new_table = pd.DataFrame(prediction_variables)
    table.index, new_table.index = (
        make_index(rng, specification["index"], len(rows)) for rows in (table, new_table)
    )
    return replace(case, table=table).with_invocation(new_table=new_table)


def format_text_labels(numbers: Array) -> Array:
    """Return labels that sort as `numbers` do, and share a long prefix."""
    return np.char.add("plot no. ", np.char.zfill(numbers.astype(str), 5))


def build_table(case: Case) -> pd.DataFrame:
    """Return the response, X, the formula's variables, the weights, the clusters and the groups."""
    columns = {
        "y": case.y,
        **dict(zip(case.names, case.X.T, strict=True)),
        **(case.invocation.variables or {}),
    }
    if case.weights is not None:
        columns["weights"] = case.weights
    if case.clusters is not None:
        dimensions = case.clusters.reshape(len(case.y), -1).T
        columns |= dict(zip(["cluster", "second_cluster"], dimensions, strict=False))
    columns |= {term.name: term.labelled for term in case.random}
    return pd.DataFrame(columns)


def insert_incomplete_rows(rng: Generator, table: pd.DataFrame, case: Case) -> pd.DataFrame:
    """Return `table` with extra rows, in each of which the response, a predictor or the weight is NaN."""
    numeric = [name for name in case.names if name in (case.invocation.variables or {})]
    nullable_columns = ["y", *numeric] if case.weights is None else ["y", *numeric, "weights"]
    nullable_columns = [
        name for name in nullable_columns if table[name].dtype.kind == "f"
    ]  # no other type can hold NaN
    if not nullable_columns:
        return table
    positions = np.sort(rng.integers(len(table) + 1, size=INCOMPLETE_ROW_COUNT))
    source_rows = rng.integers(len(table), size=INCOMPLETE_ROW_COUNT)
    extended = table.iloc[np.insert(np.arange(len(table)), positions, source_rows)].reset_index(drop=True)
    for row, name in zip(
        positions + np.arange(INCOMPLETE_ROW_COUNT),
        rng.permutation(nullable_columns * INCOMPLETE_ROW_COUNT),
        strict=False,
    ):
        extended.loc[row, name] = np.nan
    return extended


def make_index(rng: Generator, kind: str, n: int) -> pd.Index:
    if kind == "dates":  # in descending order, as in many exported files
        return pd.date_range("2001-01-01", periods=n)[::-1]
    return pd.Index(rng.permutation(n)) if kind == "shuffled" else pd.RangeIndex(n)
