"""Reads text files as people save them."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple

from ..state.errors import InputError

MAX_BYTES = 100 << 20
MAX_LINE = 10_000_000
_BLOCK = 1 << 20

# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|[\xe2-\xef][\x80-\xbf]{2}")
_ADVICE = "save it as plain text in UTF-8"


class LineError(Exception):
    """A fault on one line of a text. The reader of the file adds the file's name."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def read_text(path: str | os.PathLike[str]) -> str:
    """The file's text, with no byte order mark and with `\\n` at the ends of lines."""
    with opened(path) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: the file is larger than {MAX_BYTES >> 20} MB; split it")
    text = data.decode(_encoding(path, io.BytesIO(data), None))
    # Joined files hold further marks, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    return _plain(path, 1, text.lstrip("\ufeff").rstrip("\x1a"))


class Source(NamedTuple):
    """A file that has been read, so that a stored run does not depend on it."""

    name: str
    text: str


def text_of_source(file: "str | os.PathLike[str] | Source") -> Source:
    if isinstance(file, Source):
        return file
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"A file's path is needed, and {str(file)[:40]} is not one.")
    return Source(os.fspath(file), read_text(file))


def text_lines(path: str, encoding: str | None = None) -> Iterator[str]:
    """The lines of a file of any size, each with its own ending."""
    with opened(path) as file:
        encoding = _encoding(path, file, encoding)
        file.seek(0)
        lines = iter(partial(io.TextIOWrapper(file, encoding, newline="").readline, MAX_LINE), "")
        for number, line in enumerate(lines, 1):
            if len(line) == MAX_LINE:
                raise InputError(f"{path}:{number}: the line has over {MAX_LINE:,} characters")
            yield _plain(path, number, line.lstrip("\ufeff").rstrip("\x1a"))


def opened(path: str | os.PathLike[str]) -> io.BufferedReader:
    if os.path.isdir(path):
        raise InputError(f"{path}: this is a directory; name a file in it")
    try:
        return open(path, "rb")
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file; check the path") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"{path}: the file cannot be read ({cause}); check its path and permissions"
        ) from None


def _plain(path: object, line: int, text: str) -> str:
    if control := _CONTROL.search(text):
        line += text.count("\n", 0, control.start())
        raise InputError(
            f"{path}:{line}: the file is binary or holds a control character "
            f"(U+{ord(control[0]):04X}); {_ADVICE}"
        )
    if line == 1 and text.startswith(("{\\rtf", "%PDF-")):
        raise InputError(f"{path}:1: this is a formatted document; {_ADVICE}")
    return text


def _encoding(path: object, file: BinaryIO, told: str | None) -> str:
    """One in which the whole file can be read."""
    known = told or _wide_or_marked_encoding(file.read(_BLOCK))
    if (line := _first_fault(file, known or "utf-8")) is None:
        return known or "utf-8"
    # Reading damaged UTF-8 as Windows-1252 would garble its sound characters in silence.
    is_legacy = not known and not any(map(_UTF8_SEQUENCE.search, _blocks(file)))
    if is_legacy and _first_fault(file, "cp1252") is None:
        return "cp1252"
    raise InputError(
        f"{path}:{line}: the file is binary, damaged or in an unknown encoding; {_ADVICE}"
    )


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, _BLOCK), b"")


def _first_fault(file: BinaryIO, encoding: str) -> int | None:
    """The first line that cannot be decoded."""
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for block in chain(_blocks(file), [b""]):
            line += decoder.decode(block, final=not block).count("\n")
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].decode(encoding, "replace").count("\n")
    except UnicodeError:
        return line
    return None


def _wide_or_marked_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # With no mark, the zero bytes of spaces, digits and Latin letters show width and order.
    head = data[:4096]
    zeros = [head[offset::4].count(0) for offset in range(4)]
    if sum(zeros) * 20 <= len(head):
        return None
    if zeros[2] + zeros[3] >= len(head) * 0.45:
        return "utf-32-le" if zeros[0] < zeros[3] else None
    if zeros[0] + zeros[1] >= len(head) * 0.45:
        return "utf-32-be"
    even, odd = zeros[0] + zeros[2], zeros[1] + zeros[3]
    if sum(zeros) < 2 or len(data) % 2 or min(even, odd) * 4 > max(even, odd):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"
