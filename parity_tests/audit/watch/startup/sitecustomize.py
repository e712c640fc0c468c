"""Python imports this module at startup, because `lmparity watch` puts its directory on PYTHONPATH.

A script may start other interpreters, of any version, which inherit that setting and must run unchanged.
"""

import os
import sys


def import_shadowed_module() -> None:
    """Import the `sitecustomize` that this module shadows, if there is one."""
    directory = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != directory]
    this_module = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


def start_watcher() -> None:
    try:
        from parity_tests.audit.watch import log
    except (ImportError, SyntaxError):  # an interpreter without lmparity
        return
    if "LMPARITY_WATCH" in os.environ:
        log.start_logging(os.environ["LMPARITY_WATCH"])


try:
    import_shadowed_module()
finally:
    start_watcher()
