"""An expression's printed code gives the same value as its evaluation."""

import numpy as np
import pandas as pd
import pytest

from parity_tests.harness.subjects.expressions import (
    Call,
    Input,
    UnprintableError,
    Variable,
    evaluate,
    format_code,
)


def run_code(code, **namespace):
    *statements, last_line = code.split("\n")
    exec("\n".join(statements), namespace)
    return eval(last_line, namespace)


def test_variables_and_imports_precede_their_use_once():
    root = Variable("root", Call(lambda x: np.sqrt(x), Input("x", 9.0)))
    product = Call(lambda a, b: a * b, root, root)

    assert format_code(product) == "import numpy as np\nroot = np.sqrt(x)\nroot * root"
    assert format_code(product, ["np"]) == "root = np.sqrt(x)\nroot * root"
    assert evaluate(product) == 9


def test_substitution_preserves_operator_precedence():
    total = Call(lambda a, b: a + b, 1, 2)
    product = Call(lambda total, factor: total * factor, total, np.int64(4))

    assert evaluate(product) == run_code(format_code(product)) == 12


def test_options_are_printed_as_keywords():
    rounded = Call(lambda x, options: round(x, **options), 1.26, {"ndigits": Input("digits", 1)})

    assert format_code(rounded) == "round(1.26, ndigits=digits)"
    assert evaluate(rounded) == 1.3


@pytest.mark.parametrize("name", ["it's", 'a"b', "x'] + [1 / 0", "line\nbreak", "{0}", "\\", "data"])
def test_a_column_name_is_printed_as_a_literal(name):
    table = pd.DataFrame({name: [7]})
    cell = Call(lambda data, name: data[name][0], Input("data", table), name)

    assert evaluate(cell) == run_code(format_code(cell), data=table) == 7


def test_an_internal_function_is_unprintable():
    with pytest.raises(UnprintableError, match="evaluate is internal"):
        format_code(Call(lambda x: evaluate(x), 1))


def test_an_array_without_a_name_is_unprintable():
    with pytest.raises(UnprintableError, match="ndarray has no literal"):
        format_code(Call(lambda x: x, np.ones(3)))
