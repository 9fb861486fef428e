"""Reads text files as people save them."""

import codecs
import os
import re

from ..state.errors import InputError

MAX_BYTES = 100 << 20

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
    data = _read_bytes(path)
    encoding = _wide_or_marked_encoding(data)
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        # Reading damaged UTF-8 as Windows-1252 would garble its sound characters in silence.
        text = None if encoding or _UTF8_SEQUENCE.search(data) else _windows_1252(data)
        if text is None:
            line = data[: error.start].decode(encoding or "utf-8").count("\n") + 1
            raise InputError(
                f"{path}:{line}: the file is binary, damaged or in an unknown encoding; {_ADVICE}"
            ) from None
    # Joined files hold further marks, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    text = text.lstrip("\ufeff").rstrip("\x1a")
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(
            f"{path}:{line}: the file is binary or holds a control character "
            f"(U+{ord(control[0]):04X}); {_ADVICE}"
        )
    if text.startswith(("{\\rtf", "%PDF-")):
        raise InputError(f"{path}:1: this is a formatted document; {_ADVICE}")
    return text


def _read_bytes(path: str | os.PathLike[str]) -> bytes:
    if os.path.isdir(path):
        raise InputError(f"{path}: this is a directory; name a file in it")
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file; check the path") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"{path}: the file cannot be read ({cause}); check its path and permissions"
        ) from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: the file is larger than {MAX_BYTES >> 20} MB; split it")
    return data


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


def _windows_1252(data: bytes) -> str | None:
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return None
