"""Python expressions that can be both evaluated and printed, so that printed code is the code that ran.

An expression is a `Call`, `Variable`, `Input` or `Instance`, a dict of expressions, or a plain value:

    data = Input("data", table)
    rows = Variable("rows", Call(lambda data, columns: data.dropna(subset=columns), data, ["x"]))
    row_count = Call(lambda rows: len(rows), rows)

`evaluate(row_count)` calls the two lambdas. `format_code(row_count)` substitutes the arguments into their
source, which gives `rows = data.dropna(subset=['x'])` and `len(rows)`. A string is always printed as a
literal, and printed text is never executed.
"""

import ast
import inspect
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property
from types import ModuleType
from typing import Any

import numpy as np

type Function = Callable[..., object]


class Call:
    """`function(*arguments)`, where `function` is a lambda and `arguments` are expressions."""

    def __init__(self, function: Function, *arguments: object) -> None:
        self.function = function
        self.arguments = arguments


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression that is printed once, as an assignment to `name`."""

    name: str
    definition: object


@dataclass(frozen=True, eq=False)
class Input:
    """A value that the reader of the code already holds under `name`."""

    name: str
    value: object = None  # not needed for printing


@dataclass(frozen=True, eq=False)
class Instance:
    """`cls(**attributes)`. Only attributes are printed, and a cached property as its return expression."""

    cls: type
    attributes: Mapping[str, object]


class UnprintableError(ValueError):
    """The expression uses a value or a function that the reader of the code does not have."""


def evaluate(expression: object) -> Any:
    match expression:
        case Call():
            return expression.function(*map(evaluate, expression.arguments))
        case Variable():
            return evaluate(expression.definition)
        case Input():
            return expression.value
        case Instance():
            return expression.cls(**evaluate(expression.attributes))
        case dict():
            return {key: evaluate(item) for key, item in expression.items()}
    return expression


def format_code(expression: object, imported_names: Collection[str] = ()) -> str:
    """Return a program whose last line gives the value. It imports all but `imported_names`."""
    program = _Program(imported_names)
    last_line = ast.unparse(program.build_node(expression))
    return "\n".join(dict.fromkeys([*sorted(program.imports), *program.assignments, last_line]))


def parse_return_expression(function: Function) -> ast.expr:
    """Return the body of a lambda, or the expression of a function whose last statement returns it."""
    module = inspect.getmodule(function)
    assert module is not None
    # A code object records only its first line, so two lambdas must not start on one line.
    (node,) = _index_functions(module)[function.__code__.co_firstlineno]
    match node.body:
        case ast.expr() as body:
            return deepcopy(body)
        case [ast.Return(ast.expr() as body)] | [ast.Expr(ast.Constant()), ast.Return(ast.expr() as body)]:
            return deepcopy(body)
    raise UnprintableError(f"{function.__qualname__} is not a single return statement")


@cache
def _index_functions(module: ModuleType) -> dict[int, list[ast.Lambda | ast.FunctionDef]]:
    """Group the functions of `module` by their first line, which for a decorated one is the decorator's."""
    functions: dict[int, list[ast.Lambda | ast.FunctionDef]] = {}
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(node, ast.Lambda | ast.FunctionDef):
            first_node = (*getattr(node, "decorator_list", ()), node)[0]
            functions.setdefault(first_node.lineno, []).append(node)
    return functions


class _Program:
    """Converts expressions to syntax trees, and collects the statements that must precede them."""

    def __init__(self, imported_names: Collection[str]) -> None:
        self.imported_names = imported_names
        self.imports: set[str] = set()
        self.assignments: list[str] = []

    def build_node(self, expression: object) -> ast.expr:
        match expression:
            case Call():
                return _Substitution(self, expression).visit(parse_return_expression(expression.function))
            case Variable(name, definition):
                self.assignments.append(f"{name} = {ast.unparse(self.build_node(definition))}")
                return ast.Name(name)
            case Input(name):
                return ast.Name(name)
            case dict():
                keys = [self.build_node(key) for key in expression]
                return ast.Dict([*keys], [self.build_node(item) for item in expression.values()])
            case list():
                return ast.List([self.build_node(item) for item in expression])
            case tuple():
                return ast.Tuple([self.build_node(item) for item in expression])
            case np.generic():
                return self.build_node(expression.item())
            case str() | int() | float() | None:
                return ast.Constant(expression)
        raise UnprintableError(f"a value of type {type(expression).__name__} has no literal")

    def add_import(self, name: str, value: object) -> None:
        module = inspect.getmodule(value)
        if module is None or module.__name__.startswith("parity_tests"):
            raise UnprintableError(f"{name} is internal to lmparity")
        if name in self.imported_names:
            return
        package, _, module_name = module.__name__.rpartition(".")
        if value is not module:
            self.imports.add(f"from {module.__name__} import {name}")
        elif package and name == module_name:
            self.imports.add(f"from {package} import {name}")
        else:
            self.imports.add(f"import {module.__name__} as {name}")


class _Substitution(ast.NodeTransformer):
    """Replaces the parameters and closure variables in the body of `call.function` with their values."""

    def __init__(self, program: _Program, call: Call) -> None:
        self.program = program
        self.globals = call.function.__globals__
        self.bindings = {
            **inspect.getclosurevars(call.function).nonlocals,
            **inspect.signature(call.function).bind(*call.arguments).arguments,
        }

    def resolve(self, node: ast.expr) -> object:
        """Return the expression that a name or an `Instance` attribute is bound to, or else `node`."""
        if isinstance(node, ast.Name):
            return self.bindings.get(node.id, node)
        if isinstance(node, ast.Attribute) and isinstance(owner := self.resolve(node.value), Instance):
            if node.attr in owner.attributes:
                return owner.attributes[node.attr]
            if isinstance(member := getattr(owner.cls, node.attr, None), cached_property):
                return Call(member.func, owner)
            raise UnprintableError(f"{owner.cls.__name__}.{node.attr} was not given")
        return node

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and (bound := self.resolve(node)) is not node:
            return self.program.build_node(bound)
        if isinstance(node, ast.Name) and node.id in self.globals:
            self.program.add_import(node.id, self.globals[node.id])
        self.generic_visit(node)
        if isinstance(node, ast.Call):
            node.keywords = [expanded for keyword in node.keywords for expanded in _expand_keyword(keyword)]
        return node


def _expand_keyword(keyword: ast.keyword) -> list[ast.keyword]:
    """Rewrite `**{'a': 1}` as `a=1`."""
    if keyword.arg is not None or not isinstance(keyword.value, ast.Dict):
        return [keyword]
    names = [ast.literal_eval(key) for key in keyword.value.keys if key is not None]
    return [ast.keyword(name, value) for name, value in zip(names, keyword.value.values, strict=True)]
