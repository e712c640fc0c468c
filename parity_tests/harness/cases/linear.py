"""Linear cases: the worked example's simulation, generalised to the designs that occur in real data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import toeplitz

from parity_tests.core import covariances
from parity_tests.core.model import Array, Case, Invocation, Scope, Term
from parity_tests.harness.cases import input_formats
from parity_tests.harness.cases.family import Choice, Family, Level, Size, Specification
from reference_impl import design

INVARIANCES: dict[Level, Choice] = {
    "none": Choice(12),
    "order": Choice(1),
    "units": Choice(1),
    "labels": Choice(1),
}
# Designs whose first predictor is multiplied by this factor, and which are otherwise well conditioned.
COLUMN_SCALES = {f"scale_1e{exponent}": 10.0**exponent for exponent in (3, 5, 7, 9, 11)}
OPTIONS: dict[str, dict[Level, Choice]] = {
    "design": {
        "normal": Choice(30),
        "factors": Choice(8),
        "nested": Choice(3),
        "strong": Choice(0, fixed_count=4),
        "leverage": Choice(0, fixed_count=12),
        "polynomial": Choice(0, fixed_count=12),
        "offset": Choice(0, fixed_count=4),
        "near_collinear": Choice(0, fixed_count=5),
        "integers": Choice(1, "integers"),
        "booleans": Choice(2, "booleans"),
        "float32": Choice(0, "float32", fixed_count=12),
        "wide": Choice(0.5),
        "large": Choice(0.5),
        "units": Choice(0, fixed_count=3),
        "timestamps": Choice(0, fixed_count=3),
        "one_df": Choice(0, fixed_count=12),
        "perfect": Choice(0, fixed_count=3),
        "leverage_one": Choice(0, fixed_count=5),
        "collinear": Choice(0, "rank_deficient", fixed_count=8),
        "empty_cell": Choice(0, "rank_deficient", fixed_count=4),
        "dummy_trap": Choice(0, "rank_deficient", fixed_count=3),
        "unix_seconds": Choice(0),
        "large_mean": Choice(0),
        **dict.fromkeys(COLUMN_SCALES, Choice(0)),
    },
    "errors": {
        "equal": Choice(20),
        "weights": Choice(5, "weights"),
        "zero_weights": Choice(0.2, "zero_weights"),
        "variances": Choice(1, "gls"),
        "correlated": Choice(1, "gls"),
    },
    "cov": {
        name: Choice(weight, "" if name == "nonrobust" else name)
        for name, weight in covariances.WEIGHTS.items()
    },
    "constant": {"yes": Choice(3), "no": Choice(1)},
    "inference": {"t": Choice(3), "normal": Choice(1, "normal")},
    "level": {95: Choice(2), 99: Choice(1, "alpha"), 80: Choice(1, "alpha")},
    "method": {"pinv": Choice(4), "qr": Choice(1, "routes")},
    "route": {
        "arrays": Choice(3),
        "formula": Choice(2, "routes"),
        "pandas": Choice(1, "routes"),
        "robustcov": Choice(1, "routes"),
        "explicit": Choice(1, "routes"),
    },
    **input_formats.OPTIONS,
    "invariance": {**INVARIANCES, "repeats": Choice(2, "weights")},
    "correction": {"default": Choice(3), "other": Choice(2, "corrections")},
    "df": {"groups": Choice(3), "residual": Choice(1, "corrections")},
    "kernel": {"bartlett": Choice(2), "uniform": Choice(1, "uniform_kernel")},
    "bandwidth": {"given": Choice(2), "automatic": Choice(1, "automatic_lags")},
}
SIZES = {
    "rows": Size(2, 40, 20_000),
    "columns": Size(1, 4, 60),
    "clusters": Size(0, 0, 1000),
    "lags": Size(0, 0, 30),
}
WELL_CONDITIONED = {"design": "normal", "invariance": "none"}
LARGE_SETTINGS = [
    WELL_CONDITIONED | {"rows": 20_000, "errors": "equal", "cov": "cluster", "clusters": 1000},
    WELL_CONDITIONED | {"rows": 150, "columns": 60, "errors": "equal", "cov": "nonrobust"},
    WELL_CONDITIONED | {"rows": 5000, "errors": "equal", "cov": "HAC", "lags": 30},
    WELL_CONDITIONED | {"rows": 20_000, "errors": "weights", "cov": "nonrobust", "design": "factors"},
    WELL_CONDITIONED | {"rows": 2000, "columns": 60, "errors": "weights", "cov": "HC3"},
    WELL_CONDITIONED | {"rows": 5000, "errors": "equal", "cov": "two_way", "clusters": 400},
    WELL_CONDITIONED | {"rows": 20_000, "errors": "variances", "cov": "HC1"},
]
MAX_CORRELATED_ROWS = 300  # sigma is n × n
FACTOR_TERMS = {
    "factors": [("a",), ("b",), ("a", "b")],
    "empty_cell": [("a",), ("b",), ("a", "b")],
    "nested": [("a",), ("a", "b")],
}


def make_linear_case(name: str, specification: Specification) -> Case:
    rng = np.random.default_rng(specification["seed"])
    design_name, constant = specification["design"], specification["constant"] == "yes"
    k: int = specification["columns"]
    if design_name == "wide":
        k += 10
    extra_rows = {"large": 1000, "dummy_trap": 2500}.get(design_name, 0)
    n = max(specification["rows"], k + 4) + extra_rows
    if specification["errors"] == "correlated":
        n = min(n - extra_rows + extra_rows // 10, MAX_CORRELATED_ROWS)
    if design_name == "one_df":
        n = k + constant + 1
    elif design_name in (*FACTOR_TERMS, "booleans"):
        n += 12
    zero_weight_count = int(rng.integers(1, 4)) if specification["errors"] == "zero_weights" else 0
    order = rng.permutation(n + zero_weight_count)
    used, n = order < n, n + zero_weight_count

    x = rng.normal(rng.uniform(-3, 3, k), rng.uniform(0.5, 4, k), (n, k))
    factors = _draw_factors(rng, order, design_name == "empty_cell") if design_name in FACTOR_TERMS else {}
    errors, noise = _draw_errors(rng, specification["errors"], used)
    if rng.random() < 0.5:
        noise *= np.exp(0.4 * (x[:, 0] - x[:, 0].mean()) / x[:, 0].std())
    noise *= {"perfect": 0, "strong": 10 ** -rng.uniform(1, 4)}.get(design_name, rng.uniform(1, 8))
    y = constant * rng.normal(0, 4) + x @ rng.normal(0, 2, k) + noise
    for labels in factors.values():
        y += design.indicators(labels) @ rng.normal(0, 3, len(set(labels)))
    x, y = _apply_design(rng, design_name, x, y, order, constant)

    data = factors | {f"x{j + 1}": column for j, column in enumerate(x.T)}
    variables = FACTOR_TERMS.get(design_name, []) + [(v,) for v in data if v not in factors]
    if constant:
        variables.insert(0, ())
    X, names, terms = _build_design_matrix(data, variables)
    formula = "y ~ " + " + ".join(term.name for term in terms[constant:]) + ("" if constant else " - 1")
    rows = covariances.RowLayout(order, used, len(names), specification["clusters"], specification["lags"])
    options = covariances.draw_options(rng, specification, rows)
    if specification["invariance"] == "repeats" and "weights" in errors:
        errors["weights"] = np.ceil(3 * errors["weights"] / errors["weights"].max())
    data["y"] = y
    if specification["route"] == "formula":  # a formula would treat booleans as factors
        data = {name: v.astype(np.int8) if v.dtype == bool else v for name, v in data.items()}
    case = Case(
        name,
        np.ascontiguousarray(X, x.dtype),
        y,
        names,
        constant,
        terms,
        **errors,
        **options,
        **draw_queries(rng, X, y, used),
        use_t=specification["inference"] == "t",
        alpha=(100 - specification["level"]) / 100,
        invocation=Invocation(specification["route"], specification["method"], data),
        formula=formula,
        scope=Scope(
            transformation=None if specification["invariance"] == "none" else specification["invariance"]
        ),
    )
    return add_prediction_table(case, specification, used)


def add_prediction_table(case: Case, specification: Specification, used: Array) -> Case:
    """Return `case` with the table for `X_new`. Each new row takes its factor levels from an observed row."""
    assert case.X_new is not None and case.invocation.variables is not None
    X_new = case.X_new.copy()
    source_rows = np.flatnonzero(used)[np.arange(len(X_new)) % used.sum()]
    prediction_variables = {
        name: column[source_rows]
        for name, column in case.invocation.variables.items()
        if column.dtype.kind == "U"
    }
    for j, name in enumerate(case.names):
        if name in case.invocation.variables:
            prediction_variables[name] = X_new[:, j]
        else:
            X_new[:, j] = case.X[source_rows, j]
    return input_formats.apply_input_format(replace(case, X_new=X_new), specification, prediction_variables)


def _draw_factors(rng: Generator, order: Array, empty_cell: bool) -> dict[str, Array]:
    """Return two unbalanced factors, with at least two rows in each non-empty cell."""
    cells = [(a, b) for a in "pqr"[: rng.integers(2, 4)] for b in "kl"]
    if empty_cell:
        cells.pop(rng.integers(len(cells)))
    cell_indices = np.where(
        order < 2 * len(cells), order % len(cells), rng.integers(len(cells), size=len(order))
    )
    return dict(zip("ab", np.array(cells)[cell_indices].T, strict=True))


def _draw_errors(rng: Generator, kind: str, used: Array) -> tuple[dict[str, Any], Array]:
    """Return the Case fields that describe the errors' covariance, and errors with that covariance."""
    n = len(used)
    noise, w = rng.normal(size=n), rng.uniform(0.02, 1, n) * 10 ** rng.uniform(-1, 1)
    if kind == "correlated":
        sigma = toeplitz(np.round(rng.uniform(-0.6, 0.8) ** np.arange(n), 16)) / np.sqrt(np.outer(w, w))
        return {"sigma": sigma}, np.linalg.cholesky(sigma) @ noise
    if kind == "equal":
        return {}, noise
    return {"sigma": 1 / w} if kind == "variances" else {"weights": w * used}, noise / np.sqrt(w)


