"""The options of each covariance type, for `fit` and for the functions in `sandwich_covariance`."""

from inspect import signature
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats import sandwich_covariance as sw

from parity_tests.core import covariances
from parity_tests.core.model import Case
from parity_tests.harness.subjects.statsmodels.inputs import is_labelled, require_field

FEATURES = (
    *("HC0", "HC1", "HC2", "HC3", "cluster", "two_way", "HAC", "panel", "fixed_scale"),
    *(["jackknife"] if "crv_type" in signature(sw.cov_cluster).parameters else []),  # from 0.15 on
    *("corrections", "uniform_kernel", "automatic_lags"),
)


def get_groups(case: Case) -> Any:
    """Return a cluster label for each row that statsmodels keeps."""
    if case.clusters is None or case.table is None or not is_labelled(case):
        return case.clusters
    return case.table.dropna()["cluster" if case.clusters.ndim == 1 else ["cluster", "second_cluster"]]


def get_time(case: Case) -> Any:
    return pd.Series(case.time) if case.time is not None and is_labelled(case) else case.time


def get_correction(case: Case) -> str | bool:
    """Return `use_correction`, which is a name for a panel covariance and otherwise a flag."""
    covariance_type = covariances.get_covariance_type(case)
    name = case.correction or covariance_type.corrections[0]
    if name == "none":
        return False
    return name if covariance_type.panel else True


def get_cov_kwds(case: Case, groups: object, time: object) -> dict[str, Any]:
    """Return the argument `cov_kwds`. Defaults are omitted, except on the explicit route."""
    covariance_type, explicit = covariances.get_covariance_type(case), case.invocation.route == "explicit"
    options: dict[str, Any] = {}
    if covariance_type.option == "scale":
        options["scale"] = case.scale
    if covariance_type.grouped and case.clusters is not None:
        options["groups"] = groups
    if covariance_type.panel and case.time is not None:
        options["time"] = time
    if covariance_type.serial:
        options["maxlags"] = case.maxlags
    if covariance_type.serial and (explicit or case.kernel != "bartlett"):
        options["kernel"] = case.kernel
    if len(covariance_type.corrections) > 1 and (explicit or case.correction):
        options["use_correction"] = get_correction(case)
    if covariance_type.grouped and (explicit or not case.df_correction):
        options["df_correction"] = case.df_correction
    return options


def get_lag_options(case: Case) -> dict[str, Any]:
    kernel = sw.kernel_dict[case.kernel]
    return {"nlags": case.maxlags, "weights_func": kernel, "use_correction": get_correction(case)}


def compute_cluster_covariance(fit: Any, case: Case) -> Any:
    clusters = require_field(case.clusters)
    if clusters.ndim == 2:
        return sw.cov_cluster_2groups(fit, *clusters.T, use_correction=get_correction(case))[0]
    return sw.cov_cluster(fit, clusters, get_correction(case))


def compute_jackknife_covariance(fit: Any, case: Case) -> Any:
    return sw.cov_cluster(fit, case.clusters, get_correction(case), crv_type=case.cov_type)


def compute_panel_covariance(fit: Any, case: Case) -> Any:
    """`cov_nw_panel` takes the start and stop row of each unit, which its caller has to find."""
    labels = case.clusters
    is_start = np.diff(require_field(case.time)) < 0 if labels is None else labels[1:] != labels[:-1]
    bounds = list(pairwise([0, *np.flatnonzero(is_start) + 1, len(case.y)]))
    return sw.cov_nw_panel(fit, groupidx=bounds, **get_lag_options(case))
