"""lmparity check."""

from argparse import ArgumentParser, Namespace

from parity_tests.cli.command import Command, CommandResult, add_json, add_only, add_subject, import_book
lazy from parity_tests import api
lazy from parity_tests.core import output
lazy from parity_tests.reports import records, text_match


def add_arguments(parser: ArgumentParser) -> None:
    add_subject(parser)
    add_only(parser)
    add_json(parser)
    add = parser.add_argument
    add("data", metavar="DATA", help="text, Excel, Parquet, Stata, SPSS or SAS; - for standard input")
    add("formula", metavar="FORMULA", help="such as 'y ~ x + (x | g)'")
    add("--weights", metavar="COL", help="inverse variances, up to a factor")
    add(
        "--cov-type",
        metavar="T",
        help="nonrobust (the default), HC0 to HC3, cluster, CR2, HAC and others",
    )
    add("--cluster", metavar="COL", action="append", default=[], help="give it twice for two-way clustering")
    add("--maxlags", metavar="L", type=int, help="for HAC")
    add("--decimal", metavar="C", help="the decimal separator (default: found from DATA)")
    add("--thousands", metavar="C", help="the thousands separator, where 1.200 or 1,200 could be either")
    add("--encoding", metavar="E", help="of DATA, if it is not UTF-8, UTF-16 or Windows-1252")
    add("--skip-rows", metavar="N", type=int, help="lines above the header (default: found from DATA)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first that holds a table)")
    add(
        "--na-values",
        metavar="V,V",
        action="extend",
        type=lambda text: text.split(","),
        help="further missing-value markers, such as -999,?",
    )
    add("--ml", action="store_true", help="fit a mixed model by maximum likelihood, not REML")
    match_help = "say where another program's number comes from, as in se:x=0.1737; may be repeated"
    add("--match", metavar="WHAT=NUMBER", action="append", default=[], help=match_help)
    add("--strict", action="store_true", help="hold every quantity to rounding error, as run does")
    add("--all", action="store_true", help="list every quantity, with both values")
    add("--exact", action="store_true", help="prove the values in ball arithmetic, and count correct digits")
    add("--html", metavar="FILE", help="also write a page with the formulas and values")


def execute_command(args: Namespace) -> CommandResult:
    book = None if args.html is None else import_book()
    if book:
        output.require_writable_file(args.html, output.CHECK_PAGE)
    report = api.check(
        **{key: value for key, value in vars(args).items() if key not in ("subcommand", "json", "html")}
    )
    if book:
        output.write_file(
            args.html,
            book.render_check_page(report, text_match.format_matches(report.matches)),
            output.CHECK_PAGE,
        )
    return CommandResult(
        report.passed,
        [records.format_json(records.serialize_check(report, report.matches))]
        if args.json
        else repr(report).split("\n"),
    )


CHECK = Command("check", "Check one fit on your own data.", add_arguments, execute_command)
