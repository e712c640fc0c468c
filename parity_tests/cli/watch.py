"""lmparity watch."""

from argparse import REMAINDER, ArgumentParser, Namespace

from parity_tests.audit.watch.records import get_exit_status
from parity_tests.cli.command import Command, CommandResult
lazy from parity_tests.audit.watch.script import run_script
lazy from parity_tests.core.model import InputError
lazy from parity_tests.reports import text_watch


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser.add_argument(
        "-m",
        dest="module",
        nargs=REMAINDER,
        help="a module to run as python -m does, followed by its arguments",
    )
    parser.add_argument(
        "command", metavar="SCRIPT", nargs=REMAINDER, help="a Python script, followed by its arguments"
    )


def execute_watch(args: Namespace) -> CommandResult:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    is_module = args.module is not None
    if is_module:
        command = [*args.module, *args.command]  # argparse ends an option's arguments at "--"
    if not command:
        raise InputError("watch needs a script, as in lmparity watch analysis.py, or -m and a module")
    script_status, records = run_script(command[0], command[1:], is_module)
    status = script_status or get_exit_status(records)
    return CommandResult(status == 0, text_watch.format_summary(records), status)


WATCH = Command(
    "watch",
    "Run a Python script, and check the fits and post-estimation calls that it makes.",
    add_arguments,
    execute_watch,
    reports_to_stderr=True,
)
