"""Injects one realistic regression at a time into statsmodels, and checks that the default run fails.

    python benchmarks/regressions.py [NAME ...]

A regression counts as caught only if a quantity that it should break fails. `power.py` runs these too.
"""

import multiprocessing
import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module

import numpy as np
import pandas as pd

from parity_tests.harness.run.plan import plan_cases
from parity_tests.harness.run.runner import Run
from parity_tests.harness.subjects import load_subject

REGRESSIONS: dict[str, tuple[str, Callable[[], None]]] = {}
LINEAR, MIXED = "statsmodels.regression.linear_model", "statsmodels.regression.mixed_linear_model"
SANDWICH = "statsmodels.stats.sandwich_covariance"


def register_patch(name: str, affected_ids: str, target: str, wrapper: Callable) -> None:
    """Register a regression that replaces `target` (module:path) by `wrapper(original, *args, **options)`."""

    def inject() -> None:
        module, path = target.split(":")
        *owners, attribute = path.split(".")
        owner = import_module(module)
        for part in owners:
            owner = getattr(owner, part)
        original = getattr(owner, attribute)
        setattr(
            owner, attribute, wraps(original)(lambda *args, **options: wrapper(original, *args, **options))
        )

    REGRESSIONS[name] = affected_ids, inject


def register_defaults(name: str, affected_ids: str, target: str, **defaults: object) -> None:
    """Register a regression that changes the default arguments of `target`."""
    register_patch(
        name, affected_ids, target, lambda original, *args, **options: original(*args, **defaults | options)
    )


def register_model_change(name: str, affected_ids: str, when: Callable, get_changes: Callable) -> None:
    """Register a regression that changes a linear model's attributes just before it is fitted."""

    def fit(original, model, *args, **options):
        if when(model):
            vars(model).update(get_changes(model))
        return original(model, *args, **options)

    register_patch(name, affected_ids, f"{LINEAR}:RegressionModel.fit", fit)


def register_misprint(name: str, affected_ids: str, target: str, table: int, row: int, column: int) -> None:
    """Register a regression that makes one number of a summary 1% too large."""

    def make_summary(original, *args, **options):
        result = original(*args, **options)
        cells = result.tables[table]
        if isinstance(cells, pd.DataFrame):
            cells.iloc[row, column] = f"{float(cells.iloc[row, column] or 'nan') * 1.01:.3f}"
        else:
            cells[row][column].data = f"{float(cells[row][column].data) * 1.01:.3f}"
        return result

    register_patch(name, affected_ids, target, make_summary)


def raise_not_implemented(original, *args, **options):
    raise NotImplementedError


def register_mixed_options(name: str, when: Callable, options: Callable) -> None:
    def fit(original, model, *args, **given):
        return original(model, *args, **(options(model) if when(model) else {}) | given)

    register_patch(name, "lmm.optimum", f"{MIXED}:MixedLM.fit", fit)


def make_start_options(ratio: float, model) -> dict:
    parameters = import_module(MIXED).MixedLMParams
    start = parameters.from_components(
        np.zeros(model.k_fe), ratio * np.eye(model.k_re), vcomp=np.full(model.k_vc, ratio)
    )
    return {"start_params": start}


def wrap_group_change(wrapper: Callable) -> Callable:
    return lambda original, model, y, X, groups, *args, **options: original(
        model, y, X, wrapper(np.asarray(groups)), *args, **options
    )


def get_row_order(model) -> np.ndarray:
    return np.argsort(model.data.orig_endog.index.to_numpy(), kind="stable")


def has_index_type(kind: type, model) -> bool:
    return type(getattr(model.data.orig_endog, "index", None)) is kind


def count_dropped_rows(model) -> int:
    return len(getattr(model.data, "missing_row_idx", ()))


# A known defect grows.
register_defaults("cut-off at 1e-7", "lm.coef", f"{LINEAR}:pinv_extended", rcond=1e-7)
register_defaults("cut-off at 1e-11", "lm.coef", f"{LINEAR}:pinv_extended", rcond=1e-11)
register_defaults("no cut-off", "lm.sse,lm.fitted", f"{LINEAR}:pinv_extended", rcond=0)
register_patch(
    "Wald tests cut off at 1e-9",
    "lm.f,lm.wald,lm.terms_stat",
    "numpy:linalg.pinv",
    lambda original, A: original(A, 1e-9),
)
register_mixed_options(
    "slopes start far away", lambda m: m.k_re > 1 and not m.k_vc, partial(make_start_options, 1e10)
)
register_mixed_options("components start at zero", lambda m: m.k_vc, partial(make_start_options, 1e-9))
register_mixed_options("a loose stopping rule", lambda m: True, lambda m: {"gtol": 1e-2})
register_mixed_options("three iterations", lambda m: True, lambda m: {"maxiter": 3})

# Less is computed.
register_patch("no GLS", "lm.coef", f"{LINEAR}:GLS.whiten", raise_not_implemented)
register_patch("no mixed models", "lmm.optimum", f"{MIXED}:MixedLM.fit", raise_not_implemented)
register_patch(
    "no predictions", "lm.mean_se", f"{LINEAR}:RegressionResults.get_prediction", raise_not_implemented
)

