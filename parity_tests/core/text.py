"""Text for a terminal. It needs no numpy, so that the pytest plugin can load it before the user's code."""

import textwrap

WIDTH = 110


def escape_control_characters(text: object) -> str:
    """Return `text` with each non-printable character as its escape sequence."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def wrap_text(text: object, initial_indent: str, subsequent_indent: str) -> list[str]:
    """Wrap `text` to WIDTH. Lines break at spaces only, so that no name or number is split."""
    return textwrap.wrap(
        escape_control_characters(text),
        WIDTH,
        initial_indent=initial_indent,
        subsequent_indent=subsequent_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def format_paragraph(text: str, indent: str = "") -> list[str]:
    """Wrap `text`, with a hanging indent if `indent` is not empty."""
    return wrap_text(text, indent, indent + "  " if indent else "")
