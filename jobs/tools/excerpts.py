"""The part of a long value that a prompt shows, and the note of what it leaves out."""

from bisect import bisect_right
from typing import Any

from typing_extensions import TypedDict

from ...state import values
from ...state.errors import Illegal

# How far back a cut may move, so as not to split an item or a word.
_SLACK = 200


class Excerpt(TypedDict):
    """Places count a text's own characters, and those of any other value's literal."""

    text: str
    quoted: bool
    start: int
    size: int
    count: str  # of a list or a record, in words


NOTHING = Excerpt(text="", quoted=False, start=0, size=0, count="")


def excerpt_of(value: Any, limit: int, start: int = 0, *, quoted: bool = True) -> Excerpt:
    """A `start` below 0 counts from the end. Raises `Illegal` if it is past the end."""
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
    """So that it is shown in `limit` characters, escapes included."""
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
    """With a `source`, it gives the action that shows the next part."""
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