# Defaults, and the calls that people write.
register_defaults(
    "the normal distribution by default", "lm.pvalue", f"{LINEAR}:RegressionModel.fit", use_t=False
)
register_defaults("t by default after HC3", "lm.pvalue", f"{LINEAR}:RegressionModel.fit", use_t=True)
register_defaults("90% limits by default", "lm.ci", f"{LINEAR}:RegressionResults.conf_int", alpha=0.1)
register_defaults("ML by default", "lmm.loglik", f"{MIXED}:MixedLM.fit", reml=False)
register_patch(
    "predict is off",
    "lm.new_mean",
    f"{LINEAR}:RegressionResults.predict",
    lambda original, *a, **k: original(*a, **k) + 1,
)
register_patch(
    "mixed predict is off",
    "lmm.new_mean",
    f"{MIXED}:MixedLM.predict",
    lambda original, m, b, exog=None: original(m, b, exog) + (exog is not None),
)
register_patch(
    "re_formula is ignored",
    "lmm.optimum",
    "statsmodels.formula.api:mixedlm",
    lambda original, *a, re_formula=None, **k: original(*a, **k),
)
register_patch(
    "vc_formula is ignored",
    "lmm.optimum",
    "statsmodels.formula.api:mixedlm",
    lambda original, *a, vc_formula=None, **k: original(*a, **k),
)
register_patch(
    "smf.wls drops its weights",
    "lm.coef",
    "statsmodels.formula.api:wls",
    lambda original, *a, weights, **k: original(*a, **k),
)

# What is printed.
register_misprint("printed AIC", "lm.aic", f"{LINEAR}:RegressionResults.summary", 0, 5, 3)
register_misprint("printed upper limit", "lm.ci", f"{LINEAR}:RegressionResults.summary", 1, 1, 6)
register_misprint("printed Durbin-Watson", "lm.durbin_watson", f"{LINEAR}:RegressionResults.summary", 2, 0, 3)
register_misprint("printed mixed limit", "lmm.ci", f"{MIXED}:MixedLMResults.summary", 1, 0, 5)
register_misprint("printed variance", "lmm.variances", f"{MIXED}:MixedLMResults.summary", 1, -1, 0)

# Input formats.
register_model_change(
    "sorted by a shuffled index",
    "lm.coef",
    partial(has_index_type, pd.Index),
    lambda m: {"wendog": m.wendog[get_row_order(m)]},
)
register_model_change(
    "sorted by date",
    "lm.coef",
    partial(has_index_type, pd.DatetimeIndex),
    lambda m: {"wendog": m.wendog[get_row_order(m)]},
)
register_model_change(
    "dropped rows count",
    "lm.df_resid",
    count_dropped_rows,
    lambda m: {"nobs": m.nobs + count_dropped_rows(m)},
)
register_model_change(
    "weights shift after a dropped row",
    "lm.coef",
    lambda m: count_dropped_rows(m) and type(m).__name__ == "WLS",
    lambda m: {"wendog": np.roll(m.weights, 1) ** 0.5 * m.endog},
)
register_model_change(
    "float32 is truncated",
    "lm.coef",
    lambda m: m.wexog.dtype == np.float32,
    lambda m: {"wexog": np.trunc(m.wexog)},
)
register_model_change(
    "booleans are inverted", "lm.coef", lambda m: m.wendog.dtype == bool, lambda m: {"wendog": ~m.wendog}
)
register_model_change(
    "memory is read by rows",
    "lm.coef",
    lambda m: isinstance(m.data.orig_exog, np.ndarray) and not m.exog.flags.c_contiguous,
    lambda m: {"wexog": m.wexog.ravel("F").reshape(m.wexog.shape)},
)
register_patch(
    "labels are truncated",
    "lmm.optimum",
    f"{MIXED}:MixedLM.__init__",
    wrap_group_change(lambda g: g.astype("U8") if g.dtype.kind in "OU" else g),
)

# Large inputs.
register_model_change(
    "many columns", "lm.df_resid", lambda m: m.wexog.shape[1] > 50, lambda m: {"_df_resid": m.nobs}
)
register_model_change(
    "many rows", "lm.coef", lambda m: m.nobs > 2**14, lambda m: {"wendog": m.wendog.astype(np.float32)}
)
register_patch(
    "many clusters",
    "lm.se",
    f"{SANDWICH}:cov_cluster",
    lambda original, fit, g, *a, **k: original(fit, np.unique(g, return_inverse=True)[1] % 512, *a, **k),
)
register_patch(
    "many lags",
    "lm.se",
    f"{SANDWICH}:weights_bartlett",
    lambda original, lags: original(lags) * (np.arange(lags + 1) <= 24),
)
register_patch(
    "many groups",
    "lmm.optimum,lmm.loglik",
    f"{MIXED}:MixedLM.__init__",
    wrap_group_change(lambda g: np.unique(g, return_inverse=True)[1] % 256 if len(set(g)) > 256 else g),
)


def find_first_failure(name: str) -> str:
    """Return the first case on which a quantity that the regression should break fails."""
    subject, (affected_ids, inject) = load_subject("statsmodels"), REGRESSIONS[name]
    inject()
    for case in plan_cases(subject, only=affected_ids):
        if failed := [
            outcome for outcome in Run(subject, affected_ids).add([case]).outcomes if outcome.failed
        ]:
            return f"{failed[0].quantity} on {case}"
    return ""


def main(*names: str) -> None:
    caught = 0
    for name in names or REGRESSIONS:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            failure = pool.apply(find_first_failure, [name])
        caught += bool(failure)
        print(f"{name}: {failure or 'SURVIVED'}"[:150], flush=True)
    print(f"Of {len(names or REGRESSIONS)} regressions, {caught} were caught.")


if __name__ == "__main__":
    main(*sys.argv[1:])
