"""The versions and hardware on which results can depend."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from threadpoolctl import threadpool_info

from parity_tests.harness.subjects.base import Subject

LIBRARIES = ("lmparity", "numpy", "scipy", "pandas", "statsmodels", "scikit-learn", "python-flint")


def describe_environment(subject: Subject, seed: int | None = None) -> dict[str, Any]:
    environment: dict[str, Any] = {"python": platform.python_version(), "machine": platform.machine()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            environment[library] = version(library)
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    blas = {
        f"{pool['internal_api']} {pool['version']} {pool.get('architecture', '')}".strip() for pool in pools
    }
    return environment | dict(subject.versions) | {"blas": ", ".join(sorted(blas)) or "unknown", "seed": seed}
