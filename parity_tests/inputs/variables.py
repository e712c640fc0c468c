"""Evaluate a formula's variables: columns, and the listed functions of them. No other code is run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, PolyContrasts, SumContrasts, TreatmentContrasts
from numpy.typing import ArrayLike

from parity_tests.core.model import Array, InputError
from parity_tests.inputs.bases import BASES, CallOptions
from parity_tests.inputs.cells import (
    OTHER_SEPARATOR,
    format_label,
    format_values,
    is_number,
    normalize_text,
    parse_number,
    quote_text,
)
from parity_tests.inputs.columns import NumberFormat
from parity_tests.inputs.frames import TEXT, get_column_kind, normalize_column
from parity_tests.inputs.levels import describe_factor, find_similar_levels, quote_column_name
from parity_tests.inputs.limits import MAX_DEGREE
from parity_tests.inputs.syntax import STATSMODELS_HINT, Node
from parity_tests.inputs.table import get_metadata, parse_numbers

FUNCTIONS: dict[str, Callable[[Array], ArrayLike]] = {
    f: getattr(np, f) for f in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
}
# Each takes a column, and the training rows of that column, from which its statistics are computed.
STATEFUL_FUNCTIONS: dict[str, Callable[[Array, Array], ArrayLike]] = {
    "mean": lambda x, training: np.nanmean(training),
    "sd": lambda x, training: np.nanstd(training, ddof=1),
    "center": lambda x, training: x - np.nanmean(training),
    "scale": lambda x, training: (x - np.nanmean(training)) / np.nanstd(training, ddof=1),
}
FACTOR_FUNCTIONS = ("C", "factor", "as.factor")
OPERATORS = {
    **{"*": np.multiply, "/": np.divide, "^": np.power, "&": np.logical_and, "|": np.logical_or},
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal},
    **{"==": np.equal, "!=": np.not_equal},
}
NUMERAL = re.compile(r"[-+−<>($€£ ]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-%)$€£ ]*")


@dataclass(frozen=True)
class Factor:
    codes: Array  # per row in use, from 0 to the number of levels - 1
    levels: list[str]
    contrasts: Contrasts = field(default_factory=TreatmentContrasts)


class Variables:
    """Evaluates variables on the rows where none of the `used` columns is missing.

    As in R, `scale`, `poly`, `bs` and `mean` see a whole column, before any row is dropped. With
    `training_row_count` they see only that many leading rows, and the rest are rows to predict.
    """

    def __init__(self, frame: pd.DataFrame, used: list[str], training_row_count: int | None = None) -> None:
        self.training_rows = slice(training_row_count)
        self.columns = {name: normalize_column(get_column(frame, name)) for name in dict.fromkeys(used)}
        self.metadata = get_metadata(frame)
        self.number_formats = {n: self.metadata.number_formats.get(normalize_text(n)) for n in self.columns}
        self.notes: list[str] = []  # for the report
        self.rows = np.ones(len(frame), bool)
        for name, values in self.columns.items():
            if error := self.metadata.column_errors.get(normalize_text(name)):
                raise InputError(f"column {quote_text(name)} {error}")
            if markers := self.metadata.markers.get(normalize_text(name)):
                self.notes.append(f"In {quote_text(name)}, {format_values(markers)} was read as missing.")
            self.rows &= values.notna().to_numpy()
            if not self.rows.any():
                raise InputError(f"no rows are left after dropping those that lack {quote_text(name)}")
        self.n = int(self.rows.sum())
        if incomplete := [name for name, values in self.columns.items() if values.isna().any()]:
            self.notes.append(f"Rows were dropped for a missing value in {format_values(incomplete, 10)}.")

    def evaluate_predictor(self, node: Node) -> Array | Factor:
        """Return a factor, or a matrix with a row per complete row."""
        match node:
            case Node("call", function, (inner,)) if function in FACTOR_FUNCTIONS:
                return self.evaluate_factor(inner)
            case Node("call", "C", (inner, Node("name" | "call", "Sum" | "contr.sum", ()))):
                return replace(self.evaluate_factor(inner), contrasts=SumContrasts())
            case Node("call", "C", (inner, Node("name" | "call", "Poly" | "contr.poly", ()))) | Node(
                "call", "ordered", (inner,)
            ):
                if len((factor := self.evaluate_factor(inner)).levels) > MAX_DEGREE + 1:
                    raise InputError(f"{node.quoted} has more than the limit of {MAX_DEGREE + 1} levels")
                return replace(factor, contrasts=PolyContrasts())
            case Node("call", "C", (inner, Node("name" | "call", "Treatment", ()))):
                return self.evaluate_factor(inner)
            case Node("call", "C", (inner, Node("call", "Treatment", (base,)))):
                factor = self.evaluate_factor(inner)
                return replace(factor, contrasts=TreatmentContrasts(_find_reference_level(factor, base)))
            case Node("call", function, (inner, *_)) if function in BASES:
                x = self._evaluate_floats(inner)
                training = x[self.training_rows]
                return BASES[function](node, training[np.isfinite(training)], x[self.rows])
            case Node("name", name) if self._holds_labels(name):
                factor = self.evaluate_factor(node, implicit=True)
                self.notes.append(describe_factor(name, factor.levels))
                return factor
        values = self._evaluate(node)[self.rows]
        return Factor(values.astype(int), ["False", "True"]) if values.dtype == bool else values[:, None]

    def evaluate_numbers(self, node: Node) -> Array:
        return self._evaluate(node)[self.rows].astype(float)

    def evaluate_factor(self, node: Node, implicit: bool = False) -> Factor:
        """Return the observed levels, with their original text, in a categorical's order or else sorted."""
        if node.kind == "call" and node.value in FACTOR_FUNCTIONS and len(node.args) == 1:
            return self.evaluate_factor(node.args[0])
        values = self.columns[node.value] if node.kind == "name" else pd.Series(self._evaluate(node))
        if values.dtype.kind == "f":
            self._require_finite(node, values.to_numpy(float, na_value=np.nan))
        try:
            codes, levels = pd.factorize(values[self.rows], sort=True)
        except TypeError, NotImplementedError:
            raise InputError(f"the values of {node.quoted} cannot be sorted into levels") from None
        number_format = self.number_formats.get(node.value) if node.kind == "name" else None
        labels = [(number_format or NumberFormat()).labels.get(x) or format_label(x) for x in levels]
        if get_column_kind(values) == "string" and not number_format:
            self.notes += find_similar_levels(node.value, labels, codes, reject_typos=implicit)
        elif get_column_kind(values) == "string" and number_format:
            numbers = [parse_number(text, number_format.decimal) for text in labels]
            order = np.argsort(numbers, kind="stable")
            for i, j in pairwise(order):
                if numbers[i] == numbers[j] and not (labels[i] + labels[j]).isdigit():
                    raise InputError(
                        f"{quote_text(node.value)} holds both {quote_text(labels[i])} "
                        f"and {quote_text(labels[j])}; "
                        "spell them alike if they are one level, or put a letter before each if they are two"
                    )
            codes, labels = np.argsort(order)[codes], [labels[i] for i in order]
        return Factor(codes, labels)

    def _evaluate_floats(self, node: Node) -> Array:
        """Return a float for every row of the table, with NaN where a value is missing."""
        values = self._evaluate(node)
        if values.dtype != bool:
            return values
        missing = [self.columns[name].isna().to_numpy() for name in get_column_names(node)]
        return np.where(reduce(np.logical_or, missing, np.False_), np.nan, values)

    def _evaluate(self, node: Node) -> Array:
        """Return floats or booleans for every row of the table."""
        evaluate_floats = self._evaluate_floats
        result: ArrayLike
        match node.kind, node.value.removeprefix("np.").removeprefix("numpy."), node.args:
            case "name", _, _:
                result = self._evaluate_column(node.value)
            case "number", value, _:
                result = float(value)
            case ("(", _, (x,)) | ("call", "I", (x,)):
                result = self._evaluate(x)
            case "sign" | "minus", sign, (x,):
                result = evaluate_floats(x) if sign == "+" else -evaluate_floats(x)
            case "sum", _, parts:
                result = reduce(np.add, map(evaluate_floats, parts))
            case "==" | "!=", _, (Node("name", name), Node("text", text)):
                equal = self.columns[name].astype(object).isin([normalize_text(text)]).to_numpy()
                if not equal.any():
                    raise InputError(f"no row of {quote_text(name)} holds the text {quote_text(text)}")
                result = equal if node.kind == "==" else ~equal
            case operator, _, (a, b) if operator in OPERATORS:
                result = OPERATORS[operator](evaluate_floats(a), evaluate_floats(b))
            case "call", "power", (a, b):
                result = evaluate_floats(a) ** evaluate_floats(b)
            case "call", function, (x,) if function in FUNCTIONS:
                result = FUNCTIONS[function](evaluate_floats(x))
            case "call", function, (x,) if function in STATEFUL_FUNCTIONS:
                values = evaluate_floats(x)
                result = STATEFUL_FUNCTIONS[function](values, values[self.training_rows])
            case "call", "log", (x, base) if node.value == "log":
                result = np.log(evaluate_floats(x)) / np.log(evaluate_floats(_unwrap_keyword(base, "base")))
            case "call", "standardize", (x, *_):
                result = _standardize_column(node, evaluate_floats(x), self.training_rows)
            case "call", "offset", _:
                raise InputError("offset() is not supported; subtract it from the response: I(y - z) ~ x")
            case _:
                raise InputError(
                    f"{node.quoted} is not supported here; there are arithmetic, comparisons, "
                    f"I, {', '.join([*FUNCTIONS, *STATEFUL_FUNCTIONS])}, standardize, "
                    f"and as whole predictors C, factor, {', '.join(BASES)}{STATSMODELS_HINT}"
                )
        return self._require_finite(node, np.broadcast_to(result, len(self.rows)))

    def _require_finite(self, node: Node, values: Array) -> Array:
        if (invalid_rows := np.flatnonzero(self.rows & ~np.isfinite(values))).size:
            cause = "undefined (NaN)" if np.isnan(values[invalid_rows[0]]) else "infinite"
            raise InputError(f"{node.quoted} is {cause} in data row {invalid_rows[0] + 1}")
        return values

    def _holds_labels(self, name: str) -> bool:
        """Return whether a column is implicitly a factor. Text that is mostly numbers is not."""
        values = self.columns[name]
        if isinstance(values.dtype, pd.CategoricalDtype):
            return True
        is_text = get_column_kind(values) in TEXT and not self.number_formats[name]
        return is_text and not is_mostly_numeric(values)

    def _evaluate_column(self, name: str) -> Array:
        values, number_format = self.columns[name], self.number_formats.get(name)
        if number_format and number_format.ambiguity:
            raise InputError(number_format.ambiguity)
        if number_format and number_format.note:
            self.notes.append(number_format.note)
        if codes := self.metadata.codes.get(name):
            self.notes.append(f"{quote_text(name)} was used as the numeric codes of its value labels.")
            return values.astype(object).map(codes).to_numpy(float)
        if get_column_kind(values) == "boolean":
            return values.to_numpy(object, na_value=False).astype(bool)
        if (numbers := parse_numbers(values, number_format)) is None:
            cause = _describe_non_numeric(name, values, self.metadata.decimal)
            raise InputError(f"column {quote_text(name)} holds {cause}")
        return numbers


