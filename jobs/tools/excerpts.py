"""Shortens long values for a prompt, and shares the context window among the prompt's lines.

A shortened value ends in a note that says what is left out, and how to read on.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from typing_extensions import TypedDict

from ...state import values
from ...state.context_window import excerpt, tokens_in
from ...state.errors import Illegal

# How far back a cut may move, so as not to split an item or a word.
_SLACK = 200
# In tokens: the note that says how to read on, and the least that is worth showing of a line.
_NOTE = 60
LEAST = 2 * _NOTE


class Excerpt(TypedDict):
    """A part of a value. Positions count characters of a text, or else of the value's literal."""

    text: str
    quoted: bool
    start: int
    size: int
    count: str  # of a list or a record, in words


NOTHING = Excerpt(text="", quoted=False, start=0, size=0, count="")


def excerpt_of(value: Any, limit: int, start: int = 0, *, quoted: bool = True) -> Excerpt:
    """A value from `start` on, which may be negative. Raises `Illegal` if it is past the end."""
    is_text = isinstance(value, str)
    text = value if is_text else values.show(value, values.WHOLE)
    if start and start >= len(text):
        raise Illegal(f"it ends after {len(text):,} characters")
    start = max(0, start + len(text)) if start < 0 else start
    noun = {list: "item", dict: "key"}.get(type(value))
    count = f"{len(value):,} {noun}{'s' * (len(value) != 1)}" if noun else ""
    part = text[start : start + limit + 1]
    found = Excerpt(text=part, quoted=is_text and quoted, start=start, size=len(text), count=count)
    return shortened(found, limit)


def shortened(excerpt: Excerpt, limit: int) -> Excerpt:
    """The excerpt, cut so that it is shown in `limit` characters, escapes included."""
    text = excerpt["text"]
    if len(shown(excerpt)) <= limit:
        return excerpt

    def width(length: int) -> int:
        return len(shown({**excerpt, "text": text[:length]}))

    most = max(1, bisect_right(range(min(len(text), limit + 1)), limit, key=width) - 1)
    first = max(most // 2, most - _SLACK)
    gaps = ("\n", " ") if excerpt["quoted"] else ("}, ", "], ", ", ", " ")
    ends = (at + len(gap) for gap in gaps if (at := text.rfind(gap, first, most)) >= 0)
    return {**excerpt, "text": text[: next(ends, most)]}


def shown(excerpt: Excerpt) -> str:
    return repr(excerpt["text"]) if excerpt["quoted"] else excerpt["text"]


def end_of(excerpt: Excerpt) -> int:
    return excerpt["start"] + len(excerpt["text"])


def is_whole(excerpt: Excerpt) -> bool:
    return len(excerpt["text"]) == excerpt["size"]


def place_of(excerpt: Excerpt) -> str:
    return f"characters {excerpt['start']:,} to {end_of(excerpt):,} of {excerpt['size']:,}"


def annotated(excerpt: Excerpt, reader: str, source: str | None) -> str:
    """The excerpt with its note. Given a `source`, the note has the action that reads on."""
    if is_whole(excerpt):
        return shown(excerpt)
    end = end_of(excerpt)
    left = excerpt["size"] - end
    notes = [excerpt["count"] and f"{excerpt['count']} in all", place_of(excerpt)]
    if not left:
        notes.append("this is the end")
    elif source:
        notes.append(f"for the other {left:,}, write {reader}({source}, start={end})")
    return f"{shown(excerpt)}{'...' * bool(left)} [{'; '.join(filter(None, notes))}]"


def shares(sizes: Sequence[int], room: int) -> list[int]:
    """The tokens that each line may take, given oldest first. A line with 0 is left out.

    Half of the room is shared evenly, so that short lines stay whole. The rest goes to the newest.
    """
    if sum(sizes) <= room:
        return list(sizes)

    def total(first: int, level: int) -> int:
        return sum(min(size, level) for size in sizes[first:])

    # The newest line is whole, if that leaves the others their least or a quarter of the room.
    rest = room - sizes[-1]
    even = (
        min(room // 2, rest) if rest >= min(total(0, LEAST), max(LEAST, room // 4)) else room // 2
    )
    first = bisect_left(range(len(sizes) - 1), True, key=lambda n: total(n, LEAST) <= even)
    # The level doubles, so that old lines seldom change and a provider's cache keeps working.
    level = LEAST
    while level < room and total(first, 2 * level) <= even:
        level *= 2
    given = [0] * first + [min(size, level) for size in sizes[first:]]
    spare = max(0, room - sum(given))
    for place in reversed(range(len(sizes))):
        more = min(spare, sizes[place] - given[place])
        if given[place] + more < min(sizes[place], LEAST):
            break
        given[place], spare = given[place] + more, spare - more
    return given


@dataclass
class PromptLine:
    """A line of a prompt: a value, and the text that leads up to it."""

    lead: str
    part: Excerpt
    _latest: tuple[int, "PromptLine"] | None = field(default=None, repr=False)

    @cached_property
    def tokens(self) -> int:
        note = 0 if is_whole(self.part) else _NOTE
        return tokens_in(self.lead + shown(self.part)) + note + 1

    def within(self, tokens: int) -> "PromptLine":
        """This line if it takes no more, and otherwise a shorter one."""
        if self.tokens <= tokens:
            return self
        if self._latest is None or self._latest[0] != tokens:
            self._latest = (tokens, self._shortened(max(LEAST, tokens) - _NOTE - 2))
        return self._latest[1]

    def _shortened(self, room: int) -> "PromptLine":
        part, size = self.part, tokens_in(shown(self.part))
        lead = excerpt(self.lead, max(room // 2, room - size))
        room = max(1, room - tokens_in(lead))
        while size > room and len(part["text"]) > 1:
            part = shortened(part, len(shown(part)) * room // size - 1)
            size = tokens_in(shown(part))
        return PromptLine(lead, part)

    def written(self, reader: str, source: str | None) -> str:
        return self.lead + annotated(self.part, reader, source)
