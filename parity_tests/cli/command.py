"""Types and options that the subcommands share.

A subcommand imports numerical libraries only when it is executed, so that --help is fast.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import NamedTuple

lazy from tqdm import tqdm

lazy from parity_tests.core.model import InputError


class CommandResult(NamedTuple):
    passed: bool
    lines: list[str]  # to print
    status: int = 0  # if not 0, the exit status, whatever `passed` is


class Command(NamedTuple):
    name: str
    description: str
    add_arguments: Callable[[ArgumentParser], None]
    execute: Callable[[Namespace], CommandResult]
    reports_to_stderr: bool = False  # standard output belongs to the user's program that it runs


def add_subject(parser: ArgumentParser) -> None:
    choices = "statsmodels (the default), sklearn, r, module:function or file.py:function"
    parser.add_argument("--subject", metavar="S", default="statsmodels", help=choices)


def add_only(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--only", metavar="PATTERN", help="quantity ids, with wildcards and commas: 'lm.coef,lm.anova*'"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def track_progress[T](items: Sequence[T]) -> Iterable[T]:
    return tqdm(items, unit="case", leave=False, disable=None)


def import_book() -> ModuleType:
    try:
        from parity_tests import book
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error}: install lmparity with its book extra, as pip install '.[book]'"
        ) from error
    return book
