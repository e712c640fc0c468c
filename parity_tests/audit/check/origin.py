"""Where a case came from: a table with a formula, or a statsmodels results object."""

import re
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parity_tests.audit.check.results import extract_case, get_custom_df_resid
from parity_tests.audit.check.results import formula as results_formula
from parity_tests.audit.check.results.covariance import count_unlabelled_rows
from parity_tests.audit.check.results.model import require_supported_kind
from parity_tests.audit.check.results.overflow import Overflow
from parity_tests.core.model import Array, Case, RandomTerm, SubjectValues
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.subjects.base import ACCESSORS_KEY, Subject
lazy from parity_tests.harness.subjects import statsmodels
lazy from parity_tests.harness.subjects.statsmodels.inputs import copy_results

if TYPE_CHECKING:
    from statsmodels.base.model import Model, Results

BEFORE_SUMMARY = "f_pvalue read before summary()"


@dataclass(frozen=True, eq=False)
class Origin:
    response: str
    dropped: int = 0  # rows, for missing values
    notes: tuple[str, ...] = ()  # sentences on what is not checked, and on what was assumed
    table: pd.DataFrame | None = None  # what the case's formula was applied to
    model: Model | None = None  # a copy of the user's, as it stood after their fit
    kind: str = ""  # the statsmodels class that `model` is checked as
    df_resid: float | None = None  # if the user set it
    has_finite_estimates: bool = True
    unlabelled_row_count: int = 0  # rows with a missing cluster label
    overflows: tuple[Overflow, ...] = ()
    warnings: tuple[str, ...] = ()  # about the formula and its data frame

    @property
    def ignored_weights(self) -> Array | None:
        """Weights that were given to OLS, which ignores them in the fit."""
        weights = getattr(self.model, "weights", 1) if self.kind == "OLS" else 1
        if self.model is None or np.all(weights == 1):
            return None
        return np.broadcast_to(np.asarray(weights, float), np.shape(self.model.endog)).copy()

    @property
    def has_truncated_sigma(self) -> bool:
        """Whether GLS dropped rows by itself, after it had factorised a full sigma."""
        return bool(self.dropped) and np.ndim(getattr(self.model, "sigma", 0)) == 2


@suppress_warnings()
def read_results(original: Results) -> tuple[Case, Subject, Origin]:
    """Raise InputError if the model or one of its options is not supported."""
    kind = require_supported_kind(original)
    results = detach_results(original)
    (case, notes), model = extract_case(results), results.model
    if case.random:
        case = replace(case, random=name_random_terms(case, model))
    frame = getattr(model.data, "frame", None)
    dropped = len(frame) - len(model.endog) if isinstance(frame, pd.DataFrame) else 0
    dropped = dropped or len(getattr(model.data, "missing_row_idx", ()))
    variables = results_formula.read_variables(model)
    origin = Origin(
        str(model.endog_names),
        dropped,
        model=model,
        notes=notes,
        kind=kind,
        df_resid=None if case.random else get_custom_df_resid(results),
        has_finite_estimates=bool(np.isfinite(results.params).all()),
        unlabelled_row_count=0 if case.clusters is None else count_unlabelled_rows(case.clusters),
        overflows=tuple(results_formula.find_formula_overflows(model, case, variables)),
        warnings=tuple(results_formula.find_formula_warnings(model, case, variables)),
    )
    if origin.ignored_weights is not None:  # the reference is the weighted fit that the user asked for
        case = replace(case, weights=origin.ignored_weights)
    return case, make_results_subject(results, case), origin


def make_results_subject(results: Results, case: Case) -> Subject:
    """Return a subject that reads `case` from `results`, and refits only for another case."""
    adapter = statsmodels.mixed if case.random else statsmodels.linear
    unread = statsmodels.inputs.copy_results(results)

    def read(requested: Case) -> SubjectValues:
        if requested.name != case.name:
            return statsmodels.read_values(requested)
        values = adapter.bind_values(results, case)
        if case.clusters is None or "lm.f_pvalue" not in values:
            return values
        return {
            **values,
            ACCESSORS_KEY: {
                **values[ACCESSORS_KEY],
                BEFORE_SUMMARY: {"lm.f_pvalue": lambda: unread.f_pvalue},
            },
        }

    return replace(statsmodels.SUBJECT, read=read)


def detach_results(original: Results) -> Results:
    """Copy the results and their model, since reading a value or fitting again mutates both."""
    results = copy_results(original)
    inner = getattr(results, "_results", results)
    model = inner.model = copy(inner.model)
    data, model.data = model.data, object.__new__(type(model.data))
    vars(model.data).update(vars(data))  # copy() would evaluate the formula again
    model.data._cache = dict(getattr(model.data, "_cache", {}))
    if hasattr(inner, "reml"):
        model.reml, model.cov_pen, model._freepat = inner.reml, inner.cov_pen, inner.freepat
    if hasattr(model, "effects") and not is_solved_by_qr(model, inner.params):
        del model.effects
    return results


def is_solved_by_qr(model: Model, params: Array) -> bool:
    """Whether the factors that method="qr" left on a model are those of this fit."""
    try:
        return np.array_equal(np.linalg.solve(np.linalg.qr(model.wexog, "r"), model.effects), params)
    except np.linalg.LinAlgError:
        return False


def name_random_terms(case: Case, model: Model) -> tuple[RandomTerm, ...]:
    """Return the random terms under the names that lme4 would give them."""
    group, terms = find_group_name(model), list(case.random)
    first_component = len(terms) - model.k_vc
    for t, term in enumerate(terms[:first_component]):
        is_ones = (term.Z == 1).all(axis=0)
        names = tuple(
            "Intercept" if is_intercept else name
            for name, is_intercept in zip(term.names, is_ones, strict=True)
        )
        terms[t] = replace(term, name=group, names=names)
    for t, columns in enumerate(model.exog_vc.colnames, first_component):
        if len(terms[t].names) > 1:  # effects that overlap, for which lme4 has no notation
            continue
        term, first = terms[t], str(next(iter(columns[0]), ""))
        factor = re.search(r"(?:C\((\w+)\)|(\w+))\[", first)
        factor_name = factor[1] or factor[2] if factor else term.name
        if term.groups.max() + 1 == model.n_groups and not factor:
            name = group
        else:
            name = f"{group}:{factor_name}" if model.n_groups > 1 else factor_name
        slope = ":".join(part for part in first.split(":") if "[" not in part) or "effect"
        terms[t] = replace(term, name=name, names=("Intercept" if (term.Z == 1).all() else slope,))
    return tuple(terms)


def find_group_name(model: Model) -> str:
    """MixedLM does not keep the name of its groups, so search the data frame for their column."""
    frame = getattr(model.data, "frame", None)
    if not isinstance(frame, pd.DataFrame) or len(frame) != len(model.groups):
        return "group"
    preferred_names = model.data.exog_re_names[:1]
    columns = sorted(frame.items(), key=lambda item: item[0] not in preferred_names)
    return next((str(name) for name, column in columns if matches_labels(column, model.groups)), "group")


def matches_labels(column: pd.Series, labels: Array) -> bool:
    return not column.hasnans and np.array_equal(column, labels)
