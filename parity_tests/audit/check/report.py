"""The result of a check. The verdict is computed at once, and the rest when it is first read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parity_tests.audit.check import call_names, causes, formatting, model_description
from parity_tests.audit.check.findings import Finding
from parity_tests.audit.check.fit_check import FitCheck
from parity_tests.audit.check.grading import Grade
from parity_tests.audit.check.origin import Origin
from parity_tests.audit.check.outcomes import build_outcomes, select_wrong_outcomes
from parity_tests.audit.check.quantity_ids import DIAGNOSTICS, get_reference_table
from parity_tests.audit.check.refit import describe_refit, find_converged_refit, generate_refits
from parity_tests.audit.check.remarks import (
    find_missing_group_intercept,
    find_negligible_weights,
    find_remarks,
)
from parity_tests.audit.check.workarounds import Workaround, find_workaround
from parity_tests.core.model import Array, Case, InputError, Outcome, Quantity, suggest_name
from parity_tests.core.suppression import suppress_warnings
from parity_tests.core.text import escape_control_characters
from parity_tests.harness.comparison.engine import Expectation
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import UnsupportedCaseError
from parity_tests.harness.comparison.reference import Reference, make_reference
from parity_tests.harness.defects.registry import DEFECTS
from parity_tests.harness.quantities import CATALOGUE
from reference_impl.mixed import Unfittable
lazy from parity_tests.audit.check.named_refit import refit_with_names

if TYPE_CHECKING:
    from statsmodels.regression.mixed_linear_model import MixedLMResults

# Beyond these sizes, the quantities outside the summary are compared only with --all.
MAX_DEFAULT_CELLS, MAX_DEFAULT_COLUMNS, MAX_DEFAULT_GROUPS = 200_000, 50, 500
TABLE_COLUMNS = ("estimate", "se", "df", "t", "pvalue", "lower", "upper")
# Diagnostics that the summary prints, and that are undefined on some data.
OPTIONAL_DIAGNOSTICS = ("lm.omnibus", "lm.condition_number", "lm.durbin_watson")


@dataclass(frozen=True, repr=False)
class Report:
    fit_check: FitCheck
    origin: Origin
    failures: tuple[Finding, ...]  # most severe first
    caveats: tuple[Finding, ...]  # named in the verdict, but they do not fail the check
    notes: tuple[str, ...] = ()  # sentences on how the data were read
    list_all: bool = False  # with --all
    has_reference: bool = True  # False if the data or the model are invalid, so that nothing was compared

    @property
    def evaluation(self) -> CaseEvaluation:
        return self.fit_check.evaluation

    @property
    def base_reference(self) -> Reference:
        """The reference, which for a mixed model is at the optimum."""
        return self.fit_check.reference

    @property
    def case(self) -> Case:
        return self.fit_check.reference.case

    @property
    def exact(self) -> bool:
        return self.fit_check.exact

    @property
    def dropped(self) -> int:
        return self.origin.dropped

    # The verdict.

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def grade(self) -> Grade:
        if self.failures:
            return "wrong"
        return "minor" if self.fit_check.minor_error else "correct"

    @cached_property
    def input_warnings(self) -> list[str]:
        """Sentences on what is computed correctly, but is probably not what the user intended."""
        if not self.has_reference:
            return list(self.origin.warnings)
        with suppress_warnings():
            return [*self.origin.warnings, *find_negligible_weights(self.fit_check.reference)]

    @cached_property
    def warnings(self) -> list[str]:
        """A sentence for every caveat and warning to show beside a passing fit. It needs no refit."""
        sentences = [
            " ".join([formatting.format_sentence(caveat.clause), *caveat.details]) for caveat in self.caveats
        ]
        if self.has_reference and self.fit_check.variance_se_error:
            sentences += self.fit_check.variance_se_error.details
        sentences += [*self.input_warnings, *causes.find_usage_errors(self.origin), *self.origin.notes]
        if self.case.random:
            sentences += find_missing_group_intercept(self.case, self.origin)
        return list(map(escape_control_characters, sentences))

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        name, check = self.evaluation.subject.name, self.fit_check
        if not self.has_reference:
            return escape_control_characters(f"Do not use this fit: {self.failures[0].clause}.")
        clauses = [caveat.clause for caveat in self.caveats]
        if self.input_warnings:
            clauses.append("it may not be the model that you intended")
        if self.failures:
            return escape_control_characters(f"{self.format_failure_advice()}: {self.failures[0].clause}.")
        if check.strict:
            statement = (
                f"The fit passes the strict check: the main results of {name} agree with the reference"
            )
        elif check.only is not None:
            statement = "The numbers that you selected are correct"
        elif clauses:
            statement = "You can use this fit"
        elif check.variance_se_error:
            statement = "You can use this fit: its estimates and tests are correct"
        else:
            statement = "You can use this fit: every number in its summary is correct"
        qualification = ", and ".join(clauses)
        return escape_control_characters(
            f"{statement}, but {qualification}." if qualification else f"{statement}."
        )

    def format_failure_advice(self) -> str:
        """Return the start of a failing headline: what can be used, or else what cannot."""
        if self.evaluation.failure:
            return "Use the reference values below, which lmparity computed"
        if len(self.failures) == 1 and (names := self.failures[0].usable_names):
            return (
                f"You can use the estimates and tests of {formatting.format_list(names)}, but not every row"
            )
        wrong_ids = {id for failure in self.failures for id in failure.quantities}
        if not wrong_ids:
            return "Nothing could be compared"
        return "Do not use this fit's diagnostics" if wrong_ids <= set(DIAGNOSTICS) else "Do not use this fit"

    @property
    def details(self) -> list[str]:
        """Sentences on every finding, after the headline."""
        lines = []
        for finding in (*self.failures, *self.caveats):
            if not self.passed and finding is not self.failures[0]:  # the others are in the headline
                lines.append(formatting.format_sentence(finding.clause))
            lines += finding.details
        return [*lines, *(f"Warning: {warning}" for warning in self.input_warnings)]

    @cached_property
    def model(self) -> tuple[str, str]:
        """The formula that was fitted, and a description of the method and the rows."""
        formula = model_description.format_formula(self.case, self.origin.response)
        return formula, model_description.describe_fit(self.case, self.origin)

    @cached_property
    def diagnosed_outcomes(self) -> list[Outcome]:
        with suppress_warnings():
            return causes.diagnose_failures(self.fit_check) if self.failures and self.has_reference else []

    @cached_property
    def causes(self) -> list[str]:
        if not self.has_reference:
            return list(dict.fromkeys(failure.cause for failure in self.failures if failure.cause))
        with suppress_warnings():
            return (
                causes.list_causes(self.fit_check, self.origin, self.diagnosed_outcomes)
                if self.failures
                else []
            )

    @cached_property
    def remarks(self) -> list[str]:
        """Sentences on what is correct but easy to misread."""
        if not self.has_reference:
            return []
        with suppress_warnings():
            return [
                *(causes.find_usage_errors(self.origin) if self.passed else ()),
                *find_remarks(self.fit_check, self.origin),
            ]

    @cached_property
    def secondary_note(self) -> str:
        """Sentences on wrong or undefined numbers that no test depends on, and on wrong calls."""
        check, case = self.fit_check, self.case
        if check.strict or check.only is not None or self.evaluation.failure:
            return ""
        group_count = max((term.groups.max() for term in case.random), default=0)
        is_small = (
            case.X.size <= MAX_DEFAULT_CELLS
            and len(case.names) <= MAX_DEFAULT_COLUMNS
            and group_count <= MAX_DEFAULT_GROUPS
        )
        with suppress_warnings():
            undefined_names = self.list_undefined_diagnostics()
            wrong_ids = check.wrong_unprinted_ids if self.list_all or (is_small and self.passed) else []
        sentences = list(check.variance_se_error.details) if check.variance_se_error else []
        if undefined_names:
            sentences.append(f"Undefined here: {formatting.format_list(undefined_names)}.")
        if wrong_ids:
            sentences.append(call_names.describe_wrong_calls(case, wrong_ids))
        if self.passed and not is_small and not self.list_all:
            sentences.append(
                "On a fit of this size, what the summary does not print is compared only with --all."
            )
        return " ".join(sentences)

    def list_undefined_diagnostics(self) -> list[str]:
        if self.case.random or self.fit_check.policy.perfect:
            return []
        comparisons = self.fit_check.material.comparisons
        return [
            formatting.format_quantity_name(CATALOGUE[id])
            for id in OPTIONAL_DIAGNOSTICS
            if id not in comparisons or np.isnan(comparisons[id].actual + comparisons[id].expected.value)
        ]

    # Workarounds and reference values.

    @property
    def can_have_workaround(self) -> bool:
        """Whether statsmodels raised or gave a wrong number, so that a workaround can be tried."""
        if self.origin.df_resid is not None:  # a refit from the case would not have the user's df_resid
            return False
        has_no_values = isinstance(self.evaluation.failure, UnsupportedCaseError) or not (
            self.evaluation.failure or any(failure.quantities for failure in self.failures)
        )
        return not self.passed and not has_no_values and self.evaluation.subject.library == "statsmodels"

    @cached_property
    def mend(self) -> Workaround | None:
        """A workaround that has passed this check on these data."""
        if not self.can_have_workaround:
            return None
        with suppress_warnings():
            if not self.case.random:
                defects = dict.fromkeys(
                    DEFECTS[id] for outcome in self.diagnosed_outcomes for id in outcome.defects
                )
                suggested = [(d.advice, d.apply_advice(self.evaluation)) for d in defects if d.apply_advice]
                return find_workaround(self.case, self.origin, self.passes_on_case, suggested)
            if not self.fit_check.reference.fit.columns.full_rank:
                return find_workaround(self.case, self.origin, self.passes_on_case)
            for refit in generate_refits(self.fit_check, self.origin):
                if not refit.fit_check.failures:
                    return describe_refit(refit, self.origin)
        return None

    def passes_on_case(self, case: Case) -> bool:
        """Whether the subject passes the same check on another case."""
        try:
            reference = make_reference(case)
            evaluation = CaseEvaluation(self.evaluation.subject, case, reference)
            return not FitCheck(
                evaluation, reference, self.fit_check.only, strict=self.fit_check.strict
            ).failures
        except Unfittable:
            return False

    def refit(self) -> MixedLMResults:
        """statsmodels' results at the true optimum of a mixed model."""
        self.require_reference()
        if not self.case.random:
            raise InputError("refit() is for mixed models; table() has the reference values of a linear one")
        with suppress_warnings():
            refit = find_converged_refit(self.fit_check, self.origin)
            if refit is None:
                raise InputError(
                    "MixedLM does not reach the optimum of this model; table() has the reference values"
                )
            if self.origin.table is None:
                return refit.results
            return refit_with_names(refit.results.model, refit.options, self.case, self.origin.table)

    def require_reference(self) -> None:
        if not self.has_reference:
            raise InputError(f"there are no reference values for this fit: {self.failures[0].clause}")

    def get_expectation(self, id: str) -> Expectation:
        """Return the expected value of the quantity `id`, with its uncertainty."""
        self.require_reference()
        with suppress_warnings():
            return self.fit_check.policy.get_expectation(CATALOGUE[id])

    def get_bounded_value(self, id: str) -> tuple[Array, Array]:
        """Return the expected value of the quantity `id`, and the absolute uncertainty of each entry."""
        expected = self.get_expectation(id)
        return expected.value, expected.uncertainty

    def reference(self, id: str) -> Array:
        """Return the expected value: from the oracle if float64 is not accurate enough, or with `exact`."""
        self.require_reference()
        if id not in CATALOGUE:
            raise InputError(
                f"there is no quantity {id!r}; {suggest_name(id, self.fit_check.reference.quantities)}"
            )
        with suppress_warnings():
            if not self.fit_check.reference.applies(CATALOGUE[id]):
                raise InputError(f"{id} does not apply to this model")
        return self.get_expectation(id).value

    def get_table_columns(self) -> dict[str, tuple[Array, Array]]:
        """Return the values and the uncertainties of each column of the reference table."""
        if not self.has_reference:
            return {}
        if self.case.random:
            df = self.get_bounded_value("lmm.satterthwaite_df")
        else:
            with suppress_warnings():
                df = self.fit_check.reference.fit.df, np.zeros(len(self.case.names))
        estimate, se, t, pvalue, (limits, errors) = map(
            self.get_bounded_value, get_reference_table(self.case)
        )
        return dict(
            zip(
                TABLE_COLUMNS,
                (estimate, se, df, t, pvalue, *zip(limits.T, errors.T, strict=True)),
                strict=True,
            )
        )

    @suppress_warnings()
    def table(self) -> pd.DataFrame:
        """Return the reference values by coefficient. For a mixed model they follow R's lmerTest."""
        self.require_reference()
        return pd.DataFrame(
            {name: values for name, (values, _) in self.get_table_columns().items()}, list(self.case.names)
        )

    # Every quantity.

    @property
    def quantities(self) -> Mapping[str, Quantity]:
        """The selected quantities that apply to the model."""
        with suppress_warnings():
            return self.fit_check.quantities if self.has_reference else {}

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """One for each quantity."""
        with suppress_warnings():
            return build_outcomes(self.fit_check) if self.has_reference else []

    @cached_property
    def wrong(self) -> list[Outcome]:
        """Every number of the subject's that is wrong, whether or not it fails the check."""
        with suppress_warnings():
            return select_wrong_outcomes(self.fit_check, self.outcomes) if self.has_reference else []
