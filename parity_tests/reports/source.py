"""Source code as text, for the book and `explain`. What they show is read from the code that runs."""

import ast
import inspect
import re
from collections.abc import Callable
from functools import cache
from textwrap import dedent

from parity_tests.harness.subjects.expressions import parse_return_expression

type Function = Callable[..., object]
EQUATION = re.compile(r"\$\$(.+?)\$\$", re.DOTALL)


def get_qualified_name(function: Function) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def get_equations(function: Function) -> list[str]:
    return [equation.strip() for equation in EQUATION.findall(function.__doc__ or "")]


def get_description(function: Function) -> str:
    return " ".join(EQUATION.sub("", function.__doc__ or "").split())


@cache
def get_source(function: Function) -> str:
    """Return the source of `function`, without its docstring and decorator."""
    text = dedent(inspect.getsource(function)).rstrip().removeprefix("@cached_property\n")
    return re.sub(r'\n +r?""".*?"""', "", text, count=1, flags=re.DOTALL)


def get_lambda_body(function: Function) -> str:
    """Return the expression that the lambda `function` evaluates."""
    return ast.unparse(parse_return_expression(function))
