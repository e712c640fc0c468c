"""Metamorphic tests: transformations of a case on which a subject must be correct too."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parity_tests.core.model import Array, Case
from reference_impl.covariances import TYPES


class Transformation(NamedTuple):
    description: str  # completes the sentence "it is wrong when ..."
    apply: Callable[[Case, Generator], Case | None]  # returns None if it does not apply to the case


def permute_rows(case: Case, rng: Generator) -> Case | None:
    is_correlated = case.sigma is not None and case.sigma.ndim == 2
    if TYPES[case.cov_type].serial or is_correlated:  # the row order is then part of the model
        return None
    return case.with_rows(rng.permutation(len(case.y)))


def change_units(case: Case, rng: Generator) -> Case | None:
    """Scale y and the non-constant columns of X by powers of two, which is exact in floating point."""
    if case.X.dtype.kind != "f" or case.y.dtype.kind != "f":
        return None
    y_factor = 2.0 ** int(rng.choice([-20, -7, 7, 20]))
    scaled = replace(
        case.as_arrays(),
        y=case.y * y_factor,
        q=None if case.q is None else case.q * y_factor,
        scale=case.scale and case.scale * y_factor**2,
        trial_coef=None,
    )
    if case.random:
        return scaled
    column_factors = np.where(np.ptp(case.X, axis=0) > 0, 2.0 ** rng.integers(-4, 5, len(case.names)), 1)
    return scaled.with_columns(lambda rows: rows * column_factors.astype(rows.dtype))


def relabel_groups(case: Case, rng: Generator) -> Case | None:
    if case.random:
        random = [
            replace(term, groups=rng.permutation(term.groups.max() + 1)[term.groups]) for term in case.random
        ]
        return replace(case.as_arrays(), random=tuple(random))
    if case.clusters is None:
        return None
    labels, codes = np.unique(case.clusters, return_inverse=True)
    new_labels = rng.choice(1_000_000, len(labels), replace=False)
    return replace(case.as_arrays(), clusters=new_labels[codes.reshape(case.clusters.shape)])


def repeat_rows(case: Case, rng: Generator) -> Case | None:
    if case.weights is None or (case.weights % 1).any():
        return None
    rows = np.repeat(np.arange(len(case.y)), case.weights.astype(int))
    return replace(case.with_rows(rows), weights=None)


def perturb_last_bits(case: Case, rng: Generator) -> Case:
    """Simulate another processor's rounding: change each number by at most 1 ulp, and permute the rows."""

    def perturb(values: Array) -> Array:
        if values.dtype != float:
            return values
        return values + np.spacing(values) * rng.integers(-1, 2, values.shape)

    is_indicator = np.isin(case.X, (0, 1))
    X = np.where(is_indicator, case.X, perturb(case.X)).astype(case.X.dtype)
    perturbed = replace(case, X=X, y=perturb(case.y))
    return perturbed if case.maxlags else perturbed.with_rows(rng.permutation(len(case.y)))


TRANSFORMATIONS = {
    "order": Transformation("the rows are put in another order", permute_rows),
    "units": Transformation("the data are given in other units", change_units),
    "labels": Transformation("the groups are given other labels", relabel_groups),
    "repeats": Transformation("integer weights are replaced by repeated rows", repeat_rows),
}
