r"""Templates, and the filters that turn LaTeX and code into HTML.

In a template's own text, \( \) and \[ \] hold mathematics and backticks hold code. They are converted
as the file is read, so nothing that is filled in later is ever taken for them.
"""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from parity_tests.core.text import escape_control_characters
from parity_tests.reports.entries import format_matrix, format_number

# For what latex2mathml does not support, and what browsers typeset badly.
LATEX_SUBSTITUTIONS = {
    r"\\arg": r"\\operatorname{arg}",
    r"(?<=[\w}]) (?=\\log|\\operatorname)": r" \\, ",
    r"(\\log|\\operatorname\{\w+\})(?= ?(?!\\left)[\w\\|])": r"\1\\,",
    r"\\operatorname": r"\\text",
    r"(?<![\\a-zA-Z])(SS[ET]?|MS|AIC|BIC|df|se)(?![a-zA-Z])": r"\\text{\1}",
    r"(?<=[=(,]) ?-": "{-}",
    r"\\bar": r"\\overline",
    r"'": r"\\text{′}",
}
MATHML_SUBSTITUTIONS = {
    r"<mi>&#x000B1;</mi>": "<mo>±</mo>",
    r"<m[io]>(&#x0007E;|~)</m[io]>": "<mo>∼</mo>",
    r"<mo([^>]*>&#x000(?:7C|2F);)": r'<mo lspace="0" rspace="0"\1',
    r"<math [^>]*>": "<math>",
}


def apply_substitutions(text: str, substitutions: dict[str, str]) -> str:
    for pattern, replacement in substitutions.items():
        text = re.sub(pattern, replacement, text)
    return text


@cache
def render_math(latex: str) -> Markup:
    mathml = apply_substitutions(
        convert(apply_substitutions(latex, LATEX_SUBSTITUTIONS)), MATHML_SUBSTITUTIONS
    )
    if "\\" in mathml:
        raise ValueError(f"LaTeX that does not convert: {latex}")
    return Markup(mathml)


def render_equation(latex: str) -> Markup:
    """Render a display equation, in parts that a narrow page can stack."""
    parts = [render_math(part.strip()) for part in re.split(r"(?<=,) *\\quad", latex)]
    return Markup('<div class="equation">{}</div>').format(Markup().join(parts))


@cache
def highlight_code(text: str, language: str = "python") -> Markup:
    return Markup(highlight(str(text), get_lexer_by_name(language), HtmlFormatter(nowrap=True)).rstrip())


def convert_backticks(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", text)


def mark_difference(actual: str, expected: str) -> Markup:
    """Highlight `actual` from the first character that differs from `expected`."""
    if re.sub(r"\.0+$", "", actual) == re.sub(r"\.0+$", "", expected):
        return escape(actual)
    prefix_length = max(k for k in range(len(actual)) if actual[:k] == expected[:k])
    return Markup("{}<mark>{}</mark>").format(actual[:prefix_length], actual[prefix_length:])


def prevent_line_breaks(text: str) -> Markup:
    """Escape `text` so that a line breaks only at spaces, and not at a minus sign or within a name."""
    parts = escape_control_characters(text).split(" ")
    return Markup(" ").join(
        Markup('<span class="nowrap">{}</span>').format(part) if re.search(r"[-/(\[]", part) else part
        for part in parts
    )


def load_template(name: str) -> str:
    text = files(__package__).joinpath(name).read_text(encoding="utf-8")
    text = re.sub(r"\\\[(.+?)\\\]", lambda m: render_equation(m[1]), text, flags=re.DOTALL)
    return convert_backticks(re.sub(r"\\\((.+?)\\\)", lambda m: render_math(m[1]), text))


def build_environment(**context: Any) -> Environment:
    environment = Environment(
        loader=FunctionLoader(load_template),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= context | {"zip": zip}
    environment.filters |= {
        "math": render_math,
        "equation": render_equation,
        "code": highlight_code,
        "marked": mark_difference,
        "printable": escape_control_characters,
        "no_line_breaks": prevent_line_breaks,
        "n": format_number,
        "numbers": format_matrix,
        "percent": "{:.1%}".format,
        "prose": lambda text: Markup(convert_backticks(str(escape(text)))),
        "sentence": lambda text: re.sub(r"^[a-z]{2,} ", lambda m: m[0].title(), text.rstrip(".")) + ".",
    }
    return environment
