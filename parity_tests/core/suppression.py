"""Suppress the warnings of lmparity's own computations, and leave those of other threads unchanged."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial

import numpy as np

_IS_SUPPRESSING = ContextVar("is_suppressing_warnings", default=False)


class _SuppressingThreadPattern:
    """The message pattern of a warnings filter. It matches in a thread inside `suppress_warnings()`."""

    def match(self, message: str) -> bool:
        return _IS_SUPPRESSING.get()


_IGNORE_FILTER = ("ignore", _SuppressingThreadPattern(), Warning, None, 0)


def _show_unless_suppressing(show_warning: Callable[..., None], *args: object, **kwargs: object) -> None:
    if not _IS_SUPPRESSING.get():
        show_warning(*args, **kwargs)


class _SharedWarningState:
    """The process-wide state of `warnings`. The first thread to enter saves it; the last to exit restores it.

    That also reverts any change that a library made to it in between.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.active_count = 0  # of `suppress_warnings()` blocks, in all threads
        self.cleanup = ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.active_count:
                if not sys.flags.context_aware_warnings:
                    self.cleanup.enter_context(warnings.catch_warnings())
                # Importing statsmodels inserts "always" filters before ours, so a filter is not sufficient.
                self.cleanup.callback(setattr, warnings, "showwarning", warnings.showwarning)
                warnings.showwarning = partial(_show_unless_suppressing, warnings.showwarning)
            if not sys.flags.context_aware_warnings and warnings.filters[:1] != [_IGNORE_FILTER]:
                warnings.filters = [_IGNORE_FILTER, *warnings.filters]  # type: ignore[list-item]
            self.active_count += 1

    def __exit__(self, *exc_info: object) -> None:
        with self.lock:
            self.active_count -= 1
            if not self.active_count:
                self.cleanup.close()


_SHARED_STATE = _SharedWarningState()


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Ignore the calling thread's warnings, even under an "error" filter. Undefined values become NaN.

    pandas, scipy and statsmodels change the warning filters without a lock, so any function that a user may
    call from several threads must run entirely inside this block.
    """
    with _SHARED_STATE, _IS_SUPPRESSING.set(True), np.errstate(all="ignore"), ExitStack() as stack:
        if sys.flags.context_aware_warnings:  # each thread has its own filters
            stack.enter_context(warnings.catch_warnings(action="ignore"))
        yield
