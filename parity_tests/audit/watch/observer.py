"""Report each statistical call of user code as it returns. It uses `sys.monitoring` and patches nothing.

Python raises no monitoring events inside a callback, so the calls that a listener makes are not reported.
"""

import inspect
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from itertools import dropwhile, takewhile
from types import CodeType, FrameType
from typing import Any, NamedTuple

from parity_tests.audit.watch.records import CallSite
from parity_tests.audit.watch.selection import (
    FORWARDING_METHOD,
    RESULTS_MODULES,
    Kind,
    classify_function,
    is_lmparity_module,
    is_statsmodels_module,
)

LIBRARY_DIRECTORIES = tuple(
    sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib", "scripts")
)
# Their frames only forward a call.
DECORATOR_MODULES = frozenset(
    {
        "contextlib",
        "pandas.util._decorators",
        "statsmodels.base.wrapper",
        "statsmodels.compat.pandas",
        "statsmodels.tools._decorators",
        "statsmodels.tools.decorators",
        "statsmodels.tools.validation.decorators",
    }
)
TOOL_IDS = (4, 3)  # those that Python does not reserve for debuggers, coverage, profilers and optimizers


class Call(NamedTuple):
    kind: Kind
    module_name: str
    qualified_name: str
    arguments: dict[str, Any]  # by parameter name, as they were passed
    call_site: CallSite
    return_value: Any = None
    design: Any = None  # the local variable `exog` at the return, which holds the rows of a prediction

    @property
    def function_name(self) -> str:
        return self.qualified_name.rpartition(".")[2]

    @property
    def first_argument(self) -> Any:
        """`self`, for a method."""
        return next(iter(self.arguments.values()), None)

    @property
    def display_name(self) -> str:
        if "." not in self.qualified_name:
            return self.qualified_name
        owner = self.arguments.get("self")
        if owner is None:  # a static or class method
            return self.qualified_name
        return f"{type(owner).__name__}.{self.function_name}".removesuffix(".__init__")


type Listener = Callable[[Call], None]

_listeners: list[Listener] = []  # only the last is called, so `--check-fits` takes over from `watch`
# By the id of their frame. A function can rebind its parameters, so they are read when it starts.
_running_calls: dict[int, Call] = {}


def add_listener(listener: Listener) -> None:
    if not _listeners:
        tool_id, events = _find_tool_id(None), sys.monitoring.events
        sys.monitoring.use_tool_id(tool_id, "lmparity")
        sys.monitoring.register_callback(tool_id, events.PY_START, _handle_start)
        sys.monitoring.register_callback(tool_id, events.PY_RETURN, _handle_return)
        sys.monitoring.register_callback(tool_id, events.PY_UNWIND, _handle_unwind)
        sys.monitoring.set_events(tool_id, events.PY_START | events.PY_RETURN | events.PY_UNWIND)
    _listeners.append(listener)


def remove_listener(listener: Listener) -> None:
    _listeners.remove(listener)
    if not _listeners:
        sys.monitoring.free_tool_id(_find_tool_id("lmparity"))
        _running_calls.clear()


def _find_tool_id(tool_name: str | None) -> int:
    """Return the monitoring id that `tool_name` holds, or a free id if `tool_name` is None."""
    for tool_id in TOOL_IDS:
        if sys.monitoring.get_tool(tool_id) == tool_name:
            return tool_id
    raise RuntimeError(f"lmparity needs one of the sys.monitoring tool ids {TOOL_IDS}, but both are in use")


def _classify_frame(frame: FrameType) -> Kind | None:
    module_name = _get_module_name(frame)
    if not module_name.startswith(("statsmodels.", "parity_tests.")):
        return None
    if frame.f_code.co_flags & inspect.CO_GENERATOR or not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return None  # a generator, or the body of a module or class
    return classify_function(module_name, frame.f_code.co_qualname)


def _handle_start(code: CodeType, instruction_offset: int) -> object:
    frame = sys._getframe(1)
    if (kind := _classify_frame(frame)) is None:
        return sys.monitoring.DISABLE
    if (callers := _find_user_callers(frame, kind)) and not _is_listed_elsewhere(frame, kind):
        _running_calls[id(frame)] = Call(
            kind, _get_module_name(frame), code.co_qualname, dict(frame.f_locals), _get_call_site(callers)
        )
    return None


def _handle_return(code: CodeType, instruction_offset: int, return_value: object) -> object:
    frame = sys._getframe(1)
    if call := _running_calls.pop(id(frame), None):
        for listener in _listeners[-1:]:
            listener(call._replace(return_value=return_value, design=frame.f_locals.get("exog")))
    elif _classify_frame(frame) is None:
        return sys.monitoring.DISABLE
    return None


def _handle_unwind(code: CodeType, instruction_offset: int, exception: BaseException) -> None:
    if _running_calls:
        _running_calls.pop(id(sys._getframe(1)), None)


def _find_user_callers(frame: FrameType, kind: Kind) -> list[FrameType]:
    """Return the callers of `frame`, or an empty list if statsmodels or lmparity made the call for itself."""
    if kind is Kind.ATTRIBUTE:
        # The user may read it later from the cache, so it is reported unless an enclosing call is.
        if any(id(caller) in _running_calls for caller in _iterate_callers(frame)):
            return []
        callers = list(dropwhile(_is_statsmodels_frame, _iterate_callers(frame)))
    elif _is_internal_call(frame):
        return []
    else:
        callers = list(dropwhile(_is_decorator_frame, _iterate_callers(frame)))
    return [] if any(is_lmparity_module(_get_module_name(caller)) for caller in callers) else callers


def _is_internal_call(frame: FrameType) -> bool:
    """Whether statsmodels is the caller, directly or through a library such as scipy's optimizers."""
    for caller in _iterate_callers(frame):
        module_name = _get_module_name(caller)
        if _is_decorator_frame(caller):
            continue
        if is_statsmodels_module(module_name):
            return True
        if not caller.f_code.co_filename.startswith(LIBRARY_DIRECTORIES) or ".tests." in module_name:
            return False
    return False


def _is_listed_elsewhere(frame: FrameType, kind: Kind) -> bool:
    """Whether this is the constructor of a model, or a property of an object that is itself listed."""
    if kind is not Kind.CALL or _get_module_name(frame) in RESULTS_MODULES or "self" not in frame.f_locals:
        return False
    owner, name = type(frame.f_locals["self"]), frame.f_code.co_name
    if name == "__init__":
        return hasattr(owner, "fit")
    return not inspect.isfunction(inspect.getattr_static(owner, name, None))


def _iterate_callers(frame: FrameType) -> Iterator[FrameType]:
    while frame.f_back:
        frame = frame.f_back
        yield frame


def _get_module_name(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_decorator_frame(frame: FrameType) -> bool:
    return _get_module_name(frame) in DECORATOR_MODULES or frame.f_code.co_qualname == FORWARDING_METHOD


def _is_statsmodels_frame(frame: FrameType) -> bool:
    return is_statsmodels_module(_get_module_name(frame))


def _get_call_site(callers: list[FrameType]) -> CallSite:
    """Return the location of the direct caller, then of each indirect caller that is in a user's file."""
    indirect = takewhile(lambda frame: not _get_module_name(frame).startswith("_pytest."), callers[1:])
    first, *rest = [(frame.f_code.co_filename, frame.f_lineno or 0) for frame in (callers[0], *indirect)]
    in_user_files = [(file, line) for file, line in rest if not file.startswith((*LIBRARY_DIRECTORIES, "<"))]
    return tuple(dict.fromkeys([first, *in_user_files]))
