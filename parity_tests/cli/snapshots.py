"""lmparity snapshot and lmparity diff."""

from argparse import ArgumentParser, Namespace

from parity_tests.cli.command import Command, CommandResult, add_json, add_subject, track_progress
lazy from parity_tests.core import output
lazy from parity_tests.core.text import escape_control_characters
lazy from parity_tests.harness import subjects
lazy from parity_tests.harness.cases import fixtures
lazy from parity_tests.harness.snapshots.diff import diff_snapshots
lazy from parity_tests.harness.snapshots.snapshot import save_snapshot, take_snapshot
lazy from parity_tests.reports import records, text_diff


def add_snapshot_arguments(parser: ArgumentParser) -> None:
    add_subject(parser)
    parser.add_argument("file", metavar="FILE")


def execute_snapshot(args: Namespace) -> CommandResult:
    output.require_writable_file(args.file, output.SNAPSHOT)
    snapshot = take_snapshot(
        subjects.load_subject(args.subject), track_progress(list(fixtures.load_all_fixtures().values()))
    )
    save_snapshot(snapshot, args.file)
    value_count = sum(len(record["values"]) for record in snapshot["cases"].values())
    path = escape_control_characters(args.file)
    return CommandResult(
        True,
        [f"Wrote {value_count:,} quantities on {len(snapshot['cases'])} cases to {path}."],
    )


SNAPSHOT = Command(
    "snapshot",
    "Record an implementation's values on the fixture cases.",
    add_snapshot_arguments,
    execute_snapshot,
)


def add_diff_arguments(parser: ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    parser.add_argument("--allow-fixes", action="store_true", help="fail on regressions alone")


def execute_diff(args: Namespace) -> CommandResult:
    result = diff_snapshots(args.old, args.new, args.allow_fixes)
    return CommandResult(
        result.passed,
        [records.format_json(records.serialize_diff(result))] if args.json else text_diff.format_diff(result),
    )


DIFF = Command(
    "diff", "List the fixes and regressions between two snapshots.", add_diff_arguments, execute_diff
)
