"""One quantity as the book and `explain` show it. Every part is read from the code that is tested."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np

from parity_tests.audit.check import formatting
from parity_tests.core.model import Array, Outcome, Quantity, Verdict
from parity_tests.harness import subjects
from parity_tests.harness.cases import fixtures
from parity_tests.harness.comparison import oracle
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError
from parity_tests.harness.comparison.outcomes import compare_quantity
from parity_tests.harness.comparison.reference import Reference, make_reference
from parity_tests.harness.defects.matching import match_known_defect
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.harness.subjects import frozen_r
from parity_tests.reports import equations, source
from reference_impl import MixedFit

PREFERRED_EXAMPLES = (
    "worked-example",
    "u40",
    "u40-ml",
    "simulated-19-factors-formula",
)  # in order of preference
VERDICT_LABELS = {Verdict.KNOWN: "wrong (known defect)", Verdict.UNSUPPORTED: "offers none"}
ROUTE_DESCRIPTIONS = {
    "dense": "These values come from the n × n definitions in reference_impl/mixed/dense.py.",
    "fast": "The n × n definitions would be slow or lose digits on these data, so the values come from "
    "reference_impl/mixed/fast, which is tested against them.",
}
DIGITS_BY_COLUMN_COUNT = (10, 8, 7, 5)  # shown of a single number, and of one, two and more columns
MAX_SHOWN_ENTRIES = ((), (6,), (4, 3))  # entries shown along each axis


def format_number(value: Any, digits: int = 7) -> str:
    if value == np.round(value) and abs(value) < 10**digits:
        return str(int(value))
    return "NA" if np.isnan(value) else f"{value:#.{digits}g}".rstrip(".")


def format_matrix(matrix: Array, digits: int, template: Array | None = None) -> list[list[str]]:
    """Align the decimal points, if the entries of `template` are non-integers of similar magnitude."""
    template = matrix if template is None else template
    sizes = np.abs(template[np.isfinite(template) & (template != 0)])
    aligned = (sizes % 1).any() and 1e-3 < sizes.min() <= sizes.max() < min(10**digits, 1e3 * sizes.min())
    decimal_places = digits - 1 - int(np.floor(np.log10(sizes.max()))) if aligned else 0
    return [
        [
            f"{x:.{decimal_places}f}"
            if aligned and 1e-4 < abs(x) < 1e9 and x % 1
            else format_number(x, digits)
            for x in row
        ]
        for row in matrix
    ]


@dataclass(frozen=True)
class SubjectValue:
    """One program's value. `digits` is how many it shares with the reference, in its worst entry."""

    name: str
    outcome: Outcome
    value: Array | None
    digits: float

    @property
    def verdict(self) -> str:
        if self.outcome.verdict is not Verdict.AGREES or np.isnan(self.digits):
            return VERDICT_LABELS.get(self.outcome.verdict, self.outcome.verdict.value)
        count = int(self.digits)
        shared = "1 digit" if count == 1 else f"{count} digits"
        if count >= oracle.MAX_DIGITS:
            shared = "all digits"
        has_other_optimum = self.outcome.quantity.startswith("lmm.") and count < 4
        return f"agrees at its own variances; {shared} shared" if has_other_optimum else f"agrees, {shared}"


def build_subject_value(
    evaluation: CaseEvaluation, fit: Reference, quantity: Quantity, expected: Array, outcome: Outcome
) -> SubjectValue:
    try:
        value = None if outcome.verdict is Verdict.UNSUPPORTED else evaluation.get_actual(quantity)
    except SubjectError, UnsupportedCaseError:
        value = None
    digits = np.nan if value is None else oracle.count_correct_digits(quantity, fit, value, expected)
    return SubjectValue(evaluation.subject.name, outcome, value, digits)


