"""Build a Case from a table and a formula, with the columns of R's `model.matrix` and lme4."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import prod

import numpy as np
import pandas as pd

from parity_tests.core.model import Array, Case, InputError, RandomTerm, Term
from parity_tests.core.suppression import suppress_warnings
from parity_tests.inputs.cells import quote_text
from parity_tests.inputs.frames import normalize_column
from parity_tests.inputs.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS
from parity_tests.inputs.missing import find_marker_warnings
from parity_tests.inputs.syntax import STATSMODELS_HINT, Node, expand_terms, make_column_node, parse_formula
from parity_tests.inputs.variables import Factor, Variables, get_column, get_column_names
from reference_impl import covariances, design

FLAGS = {"clusters": "--cluster", "maxlags": "--maxlags"}  # the options of a covariance that can be given
REQUIRED_OPTIONS = {name: {kind.option, *kind.panel[:1]} - {None} for name, kind in covariances.TYPES.items()}
COV_TYPES = [name for name, required in REQUIRED_OPTIONS.items() if required <= set(FLAGS)]
type Terms = list[tuple[Node, ...]]


@dataclass(frozen=True)
class ParsedModel:
    response: Node
    fixed: Terms
    random: list[tuple[tuple[Node, ...], Terms]]  # the grouping variables and the terms of each random term

    @property
    def column_names(self) -> list[str]:
        random = [term for group, effects in self.random for term in (group, *effects)]
        return get_term_columns([(self.response,), *self.fixed, *random])


def get_term_columns(terms: Terms) -> list[str]:
    return list(dict.fromkeys(name for term in terms for node in term for name in get_column_names(node)))


def build_case(
    frame: pd.DataFrame,
    formula: str,
    *,
    name: str = "data",
    weights: str | None = None,
    cov_type: str | None = None,
    cluster: Sequence[str] = (),
    maxlags: int | None = None,
    reml: bool = True,
    notes: list[str] | None = None,
    warnings: list[str] | None = None,
) -> Case:
    """Build the case from the rows that are complete in every column used. Raises InputError for bad input.

    Notes on how the table and its columns were interpreted are appended to `notes`, and doubts to `warnings`.
    """
    if not isinstance(frame, pd.DataFrame) or not isinstance(formula, str):
        raise InputError("the data must be a pandas DataFrame, and the formula a string")
    if not 0 < len(frame) <= MAX_ROWS:
        raise InputError(f"the table has {len(frame):,} rows; it needs from 1 to the limit of {MAX_ROWS:,}")
    cluster = [cluster] if isinstance(cluster, str) else [str(label) for label in cluster or ()]
    weight = [] if weights is None else [str(weights)]
    cov_type = _resolve_cov_type(cov_type, cluster, maxlags)
    try:
        # Results that are not finite are reported by row, instead of numpy's warnings.
        with suppress_warnings():
            model = parse_model(frame, formula)
            if model.random and (weight or cov_type != "nonrobust"):
                option = "weights" if weight else f"{cov_type} errors"
                raise InputError(f"random terms cannot go with {option}")
            data = Variables(frame, [*model.column_names, *weight, *cluster])
            y, w = data.evaluate_numbers(model.response), _evaluate_weights(data, *weight) if weight else None
            X, names, fixed_terms = build_design(data, model.fixed, MAX_COLUMNS)
            random_terms = _build_random_terms(data, model, MAX_COLUMNS - len(names))
    except RecursionError:
        raise InputError("the formula is nested too deeply") from None
    except OverflowError:
        raise InputError("the table holds an integer too large for a float") from None
    n = data.n if w is None else np.count_nonzero(w)
    if n <= len(names):
        cause = "fewer rows than coefficients" if n < len(names) else "no residual degrees of freedom"
        rows = "complete rows" if n == data.n else "rows of positive weight"
        raise InputError(f"{cause}: {n} {rows} for {len(names)} coefficients")
    if maxlags is not None and maxlags >= data.n:
        raise InputError(f"--maxlags must be less than the number of rows, {data.n}")
    codes = [_encode_groups(data, (make_column_node(label),), "cluster") for label in cluster]
    if notes is not None:
        notes += dict.fromkeys([*data.metadata.notes, *data.notes])
    if warnings is not None:
        warnings += data.metadata.warnings
        for label, column in data.columns.items():
            warnings += find_marker_warnings(label, column[data.rows])
    return Case(
        name=name,
        X=X,
        y=y,
        names=names,
        has_constant=bool(((X[0] == X).all(axis=0) & (X[0] != 0)).any()),
        terms=fixed_terms,
        weights=w,
        cov_type=cov_type,
        clusters=np.column_stack(codes).squeeze() if codes else None,
        maxlags=None if maxlags is None else int(maxlags),
        random=random_terms,
        reml=reml,
    )


def build_prediction_design(frame: pd.DataFrame, formula: str, new_frame: pd.DataFrame) -> pd.DataFrame:
    """Return the fixed-effects design of `new_frame`, coded as for `formula` fitted to `frame`.

    A row with a missing value is NaN. Raises InputError for a missing column or a level that was not fitted.
    """
    model = parse_model(frame, formula)
    fitted, names = Variables(frame, model.column_names), get_term_columns(model.fixed)
    stacked = pd.DataFrame(index=range(len(frame) + len(new_frame)))
    for name in names:
        new_column = normalize_column(get_column(new_frame, name))
        stacked[name] = _stack_columns(name, fitted.columns[name], new_column)
    stacked.attrs = frame.attrs
    with suppress_warnings():
        data = Variables(stacked, names, training_row_count=len(frame))
        data.rows[: len(frame)] = fitted.rows
        data.n = int(data.rows.sum())
        for variable in dict.fromkeys(variable for term in model.fixed for variable in term):
            before, after = fitted.evaluate_predictor(variable), data.evaluate_predictor(variable)
            if isinstance(before, Factor) and isinstance(after, Factor):
                _require_fitted_levels(variable.source, after.levels, before.levels)
            elif isinstance(before, Factor) or isinstance(after, Factor):
                raise InputError(f"{variable.quoted} has another type than in the fitted data")
        X, column_names, _ = build_design(data, model.fixed, MAX_COLUMNS)
    new_X = np.full((len(new_frame), len(column_names)), np.nan)
    new_X[data.rows[len(frame) :]] = X[fitted.n :]
    return pd.DataFrame(new_X, new_frame.index, list(column_names))


def _stack_columns(name: str, fitted: pd.Series, new: pd.Series) -> pd.Series:
    if isinstance(fitted.dtype, pd.CategoricalDtype):
        _require_fitted_levels(name, list(new.dropna().unique()), list(fitted.cat.categories))
        new = new.astype(object).astype(fitted.dtype)
    return pd.concat([fitted, new], ignore_index=True)


def _require_fitted_levels(name: str, levels: list[str], fitted_levels: list[str]) -> None:
    if unknown := [level for level in levels if level not in fitted_levels]:
        raise InputError(
            f"{quote_text(name)} has the level {quote_text(unknown[0])}, which is not in the fitted data"
        )


def _resolve_cov_type(cov_type: str | None, cluster: list[str], maxlags: int | None) -> str:
    given = {"clusters": bool(cluster), "maxlags": maxlags is not None}
    if cov_type is None:  # the first type that takes the option which was given
        option = next((option for option in FLAGS if given[option]), None)
        cov_type = next(name for name in COV_TYPES if covariances.TYPES[name].option == option)
    if cov_type not in COV_TYPES:
        raise InputError(f"--cov-type takes {', '.join(COV_TYPES)}, not {quote_text(cov_type)}")
    for option, flag in FLAGS.items():
        if given[option] != (option in REQUIRED_OPTIONS[cov_type]):
            raise InputError(
                f"the covariance type {cov_type} {'cannot go with' if given[option] else 'needs'} {flag}"
            )
    if len(cluster) > min(2, len(set(cluster))):
        raise InputError("--cluster takes one column, or two different ones")
    if len(cluster) > covariances.TYPES[cov_type].max_cluster_dimensions:
        raise InputError(f"the covariance type {cov_type} takes one --cluster column")
    if maxlags is not None and not (np.issubdtype(type(maxlags), np.integer) and maxlags >= 0):
        raise InputError(f"--maxlags takes an integer >= 0, not {quote_text(maxlags)}")
    return cov_type


def parse_model(frame: pd.DataFrame, formula: str) -> ParsedModel:
    response, side = parse_formula(formula)
    if not (in_response := get_column_names(response)):
        raise InputError(f"the response {response.quoted} uses no column")
    dot = [make_column_node(label) for label in map(str, frame.columns) if label not in in_response]
    fixed = expand_terms(side, dot)
    parts, random = [fixed], []
    for bar in fixed.bars:
        effects, groups = (expand_terms(arg, dot) for arg in bar.args)
        parts += [effects, groups]
        is_nested = all(set(outer) <= set(inner) for outer, inner in pairwise(groups.terms))
        has_groups = len(groups.terms) > 1 and not groups.terms[0]
        if effects.bars or groups.bars or not (effects.terms and has_groups and is_nested):
            forms = "(1 | g), (x | g), (1 | a/b) or (1 | a:b)"
            raise InputError(f"{bar.quoted} is not like {forms}{STATSMODELS_HINT}")
        blocks = [[term] for term in effects.terms] if bar.kind == "||" else [effects.terms]
        random += [(group, block) for group in groups.terms[1:] for block in blocks]
    for label in in_response + get_term_columns([tuple(part.variables) for part in parts]):
        get_column(frame, label)  # also validates the names in removed terms
    if not fixed.terms:
        raise InputError("the formula has no fixed term, not even an intercept")
    if any(response in term for term in fixed.terms):
        raise InputError(f"the response {response.quoted} is also a predictor")
    effects_seen = [(frozenset(group), frozenset(term)) for group, block in random for term in block]
    if len(set(effects_seen)) < len(effects_seen):
        raise InputError("two random terms give one group the same effect; write (1 | g) + (0 + x | g)")
    return ParsedModel(response, fixed.terms, random)


def build_design(
    data: Variables, terms: Terms, max_column_count: int
) -> tuple[Array, tuple[str, ...], tuple[Term, ...]]:
    """Return the design matrix, its column names and its terms. Raises past `max_column_count` columns."""
    max_column_count, values, cells = min(max_column_count, MAX_CELLS // data.n), {}, 0
    for variable in dict.fromkeys(variable for term in terms for variable in term):
        values[variable] = value = data.evaluate_predictor(variable)
        if isinstance(value, Factor) and len(value.levels) < 2:
            raise InputError(f"{variable.quoted} has only one level, {quote_text(value.levels[0])}")
        if (cells := cells + (0 if isinstance(value, Factor) else value.size)) > MAX_CELLS:
            raise InputError(f"{variable.quoted} takes the model past the limit of {MAX_CELLS:,} cells")
    plan = design.contrasted_factors(terms, {v for v, value in values.items() if isinstance(value, Factor)})
    widths: list[int] = []
    for term, contrasted in zip(terms, plan, strict=True):
        widths.append(prod(_count_columns(values[v]) - (v in contrasted) for v in term))
        if sum(widths) > max_column_count:
            raise InputError(
                f"{quote_text(_format_term(term))} adds {widths[-1]:,} columns, which takes the model past "
                f"the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
            )
    names: list[str] = []
    X, built = np.ones((data.n, sum(widths))), []
    for term, contrasted, width in zip(terms, plan, widths, strict=True):
        start, coded = len(names), [_encode_variable(v, values[v], v in contrasted) for v in term]
        X[:, start : start + width] = design.interaction([matrix for matrix, _ in coded], data.n)
        labels = product(*(labels for _, labels in reversed(coded)))
        names += [":".join(reversed(parts)) or "Intercept" for parts in labels]
        built.append(
            Term(_format_term(term), tuple(range(start, len(names))), frozenset(v.source for v in term))
        )
    for row, j in np.argwhere(~np.isfinite(X))[:1]:
        raise InputError(
            f"{quote_text(names[j])} is not finite in data row {np.flatnonzero(data.rows)[row] + 1}"
        )
    return X, tuple(names), tuple(built)


def _encode_variable(variable: Node, value: Array | Factor, reduced: bool) -> tuple[Array, list[str]]:
    """Return one variable's columns and their names."""
    label = variable.source
    if not isinstance(value, Factor):
        k = value.shape[1]
        # statsmodels counts a spline's columns from 0. It has no poly, whose columns R counts from 1.
        first = 0 if variable.kind == "call" and variable.value in ("bs", "cr") else 1
        return value, [label] if k == 1 else [f"{label}[{first + j}]" for j in range(k)]
    coding = value.contrasts.get_coding_matrix(value.levels, reduced_rank=reduced)
    pattern = value.contrasts.get_factor_format(value.levels, reduced_rank=reduced)
    return coding.to_numpy(float)[value.codes], [pattern.format(name=label, field=x) for x in coding.columns]