def is_mostly_numeric(values: pd.Series) -> bool:
    """Return whether at least half of the rows, or of the distinct values, of a text column are numerals."""
    counts = values.dropna().astype(str).value_counts()
    # Among labels that hardly repeat, a number with a unit counts too.
    numeral = NUMERAL.match if len(counts) > len(values) / 2 else NUMERAL.fullmatch
    numeric = [bool(numeral(cell)) for cell in counts.index]
    return bool(max(np.mean(numeric), np.average(numeric, weights=counts)) >= 0.5)


def _describe_non_numeric(name: str, values: pd.Series, decimal: str | None) -> str:
    """Describe why a column is not numeric, and how to fix it."""
    kind = get_column_kind(values)
    advice = f"for a predictor with levels write factor({quote_column_name(name)})"
    text = [] if kind == "categorical" else [cell for cell in values if isinstance(cell, str)]
    separator = decimal or max(".,", key=lambda option: sum(is_number(cell, option) for cell in text[:1000]))
    if (cell := next((cell for cell in text if not is_number(cell, separator)), None)) is None:
        return f"{'numbers as text' if text else kind + ' values'}; convert it to numbers, or {advice}"
    row, other = values.tolist().index(cell) + 1, OTHER_SEPARATOR[separator]
    if not is_number(cell):
        units = ", delete a row of units (--skip-rows skips only above the header)" if row == 1 else ""
        advice = f"if it means a missing value, pass it to --na-values{units}, or {advice}"
    elif all(is_number(cell, other) for cell in text):
        advice = f"if {other!r} is the decimal separator, pass --decimal {other}"
    else:
        advice = f"other rows have {separator!r} as the decimal separator, so write all of them alike"
    return f"{quote_text(cell)} in data row {row}, not a number; {advice}"


