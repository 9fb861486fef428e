"""Write to the terminal: data to stdout, and messages to stderr.

Control characters are escaped, so that no text from a task or a model can steer a terminal.
"""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

# Control characters but tab and newline, and those that reorder the text around them.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Escape control characters as JSON does, so that JSON keeps its meaning."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str, limit: int = 200) -> str:
    text = harmless(" ".join(text.split()))
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def is_interactive() -> bool:
    """Whether a person can see a question and answer it."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def say(*messages: str) -> None:
    """Print each message on stderr. A closed stderr does not stop the run."""
    try:
        sys.stderr.write("".join(f"{harmless(message)}\n" for message in messages))
        sys.stderr.flush()
    except OSError:
        _discard(sys.stderr)


def put(lines: Iterable[str], encoding: str | None = None) -> None:
    """Print data: exactly for a file or a pipe, and harmless for a terminal."""
    stream = sys.stdout
    if encoding and isinstance(stream, io.TextIOWrapper) and not stream.isatty():
        stream.reconfigure(encoding=encoding, newline="")
    try:
        for line in map(harmless, lines) if stream.isatty() else lines:
            stream.write(f"{line}\n")
        stream.flush()
    except OSError as error:
        _discard(stream)
        if not isinstance(error, BrokenPipeError):
            raise


def _discard(stream: TextIO) -> None:
    """Point a broken stream at the null device, or Python's flush at exit would fail again."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
