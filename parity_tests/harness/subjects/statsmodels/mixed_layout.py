"""Rearranging MixedLM's results, from its order of terms and groups into the case's. No value is changed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parity_tests.core.model import Array, Case
from parity_tests.harness.subjects.statsmodels.mixed_fit import get_term_order
from parity_tests.harness.subjects.statsmodels.session import Session


def _restore_term_order(case: Case, parts: Sequence[Array]) -> list[Array]:
    return [parts[i] for i in np.argsort(get_term_order(case)).tolist()]


def split_covariances(session: Session, values: Array) -> list[Array]:
    """Split `cov_re` and `vcomp`, flattened and joined, into each term's G.

    Uncorrelated effects are one term each, and the effects of a variance component share one variance.
    """
    case, k_re = session.case, session.fit.k_re
    cov_re, vcomp = values[: k_re**2].reshape(k_re, k_re), values[k_re**2 :]
    sizes = [len(case.random[t].names) for t in get_term_order(case)]
    term_count = len(sizes) - len(vcomp)  # in cov_re
    blocks = [cov_re] if term_count == 1 else [cov_re[j : j + 1, j : j + 1] for j in range(term_count)]
    components = [variance * np.eye(k) for variance, k in zip(vcomp, sizes[term_count:], strict=True)]
    return _restore_term_order(case, blocks + components)


def split_by_term(session: Session, values: ArrayLike) -> list[Array]:
    """Split `values`, which has one entry per variance parameter."""
    model = session.fit.model
    sizes = [1] * model.k_vc
    if model.k_re:
        sizes.insert(0, model.k_re2)
    return _restore_term_order(session.case, np.split(np.asarray(values), np.cumsum(sizes)[:-1]))


def reorder_hessian(session: Session, H: Array) -> Array:
    fixed_indices, variance_indices = np.split(np.arange(len(H)), [session.fit.model.k_fe])
    order = np.concatenate([fixed_indices, *split_by_term(session, variance_indices)])
    return H[np.ix_(order, order)]


def _find_nonzero_columns(matrix: Any) -> Array:
    """Return the indices of the columns that are not all zero, or [0] if there are none."""
    indices = np.flatnonzero(abs(matrix).sum(axis=0))
    return indices if len(indices) else np.zeros(1, int)


def split_group_values(session: Session, values_by_label: Mapping[Any, ArrayLike]) -> list[Array]:
    """Split by term the vectors or matrices that MixedLM gives for each of its outermost groups."""
    case, model = session.case, session.fit.model
    terms = [case.random[t] for t in get_term_order(case)]
    labels = terms[0].labelled if model.k_re and terms[0].labels is not None else model.groups
    parts: list[dict[int, Array]] = [{} for _ in terms]
    group_indices = {label: g for g, label in enumerate(model.group_labels)}
    for label, rows in pd.Series(labels).groupby(np.asarray(labels)).indices.items():
        values, start = np.asarray(values_by_label[label]), 0
        matrices = [component[group_indices[label]] for component in model.exog_vc.mats]
        if model.k_re:
            matrices.insert(0, None)
        for term, matrix, part in zip(terms, matrices, parts, strict=True):
            codes, k = np.unique(term.groups[rows]), term.Z.shape[1]
            level_count = len(codes) if matrix is None else matrix.shape[1]
            # A categorical has a column for each level in every group, even where the level does not occur.
            levels = np.arange(level_count) if level_count == len(codes) else _find_nonzero_columns(matrix)
            for code, level in zip(codes, levels, strict=True):
                part[code] = values[(slice(start + level * k, start + (level + 1) * k),) * values.ndim]
            start += level_count * k
    return _restore_term_order(case, [np.array([part[code] for code in sorted(part)]) for part in parts])
