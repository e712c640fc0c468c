"""The R process of this run, and the fits that it stores."""

import weakref
from collections.abc import Mapping
from itertools import count

from parity_tests.core.model import Array, InputError
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.harness.subjects.r.process import Process, RError

REQUIRED_PACKAGES = ("car", "emmeans", "jsonlite", "lme4", "lmtest", "sandwich")
OTHER_PACKAGES = ("clubSandwich", "plm", "e1071", "fBasics", "lmerTest", "nlme")


def format_install_call(packages: list[str]) -> str:
    return f"""install.packages(c({", ".join(f'"{package}"' for package in packages)}))"""


class Session:
    """R starts when it is first needed. After a crash, the next case starts it again."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self.keys = map(str, count())
        self.released_keys: list[str] = []

    @property
    def process(self) -> Process:
        if not (self._process and self._process.is_usable):
            try:
                process = Process([*REQUIRED_PACKAGES, *OTHER_PACKAGES])
            except RError as error:
                raise InputError(f"cannot start R: {error}") from error
            if missing := [package for package in REQUIRED_PACKAGES if package not in process.versions]:
                process.close()
                raise InputError(
                    f"--subject r needs more of R's packages: in R, run {format_install_call(missing)}"
                )
            self._process = process
        return self._process

    def describe(self) -> dict[str, dict[str, object]]:
        """Return the source of `setup`, `calls` and `variants` in quantities.R."""
        try:
            return self.process.send_request(do="describe")
        except RError as error:
            raise InputError(f"cannot start R: {error}") from error

    def close(self) -> None:
        if self._process:
            self._process.close()


class Fit:
    """R stores the case for the lifetime of this object, so that all its values come from one fit."""

    def __init__(self, session: Session, case: Mapping[str, object]) -> None:
        self.process, self.key = session.process, next(session.keys)
        forget = session.released_keys.copy()
        del session.released_keys[: len(forget)]
        self.process.send_request(do="fit", key=self.key, case=case, forget=forget)
        weakref.finalize(self, session.released_keys.append, self.key)

    def value(self, id: str) -> Array | list[Array]:
        return self.process.send_request(do="value", key=self.key, id=id, axes=CATALOGUE[id].axes)
