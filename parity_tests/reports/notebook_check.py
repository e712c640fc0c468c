"""A check as a notebook shows it. It needs nothing from the extra `book`."""

from html import escape

import pandas as pd

from parity_tests.audit.check import Report
from parity_tests.core.text import escape_control_characters
from parity_tests.reports import check_tables, text_check


def render_element(name: str, text: str) -> str:
    return f"<{name}>{escape(escape_control_characters(text))}</{name}>"


def render_table(rows: check_tables.Rows, heading: bool = True) -> str:
    cells = [[escape_control_characters(cell) for cell in row] for row in rows]
    with pd.option_context("display.max_colwidth", None):
        frame = pd.DataFrame(cells[heading:], columns=cells[0] if heading and cells else None)
        return frame.to_html(index=False, header=heading, border=0) if rows else ""


def render_check(report: Report) -> str:
    formula, description = report.model
    parts = [
        f"<p>{render_element('code', formula)}, {escape(escape_control_characters(description))}</p>",
        f"<p>{render_element('b', report.headline)}</p>",
    ]
    parts += [
        render_element("p", text) for text in (*report.details, *(f"Why: {cause}" for cause in report.causes))
    ]
    if not report.has_reference:
        return "\n".join(parts)
    if report.mend:
        parts += [
            render_element("p", f"Workaround: {report.mend.advice} {text_check.WORKAROUND_VERIFIED}"),
            render_element("pre", report.mend.code),
        ]
    elif report.can_have_workaround:
        parts.append(render_element("p", text_check.NO_WORKAROUND))
    parts += [
        render_element("p", check_tables.format_title(report)),
        render_table(check_tables.format_coefficients(report)),
    ]
    parts.append(render_table(check_tables.format_variances(report), heading=False))
    notes = (*check_tables.generate_footnotes(report), *report.remarks, *report.notes, report.secondary_note)
    parts += [render_element("p", note) for note in notes if note]
    return "\n".join([*parts, render_table(check_tables.format_quantities(report))])
