"""The command-line entry point. Numerical libraries are imported only when a subcommand needs them."""

import argparse
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from typing import NoReturn, TextIO
lazy from importlib.metadata import version

from parity_tests.cli import check, run, snapshots, teaching, watch

COMMANDS = (
    run.RUN,
    check.CHECK,
    watch.WATCH,
    snapshots.SNAPSHOT,
    snapshots.DIFF,
    teaching.EXPLAIN,
    teaching.BOOK,
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")

    def print_help(self, file: object = None) -> NoReturn:
        self.exit(write_output(self.format_help().splitlines(), sys.stdout, 0))


class VersionAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        parser.exit(write_output([f"lmparity {version('lmparity')}"], sys.stdout, 0))


def build_parser() -> Parser:
    parser = Parser(
        prog="lmparity",
        description="Check linear and mixed model software against the textbook formulas.",
        epilog="Exit status: 0 parity holds, 1 it does not, 2 no verdict, as on bad usage or input.",
    )
    parser.add_argument(
        "--version", action=VersionAction, nargs=0, default=argparse.SUPPRESS, help="show the version"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        subparser = commands.add_parser(
            command.name, help=command.description, description=command.description
        )
        subparser.set_defaults(subcommand=command)
        command.add_arguments(subparser)
    return parser


def report_error(cause: str) -> int:
    try:
        print(f"lmparity: {cause}", file=sys.stderr, flush=True)
    except OSError:
        discard_output(sys.stderr)
    return 2


def discard_output(stream: TextIO) -> None:
    """Redirect `stream` to the null device, since Python would flush its unwritten buffer again at exit."""
    with suppress(OSError), open(os.devnull, "w") as devnull:
        os.dup2(devnull.fileno(), stream.fileno())


def write_output(lines: list[str], out: TextIO, status: int) -> int:
    """Print `lines` to `out`. Return `status`, or 2 if the write fails."""
    try:
        print("\n".join(lines), file=out, flush=True)
    except BrokenPipeError:  # the reader closed the pipe, as in `lmparity run | head`
        discard_output(out)
    except OSError as error:
        discard_output(out)
        return report_error(f"cannot write to standard output: {error.strerror}")
    return status


def main(argv: Sequence[str] | None = None) -> int:
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (it stays open, as standard error does)
    if sys.stdout is None:
        return report_error("cannot write to standard output: it is closed")
    args = build_parser().parse_args(argv)
    from parity_tests.core.model import InputError
    from parity_tests.core.text import escape_control_characters

    out: TextIO = sys.stderr if args.subcommand.reports_to_stderr else sys.stdout
    if out and out is sys.__stdout__:
        # Redirect file descriptor 1, so that even a subject's compiled code cannot write into the report.
        out = os.fdopen(os.dup(1), "w", encoding=out.encoding, errors="backslashreplace")
        os.dup2(sys.stderr.fileno(), 1)
    try:
        with redirect_stdout(sys.stderr):
            passed, lines, status = args.subcommand.execute(args)
    except (InputError, OSError, MemoryError) as error:
        return report_error(escape_control_characters(error) or "out of memory")
    except KeyboardInterrupt:
        return 130
    except Exception:  # Python would exit with 1, which is the status of a failed check
        return report_error(
            f"a bug in lmparity stopped this command, please report it\n{traceback.format_exc()}"
        )
    return write_output(lines, out, status or int(not passed))
