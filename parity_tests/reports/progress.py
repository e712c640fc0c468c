"""A progress indicator for work that has no steps to count."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

DELAY_SECONDS = 2.0  # before anything is shown
REFRESH_SECONDS = 0.5


@contextmanager
def show_progress(description: str) -> Iterator[None]:
    """Show `description` and the elapsed time, on standard error if that is a terminal."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    done, terminal = threading.Event(), sys.stderr

    def update_indicator() -> None:
        if done.wait(DELAY_SECONDS):
            return
        from tqdm import tqdm

        with tqdm(
            desc=description,
            bar_format="{desc}: {n:.0f} s",
            initial=DELAY_SECONDS,
            leave=False,
            file=terminal,
        ) as bar:
            while not done.wait(REFRESH_SECONDS):
                bar.update(REFRESH_SECONDS)

    thread = threading.Thread(target=update_indicator, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
