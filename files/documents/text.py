"""Reads plain text, and decodes the text of web pages and e-mails."""

import codecs
import re

from ...state.errors import InputError
from ..textfile import SET_ENCODING, UnknownEncoding, encoding_in, is_unicode
from .reading import LONGEST_DOCUMENT, TOO_LONG, Content, Reading

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
# Browsers and mail programs take these labels for their supersets, and so writers use them.
_SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}


def read_text(data: bytes, reading: Reading) -> Content:
    if len(data) > 4 * LONGEST_DOCUMENT + 4:
        raise InputError(TOO_LONG)
    text = decoded(data.rstrip(b"\x1a"), reading)
    if text.startswith("{\\rtf"):
        raise InputError("it is a formatted document in RTF; save it as .docx or PDF")
    if control := _CONTROL.search(text):
        raise InputError(
            f"the file is binary or holds a control character (U+{ord(control[0]):04X}); "
            "save it as plain text in UTF-8"
        )
    return Content(text.strip())


def decoded(data: bytes, reading: Reading, label: str | None = None) -> str:
    """The text, with `\\n` at the ends of lines. `label` is the encoding that its sender names."""
    encoding = label or _encoding(data, reading.encoding)
    try:
        name = codecs.lookup(encoding).name
        text = data.decode(_SUPERSETS.get(name, name))
    except (UnicodeError, LookupError):
        raise InputError(
            f"it is damaged, or is not in the encoding {encoding}; save it in UTF-8"
        ) from None
    if not label and not is_unicode(encoding):
        reading.notes.append(f"{reading.name} is in the encoding {encoding}")
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes, setting: str | None) -> str:
    """A folder may mix encodings, so the setting spares files in Unicode."""
    try:
        found = encoding_in(data)
    except UnknownEncoding as error:
        if setting is None:
            raise InputError(f"{error}; {SET_ENCODING}") from None
        return setting
    return found if setting is None or is_unicode(found) else setting
