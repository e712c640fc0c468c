"""What the entries of a quantity are. `Quantity.axes` has a letter for what each of its axes runs over."""

from collections.abc import Callable

import numpy as np

from parity_tests.core.model import Array, Case
from reference_impl import LinearFit, MixedFit

NAMES: dict[str, Callable[[Case, int], str]] = {
    "p": lambda case, i: case.names[i],
    "v": lambda case, i: case.names[find_varying_columns(case)[i]],
    "t": lambda case, i: case.terms[i].name,
    "T": lambda case, i: [term.name for term in case.terms if term.variables][i],  # but the intercept
    "n": lambda case, i: f"row {i + 1}",
    "u": lambda case, i: f"row {i + 1}",  # compared only if its weight is not zero
    "i": lambda case, i: ("lower", "upper")[i],
    "g": lambda case, i: [name for name, _ in list_variance_labels(case)][i],
    "s": lambda case, i: [name for name, lower in list_variance_labels(case) if lower][i],
    "m": lambda case, i: ("groups", "smallest", "largest", "mean")[i],
    ".": lambda case, i: str(i + 1),
}


def format_label(case: Case, axes: str, index: tuple[int, ...]) -> str:
    """Return the name of one entry."""
    return ", ".join(NAMES[axis](case, i) for axis, i in zip(axes, index, strict=True))


def find_varying_columns(case: Case) -> Array:
    return np.flatnonzero(np.ptp(case.X.astype(float), axis=0))


def list_variance_labels(case: Case) -> list[tuple[str, bool]]:
    """Return the name of each entry of each term's G, and whether it is in the lower triangle."""
    return [
        (f"{a if i == j else f'{a} × {b}'} | {term.name}", j <= i)
        for term in case.random
        for i, a in enumerate(term.names)
        for j, b in enumerate(term.names)
    ]


def get_determined_mask(fit: LinearFit | MixedFit, axis: str) -> Array:
    """Return the entries that the data determine, along an axis of coefficients or rows."""
    if axis == "p":
        return fit.columns.estimable_coefs
    if isinstance(fit, MixedFit):
        return np.full(fit.n, True)
    return fit.used if axis == "u" or fit.used.all() else fit.used | fit.columns.estimable(fit.X)