def _apply_design(
    rng: Generator, design_name: str, x: Array, y: Array, order: Array, constant: bool
) -> tuple[Array, Array]:
    n, k = x.shape
    match design_name:
        case "factors" | "empty_cell" | "nested":
            x = x[:, 2:]  # often none, so that the last term has several columns
        case "units":
            return x * 10.0 ** rng.integers(-9, 13, k), y * 10.0 ** rng.integers(-6, 7)
        case "offset":
            return x + 10 ** rng.uniform(1, 5, k), y + constant * 10 ** rng.uniform(0, 5)
        case "timestamps":
            x[:, 0] = (1.7e9 + 86400 * np.round(10 * x[:, 0] + order)) * rng.choice([1, 1e3, 1e6])
        case "unix_seconds":
            x[:, 0], y = 1.7e9 + 2 * order, y + 4 * order
        case name if name in COLUMN_SCALES:
            x[:, 0] *= COLUMN_SCALES[name]
        case "large_mean":
            return x, y + constant * 1e9
        case "polynomial":
            x = (x[:, :1] + rng.uniform(0, 5)) ** np.arange(1, k + 1)
        case "near_collinear":
            combination = x @ rng.normal(size=(k,))
            x = np.column_stack([x, combination + 10 ** -rng.uniform(1, 6) * rng.normal(size=n)])
        case "collinear":
            x = np.round(8 * x) / 8
            x = np.insert(x, rng.integers(k + 1), x[:, :2] @ [1, 0.5][:k], axis=1)
        case "dummy_trap":
            splits = [order % 3 == 0] if constant else [order % 3 == 0, order % 2 == 0]
            x = np.column_stack([*splits, *np.invert(splits), x[:, 3:]])
        case "leverage":
            x[order == 0] *= 10 ** rng.uniform(0.5, 2.5)
        case "leverage_one":
            x = np.column_stack([x, order == 0])
        case "float32":
            return x.astype(np.float32), y.astype(rng.choice(["float32", "float64"]))
        case "booleans":
            return x > np.median(x, axis=0), y > np.median(y) if k % 2 else y
        case "integers":
            return np.round(100 * x).astype(np.int32), np.round(2e4 * y).astype(np.int32)
    return x, y


