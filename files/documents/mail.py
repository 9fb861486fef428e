"""Reads an e-mail: its main headers, its body and its attachments."""

import codecs
import mimetypes
from collections.abc import Callable, Iterator
from email import errors, message_from_bytes, policy
from email.headerregistry import ContentTransferEncodingHeader
from email.message import Message
from functools import partial
from typing import cast

from ...state.errors import InputError
from .html import html_text
from .reading import LONGEST_DOCUMENT, TOO_LONG, Content, Reading
from .suffixes import suffix_of
from .tables import tidy
from .text import decoded

# How many e-mails may enclose an attachment.
DEEPEST = 5
MOST_PARTS = 1000

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")
_ENCRYPTED = ("encrypted", "pkcs7-mime", "x-pkcs7-mime")
_TRANSFER = "Content-Transfer-Encoding"
_TRANSFERS = ("7bit", "8bit", "binary", "base64", "quoted-printable", "uuencode", "x-uuencode")
_DAMAGED = "it is damaged or cut short; save the message again"
_SEALED = "it is encrypted or sealed; open it, and print it to a PDF"
_CUT_SHORT = (errors.CloseBoundaryNotFoundDefect, errors.StartBoundaryNotFoundDefect)

ReadFile = Callable[[bytes, Reading], Content]


def read_mail(data: bytes, reading: Reading, read_file: ReadFile) -> Content:
    """`read_file` reads an attachment of any kind."""
    message = message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip(), policy=policy.default)
    if not any(name in message for name in (*_HEADERS, "Content-Type")):
        raise InputError("it has no headers such as From or Subject; save the message as .eml")
    if sum(1 for _ in message.walk()) > MOST_PARTS:
        raise InputError(f"it has over {MOST_PARTS:,} parts; save its attachments as files")
    return Content(_Reader(reading, read_file).message(message))


class _Reader:
    def __init__(self, reading: Reading, read_file: ReadFile) -> None:
        self._reading, self._read_file = reading, read_file
        self._faults = list[str]()
        self._has_content = False
        self._pictures = dict[str, Callable[[], bytes]]()  # by their addresses in the body
        self._shown = set[int]()  # the ids of the parts that the body shows

    def message(self, message: Message) -> str:
        if message.get_content_subtype() in _ENCRYPTED:
            raise InputError(_SEALED)
        if any(isinstance(defect, _CUT_SHORT) for defect in message.defects):
            raise InputError(_DAMAGED)
        for part in message.walk():
            if part.get_content_maintype() == "image":
                content_id = str(part.get("Content-ID", "")).strip("<> ")
                for address in (content_id and f"cid:{content_id}", part["Content-Location"]):
                    if address:
                        self._pictures.setdefault(str(address), partial(self._load, part))
        headers = (f"{name}: {value}" for name in _HEADERS for value in message.get_all(name, ()))
        texts, length = ["\n".join(headers)], 0
        for text in self._texts(message):
            texts.append(text)
            if (length := length + len(text)) > LONGEST_DOCUMENT:
                raise InputError(TOO_LONG)
        if self._faults and not self._has_content:
            raise InputError(f"it has no body, and {self._faults[0]}")
        return "\n\n".join(filter(None, texts))

    def _texts(self, part: Message) -> Iterator[str]:
        kind, subtype = part.get_content_maintype(), part.get_content_subtype()
        if kind == "multipart" and subtype == "alternative":
            yield from self._alternative(_children(part))
        elif kind == "multipart":
            for child in _children(part):
                yield from self._texts(child)
        elif _is_body(part):
            yield self._body(part)
        elif subtype not in (*_SIGNATURES, "css") and id(part) not in self._shown:
            yield self._attachment(part)

    def _alternative(self, forms: list[Message]) -> Iterator[str]:
        """The richest form that has any text, since a plain one has lost its tables' columns."""
        bodies = [form for form in forms if form.is_multipart() or _is_body(form)]
        for form in sorted(bodies, key=lambda own: own.get_content_type() == "text/plain"):
            texts = list(self._texts(form))
            if any(texts):
                yield from texts
                break
        yield from (self._attachment(form) for form in forms if form not in bodies)

    def _load(self, part: Message) -> bytes:
        self._shown.add(id(part))
        return _payload(part)

    def _body(self, part: Message) -> str:
        text = decoded(_payload(part), self._reading, _charset(part))
        if text.lstrip().startswith("-----BEGIN PGP MESSAGE-----"):
            raise InputError(_SEALED)
        if part.get_content_subtype() == "html":
            text = html_text(text, self._reading, self._pictures)
        self._has_content |= bool(text := tidy(text))
        return text

    def _attachment(self, part: Message) -> str:
        name, images = _name(part), len(self._reading.media)
        try:
            text = self._attached(part, self._reading.of_attachment(name))
        except InputError as error:
            del self._reading.media[images:]
            self._faults.append(fault := f"the attachment {name} cannot be read: {error}")
            self._reading.note(fault)
            return f"[The attachment {name} cannot be read: {error}]"
        self._has_content = True
        return f"[Attachment: {name}]\n{text}"

    def _attached(self, part: Message, reading: Reading) -> str:
        if reading.depth > DEEPEST:
            raise InputError(f"it is within over {DEEPEST} e-mails; save it as a file")
        if part.is_multipart():
            inner = _Reader(reading, self._read_file)
            return "\n\n".join(inner.message(child) for child in _children(part))
        data = _payload(part)
        if part.get_content_maintype() == "text" and (charset := _charset(part)):
            data = codecs.BOM_UTF8 + decoded(data, reading, charset).encode()
        return self._read_file(data, reading).text


def _children(part: Message) -> list[Message]:
    if not part.is_multipart():
        raise InputError(_DAMAGED)
    return cast(list[Message], part.get_payload())


def _payload(part: Message) -> bytes:
    """`get_payload` gives the encoded text if it cannot decode it, or if its header has a space."""
    if header := part[_TRANSFER]:
        if (name := cast(ContentTransferEncodingHeader, header).cte) not in _TRANSFERS:
            raise InputError(f"it has the unknown {_TRANSFER} {name[:40]}; save the message again")
        part.replace_header(_TRANSFER, name)
    data = cast(bytes | None, part.get_payload(decode=True)) or b""
    if any(isinstance(defect, errors.InvalidBase64LengthDefect) for defect in part.defects):
        raise InputError(_DAMAGED)
    return data


def _charset(part: Message) -> str | None:
    """The encoding that the part names. Programs name ASCII when they do not know."""
    charset = part.get_content_charset()
    return None if charset in ("us-ascii", "ascii", "unknown-8bit", "") else charset


def _is_body(part: Message) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and not part.get_filename() and part.get_content_disposition() != "attachment"


def _name(part: Message) -> str:
    """An attachment's name, with the suffix of its declared type if it has none."""
    name = " ".join((part.get_filename() or "unnamed").split())[:200]
    return (
        name
        if suffix_of(name)
        else name + (mimetypes.guess_extension(part.get_content_type()) or "")
    )
