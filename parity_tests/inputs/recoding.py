"""Rebuild a formula's design with other factor codings, and translate the formula to patsy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from keyword import iskeyword

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import SumContrasts, TreatmentContrasts

from parity_tests.core.model import Array, Case
from parity_tests.inputs.formula import ParsedModel, build_design, parse_model
from parity_tests.inputs.limits import MAX_COLUMNS
from parity_tests.inputs.syntax import Node
from parity_tests.inputs.variables import FACTOR_FUNCTIONS, Factor, Variables

# By factor name, the index of the reference level, or None for sum-to-zero coding.
type Codings = Mapping[str, int | None]
PATSY_TEMPLATES = {
    "I": "I({})",
    "center": "center({})",
    "scale": "standardize({}, ddof=1)",
    "sd": "np.std({}, ddof=1)",
}
NUMPY_FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "mean", "power")


class _RecodedVariables(Variables):
    codings: Codings

    def evaluate_predictor(self, node: Node) -> Array | Factor:
        value = super().evaluate_predictor(node)
        if not isinstance(value, Factor) or node.source not in self.codings:
            return value
        base = self.codings[node.source]
        return replace(
            value, contrasts=SumContrasts() if base is None else TreatmentContrasts(value.levels[base])
        )


@dataclass(frozen=True, eq=False)
class FormulaSource:
    """The table and formula that a case was built from. Raises InputError if they make no model."""

    frame: pd.DataFrame
    formula: str
    weights: str | None = None
    cluster: Sequence[str] = ()

    @cached_property
    def _model(self) -> ParsedModel:
        return parse_model(self.frame, self.formula)

    @cached_property
    def columns(self) -> list[str]:
        """The columns in which a missing value drops a row."""
        return list(dict.fromkeys([*self._model.column_names, *filter(None, [self.weights]), *self.cluster]))

    @cached_property
    def _data(self) -> _RecodedVariables:
        return _RecodedVariables(self.frame, self.columns)

    @cached_property
    def factors(self) -> dict[str, Factor]:
        nodes = dict.fromkeys(node for term in self._model.fixed for node in term)
        values = {node.source: Variables.evaluate_predictor(self._data, node) for node in nodes}
        return {name: value for name, value in values.items() if isinstance(value, Factor)}

    def recode_case(self, case: Case, codings: Codings) -> Case:
        """Return `case` with the formula's own terms, in its order, and factors coded by `codings`."""
        self._data.codings = codings
        X, names, terms = build_design(self._data, self._model.fixed, MAX_COLUMNS)
        return replace(case, X=X, names=names, terms=terms)

    def format_patsy_formula(self, codings: Codings, only: Sequence[frozenset[str]] | None = None) -> str:
        """Return the fixed part, or `only` some of its terms, as a patsy formula.

        It is generated from the syntax tree, so no user text is run as code. Raises LookupError for
        a function that patsy lacks.
        """
        response, fixed = self._model.response, self._model.fixed
        kept = [term for term in fixed if term and (only is None or {v.source for v in term} in only)]
        terms = [":".join(self._format_predictor(v, codings) for v in term) for term in kept]
        return f"{_format_expression(response)} ~ {' + '.join(['0'] * (() not in fixed) + terms) or '1'}"

    def _format_predictor(self, node: Node, codings: Codings) -> str:
        if (factor := self.factors.get(node.source)) is None:
            return _format_expression(node)
        is_factor_call = node.kind == "call" and node.value in (*FACTOR_FUNCTIONS, "ordered")
        inner = node.args[0] if is_factor_call else node
        base = codings.get(node.source, _get_coding(factor))
        if base is None:
            return f"C({_format_expression(inner)}, Sum)"
        if base == 0:
            return f"C({_format_expression(inner)})" if is_factor_call else _format_expression(inner)
        labels = self._data.columns[inner.value][self._data.rows].tolist()
        level = labels[int(np.argmax(factor.codes == base))]
        if not isinstance(level, str | int | float):
            raise LookupError(node.source)
        return f"C({_format_expression(inner)}, Treatment({level!r}))"


def _get_coding(factor: Factor) -> int | None:
    if isinstance(factor.contrasts, SumContrasts):
        return None
    base = getattr(factor.contrasts, "base", None)
    return factor.levels.index(base) if base in factor.levels else 0


def _quote_patsy_name(column: str) -> str:
    return column if column.isidentifier() and not iskeyword(column) else f"Q({column!r})"


def _format_expression(node: Node) -> str:
    args, function = (
        list(map(_format_expression, node.args)),
        node.value.removeprefix("np.").removeprefix("numpy."),
    )
    match node.kind:
        case "name":
            return _quote_patsy_name(node.value)
        case "number":
            return node.value.removesuffix(".0")
        case "text":
            return repr(node.value)
        case "(":
            return f"({args[0]})"
        case "sign" | "minus":
            return f"{node.value or '-'}{args[0]}"
        case "sum":
            return " + ".join(args)
        case "*" | "/" | "^" | "&" | "|" | "<" | "<=" | ">" | ">=" | "==" | "!=":
            return f" {node.kind.replace('^', '**')} ".join(args)
        case "call" if function in NUMPY_FUNCTIONS:
            return f"np.{function}({', '.join(args)})"
        case "call" if len(args) == 1:
            return PATSY_TEMPLATES[function].format(args[0])
    raise LookupError(node.source)
