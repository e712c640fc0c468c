"""The variables behind the fixed effects, from a table and a formula or from a statsmodels model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parity_tests.audit.check import Origin
from parity_tests.audit.inference import formula_engines
from parity_tests.audit.inference.formula_engines import Variable
from parity_tests.core.formula_spec import get_formula_spec
from parity_tests.core.model import Array, Case, InputError, Term
from parity_tests.inputs.cells import normalize_text
from parity_tests.inputs.formula import ParsedModel, build_design, build_prediction_design, parse_model
from parity_tests.inputs.limits import MAX_COLUMNS
from parity_tests.inputs.syntax import make_column_node
from parity_tests.inputs.table import get_metadata
from parity_tests.inputs.variables import Factor, Variables, get_column, get_column_names

if TYPE_CHECKING:
    from statsmodels.base.model import Model

BOOLEAN_LEVELS = ["False", "True"]
DESIGN_RTOL = 1e-9  # on each entry of a design that is built again, relative to the largest in its column


@dataclass(frozen=True, eq=False)
class ModelFrame:
    X: Array
    terms: tuple[Term, ...]
    variables: Mapping[str, Variable]  # on the fitted rows, by the names in `Term.variables`
    table: pd.DataFrame  # the columns that the variables read, on the fitted rows
    encode: Callable[[pd.DataFrame], Array]  # from rows like those of `table` to rows like those of `X`


def build_model_frame(case: Case, origin: Origin) -> ModelFrame:
    """Raise InputError if the model has no formula, or the formula no longer gives its design."""
    if origin.model is not None:
        return _read_model(case, origin.model)
    assert origin.table is not None and case.formula is not None
    return _read_table(case, origin.table, case.formula)


def _is_same_design(actual: Array, expected: Array) -> bool:
    if actual.shape != expected.shape:
        return False
    return bool((np.abs(actual - expected) <= DESIGN_RTOL * np.abs(expected).max(axis=0)).all())


# A table and a formula.


def _read_table(case: Case, table: pd.DataFrame, formula: str) -> ModelFrame:
    model = parse_model(table, formula)
    data = Variables(table, model.column_names)
    if data.n > len(case.y):  # further rows lack a weight or a cluster label
        data = Variables(table := _mask_unfitted_responses(case, table, model, data), model.column_names)
        if not _is_same_design(build_design(data, model.fixed, MAX_COLUMNS)[0], case.X):
            raise InputError("drop the rows that lack a weight or a cluster label, and check the fit again")
    variables = {
        node.source: Variable(data.evaluate_predictor(node), tuple(get_column_names(node)))
        for term in model.fixed
        for node in term
    }
    columns = dict(data.columns)
    for name in _find_text_covariates(data, variables):
        column = Variables(table, [name])
        columns[name] = pd.Series(np.nan, range(len(table)))
        columns[name][column.rows] = column.evaluate_numbers(make_column_node(name))
    parsed = pd.DataFrame({name: column.reset_index(drop=True) for name, column in columns.items()})
    codes = {n: codes for n, codes in data.metadata.codes.items() if n in parsed and parsed[n].dtype != float}
    parsed.attrs = dict.fromkeys(table.attrs, replace(get_metadata(table), codes=codes))

    def encode_rows(rows: pd.DataFrame) -> Array:
        return build_prediction_design(parsed, formula, rows).to_numpy()

    used = list(dict.fromkeys(name for variable in variables.values() for name in variable.column_names))
    return ModelFrame(case.X, case.terms, variables, parsed.loc[data.rows, used], encode_rows)


def _mask_unfitted_responses(
    case: Case, table: pd.DataFrame, model: ParsedModel, data: Variables
) -> pd.DataFrame:
    """Return `table` with a missing response in each row that `case` omits. `case.y` identifies the rows."""
    candidates = zip(np.flatnonzero(data.rows), data.evaluate_numbers(model.response), strict=True)
    fitted_rows = [next(row for row, value in candidates if value == y) for y in case.y]
    response, masked = get_column(table, get_column_names(model.response)[0]), table.copy()
    masked[response.name] = response.where(np.isin(np.arange(len(table)), fitted_rows))
    return masked


def _find_text_covariates(data: Variables, variables: Mapping[str, Variable]) -> list[str]:
    """Return the columns that the formula reads as numbers, but that hold numerals or value labels."""
    factors = [(value, names) for value, names in variables.values() if isinstance(value, Factor)]
    in_factors = {name for _, names in factors for name in names}
    as_labels = {name for value, names in factors if value.levels != BOOLEAN_LEVELS for name in names}
    return [
        name
        for name in dict.fromkeys(name for variable in variables.values() for name in variable.column_names)
        if (data.number_formats[name] and name not in as_labels)
        or (normalize_text(name) in data.metadata.codes and name not in in_factors)
    ]


# A statsmodels model.


def _read_model(case: Case, model: Model) -> ModelFrame:
    spec = get_formula_spec(model.data)
    if spec is None:
        raise InputError(
            "tests of terms and marginal means need a model that was made from a formula; "
            "test_contrasts() takes any model"
        )
    table = _convert_to_table(model.data.frame)
    engine = formula_engines.make_engine(spec)
    X, dropped_rows = np.asarray(model.exog, float), list(getattr(model.data, "missing_row_idx", ()))
    rows = np.delete(np.arange(len(X) + len(dropped_rows)), dropped_rows)
    if not _is_same_design(engine.build_design(table, rows), X):
        raise InputError("the data of the model have changed since it was made; fit it again")
    variables = engine.evaluate_variables(table, rows)
    table = table[list(dict.fromkeys(name for v in variables.values() for name in v.column_names))]

    def encode_rows(new_rows: pd.DataFrame) -> Array:
        stacked = pd.concat([table, new_rows], ignore_index=True)
        design = engine.build_design(stacked, np.append(rows, np.arange(len(table), len(stacked))))
        if not _is_same_design(design[: len(X)], X):
            raise InputError(
                "a variable of the formula depends on a whole column, as x / x.std() does, so it cannot be "
                "evaluated at new rows; use center() or standardize(), or make it a column"
            )
        return design[len(X) :]

    return ModelFrame(X, case.terms, variables, table.iloc[rows], encode_rows)


def _convert_to_table(frame: pd.DataFrame | Mapping[str, object] | None) -> pd.DataFrame:
    try:
        return pd.DataFrame(frame).reset_index(drop=True)
    except (ValueError, TypeError) as error:
        raise InputError(f"the data of the model are not a table: {error}") from None
