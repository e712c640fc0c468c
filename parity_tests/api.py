"""Checking one case or one fit from Python."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parity_tests.audit.check import Origin, Report, check_fit, read_results
from parity_tests.audit.inference import estimates, marginal_means, model_frame, random_effects, terms
from parity_tests.audit.inference.estimators import DfMethod, make_estimator
from parity_tests.audit.match import Match, find_matches
from parity_tests.core.model import Case, InputError, Outcome, suggest_name
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness import subjects
from parity_tests.harness.cases import fixtures
from parity_tests.harness.quantities import select_quantities
from parity_tests.harness.run import single_case
from parity_tests.harness.subjects import Spec
from parity_tests.inputs.claims import Claims, parse_claims
from parity_tests.inputs.formula import build_case
from parity_tests.inputs.frames import ArrowFrame
from parity_tests.inputs.table import NaValues, read_frame, read_table
from parity_tests.reports import notebook_check, text_check, text_match
from parity_tests.reports.progress import show_progress

READ_OPTIONS = ("decimal", "thousands", "encoding", "skip_rows", "sheet")
# For the arguments of `check`: the types that are accepted besides None, and their description.
ARGUMENT_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(["formula", "cov_type", "decimal", "thousands", "encoding", "sheet"], (str, "a string")),
    **dict.fromkeys(["maxlags", "skip_rows"], (Integral, "an integer")),
    **dict.fromkeys(["ml", "exact", "strict", "all"], ((Integral, np.bool_), "True or False")),
    "subject": ((str, Callable, subjects.Subject), "a name or a function"),
    "weights": ((str, Integral), "a column name"),
    "cluster": ((str, Integral), "a column name, or a list of two"),
    "only": (str, "a string or a list of strings"),
}


@suppress_warnings()
def compare(case: Case, subject: Spec = "statsmodels", only: str | None = None) -> list[Outcome]:
    """Return an outcome for each quantity that the subject offers on this case."""
    return single_case.compare_case(case, subjects.load_subject(subject), only)


@dataclass(frozen=True, repr=False)
class Result(Report):
    """The result of `check`. It prints as the command does, and is true if the check passed."""

    matches: Sequence[Match] = ()  # one for each claim in `match`

    @suppress_warnings()
    def __repr__(self) -> str:
        with show_progress("Writing the report"):
            return "\n".join([*text_check.format_check(self), *text_match.format_matches(self.matches)])

    def __bool__(self) -> bool:
        return self.passed

    @suppress_warnings()
    def to_frame(self) -> pd.DataFrame:
        """Return a row for each quantity."""
        columns = ["quantity", "verdict", "entry", "value", "reference", "gap", "allowance", "digits"]
        rows = [vars(outcome) | {"verdict": outcome.verdict.value} for outcome in self.outcomes]
        return pd.DataFrame(rows, columns=[*columns, "diagnosis"])

    @suppress_warnings()
    def _repr_html_(self) -> str:
        return notebook_check.render_check(self) + text_match.render_html(self.matches)

    # Inference from the reference fit. docs/inference.md describes these methods.

    @cached_property
    def _model_frame(self) -> model_frame.ModelFrame:
        return model_frame.build_model_frame(self.case, self.origin)

    @suppress_warnings()
    def table(self, alpha: float | None = None, df_method: DfMethod = "satterthwaite") -> pd.DataFrame:
        """Return the reference values by coefficient, with intervals at the level 1 - `alpha`."""
        if alpha is None and df_method == "satterthwaite":
            return super().table()
        estimator = make_estimator(self, df_method, alpha)
        if self.case.random and df_method == "kenward-roger":
            return estimates.tabulate_coefficients(estimator, self.case.names)
        return estimates.replace_intervals(super().table(), estimator.alpha)

    @suppress_warnings()
    def test_terms(self, df_method: DfMethod = "satterthwaite") -> pd.DataFrame:
        """Return the type III F test of each term but the intercept, whatever the coding of the factors."""
        return terms.tabulate_term_tests(make_estimator(self, df_method), self._model_frame)

    @suppress_warnings()
    def test_contrasts(
        self, R: ArrayLike, *, alpha: float | None = None, df_method: DfMethod = "satterthwaite"
    ) -> pd.DataFrame:
        """Return the t test of each row of `R` times the coefficients. It is NaN if not estimable.

        `R` has a column for each row of `table()`, or is a DataFrame whose columns name some of them.
        """
        estimator = make_estimator(self, df_method, alpha)
        return estimates.tabulate_contrasts(estimator, *estimates.parse_contrasts(R, self.case.names))

    @suppress_warnings()
    def estimate_marginal_means(
        self,
        factor: str,
        by: str | Sequence[str] | None = None,
        *,
        alpha: float | None = None,
        df_method: DfMethod = "satterthwaite",
    ) -> pd.DataFrame:
        """Return the mean response at each level of `factor`, within each level of `by`, as R's emmeans.

        The levels of other factors have equal weights, and covariates are at their means.
        """
        estimator = make_estimator(self, df_method, alpha)
        return marginal_means.tabulate_means(estimator, self._model_frame, factor, by)

    @suppress_warnings()
    def compare_marginal_means(
        self,
        factor: str,
        by: str | Sequence[str] | None = None,
        *,
        alpha: float | None = None,
        df_method: DfMethod = "satterthwaite",
    ) -> pd.DataFrame:
        """Return the difference of each pair of marginal means, with Tukey's p-values and intervals."""
        estimator = make_estimator(self, df_method, alpha)
        return marginal_means.tabulate_comparisons(estimator, self._model_frame, factor, by)

    @suppress_warnings()
    def get_variance_components(self) -> pd.DataFrame:
        """Return the variance of each random effect and of the residuals, and the effects' correlations."""
        self.require_reference()
        return random_effects.tabulate_variances(self.case, self.base_reference.fit)

    @suppress_warnings()
    def get_random_effects(self) -> pd.DataFrame:
        """Return the predicted random effects, with their conditional standard deviations."""
        self.require_reference()
        return random_effects.tabulate_effects(self.case, self.origin, self.base_reference.fit)


