"""pytest options for lmparity's suite.

Load it with -p parity_tests.plugin. It changes none of your settings.
"""

from collections.abc import Generator
from typing import NamedTuple

import pytest

pytest_plugins = ["parity_tests.check_fits_plugin"]

SHORT_OPTIONS = ("--subject", "--examples", "--seed")


class Options(NamedTuple):
    subject: str
    examples: int | None
    seed: int


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup(
        "lmparity", "lmparity (--subject, --examples and --seed work too, unless they are yours)"
    )
    group.addoption("--lmparity-subject", metavar="S", help="what to check, as lmparity run takes it")
    group.addoption("--lmparity-examples", type=int, metavar="N", help="how many cases to generate")
    group.addoption("--lmparity-seed", type=int, metavar="N", help="which cases to generate")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None]:
    """After the user's conftest files have added their options, expand the short options still undefined."""
    yield
    unknown_arguments = parser.parse_known_and_unknown_args(args)[1]
    for index, argument in enumerate(args):
        if argument in unknown_arguments and argument.partition("=")[0] in SHORT_OPTIONS:
            args[index] = f"--lmparity-{argument[2:]}"


def get_options(config: pytest.Config) -> Options:
    """Return the options, or their defaults if this plugin is not loaded."""
    subject, examples, seed = (config.getoption(f"lmparity_{name}", None) for name in Options._fields)
    return Options(subject or "statsmodels", examples, seed or 0)
