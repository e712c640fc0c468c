"""Read, decompress and decode a file."""

import codecs
import sys
from math import inf
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes
from pandas.io.common import get_handle, infer_compression

from parity_tests.core.model import InputError
from parity_tests.inputs import limits
from parity_tests.inputs.cells import quote_text

ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
BINARY_FILE_HINT = "if it is text, name its --encoding; other files need their suffix, such as .xlsx or .gz"


def read_bytes(path: str) -> tuple[bytes, str]:
    """Return the decompressed content and the suffix of its format: ".csv" for data.CSV.gz."""
    if path == "-":
        if sys.stdin is None:
            raise InputError("standard input is closed")
        return _read_limited(sys.stdin.buffer), ""
    file = Path(path)
    limits.check_bytes(file.stat().st_size)
    if not file.is_file():
        raise InputError(
            "it is a directory" if file.is_dir() else "it is not a regular file; for a pipe, pass -"
        )
    compression = infer_compression(file.name, "infer")
    with (
        file.open("rb") as compressed,
        get_handle(compressed, "rb", compression=compression, is_text=False) as opened,
    ):
        return _read_limited(opened.handle), Path(file.stem if compression else file.name).suffix.lower()


def _read_limited(stream: IO[bytes]) -> bytes:
    content = bytearray()
    while chunk := stream.read(1 << 20):
        content += chunk
        limits.check_bytes(len(content))
    return bytes(content)


def decode_text(content: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    if encoding is None:
        # Use the order of ENCODINGS: the library's ranking takes "−3, Köln" in UTF-8 for Windows-1252.
        matches = from_bytes(content, cp_isolation=list(ENCODINGS), threshold=inf, preemptive_behaviour=False)
        if not matches:
            raise InputError(f"it is not UTF-8, UTF-16 or Windows-1252; {BINARY_FILE_HINT}")
        best_match = min(matches, key=lambda match: list(ENCODINGS).index(match.encoding))
        return str(best_match), ENCODINGS[best_match.encoding]
    try:
        return content.decode(encoding), codecs.lookup(encoding).name.upper()
    except UnicodeDecodeError as error:
        context = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(
            f"{context!r} is not {quote_text(encoding)} text; leave out or change --encoding"
        ) from None
    except LookupError, UnicodeError:
        raise InputError(f"--encoding {quote_text(encoding)} is unknown or does not fit the file") from None
