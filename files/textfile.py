"""Reads text files as people save them."""

import codecs
import hashlib
import io
import os
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ..state.errors import InputError

MAX_BYTES = 100 << 20
MAX_TABLE_BYTES = 1 << 30
MAX_LINE = 10_000_000

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp932", "gb18030", "cp949"),
)
# A few accented words fit several encodings, of which this one is by far the commonest.
_PRIORS = {"Windows-1252": 2.5}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_ADVICE = "save it as plain text in UTF-8"

File = str | os.PathLike[str]


class LineError(Exception):
    """A fault on one line of a text. The reader of the file adds the file's name."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Source(NamedTuple):
    """A file that has been read, so that a stored run does not depend on it."""

    name: str
    text: str


def encoding_of(path: File, most: int = MAX_TABLE_BYTES) -> str:
    from chardet import detect_all

    with opened(path, most) as file:
        data = file.read(most).rstrip(b"\x1a")
    guesses = detect_all(data, True, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    best = max(guesses, key=lambda g: g["confidence"] * _PRIORS.get(g["encoding"] or "", 1))
    if not best["encoding"]:
        raise InputError(f"{path}: the file is binary, or holds control characters; {_ADVICE}")
    return best["encoding"]


def encoding_notes(path: File, encoding: str) -> list[str]:
    """What a run assumes if it reads a file so."""
    is_unicode = codecs.lookup(encoding).name.startswith(("utf", "ascii"))
    return [] if is_unicode else [f"{os.path.basename(path)} is in the encoding {encoding}"]


def read_text(path: File, encoding: str | None = None) -> str:
    """The file's text, with no byte order mark and with `\\n` at the ends of lines."""
    lines = text_lines(path, encoding or encoding_of(path, MAX_BYTES), MAX_BYTES, MAX_BYTES + 1)
    text = "".join(lines).replace("\r\n", "\n").replace("\r", "\n")
    if control := _CONTROL.search(text):
        line = 1 + text.count("\n", 0, control.start())
        raise InputError(
            f"{path}:{line}: the file is binary or holds a control character "
            f"(U+{ord(control[0]):04X}); {_ADVICE}"
        )
    return text


def read_noted(path: File, encoding: str | None = None) -> tuple[str, list[str]]:
    """The file's text, and what a run assumes by reading it so."""
    encoding = encoding or encoding_of(path, MAX_BYTES)
    return read_text(path, encoding), encoding_notes(path, encoding)


def text_of_source(file: File | Source) -> Source:
    if isinstance(file, Source):
        return file
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"A file's path is needed, and {str(file)[:40]} is not one.")
    return Source(os.fspath(file), read_text(file))


def text_lines(
    path: File, encoding: str, most: int = MAX_TABLE_BYTES, longest: int = MAX_LINE
) -> Iterator[str]:
    """The lines of a file, each with its own ending."""
    with opened(path, most) as file:
        lines = iter(partial(io.TextIOWrapper(file, encoding, newline="").readline, longest), "")
        try:
            for number, line in enumerate(lines, 1):
                if len(line) == longest:
                    raise InputError(f"{path}:{number}: the line has over {longest:,} characters")
                if number == 1 and line.startswith(("{\\rtf", "%PDF-")):
                    raise InputError(f"{path}:1: this is a formatted document; {_ADVICE}")
                # Joined files hold further marks, and DOS tools end a file with Ctrl-Z.
                yield line.lstrip("\ufeff").rstrip("\x1a")
        except UnicodeError:
            raise InputError(
                f"{path}: the file is damaged, or is not in the encoding {encoding}; {_ADVICE}"
            ) from None


def opened(path: File, most: int = MAX_TABLE_BYTES) -> io.BufferedReader:
    if os.path.isdir(path):
        raise InputError(f"{path}: this is a directory; name a file in it")
    try:
        if os.path.getsize(path) > most:
            raise InputError(f"{path}: the file is larger than {most >> 20:,} MB; split it")
        return open(path, "rb")
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file; check the path") from None
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"{path}: the file cannot be read ({cause}); check its path and permissions"
        ) from None


def digest_of(path: str) -> str:
    with opened(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
