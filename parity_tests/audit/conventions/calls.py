"""The statsmodels call that gives an analysis's number. A call is printed only after it has given it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parity_tests.audit.conventions import entries
from parity_tests.audit.conventions.analysis import Analysis, CallOptions
from parity_tests.core.model import Case
from parity_tests.harness.comparison.guard import SubjectError, call_subject
from parity_tests.harness.subjects import statsmodels
from parity_tests.harness.subjects.expressions import (
    Call,
    Function,
    Input,
    UnprintableError,
    Variable,
    evaluate,
    format_code,
)
from parity_tests.harness.subjects.statsmodels import linear, linear_fit, mixed, mixed_fit
from parity_tests.harness.subjects.statsmodels.inputs import StatsmodelsLimitError
from parity_tests.inputs.recoding import FormulaSource
from reference_impl import LinearFit

IMPORTS = "import numpy as np, statsmodels.api as sm, statsmodels.formula.api as smf"
IMPORTED_NAMES = ("np", "sm", "smf")
MAX_REPEATED_CELLS = 1e7  # in a table whose rows are repeated by their frequency weights
OPTIMISER_OPTIONS: tuple[dict[str, object], ...] = ({}, {"gtol": 1e-9}, {"method": "powell"})
# Quantities that statsmodels does not report, but that follow from those that it does.
DERIVED_CALLS: dict[str, Callable[[mixed.MixedSession], object]] = {
    "lmm.t": lambda s: s.fit.fe_params / np.sqrt(np.diag(s.cov)),
}


class CallSearchResult(NamedTuple):
    code: str | None = None  # statements, the last of which gives the number
    error: str | None = None  # if there is no code, what statsmodels raised on a candidate


def find_working_call(
    analysis: Analysis, index: tuple[int, ...], results: object | None, is_close: Callable[[float], bool]
) -> CallSearchResult:
    """Find a call whose value `is_close` at `index`. `results` is a copy of the user's fit, or None."""
    options, error = analysis.call_options, None
    if options is None:
        return CallSearchResult()
    for candidate in _CallBuilder(analysis, options, results).generate_candidates(index):
        if not _is_printable(candidate):
            continue
        try:
            value = call_subject(partial(evaluate, _scale(candidate, options)), StatsmodelsLimitError)
        except SubjectError as failure:
            error = str(failure)
            continue
        if entry := _select_entry(candidate, value, analysis, index, is_close):
            return CallSearchResult(format_code(_scale(entry, options), IMPORTED_NAMES))
    return CallSearchResult(error=error)


def _is_printable(expression: Call) -> bool:
    try:
        format_code(expression)
    except UnprintableError:
        return False
    return True


def _scale(value: Call, options: CallOptions) -> Call:
    if options.covariance_factor is None:
        return value
    return Call(lambda value, a, b: value * np.sqrt(a / b), value, *options.covariance_factor)


def _select_entry(
    call: Call, value: Any, analysis: Analysis, index: tuple[int, ...], is_close: Callable[[float], bool]
) -> Call | None:
    """Return `call` with the subscript for the entry `index` of its `value`, if that entry `is_close`."""
    if isinstance(value, Mapping):  # random effects by group, whose order is not the quantity's
        return None
    array, axes = np.asarray(value, float), analysis.quantity.axes
    if array.ndim == 0:
        return call if is_close(float(array)) else None

    def matches_at(position: tuple[int, ...]) -> bool:
        in_bounds = len(position) == array.ndim and np.less(position, array.shape).all()
        return bool(in_bounds) and is_close(array[position])

    is_pandas = isinstance(value, pd.Series | pd.DataFrame)
    if is_pandas and axes.startswith(("p", "t", "T")):
        row = entries.find_name(entries.get_axis_labels(analysis, 0)[index[0]], list(map(str, value.index)))
        if row is None or not matches_at((row, *index[1:])) or not isinstance(value.index[row], str | int):
            return None
        if array.ndim == 1:
            return Call(lambda series, label: series[label], call, value.index[row])
        return Call(lambda frame, label, j: frame.loc[label].iloc[j], call, value.index[row], index[1])

    positions = [index]
    if array.ndim == 1 and axes not in ("n", "u"):  # statsmodels orders columns and variances differently
        positions += np.ndindex(array.shape)
    position = next(filter(matches_at, positions), None)
    if position is None:
        return None
    subscript = position[0] if len(position) == 1 else position
    if is_pandas:
        return Call(lambda value, subscript: value.iloc[subscript], call, subscript)
    return Call(lambda value, subscript: value[subscript], call, subscript)


