"""A check as plain text: the model, the verdict, and the reference values."""

from parity_tests.audit.check import Report
from parity_tests.core.text import escape_control_characters, format_paragraph
from parity_tests.reports import check_tables
from parity_tests.reports.terminal import format_precision_note, format_table

NO_WORKAROUND = "No workaround that lmparity tried passes on these data. Use the table below."
WORKAROUND_VERIFIED = "With that change, the check passes on your data."


def format_workaround(report: Report) -> list[str]:
    if not report.mend:
        return format_paragraph(NO_WORKAROUND, "  ") if report.can_have_workaround else []
    code = [f"    {report.mend.code}"] if report.mend.code else []
    return [*format_paragraph(f"Workaround: {report.mend.advice} {WORKAROUND_VERIFIED}", "  "), *code]


def format_summary(report: Report) -> list[str]:
    """Return the lines for the model, the verdict, its causes and the workaround."""
    lines = [*format_paragraph(", ".join(report.model)), escape_control_characters(report.headline)]
    lines += [line for detail in report.details for line in format_paragraph(detail, "  ")]
    lines += [line for cause in report.causes for line in format_paragraph(f"Why: {cause}", "  ")]
    return [*lines, *format_workaround(report)]


def format_check(report: Report) -> list[str]:
    if not report.has_reference:
        return format_summary(report)
    lines = [*format_summary(report), "", *format_paragraph(check_tables.format_title(report))]
    lines += format_table(check_tables.format_coefficients(report), 1, "  ")
    if variances := check_tables.format_variances(report):
        lines += ["", *format_table(variances, 1, "  ")]
    lines += [
        line for note in check_tables.generate_footnotes(report) for line in format_paragraph(note, "  ")
    ]
    notes = [*report.remarks, *report.notes, *filter(None, [report.secondary_note])]
    notes += format_precision_note(report.evaluation.subject.precision)
    if notes:
        lines.append("")
    lines += [line for note in notes for line in format_paragraph(f"Note: {note}", "  ")]
    if listing := check_tables.format_quantities(report):
        lines += ["", *format_table(listing, 3)]
    return lines
