"""lmparity's Python interface. Names load on first use, so that `lmparity --help` needs no numpy."""

lazy from parity_tests.api import check, compare, example
lazy from parity_tests.assertions import assert_parity
lazy from parity_tests.core.model import Case, InputError, Outcome, Quantity, RandomTerm, Verdict
lazy from parity_tests.harness.subjects.base import Known, supports
lazy from parity_tests.parametrized import parametrize

__all__ = [
    "Case",
    "InputError",
    "Known",
    "Outcome",
    "Quantity",
    "RandomTerm",
    "Verdict",
    "assert_parity",
    "check",
    "compare",
    "example",
    "parametrize",
    "supports",
]
