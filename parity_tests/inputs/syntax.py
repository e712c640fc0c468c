"""Parse a formula into a syntax tree, and expand the tree into terms, both by R's rules.

formulaic's own parser runs Python, reads `^` inside `I()` as xor, and rejects `(x | g)`.
"""

import re
from dataclasses import dataclass, field

from parity_tests.core.model import InputError
from parity_tests.inputs.cells import quote_text
from parity_tests.inputs.limits import MAX_COLUMNS

MAX_CHARACTERS = 20_000
STATSMODELS_HINT = "; or fit the model in statsmodels, and pass the fit to check(results)"
TOKEN = re.compile(
    r"""(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>[\w.]+|`[^`]+`)|(?P<text>"[^"]*"|'[^']*')"""
    r"|(?P<symbol>\*\*|\|\||[<>=!]=|%in%|\S)"
)
OPERATOR_LEVELS = ["~", "| ||", "&", "< <= > >= == !=", "+ -", "* /", "%in%", ":", "sign", "^ **"]
PRECEDENCE = {symbol: rank for rank, symbols in enumerate(OPERATOR_LEVELS) for symbol in symbols.split()}


@dataclass(frozen=True)
class Node:
    """A node of the syntax tree. Equality ignores spacing and quoting."""

    # number, name, text, call, keyword, sum, minus (a part of a sum), sign, "(", "." or an operator
    kind: str
    value: str = ""
    args: tuple[Node, ...] = ()
    source: str = field(default="", compare=False)

    @property
    def quoted(self) -> str:
        return quote_text(self.source)


type Product = frozenset[Node]  # the variables of one term


def parse_formula(formula: str) -> tuple[Node, Node]:
    """Parse both sides of `response ~ terms`."""
    if len(formula) > MAX_CHARACTERS:
        raise InputError(f"the formula is longer than the limit of {MAX_CHARACTERS:,} characters")
    formula = formula.replace("splines::bs(", "bs(")
    tokens = list(TOKEN.finditer(formula))
    position = 0

    def peek_token(offset: int = 0) -> str:
        return tokens[position + offset][0] if position + offset < len(tokens) else ""

    def consume_token(*symbols: str) -> str:
        nonlocal position
        if not peek_token() or (symbols and peek_token() not in symbols):
            rest = formula[tokens[position].start() :] if peek_token() else ""
            location = f"from {quote_text(rest)} on" if rest else "to its end"
            raise InputError(
                f"cannot read the formula {quote_text(formula)} {location}; the form is 'y ~ a + log(b)', "
                f"with `backticks` around unusual names{STATSMODELS_HINT}"
            )
        position += 1
        return tokens[position - 1][0]

    def make_node(start: int, kind: str, value: str = "", *args: Node) -> Node:
        source = formula[tokens[start].start() : tokens[position - 1].end()]
        return Node(kind, value, args, " ".join(source.split()))

    def parse_arguments(closing: str) -> list[Node]:
        args = [] if peek_token() == closing else [parse_expression(1)]
        while consume_token(",", closing) == ",":
            args.append(parse_expression(1))
        return args

    def parse_operand() -> Node:
        start, kind = position, tokens[position].lastgroup if peek_token() else None
        if peek_token() == "[":  # Python's way to write R's c(1, 2)
            consume_token()
            return make_node(start, "call", "c", *parse_arguments("]"))
        if kind not in ("number", "name", "text"):
            if (symbol := consume_token("(", "+", "-")) != "(":
                return make_node(start, "sign", symbol, parse_expression(PRECEDENCE["sign"]))
            inner = parse_expression(1)
            consume_token(")")
            return make_node(start, "(", "", inner)
        word = consume_token()
        if kind != "name":
            return make_node(start, kind, word[1:-1] if kind == "text" else repr(float(word)))
        if peek_token() == "=":
            consume_token()
            return make_node(start, "keyword", word, parse_expression(1))
        if peek_token() != "(":
            return Node(".", source=".") if word == "." else make_column_node(word.strip("`"))
        consume_token()
        args = parse_arguments(")")
        if word == "Q" and [arg.kind for arg in args] == ["text"]:
            return make_column_node(args[0].value)
        return make_node(start, "call", word, *args)

    def parse_expression(min_precedence: int) -> Node:
        start, left = position, parse_operand()
        while peek_token() != "sign" and (rank := PRECEDENCE.get(peek_token(), -1)) >= min_precedence:
            symbol = consume_token().replace("**", "^")
            right = parse_expression(rank if symbol == "^" else rank + 1)
            if rank == PRECEDENCE["<"] == PRECEDENCE.get(peek_token()):
                raise InputError("comparisons cannot be chained; write (a < x) & (x < b)")
            if symbol in "+-":  # flat, so that a thousand terms are not a thousand levels deep
                right = Node("minus", "", (right,), right.source) if symbol == "-" else right
                left = make_node(start, "sum", "", *(left.args if left.kind == "sum" else [left]), right)
            else:
                left = make_node(start, symbol, "", left, right)
        return left

    response = parse_expression(1)
    consume_token("~")
    terms = parse_expression(1)
    if peek_token():
        consume_token("")
    return response, terms


