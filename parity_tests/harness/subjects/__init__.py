"""Adapters. They translate names and shapes, and never rescale the input or repair a value."""

import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from parity_tests.core.model import Case, InputError, SubjectValues, suggest_name
from parity_tests.harness.subjects.base import Subject

type Spec = str | Callable[[Case], SubjectValues]
BUILT_IN_MODULES = {"statsmodels": ".statsmodels", "sklearn": ".sklearn"}


def load_subject(spec: Spec) -> Subject:
    """Return the subject for `spec`: a function, or a name in the form that --subject takes."""
    function = _import_subject(spec) if isinstance(spec, str) else spec
    subject = function if isinstance(function, Subject) else Subject(function)
    if isinstance(spec, str):
        return replace(subject, name=spec)
    code = getattr(subject.read, "__code__", None)
    name = f"{_get_relative_path(code.co_filename)}:{code.co_name}" if code else "FILE.py:FUNCTION"
    return subject if subject.name else replace(subject, name=name)


def _get_relative_path(path: str) -> str:
    try:
        return os.path.relpath(path)
    except ValueError:  # on Windows, no relative path leads to another drive
        return path


def _import_subject(spec: str) -> Callable[[Case], SubjectValues]:
    if spec == "r":  # its features depend on the installed R packages
        return importlib.import_module(".r", __name__).build_subject()
    if spec in BUILT_IN_MODULES:
        try:
            return importlib.import_module(BUILT_IN_MODULES[spec], __name__).SUBJECT
        except ModuleNotFoundError as error:
            raise InputError(f"{error}: install lmparity with its extra, as '.[{spec}]'") from error
    source, colon, name = spec.rpartition(":")
    if not colon:
        raise InputError(f"{spec!r} is not statsmodels, sklearn, r, module:function or file.py:function")
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise InputError(f"there is no file {source!r}")
    sys.path.insert(0, str(Path(source).resolve().parent if is_file else Path.cwd()))
    try:
        names = vars(_import_file(source) if is_file else importlib.import_module(source))
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {source!r}: {type(error).__name__}: {error}") from error
    functions = [key for key, value in names.items() if callable(value)]
    if name not in functions:
        hint = f"; {suggest_name(name, functions)}" if functions else ""
        raise InputError(f"{source!r} has no function {name!r}{hint}")
    return names[name]


def _import_file(path: str) -> ModuleType:
    """Import `path` under a prefixed name, so that a file such as formula.py shadows no other module."""
    spec = importlib.util.spec_from_file_location(f"lmparity_subject_{Path(path).stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
