"""Reads the random terms of a MixedLM fit."""

from typing import Any

import numpy as np

from parity_tests.audit.check.results import exclusions
from parity_tests.audit.check.results.case_builder import CaseBuilder
from parity_tests.core.model import Array, InputError, RandomTerm

MAX_OVERLAPPING_EFFECTS = 50  # effects of one group that overlap in its rows and share a variance


def read_random_terms(results: Any, builder: CaseBuilder) -> None:
    model = results.model
    if not hasattr(results, "freepat"):
        raise InputError("lmparity does not cover fit_regularized")
    rows = [np.array(model.row_indices[label]) for label in model.group_labels]
    groups = _restore_row_order(rows, [np.full(len(indices), g) for g, indices in enumerate(rows)])
    random, ratios = [], []
    if model.k_re:
        names = tuple(map(str, model.data.exog_re_names[: model.k_re]))
        random.append(RandomTerm("groups", groups, np.asarray(model.exog_re, float), names))
        ratios.append(np.asarray(results.cov_re, float) / results.scale)
    overlapping = []
    for name, matrices, variance in zip(model.exog_vc.names, model.exog_vc.mats, results.vcomp, strict=True):
        random.append(term := _read_component(str(name), matrices, rows, groups))
        ratios.append(np.eye(len(term.names)) * variance / results.scale)
        if len(term.names) > 1:
            overlapping.append(term.name)

    if min(term.groups.max() for term in random) > groups.max():
        builder.exclude_quantities(
            ["lmm.group_sizes"],
            "The groups themselves have no random effect, so their sizes were not checked.",
        )

    free = results.freepat
    has_fixed = free is not None and not free.get_packed(use_sqrt=False, has_fe=True).all()
    is_penalised = results.cov_pen is not None or model.fe_pen is not None
    if has_fixed and not (overlapping or is_penalised) and _fixes_only_covariances(results):
        first = random.pop(0)
        random[:0] = [RandomTerm("groups", groups, first.Z[:, [j]], (n,)) for j, n in enumerate(first.names)]
        builder.exclude_quantities(
            (*exclusions.DEPENDS_ON_TERM_LAYOUT, *exclusions.MIXED_INFORMATION_CRITERIA),
            "With free=, the random effects are uncorrelated. The variances' rows of the summary, the "
            "predicted effects, AIC and BIC were not checked.",
        )
    elif has_fixed or overlapping or is_penalised:
        excluded_ids = [*exclusions.DEPENDS_ON_TERM_LAYOUT, *exclusions.DEPENDS_ON_FREE_PARAMETERS]
        if is_penalised:
            reason = "a penalty"
            excluded_ids.append("lmm.loglik")
        else:
            reason = "free=" if has_fixed else f"effects that overlap in {overlapping[0]!r}"
        builder.fixed_ratios = tuple(ratios)
        builder.exclude_quantities(
            excluded_ids,
            f"With {reason}, the fit was checked at its own variances. Whether those are optimal, the "
            "standard errors and tests in its summary, and the predicted effects were not checked.",
        )
    builder.fields |= {"random": tuple(random), "reml": bool(results.reml)}


def _fixes_only_covariances(results: Any) -> bool:
    """Whether `free` fixes the covariances at zero and nothing else, as lme4's (x || g) does."""
    free, off_diagonal = results.freepat, np.tril_indices(results.k_re, -1)
    covariance_entries = np.append(
        np.asarray(free.cov_re)[off_diagonal], np.asarray(results.cov_re)[off_diagonal]
    )
    others = np.concatenate([free.fe_params, np.diagonal(free.cov_re), free.vcomp])
    return bool(others.all() and not covariance_entries.any())


def _read_component(name: str, matrices: list[Any], rows: list[Array], groups: Array) -> RandomTerm:
    """Read a variance component: a matrix per group, with a column per effect and one shared variance."""
    blocks = [np.asarray(M.toarray() if hasattr(M, "toarray") else M, float) for M in matrices]
    blocks = [M[:, M.any(axis=0)] if M.any() else np.zeros((len(M), 1)) for M in blocks]
    if any((np.count_nonzero(M, axis=1) > 1).any() for M in blocks):
        k = max(M.shape[1] for M in blocks)
        if k > MAX_OVERLAPPING_EFFECTS:
            raise InputError(
                f"the variance component {name!r} has {k} effects that overlap; "
                f"the limit is {MAX_OVERLAPPING_EFFECTS}"
            )
        Z = _restore_row_order(rows, [np.pad(M, [(0, 0), (0, k - M.shape[1])]) for M in blocks])
        return RandomTerm(name, groups, Z, tuple(f"effect {j + 1}" for j in range(k)))
    # Each row has at most one effect. A row of zeros may go with any.
    starts = np.cumsum([0, *(M.shape[1] for M in blocks)])
    codes = _restore_row_order(
        rows, [start + np.abs(M).argmax(axis=1) for start, M in zip(starts, blocks, strict=False)]
    )
    return RandomTerm(
        name, codes, _restore_row_order(rows, [M.sum(axis=1) for M in blocks])[:, None], ("effect",)
    )


def _restore_row_order(rows: list[Array], values: list[Array]) -> Array:
    return np.concatenate(values)[np.argsort(np.concatenate(rows))]
