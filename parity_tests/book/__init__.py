"""The teaching book, and the page for one check. Needs the extra `book`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import matplotlib  # noqa: F401 (its absence must show on import, like that of the other three)
import numpy as np
from jinja2.utils import Namespace

from parity_tests.audit.check import Report
from parity_tests.book import experiments, markup, outline
from parity_tests.core.model import Outcome, Verdict
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.comparison import tolerance
from parity_tests.harness.defects.registry import DEFECTS
from parity_tests.harness.mutants import MUTANTS
from parity_tests.harness.quantities import CATALOGUE, TOPICS, select_quantities
from parity_tests.harness.subjects import frozen_r
from parity_tests.reports import calls, check_tables, entries, equations, source, text_check
from parity_tests.store import FIXTURES
from reference_impl import (
    algebra,
    anova,
    clusters,
    design,
    diagnostics,
    estimation,
    inference,
    influence,
    ols,
    prediction,
    robust,
    series,
)
from reference_impl.mixed import dense, summaries, symmetry
lazy from parity_tests.book import convention_examples, exercises, figures

MODULES = (
    algebra,
    design,
    estimation,
    ols,
    inference,
    anova,
    prediction,
    influence,
    diagnostics,
    robust,
    clusters,
    series,
)
FORMULAS = [
    function
    for module in (*MODULES, dense, summaries, symmetry)
    for function in vars(module).values()
    if getattr(function, "__module__", None) == module.__name__ and source.get_equations(function)
]


def render_template(template: str, **context: Any) -> str:
    shown = set[Any]()

    def is_first_use(key: Any) -> bool:
        """True once for each key, so that nothing is rendered twice."""
        is_new = key not in shown
        shown.add(key)
        return is_new

    tables = {"CATALOGUE": CATALOGUE, "TOPICS": TOPICS, "DEFECTS": DEFECTS}
    environment = markup.build_environment(
        is_first_use=is_first_use, shown=shown, entries=entries, source=source, **tables, **context
    )
    return outline.add_heading_links(environment.get_template(template).render())


def render_book() -> str:
    modules = (*MODULES, dense, summaries, symmetry, experiments, figures, calls, equations, outline)
    with suppress_warnings():
        return render_template(
            "book.html",
            **{module.__name__.rpartition(".")[2]: module for module in modules},
            np=np,
            tolerance=tolerance,
            fit=entries.get_fit,
            case=lambda name: entries.get_reference(name).case,
            select=select_quantities,
            FORMULAS=FORMULAS,
            MUTANTS=MUTANTS,
            EXERCISES=exercises.EXERCISES,
            position=Namespace(chapter=""),
            conventions=convention_examples,
            R=frozen_r.load_recording(),
            gls=json.loads((FIXTURES / "mixed/r_results.json").read_text(encoding="utf-8"))["gls"],
            statsmodels_version=version("statsmodels"),
        )


def render_check_page(report: Report, matches: Sequence[str] = ()) -> str:
    with suppress_warnings():
        supported = [o for o in report.outcomes if o.verdict is not Verdict.UNSUPPORTED]
        entries_by_id = {
            o.quantity: build_check_entry(report, o) for o in supported if o.quantity in report.quantities
        }
        return render_template(
            "check.html",
            report=report,
            entries_by_id=entries_by_id,
            matches=matches,
            calls=calls,
            text=text_check,
            tables=check_tables,
            max_rows=50,
        )


def build_check_entry(report: Report, outcome: Outcome) -> entries.Entry:
    """Return a quantity's entry, with the check's verdict and only the verified digits."""
    quantity, expected = CATALOGUE[outcome.quantity], report.get_expectation(outcome.quantity)
    if check_tables.format_verdict(report, outcome) == check_tables.CORRECT_LABEL:
        outcome = replace(outcome, verdict=Verdict.AGREES)
    actual = entries.build_subject_value(
        report.evaluation.select_accessor(outcome.call),
        report.base_reference,
        quantity,
        expected.value,
        outcome,
    )
    return entries.Entry(quantity, report.base_reference, expected.value, [actual], expected.uncertainty)
