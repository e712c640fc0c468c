"""Integer overflow in the formula of a statsmodels model.

Only arithmetic on columns is evaluated again, so no function of the user's is called.
"""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from parity_tests.core.model import Array

type Operand = pd.Series | float
type Lookup = Callable[[str], Operand]

OPERATORS: dict[type[ast.AST], Callable[..., Operand]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: operator.pow,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, Callable[..., Operand]] = {
    "I": lambda operand: operand,
    "abs": operator.abs,
    "pow": operator.pow,
    "power": operator.pow,
    "square": lambda operand: operand * operand,
    "multiply": operator.mul,
    "mul": operator.mul,
    "add": operator.add,
    "subtract": operator.sub,
    "sub": operator.sub,
}
MODULUS = 256  # wrapping at any integer width changes a value by a multiple of this
RTOL = 1e-9  # covers the rounding of int64 values to float64


class Overflow(NamedTuple):
    expression: str
    columns: list[str]  # the variables that the expression reads
    row_count: int
    actual: float  # in the first affected row
    expected: float


def find_overflows(
    factor_codes: list[str], design_column: Array | None, variables: Mapping[str, Operand]
) -> Iterator[Overflow]:
    """Yield the overflows in the term that is the product of the Python expressions `factor_codes`.

    `design_column` holds the term's values as fitted, if it has one column. Where the whole term can be
    evaluated that column decides, because the dtypes in `variables` may have changed since the fit.
    """
    try:
        trees = [ast.parse(code, mode="eval").body for code in factor_codes]
    except SyntaxError:
        return
    product = reduce(lambda left, right: ast.BinOp(left, ast.Mult(), right), trees)
    if get_variable_name(product) is not None:  # a bare variable involves no arithmetic
        return
    if design_column is not None and (expected := evaluate_array(product, variables, float)) is not None:
        if np.allclose(design_column, expected, rtol=RTOL, atol=0):
            return
        if not ((design_column - expected) % MODULUS).any():
            yield from compare_values(":".join(factor_codes), product, design_column, expected, variables)
            return
    for tree in trees:
        yield from find_subexpression_overflows(tree, variables)


def find_subexpression_overflows(node: ast.AST, variables: Mapping[str, Operand]) -> Iterator[Overflow]:
    """Yield the outermost subexpressions whose values change when their integer columns become floats."""
    actual, expected = evaluate_array(node, variables, None), evaluate_array(node, variables, float)
    if actual is None or expected is None:
        for child in ast.iter_child_nodes(node):
            yield from find_subexpression_overflows(child, variables)
    else:
        yield from compare_values(ast.unparse(node), node, actual, expected, variables)


def compare_values(
    expression: str, node: ast.AST, actual: Array, expected: Array, variables: Mapping[str, Operand]
) -> Iterator[Overflow]:
    rows = np.flatnonzero(np.isfinite(expected) & ~np.isclose(actual, expected, rtol=RTOL, atol=0))
    columns = [
        name
        for name in dict.fromkeys(map(get_variable_name, ast.walk(node)))
        if name is not None and isinstance(variables.get(name), pd.Series)
    ]
    if rows.size:
        yield Overflow(expression, columns, rows.size, float(actual[rows[0]]), float(expected[rows[0]]))


def evaluate_array(
    node: ast.AST, variables: Mapping[str, Operand], integer_dtype: type[float] | None
) -> Array | None:
    """Evaluate `node` with integer columns cast to `integer_dtype`, or as they are if that is None.

    Return None unless `node` is arithmetic on numeric columns.
    """

    def get_operand(name: str) -> Operand:
        operand = variables[name]
        if not isinstance(operand, pd.Series):
            return operand
        if operand.dtype.kind not in "iufb":
            raise KeyError(name)
        return operand.astype(integer_dtype) if integer_dtype and operand.dtype.kind in "iu" else operand

    try:
        result = evaluate_node(node, get_operand)
    except KeyError, TypeError, ValueError, ArithmeticError, NotImplementedError:
        return None
    return result.to_numpy(float, na_value=np.nan) if isinstance(result, pd.Series) else None


def evaluate_node(node: ast.AST, get_operand: Lookup) -> Operand:
    """Raise KeyError for a variable, operator or function that is not supported."""
    if (name := get_variable_name(node)) is not None:
        return get_operand(name)
    match node:
        case ast.Constant(int() | float() as value):
            return value
        case ast.BinOp(left, op, right):
            function, arguments = OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(op, operand):
            function, arguments = OPERATORS[type(op)], [operand]
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np" | "numpy"), name), arguments, []):
            function = FUNCTIONS[name]
        case ast.Call(ast.Attribute(receiver, name), arguments, []):
            function, arguments = FUNCTIONS[name], [receiver, *arguments]
        case _:
            raise KeyError(type(node).__name__)
    return function(*(evaluate_node(argument, get_operand) for argument in arguments))


def get_variable_name(node: ast.AST) -> str | None:
    """Return the name that `node` reads, if it is `name`, `Q("name")` or a column, as in `frame.name`."""
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str() as name)]):
            return name
        case ast.Attribute(ast.Name(frame), name) | ast.Subscript(
            ast.Name(frame), ast.Constant(str() as name)
        ):
            return f"{frame}.{name}"
    return None