def _build_design_matrix(
    data: Mapping[str, Array], variables: list[Any]
) -> tuple[Array, tuple[str, ...], tuple[Term, ...]]:
    blocks = design.term_columns(data, variables)
    names, terms = list[str](), []
    for term_variables, block in zip(variables, blocks, strict=True):
        label, k = ":".join(term_variables) or "Intercept", block.shape[1]
        is_categorical = any(data[variable].dtype.kind == "U" for variable in term_variables)
        terms.append(Term(label, tuple(range(len(names), len(names) + k)), frozenset(term_variables)))
        names += [f"{label}[{j + 1}]" for j in range(k)] if is_categorical else [label]
    return np.hstack(blocks), tuple(names), tuple(terms)


def draw_queries(rng: Generator, X: Array, y: Array, used: Array) -> dict[str, Any]:
    """Return a hypothesis, new rows and trial parameters. Combinations of observed rows are estimable."""
    n, p = X.shape
    row_weights = rng.normal(size=(6, n)) * used / np.sqrt(n)
    row_weights[3:] += used * (1 - row_weights[3:].sum(axis=1, keepdims=True)) / used.sum()  # each sums to 1
    j = min(rng.integers(1, 4), len(design.independent_columns(X[used])))
    trial_coef = rng.normal(size=p) * np.linalg.norm(y.astype(float)) / design.column_norms(X) / p
    return {
        "R": row_weights[:j] @ X,
        "q": row_weights[:j] @ y,
        "X_new": row_weights[3:] @ X,
        "mean_weights": rng.uniform(size=n),
        "trial_coef": trial_coef,
        "trial_scale": np.mean((y - X @ trial_coef) ** 2) * rng.uniform(0.5, 2),
    }


FAMILY = Family(OPTIONS, SIZES, LARGE_SETTINGS, large_interval=24, make_case=make_linear_case)
