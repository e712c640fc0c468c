"""One record for each type of covariance: its feature name, and how a case draws its options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from numpy.random import Generator

from reference_impl import covariances as types

from .model import Array, Case


class Options(TypedDict, total=False):
    """The fields of a case that go with a covariance."""

    cov_type: str
    clusters: Array
    time: Array
    maxlags: int | None
    scale: float
    kernel: str
    correction: str
    df_correction: bool


@dataclass(frozen=True)
class RowLayout:
    """The properties of a case from which the options of a covariance are drawn."""

    order: Array  # a permutation of the rows, in which those of weight zero come last
    used: Array
    p: int
    clusters: int  # the requested count, or 0 to draw it
    lags: int  # likewise


@dataclass(frozen=True)
class Covariance:
    feature: str  # as `supports` and specifications take it; the seed selects among types that share one
    type: types.CovarianceType  # its name and options
    draw: Callable[[Generator, RowLayout], Options] = lambda rng, rows: {}
    weight: float = 1  # its relative frequency in generated cases


def _draw_labels(rng: Generator, rows: RowLayout, order: Array) -> Array:
    """Return clusters that are unsorted, unequal, and have gaps in their numbering."""
    count = int(rng.integers(2, 4) if rng.random() < 0.1 else rows.p + rng.integers(1, 9))
    G = min(int(rows.used.sum()), rows.clusters or count)
    codes = np.where(order < G, order, rng.choice(G, len(order), p=rng.dirichlet(np.full(G, 3))))
    return rng.choice(5 * G, G, replace=False)[codes]


def _draw_one_way(rng: Generator, rows: RowLayout) -> Options:
    return {"clusters": _draw_labels(rng, rows, rows.order)}


def _draw_two_way(rng: Generator, rows: RowLayout) -> Options:
    n = int(rows.used.sum())
    second = np.where(rows.used, rng.permutation(n)[rows.order % n], rows.order)
    return {
        "clusters": np.column_stack([_draw_labels(rng, rows, rows.order), _draw_labels(rng, rows, second)])
    }


def _draw_lags(rng: Generator, rows: RowLayout) -> Options:
    n = int(rows.used.sum())
    return {"maxlags": min(rows.lags, n - 1) or int(rng.integers(min(n, 6)))}


def _draw_panel(rng: Generator, rows: RowLayout) -> tuple[Array, Array]:
    """Return each row's unit and time. Units are stacked and unequal, start late and skip periods."""
    n, observed = len(rows.used), np.flatnonzero(rows.used)[1:]
    count = min(len(observed), max(rows.clusters - 1, 0) or int(rng.integers(1, 2 + n // 4)))
    starts = np.append(0, np.sort(rng.choice(observed, count, replace=False)))
    units = np.searchsorted(starts, np.arange(n), "right") - 1
    elapsed = np.cumsum(1 + (rng.random(n) < 0.1))
    time = elapsed - elapsed[starts][units] + rng.integers(3, size=count + 1)[units]
    return units, time + rng.choice([0, 1990])


def _draw_units(rng: Generator, rows: RowLayout) -> Options:
    units, time = _draw_panel(rng, rows)
    if rng.random() < 0.3 and (np.diff(time[rows.used]) < 0).any():
        return {"time": time, **_draw_lags(rng, rows)}
    labels = rng.permutation(5 * len(units))[units]
    has_appended_row = rng.random() < 0.2  # a row that was added afterwards, at the end of the table
    return {
        "clusters": np.roll(labels, -1) if has_appended_row and rows.used.all() else labels,
        **_draw_lags(rng, rows),
    }


def _draw_periods(rng: Generator, rows: RowLayout) -> Options:
    return {"time": _draw_panel(rng, rows)[1], "maxlags": rows.lags or int(rng.integers(4))}


RECORDS = (
    Covariance("nonrobust", types.NONROBUST, weight=7),
    Covariance("HC0", types.HC0),
    Covariance("HC1", types.HC1),
    Covariance("HC2", types.HC2),
    Covariance("HC3", types.HC3),
    Covariance("cluster", types.CLUSTER, _draw_one_way),
    Covariance("two_way", types.CLUSTER, _draw_two_way, weight=0.3),
    Covariance("CR2", types.CR2, _draw_one_way),
    Covariance("jackknife", types.CR3, _draw_one_way),
    Covariance("jackknife", types.JACKKNIFE, _draw_one_way),
    Covariance("HAC", types.HAC, _draw_lags),
    Covariance("panel", types.PANEL, _draw_units),
    Covariance("panel", types.DRISCOLL_KRAAY, _draw_periods),
    Covariance("fixed_scale", types.FIXED_SCALE, lambda rng, rows: {"scale": rng.uniform(2, 40)}, weight=0.5),
)
WEIGHTS = {record.feature: record.weight for record in RECORDS}

# The features that change a type's settings, and whether a case has each.
SETTINGS: dict[str, Callable[[Case], bool]] = {
    "corrections": lambda case: case.correction is not None or not case.df_correction,
    "uniform_kernel": lambda case: case.kernel == "uniform",
    "automatic_lags": lambda case: get_covariance_type(case).serial and case.maxlags is None,
}
FEATURES = (*(feature for feature in WEIGHTS if feature != "nonrobust"), *SETTINGS)


def get_covariance_type(case: Case) -> types.CovarianceType:
    return types.TYPES[case.cov_type]


def get_feature_name(cov_type: str) -> str:
    return next(record.feature for record in RECORDS if record.type.name == cov_type)


def draw_options(rng: Generator, specification: Mapping[str, Any], rows: RowLayout) -> Options:
    """Return the covariance options of `specification`, ignoring settings that its type does not have."""
    records = [record for record in RECORDS if record.feature == specification["cov"]]
    record = records[specification["seed"] % len(records)]
    covariance, options = record.type, record.draw(rng, rows)
    options["cov_type"] = covariance.name
    if specification["correction"] == "other" and len(covariance.corrections) > 1:
        options["correction"] = str(rng.choice(covariance.corrections[1:]))
    if specification["df"] == "residual" and covariance.grouped and not covariance.has_row_df:
        options["df_correction"] = False
    if covariance.serial:
        options["kernel"] = specification["kernel"]
    if specification["bandwidth"] == "automatic" and covariance is types.HAC:
        options["maxlags"] = None
    return options
