"""The watcher inside a script's process. It writes each record at once, so that any kind of exit keeps it."""

import atexit
import json
import os
from contextlib import suppress
from functools import partial

from parity_tests.audit.watch import observer
from parity_tests.audit.watch.records import FitRecord
from parity_tests.audit.watch.watcher import Watcher

LOG_SUFFIX = ".jsonl"
# The parent creates this file. A failed write deletes it, which needs no disk space or file descriptor.
COMPLETE_MARKER = "complete"


def start_logging(log_directory: str) -> None:
    watcher = Watcher(partial(_write_record, log_directory))
    observer.add_listener(watcher)
    atexit.register(observer.remove_listener, watcher)  # registered first, so it runs after the user's
    _append_text(log_directory, "")  # an empty log shows that the watcher started


def _write_record(log_directory: str, record: FitRecord) -> None:
    _append_text(log_directory, json.dumps(record) + "\n")


def _append_text(log_directory: str, text: str) -> None:
    try:
        with open(os.path.join(log_directory, f"{os.getpid()}{LOG_SUFFIX}"), "a", encoding="ascii") as log:
            log.write(text)
    except OSError:
        with suppress(OSError):  # the directory is deleted if this process outlives the script
            os.unlink(os.path.join(log_directory, COMPLETE_MARKER))
