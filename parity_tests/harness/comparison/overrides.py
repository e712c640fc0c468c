"""Fits of `reference_impl` in which some properties have another formula. Dependent properties follow them.

Mutants, known defects and conventions are all written as overrides. A property is named by the descriptor
itself, as in `{LinearFit.mse: lambda fit: fit.sse / fit.n}`, so a misspelt name fails on import.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache, cached_property
from typing import Any

from parity_tests.harness.comparison.overridable import OVERRIDABLE
from parity_tests.harness.quantities.case_fit import CaseFit
from reference_impl import LinearFit, MixedFit

type Property = Callable[[Any], Any]  # mypy types a cached property, read from its class, as its function
type Overrides[F] = Mapping[Property, Callable[[F], object]]


def get_property_name(descriptor: object) -> str:
    if not isinstance(descriptor, cached_property):
        raise TypeError(f"{descriptor!r} is not a cached property of a fit")
    return str(descriptor.attrname)


def get_property[F: (LinearFit, MixedFit), T](fit: F, descriptor: Callable[[F], T]) -> T:
    """Return the property as `fit` computes it, which may be by an override."""
    return getattr(fit, get_property_name(descriptor))


def compute_original[F: (LinearFit, MixedFit), T](fit: F, descriptor: Callable[[F], T]) -> T:
    """Return the property by its own formula, for an override to build on."""
    return getattr(get_fit_class(fit), get_property_name(descriptor)).func(fit)


def find_computed_properties(fit: LinearFit | MixedFit) -> set[Property]:
    """Return the overridable properties that `fit` has computed so far."""
    return {
        descriptor
        for descriptor in OVERRIDABLE[get_fit_class(fit)]
        if get_property_name(descriptor) in vars(fit)
    }


def get_fit_class(fit: LinearFit | MixedFit) -> type:
    return CaseFit if isinstance(fit, LinearFit) else MixedFit


def get_arguments(fit: LinearFit | MixedFit) -> dict[str, object]:
    return {field.name: getattr(fit, field.name) for field in fields(fit)}


def refit[F: (LinearFit, MixedFit)](fit: F, **changes: object) -> F:
    """Return a fit to the same data with no override, and with the arguments in `changes`."""
    return get_fit_class(fit)(**get_arguments(fit) | changes)


def apply_overrides[F: (LinearFit, MixedFit)](fit: F, overrides: Overrides[F]) -> F:
    """Return a copy of `fit` that computes the properties in `overrides` by the formulas given there."""
    fit_class = get_fit_class(fit)
    for descriptor in overrides:
        if descriptor not in OVERRIDABLE[fit_class]:
            name = f"{fit_class.__name__}.{get_property_name(descriptor)}"
            raise TypeError(f"{name} is not declared in overridable.py, so it cannot be overridden")
    overridden = _make_overridable_class(fit_class)(**get_arguments(fit))
    vars(overridden)["_overrides"] = overrides
    return overridden


@cache
def _make_overridable_class(fit_class: type) -> type:
    def make_dispatcher(descriptor: Property) -> cached_property:
        def compute(fit: Any) -> object:
            formula = fit._overrides.get(descriptor)
            return formula(fit) if formula else compute_original(fit, descriptor)

        return cached_property(compute)

    members = {
        get_property_name(descriptor): make_dispatcher(descriptor) for descriptor in OVERRIDABLE[fit_class]
    }
    return type(f"Overridden{fit_class.__name__}", (fit_class,), members)
