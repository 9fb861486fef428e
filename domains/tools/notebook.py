"""A tool job's belief: its variables, and what it has lately done and seen.

Every result goes to the shelf, linked to the one before. The belief holds only small values and
excerpts, so that checkpoints and prompts stay small whatever the tools return.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NotRequired

from typing_extensions import TypedDict

from ...state import values
from ...state.debate import Kind
from ...state.sheet import RecordStore
from ...state.text import digest
from . import excerpts, recent
from .diagnosis import Evidence
from .looks import Looks
from .provenance import texts_of

LARGEST_VARIABLE = 400
EXCERPT = 120
SHOWN_VARIABLES = 30
NAMED_VARIABLES = 200
SEARCHED_RESULTS = 500

_READING = (
    "Long values are shown in part, and code sees them whole. If you need more of one, write "
    "{0}(VALUE, start=N) first: it shows VALUE from character N on, and changes nothing. "
    "VALUE may be a part, as in {0}(x[50:]) or {0}(x['key'])."
)


class Intended(TypedDict):
    """What a prediction says that its action would do."""

    kind: Kind
    tool: str
    key: str
    summary: str
    arguments: dict[str, Any]  # the small ones
    unmet: list[str]
    wordy: bool


class ToolBelief(TypedDict):
    variables: dict[str, Any]  # oldest first; a large one is its excerpt
    shelved: dict[str, str]  # the key of each large one
    recent: list[recent.Line]
    results: str | None
    intended: NotRequired[Intended]
    evidence: NotRequired[Evidence]
    reader: NotRequired[str]  # the action that reads on, once a value has been cut
    looks: NotRequired[Looks]


def opened(state: Mapping[str, Any]) -> ToolBelief:
    return {"variables": dict(state), "shelved": {}, "recent": [], "results": None}


def scope(book: ToolBelief, names: Collection[str], shelf: RecordStore) -> dict[str, Any]:
    """The variables, with those among `names` in full."""
    large = large_in(book)
    full = {name: values.load(shelf.read(large[name])) for name in large.keys() & set(names)}
    return {**book["variables"], **full}


def large_in(book: ToolBelief) -> dict[str, str]:
    """The shelf's key for each large value that has a name."""
    kept = recent.kept(book["recent"]).items()
    return {name: key for name, key in kept if name not in book["variables"]} | book["shelved"]


def assigned(book: ToolBelief, changes: Mapping[str, Any], shelf: RecordStore) -> ToolBelief:
    variables = {name: value for name, value in book["variables"].items() if name not in changes}
    shelved = {name: key for name, key in book["shelved"].items() if name not in changes}
    for name, value in changes.items():
        variables[name] = value
        if len(text := values.dump(value)) > LARGEST_VARIABLE:
            variables[name], shelved[name] = values.show(value, EXCERPT), shelf.add(text)
    lines = recent.without_looks_at(book["recent"], changes)
    return {**book, "variables": variables, "shelved": shelved, "recent": lines}


def line_of(did: str, value: Any, shelf: RecordStore, *, quoted: bool = True) -> recent.Line:
    """A long value stays within reach for as long as its line does, whatever has its name."""
    part = excerpts.excerpt_of(
        value, recent.LONGEST_VALUE if quoted else recent.ALL_LINES, quoted=quoted
    )
    if len(shown := excerpts.shown(part)) <= LARGEST_VARIABLE:
        return did + shown
    text = values.dump(value)
    return {"did": did, "part": part, "source": f"seen_{digest(text)[:6]}", "key": shelf.add(text)}


def line_of_changes(did: str, changes: Mapping[str, Any], shelf: RecordStore) -> recent.Line:
    if len(changes) == 1:
        ((name, value),) = changes.items()
        return line_of(f"{did}{name} = ", value, shelf)
    return line_of(did, account(changes, excerpts.WHOLE), shelf, quoted=False)


def account(changes: Mapping[str, Any], limit: int) -> str:
    shown = [f"{name} = {values.show(value, limit)}" for name, value in list(changes.items())[:5]]
    return ", ".join(shown) or "no change"


def noted(book: ToolBelief, line: recent.Line, reader: str) -> ToolBelief:
    book = {**book, "recent": recent.added(book["recent"], line)}
    return {**book, "reader": reader} if any(map(recent.is_cut, book["recent"])) else book


def observed(book: ToolBelief, seen: Any, shelf: RecordStore) -> ToolBelief:
    record = {"prev": book["results"], "text": "\n".join(texts_of(seen))}
    return {**book, "results": shelf.add(record)}


def sources(book: ToolBelief, shelf: RecordStore) -> Iterator[str]:
    """The text of all that the job was given or has observed, newest first."""
    key = book["results"]
    for _ in range(SEARCHED_RESULTS):
        if key is None:
            return
        record = shelf.read(key)
        yield record["text"]
        key = record["prev"]


def brief(book: ToolBelief) -> str:
    names = list(book["variables"])
    shown = [
        f"{name} = {value if name in book['shelved'] else values.show(value, EXCERPT)}"
        for name, value in list(book["variables"].items())[-SHOWN_VARIABLES:]
    ]
    if older := names[:-SHOWN_VARIABLES][-NAMED_VARIABLES:]:
        shown.append(f"and also {', '.join(older)}")
    reader = book.get("reader", "")
    lines = [f"Did: {line}" for line in recent.written(book["recent"], reader, book["shelved"])]
    lines += [_READING.format(reader)] if reader else []
    return "\n".join([*lines, *([f"Variables: {', '.join(shown)}"] if shown else [])])
