"""Decides whether a PDF's page holds more than its text, so that a model has to see it."""

from collections.abc import Iterator
from typing import Literal

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from .images import LONGEST_SIDE, looks_printed, require_few_pixels
from .layout import Run
from .pdf_text import Box, turned
from .pictures import CAPTION

# A page is a scan, or is typed, or is typed and has a picture with print or one without.
Verdict = Literal["scan", "typed", "pasted", "illustrated"]

# Shares of the page's area. A smaller picture is a logo.
_SMALL, _LARGE = 0.05, 0.15
# The share of the page's height in which scanners and stamps put their lines.
_MARGIN = 0.1
# Letters that are drawn as outlines take about twenty segments each.
_OUTLINES = 1000
_DPI = 170


def verdict_on(page: pdfium.PdfPage, runs: list[Run], direction: int) -> Verdict:
    """`runs` are the page's text in its main direction."""
    whole, length = page.get_bbox(), sum(len(run.text) for run in runs)
    pictures = [(own, _clipped(box, whole)) for own, box in _pictures(page)]
    share = sum(_area(box) for _, box in pictures) / max(_area(whole), 1)
    if not runs:
        return "scan" if share >= _LARGE or _has_ink(page) else "typed"
    _, bottom, _, top = turned(whole, direction)
    margin = _MARGIN * (top - bottom)
    body = [run for run in runs if bottom + margin < run.y < top - margin]
    if length < CAPTION and _segments(page) > _OUTLINES and not body:
        return "scan"
    if not body and share >= _SMALL and len({round(run.y) for run in runs}) <= 2:
        return "scan"
    if share < (_LARGE if body else _SMALL):
        return "typed"
    boxes = [turned(box, direction) for _, box in pictures]
    over = [run for run in body if any(_holds(box, run) for box in boxes)]
    # Much text over a picture is typed on a letterhead, or is the text layer of a scan.
    if sum(len(run.text) for run in over) >= CAPTION:
        return "typed"
    if any(map(looks_printed, _views(page, pictures, _area(whole)))):
        return "scan" if sum(len(run.text) for run in body) < CAPTION else "pasted"
    return "typed" if over else "illustrated"


def rendered(page: pdfium.PdfPage, longest: int = LONGEST_SIDE) -> Image.Image:
    for picture, _ in _pictures(page):
        require_few_pixels(*picture.get_px_size())
    # A till receipt is a small page, and needs more dots to the inch.
    side = max(*page.get_size(), 1)
    pixels = min(longest - 1, max(longest * 3 // 4, side * _DPI / 72))
    return page.render(pixels / side).to_pil().convert("RGB")  # pyright: ignore[reportArgumentType]


def _pictures(page: pdfium.PdfPage) -> Iterator[tuple[pdfium.PdfImage, Box]]:
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        assert isinstance(picture, pdfium.PdfImage)
        box, form = picture.get_bounds(), picture.container
        while form:  # the place of an object is relative to the form that holds it
            box, form = form.get_matrix().on_rect(*box), form.container
        yield picture, box


def _views(
    page: pdfium.PdfPage, pictures: list[tuple[pdfium.PdfImage, Box]], area: float
) -> Iterator[Image.Image]:
    """The large pictures alone, or the whole page if a scanner has cut it into strips."""
    large = [picture for picture, box in pictures if _area(box) >= _SMALL * area]
    for picture in large[:20]:
        require_few_pixels(*picture.get_px_size())
        try:
            yield picture.get_bitmap().to_pil()
        except pdfium.PdfiumError:
            continue
    if not large:
        yield rendered(page)


def _has_ink(page: pdfium.PdfPage) -> bool:
    if not raw.FPDFPage_CountObjects(page):
        return False
    histogram = rendered(page, 800).convert("L").histogram()
    shades = [shade for shade, count in enumerate(histogram) if count > 3]
    return bool(shades) and shades[-1] - shades[0] > 32


def _segments(page: pdfium.PdfPage) -> int:
    return sum(map(raw.FPDFPath_CountSegments, page.get_objects([raw.FPDF_PAGEOBJ_PATH])))


def _holds(box: Box, run: Run) -> bool:
    return box[0] <= (run.left + run.right) / 2 <= box[2] and box[1] <= run.y <= box[3]


def _clipped(box: Box, to: Box) -> Box:
    return max(box[0], to[0]), max(box[1], to[1]), min(box[2], to[2]), min(box[3], to[3])


def _area(box: Box) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])
