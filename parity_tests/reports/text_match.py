"""Where each number given to --match comes from, as plain text and as HTML."""

import math
from collections.abc import Sequence
from html import escape

from parity_tests.audit.conventions.convention import Citation
from parity_tests.audit.match import MAX_EXPLANATIONS, Explanation, Match
from parity_tests.core.text import escape_control_characters, format_paragraph
from parity_tests.reports.terminal import format_field, format_number
lazy from parity_tests.audit.conventions.calls import IMPORTS

LABEL_WIDTH = 11
EVIDENCE = {"run": "seen in a run", "manual": "from the manual"}


def _format_citations(citations: Sequence[Citation]) -> str:
    text = "; ".join(f"{citation.program} ({EVIDENCE[citation.evidence]})" for citation in citations)
    return text.replace("`", "")


def describe_explanation(explanation: Explanation) -> str:
    parts = [reason.text for reason in explanation.reasons]
    if explanation.kind == "mistake":
        return f"A mistake gives it: {parts[0]}."
    if explanation.kind == "as asked":
        parts.insert(0, "It is the value for the model and options as given.")
    return " ".join(parts)


def _format_value(match: Match, value: float) -> str:
    """Use more digits than the claim has, to distinguish close values."""
    return format_number(value, f".{min(max(match.claim.digits + 1, 6), 15)}g")


def _format_field(label: str, text: str) -> list[str]:
    """A `label` that is too long for its column, as a long number is, gets a separate line."""
    return format_field(label, text) if len(label) < LABEL_WIDTH else [f"  {label}", *format_field("", text)]


def _format_call(explanation: Explanation) -> list[str]:
    if explanation.call:
        statements = map(escape_control_characters, explanation.call.split("\n"))
        return [f"  {'' if i else 'To get it':<{LABEL_WIDTH}}{code}" for i, code in enumerate(statements)]
    if explanation.kind not in ("as asked", "convention"):
        return []
    text = "We know of no call of statsmodels that gives it."
    if explanation.call_error:
        text += f" One that we tried {explanation.call_error}"
    return _format_field("To get it", text)


def _format_explanation(match: Match, explanation: Explanation) -> list[str]:
    text = describe_explanation(explanation)
    if explanation.entry != match.entry:
        text += f" The entry is then called {explanation.entry}."
    if not explanation.to_the_digit:
        text += " The last digits differ, by no more than two optimisers may."
    lines = _format_field(_format_value(match, explanation.value), text)
    for reason in explanation.reasons:
        if reason.users:
            prefix = f"{reason.id}: " if len(explanation.reasons) > 1 else ""
            lines += _format_field("Used by", prefix + _format_citations(reason.users))
    return lines + _format_call(explanation)


def _format_match(match: Match) -> list[str]:
    claim, explanations = escape_control_characters(match.claim.text), match.explanations
    if match.error:
        return format_paragraph(f"{claim} was not traced: {match.error}.")
    base_value = ""
    if math.isfinite(match.value) and not (explanations and explanations[0].kind == "as asked"):
        base_value = f" For the options as given, the value is {_format_value(match, match.value)}."
    if not explanations:
        lines = format_paragraph(f"{claim}: no convention or listed mistake gives this number.{base_value}")
        if match.nearest:
            lines.append("  The nearest are:")
        for nearest in match.nearest:
            lines += _format_field(_format_value(match, nearest.value), describe_explanation(nearest))
        return [*lines, "  Check that the other program had the same rows, terms, weights and clusters."]
    if match.too_few_digits:
        verdict = "too few digits were typed to tell where this comes from. Type more, if you have them."
    else:
        verdict = "we can reproduce this number."
    lines = format_paragraph(f"{claim}: {verdict}{base_value}") + _format_explanation(match, explanations[0])
    for explanation in explanations[1:MAX_EXPLANATIONS]:
        lines += ["  or", *_format_explanation(match, explanation)]
    if len(explanations) > MAX_EXPLANATIONS:
        lines.append(f"  Further explanations: {len(explanations) - MAX_EXPLANATIONS}.")
    return lines


def format_matches(results: Sequence[Match]) -> list[str]:
    """Return the lines that follow the report of a check."""
    lines = [line for match in results for line in ("", *_format_match(match))]
    if any(explanation.call for match in results for explanation in match.explanations):
        lines += ["", f"Each call was tried on your data, after: {IMPORTS}"]
    return lines


def render_html(results: Sequence[Match]) -> str:
    text = "\n".join(format_matches(results)).strip()
    return f"<pre>{escape(text)}</pre>" if text else ""
