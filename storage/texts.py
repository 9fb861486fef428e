"""Store a step's long `situation` (its own part of the prompt) in pieces that steps share.

A step's situation mostly repeats that of the step before. Stored whole each time, a run's records
and checkpoints would grow with the square of its length.
"""

import zlib
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, cast

from .journal import Journal

R = TypeVar("R", bound=Mapping[str, Any])

# In characters.
LONGEST_INLINE = 2000
_GIST = 300
_LINES_A_PIECE = 8


def packed(record: R, journal: Journal) -> R:
    """The record, with the end of a long `situation` in its place and the key of its `pieces`."""
    if len(text := record["situation"]) <= LONGEST_INLINE:
        return record
    key = journal.add(journal.add_all(list(_pieces(text))))
    return cast(R, {**record, "situation": f"…{text[-_GIST:]}", "pieces": key})


def unpacked(record: R, journal: Journal) -> R:
    """The record with its whole `situation` again."""
    if "pieces" not in record:
        return record
    keys = journal.read(record["pieces"])
    found = journal.get_all(keys)
    text = "".join(found[key] if key in found else journal.read(key) for key in keys)
    return cast(R, {**{k: v for k, v in record.items() if k != "pieces"}, "situation": text})


def _pieces(text: str) -> Iterator[str]:
    """Split a text after lines chosen by their checksum, so an edit changes only one piece."""
    lines: list[str] = []
    for line in text.splitlines(keepends=True):
        is_long = len(line) > LONGEST_INLINE
        if is_long and lines:
            yield "".join(lines)
            lines = []
        lines.append(line)
        if is_long or not zlib.crc32(line.encode(errors="replace")) % _LINES_A_PIECE:
            yield "".join(lines)
            lines = []
    yield "".join(lines)