def _count_columns(value: Array | Factor) -> int:
    return len(value.levels) if isinstance(value, Factor) else value.shape[1]


def _build_random_terms(data: Variables, model: ParsedModel, max_column_count: int) -> tuple[RandomTerm, ...]:
    built = []
    for group, terms in model.random:
        codes = _encode_groups(data, group, "group")
        if codes.max() + 1 == data.n:
            raise InputError(
                f"{quote_text(_format_term(group))} has a group per row, so its effect is the residual"
            )
        Z, names, _ = build_design(data, terms, max_column_count)
        built.append(RandomTerm(_format_term(group), codes, Z, names))
        max_column_count -= len(names)
    return tuple(built)


def _encode_groups(data: Variables, variables: tuple[Node, ...], noun: str) -> Array:
    """Return a code per row for the observed combinations of levels."""
    codes = np.zeros(data.n, np.int64)
    for variable in variables:
        factor = data.evaluate_factor(variable)
        codes = np.unique(codes * len(factor.levels) + factor.codes, return_inverse=True)[1]
    if not codes.any():
        raise InputError(f"{quote_text(_format_term(variables))} has only one {noun}; it needs two or more")
    return codes


def _evaluate_weights(data: Variables, name: str) -> Array:
    w = data.evaluate_numbers(make_column_node(name))
    if (w < 0).any():
        row = np.flatnonzero(data.rows)[w < 0][0] + 1
        raise InputError(f"{quote_text(name)} has a negative weight, {w[w < 0][0]:g}, in data row {row}")
    if not w.any():
        raise InputError(f"every weight in {quote_text(name)} is zero")
    return w


def _format_term(term: tuple[Node, ...]) -> str:
    return ":".join(variable.source for variable in term) or "Intercept"
