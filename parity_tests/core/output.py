"""Writing files. A write is atomic, and overwrites only a file of the same kind."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from parity_tests.core.model import InputError

CHECKSUM_FILE = ".lmparity-saved"  # lists the SHA-256 of each saved table, since a CSV has no signature
MAX_FILE_SIZE = 200_000_000  # bytes; lmparity's own files are much smaller


@dataclass(frozen=True)
class FileKind:
    name: str
    matches: Callable[[bytes], bool]  # whether the content is of this kind


def _is_snapshot(content: bytes) -> bool:
    try:
        return json.loads(content)["format"] == "lmparity snapshot"
    except ValueError, TypeError, KeyError, RecursionError:
        return False


def _make_page_kind(name: str, title: str) -> FileKind:
    title_tag = f"<title>{title}</title>".encode()
    return FileKind(
        name, lambda content: content.startswith(b"<!DOCTYPE html>") and title_tag in content[:500]
    )


SNAPSHOT = FileKind("an lmparity snapshot", _is_snapshot)
CHECK_PAGE = _make_page_kind("a page from lmparity check", "lmparity check")
BOOK = _make_page_kind("lmparity's book", "Linear and mixed models, by hand and by package")


def require_writable_file(path: str | Path, kind: FileKind) -> None:
    """Raise InputError unless `path` is writable, and is absent, empty or a file of this `kind`."""
    with _convert_write_errors(path):
        target = Path(path)
        if _is_stream(target):
            return
        if target.is_dir() or str(path).endswith(("/", os.sep)):
            raise InputError("it is a directory")
        if target.exists():
            size = target.stat().st_size
            if (
                not target.is_file()
                or size > MAX_FILE_SIZE
                or (size and not kind.matches(target.read_bytes()))
            ):
                raise InputError(
                    f"that would overwrite the data in a file that is not {kind.name}; "
                    "choose another name, or delete the file first"
                )
            if not os.access(target, os.W_OK):
                raise InputError("it is read-only")
        tempfile.TemporaryFile(dir=target.resolve().parent).close()


def write_file(path: str | Path, text: str, kind: FileKind) -> None:
    """Write `text` to `path` atomically. Line endings are the same on every platform."""
    require_writable_file(path, kind)
    content = text.encode(errors="backslashreplace")
    with _convert_write_errors(path):
        if _is_stream(Path(path)):
            Path(path).write_bytes(content)
            return
        target = Path(path).resolve()
        temporary_path = target.with_name(f".lmparity-{os.urandom(8).hex()}.tmp")
        try:
            with temporary_path.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)


def require_writable_directory(directory: str) -> None:
    """Raise InputError unless `run --save` can write its tables in `directory`, which need not exist."""
    with _convert_write_errors(directory):
        target = Path(directory).absolute()
        tempfile.TemporaryFile(dir=next(path for path in (target, *target.parents) if path.exists())).close()
        names = ("lm.*.csv", "lmm.*.csv", "error-[0-9].csv", "case.csv")
        tables, kind = (
            [table for name in names for table in Path(directory).glob(name)],
            _make_saved_table_kind(directory),
        )
    for table in tables:
        require_writable_file(table, kind)


def write_table(directory: str, name: str, text: str) -> None:
    with _convert_write_errors(directory):
        Path(directory).mkdir(parents=True, exist_ok=True)
        with Path(directory, CHECKSUM_FILE).open("ab") as checksums:
            checksums.write(_compute_checksum(text.encode()) + b"\n")
    write_file(Path(directory, name), text, _make_saved_table_kind(directory))


def _make_saved_table_kind(directory: str) -> FileKind:
    file = Path(directory, CHECKSUM_FILE)
    checksums = file.read_bytes().split() if file.exists() else []
    return FileKind("as lmparity run --save left it", lambda content: _compute_checksum(content) in checksums)


def _compute_checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


@contextmanager
def _convert_write_errors(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, InputError, RuntimeError) as error:  # RuntimeError: a symbolic link loop
        raise InputError(
            f"cannot write {str(path)!r}: {getattr(error, 'strerror', None) or error}"
        ) from error
