"""Finds the runs of text on a PDF's page, with their places, and the glyphs that have no text."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ...state.errors import InputError
from .layout import Run
from .reading import LONGEST_DOCUMENT, TOO_LONG
from .symbols import symbol

# Left, bottom, right and top.
Box = tuple[float, float, float, float]
# PDFium's own handle, whose type is made at run time.
_TextPage = Any

# Gaps as shares of the font's size. A wider one than _SPACE ends a word, and _COLUMN a run.
_SPACE, _COLUMN = 0.2, 0.8
# The direction of text that is at no right angle to the page, such as a watermark.
SLANTED = 4

_UNMAPPED = "\ufffd"
_PRIVATE = "\ue000-\uf8ff\U000f0000-\U0010ffff"
_UNREADABLE = re.compile(f"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffd-\uffff{_PRIVATE}]")
_ICON = re.compile(f"(?<!\\S)[{_PRIVATE}](?!\\S)")
_BULLET = re.compile(f"^{_UNREADABLE.pattern}(?!\\S)")
_GLYPH_NAMES = re.compile(r"(?:/(?:[Gg]|cid|uni|glyph)[0-9A-Fa-f]{1,5}){3}|(?:\(cid:\d+\)){2}")
_LIGATURES = re.compile("[\ufb00-\ufb06]")


class PageText(NamedTuple):
    runs: dict[int, list[Run]]  # by their direction, in quarter turns
    is_garbled: bool


def page_text(page: pdfium.PdfPage, fields: Sequence[Box]) -> PageText:
    """`fields` are the places of filled fields, whose lines to write on are left out."""
    text_page = page.get_textpage()
    try:
        found = list(_runs(text_page.raw, fields))
    finally:
        text_page.close()
    runs, is_garbled = dict[int, list[Run]](), False
    for order, (direction, run) in enumerate(found):
        # PDFium gives a character beyond the first plane as two halves.
        text = run.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = _LIGATURES.sub(lambda own: unicodedata.normalize("NFKC", own[0]), text)
        text = _ICON.sub(lambda own: symbol(ord(own[0])), text)
        after = found[order + 1][1] if order + 1 < len(found) else None
        before = found[order - 1][1] if order else None
        starts_line = before is None or abs(before.y - run.y) > run.size / 2
        if starts_line and (len(text) > 1 or (after and abs(after.y - run.y) < run.size / 2)):
            text = _BULLET.sub("•", text)
        is_garbled |= bool(_UNREADABLE.search(text) or _GLYPH_NAMES.search(text))
        runs.setdefault(direction, []).append(run._replace(text=text, order=order))
    return PageText(runs, is_garbled)


def turned(box: Box, direction: int) -> Box:
    """The box on a page that is turned so that text in the direction runs from left to right."""
    left, bottom, right, top = box
    for _ in range(direction % SLANTED):
        left, bottom, right, top = bottom, -right, top, -left
    return left, bottom, right, top


def _characters(handle: _TextPage) -> Iterator[str]:
    if (count := raw.FPDFText_CountChars(handle)) > LONGEST_DOCUMENT:
        raise InputError(TOO_LONG)
    for index in range(count):
        code = raw.FPDFText_GetUnicode(handle, index)
        if code > 0x10FFFF or raw.FPDFText_HasUnicodeMapError(handle, index) == 1:
            yield _UNMAPPED
        elif code == 0xAD or (code == 2 and raw.FPDFText_IsHyphen(handle, index) == 1):
            yield "-"
        else:
            yield chr(code)


def _runs(handle: _TextPage, fields: Sequence[Box]) -> Iterator[tuple[int, Run]]:
    """Runs in the order of drawing. Within one, PDFium has put right-to-left text in order."""
    rectangle, text = raw.FS_RECTF(), list[str]()
    direction, baseline, size = 0, 0.0, 1.0
    left = right = last_bottom = last_top = 0.0
    is_spaced = False
    for index, character in enumerate(_characters(handle)):
        if character in " \t\r\n\xa0":
            is_spaced = True
            continue
        raw.FPDFText_GetLooseCharBox(handle, index, rectangle)
        box = rectangle.left, rectangle.bottom, rectangle.right, rectangle.top
        if fields and character in "_.…" and any(_lies_under(box, field) for field in fields):
            continue
        start, bottom, end, top = turned(box, direction) if direction else box
        gap = max(start - right, left - end)
        # Asking for the baseline of each character would take twice as long.
        is_level = abs(bottom - last_bottom) < 0.01 and abs(top - last_top) < 0.01
        own = (direction, baseline, size) if text and is_level else _setting(handle, index)
        is_near = gap < _COLUMN * size and abs(own[1] - baseline) < 0.6 * max(size, own[2])
        if text and own[0] == direction and (is_near or direction == SLANTED):
            is_raised = own[1] - baseline > 0.2 * size and character.isdigit()
            if is_spaced or (gap > _SPACE * size and text[-1].isascii() and not is_level):
                text.append(" ")
            elif is_raised and not is_level and text[-1].isdigit():
                text.append("^")
            left, right = min(left, start), max(right, end)
        else:
            if text:
                yield direction, Run("".join(text), left, right, baseline, size)
            text, (direction, baseline, size) = [], own
            left, bottom, right, top = turned(box, direction)
        text.append(character)
        is_spaced, last_bottom, last_top = False, bottom, top
    if text:
        yield direction, Run("".join(text), left, right, baseline, size)


def _setting(handle: _TextPage, index: int) -> tuple[int, float, float]:
    """A character's direction, baseline and size."""
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetMatrix(handle, index, matrix)
    raw.FPDFText_GetCharOrigin(handle, index, x, y)
    size = raw.FPDFText_GetFontSize(handle, index)
    turns = math.atan2(matrix.b * size, matrix.a * size) / (math.pi / 2)
    direction = round(turns) % 4 if abs(turns - round(turns)) < 0.1 else SLANTED
    size = abs(size) * math.hypot(matrix.c, matrix.d)
    if size < 2:  # a Type 3 font has a scale of its own
        rectangle = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(handle, index, rectangle)
        size = max(size, 2 * (rectangle.right - rectangle.left), rectangle.top - rectangle.bottom)
    return direction, turned((x.value, y.value, x.value, y.value), direction)[1], max(size, 0.1)


def _lies_under(box: Box, field: Box) -> bool:
    middle = (box[0] + box[2]) / 2
    return (
        field[0] <= middle <= field[2]
        and box[1] < field[3]
        and box[3] > field[1]
        and box[1] < (field[1] + field[3]) / 2
    )
