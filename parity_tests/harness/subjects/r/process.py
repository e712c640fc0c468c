"""One Rscript process, and the messages that pass between it and us.

A message is a line of JSON. R's start with MESSAGE_PREFIX, which separates them from its other output. It
first sends its versions. Then it replies to each request with an `answer` or an `error`. A request can `do`:

    describe    the text of the calls
    fit         the `case`, store it under `key`, and delete the keys in `forget`
    value       the quantity `id` of the case `key`, with these `axes`

Numbers are sent as their bytes, which preserves every digit, NaN and infinity.
"""

import atexit
import base64
import json
import os
import shutil
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from parity_tests.core.model import Array, InputError

MESSAGE_PREFIX = "lmparity:"
SCRIPTS = [str(Path(__file__).with_name(name)) for name in ("serve.R", "quantities.R")]
MAX_CRASH_OUTPUT = 200  # characters of what R printed, in the message about a crash


class RError(RuntimeError):
    """R signalled an error, or its process ended."""


class Process:
    def __init__(self, packages: Iterable[str]) -> None:
        if not (rscript := shutil.which("Rscript")):
            raise InputError("--subject r needs R: install it, and put Rscript on the PATH")
        # A personal .Rprofile could change options, such as the contrasts.
        self.child = subprocess.Popen(
            [rscript, "--no-init-file", *SCRIPTS, *packages],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        self.owner_pid, self.lock, self.exit_message = os.getpid(), threading.Lock(), ""
        atexit.register(self.close)  # if this process is killed, R exits at the end of its input
        self.versions: dict[str, str] = self._read_reply()  # of R, and of those packages that are installed

    @property
    def is_usable(self) -> bool:
        """A forked child must not write to its parent's pipe."""
        return not self.exit_message and self.owner_pid == os.getpid()

    def send_request(self, **request: object) -> Any:
        line = json.dumps(request, default=encode_array)
        with self.lock:
            if self.exit_message:
                raise RError(self.exit_message)
            try:
                with suppress(OSError):  # R has exited, and _read_reply reports the cause
                    print(line, file=self.child.stdin, flush=True)
                reply = self._read_reply()
            except BaseException:  # after an interrupt, the next reply would belong to the previous request
                self.close()
                raise
        if "error" in reply:
            raise RError(" ".join(reply["error"].split()))
        return reply["answer"]

    def _read_reply(self) -> dict[str, Any]:
        assert self.child.stdout
        output_lines = deque[str](maxlen=1000)
        for line in self.child.stdout:
            if line.startswith(MESSAGE_PREFIX):
                return json.loads(line.removeprefix(MESSAGE_PREFIX), object_hook=decode_array)
            output_lines.append(line)
        status, output = self.child.wait(), " ".join("".join(output_lines).split())[:MAX_CRASH_OUTPUT]
        cause = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"ended with status {status}"
        self.exit_message = f"R {cause}: {output}" if output else f"R {cause}"
        self.close()
        raise RError(self.exit_message)

    def close(self) -> None:
        if self.owner_pid != os.getpid():
            return
        self.exit_message = self.exit_message or "R was stopped"
        atexit.unregister(self.close)
        try:
            self.child.communicate(timeout=2)  # on end of input, R removes its temporary directory
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()
        except ValueError:  # its pipes are closed already
            pass


def encode_array(value: Array | np.generic) -> Mapping[str, object]:
    if value.dtype.kind in "UO":
        return {"strings": value.tolist()}
    return {"shape": value.shape, "doubles": base64.b64encode(value.astype("<f8").tobytes("F")).decode()}


def decode_array(record: dict[str, Any]) -> object:
    if "doubles" not in record:
        return record
    values = np.frombuffer(base64.b64decode(record["doubles"]), "<f8").reshape(record["shape"], order="F")
    return np.where(np.isnan(values), np.nan, values)  # R's NA is a signalling NaN
