"""Cases that depend on no random stream: the worked examples, real data and the known defects' reproducers.

Stored snapshots refer to these by name and hash, so add cases, and never change one.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from parity_tests.core.model import Case, Invocation
from parity_tests.inputs.formula import build_case
from parity_tests.inputs.table import read_table
from parity_tests.store import FIXTURES, parse_case

BUNDLED = ("longley", "stackloss", "grunfeld")  # with statsmodels


@dataclass(frozen=True)
class Source:
    table: str  # a CSV file among the fixtures, or a bundled data set
    formula: str
    options: dict[str, Any] = field(default_factory=dict)  # of build_case
    changes: Callable[[Case, pd.DataFrame], dict[str, Any]] = lambda case, d: {}  # to the case it builds

    def read(self) -> pd.DataFrame:
        if self.table in BUNDLED:
            return import_module(f"statsmodels.datasets.{self.table}").load_pandas().data
        return read_table(FIXTURES / f"{self.table}.csv")


def _add_worked_queries(**changes: Any) -> Callable[[Case, pd.DataFrame], dict[str, Any]]:
    """Add the worked example's hypothesis that both slopes are zero, and its true parameters."""
    return lambda case, d: {
        "R": np.eye(3)[1:],
        "q": np.zeros(2),
        "X_new": np.array([[1.0, 0, 0], [1, 2, 3]]),
        "mean_weights": d.w.to_numpy(),
        "trial_coef": np.array([3, 2, 0.5]),
        "trial_scale": 36.0,
        **changes,
    }


def _add_mixed_queries(*factors: Any) -> Callable[[Case, pd.DataFrame], dict[str, Any]]:
    """Add the hypothesis that the slope is zero, and trial parameters: `factors` and fixed effects of 1."""
    queries = {"R": np.array([[0.0, 1]]), "q": np.zeros(1), "trial_factors": tuple(map(np.array, factors))}
    return lambda case, d: queries | {"trial_coef": np.ones(2)}


def _set_fields(**changes: Any) -> Callable[[Case, pd.DataFrame], dict[str, Any]]:
    return lambda case, d: changes


NO_CHANGES = _set_fields()


def _define_fault_input(
    name: str, formula: str, changes: Any = NO_CHANGES, **options: Any
) -> dict[str, Source]:
    return {name: Source(f"faults/{name}", formula, options, changes)}


def _set_panel_time(
    column: str, origin: int = 0, **changes: Any
) -> Callable[[Case, pd.DataFrame], dict[str, Any]]:
    """Take the periods from `column`. The covariance is Driscoll-Kraay, unless `changes` gives another."""
    return lambda case, d: {"cov_type": "hac-groupsum", "time": d[column].to_numpy(int) - origin, **changes}


