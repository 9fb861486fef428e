"""Shares a context window among the lines of a tool job's prompt, when not all of them fit."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ...state.context_window import excerpt, tokens_in
from . import excerpts
from .excerpts import Excerpt

# In tokens: the note that says how to read on, and the least that is worth showing of a line.
_NOTE = 60
LEAST = 2 * _NOTE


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
class Line:
    """A value, and the text that leads up to it."""

    lead: str
    part: Excerpt
    _latest: tuple[int, "Line"] | None = field(default=None, repr=False)

    @cached_property
    def tokens(self) -> int:
        note = 0 if excerpts.is_whole(self.part) else _NOTE
        return tokens_in(self.lead + excerpts.shown(self.part)) + note + 1

    def within(self, tokens: int) -> "Line":
        """This line if it takes no more, and otherwise a shorter one."""
        if self.tokens <= tokens:
            return self
        if self._latest is None or self._latest[0] != tokens:
            self._latest = (tokens, self._shortened(max(LEAST, tokens) - _NOTE - 2))
        return self._latest[1]

    def _shortened(self, room: int) -> "Line":
        part, size = self.part, tokens_in(excerpts.shown(self.part))
        lead = excerpt(self.lead, max(room // 2, room - size))
        room = max(1, room - tokens_in(lead))
        while size > room and len(part["text"]) > 1:
            part = excerpts.shortened(part, len(excerpts.shown(part)) * room // size - 1)
            size = tokens_in(excerpts.shown(part))
        return Line(lead, part)

    def written(self, reader: str, source: str | None) -> str:
        return self.lead + excerpts.annotated(self.part, reader, source)
