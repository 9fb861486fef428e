"""All that a tool job has done and seen. It lies in the journal, and a belief holds its key."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from ...state import values
from ...state.sheet import RecordStore
from ...state.text import digest
from . import excerpts
from .excerpts import Excerpt

# In characters. A longer value is a record of its own.
LARGEST_INLINE = 400
# The name under which code and `read_on` find the list of all entries.
OVERVIEW = "seen_so_far"


class Entry(TypedDict):
    """An action with its result, a setback with its reason, or what a check saw."""

    kind: Literal["Did", "Setback", "Checked"]
    did: str  # all that comes before the value
    part: Excerpt  # the value, or its beginning
    key: NotRequired[str]  # of a long value in the journal
    source: NotRequired[str]  # a name for that value, which no later result takes over
    length: NotRequired[int]  # the characters that a look asked for


def entry_of(
    kind: Literal["Did", "Setback", "Checked"],
    did: str,
    value: Any,
    store: RecordStore,
    *,
    quoted: bool = True,
    start: int = 0,
) -> Entry:
    """An entry is one line, so that no text in it can pass for another part of the prompt."""
    quoted = quoted or (isinstance(value, str) and not value.isprintable())
    part = excerpts.excerpt_of(value, LARGEST_INLINE, start, quoted=quoted)
    entry = Entry(kind=kind, did=did.replace("\n", "\\n"), part=part)
    if not excerpts.is_whole(part):
        text = values.dump(value)
        entry["key"], entry["source"] = store.add(text), f"seen_{digest(text)[:6]}"
    return entry


def from_lines(lines: Iterable[str | dict[str, Any]]) -> list[Entry]:
    """The entries of a run of the first release, whose beliefs held their last few lines."""
    entries: list[Entry] = []
    for line in lines:
        if isinstance(line, str):
            entries.append(Entry(kind="Did", did=line, part=excerpts.NOTHING))
            continue
        entries.append(Entry(kind="Did", did=line["did"], part=line["part"]))
        entries[-1]["source"] = line["source"]
        if line["key"]:
            entries[-1]["key"] = line["key"]
    return entries


def undone(entry: Entry) -> Entry:
    if entry["kind"] != "Did" or "length" in entry:
        return entry
    return {**entry, "did": f"(undone) {entry['did'].removeprefix('(undone) ')}"}


def named_values(entries: Iterable[Entry]) -> dict[str, str]:
    """The journal's key for each long value, by its name."""
    return {entry.get("source", ""): entry["key"] for entry in entries if "key" in entry}


def overview(entries: Sequence[Entry], reader: str) -> str:
    """Every entry, with the beginning of each long value."""
    return "\n".join(
        f"{e['kind']}: {e['did']}{excerpts.annotated(e['part'], reader, e.get('source'))}"
        for e in entries
    )