def _append_incomplete_row(d: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return `d` with one more row, in which `column` is NaN."""
    return pd.concat([d, d.head(1).assign(**{column: np.nan})], ignore_index=True).assign(Intercept=1.0)


def _cluster_by_id(cov_type: str, **changes: Any) -> dict[str, Any]:
    return {"cov_type": cov_type, "cluster": ["id"], **changes}


PANEL = ("panel", "y ~ x + z")
YEARS = "faults/panel-years"
REGRESSION = ("regression_n30", "y ~ x1 + x2")
LONGLEY = ("longley", "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR")
SLEEP = ("mixed/sleepstudy", "Reaction ~ Days + (Days | Subject)")
SOURCES = {
    "worked-example": Source(*REGRESSION, {}, _add_worked_queries()),
    **{f"worked-example-HC{k}": Source(*REGRESSION, {"cov_type": f"HC{k}"}, _add_worked_queries()) for k in range(4)},
    "worked-example-HAC": Source(*REGRESSION, {"maxlags": 3}, _add_worked_queries()),
    "worked-example-cluster": Source(*REGRESSION, {}, _add_worked_queries(cov_type="cluster", clusters=np.arange(30) // 5)),
    "worked-example-weights": Source(*REGRESSION, {"weights": "w"}, _add_worked_queries()),
    "worked-line": Source("line_n3", "y ~ x"),
    "worked-grouped": Source("grouped_n10", "response ~ predictor + factor(group)"),
    "worked-grouped-mixed": Source("grouped_n10", "response ~ predictor + (1 | group)", {}, _add_mixed_queries([[0.5]])),
    "longley": Source(*LONGLEY),
    "longley-qr": Source(*LONGLEY, {}, _set_fields(invocation=Invocation(method="qr"))),
    "stackloss": Source("stackloss", "STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC"),
    "grunfeld": Source("grunfeld", "invest ~ value + capital + firm"),
    "grunfeld-two-way": Source("grunfeld", "invest ~ value + capital", {"cluster": ["firm", "year"]}),
    "u40": Source("mixed/u40", "y ~ x + (1 | g)", {}, _add_mixed_queries([[0.5]])),
    "u40-ml": Source("mixed/u40", "y ~ x + (1 | g)", {"reml": False}, _add_mixed_queries([[0.5]])),
    "b24": Source("mixed/b24", "y ~ factor(a) + (1 | block) + (1 | a:block)", {}, _add_mixed_queries([[2.0]], [[1.0]])),
    "sleepstudy": Source(*SLEEP, {}, _add_mixed_queries([[1, 0], [0.125, 0.25]])),
    "sleepstudy-small-units": Source("mixed/sleepstudy", "Reaction ~ I(Days / 1000) + (I(Days / 1000) | Subject)"),
    "dyestuff": Source("mixed/dyestuff", "Yield ~ 1 + (1 | Batch)"),
    "dyestuff2": Source("mixed/dyestuff2", "Yield ~ 1 + (1 | Batch)"),
    "pastes": Source("mixed/pastes", "strength ~ 1 + (1 | batch) + (1 | sample)"),
    "pastes-pandas": Source("mixed/pastes", "strength ~ 1 + (1 | batch) + (1 | sample)", {}, _set_fields(invocation=Invocation(route="pandas"))),
    "penicillin": Source("mixed/penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)"),
    **_define_fault_input("anova-nested", "y ~ a + a:b"),
    **_define_fault_input("anova-wls", "y ~ x", weights="w"),
    **_define_fault_input("cluster-prediction-df", "y ~ x", _set_fields(X_new=np.array([[1.0, 0]])), cluster=["g"]),
    **_define_fault_input("dummy-trap-undetected", "y ~ d0 + d1"),
    **_define_fault_input("fixed-scale-pearson", "y ~ x", _set_fields(cov_type="fixed scale", scale=9.0)),
    **_define_fault_input("gls-prediction-interval", "y ~ x", lambda case, d: {"sigma": d.v.to_numpy()}),
    **_define_fault_input("hc3-leverage-one", "y ~ x + s", cov_type="HC3"),
    **_define_fault_input("influence-wls", "y ~ x", weights="w"),
    **_define_fault_input("int32-response", "y ~ 0 + x", lambda case, d: {"y": case.y.astype(np.int32)}),
    **_define_fault_input("large-regressor", "y ~ t"),
    **_define_fault_input("qr-collinear", "y ~ x + z + s", _set_fields(invocation=Invocation(method="qr"))),
    **_define_fault_input("qr-hc0-crash", "y ~ x", _set_fields(invocation=Invocation(method="qr")), cov_type="HC0"),
    **_define_fault_input("sklearn-cutoff", "y ~ x + z"),
    **_define_fault_input("wald-terms-df", "y ~ a * b"),
    **_define_fault_input("zero-weights", "y ~ x", weights="w"),
    **_define_fault_input("mixed-gradient-sign", "y ~ x + (1 | g)", _add_mixed_queries([[-0.5]])),
    **_define_fault_input("mixed-lbfgs-zero", "y ~ x + (1 | g)", _set_fields(invocation=Invocation(method="lbfgs"))),
    **_define_fault_input("mixed-local-optimum", "y ~ x + (x | g)"),
    **_define_fault_input("mixed-variance-se", "y ~ 1 + (1 | g)"),
    "cluster-f-order": Source("faults/cluster-prediction-df", "y ~ x", {"cluster": ["g"]}, _set_fields(invocation=Invocation(route="robustcov"))),
    "collinear-cluster": Source("faults/cluster-prediction-df", "y ~ x + I(2 * x)", {"cluster": ["g"]}),
    "dummy-trap-hc1": Source("faults/hc3-leverage-one", "y ~ x + s + I(1 - s)", {"cov_type": "HC1"}),
    "qr-collinear-pinv": Source("faults/qr-collinear", "y ~ x + z + s"),
    "mixed-collinear": Source("faults/mixed-variance-se", "y ~ g + I(2 * g) + (1 | g)"),
    "grunfeld-two-way-text": Source("grunfeld", "invest ~ value + capital", {"cluster": ["firm", "year"]}, lambda case, d: {"clusters": d[["firm", "year"]].astype(str).to_numpy(object)}),
    "u40-new-rows": Source("mixed/u40", "y ~ x + (1 | g)", {}, _set_fields(X_new=np.array([[1.0, 0], [1, 2]]))),
    **_define_fault_input("booleans", "y ~ x", lambda case, d: {"X": case.X > 0, "y": case.y > 0, "trial_coef": np.array([0.25, 0.5]), "trial_scale": 0.25}),
    **_define_fault_input("symmetric-residuals", "y ~ x"),
    "huge-units": Source("faults/sklearn-cutoff", "y ~ I(x * 1e10) + I(x^2 * 1e4) + z"),
    "panel-CR2": Source(*PANEL, _cluster_by_id("CR2"), _add_worked_queries(trial_coef=None)),
    "panel-CR2-weights": Source(*PANEL, _cluster_by_id("CR2", weights="w")),
    "panel-CR2-dummies": Source("panel", "y ~ x + z + factor(id)", _cluster_by_id("CR2")),
    "panel-cluster-bare": Source(*PANEL, _cluster_by_id("cluster"), _set_fields(correction="none", df_correction=False)),
    "panel-two-way-bare": Source(*PANEL, {"cluster": ["id", "t"]}, _set_fields(correction="none")),
    "panel-crv3": Source(*PANEL, _cluster_by_id("cluster-crv3", weights="w")),
    "panel-crv3-bare": Source(*PANEL, _cluster_by_id("cluster-crv3"), _set_fields(correction="none")),
    "panel-jackknife": Source(*PANEL, _cluster_by_id("cluster-jk")),
    "panel-HAC-uniform": Source(*PANEL, {"maxlags": 2}, _set_fields(kernel="uniform", correction="hac")),
    "panel-HAC-automatic": Source(*PANEL, {}, _set_fields(cov_type="HAC")),
    "panel-units": Source(*PANEL, _cluster_by_id("hac-panel", maxlags=3)),
    "panel-units-uniform": Source(*PANEL, _cluster_by_id("hac-panel", maxlags=1, weights="w"), _set_fields(kernel="uniform", correction="cluster")),
    "panel-periods": Source(*PANEL, {"maxlags": 2}, _set_panel_time("t")),
    "panel-periods-uniform": Source(*PANEL, {"maxlags": 1, "weights": "w"}, _set_panel_time("t", kernel="uniform", correction="hac", df_correction=False)),
    "panel-robust-tables": Source("panel", "y ~ z + a * x", {"cov_type": "HC3"}),
    "panel-years": Source(YEARS, "y ~ x", {"maxlags": 2}, _set_panel_time("year", correction="none")),
    "panel-series": Source(YEARS, "y ~ x", {"maxlags": 2}, _set_panel_time("year", 2001, invocation=Invocation(route="pandas"))),
    "panel-long-lags": Source(YEARS, "y ~ x", _cluster_by_id("hac-panel", maxlags=6)),
    **_define_fault_input("panel-unstacked", "y ~ x", **_cluster_by_id("hac-panel", maxlags=1)),
    **_define_fault_input("panel-joined", "y ~ x", _set_panel_time("year", cov_type="hac-panel"), maxlags=1),
    "collinear-hac": Source(YEARS, "y ~ x + I(2 * x)", {"maxlags": 2}, _set_fields(correction="hac")),
    **_define_fault_input("weighted-sandwich", "y ~ x", weights="w", cov_type="HC3"),
    "robust-anova": Source("faults/weighted-sandwich", "y ~ x", {"cov_type": "HC3"}),
    "jackknife-dummies": Source(YEARS, "y ~ x + factor(id)", _cluster_by_id("cluster-jk")),
    "jackknife-collinear": Source(YEARS, "y ~ x + I(2 * x)", _cluster_by_id("cluster-jk")),
    "sandwich-pandas": Source("faults/weighted-sandwich", "y ~ x", {"cov_type": "HC3"}, _set_fields(invocation=Invocation(route="pandas"))),
    "jackknife-booleans": Source("panel", "y ~ I(1 * (x > 0))", _cluster_by_id("cluster-jk"), lambda case, d: {"X": case.X > 0}),
    "panel-units-bare": Source(*PANEL, _cluster_by_id("hac-panel", maxlags=2), _set_fields(correction="none", df_correction=False)),
    "pastes-sparse": Source("mixed/pastes", "strength ~ 1 + (1 | batch) + (1 | sample)", {}, _set_fields(invocation=Invocation(route="sparse"))),
    "mixed-missing": Source("faults/mixed-variance-se", "y ~ 1 + (1 | g)", {}, lambda case, d: {"table": _append_incomplete_row(d, "y")}),
    "booleans-missing": Source("faults/booleans", "y ~ x", {}, lambda case, d: {"y": case.y > 0, "table": _append_incomplete_row(d, "x").astype({"y": bool})}),
    "jackknife-years": Source(YEARS, "y ~ x + year", _cluster_by_id("cluster-crv3")),
    "large-response": Source("faults/int32-response", "I(y * 100) ~ x"),
}  # fmt: skip

# Reproducers that are selected only by name. R has no recorded values for them, as most show its own defects.
EXTRA_REPRODUCERS = {
    "zero-weights-HC0": Source("faults/zero-weights", "y ~ x", {"weights": "w", "cov_type": "HC0"}),
    "small-scores": Source("faults/zero-weights", "I(y / 1e8) ~ 0 + I(x / 1e8)", {"cov_type": "HC0"}),
    "large-offset": Source("faults/zero-weights", "y ~ I(x + 1e8)"),
    "recursion-start": Source("faults/recursion-start", "y ~ x + z"),
    "offset-CR2": Source(YEARS, "y ~ I(x + 1e5)", _cluster_by_id("CR2")),
    "small-units-CR2": Source(YEARS, "y ~ I(x / 1e7)", _cluster_by_id("CR2")),
    "jackknife-large-units": Source(YEARS, "y ~ x + I(year * 1000)", _cluster_by_id("cluster-crv3")),
    "sleepstudy-large-units": Source("mixed/sleepstudy", "Reaction ~ I(Days * 1000) + (I(Days * 1000) | Subject)"),
}  # fmt: skip
ALL_SOURCES = SOURCES | EXTRA_REPRODUCERS


@cache
def load_fixture(name: str) -> Case:
    source = ALL_SOURCES[name]
    d = source.read()
    case = build_case(d, source.formula, name=name, **source.options)
    frame = {str(column): np.array(d[column].tolist()) for column in d}
    return replace(case, formula=source.formula, **source.changes(case, d)).with_invocation(variables=frame)


@cache
def load_simulated_cases() -> dict[str, Case]:
    """Return small generated cases, stored as data so that no change to the generator or to numpy alters them."""
    records = map(json.loads, (FIXTURES / "simulated.jsonl").read_text().splitlines())
    return {record["name"]: parse_case(record) for record in records}


def load_all_fixtures() -> dict[str, Case]:
    return {name: load_fixture(name) for name in SOURCES} | load_simulated_cases()
