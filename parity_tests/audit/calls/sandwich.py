"""The functions of `sandwich_covariance`, and the attributes such as `cov_HC3` and `HC3_se`."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats import sandwich_covariance

from parity_tests.audit.calls.fits import WHITENED_ADVICE, CheckedFit, fit_whitened
from parity_tests.audit.calls.specification import (
    InvalidCallError,
    Output,
    Specification,
    UserCall,
    Workaround,
)
from parity_tests.audit.check.results.covariance import count_unlabelled_rows
from parity_tests.core.model import Array, InputError
from parity_tests.harness.quantities.comparators import COVARIANCE_MATRIX, RELATIVE
from reference_impl import LinearFit, inference

type Arguments = Mapping[str, Any]
type Options = dict[str, Any]  # fields of `Case`

KERNEL_NAMES = {
    sandwich_covariance.weights_bartlett: "bartlett",
    sandwich_covariance.weights_uniform: "uniform",
}
WEIGHTS_CAUSE = "The function is documented for OLS alone, and takes the unweighted residuals."
PANEL_CORRECTIONS = {False: "none", None: "none", "hac": "hac", "c": "cluster", "cluster": "cluster"}


def encode_labels(labels: object) -> Array:
    values = np.asarray(labels)
    if missing_count := count_unlabelled_rows(values):
        raise InvalidCallError(f"{missing_count} rows have no cluster label, and were taken as one cluster")
    return pd.factorize(values.ravel())[0]


def read_cluster_options(arguments: Arguments) -> Options:
    return {
        "cov_type": arguments.get("crv_type", "cluster"),
        "clusters": encode_labels(arguments["group"]),
        "correction": None if arguments["use_correction"] else "none",
    }


def read_two_way_options(arguments: Arguments) -> Options:
    group, group2 = arguments["group"], arguments["group2"]
    dimensions = np.asarray(group).T if group2 is None else (group, group2)
    return {
        "cov_type": "cluster",
        "clusters": np.column_stack([encode_labels(labels) for labels in dimensions]),
        "correction": None if arguments["use_correction"] else "none",
    }


def read_lag_options(arguments: Arguments) -> Options:
    if arguments["weights_func"] not in KERNEL_NAMES:
        raise InputError("only weights_bartlett and weights_uniform are covered")
    return {"maxlags": arguments["nlags"], "kernel": KERNEL_NAMES[arguments["weights_func"]]}


def read_hac_options(arguments: Arguments) -> Options:
    correction = "hac" if arguments["use_correction"] else "none"
    return {"cov_type": "HAC", "correction": correction, **read_lag_options(arguments)}


def read_panel_correction(arguments: Arguments) -> Options:
    if arguments["use_correction"] not in PANEL_CORRECTIONS or arguments["nlags"] is None:
        raise InputError(
            "it is covered with a number for nlags, and use_correction False, 'hac' or 'cluster'"
        )
    return {"correction": PANEL_CORRECTIONS[arguments["use_correction"]], **read_lag_options(arguments)}


def read_panel_options(arguments: Arguments) -> Options:
    starts, stops = np.transpose(list(arguments["groupidx"]))
    if starts[0] or (starts[1:] != stops[:-1]).any():
        raise InputError("groupidx is covered only as consecutive ranges of rows")
    units = np.repeat(np.arange(len(starts)), stops - starts)
    return {"cov_type": "hac-panel", "clusters": units, **read_panel_correction(arguments)}


def read_groupsum_options(arguments: Arguments) -> Options:
    time = np.array(arguments["time"])
    if time.dtype.kind not in "iu" or not np.array_equal(np.unique(time), np.arange(time.max() + 1)):
        raise InputError("time is covered only as consecutive integers from 0, as statsmodels documents")
    return {"cov_type": "hac-groupsum", "time": time, **read_panel_correction(arguments)}


OPTION_READERS: dict[str, Callable[[Arguments], Options]] = {
    "cov_hc0": lambda arguments: {"cov_type": "HC0"},
    "cov_hc1": lambda arguments: {"cov_type": "HC1"},
    "cov_hc2": lambda arguments: {"cov_type": "HC2"},
    "cov_hc3": lambda arguments: {"cov_type": "HC3"},
    "cov_white_simple": lambda arguments: {"cov_type": "HC1" if arguments["use_correction"] else "HC0"},
    "cov_cluster": read_cluster_options,
    "cov_cluster_2groups": read_two_way_options,
    "cov_hac_simple": read_hac_options,
    "cov_nw_panel": read_panel_options,
    "cov_nw_groupsum": read_groupsum_options,
}


def make_covariance_output(fit: CheckedFit) -> Output:
    return Output(
        "the covariance",
        np.asarray,
        lambda f: f.mask_if_perfect(f.cov),
        COVARIANCE_MATRIX,
        "lm.cov_sandwich",
        fit.case.names,
    )


def specify_sandwich(call: UserCall) -> Specification:
    results = call.arguments["results"]
    if isinstance(results, tuple):
        raise InputError("a tuple of scores and a Hessian is not covered")
    fit, options = call.load_fit(results), OPTION_READERS[call.name](call.arguments)
    if any(len(options.get(name, fit.case.y)) != len(fit.case.y) for name in ("clusters", "time")):
        raise InputError(f"its labels do not match the {len(fit.case.y)} rows of the fit")
    fit = fit.with_covariance(**options)
    output = make_covariance_output(fit)

    def make_one_way_output(dimension: int) -> Output:
        one_way = fit.with_covariance(**options | {"clusters": options["clusters"][:, dimension]})

        def compute_covariance(f: LinearFit) -> Array:
            return one_way.refit_variant(f, f.X).cov

        name = f"the one-way covariance {dimension + 1}"
        return output._replace(name=name, read=itemgetter(dimension + 1), formula=compute_covariance)

    outputs = [output]
    if call.name == "cov_cluster_2groups":
        outputs = [output._replace(read=itemgetter(0)), make_one_way_output(0), make_one_way_output(1)]
    function = getattr(sandwich_covariance, call.name)
    workaround = Workaround(
        WHITENED_ADVICE,
        lambda: function(**{**call.arguments, "results": fit_whitened(results)}),
        WEIGHTS_CAUSE,
    )
    return Specification(fit, outputs, [workaround] if fit.is_weighted else [])


def specify_hc_attribute(call: UserCall) -> Specification:
    cov_type = call.name.removeprefix("cov_").removesuffix("_se")
    fit = call.load_fit(call.arguments["self"]).with_covariance(cov_type=cov_type)
    if call.name.startswith("cov_"):
        return Specification(fit, [make_covariance_output(fit)._replace(quantity_id="lm.cov")])
    output = Output(
        "the standard error", np.asarray, lambda f: f.mask_if_perfect(f.se), RELATIVE, "lm.se", fit.case.names
    )
    return Specification(fit, [output])


def specify_se_cov(call: UserCall) -> Specification:
    covariance = np.asarray(call.arguments["cov"], float)
    if covariance.ndim != 2:
        raise InputError("cov is covered only as a matrix")
    fit = CheckedFit.from_arrays(np.ones((2, 1)), [0, 1])  # the formula does not read it
    output = Output(
        "the standard error", np.asarray, lambda f: inference.standard_errors(covariance), RELATIVE
    )
    return Specification(fit, [output])