def make_column_node(column: str) -> Node:
    return Node("name", column, source=column)


@dataclass
class ExpandedTerms:
    """One side of a formula, multiplied out."""

    terms: list[tuple[Node, ...]]  # by degree, then appearance; the intercept is the empty term
    variables: list[Node]  # all that were named, also in terms that were removed
    bars: list[Node]  # the random terms


def expand_terms(side: Node, dot: list[Node]) -> ExpandedTerms:
    """Expand `side` as R's `terms()` does. `dot` lists the variables that `.` stands for."""
    order: dict[Node, int] = {}
    bars, intercept = [], True

    def expand_node(node: Node, adding: bool | None) -> list[Product]:
        """`adding` is False under a minus, and None inside a product."""
        nonlocal intercept
        flipped = None if adding is None else not adding
        match node.kind, node.args:
            case "(", (inner,) if inner.kind in ("|", "||") and adding:
                bars.append(inner)
            case "number", _ if float(node.value) in (0, 1) and adding is not None:
                intercept = adding == bool(float(node.value))
            case "sign", (inner,) if node.value == "-" and adding is not None:
                expand_node(inner, flipped)
            case "(" | "sign", (inner,) if node.value != "-":
                return expand_node(inner, adding)
            case "name" | "call" | ".", _:
                variables = dot if node.kind == "." else [node]
                for variable in variables:
                    order.setdefault(variable, len(order))
                return [frozenset([variable]) for variable in variables]
            case "sum", parts:
                total: list[Product] = []
                for part in parts:
                    if part.kind == "minus":
                        removed = set(expand_node(part.args[0], flipped))
                        total = [term for term in total if term not in removed]
                    else:
                        total = _deduplicate_terms(total + expand_node(part, adding))
                return total
            case "^", (base, power):
                result = factors = expand_node(base, None)
                if len(factors) == 1:
                    raise InputError(describe_power_term(node.source))
                if power.kind != "number" or float(power.value) not in range(1, 21):
                    raise InputError(f"the power in {node.quoted} must be an integer up to 20")
                for _ in range(int(float(power.value)) - 1):
                    result = _cross_terms(factors, result)
                return result
            case ":" | "*" | "/" | "%in%", (a, b):
                left, right = expand_node(a, None), expand_node(b, None)
                if not (left and right):
                    raise InputError(f"one side of {node.quoted} has no terms")
                if node.kind == "/":
                    return _deduplicate_terms(left + _cross_terms([frozenset().union(*left)], right))
                if node.kind == "%in%":
                    return _cross_terms(left, [frozenset().union(*right)])
                return _deduplicate_terms(
                    (left + right if node.kind == "*" else []) + _cross_terms(left, right)
                )
            case "|" | "||", _:
                raise InputError(f"add the random term {node.quoted} by itself, as in y ~ x + (1 | g)")
            case _:
                raise InputError(
                    f"{node.quoted} is not a term here; arithmetic goes inside I(), "
                    f"and unusual names in `backticks`{STATSMODELS_HINT}"
                )
        return []

    products = sorted(expand_node(side, True), key=len)
    named = list(order)  # each as it was first spelt
    ordered = [tuple(named[i] for i in sorted(order[v] for v in product)) for product in products]
    return ExpandedTerms([(), *ordered] if intercept else ordered, named, bars)


def describe_power_term(source: str) -> str:
    """Return the advice for `source`, a power of a single term such as `x**2`."""
    return f"write I({quote_text(source)[1:-1]}): outside I(), a power crosses terms"


def _cross_terms(left: list[Product], right: list[Product]) -> list[Product]:
    products: list[Product] = []
    for a in left:
        products = _deduplicate_terms(products + [a | b for b in right])
    return products


def _deduplicate_terms(products: list[Product]) -> list[Product]:
    products = [product for product in dict.fromkeys(products) if product]
    if len(products) > MAX_COLUMNS:
        raise InputError(f"the formula has more terms than the limit of {MAX_COLUMNS:,} columns")
    return products
