"""What the readers of all kinds of document share: their limits, and what they gather."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...state.blocks import Block
from ...state.errors import InputError
from ...state.text import storable

MAX_FILE_BYTES = 100 << 20
MOST_PAGES = 10_000
# The most that Anthropic takes in one request. Other providers take more.
MOST_IMAGES = 100
# Bounds memory. Whether a document fits a prompt depends on the model.
LONGEST_DOCUMENT = 20_000_000

TOO_LONG = f"it has over {LONGEST_DOCUMENT:,} characters, which is too long; split it"

_MARK = re.compile(r"\[(?:This picture|Page \d+) is attached as image \d+\.\]")


class Content(NamedTuple):
    text: str
    pages: Sequence[int] = ()  # where each page begins in `text`


@dataclass
class Reading:
    """The reading of one file. An attachment adds to the notes and images of its e-mail."""

    name: str
    encoding: str | None = None  # the user's setting
    depth: int = 0  # how many e-mails enclose the file
    notes: list[str] = field(default_factory=list)
    media: list[Block] = field(default_factory=list)

    def of_attachment(self, name: str) -> "Reading":
        return replace(self, name=f"{self.name}/{name}", depth=self.depth + 1)

    def note(self, text: str) -> None:
        if (note := f"In {self.name}, {text}") not in self.notes:
            self.notes.append(note)

    @property
    def has_room(self) -> bool:
        return len(self.media) < MOST_IMAGES

    def attach(self, image: Block, what: str) -> str:
        """Add an image for the model. Returns the line that stands for it in the text."""
        if not self.has_room:
            raise InputError(
                f"it has over {MOST_IMAGES} scanned pages or images; split it, or run OCR on it"
            )
        self.media.append(image)
        return f"[{what} is attached as image {len(self.media)}.]"


def without_marks(text: str) -> str:
    """The text with spaces for the lines that stand for images, whose numbers are not its own."""
    return _MARK.sub(lambda mark: " " * len(mark[0]), text)


def paged(pages: Iterable[str]) -> Content:
    """Join pages with blank lines. An empty page begins where the next one does."""
    texts, starts, length = list[str](), list[int](), 0
    for page in pages:
        starts.append(length)
        if text := storable(page):
            texts.append(text)
            length += len(text) + 2
        if length > LONGEST_DOCUMENT:
            raise InputError(TOO_LONG)
    return Content("\n\n".join(texts), [min(start, max(0, length - 2)) for start in starts])


def require_few_pages(count: int) -> None:
    if count > MOST_PAGES:
        raise InputError(f"it has over {MOST_PAGES:,} pages; split it")


def listed(items: Sequence[object], most: int = 12) -> str:
    more = f" and {len(items) - most:,} more" * (len(items) > most)
    return ", ".join(map(str, items[:most])) + more
