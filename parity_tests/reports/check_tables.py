"""The tables of a check, as rows of text. The terminal, the notebook and the page all show these."""

from collections.abc import Iterator

import numpy as np

from parity_tests.audit.check import Report, formatting
from parity_tests.core.model import Outcome, Verdict
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.quantities import CATALOGUE, comparators
from parity_tests.reports.terminal import MAX_ROWS, format_number

HEADINGS = {
    "estimate": ("estimate", 7),  # the heading, and the maximum number of digits
    "se": ("std. error", 6),
    "df": ("df", 4),
    "t": ("t", 4),
    "pvalue": ("p-value", 3),
    "lower": ("lower", 5),
    "upper": ("upper", 5),
}
LISTED_DIGITS = 10
CORRECT_LABEL = "correct"
type Rows = list[list[str]]


def format_title(report: Report) -> str:
    level = f"{1 - report.case.alpha:.0%} limits"
    if report.case.random:
        location = "the fit's own variances" if report.case.scope.fixed_ratios else "the optimum"
        return f"Reference values at {location}, with lme4's standard errors, Satterthwaite's t and {level}"
    return f"Reference values, with {level}"


def format_coefficients(report: Report) -> Rows:
    columns = report.get_table_columns()
    if np.isinf(columns["df"][0]).any():
        del columns["df"]
    cells = {
        name: [
            formatting.format_certain_digits(x, error, HEADINGS[name][1])
            for x, error in zip(*column, strict=True)
        ]
        for name, column in columns.items()
    }
    if "df" in cells:
        cells["df"] = [
            cell.rstrip("0").rstrip(".") if "." in cell and "e" not in cell else cell for cell in cells["df"]
        ]
    is_underflow = columns["pvalue"][0] < comparators.MIN_PROBABILITY
    cells["pvalue"] = [
        f"<{comparators.MIN_PROBABILITY:g}" if t else p
        for t, p in zip(is_underflow, cells["pvalue"], strict=True)
    ]
    headings = ["z" if name == "t" and "df" not in columns else HEADINGS[name][0] for name in columns]
    return [["", *headings], *map(list, zip(report.case.names, *cells.values(), strict=True))]


def format_variances(report: Report) -> Rows:
    if not report.case.random:
        return []
    rows = []
    for id, digits in (("lmm.variances", 6), ("lmm.sigma2", 6), ("lmm.loglik", 9)):
        expected = report.get_expectation(id)
        for index in np.ndindex(expected.value.shape):
            name = formatting.format_entry_name(report.case, CATALOGUE[id], index).removeprefix("the ")
            name = f"{'REML' if report.case.reml else 'ML'} log-likelihood" if id == "lmm.loglik" else name
            rows.append(
                [
                    name,
                    formatting.format_certain_digits(
                        expected.value[index], expected.uncertainty[index], digits
                    ),
                ]
            )
    return rows


def generate_footnotes(report: Report) -> Iterator[str]:
    case, fit = report.case, report.fit_check.reference.fit
    if case.random and not case.scope.fixed_ratios and fit.best.singular:
        yield "The optimum lies on the boundary: a variance is 0, or a correlation is ±1."
    if dropped := [case.names[j] for j in fit.columns.dropped]:
        is_affected = ~fit.columns.estimable_coefs
        is_affected[fit.columns.dropped] = False
        note = f"As in R, empty or dependent columns are dropped: {formatting.format_list(dropped)}."
        if is_affected.any():
            names = formatting.format_column_names(case, is_affected)
            note += f" The rows of {names} hold only with that choice."
        yield note


def format_quantities(report: Report) -> Rows:
    """Return rows for every quantity if requested, or else under the strict rule for the wrong ones."""
    check = report.fit_check
    if report.list_all or report.exact or check.only is not None:
        outcomes = report.outcomes
    else:
        outcomes = report.wrong if check.strict and not report.evaluation.failure else []
    with suppress_warnings():
        rows = [row for outcome in outcomes for row in _format_entries(report, outcome)]
    heading = ["quantity", "entry", "verdict", "actual", "expected", "correct digits" if report.exact else ""]
    return [heading, *rows] if rows else []


def format_verdict(report: Report, outcome: Outcome) -> str:
    """Return the label of `outcome` under the rule in force."""
    if any(wrong.quantity == outcome.quantity for wrong in report.wrong):
        return "raises" if outcome.diagnosis.startswith("raised") else "wrong"
    if outcome.verdict is Verdict.UNSUPPORTED:
        return "unsupported"
    is_printed = not report.fit_check.strict and outcome.quantity in report.fit_check.material.comparisons
    is_inconclusive = (
        outcome.verdict is Verdict.INCONCLUSIVE
        and not outcome.is_wrong
        and (np.isnan(outcome.reference) or not is_printed)
    )
    return "inconclusive" if is_inconclusive else CORRECT_LABEL


def _format_entries(report: Report, outcome: Outcome) -> Iterator[list[str]]:
    """Yield a row for the worst entry, or for every entry of a small quantity that was selected."""
    label, digits = (
        format_verdict(report, outcome),
        format_number(outcome.digits, ".1f") if report.exact else "",
    )
    if outcome.quantity not in report.quantities:
        yield [outcome.quantity, "", label, "-", "-", digits]
        return
    check, quantity = report.fit_check, CATALOGUE[outcome.quantity]
    comparison = check.compare_for_report(outcome)
    expected = comparison.expected if comparison else report.get_expectation(quantity.id)
    indices = [comparison.worst_index if comparison else (0,) * expected.value.ndim]
    if check.only is not None and not check.strict and expected.value.size <= 2 * MAX_ROWS:
        indices = list(np.ndindex(expected.value.shape))
    for index in indices if expected.value.size else ():
        entry_label = label
        if comparison and len(indices) > 1:
            entry_label = (
                "undefined"
                if not comparison.defined[index]
                else label
                if comparison.mismatched[index]
                else CORRECT_LABEL
            )
        value = formatting.format_certain_digits(
            expected.value[index], expected.uncertainty[index], LISTED_DIGITS
        )
        actual = formatting.format_number(comparison.actual[index], LISTED_DIGITS) if comparison else "-"
        yield [
            quantity.id,
            report.fit_check.reference.get_label(quantity, index),
            entry_label,
            actual,
            value,
            digits,
        ]
