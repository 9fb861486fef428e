"""What a tool job has lately done and seen, as the lines of a prompt."""

from collections.abc import Collection, Mapping, Sequence

from typing_extensions import TypedDict

from ...sandbox import inspection
from . import excerpts

# The number of actions and of looks, and the characters of one value and of all lines.
LINES = 8
LOOKS = 2
LONGEST_VALUE = 4000
SHORTEST_VALUE = 200
ALL_LINES = 8000


class LongLine(TypedDict):
    """A line whose value may have to be cut."""

    did: str
    part: excerpts.Excerpt
    source: str  # an expression for the whole value
    key: str | None  # of the value on the shelf; a look has none


Line = str | LongLine


def is_look(line: Line) -> bool:
    return not isinstance(line, str) and line["key"] is None


def is_cut(line: Line) -> bool:
    return not isinstance(line, str) and not excerpts.is_whole(line["part"])


def kept(lines: Sequence[Line]) -> dict[str, str]:
    """The shelf's key for each long value, by a name that no later result takes over."""
    return {n["source"]: n["key"] for n in lines if not isinstance(n, str) and n["key"]}


def added(lines: Sequence[Line], new: Line) -> list[Line]:
    """The newest lines keep the most of their text. Looks never push an action out."""
    room, places, fitted = ALL_LINES, {False: LINES, True: LOOKS}, list[Line]()
    for line in reversed([*lines, new]):
        places[is_look(line)] -= 1
        if places[is_look(line)] < 0:
            continue
        if isinstance(line, str):
            room -= len(line)
        else:
            part = excerpts.shortened(line["part"], max(SHORTEST_VALUE, room - len(line["did"])))
            line = LongLine(did=line["did"], part=part, source=line["source"], key=line["key"])
            room -= len(line["did"]) + len(excerpts.shown(part))
        fitted.append(line)
    return without_looks_at(fitted[::-1], kept(lines).keys() - kept(fitted).keys())


def without_looks_at(lines: Sequence[Line], names: Collection[str]) -> list[Line]:
    """A look at a name that has changed would point into another value."""
    return [
        line
        for line in lines
        if isinstance(line, str)
        or not is_look(line)
        or inspection.reads(line["source"]).isdisjoint(names)
    ]


def recalled(earlier: Sequence[Line], later: Sequence[Line]) -> list[Line]:
    """The later actions, with those that have been taken back marked."""

    def identity(line: Line) -> object:
        return line if isinstance(line, str) else (line["did"], line["key"])

    def undone(line: Line) -> Line:
        did = line if isinstance(line, str) else line["did"]
        did = f"(undone) {did.removeprefix('(undone) ')}"
        return did if isinstance(line, str) else {**line, "did": did}

    actions, before = [n for n in later if not is_look(n)], [*map(identity, earlier)]
    standing = sum(identity(line) in before for line in actions)
    return [*actions[:standing], *map(undone, actions[standing:])]


def written(lines: Sequence[Line], reader: str, shelved: Mapping[str, str]) -> list[str]:
    """Only the newest line on a value says how to read on, so that none leads back."""
    names, offered, texts = {key: name for name, key in shelved.items()}, set[str](), []
    for line in reversed(lines):
        if not isinstance(line, str):
            source = names.get(line["key"] or "", line["source"])
            offer = source if offered.isdisjoint([source, line["source"]]) else None
            offered.add(source)
            line = line["did"] + excerpts.annotated(line["part"], reader, offer)
        texts.append(line)
    return texts[::-1]
