"""Which statsmodels models and results objects are supported."""

from inspect import getattr_static
from typing import TYPE_CHECKING

import numpy as np

from parity_tests.core.model import InputError

if TYPE_CHECKING:
    from statsmodels.base.model import Model, Results

MODEL_KINDS = ("OLS", "WLS", "GLS", "GLSAR", "MixedLM")
# A subclass may override these: they only prepare the data, which are read back from the model.
CONSTRUCTORS = ("from_formula",)


def get_base_class(model: object) -> type | None:
    """Return the nearest supported statsmodels class that `model` is an instance of."""
    for cls in type(model).__mro__:
        if cls.__name__ in MODEL_KINDS and cls.__module__.startswith("statsmodels."):
            return cls
    return None


def require_supported_kind(results: Results) -> str:
    """Return the entry of MODEL_KINDS that `results` is checked as. Raise InputError if there is none."""
    model = getattr(results, "model", None)
    base_class = get_base_class(model)
    if model is None or base_class is None:
        raise InputError(
            "expected a table and a formula, or the results of fit() on an OLS, WLS, GLS or MixedLM; "
            f"got {type(results if model is None else model).__name__}"
        )
    if overrides := find_overrides(model, base_class):
        raise InputError(
            f"lmparity does not cover {type(model).__name__}, which overrides "
            f"{', '.join(overrides)} of {base_class.__name__}"
        )
    if not hasattr(results, "cov_params") or getattr(results, "regularized", False):
        raise InputError("lmparity does not cover fit_regularized")
    if model.exog is None or np.ndim(model.endog) != 1:
        raise InputError("the model must still hold its data, with one response")
    return base_class.__name__


def find_overrides(model: Model, base_class: type) -> list[str]:
    """Return the methods and properties of `base_class` that the class of `model` replaces."""
    return [
        name
        for name in dir(base_class)
        if not name.startswith("__") and name not in CONSTRUCTORS
        if getattr_static(type(model), name) is not getattr_static(base_class, name)
    ]


def require_unchanged_whitening(results: Results, kind: str) -> None:
    """Raise InputError if the linear model of `results` no longer has the whitening that it was fitted with.

    statsmodels computes residuals and standard errors lazily from the model, and keeps no earlier copy.
    """
    model = results.model
    fitted, current = results._wexog_singular_values, getattr(model, "wexog_singular_values", None)
    is_changed = kind == "GLSAR" and not np.array_equal(model.whiten(model.exog), model.wexog)
    if fitted is not None and current is not None:
        is_changed |= not np.allclose(fitted, current, rtol=0, atol=1e3 * np.spacing(fitted.max()))
    if is_changed:
        changed = "a different rho" if kind == "GLSAR" else "other weights or data"
        raise InputError(
            f"lmparity does not cover results whose model has since been given {changed}, as by a "
            "later fit; check them before the model changes"
        )