@dataclass(frozen=True)
class _CallBuilder:
    """Builds expressions on the user's `results` or, if they checked a table, on `data`."""

    analysis: Analysis
    options: CallOptions
    results_value: object | None

    @property
    def case(self) -> Case:
        """The analysis's case, with the default method of fitting."""
        return self.analysis.case.with_invocation(route="formula", method=None)

    @property
    def results(self) -> Input | None:
        return None if self.results_value is None else Input("results", self.results_value)

    def generate_candidates(self, index: tuple[int, ...]) -> Iterator[Call]:
        """Yield the expressions to try, the simplest first."""
        case, source, quantity_id = self.case, self.analysis.source, self.analysis.quantity_id
        call: Function | None = (
            self.options.quantity_call
            or DERIVED_CALLS.get(quantity_id)
            or statsmodels.find_call(quantity_id, case)
        )
        if call is None or (self.options.repeat_rows and not _can_repeat_rows(case)):
            return
        if self.results and not self.options.codings:
            for fit in self.specify_fits(self.specify_results_model(), None):
                yield statsmodels.specify_value(call, case, fit)
        if source is None:
            return
        data = self.specify_data(source)
        try:
            model = self.specify_formula_model(source.format_patsy_formula(self.options.codings), data)
        except LookupError, StatsmodelsLimitError:  # statsmodels' formulas cannot express the model
            return
        for fit in self.specify_fits(model, data):
            yield statsmodels.specify_value(call, case, fit)
        if self.analysis.quantity.getter is LinearFit.anova1_ss:  # the last term's sum is also of type II
            terms = [term.variables for term in case.terms if term.variables][: index[0] + 1]
            model = self.specify_formula_model(source.format_patsy_formula({}, terms), data)
            for fit in self.specify_fits(model, data):
                yield statsmodels.specify_value(linear.CALLS["lm.anova2_ss"], case, fit)

    def specify_results_model(self) -> Call:
        """Return the user's model, or a model on its arrays if the weights change."""
        model, weights = Call(lambda results: results.model, self.results), self.specify_weights(None)
        y = Call(lambda model: model.endog, model)
        X = Call(lambda model: model.exog, model)
        if self.options.repeat_rows:
            counts = Variable("counts", Call(lambda weights: weights.astype(int), weights))
            y, X = (Call(lambda array, counts: array.repeat(counts, axis=0), A, counts) for A in (y, X))
            return linear_fit.specify_array_model(y, X)
        if self.options.rescale_weights:
            return linear_fit.specify_array_model(y, X, weights=weights)
        return model

    def specify_data(self, source: FormulaSource) -> object:
        """Return the table with the rows that the analysis uses."""
        data: object = Input("data", source.frame.copy(deep=False))
        if self.results:
            data = Call(lambda results: results.model.data.frame, self.results)
        if len(self.case.y) < len(source.frame):
            data = Variable("rows", Call(lambda data, names: data.dropna(subset=names), data, source.columns))
        if self.options.repeat_rows:
            counts = Call(lambda weights: weights.astype(int), self.specify_weights(data))
            rows = Call(lambda data, counts: data.iloc[np.arange(len(data)).repeat(counts)], data, counts)
            data = Variable("rows", rows)
        return data

    def specify_weights(self, data: object) -> Call:
        source = self.analysis.source
        if source and not self.results:
            weights = Call(lambda data, name: data[name], data, source.weights)
        else:
            weights = Call(lambda results: results.model.weights, self.results)
        if self.options.rescale_weights:
            return Call(lambda weights: weights / weights.mean(), weights)
        return weights

    def specify_groups(self, data: object) -> Call | None:
        source, column = self.analysis.source, self.options.cluster_column
        if self.case.clusters is None:
            return None
        if self.results or source is None:
            groups = Call(lambda results: results.cov_kwds["groups"], self.results)
            if column is None:
                return groups
            return Call(lambda groups, j: np.asarray(groups)[:, j], groups, column)
        names = source.cluster if column is None else [source.cluster[column]]
        codes = [Call(lambda data, name: data[name].factorize()[0], data, name) for name in names]
        return codes[0] if len(codes) == 1 else Call(lambda first, second: np.c_[first, second], *codes)

    def specify_formula_model(self, formula: str, data: object) -> Call:
        if self.case.random:
            return mixed_fit.specify_formula_model(self.case, formula, data)
        if self.case.weights is None or self.options.repeat_rows:
            return linear_fit.specify_formula_model(formula, data)
        return linear_fit.specify_formula_model(formula, data, weights=self.specify_weights(data))

    def specify_fits(self, model: Call, data: object) -> list[Call]:
        if self.case.random:
            return [mixed_fit.specify_fit(model, self.case, **options) for options in OPTIMISER_OPTIONS]
        time = Call(lambda results: results.cov_kwds["time"], self.results)
        return [linear_fit.specify_fit(model, self.case, self.specify_groups(data), time)]


def _can_repeat_rows(case: Case) -> bool:
    if case.weights is None or (case.weights % 1).any():
        return False
    return bool(case.weights.sum() * case.X.shape[1] <= MAX_REPEATED_CELLS)
