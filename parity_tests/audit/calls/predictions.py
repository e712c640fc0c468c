"""`predict`, `get_prediction` and the methods of its result."""

from copy import copy
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from parity_tests.audit.calls.combinations import Combinations
from parity_tests.audit.calls.fits import CheckedFit
from parity_tests.audit.calls.specification import Output, Reader, Specification, UserCall, Workaround
from parity_tests.core.model import Array, InputError
from parity_tests.harness.quantities.comparators import HALF_WIDTH, PREDICTION, RELATIVE
from reference_impl import LinearFit, inference, prediction


def get_rows(call: UserCall, fit: CheckedFit) -> Array:
    """Return the rows to predict. Evaluating the formula again would call the user's functions twice."""
    arguments = call.arguments
    if arguments.get("args") or arguments.get("kwargs") or arguments.get("pred_kwds"):
        raise InputError("further arguments for the model are not covered")
    fit.require_quantity("lm.fitted")
    rows = np.array(fit.case.X if arguments["exog"] is None else call.design, float)
    if rows.ndim != 2:
        raise InputError(f"exog of shape {rows.shape} is not covered")
    return rows


def make_mean_output(rows: Array, read: Reader) -> Output:
    return Output("the prediction", read, Combinations(rows).compute_estimate, PREDICTION, "lm.new_mean")


def make_mean_se_output(rows: Array, read: Reader) -> Output:
    return Output("the standard error", read, Combinations(rows).compute_se, RELATIVE, "lm.new_mean_se")


def specify_predict(call: UserCall) -> Specification:
    fit = call.load_fit(call.arguments["self"])
    return Specification(fit, [make_mean_output(get_rows(call, fit), np.asarray)])


def get_relative_variances(call: UserCall, fit: CheckedFit) -> Array | float:
    """Return the variance of a new response at each row, divided by σ²."""
    case, weights = fit.case, call.arguments["weights"]
    if weights is not None:
        return 1 / np.asarray(weights, float)
    if call.arguments["exog"] is not None:
        return 1
    if case.sigma is not None:
        return case.sigma if case.sigma.ndim == 1 else case.sigma.diagonal()
    return 1 if case.weights is None else 1 / case.weights


def specify_get_prediction(call: UserCall) -> Specification:
    results = call.arguments["self"]
    fit = call.load_fit(results)
    rows = get_rows(call, fit)
    return Specification(
        fit,
        [
            make_mean_output(rows, attrgetter("predicted_mean")),
            make_mean_se_output(rows, attrgetter("se_mean")),
        ],
        rows=rows,
        use_t=bool(results.use_t),
        relative_variances=get_relative_variances(call, fit),
    )


def specify_prediction_method(call: UserCall) -> Specification:
    """`conf_int`, `summary_frame` or `se_obs` of the result of `get_prediction`."""
    source, alpha = call.source, call.arguments.get("alpha", np.nan)
    assert source and source.rows is not None
    means = Combinations(source.rows, use_t=source.use_t)

    def compute_obs_se(f: LinearFit) -> Array:
        rows, factors = means.get_rows(f)
        variances = f.mask_if_perfect(f.sigma2) * source.relative_variances
        return factors * prediction.observation_se(rows, f.basis_cov, variances)

    def compute_obs_interval(f: LinearFit) -> Array:
        return inference.interval(means.compute_estimate(f), compute_obs_se(f), means.get_df(f), alpha)

    mean_interval = Output(
        "the confidence interval",
        np.asarray,
        partial(means.compute_interval, alpha=alpha),
        HALF_WIDTH,
        "lm.new_mean_ci",
    )
    obs_interval = Output(
        "the prediction interval", np.asarray, compute_obs_interval, HALF_WIDTH, "lm.new_obs_ci"
    )
    if call.name == "se_obs":
        outputs = [Output("the standard error", np.asarray, compute_obs_se, RELATIVE, "lm.new_obs_se")]
    elif call.name == "conf_int":
        outputs = [obs_interval if call.arguments["obs"] else mean_interval]
    else:
        outputs = [
            make_mean_output(source.rows, itemgetter("mean")),
            make_mean_se_output(source.rows, itemgetter("mean_se")),
            mean_interval._replace(read=itemgetter(["mean_ci_lower", "mean_ci_upper"])),
            obs_interval._replace(read=itemgetter(["obs_ci_lower", "obs_ci_upper"])),
        ]
    return Specification(source.fit, outputs, list_workarounds(call, source))


def list_workarounds(call: UserCall, source: Specification) -> list[Workaround]:
    f = source.fit.reference.fit

    def repeat_call(**attributes: object) -> Any:
        changed = copy(call.arguments["self"])
        vars(changed).update(attributes)
        member = getattr(changed, call.name)
        options = {name: value for name, value in call.arguments.items() if name != "self"}
        return member(**options) if callable(member) else member

    return [
        Workaround(
            f"Set dist_args = ({f.df_f:g},) on the result of get_prediction before this call.",
            partial(repeat_call, dist_args=(f.df_f,)),
        ),
        Workaround(
            "Set var_resid on the prediction to results.scale times each row's variance in sigma.",
            lambda: repeat_call(var_resid=call.arguments["self"].var_resid * source.relative_variances),
            "get_prediction ignores sigma, and gives every row the error variance of the whitened model.",
        ),
    ]
