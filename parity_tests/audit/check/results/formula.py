"""Checks of the formula and the data frame that a statsmodels model was built from."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from patsy import PatsyError
from patsy.infix_parser import ParseNode
from patsy.parse_formula import parse_formula

from parity_tests.audit.check.results.overflow import Operand, Overflow, find_overflows, get_variable_name
from parity_tests.core.formula_spec import get_formula_spec
from parity_tests.core.model import Array, Case
from parity_tests.inputs.cells import is_number, quote_text
from parity_tests.inputs.frames import NUMERIC, get_column_kind
from parity_tests.inputs.levels import find_similar_levels
from parity_tests.inputs.syntax import describe_power_term
from parity_tests.inputs.variables import is_mostly_numeric

if TYPE_CHECKING:
    from statsmodels.base.model import Model


def read_variables(model: Model) -> dict[str, Operand]:
    """Return the variables that the formulas of `model` may read, on the rows that were fitted."""
    frame = getattr(model.data, "frame", None)
    if not isinstance(frame, pd.DataFrame | Mapping):
        return {}
    source = " ".join([str(getattr(model, "formula", "")), *map(str, model.exog_names)])
    source += " ".join(get_random_effect_names(model))
    spec = get_formula_spec(model.data)
    candidates: dict[str, object] = {}
    for factor in getattr(spec, "factor_infos", {}).values():  # patsy also reads the caller's variables
        namespace = factor.state["eval_env"].namespace
        candidates |= {name: namespace.get(name) for name in re.findall(r"\w+", factor.factor.name())}
    for name, value in list(candidates.items()):
        if isinstance(value, pd.DataFrame):
            candidates |= {
                f"{name}.{label}": column for label, column in value.items() if str(label) in source
            }
    candidates |= {name: frame[name] for name in frame if isinstance(name, str) and name in source}
    dropped_rows = list(getattr(model.data, "missing_row_idx", ()))
    variables: dict[str, Operand] = {}
    for name, value in candidates.items():
        if isinstance(value, int | float):
            variables[name] = value
        elif isinstance(value, pd.Series | np.ndarray) and value.shape == (
            len(model.endog) + len(dropped_rows),
        ):
            variables[name] = pd.Series(value).reset_index(drop=True).drop(dropped_rows)
    return variables


def get_random_effect_names(model: Model) -> list[str]:
    """MixedLM keeps `re_formula` and `vc_formula` only as the names of their columns."""
    if not hasattr(model, "exog_vc"):
        return []
    components = [name for by_group in model.exog_vc.colnames for name in by_group[0]]
    return list(map(str, [*model.data.exog_re_names[: model.k_re], *components]))


def find_formula_overflows(model: Model, case: Case, variables: Mapping[str, Operand]) -> list[Overflow]:
    """Return the integer overflows in the response, the fixed terms and the random terms."""
    if not any(isinstance(value, pd.Series) and value.dtype.kind in "iuf" for value in variables.values()):
        return []
    terms: list[tuple[list[str], Array | None]] = [([str(model.endog_names)], model.endog)]
    terms += [
        (sorted(term.variables), model.exog[:, term.columns[0]] if len(term.columns) == 1 else None)
        for term in case.terms
        if term.variables
    ]
    terms += [([code], None) for name in get_random_effect_names(model) for code in name.split(":")]
    overflows = (overflow for term in terms for overflow in find_overflows(*term, variables))
    return list({overflow.expression: overflow for overflow in overflows}.values())


def find_formula_warnings(model: Model, case: Case, variables: Mapping[str, Operand]) -> list[str]:
    """Return a sentence for each part of the formula that probably does not mean what the user intended."""
    warnings: list[str] = []
    if isinstance(formula := getattr(model, "formula", None), str):
        with suppress(PatsyError):  # formulaic accepts syntax that patsy does not
            warnings += find_misread_powers(parse_formula(formula))
    for code in sorted({code for term in case.terms for code in term.variables}):
        with suppress(SyntaxError):
            column = variables.get(get_variable_name(ast.parse(code, mode="eval").body) or "")
            if isinstance(column, pd.Series) and column.dtype.kind in "OU":
                warnings += find_text_warnings(code, column)
    return list(dict.fromkeys(warnings))


def find_misread_powers(node: ParseNode) -> Iterator[str]:
    """Yield a warning for each `x**2`, `x*x`, `x:x` and `x^2` under `node`. None of them is a square."""
    source = node.origin.relevant_code() if node.origin else ""
    codes = [child.token.extra if child.type == "PYTHON_EXPR" else None for child in node.args]
    if node.type == "**" and codes[0]:
        advice = describe_power_term(f"{node.args[0].origin.relevant_code()}**{node.args[1].token.extra}")
        yield f"The formula reduces {source} to {codes[0]}; {advice}."
    elif node.type in ("*", ":") and codes[0] and codes[0] == codes[1]:
        yield f"The formula reduces {source} to {codes[0]}; for a square, write I({codes[0]}**2)."
    elif node.type == "PYTHON_EXPR" and (match := re.search(r"(\w+) ?\^ ?(\d+)", node.token.extra)):
        yield f"In {source}, ^ is not a power; write I({match[1]}**{match[2]})."
    for child in node.args:
        yield from find_misread_powers(child)


def find_text_warnings(code: str, column: pd.Series) -> Iterator[str]:
    """Yield warnings about a column that became a factor because of its dtype, without C()."""
    if isinstance(column.dtype, pd.CategoricalDtype) or get_column_kind(column) not in (
        "string",
        "mixed",
        "mixed-integer",
        *NUMERIC,
    ):
        return
    codes, levels = pd.factorize(column.dropna().astype(str))
    if not is_mostly_numeric(column):
        yield from find_similar_levels(code, list(levels), codes, reject_typos=False)
        return
    example = next((f" (such as {quote_text(level)})" for level in levels if not is_number(level)), "")
    yield (
        f"{quote_text(code)} holds numbers as text{example}, so it was fitted as a factor with "
        f"{len(levels):,} levels. Convert it with pd.to_numeric for one slope, or write C({code}) for a "
        "factor."
    )
