"""What a post-estimation call should have returned, given the user's arguments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from parity_tests.audit.calls.fits import CheckedFit
from parity_tests.core.model import Array, Comparator

type Formula = Callable[[Any], Any]  # takes the reference's LinearFit or MixedFit
type Reader = Callable[[Any], Any]  # takes what statsmodels returned


class InvalidCallError(Exception):
    """No value would be correct for these arguments. An `InputError` means only that they are not covered."""


class UserCall(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    result: Any
    load_fit: Callable[[object], CheckedFit]  # takes a statsmodels results object
    source: Specification | None = None  # of the call that returned `self`, if that is a test or a prediction
    design: Any = None  # of a prediction: the rows that statsmodels built from `exog`


class Output(NamedTuple):
    """One number or array in a call's result."""

    name: str  # as in "the p-value"
    read: Reader
    formula: Formula
    comparator: Comparator
    quantity_id: str = ""  # the quantity of the same formula, whose known defects and exclusions apply
    labels: Sequence[object] = ()  # along the first axis; by default, row numbers


class Workaround(NamedTuple):
    advice: str
    compute: Callable[[], object]  # follows the advice, and returns a result of the call's own type
    cause: str = ""  # confirmed if the workaround passes


@dataclass(frozen=True)
class Specification:
    fit: CheckedFit
    outputs: Sequence[Output]
    workarounds: Sequence[Workaround] = ()
    warnings: Sequence[str] = ()  # on what is correct, but probably not what the user intended
    unchecked: Sequence[str] = ()  # the parts of the result that no output covers

    # For the methods of the result of `t_test` or `get_prediction`.
    rows: Array | None = None  # the linear combinations of the coefficients
    use_t: bool = True
    relative_variances: Array | float = 1  # of a new response at each row
