"""What `fit_linear` and `fit_mixed` add to the formulas: read-only arrays, and properties' preconditions.

There is no statistics here. `LinearFit` and `MixedFit` evaluate any formula that they are asked for.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np


class Precondition[F](NamedTuple):
    """A condition on a fit of type F, without which the formulas of `properties` do not hold."""

    description: str  # completes the sentence "<property> requires ..."
    predicate: Callable[[F], object]
    properties: tuple[Any, ...]  # cached properties of F


def index_preconditions[F](*preconditions: Precondition[F]) -> dict[str, list[Precondition[F]]]:
    """Return the preconditions of each property, by its name."""
    index: dict[str, list[Precondition[F]]] = {}
    for precondition in preconditions:
        for guarded_property in precondition.properties:
            index.setdefault(guarded_property.attrname, []).append(precondition)
    return index


def make_read_only(value: Any) -> Any:
    """Return `value` with a read-only view in place of each array, and a copy in place of each list."""
    if isinstance(value, np.ndarray):
        view = value.view()
        view.flags.writeable = False
        return view
    if isinstance(value, list):
        return [make_read_only(item) for item in value]
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(make_read_only, value))
    return value


class Guarded:
    """A mixin for a fit. Each attribute is checked against its preconditions, and is returned read-only.

    A fit caches its properties and computes later ones from them, so a write to one would corrupt the others.
    """

    preconditions: ClassVar[Mapping[str, list[Precondition[Any]]]]

    def __getattribute__(self, name: str) -> Any:
        for precondition in type(self).preconditions.get(name, ()):
            if not precondition.predicate(self):
                raise ValueError(f"{name} requires {precondition.description}")
        return make_read_only(super().__getattribute__(name))
