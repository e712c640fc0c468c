"""What the watcher knows about each live results object, for the calls that are later made on it."""

import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from parity_tests.audit.calls.fits import CheckedFit
    from parity_tests.audit.calls.specification import Specification
    from parity_tests.audit.check import Report


@dataclass
class FitState:
    checksum: Hashable
    signature: Hashable = None
    has_risk: bool = True  # it did not pass the screen
    report: Report | None = None  # None until it gets a full check
    fit: CheckedFit | None = None  # None until a call on it is checked


def get_inner_results(results: Any) -> Any:
    return getattr(results, "_results", results)


def compute_checksum(results: Any) -> Hashable:
    """Summarise the data and the settings that the user's code can change after the fit."""
    arrays = (
        results.model.endog,
        results.model.exog,
        results.params,
        getattr(results.model, "weights", None),
    )
    return (
        tuple(
            zlib.crc32(array.tobytes()) for array in arrays if array is not None and hasattr(array, "tobytes")
        ),
        tuple(repr(getattr(results, name, None)) for name in ("df_resid", "use_t", "cov_type")),
    )


class FitStates:
    """It keeps no object of the user's alive."""

    def __init__(self) -> None:
        self._states: WeakKeyDictionary[object, FitState] = WeakKeyDictionary()
        # By the object that `t_test` or `get_prediction` returned, for the calls of its own methods.
        self.specifications: WeakKeyDictionary[object, Specification] = WeakKeyDictionary()

    def register(self, results: object, signature: Hashable = None, has_risk: bool = True) -> FitState:
        inner = get_inner_results(results)
        state = self._states[inner] = FitState(compute_checksum(inner), signature, has_risk)
        return state

    def find(self, value: object) -> FitState | None:
        """Return None unless `value` is a results object that was registered."""
        if not type(value).__name__.endswith(("Results", "ResultsWrapper")):
            return None
        return self._states.get(get_inner_results(value))
