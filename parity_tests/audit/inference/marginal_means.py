"""Estimated marginal means, on the reference grid of R's emmeans."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from parity_tests.audit.inference.estimates import tabulate_contrasts
from parity_tests.audit.inference.estimators import Estimator
from parity_tests.audit.inference.model_frame import BOOLEAN_LEVELS, ModelFrame
from parity_tests.core.model import Array, InputError
from parity_tests.inputs.cells import format_label, format_values, quote_text
from parity_tests.inputs.variables import Factor
from reference_impl import hypotheses

MAX_MEANS, MAX_PAIRS = 10_000, 2_000  # in one table; each pair takes a numerical integration
MAX_GRID_CELLS = 50_000_000  # rows times columns of the design of the reference grid


class Levels(NamedTuple):
    """The levels of a column that the reference grid varies."""

    labels: list[str]
    rows: Array  # for each level, a row of the table that has it


def tabulate_means(
    estimator: Estimator, frame: ModelFrame, factor: str, by: str | Sequence[str] | None
) -> pd.DataFrame:
    labels, L = build_marginal_rows(frame, factor, by)
    return tabulate_contrasts(estimator, L, _build_index(labels, list(labels)))


def tabulate_comparisons(
    estimator: Estimator, frame: ModelFrame, factor: str, by: str | Sequence[str] | None
) -> pd.DataFrame:
    """Each level of `by` is one family of comparisons, among the levels of `factor`."""
    labels, L = build_marginal_rows(frame, factor, by)
    *by_names, name = labels
    level_count = len(labels[name])
    _require_row_count(len(L) * (level_count - 1) // 2, MAX_PAIRS, "pairs")
    families = L.reshape(-1, level_count, L.shape[1])
    labels[name] = [f"{first} - {second}" for first, second in combinations(labels[name], 2)]
    differences = np.vstack([hypotheses.pairwise_differences(family) for family in families])
    table = tabulate_contrasts(estimator, differences, _build_index(labels, [*by_names, "contrast"]))
    estimate, se, df, t = table[["estimate", "se", "df", "t"]].to_numpy().T
    if level_count > 2 and (mask := ~np.isnan(t + df)).any():
        table.loc[mask, "pvalue"] = hypotheses.tukey_p(t[mask], df[mask], level_count)
        table.loc[mask, ["lower", "upper"]] = hypotheses.tukey_interval(
            estimate[mask], se[mask], df[mask], level_count, estimator.alpha
        )
    return table


def _build_index(labels: Mapping[str, list[str]], names: list[str]) -> pd.Index:
    index = pd.MultiIndex.from_product(list(labels.values()), names=names)
    return index if len(names) > 1 else index.get_level_values(0)


def _require_row_count(row_count: int, limit: int, noun: str) -> None:
    if row_count > limit:
        raise InputError(f"the table would have {row_count:,} {noun}; the limit is {limit:,}")


def build_marginal_rows(
    frame: ModelFrame, factor: str, by: str | Sequence[str] | None
) -> tuple[dict[str, list[str]], Array]:
    """Return the levels of `by` and `factor`, and the row l of the mean l'b of each combination of them.

    The columns of a term depend only on its own factors, so each term is averaged over a grid of its own.
    The whole grid, which is the product of all the factors, is never built.
    """
    factors = {name: levels for name in frame.table if (levels := _find_levels(frame, name))}
    by_names = list(by) if isinstance(by, list | tuple) else [] if by is None else [by]
    names = [_resolve_factor(name, frame, factors) for name in (*by_names, factor)]
    if len(set(names)) < len(names):
        raise InputError(f"factor and by must name different factors; got {format_values(names)}")
    sizes = {name: len(levels.labels) for name, levels in factors.items()}
    _require_row_count(prod(sizes[name] for name in names), MAX_MEANS, "means")
    term_factors = [
        sorted({name for v in term.variables for name in frame.variables[v].column_names} & set(factors))
        for term in frame.terms
    ]
    grid_sizes = [prod(sizes[name] for name in used) for used in term_factors]
    if sum(grid_sizes) * frame.X.shape[1] > MAX_GRID_CELLS:
        raise InputError(f"the design of the reference grid is past the limit of {MAX_GRID_CELLS:,} cells")
    grids = [_list_combinations(used, sizes) for used in term_factors]
    design = _encode_grid(frame, factors, pd.concat(grids, ignore_index=True).fillna(0).astype(int))
    means = _list_combinations(names, sizes)
    L = np.zeros((len(means), design.shape[1]))
    for term, grid, rows in zip(frame.terms, grids, np.split(design, np.cumsum(grid_sizes)), strict=False):
        shared = {name: sizes[name] for name in names if name in grid}
        averages = hypotheses.marginal_rows(rows[:, term.columns], _number_cells(grid, shared))
        L[:, term.columns] = averages[_number_cells(means, shared)]
    return {name: factors[name].labels for name in names}, L


def _list_combinations(names: Sequence[str], sizes: Mapping[str, int]) -> pd.DataFrame:
    """Return the level codes of every combination, with the last factor varying fastest."""
    return pd.DataFrame(np.array(list(product(*(range(sizes[name]) for name in names)))), columns=names)


def _number_cells(codes: pd.DataFrame, sizes: Mapping[str, int]) -> Array:
    cells = np.zeros(len(codes), int)
    for name, size in sizes.items():
        cells = cells * size + codes[name].to_numpy()
    return cells


def _encode_grid(frame: ModelFrame, factors: Mapping[str, Levels], codes: pd.DataFrame) -> Array:
    """Return the design at the levels in `codes`, with each covariate at its mean."""
    grid = pd.DataFrame(index=codes.index)
    for name, column in frame.table.items():
        if name in factors:
            grid[name] = column.iloc[factors[name].rows[codes[name]]].reset_index(drop=True)
        else:
            grid[name] = column.astype(float).mean()
    design = frame.encode(grid)
    if not np.isfinite(design).all():
        raise InputError("a variable of the formula is not finite at the means of the covariates")
    return design


def _find_levels(frame: ModelFrame, name: str) -> Levels | None:
    """Return None for a covariate. As in emmeans, a column of numbers with only two values is a factor."""
    column = frame.table[name]
    codes, values = pd.factorize(column, sort=True)
    is_numeric = pd.api.types.is_numeric_dtype(column.infer_objects())
    for source, (value, column_names) in frame.variables.items():
        if isinstance(value, Factor) and name in column_names and value.levels != BOOLEAN_LEVELS:
            observed, rows = np.unique(value.codes, return_index=True)
            if column_names == (name,) and len(observed) == len(values):
                return Levels([value.levels[code] for code in observed], rows)
            if is_numeric and len(values) > 2:
                raise InputError(f"marginal means need the factor {quote_text(source)} to be a column")
    if is_numeric and len(values) != 2:
        return None
    return Levels(list(map(format_label, values)), np.unique(codes, return_index=True)[1])


def _resolve_factor(name: object, frame: ModelFrame, factors: Mapping[str, Levels]) -> str:
    """Return the column that `name` stands for: itself, or the one that a variable such as C(dose) reads."""
    if not isinstance(name, str):
        raise InputError(f"a factor must be given by its name; got {name!r}")
    if name not in factors and name in frame.variables and len(frame.variables[name].column_names) == 1:
        (name,) = frame.variables[name].column_names
    if name in factors:
        return name
    if name in frame.table:
        raise InputError(
            f"{quote_text(name)} is a covariate; for a factor, write C() around it in the formula"
        )
    choices = f"the factors are {format_values(list(factors), 10)}" if factors else "they have none"
    raise InputError(f"the fixed effects have no factor {quote_text(name)}; {choices}")
