"""Reads the covariance options of a linear statsmodels fit."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from parity_tests.audit.check.results.case_builder import CaseBuilder
from parity_tests.core.model import Array, InputError
from reference_impl import series
from reference_impl.covariances import DRISCOLL_KRAAY, TYPES, CovarianceType

LAST_YEAR = 9999  # a larger time is a code such as 202401, or a timestamp
MISSING_AS_TEXT = ("nan", "None", "<NA>", "NaT")  # what conversion to str makes of a missing value


def read_covariance(results: Any, builder: CaseBuilder) -> None:
    normalised_name = results.cov_type.lower().replace("_", " ")
    kind = next((kind for name, kind in TYPES.items() if name.lower() == normalised_name), None)
    if kind is None:
        raise InputError(f"lmparity does not cover cov_type {results.cov_type!r}")
    options, fields = results.cov_kwds, builder.fields
    fields["cov_type"] = kind.name
    if kind.option == "scale":
        fields["scale"] = float(options["scale"])
    if options.get("groups") is not None:
        labels = fields["clusters"] = np.asarray(options["groups"])
        if labels.dtype.kind == "i" and labels.min() == -1 and labels.max() > 1:
            builder.notes.append(
                "The cluster label -1, which is pandas' code for a missing category, was taken as a cluster."
            )
    elif kind.panel:
        fields["time"] = _read_time(kind, np.asarray(options["time"]), builder)
    if kind.serial:
        if options["maxlags"] is None and kind.panel:
            raise InputError(f"lmparity needs a number for maxlags with cov_type {kind.name!r}")
        lags = fields["maxlags"] = None if options["maxlags"] is None else int(options["maxlags"])
        automatic = series.automatic_lags(len(results.wresid))
        fields["kernel"] = _identify_kernel(options["weights_func"], automatic if lags is None else lags)
    if (
        len(kind.corrections) > 1
        and (correction := _read_correction(kind, options, builder)) != kind.corrections[0]
    ):
        fields["correction"] = correction
    if kind.grouped:
        fields["df_correction"] = bool(options["adjust_df"])
    for name in ("clusters", "time"):
        if name in fields and len(fields[name]) != len(results.wresid):
            raise InputError(
                f"the fit has {len(results.wresid)} rows, but {len(fields[name])} labels for them"
            )


def count_unlabelled_rows(clusters: Array) -> int:
    """Count the rows whose label is missing in any cluster dimension."""
    labels = pd.DataFrame(clusters)
    return int((labels.isna() | labels.isin(MISSING_AS_TEXT)).any(axis=1).sum())


def _identify_kernel(get_weights: Callable[[int], Array], lags: int) -> str:
    """Return the name of the kernel whose weights equal those of `get_weights`."""
    weights = np.asarray(get_weights(lags), float)
    for name, kernel in series.KERNELS.items():
        expected = [kernel(lag, lags) for lag in range(lags + 1)]
        if weights.shape == (lags + 1,) and np.allclose(weights, expected, rtol=0, atol=1e-15):
            return name
    raise InputError("lmparity does not cover this kernel for HAC: it covers Bartlett's and the uniform one")


def _read_correction(kind: CovarianceType, options: Mapping[str, Any], builder: CaseBuilder) -> str:
    requested = options["use_correction"]
    if not requested:
        return "none"
    if not kind.panel:
        return next(name for name in kind.corrections if name != "none")
    if requested in ("hac", "cluster"):
        return str(requested)
    if requested == "c" or (requested == "clu" and kind is not DRISCOLL_KRAAY):
        return "cluster"
    builder.notes.append(
        f"With {kind.name}, use_correction={requested!r} applies no correction. It takes 'hac' or 'cluster'."
    )
    return "none"


def _read_time(kind: CovarianceType, time: Array, builder: CaseBuilder) -> Array:
    distinct, ranks = np.unique(time, return_inverse=True)
    if kind is not DRISCOLL_KRAAY:
        builder.notes.append(
            f"The units were found from the time alone: there are {(np.diff(ranks) <= 0).sum() + 1}. A unit "
            "that starts after the one before it has ended cannot be told from it; pass groups if any does."
        )
        return ranks
    if time.dtype.kind not in "iuf":
        raise InputError("lmparity needs the times of hac-groupsum as numbers")
    unit_count, max_rows_per_period = (np.diff(ranks) < 0).sum() + 1, np.bincount(ranks).max()
    if not max_rows_per_period <= unit_count <= 2 * max_rows_per_period:  # sorted by time, or shuffled
        builder.notes.append(
            f"The degrees of freedom count a unit each time that the time falls, which gives "
            f"{unit_count}. These rows seem not to be in order of unit and then time, and t and F need that."
        )
    # Labels such as 1990, 1995, 2000 or 202412, 202501 name neighbouring periods, and are not distances.
    steps = np.unique(np.diff(distinct))
    is_label = len(steps) == 1 or distinct[-1] > LAST_YEAR or (distinct % 1).any()
    if distinct[-1] > 2 * len(time) and is_label and (steps != 1).any():
        builder.notes.append(f"The {len(distinct)} distinct times were taken as consecutive periods.")
        return ranks + int(distinct[-1]) + 1
    return time.astype(np.int64)
