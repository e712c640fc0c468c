"""Run a script in its own interpreter, and collect the records of that process and its children.

The command is `python SCRIPT` or `python -m MODULE`. `startup/sitecustomize.py` starts the watcher in it.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from parity_tests.audit.watch.log import COMPLETE_MARKER, LOG_SUFFIX
from parity_tests.audit.watch.records import FitRecord, apply_replacements
from parity_tests.core.model import InputError

STARTUP_DIRECTORY = Path(__file__).parent / "startup"


def run_script(script: str, arguments: Sequence[str], is_module: bool = False) -> tuple[int, list[FitRecord]]:
    """Return the script's exit status, as a shell would report it, and the records of its fits."""
    if not is_module and not os.path.exists(script):
        raise InputError(f"there is no script {script!r}")
    if script.endswith(".ipynb"):
        raise InputError(f"{script!r} is a notebook; save it as a script first")
    with TemporaryDirectory(prefix="lmparity-", ignore_cleanup_errors=True) as log_directory:
        complete_marker = Path(log_directory, COMPLETE_MARKER)
        complete_marker.touch()
        python_path = os.pathsep.join(filter(None, [str(STARTUP_DIRECTORY), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": python_path, "LMPARITY_WATCH": log_directory}
        status = _run_process([sys.executable, "-m" if is_module else "--", script, *arguments], environment)
        if not complete_marker.exists():
            raise OSError(f"the script exited with status {status}, but writing to {log_directory} failed")
        logs = sorted(Path(log_directory).glob(f"*{LOG_SUFFIX}"))
        if not logs and status == 0:
            raise InputError(f"the script ran, but {sys.executable} did not start the watcher")
        lines = [line for log in logs for line in log.read_text("ascii").splitlines(keepends=True)]
    records = [FitRecord.from_json(json.loads(line)) for line in lines if line.endswith("\n")]
    return (128 - status if status < 0 else status), apply_replacements(records)


def _run_process(command: list[str], environment: dict[str, str]) -> int:
    with subprocess.Popen(command, env=environment, close_fds=False) as child, ExitStack() as restore:
        # A terminal also sends SIGINT to the script, which handles it.
        restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        previous_handler = signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        restore.callback(signal.signal, signal.SIGTERM, previous_handler)
        return child.wait()
