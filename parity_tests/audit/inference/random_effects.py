"""The variance components and the predicted random effects, with their labels."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parity_tests.audit.check import Origin
from parity_tests.core.model import Array, Case, InputError, RandomTerm
from parity_tests.inputs.cells import format_label
from parity_tests.inputs.formula import parse_model
from parity_tests.inputs.variables import Variables
from reference_impl import LinearFit, MixedFit, inference

if TYPE_CHECKING:
    from statsmodels.base.model import Model


def tabulate_variances(case: Case, fit: LinearFit | MixedFit) -> pd.DataFrame:
    """Return a row for each effect, as lme4's VarCorr prints it, and a last row for the residuals."""
    labels, rows = [], []
    for term, G in zip(case.random, fit.Gs if isinstance(fit, MixedFit) else [], strict=True):
        correlations = inference.correlations(G)
        for i, name in enumerate(term.names):
            labels.append((term.name, name))
            earlier = {f"corr({other})": correlations[i, j] for j, other in enumerate(term.names[:i])}
            rows.append({"variance": G[i, i], **earlier})
    index = pd.MultiIndex.from_tuples([*labels, ("Residual", "")], names=["group", "effect"])
    table = pd.DataFrame([*rows, {"variance": fit.sigma2}], index)
    table.insert(1, "sd", np.sqrt(table["variance"]))
    return table


def tabulate_effects(case: Case, origin: Origin, fit: LinearFit | MixedFit) -> pd.DataFrame:
    """Return a row for each effect of each level of each grouping factor."""
    if not isinstance(fit, MixedFit):
        raise InputError("get_random_effects() is for mixed models; this one has no random terms")
    if origin.model is None:
        assert origin.table is not None and case.formula is not None
        levels = _label_table_groups(case, origin.table, case.formula)
    else:
        levels = _label_model_groups(case, origin.model)
    labels = [
        (term.name, level, name)
        for term, term_levels in zip(case.random, levels, strict=True)
        for level in term_levels
        for name in term.names
    ]
    table = pd.DataFrame(
        {"estimate": fit.blups, "sd": np.nan},
        pd.MultiIndex.from_tuples(labels, names=["group", "level", "effect"]),
    )
    if fit.fast_model.small:
        variances = np.concatenate([C.diagonal(axis1=1, axis2=2).ravel() for C in fit.effect_covs])
        table["sd"] = np.sqrt(np.maximum(variances, 0))
    return table


def _find_group_rows(term: RandomTerm) -> Array:
    """Return a row of each group: one on which its effect acts, if there is any."""
    order = np.argsort(~term.Z.any(axis=1), kind="stable")
    return order[np.unique(term.groups[order], return_index=True)[1]]


def _label_table_groups(case: Case, table: pd.DataFrame, formula: str) -> list[list[str]]:
    model = parse_model(table, formula)
    data, labels = Variables(table, model.column_names), []
    for term, (group, _) in zip(case.random, model.random, strict=True):
        factors = [data.evaluate_factor(node) for node in group]
        labels.append([":".join(f.levels[f.codes[row]] for f in factors) for row in _find_group_rows(term)])
    return labels


def _label_model_groups(case: Case, model: Model) -> list[list[str]]:
    """MixedLM's terms are those of `exog_re`, and then a term for each variance component."""
    group_labels = list(map(format_label, model.group_labels))
    group_indices, row_indices = np.zeros((2, len(case.y)), int)
    for index, label in enumerate(model.group_labels):
        rows = model.row_indices[label]
        group_indices[rows], row_indices[rows] = index, np.arange(len(rows))

    def label_component(component: int, row: int) -> str:
        group = group_indices[row]
        column = abs(model.exog_vc.mats[component][group][[row_indices[row]]]).argmax()
        names = model.exog_vc.colnames[component][group]
        levels = re.findall(r"\[(?:T\.)?(.*?)\](?=:|$)", str(names[column]))
        if not levels and len(names) > 1:
            levels = [str(names[column])]
        return ":".join([group_labels[group], *levels] if model.n_groups > 1 or not levels else levels)

    first_component = len(case.random) - model.k_vc
    return [
        group_labels
        if t < first_component or len(term.names) > 1
        else [label_component(t - first_component, row) for row in _find_group_rows(term)]
        for t, term in enumerate(case.random)
    ]
