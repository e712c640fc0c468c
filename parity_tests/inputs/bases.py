"""Basis functions, which expand one variable into several columns: poly, bs and cr."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from formulaic.transforms import basis_spline, natural_cubic_spline, poly

from parity_tests.core.model import Array, InputError
from parity_tests.inputs import limits
from parity_tests.inputs.syntax import STATSMODELS_HINT, Node

BOUNDS = ("lower_bound", "upper_bound")
BOOLEAN_LITERALS = {"T": True, "TRUE": True, "True": True, "F": False, "FALSE": False, "False": False}


@dataclass(frozen=True)
class CallOptions:
    """The arguments that follow a call's variable. They are literals: nothing is evaluated."""

    call: Node
    arguments: Mapping[str, Node]

    @classmethod
    def parse(cls, call: Node, *names: str, keyword_only: tuple[str, ...] = ()) -> CallOptions:
        """Bind the arguments of `call` to `names`, by position or keyword, and to `keyword_only`."""
        arguments = {}
        for index, arg in enumerate(call.args[1:]):
            by_name = arg.kind == "keyword"
            name = arg.value if by_name else names[index] if index < len(names) else None
            if name is None or name in arguments or name not in names + keyword_only:
                raise InputError(
                    f"{call.quoted} is not supported; {call.value} takes each of "
                    f"{', '.join(names + keyword_only)} at most once{STATSMODELS_HINT}"
                )
            arguments[name] = arg.args[0] if by_name else arg
        return cls(call, arguments)

    def make_error(self, name: str, rule: str) -> InputError:
        return InputError(f"the {name} of {self.call.quoted} must be {rule}")

    def get_integer(self, name: str, minimum: int, maximum: int, default: int | None = None) -> int:
        node = self.arguments.get(name)
        value = default if node is None else float(node.value) if node.kind == "number" else None
        if value is None or value not in range(minimum, maximum + 1):
            raise self.make_error(name, f"an integer from {minimum} to {maximum}")
        return int(value)

    def get_boolean(self, name: str, default: bool = False) -> bool:
        if name in self.arguments and self.arguments[name].source not in BOOLEAN_LITERALS:
            raise self.make_error(name, "TRUE or FALSE")
        return BOOLEAN_LITERALS[self.arguments[name].source] if name in self.arguments else default

    def get_numbers(self, name: str) -> list[float]:
        """Return one number, or those of c(1, 2) or [1, 2]. Empty if `name` is absent."""
        if (node := self.arguments.get(name)) is None:
            return []
        parts = node.args if (node.kind, node.value) == ("call", "c") else (node,)
        try:
            return [float(part.source.replace(" ", "")) for part in parts]
        except ValueError:
            raise self.make_error(name, f"number literals, as in c(1, 2.5){STATSMODELS_HINT}") from None


def _apply_transform(transform: Callable[..., Array | dict[int, Array]], x: Array, new_x: Array) -> Array:
    """Evaluate a stateful transform of formulaic at `new_x`, with the state that it learns from `x`."""
    state: dict[str, object] = {}
    transform(x, _state=state)
    columns = transform(new_x, _state=state)
    return np.column_stack(list(columns.values())) if isinstance(columns, dict) else np.asarray(columns)


def build_polynomial(call: Node, x: Array, new_x: Array) -> Array:
    """Evaluate R's poly."""
    options = CallOptions.parse(call, "degree", keyword_only=("raw",))
    raw = options.get_boolean("raw")
    max_degree = limits.MAX_DEGREE if raw else min(limits.MAX_DEGREE, len(np.unique(x)) - 1)
    degree = options.get_integer("degree", 1, max_degree, default=1)
    return _apply_transform(partial(poly, degree=degree, raw=raw), x, new_x)


def build_b_spline(call: Node, x: Array, new_x: Array) -> Array:
    """Evaluate R's splines::bs, which is also patsy's bs."""
    aliases = ("include_intercept", "Boundary.knots", *BOUNDS)
    options = CallOptions.parse(call, "df", "knots", "degree", "intercept", keyword_only=aliases)
    degree = options.get_integer("degree", 1, limits.MAX_DEGREE, default=3)
    intercept = options.get_boolean("intercept") or options.get_boolean("include_intercept")
    lower, upper = _get_bounds(options, x)
    knots = _get_knots(options, x, lower, upper)
    if knots is None:  # evenly spaced quantiles
        min_df = degree + intercept
        df = options.get_integer("df", min_df, _get_max_column_count(x), default=min_df)
        knots = np.quantile(x, np.linspace(0, 1, df - min_df + 2)[1:-1]).tolist()
        if knots and not lower < knots[0] <= knots[-1] < upper:
            raise options.make_error("df", "lower, because ties put a knot on a boundary; or give knots")
    spline = partial(basis_spline, knots=knots, lower_bound=lower, upper_bound=upper)
    return _apply_transform(partial(spline, degree=degree, include_intercept=intercept), x, new_x)


def build_natural_spline(call: Node, x: Array, new_x: Array) -> Array:
    """Evaluate patsy's cr, which is the basis of mgcv's s(x, bs = "cr")."""
    options = CallOptions.parse(call, "df", "knots", keyword_only=(*BOUNDS, "constraints"))
    constraint = options.arguments.get("constraints")
    if constraint and constraint != Node("text", "center"):
        raise options.make_error("constraints", f'"center"{STATSMODELS_HINT}')
    lower, upper = _get_bounds(options, x)
    knots = _get_knots(options, x, lower, upper)
    df = options.get_integer("df", 3, _get_max_column_count(x)) if knots is None else None
    spline = partial(natural_cubic_spline, knots=knots, lower_bound=lower, upper_bound=upper)
    return _apply_transform(partial(spline, df=df, constraints=constraint and "center"), x, new_x)


def _get_max_column_count(x: Array) -> int:
    return min(limits.MAX_COLUMNS, limits.MAX_CELLS // len(x))


def _get_bounds(options: CallOptions, x: Array) -> tuple[float, float]:
    bounds = options.get_numbers("Boundary.knots") or [
        *(options.get_numbers("lower_bound") or [x.min()]),
        *(options.get_numbers("upper_bound") or [x.max()]),
    ]
    if len(bounds) != 2 or not -np.inf < bounds[0] <= x.min() < x.max() <= bounds[1] < np.inf:
        raise options.make_error("range", f"nonempty, and hold the data: {x.min():g} to {x.max():g}")
    return bounds[0], bounds[1]


def _get_knots(options: CallOptions, x: Array, lower: float, upper: float) -> list[float] | None:
    if "knots" not in options.arguments:
        return None
    if "df" in options.arguments:
        raise options.make_error("df", "left out when knots are given")
    knots = sorted(options.get_numbers("knots"))
    is_distinct = 0 < len(set(knots)) == len(knots) < _get_max_column_count(x)
    if not (is_distinct and lower < knots[0] <= knots[-1] < upper):
        raise options.make_error("knots", f"distinct, and lie between {lower:g} and {upper:g}")
    return knots


# Each takes the call, the values that determine the basis, and the values at which to evaluate it.
BASES: dict[str, Callable[[Node, Array, Array], Array]] = {
    "poly": build_polynomial,
    "bs": build_b_spline,
    "cr": build_natural_spline,
}
