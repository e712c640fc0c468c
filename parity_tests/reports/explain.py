"""A quantity's entry, or the list of them all, as plain text."""

import re
import textwrap
import unicodedata

from parity_tests.core.model import InputError, suggest_name
from parity_tests.core.suppression import suppress_warnings
from parity_tests.core.text import WIDTH
from parity_tests.harness.defects.registry import DEFECTS
from parity_tests.harness.mutants import MUTANTS
from parity_tests.harness.quantities import CATALOGUE, TOPICS
from parity_tests.reports import calls, entries, source
from parity_tests.reports.terminal import format_field, format_table

SYMBOLS = {
    "alpha": "α", "beta": "β", "chi": "χ", "ell": "ℓ", "lambda": "λ", "mu": "μ", "nu": "ν", "pi": "π",
    "rho": "ρ", "sigma": "σ", "theta": "θ", "Omega": "Ω", "Sigma": "Σ", "Psi": "Ψ",
    "sum": "Σ", "prod": "Π",
    "partial": "∂", "pm": "±", "le": "≤", "sim": "~", "mid": "|", "cdot": "·", "cdots": "…", "ldots": "…",
    "otimes": "⊗", "times": "×", "quad": " ", "left": "", "right": "", ",": " ",
}  # fmt: skip
ACCENTS = {"hat": "\u0302", "tilde": "\u0303", "bar": "\u0304"}
ARGUMENT = r"\{([^{}]*)\}"


def _parenthesise(text: str) -> str:
    atom = re.fullmatch(r"\d+|(?!\d)[\w^'√]*(\([^()]*\))?(\^2)?|∂ \w+", text.strip())
    return text.strip() if atom else f"({text.strip()})"


def _format_fraction(match: re.Match[str]) -> str:
    text = f"{_parenthesise(match[1])} / {_parenthesise(match[2])}"
    is_factor = re.match(r" *[^ =,+)}-]", match.string[match.end() :])
    return f"({text})" if is_factor else text


def convert_latex(latex: str) -> str:
    """Convert an equation to one line of Unicode."""
    text = re.sub(r"\\([a-zA-Z]+|,)", lambda m: SYMBOLS.get(m[1], m[0]), latex)
    text = re.sub(r"\\(hat|bar|tilde) ?\{?(\w)(?:(?<=\{.)\})?", lambda m: m[2] + ACCENTS[m[1]], text)
    for _ in range(text.count("{")):  # from the innermost braces outwards
        text = re.sub(rf"\\frac{ARGUMENT}{ARGUMENT}", _format_fraction, text)
        text = re.sub(rf"\\sqrt{ARGUMENT}", r"√(\1)", text)
        text = re.sub(rf"\\(?:operatorname|text){ARGUMENT}", r"\1", text)
        text = re.sub(rf"([_^]){ARGUMENT}", lambda m: m[1] + _parenthesise(m[2]), text)
    text = (
        re.sub(r"\\(log|exp|arg|min|max)", r" \1", text)
        .replace("( ", "(")
        .replace("^(-1)", "⁻¹")
        .replace("^2", "²")
    )
    return unicodedata.normalize("NFC", " ".join(text.split()))


def format_block(label: str, text: str) -> list[str]:
    return [f"  {'' if i else label:<13}{line}".rstrip() for i, line in enumerate(text.splitlines())]


def format_paragraph(label: str, text: str) -> list[str]:
    return format_block(label, textwrap.fill(text, WIDTH - 15))


def format_listing() -> list[str]:
    lines = []
    for topic, quantities in TOPICS.items():
        lines += [topic.capitalize()]
        lines += [line for q in quantities for line in format_field(f"{q.id:<26}", q.description)] + [""]
    return [*lines, "lmparity explain ID shows one in full."]


def format_values(entry: entries.Entry) -> list[str]:
    """Return a table with a column for each program, and a row for each entry that is shown."""
    labels = [", ".join(filter(None, (a, b))) for a in entry.get_labels(0) for b in entry.get_labels(1)]
    columns = [
        ["-"] * len(labels) if value is None else [cell for row in entry.format_cells(value) for cell in row]
        for value in (entry.value, *(subject.value for subject in entry.subject_values))
    ]
    rows = [row for row in zip(labels, *columns, strict=True) if row[1] not in "⋮⋯⋱"]
    if len(rows) < len(labels):
        rows.append(("...", "", "", ""))
    header = ["", "reference", *(subject.name for subject in entry.subject_values)]
    return format_table(
        [header, *rows, ["", "", *(subject.verdict for subject in entry.subject_values)]], 1, "  "
    )


def explain_quantity(id: str | None) -> list[str]:
    if id is None:
        return format_listing()
    if id not in CATALOGUE:
        raise InputError(f"there is no quantity {id!r}; {suggest_name(id, CATALOGUE)}")
    with suppress_warnings():
        entry = entries.build_entry(id)
    formula, case = entry.formula, entry.reference.case
    lines = [*textwrap.wrap(f"{id}: {entry.quantity.description}", WIDTH), ""]
    lines += format_block("equation", "\n".join(map(convert_latex, entry.equations)))
    lines += format_paragraph("", entry.equation_notes)
    lines += [*format_paragraph("meaning", source.get_description(formula)), ""]
    for function in (entry.getter, formula):
        lines += [
            f"  # {function.__module__}",
            *textwrap.indent(source.get_source(function), "  ").splitlines(),
            "",
        ]
    lines += format_paragraph("route", entry.route)
    programs = calls.format_programs(id, case)
    lines += [*format_block("data", calls.format_data_loading(case.name)), ""]
    lines += format_block("reference", programs.reference)
    lines += format_block("statsmodels", programs.statsmodels or "no call of its own")
    lines += format_block("R", programs.r or "no call of its own")
    lines += ["", f"On {case.name}: {case.formula}, {len(case.y)} rows", *format_values(entry), ""]
    if case.random:
        lines += format_paragraph(
            "digits", "Each program is shown at its own variance estimates, and compared there."
        )
    for defect in (DEFECTS[key] for subject in entry.subject_values for key in subject.outcome.defects):
        lines += format_paragraph("defect", f"{defect.title}. {defect.cause}")
    for mutant in (m for m in MUTANTS.values() if m.quantity_id == id):
        lines += format_paragraph("mutant", mutant.explanation)
    return "\n".join(lines).rstrip().splitlines()
