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
from .diagnosis import Evidence
from .provenance import texts_of

LARGEST_VARIABLE = 400
EXCERPT = 120
SHOWN_VARIABLES = 30
NAMED_VARIABLES = 200
# What was lately seen: the number of lines, and the characters of one and of all.
LINES = 8
LONGEST_LINE = 4000
SHORTEST_LINE = 200
ALL_LINES = 8000
SEARCHED_RESULTS = 500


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
    recent: list[str]
    results: str | None
    intended: NotRequired[Intended]
    evidence: NotRequired[Evidence]


def opened(state: Mapping[str, Any]) -> ToolBelief:
    return {"variables": dict(state), "shelved": {}, "recent": [], "results": None}


def scope(book: ToolBelief, names: Collection[str], shelf: RecordStore) -> dict[str, Any]:
    """The variables, with those among `names` in full."""
    large = book["shelved"].keys() & set(names)
    full = {name: values.load(shelf.read(book["shelved"][name])) for name in large}
    return {**book["variables"], **full}


def assigned(book: ToolBelief, changes: Mapping[str, Any], shelf: RecordStore) -> ToolBelief:
    variables = {name: value for name, value in book["variables"].items() if name not in changes}
    shelved = {name: key for name, key in book["shelved"].items() if name not in changes}
    for name, value in changes.items():
        variables[name] = value
        if len(text := values.dump(value)) > LARGEST_VARIABLE:
            variables[name], shelved[name] = values.show(value, EXCERPT), shelf.add(text)
    return {**book, "variables": variables, "shelved": shelved}


def noted(book: ToolBelief, line: str) -> ToolBelief:
    """The newest lines keep the most of their text."""
    room, lines = ALL_LINES, []
    for text in reversed([*book["recent"], line][-LINES:]):
        limit = max(SHORTEST_LINE, room)
        lines.append(text if len(text) <= limit else f"{text[: limit - 1]}…")
        room -= len(lines[-1])
    return {**book, "recent": lines[::-1]}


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
    lines = [f"Did: {line}" for line in book["recent"]]
    return "\n".join([*lines, *([f"Variables: {', '.join(shown)}"] if shown else [])])