def _standardize_column(call: Node, x: Array, training_rows: slice) -> Array:
    """Evaluate patsy's standardize, which divides by n where R's scale divides by n - 1."""
    options = CallOptions.parse(call, "center", "rescale", "ddof")
    if not options.get_boolean("center", True):  # patsy and formulaic then divide by different things
        raise InputError(f"{call.quoted} is not supported; write I(x / sd(x)){STATSMODELS_HINT}")
    deviation = np.nanstd(x[training_rows], ddof=options.get_integer("ddof", 0, 1, default=0))
    return (x - np.nanmean(x[training_rows])) / (deviation if options.get_boolean("rescale", True) else 1)


def get_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return the column `name`. Raises InputError if it is absent or duplicated."""
    names = list(map(str, frame.columns))
    if name not in names:
        name, names = normalize_text(name), list(map(normalize_text, names))
    if names.count(name) == 1:
        return frame.iloc[:, names.index(name)]
    if name in names:
        raise InputError(f"{names.count(name)} columns are named {quote_text(name)}; rename all but one")
    header = quote_text(", ".join(names))
    folded = {other.casefold(): other for other in names}
    nearest = get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    advice = f"did you mean {quote_text(folded[nearest[0]])}?" if nearest else f"the columns are {header}"
    if any(isinstance(cell, str) and cell == name for cell in frame.head(20).to_numpy(object).flat):
        advice += f" (a cell holds it: if {header} is a title, pass --skip-rows)"
    elif not nearest and (metadata := get_metadata(frame)).untyped:
        advice += f". {metadata.notes[0]}"
    raise InputError(f"there is no column {quote_text(name)}; {advice}")


def get_column_names(node: Node) -> list[str]:
    """Return the columns that a variable reads. The names in a function's options are not columns."""
    if node.kind == "name":
        return [node.value]
    options = node.kind == "keyword" and node.value != "base"
    takes_options = node.kind == "call" and node.value in ("C", "standardize", *BASES)
    args = () if options else node.args[:1] if takes_options else node.args
    return [name for arg in args for name in get_column_names(arg)]


def _unwrap_keyword(node: Node, keyword: str) -> Node:
    return node.args[0] if (node.kind, node.value) == ("keyword", keyword) else node


def _find_reference_level(factor: Factor, node: Node) -> str:
    node = _unwrap_keyword(node, "reference")
    requested = node.value if node.kind == "text" else node.source
    matches = [level for level in factor.levels if level == requested] or [
        level
        for level in factor.levels
        if _parse_candidates(level) & _parse_candidates(requested, ".")  # 0.5 names the level 0,50
    ]
    if len(matches) != 1:
        raise InputError(
            f"{quote_text(requested)} is not among the levels {quote_text(', '.join(factor.levels))}"
        )
    return matches[0]


def _parse_candidates(text: str, decimals: str = ".,") -> set[float]:
    return {parse_number(text, separator) for separator in decimals if is_number(text, separator)}