@dataclass(frozen=True)
class Entry:
    quantity: Quantity
    reference: Reference
    value: Array
    subject_values: list[SubjectValue]
    error: Array | None = None  # of the value, if it is to be shown only as far as that allows

    @property
    def getter(self) -> source.Function:
        """The property of the fit that gives it."""
        return equations.get_property_function(self.quantity)

    @property
    def formula(self) -> source.Function:
        """The function that the property calls, under this case's options."""
        return equations.get_formula(self.quantity, self.reference.case)

    @property
    def equations(self) -> list[str]:
        """The quantity's equations, under this case's options."""
        return equations.get_case_equations(self.quantity, self.reference.case)

    @property
    def equation_notes(self) -> str:
        """The prose in the property's docstring, if that has an equation."""
        return source.get_description(self.getter) if source.get_equations(self.getter) else ""

    @property
    def estimator(self) -> source.Function | None:
        return equations.get_estimator(self.quantity, self.reference.case)

    @property
    def whitening(self) -> source.Function | None:
        return equations.get_whitening(self.reference.case)

    @property
    def route(self) -> str:
        """For a mixed model, which of the two implementations computed the values."""
        fit = self.reference.fit
        return ROUTE_DESCRIPTIONS[fit.route] if isinstance(fit, MixedFit) else ""

    def get_shown_indices(self, axis: int) -> list[int | None]:
        """Return the indices to print along `axis`, with None for the omitted ones."""
        if axis >= self.value.ndim:
            return [0]
        size, max_count = self.value.shape[axis], MAX_SHOWN_ENTRIES[self.value.ndim][axis]
        return [*range(size)] if size <= max_count else [*range(3), None]

    def get_labels(self, axis: int) -> list[str]:
        axis_quantity = replace(self.quantity, axes=self.quantity.axes[axis : axis + 1])
        return [
            "" if i is None or not axis_quantity.axes else self.reference.get_label(axis_quantity, (i,))
            for i in self.get_shown_indices(axis)
        ]

    def format_cells(self, value: Array) -> list[list[str]]:
        """Format the shown corner of `value` like the reference value, with dots for the rest."""
        rows, columns = self.get_shown_indices(0), self.get_shown_indices(1)
        corner = np.ix_(*([i for i in axis if i is not None] for axis in (rows, columns)))
        actual, expected = (np.atleast_2d(array.T).T[corner] for array in (value, self.value))
        cells = format_matrix(
            actual, DIGITS_BY_COLUMN_COUNT[min(len(columns), 3) if value.ndim else 0], expected
        )
        if self.error is not None and value is self.value:
            errors = np.atleast_2d(self.error.T).T[corner]
            for i, j in np.ndindex(expected.shape):
                digit_count = len(Decimal(cells[i][j]).as_tuple().digits) if np.isfinite(actual[i, j]) else 0
                verified_text = formatting.format_certain_digits(
                    expected[i, j], errors[i, j], digit_count or 1
                )
                if digit_count and verified_text != formatting.format_number(expected[i, j], digit_count):
                    cells[i][j] = verified_text
        if None in columns:
            cells = [[*row, "⋯"] for row in cells]
        if None in rows:
            cells.append(["⋱" if j is None else "⋮" for j in columns])
        return cells


@cache
def get_reference(name: str) -> Reference:
    return make_reference(
        fixtures.load_fixture(name) if name in fixtures.SOURCES else fixtures.load_simulated_cases()[name]
    )


def get_fit(name: str) -> Any:
    """Return the LinearFit or MixedFit of the example `name`."""
    return get_reference(name).fit


@cache
def get_evaluations(name: str) -> list[CaseEvaluation]:
    """statsmodels, run now, and R as it was recorded. Call within `suppress_warnings()`."""
    fit = get_reference(name)
    return [
        CaseEvaluation(subject, fit.case, fit)
        for subject in (subjects.load_subject("statsmodels"), frozen_r.SUBJECT)
    ]


def select_example(id: str) -> str:
    """Return the first example on which the most programs give this quantity."""
    quantity = CATALOGUE[id]
    for names in (PREFERRED_EXAMPLES, [*fixtures.SOURCES, *fixtures.load_simulated_cases()]):
        family_names = [
            name for name in names if bool(get_reference(name).case.random) == id.startswith("lmm.")
        ]
        if applicable_names := [name for name in family_names if get_reference(name).applies(quantity)]:
            return max(
                applicable_names,
                key=lambda name: sum(evaluation.offers(id) for evaluation in get_evaluations(name)),
            )
    raise LookupError(f"{id} applies to no fixture case")


def build_entry(id: str, name: str | None = None) -> Entry:
    quantity, name = CATALOGUE[id], name or select_example(id)
    fit, unsupported = get_reference(name), Outcome(name, id, Verdict.UNSUPPORTED)
    expected = fit.get_value(quantity).astype(float)
    outcomes = [
        (
            evaluation,
            compare_quantity(evaluation, quantity, match_known_defect)
            if evaluation.offers(id)
            else unsupported,
        )
        for evaluation in get_evaluations(name)
    ]
    return Entry(
        quantity,
        fit,
        expected,
        [
            build_subject_value(evaluation, fit, quantity, expected, outcome)
            for evaluation, outcome in outcomes
        ],
    )
