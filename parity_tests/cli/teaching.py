"""lmparity explain and lmparity book."""

from argparse import ArgumentParser, Namespace

from parity_tests.cli.command import Command, CommandResult, import_book
lazy from parity_tests.core import output
lazy from parity_tests.core.text import escape_control_characters
lazy from parity_tests.reports.explain import explain_quantity


def add_explain_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="such as lm.average_se")


def execute_explain(args: Namespace) -> CommandResult:
    return CommandResult(True, explain_quantity(args.id))


EXPLAIN = Command(
    "explain",
    "Show one quantity's equation, source and values, or list them all.",
    add_explain_arguments,
    execute_explain,
)


def add_book_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")


def execute_book(args: Namespace) -> CommandResult:
    output.require_writable_file(args.file, output.BOOK)
    output.write_file(args.file, import_book().render_book(), output.BOOK)
    return CommandResult(True, [f"Wrote {escape_control_characters(args.file)}."])


BOOK = Command("book", "Write the teaching book as one HTML page.", add_book_arguments, execute_book)
