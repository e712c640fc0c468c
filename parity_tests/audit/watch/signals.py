"""Defer the user's signal handlers during a check, which would catch the exceptions that they raise."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType

type Handler = Callable[[int, FrameType | None], object]

SIGNAL_NUMBERS = tuple(signal.valid_signals())


@contextmanager
def defer_signal_handlers() -> Iterator[None]:
    """Run the handlers of signals that arrive in this block when it exits, as Python does after a C call.

    The default handler of Ctrl-C still runs at once, since no check catches KeyboardInterrupt.
    """
    if threading.current_thread() is not threading.main_thread():  # handlers run only in the main thread
        yield
        return
    pending: dict[int, Callable[[], object]] = {}
    is_deferring = True

    def intercept_signal(handler: Handler, signal_number: int, frame: FrameType | None) -> None:
        if is_deferring:
            pending[signal_number] = partial(handler, signal_number, frame)
        else:  # another handler raised before this one could be restored
            handler(signal_number, frame)

    try:
        with ExitStack() as restore:
            for signal_number in SIGNAL_NUMBERS:
                handler = signal.getsignal(signal_number)
                if callable(handler) and handler is not signal.default_int_handler:
                    restore.callback(signal.signal, signal_number, handler)
                    signal.signal(signal_number, partial(intercept_signal, handler))
            yield
    finally:
        is_deferring = False
        with ExitStack() as deferred_calls:  # runs every handler, even if one raises
            for call_handler in reversed(pending.values()):
                deferred_calls.callback(call_handler)
