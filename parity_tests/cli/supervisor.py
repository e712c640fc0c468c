"""Runs a job in a child process, so that a subject that hangs or crashes still gets a verdict."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import NamedTuple

from parity_tests.core.model import InputError

# A job calls its argument with the name of each case that it starts.
type Job[T] = Callable[[Callable[[str], None]], T]

# A fork keeps what the caller has imported and patched. Elsewhere it is unsafe or absent.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
IMPORT_TIMEOUT = 60  # seconds; added to the timeout before the first case, to import the subject


class Stopped(NamedTuple):
    case: str  # the current case, or "" if none had started
    cause: str


class _JobResult(NamedTuple):
    result: object
    error: BaseException | None


def run_supervised[T](job: Job[T], timeout: float | None) -> T | Stopped:
    """Return the job's result, or Stopped if it timed out or crashed.

    `timeout` is in seconds per case. The job's own errors are raised here.
    """
    context = multiprocessing.get_context(START_METHOD)
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_run_worker, args=(job, sender))  # type: ignore[attr-defined]
    worker.start()
    sender.close()
    case = ""
    try:
        while True:
            if not wait(
                [receiver, worker.sentinel], timeout if case or not timeout else timeout + IMPORT_TIMEOUT
            ):
                return Stopped(case, f"gave no answer within {timeout:g} s")
            try:
                message = receiver.recv() if receiver.poll() else None
            except EOFError:
                message = None
            if message is None:
                worker.join()
                return Stopped(case, _describe_exit(worker.exitcode))
            if isinstance(message, str):
                case = message
                continue
            worker.join(1)  # time to flush what it printed
            if message.error:
                raise message.error
            return message.result
    finally:
        worker.kill()
        worker.join()


def _run_worker[T](job: Job[T], pipe: Connection) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        pipe.send(_JobResult(job(pipe.send), None))
    except (InputError, OSError, MemoryError, KeyboardInterrupt) as error:
        pipe.send(_JobResult(None, error))
    except Exception:  # the harness catches a subject's errors, so this is a bug
        pipe.send(_JobResult(None, RuntimeError(f"in the process of the run\n{traceback.format_exc()}")))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _describe_exit(status: int | None) -> str:
    if status is not None and status < 0:
        return f"crashed the process: {signal.strsignal(-status) or f'signal {-status}'}"
    return f"ended the process, with status {status}"
