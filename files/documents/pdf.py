"""Reads a PDF page by page: as text where it has text, and as an image where it does not."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ...state.errors import InputError
from .images import block_of
from .layout import laid_out
from .pdf_forms import additions_to, placed
from .pdf_scans import rendered, verdict_on
from .pdf_text import SLANTED, page_text
from .reading import Content, Reading, listed, paged, require_few_pages

# PDFium is not thread-safe, even across documents.
_lock = threading.Lock()
# It advises a build with XFA for forms that have ordinary fields too.
logging.getLogger("pypdfium2").setLevel(logging.ERROR)

_BLANK = "the pages with no text are blank"
_UNSHOWN = "the pictures or drawings on these pages are not shown to the model"
_SCANNED = "these pages are scans or pictures, and go to the model as images"
_GARBLED = "the text of these pages is garbled, so they go to the model as images"


def read_pdf(data: bytes, reading: Reading) -> Content:
    with _lock, closing(_opened(data)) as pdf:
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            raise InputError(
                "it is an XFA form, which only Adobe's reader shows; print it to a PDF"
            )
        pdf.init_forms()
        require_few_pages(len(pdf))
        noted = dict[str, list[int]]()
        content = paged(_pages(pdf, reading, noted))
        attached = [pdf.get_attachment(n).get_name() for n in range(pdf.count_attachments())]
    for note, numbers in noted.items():
        reading.note(f"{note}: {listed(numbers)}")
    if attached:
        reading.note(f"the embedded files are not read: {listed(attached)}")
    if not content.text:
        raise InputError("it is empty: all its pages are blank")
    return content


def _opened(data: bytes) -> pdfium.PdfDocument:
    if b"%PDF-" not in data[:1024]:
        raise InputError("it is no PDF, whatever its name says; give it the right suffix")
    # PDFium would mend such a file, and give its lost pages as blank ones.
    if data.rfind(b"%%EOF") <= data.rfind(b"endobj"):
        raise InputError("the PDF is cut short, and cannot be read; get another copy")
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("it is locked with a password; save a copy without one") from None
        raise InputError("the PDF is damaged, and cannot be read; get another copy") from None


def _pages(pdf: pdfium.PdfDocument, reading: Reading, noted: dict[str, list[int]]) -> Iterator[str]:
    for index in range(len(pdf)):
        with closing(pdf[index]) as page:
            text, note = _page(page, index + 1, reading)
        if note:
            noted.setdefault(note, []).append(index + 1)
        yield text


def _page(page: pdfium.PdfPage, number: int, reading: Reading) -> tuple[str, str | None]:
    """The page's text, and what the user should know of the page."""

    def as_image() -> str:
        return reading.attach(block_of(rendered(page)), f"Page {number}")

    entries, comments, is_drawn = additions_to(page)
    runs, is_garbled = page_text(page, [entry.box for entry in entries])
    directions = sorted(
        runs or [0],
        key=lambda own: (own == SLANTED, -sum(len(run.text) for run in runs.get(own, ()))),
    )
    main = directions[0]
    printed = [] if is_garbled else runs.get(main, [])
    added = [run for entry in entries for run in placed(entry, printed, main)]
    verdict = "scan" if is_garbled else verdict_on(page, printed, main)
    if verdict == "scan" or (is_drawn and not printed):
        parts = [as_image(), laid_out(added), *comments]
        return "\n".join(filter(None, parts)), _GARBLED if is_garbled else _SCANNED
    others = (laid_out(runs[direction]) for direction in directions[1:])
    text = "\n\n".join(filter(None, [laid_out([*printed, *added]), *others, *comments]))
    if verdict == "pasted" and reading.has_room:
        return f"{as_image()}\n{text}", _SCANNED
    if verdict != "typed" or is_drawn:
        return text, _UNSHOWN
    return text, None if text else _BLANK
