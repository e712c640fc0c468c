"""Mixed cases: grouped rows of every structure, from no group variance to a dominant one."""

from collections.abc import Sequence

import numpy as np

from parity_tests.core.model import Array, Case, Invocation, RandomTerm, Scope
from parity_tests.harness.cases import input_formats
from parity_tests.harness.cases.family import Choice, Family, Level, Size, Specification
from parity_tests.harness.cases.linear import INVARIANCES, add_prediction_table, draw_queries

# Per random term: its grouping factor, and the columns of its Z. A cell is one level of a within one of g.
STRUCTURES = {
    "intercept": [("g", ["Intercept"])],
    "slope": [("g", ["Intercept", "x"])],
    "uncorrelated": [("g", ["Intercept"]), ("g", ["x"])],
    "nested": [("g", ["Intercept"]), ("cell", ["Intercept"])],
    "blocks": [("cell", ["Intercept"]), ("g", ["Intercept"])],  # with the treatment a as a fixed effect
    "nested_slope": [("g", ["Intercept", "x"]), ("cell", ["Intercept"])],
    "two_slopes": [("g", ["Intercept", "x", "a"])],
    "components": [("g", ["Intercept"]), ("g", ["x"]), ("cell", ["Intercept"])],
    "crossed": [("g", ["Intercept"]), ("h", ["Intercept"])],
}
SD_RATIOS = {"moderate": 1.5, "none": 0, "small": 0.3, "dominant": 20}  # the random effects' SD over σ
UNITS = {"plain": (0, 1), "small": (0, 1e-3), "large": (0, 1e3), "offset": (30, 1)}  # x's origin and unit

OPTIONS: dict[str, dict[Level, Choice]] = {
    "structure": {
        "intercept": Choice(4),
        "slope": Choice(2, "slopes"),
        "uncorrelated": Choice(1, "slopes"),
        "nested": Choice(1, "nested"),
        "blocks": Choice(1, "nested"),
        "nested_slope": Choice(1, "nested slopes"),
        "two_slopes": Choice(1, "slopes"),
        "components": Choice(1, "nested slopes"),
        "crossed": Choice(1, "crossed"),
    },
    "variance": {
        "moderate": Choice(6),
        "none": Choice(0, fixed_count=3),
        "small": Choice(0, fixed_count=3),
        "dominant": Choice(0, fixed_count=3),
    },
    "units": {
        "plain": Choice(6),
        "small": Choice(0, fixed_count=3),
        "large": Choice(0, fixed_count=3),
        "offset": Choice(0, fixed_count=3),
    },
    "criterion": {"reml": Choice(1), "ml": Choice(1, "ml")},
    "balance": {"equal": Choice(1), "unequal": Choice(2)},
    "level": {95: Choice(3), 99: Choice(1, "alpha")},
    "route": {"arrays": Choice(2), "formula": Choice(2, "routes"), "pandas": Choice(1, "routes")},
    **input_formats.OPTIONS,
    "invariance": INVARIANCES,
}
SIZES = {"groups": Size(4, 8, 300), "size": Size(4, 7, 70)}
WELL_CONDITIONED = {"variance": "moderate", "units": "plain", "invariance": "none"}
LARGE_SETTINGS = [
    WELL_CONDITIONED | {"structure": "intercept", "groups": 300},
    WELL_CONDITIONED | {"structure": "slope", "groups": 60, "size": 70},
]


def make_mixed_case(name: str, specification: Specification) -> Case:
    rng = np.random.default_rng(specification["seed"])
    sizes = np.full(specification["groups"], specification["size"])
    if specification["balance"] == "unequal":
        sizes = np.append(sizes + rng.integers(0, 4, len(sizes)), 1)
    g, index_in_group = (
        np.repeat(np.arange(len(sizes)), sizes),
        np.concatenate([np.arange(size) for size in sizes]),
    )
    shuffle = rng.permutation(n := len(g))
    g, index_in_group = g[shuffle], index_in_group[shuffle]
    factors = {
        "g": g,
        "cell": np.unique(2 * g + index_in_group % 2, return_inverse=True)[1],
        "h": (g + index_in_group) % 4,
    }
    columns = {
        "Intercept": np.ones(n),
        "x": rng.normal(rng.uniform(-0.5, 0.5), 1, n),
        "a": 1.0 * (index_in_group % 2),
    }
    names = (
        ("Intercept", "x", "a")
        if specification["structure"] in ("blocks", "two_slopes")
        else ("Intercept", "x")
    )
    structure = STRUCTURES[specification["structure"]]

    def stack_columns(names: Sequence[str]) -> Array:
        return np.column_stack([columns[name] for name in names])

    y = stack_columns(names) @ rng.normal(0, 3, len(names)) + rng.normal(size=n)
    for factor, effect_names in structure:
        L = np.eye(len(effect_names)) + np.tril(rng.normal(0, 0.5, (len(effect_names),) * 2), -1)
        effects = (
            SD_RATIOS[specification["variance"]]
            * rng.normal(size=(factors[factor].max() + 1, len(effect_names)))
            @ L.T
        )
        y += (stack_columns(effect_names) * effects[factors[factor]]).sum(axis=1)
    y *= 10 ** rng.uniform(-2, 2)
    origin, unit = UNITS[specification["units"]]
    columns["x"] = (columns["x"] + origin) * unit

    random = tuple(
        RandomTerm(factor, factors[factor], stack_columns(effect_names), tuple(effect_names))
        for factor, effect_names in structure
    )
    queries = draw_queries(rng, stack_columns(names), y, np.full(n, True))
    case = Case(
        *(name, stack_columns(names), y, names, True),
        random=random,
        reml=specification["criterion"] == "reml",
        R=queries["R"],
        q=queries["q"],
        trial_coef=queries["trial_coef"],
        trial_factors=tuple(draw_trial_factor(rng, term) for term in random),
        X_new=queries["X_new"],
        alpha=(100 - specification["level"]) / 100,
        invocation=Invocation(specification["route"], variables={name: columns[name] for name in names[1:]}),
        formula=f"y ~ {' + '.join([*names[1:], *map(format_random_term, random)])}",
        scope=Scope(
            transformation=None if specification["invariance"] == "none" else specification["invariance"]
        ),
    )
    return add_prediction_table(case, specification, np.full(n, True))


def format_random_term(term: RandomTerm) -> str:
    """Return `term` in lme4's notation."""
    effects = ["1", *term.names[1:]] if term.names[0] == "Intercept" else ["0", *term.names]
    return f"({' + '.join(effects)} | {term.name})"


def draw_trial_factor(rng: np.random.Generator, term: RandomTerm) -> Array:
    """Return a triangular factor scaled to `term.Z`. Its diagonal can be negative, as in an optimiser."""
    k = len(term.names)
    diagonal = rng.uniform(0.4, 1.5, k) * rng.choice([1, -1], k, p=[0.8, 0.2])
    L = np.diag(diagonal) + np.tril(rng.normal(0, 0.4, (k, k)), -1)
    return L / np.sqrt((term.Z**2).mean(0))[:, None]


FAMILY = Family(OPTIONS, SIZES, LARGE_SETTINGS, large_interval=8, make_case=make_mixed_case)
