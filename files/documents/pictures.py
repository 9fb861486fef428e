"""Decides which pictures in a Word file, a slide or a web page are content for the model."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ...state.errors import InputError
from .images import block_of, looks_printed, opened_image
from .reading import Reading

# With fewer characters, a text may be no more than the caption of a picture.
CAPTION = 200
# In pixels: a smaller picture is an icon or a spacer, and one that is not large may be a logo.
_SMALLEST, _LARGE = 16, 300

# No XML or HTML text holds NUL.
_PLACE = re.compile("\0(\\d+)\0")


class _Picture(NamedTuple):
    load: Callable[[], bytes] | None  # None if the picture is on the web
    description: str


class Pictures:
    """Holds the places of pictures until the text around them is known."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._pictures = reading, list[_Picture]()

    def place(self, load: Callable[[], bytes] | None, description: str | None = None) -> str:
        """A mark to put in the text, which `settled` replaces."""
        self._pictures.append(_Picture(load, " ".join((description or "").split())))
        return f"\0{len(self._pictures) - 1}\0"

    def settled(self, text: str, *, required: bool = True) -> str:
        """The text with a line for each picture that matters. Content is attached as images.

        A picture is content if there is no text, if it is large and there is little text, or if
        it is large and looks like print. With `required`, raises if no content can be read.
        """
        length = len(re.sub(r"[\s|]", "", without_pictures(text)))
        images, faults = len(self._reading.media), list[str]()

        def line(mark: re.Match[str]) -> str:
            picture = self._pictures[int(mark[1])]
            try:
                return self._line(picture, length)
            except (InputError, OSError, ValueError, SyntaxError) as error:
                if not self._reading.has_room:
                    raise
                faults.append(str(error))
                return self._left_out(picture)

        text = _PLACE.sub(line, text)
        if required and faults and not length and len(self._reading.media) == images:
            raise InputError(f"it holds only pictures that cannot be read ({faults[0]})")
        return text

    def _line(self, picture: _Picture, length: int) -> str:
        described = f"[Picture: {picture.description}]" if picture.description else ""
        if picture.load is None:
            return described
        if length >= CAPTION and not self._reading.has_room:
            return self._left_out(picture)
        image = opened_image(data := picture.load())
        if min(image.size) < (_LARGE if length else _SMALLEST):
            return described
        if length >= CAPTION and not looks_printed(image):
            return self._left_out(picture)
        return self._reading.attach(block_of(image, data), "This picture")

    def _left_out(self, picture: _Picture) -> str:
        self._reading.note("some pictures are not shown to the model")
        return f"[Picture, not shown{': ' * bool(picture.description)}{picture.description}]"


def without_pictures(text: str) -> str:
    return _PLACE.sub("", text)
