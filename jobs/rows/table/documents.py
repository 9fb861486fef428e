"""A row's documents: how a prompt shows them, and how a long one is cut into parts.

A *document* is the text of a file, or any cell of three lines or more.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ....files.documents import without_marks
from ....state import documents
from ....state.context_window import CHARACTERS_PER_TOKEN, tokens_in

# About what providers count for an image of a page, and the images that one call is given.
IMAGE_TOKENS, MOST_IMAGES = 1600, 20
# A part repeats this share of the one before it, so that no value is only ever seen cut in two.
OVERLAP, LONGEST_OVERLAP = 8, 4000

# In a prompt, only a row or a candidate begins a line like this.
_KEY = re.compile(r"(?<![^\n\r\v\f\x1c-\x1e\x85\u2028\u2029])(?=row_\d|[A-Z]: )")


@dataclass(frozen=True)
class Excerpt:
    """What a prompt shows of a document that is too long for it."""

    column: str
    text: str
    start: int | None = None  # in the document, unless `text` is put together from passages
    images: range = range(0)  # those of the document's that go with it

    @property
    def is_passages(self) -> bool:
        """Whether it stands for the whole document, and is not one of its parts."""
        return self.start is None and not self.images


def has_lines(text: str) -> bool:
    """A single line break is mostly a stray one, as in a title or an address."""
    return text.strip().count("\n") > 1


def shown(column: str, text: str) -> str:
    """A document as plain text with its line breaks, between tags."""
    return documents.shown({"name": column, "text": _KEY.sub(" ", text)})


def parts_of(column: str, text: str, images: int, tokens: int) -> Iterator[Excerpt]:
    """Overlapping parts of at most so many tokens, and then the images in groups."""
    # The text of a scan only names its images, and a model could do no better than guess at it.
    start = len(text) if images and not without_marks(text).strip() else 0
    while start < len(text):
        end = _end_of_part(text, start, tokens)
        yield Excerpt(column, text[start:end], start)
        if end == len(text):
            break
        overlap = min((end - start) // OVERLAP, LONGEST_OVERLAP)
        start = _break_before(text, end - overlap, overlap)
    size = max(1, min(MOST_IMAGES, tokens // IMAGE_TOKENS))
    for first in range(0, images, size):
        yield Excerpt(column, "", images=range(first, min(images, first + size)))


def _end_of_part(text: str, start: int, tokens: int) -> int:
    length = tokens * CHARACTERS_PER_TOKEN
    while (size := tokens_in(text[start : start + length])) > tokens:
        length = length * tokens // size * 19 // 20
    if start + length >= len(text):
        return len(text)
    return _break_before(text, start + length, length // OVERLAP)


def _break_before(text: str, place: int, reach: int) -> int:
    """The start of a line within `reach` before a place, or else of a word, or else the place."""
    found = (text.rfind(gap, place - reach, place) for gap in "\n ")
    return next((at + 1 for at in found if at >= 0), place)


def page_at(pages: Sequence[int], place: int) -> int | None:
    """The number of the page on which a place lies, given where each page begins."""
    return max(1, bisect_right(pages, place)) if pages else None


def passages(text: str, spans: Sequence[tuple[int, int]], tokens: int) -> str:
    """The text's start and the surroundings of some spans, with a marker for each gap."""
    reach = tokens * CHARACTERS_PER_TOKEN // (2 * len(spans) + 2)
    while True:
        pieces, done = [], 0
        for start, end in sorted([(0, 0), *spans]):
            start, end = max(done, start - reach), min(len(text), end + reach)
            if start > done:
                pieces.append(f"\n[… {start - done:,} characters left out …]\n")
            pieces.append(text[start:end])
            done = max(done, end)
        if done < len(text):
            pieces.append(f"\n[… {len(text) - done:,} characters left out …]")
        if tokens_in(found := "".join(pieces)) <= tokens or not reach:
            return found
        reach = reach * 2 // 3