@suppress_warnings()
def check(
    data: Any,
    formula: str | None = None,
    *,
    subject: Spec | None = None,
    weights: str | None = None,
    cov_type: str | None = None,
    cluster: str | Sequence[str] = (),
    maxlags: int | None = None,
    ml: bool = False,
    exact: bool = False,
    only: str | Sequence[str] | None = None,
    strict: bool = False,
    all: bool = False,
    match: Claims = (),
    na_values: NaValues = None,
    **read_options: Any,
) -> Result:
    """Check a fit: to a DataFrame or a file by a formula, or the one in a statsmodels results object.

    `na_values` are further missing-value markers. For a file, `read_options` are `decimal`, `thousands`,
    `encoding`, `skip_rows` and `sheet`. Raises InputError for bad input.
    """
    _require_argument_types(locals() | read_options)
    only = only if only is None or isinstance(only, str) else ",".join(only)
    if not isinstance(cluster, list | tuple):
        cluster = [] if cluster is None else [str(cluster)]
    select_quantities(only)
    claims = parse_claims(match)
    is_file = isinstance(data, str | os.PathLike)
    if unknown := [option for option in read_options if not is_file or option not in READ_OPTIONS]:
        raise InputError(f"check() takes no option {unknown[0]!r} with these data")
    if is_file:
        data = read_table(data, na_values=na_values, **read_options)
    elif isinstance(data, pd.DataFrame | ArrowFrame):
        data = read_frame(data, na_values)
    notes: list[str] = []
    warnings: list[str] = []
    if isinstance(data, pd.DataFrame):
        if formula is None:
            raise InputError("a table needs a formula")
        case = build_case(
            data,
            formula,
            weights=weights,
            cov_type=cov_type,
            cluster=cluster,
            maxlags=maxlags,
            notes=notes,
            warnings=warnings,
        )
        case = replace(case, formula=formula, reml=not ml)
        response = formula.partition("~")[0].strip()
        origin = Origin(response, len(data) - len(case.y), table=data, warnings=tuple(warnings))
        loaded_subject = subjects.load_subject(subject or "statsmodels")
    elif (
        formula
        or subject
        or weights
        or cov_type
        or cluster
        or ml
        or maxlags is not None
        or na_values is not None
    ):
        raise InputError(
            "a formula and model options go with a DataFrame or a file; a results object has its own"
        )
    else:
        case, loaded_subject, origin = read_results(data)
    with show_progress("Checking"):
        report = check_fit(case, loaded_subject, origin, only, exact, strict)
        if not report.has_reference:
            claims = []
        matches = find_matches(report, claims, data, weights, cluster)
    report = replace(report, notes=(*notes, *report.notes), list_all=all)
    return Result(**vars(report), matches=matches)


def _require_argument_types(arguments: dict[str, object]) -> None:
    for name, (types, description) in ARGUMENT_TYPES.items():
        value = arguments.get(name)
        items = value if name in ("cluster", "only") and isinstance(value, list | tuple) else [value]
        for item in items:
            if not isinstance(item, types) and value is not None:
                raise InputError(f"{name} takes {description}, not a value of type {type(item).__name__}")


@suppress_warnings()
def example(name: str) -> pd.DataFrame:
    """Return the table of one of the stored examples, such as "worked-example" or "sleepstudy"."""
    if name not in fixtures.SOURCES and name not in fixtures.load_simulated_cases():
        raise InputError(f"there is no example {name!r}; {suggest_name(name, fixtures.SOURCES)}")
    case = fixtures.load_fixture(name) if name in fixtures.SOURCES else fixtures.load_simulated_cases()[name]
    if case.invocation.variables is None:
        raise InputError(f"the example {name!r} has no table")
    return pd.DataFrame(dict(case.invocation.variables))
