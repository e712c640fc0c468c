"""Find the source of another program's number, by trying each convention and mutant on the data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from parity_tests.audit.check import Report
from parity_tests.audit.check.origin import detach_results
from parity_tests.audit.conventions import CONVENTIONS, STAGES, entries
from parity_tests.audit.conventions.analysis import Analysis
from parity_tests.audit.conventions.convention import Choice, Citation, Convention, Variant
from parity_tests.core.model import Case, InputError, suggest_name
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError
from parity_tests.harness.mutants import MUTANTS
from parity_tests.harness.quantities import CATALOGUE, labels
from parity_tests.harness.quantities.comparators import COUNT, PROBABILITY
from parity_tests.inputs.cells import format_values, quote_text
from parity_tests.inputs.claims import Claim, require_one_valid
from parity_tests.inputs.recoding import FormulaSource
lazy from parity_tests.audit.conventions.calls import find_working_call

ROUNDING_RTOL = 1e-9  # two values this close differ only by rounding
OPTIMISER_RTOL = 2e-4  # how far two converged optimisers' estimates of a mixed model may differ
LIKELIHOOD_IDS = ("lmm.loglik", "lmm.optimum", "lmm.aic", "lmm.bic")  # whose error is the square of that
MAX_CHOICES = 3  # in one explanation
MIN_DIGITS = 3
# These are exempt from MIN_DIGITS.
COUNT_IDS = {id for id, quantity in CATALOGUE.items() if quantity.comparator is COUNT} | {"lmm.group_sizes"}
# A match may be chance if, within a tenth of the claim, one number in ten would find some explanation.
NEIGHBOURHOOD_RTOL, MAX_CHANCE_RATE = 0.1, 0.1
MAX_EXPLANATIONS = 5  # that are printed, and for which a statsmodels call is searched
NEAREST_COUNT = 3  # of values that are shown if nothing gives the number
# A formula that is undefined on the data raises one of these, and is then no candidate.
UNDEFINED_FORMULA_ERRORS = (ArithmeticError, ValueError)

type Comparator = Callable[[float, float], object]
type Kind = Literal["as asked", "convention", "mistake", "subject"]


class Reason(NamedTuple):
    id: str  # of a choice or a mutant
    text: str
    users: tuple[Citation, ...] = ()


@dataclass(frozen=True)
class Explanation:
    kind: Kind
    value: float
    reasons: tuple[Reason, ...]  # all of which hold together
    entry: str  # as this analysis names it
    to_the_digit: bool = False  # or else, if it is a match, only to the precision of an optimiser
    call: str | None = None  # statsmodels code that gave the value
    call_error: str | None = None  # if there is no such code, what statsmodels raised on a candidate


@dataclass(frozen=True)
class Match:
    claim: Claim
    quantity: str
    entry: str  # by lmparity's name for it
    value: float  # for the model and options as given
    explanations: list[Explanation]  # the simplest first
    nearest: list[Explanation]  # if there is no explanation
    too_few_digits: bool
    error: str | None = None  # why the claim could not be traced; the other fields are then empty


class Candidate(NamedTuple):
    kind: Kind
    analysis: Analysis
    entry_index: tuple[int, ...] | None  # None if the analysis has no such entry
    value: float
    reasons: tuple[Reason, ...] = ()


def is_equal_to_rounding(first: float, second: float) -> bool:
    return bool(np.isclose(first, second, rtol=ROUNDING_RTOL, atol=0, equal_nan=True))


def format_entry_label(analysis: Analysis, index: tuple[int, ...]) -> str:
    return labels.format_label(analysis.case, analysis.quantity.axes, index)


def recover_source(case: Case, model: object) -> FormulaSource | None:
    """Return the table and formula of a statsmodels `model`, if our parser rebuilds the same design."""
    frame, formula = getattr(getattr(model, "data", None), "frame", None), getattr(model, "formula", None)
    if isinstance(frame, pd.DataFrame) and isinstance(formula, str):
        with suppress(InputError), suppress_warnings():
            source = FormulaSource(frame, formula)
            X = source.recode_case(case, {}).X
            rank = np.linalg.matrix_rank(X)
            if X.shape == case.X.shape and np.linalg.matrix_rank(np.c_[X, case.X]) == rank:
                return source
    return None


class Search:
    def __init__(
        self, report: Report, claim: Claim, source: FormulaSource | None, results: Any = None
    ) -> None:
        if claim.name in ("G", "variances") and claim.entry == "Residual":  # as lme4 labels it
            claim = replace(claim, name="sigma2", entry="")
        self.report, self.claim, self.results = report, claim, results
        self.base_analysis = Analysis(
            report.case, self.resolve_quantity_id(), report.base_reference.fit, source
        )
        self.entry = self.add_nearest_limit(claim.entry)
        self.index = entries.find_entry(self.base_analysis, self.entry)
        self.base = self.build_candidate("as asked", self.base_analysis)

    def resolve_quantity_id(self) -> str:
        reference = self.report.base_reference
        names = {id.partition(".")[2]: id for id in reference.quantities}
        name = self.claim.name.removeprefix("lmm." if reference.case.random else "lm.")
        if name not in names:
            raise InputError(
                f"--match knows no {quote_text(name)} in this kind of model; {suggest_name(name, names)}"
            )
        if not reference.applies(reference.quantities[names[name]]):
            raise InputError(
                f"--match cannot look for {name}, which does not apply to this model and its options"
            )
        return names[name]

    def add_nearest_limit(self, entry: str) -> str:
        """If `entry` selects an interval and no limit, append the limit that is nearer to the claim."""
        lower = self.base_analysis.quantity.axes == "pi" and entries.find_entry(
            self.base_analysis, f"{entry}, lower"
        )
        if not lower:
            return entry
        midpoint = self.base_analysis.value[lower[0]].mean()
        return f"{entry}, {'lower' if self.claim.number < midpoint else 'upper'}"

    def build_entry_error(self) -> InputError:
        analysis, claim = self.base_analysis, self.claim
        if not analysis.value.ndim:
            return InputError(f"{claim.name} is one number, so write --match {claim.name}=NUMBER")
        example = format_entry_label(analysis, (min(1, len(analysis.value) - 1), 0)[: analysis.value.ndim])
        problem = f"has no entry {quote_text(claim.entry)}" if claim.entry else "has several entries"
        known = format_values(entries.get_axis_labels(analysis, 0), 8)
        usage = quote_text(f"{claim.name}:{example}=NUMBER")
        return InputError(f"{claim.name} {problem}; write as in {usage}. It has {known}")

    def build_candidate(self, kind: Kind, analysis: Analysis, reasons: tuple[Reason, ...] = ()) -> Candidate:
        index = entries.find_entry(analysis, self.entry)
        if index is None and self.index is not None:
            index = entries.find_corresponding_entry(analysis, self.base_analysis, self.index)
        value = np.nan if index is None else float(analysis.value[index])
        # Copy the analysis, which releases its cached fit.
        return Candidate(kind, replace(analysis), index, value, reasons)

    def apply_choice(self, start: Candidate, choice: Choice) -> Iterator[Candidate]:
        """Yield each variant of `start` with `choice` added."""
        variants: list[Variant] = []
        with suppress(*UNDEFINED_FORMULA_ERRORS):
            variants = list(choice.generate_variants(start.analysis))
        while variants:
            analysis, detail = variants.pop(0)
            citations = tuple(citation for citation in choice.citations if citation.applies_to(analysis))
            reason = Reason(choice.id, f"{choice.description} {detail}".strip(), citations)
            with suppress(*UNDEFINED_FORMULA_ERRORS):
                yield self.build_candidate("convention", analysis, (*start.reasons, reason))

    def apply_convention(self, start: Candidate, convention: Convention) -> Iterator[Candidate]:
        """Yield the variants that change the value. One without a citation must also give a new value."""
        known = [start.value]
        has_uncited_choice = any(not reason.users for reason in start.reasons)  # two would match anything
        for choice in (choice for choice in convention.choices if choice.citations or not has_uncited_choice):
            values = [start.value] if choice.citations else list(known)
            for candidate in self.apply_choice(start, choice):
                if not any(is_equal_to_rounding(candidate.value, value) for value in values):
                    values.append(candidate.value)
                    yield candidate
            known += values

    def search_conventions(self) -> list[Candidate]:
        """Return every combination of choices in which each one changes the value."""
        candidates = [self.base]
        for stage in STAGES:
            for start in [start for start in candidates if len(start.reasons) < MAX_CHOICES]:
                start = start._replace(analysis=replace(start.analysis))  # the copy's fit is not retained
                for convention in stage:
                    if convention.applies_to(start.analysis):
                        candidates += self.apply_convention(start, convention)
        return candidates[1:]

    def find_default_choices(self) -> tuple[Reason, ...]:
        """Return the choices that the user's options imply, where another choice would change the value."""
        reasons = []
        for convention in filter(lambda convention: convention.applies_to(self.base_analysis), CONVENTIONS):
            tried = [c for choice in convention.choices for c in self.apply_choice(self.base, choice)]
            unchanged = [c for c in tried if is_equal_to_rounding(c.value, self.base.value)]
            if 0 < len(unchanged) < len(tried):
                reasons.append(unchanged[0].reasons[0])
        return tuple(reasons)

    def search_mutants(self) -> Iterator[Candidate]:
        dependencies = self.base_analysis.find_dependencies()
        for mutant in MUTANTS.values():
            if dependencies.intersection(mutant.overrides):
                with suppress(*UNDEFINED_FORMULA_ERRORS):
                    mutated = self.base_analysis.with_mutation(mutant.overrides)
                    if mutated.value.shape == self.base_analysis.value.shape:
                        reason = Reason(mutant.id, mutant.explanation)
                        yield self.build_candidate("mistake", mutated, (reason,))

    def read_subject_value(self) -> Iterator[Candidate]:
        """Yield the checked program's value, which may have an error that no mutant reproduces."""
        evaluation, quantity = self.report.evaluation, self.base_analysis.quantity
        if self.index is not None and evaluation.offers(quantity.id):
            with suppress(SubjectError, UnsupportedCaseError):
                reason = Reason("subject", f"It is the value that {evaluation.subject.name} gives here.")
                value = float(evaluation.get_actual(quantity)[self.index])
                yield Candidate("subject", self.base_analysis.without_call(), self.index, value, (reason,))

    def compute_tolerance(self, value: float, rtol: float) -> float:
        """Return the largest accepted distance from the claim, for a `value` that is accurate to `rtol`."""
        if self.base_analysis.quantity.comparator is PROBABILITY and value > 0:
            rtol *= max(1, -2 * np.log(value))
        return self.claim.margin + rtol * abs(value)

    def matches_claim(self, value: float, rtol: float) -> bool:
        distance = abs(value - self.claim.number)
        return bool(np.isfinite(value) and distance <= self.compute_tolerance(value, rtol))

    def build_explanation(self, candidate: Candidate, rtol: float | None = None) -> Explanation:
        """Explain `candidate`. If `rtol` is given, search for a statsmodels call that is that accurate."""
        kind, analysis, index, value, reasons = candidate
        index, call, call_error = index or (), None, None
        if rtol is not None and not isinstance(self.report.evaluation.failure, UnsupportedCaseError):

            def is_acceptable(actual: float) -> bool:
                """Compare with the reference too, or a claim of few digits would accept any call."""
                atol = self.compute_tolerance(value, max(rtol, 1e-6)) - self.claim.margin
                return abs(actual - value) <= atol and self.matches_claim(actual, rtol)

            results = None if self.results is None else detach_results(self.results)
            call, call_error = find_working_call(analysis, index, results, is_acceptable)
        reasons = self.find_default_choices() if kind == "as asked" else reasons
        entry, to_the_digit = format_entry_label(analysis, index), self.matches_claim(value, ROUNDING_RTOL)
        return Explanation(kind, value, reasons, entry, to_the_digit, call, call_error)

    def run(self) -> Match:
        conventions = self.search_conventions()
        if all(candidate.entry_index is None for candidate in (self.base, *conventions)):
            raise self.build_entry_error()
        candidates = [self.base, *sorted(conventions, key=lambda candidate: len(candidate.reasons))]
        candidates += select_distinct([*self.search_mutants()], candidates, is_equal_to_rounding)
        rtol = ROUNDING_RTOL
        if self.base_analysis.case.random:
            rtol = OPTIMISER_RTOL**2 if self.base_analysis.quantity_id in LIKELIHOOD_IDS else OPTIMISER_RTOL
        is_close = partial(np.isclose, rtol=rtol, atol=0)
        candidates += select_distinct(self.read_subject_value(), candidates[: 1 + len(conventions)], is_close)
        matching = [c for c in candidates if self.matches_claim(c.value, ROUNDING_RTOL)]
        matching = matching or [c for c in candidates if self.matches_claim(c.value, rtol)]
        is_ambiguous = bool(matching) and self.is_ambiguous(matching, candidates, is_close)
        simplest = select_simplest(matching)
        explanations = [
            self.build_explanation(candidate, rtol if i < MAX_EXPLANATIONS else None)
            for i, candidate in enumerate(simplest)
        ]
        nearest = [] if matching else list(map(self.build_explanation, self.find_nearest(candidates)))
        entry = self.claim.entry if self.index is None else format_entry_label(self.base_analysis, self.index)
        quantity_id = self.base_analysis.quantity_id
        return Match(self.claim, quantity_id, entry, self.base.value, explanations, nearest, is_ambiguous)

    def is_ambiguous(
        self, matching: Sequence[Candidate], candidates: Sequence[Candidate], is_close: Comparator
    ) -> bool:
        """Whether different values match the digits of the claim, or one may match them by chance."""
        number, margin = self.claim.number, self.claim.margin
        if any(not is_close(candidate.value, matching[0].value) for candidate in matching):
            return True
        if matching[0].value == number and self.base_analysis.quantity_id in COUNT_IDS:
            return False
        radius = NEIGHBOURHOOD_RTOL * abs(number)
        others = {
            f"{candidate.value:.9g}" for candidate in candidates if abs(candidate.value - number) < radius
        }
        may_be_chance = matching[0] is not self.base and len(others) * margin > MAX_CHANCE_RATE * radius
        return may_be_chance or self.claim.digits < MIN_DIGITS

    def find_nearest(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        def compute_distance(candidate: Candidate) -> float:
            """Round the distance, so that the simpler of two equal values stays first."""
            return float(f"{abs(candidate.value - self.claim.number):.6g}")

        nearest: list[Candidate] = []
        for candidate in sorted((c for c in candidates if np.isfinite(c.value)), key=compute_distance):
            if len(nearest) < NEAREST_COUNT:
                nearest += select_distinct([candidate], nearest, is_equal_to_rounding)
        return nearest


def select_distinct(
    new: Iterable[Candidate], old: Sequence[Candidate], is_close: Comparator
) -> list[Candidate]:
    """Return the candidates in `new` whose value no candidate in `old` has."""
    return [
        candidate for candidate in new if not any(is_close(candidate.value, other.value) for other in old)
    ]


def select_simplest(matching: Sequence[Candidate]) -> list[Candidate]:
    """Drop any candidate that only adds choices to another, or needs more of them for the same value."""

    def is_redundant(candidate: Candidate, other: Candidate) -> bool:
        has_fewer_reasons = len(other.reasons) < len(candidate.reasons) and candidate.kind == "convention"
        return has_fewer_reasons and (
            is_equal_to_rounding(candidate.value, other.value)
            or set() < set(other.reasons) < set(candidate.reasons)
        )

    return [
        candidate for candidate in matching if not any(is_redundant(candidate, other) for other in matching)
    ]


def trace_claim(report: Report, claim: Claim, source: FormulaSource | None, results: Any) -> Match:
    """Return the match of `claim`, which has an `error` if the claim is invalid."""
    message = claim.error
    if message is None:
        try:
            return Search(report, claim, source, results).run()
        except InputError as error:
            message = str(error)
    return Match(claim, "", "", np.nan, [], [], too_few_digits=False, error=message)


def find_matches(
    report: Report,
    claims: Sequence[Claim],
    table_or_results: Any,
    weights: str | None,
    cluster: str | Sequence[str],
) -> list[Match]:
    """Trace each claim. With a table, `weights` and `cluster` name the columns that were checked."""
    if not claims:
        return []
    with suppress_warnings():
        if isinstance(table_or_results, pd.DataFrame):
            columns = [cluster] if isinstance(cluster, str) else list(map(str, cluster or ()))
            source = FormulaSource(table_or_results, str(report.case.formula), weights, columns)
            matches = [trace_claim(report, claim, source, None) for claim in claims]
        else:
            model_source = recover_source(report.case, table_or_results.model)
            matches = [trace_claim(report, claim, model_source, table_or_results) for claim in claims]
    require_one_valid([match.error for match in matches])
    return matches
