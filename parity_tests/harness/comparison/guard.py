"""Calls into a subject. Whatever it raises or returns becomes a float array or one of two exceptions."""

from collections.abc import Callable
from decimal import Decimal

import numpy as np

from parity_tests.core.model import Array


class SubjectError(Exception):
    """The subject raised, or returned something that cannot be compared."""

    @property
    def is_arithmetic(self) -> bool:
        """Whether it raised as numpy and scipy do on a non-finite number or a singular matrix."""
        return isinstance(self.__cause__, ArithmeticError | ValueError)


class UnsupportedCaseError(Exception):
    """The subject does not implement this case or value."""


def call_subject[T](call: Callable[[], T], unsupported_type: type[Exception]) -> T:
    """Return `call()`, raising UnsupportedCaseError for `unsupported_type` and SubjectError for the rest."""
    error_state = np.geterr()
    try:
        return call()
    except SubjectError, UnsupportedCaseError, KeyboardInterrupt:
        raise
    except unsupported_type as error:
        raise UnsupportedCaseError(str(error) or "not implemented") from error
    except BaseException as error:  # a Rust panic and SystemExit are not subclasses of Exception
        raise SubjectError(f"raised {type(error).__name__}: {error}") from error
    finally:
        np.seterr(**error_state)


def convert_to_floats(value: object) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(float), np.nan)
    array = np.asarray(value)
    if array.dtype.kind in "cUSV" or (array.dtype == object and any(entry is None for entry in array.flat)):
        raise TypeError(f"expected real numbers, not {value!r:.60}")
    return array.astype(float)


def parse_printed(printed: Array) -> tuple[Array, Array]:
    """Return the numbers in `printed`, and half a unit in the last decimal place of each. Blank is NaN."""
    decimals = [Decimal(text or "nan") for text in printed.ravel().tolist()]
    margins = [
        10.0 ** int(number.as_tuple().exponent) / 2 if number.is_finite() else 0 for number in decimals
    ]
    return np.reshape(list(map(float, decimals)), printed.shape), np.reshape(margins, printed.shape)
