"""Evaluates the formula of a statsmodels model again, with patsy or formulaic, whichever built its design."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy
from formulaic import ModelSpec
from formulaic.errors import FormulaicError
from formulaic.formula import SimpleFormula
from formulaic.parser.types import Term
from patsy.categorical import categorical_to_int

from parity_tests.core.model import Array, InputError
from parity_tests.inputs.cells import format_label
from parity_tests.inputs.variables import Factor


class Variable(NamedTuple):
    """A variable of a formula, such as `log(x)` or `C(dose)`."""

    value: Factor | Array
    column_names: tuple[str, ...]  # the columns of the table that it reads


@contextmanager
def _convert_errors() -> Iterator[None]:
    try:
        yield
    except (patsy.PatsyError, FormulaicError, ValueError) as error:
        raise InputError(
            "the formula cannot be evaluated from the data frame of the model alone: "
            f"{str(error).splitlines()[0]}"
        ) from error


@dataclass(frozen=True)
class PatsyEngine:
    """Each method evaluates the whole `table`, which has a RangeIndex, and returns the given `rows`."""

    spec: patsy.DesignInfo

    def build_design(self, table: pd.DataFrame, rows: Array) -> Array:
        with _convert_errors():
            (design,) = patsy.build_design_matrices([self.spec], table, return_type="dataframe")
        return design.reindex(rows).to_numpy(float)

    def evaluate_variables(self, table: pd.DataFrame, rows: Array) -> dict[str, Variable]:
        variables = {}
        for factor, info in self.spec.factor_infos.items():
            evaluated = factor.eval(info.state, table)
            value: Factor | Array
            if info.type == "categorical":
                codes = categorical_to_int(evaluated, info.categories, patsy.NAAction())
                value = Factor(np.asarray(codes)[rows], list(map(format_label, info.categories)))
            else:
                value = np.asarray(evaluated, float).reshape(-1, info.num_columns)[rows]
            names = _find_names(ast.parse(factor.code, mode="eval"))
            variables[factor.code] = Variable(value, tuple(dict.fromkeys(n for n in names if n in table)))
        return variables


def _find_names(node: ast.AST) -> Iterator[str]:
    """Yield the variable names in a patsy expression, including those quoted with Q()."""
    match node:
        case ast.Name(id=name) | ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
            yield name
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _find_names(child)


@dataclass(frozen=True)
class FormulaicEngine:
    """The methods of `PatsyEngine`, for formulaic."""

    spec: ModelSpec

    def build_design(self, table: pd.DataFrame, rows: Array) -> Array:
        with _convert_errors():
            design = self.spec.update(output="pandas", na_action="drop").get_model_matrix(table)
        return design.reindex(rows).to_numpy(float)

    def evaluate_variables(self, table: pd.DataFrame, rows: Array) -> dict[str, Variable]:
        variables = {}
        for factor, names in self.spec.factor_variables.items():
            if str(factor) == "1":
                continue
            # Alone and without an intercept, a factor has an indicator for each level.
            spec = self.spec.update(formula=SimpleFormula([Term([factor])]), structure=None)
            columns = FormulaicEngine(spec).build_design(table, rows)
            value: Factor | Array = columns
            if contrasts := self.spec.factor_contrasts.get(factor):
                value = Factor(columns.argmax(axis=1), list(map(format_label, contrasts.levels)))
            variables[str(factor)] = Variable(value, tuple(sorted(str(n) for n in names if n in table)))
        return variables


def make_engine(spec: patsy.DesignInfo | ModelSpec) -> PatsyEngine | FormulaicEngine:
    return PatsyEngine(spec) if isinstance(spec, patsy.DesignInfo) else FormulaicEngine(spec)
