"""lmparity run."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial

from parity_tests.cli.command import Command, CommandResult, add_json, add_only, add_subject, track_progress


def add_arguments(parser: ArgumentParser) -> None:
    add_subject(parser)
    add_only(parser)
    add_json(parser)
    add = parser.add_argument
    add("--examples", type=int, metavar="N", help="how many cases to generate")
    add("--seed", type=int, default=0, metavar="N", help="which cases to generate (default 0)")
    add("--case", metavar="NAME", help="run this one case, as a failure names it")
    add("--save", metavar="DIR", help="write the data of each failure shown as CSV")
    add("--no-ledger", action="store_true", help="match no known defect, and use generated cases only")
    add("--timeout", type=float, metavar="SECONDS", help="fail if one case takes longer than this")


def execute_command(args: Namespace) -> CommandResult:
    from parity_tests.cli.supervisor import Stopped, run_supervised
    from parity_tests.core.model import InputError
    from parity_tests.reports import records, text_run

    if args.timeout is not None and not 0 < args.timeout < 1e6:
        raise InputError("--timeout takes a number of seconds, above 0 and below 1,000,000")
    result = run_supervised(partial(run_cases, args), args.timeout)
    if not isinstance(result, Stopped):
        return result
    repeat = ["lmparity", "run", "--subject", args.subject]
    repeat += ["--case", result.case] if result.case else []
    repeat += ["--only", args.only] if args.only else []
    repeat += ["--timeout", f"{args.timeout:g}"] if args.timeout else []
    stop = (args.subject, result.case, result.cause, shlex.join(repeat))
    return CommandResult(
        False,
        [records.format_json(records.serialize_stopped_run(*stop, args.seed))]
        if args.json
        else text_run.format_stopped_run(*stop),
    )


def run_cases(args: Namespace, on_case_start: Callable[[str], None]) -> CommandResult:
    # Not lazy: an import must not count against a case's timeout.
    from parity_tests.core import output
    from parity_tests.harness import subjects
    from parity_tests.harness.run.failures import collect_failures
    from parity_tests.harness.run.plan import EXAMPLES, plan_cases
    from parity_tests.harness.run.runner import Run
    from parity_tests.reports import cases, records, text_run

    if args.save is not None:
        output.require_writable_directory(args.save)
    subject = subjects.load_subject(args.subject)
    result = Run(subject, args.only, not args.no_ledger, complete=not args.case, on_case_start=on_case_start)
    if args.case:
        result.add([args.case])
    else:
        examples = EXAMPLES if args.examples is None else args.examples
        result.add(track_progress(plan_cases(subject, examples, args.seed, args.only, not args.no_ledger)))
        result.replace_unsupported_cases(args.seed)
    failures = collect_failures(result)
    if args.save:
        for name, table in cases.build_tables_to_save(failures, args.case).items():
            output.write_table(args.save, name, table.to_csv(index=False, lineterminator="\n"))
    if args.json:
        return CommandResult(
            result.passed, [records.format_json(records.serialize_run(result, failures, args.seed))]
        )
    return CommandResult(result.passed, text_run.format_run(result, failures))


RUN = Command(
    "run", "Check an implementation on generated and fixture cases.", add_arguments, execute_command
)
