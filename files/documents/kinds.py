"""Chooses the reader for a file's bytes."""

import re

from ...state.errors import InputError, TachavaError
from ...state.text import storable
from . import suffixes
from .html import read_html
from .images import read_image
from .mail import read_mail
from .office import Package
from .pdf import read_pdf
from .reading import Content, Reading
from .slides import read_slides
from .text import read_text
from .word import read_word

_IMAGE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP", re.DOTALL)
_PDF = re.compile(rb"\s*%PDF-")
# The container of Office files before 2007, and of newer ones that have a password.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def content_of(data: bytes, reading: Reading, any_text: bool = False) -> Content:
    """Read a file of any kind. Raises `InputError`, with the cause, if it cannot be read.

    With `any_text`, a file whose suffix is unknown is read as text.
    """
    if not data:
        raise InputError("it is empty")
    images = len(reading.media)
    try:
        text, pages = _read(data, reading, any_text)
    except TachavaError:
        raise
    except RecursionError:
        raise InputError("its parts are nested too deeply; save it as a PDF") from None
    except Exception as error:  # each library has many ways to fail on a damaged file
        cause = str(error)[:200] or type(error).__name__
        raise InputError(f"it is damaged, and cannot be read ({cause}); get another copy") from None
    if not text.strip() and len(reading.media) == images:
        raise InputError("it is empty")
    return Content(storable(text), pages)


def _read(data: bytes, reading: Reading, any_text: bool) -> Content:
    """A signature outranks the suffix, since downloads and attachments are often misnamed."""
    suffix = suffixes.suffix_of(reading.name)
    advice = suffixes.advice_for(suffix)
    is_office = suffix in (*suffixes.WORD, *suffixes.SLIDES)
    if _IMAGE.match(data):
        return read_image(data, reading)
    if data.startswith(b"PK\3\4") and (
        is_office or suffix in (".doc", ".ppt") or (not advice and b"[Content_Types].xml" in data)
    ):
        package = Package(data)
        if package.kind not in ("document", "presentation"):
            raise InputError("it is no Word or PowerPoint file; save it as one, or as a PDF")
        return (read_word if package.kind == "document" else read_slides)(package, reading)
    if _PDF.match(data) or suffix in suffixes.PDF:
        return read_pdf(data, reading)
    if is_office:
        raise InputError(_why_not_office(data, suffix))
    if suffix in suffixes.IMAGES:
        return read_image(data, reading)
    if suffix in suffixes.HTML:
        return read_html(data, reading)
    if suffix in suffixes.MAIL:
        return read_mail(data, reading, content_of)
    if suffix in suffixes.TEXT or (any_text and not advice):
        return read_text(data, reading)
    advice = advice or "save it as a PDF, or end its name in .txt if it is text"
    kind = f"a {suffix} file" if suffix else "a file with no suffix"
    raise InputError(f"{kind} cannot be read as a document; {advice}")


def _why_not_office(data: bytes, suffix: str) -> str:
    if not data.startswith(_COMPOUND_FILE):
        return f"it is damaged, or is no {suffix} file; open it, and save it as {suffix} or PDF"
    if "EncryptedPackage".encode("utf-16-le") in data:
        return "it is locked with a password; save a copy without one"
    return f"it is in the format of Office 97 to 2003; open it, and save it as {suffix} or PDF"
