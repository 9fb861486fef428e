"""Reads a folder or a glob of documents, each as one row with its name and its text."""

import glob
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..state.blocks import Block
from ..state.errors import InputError
from ..state.text import storable
from .source import TableSource
from .textfile import SET_ENCODING, UnknownEncoding, encoding_of, is_unicode, opened, read_noted

SUFFIXES = (".txt", ".text", ".md", ".markdown", ".pdf")
MOST_DOCUMENTS = 100_000
MOST_PAGES = 1000
# Bounds memory. Whether a document fits a prompt depends on the model.
LONGEST_DOCUMENT = 20_000_000
MAX_PDF_BYTES = 100 << 20

_TOO_LONG = f"it has over {LONGEST_DOCUMENT:,} characters, which is too long; split it"


@dataclass
class Document:
    name: str
    text: str = ""
    problem: str | None = None  # why it cannot be given to a model
    notes: list[str] = field(default_factory=list)
    pages: list[int] = field(default_factory=list)  # where each page or slide begins in `text`
    media: list[Block] = field(default_factory=list)  # images that only a model can read


class DocumentText(str):
    """A document's text as the cell of a row, with what else is known of the document."""

    pages: Sequence[int] = ()
    media: Sequence[Block] = ()

    @classmethod
    def of(cls, text: str, pages: Sequence[int], media: Sequence[Block]) -> "DocumentText":
        cell = cls(text)
        cell.pages, cell.media = pages, media
        return cell


def names_documents(path: str) -> bool:
    if os.path.isfile(path):
        return path.lower().endswith((".md", ".markdown", ".pdf"))
    return os.path.isdir(path) or _root(path) != path


def documents(source: TableSource, notes: list[str]) -> Iterator[Document]:
    """Yield the documents in the order of their names. Skipped files are listed in `notes`."""
    root, found = files_named(source.file)
    names = {path: storable(Path(path).relative_to(root).as_posix()) for path in sorted(found)}
    paths = [path for path in names if path.lower().endswith(SUFFIXES)]
    if not paths:
        raise InputError(f"{source.file}: no file there ends in {', '.join(SUFFIXES)}")
    if others := [name for path, name in names.items() if not path.lower().endswith(SUFFIXES)]:
        listed = ", ".join(others[:12]) + f" and {len(others) - 12:,} more" * (len(others) > 12)
        notes.append(f"These are not text, Markdown or PDF, and are left out: {listed}")
    for path in paths:
        name, is_pdf = names[path], path.lower().endswith(".pdf")
        try:
            yield _read_pdf(path, name) if is_pdf else _read_text(path, name, source.encoding)
        except InputError as error:
            yield Document(name, problem=str(error).removeprefix(path).lstrip(":0123456789 "))


def read_documents(path: str, notes: list[str]) -> list[Document]:
    """A text file or a PDF, or those in a folder or a glob. Any fault raises `InputError`."""
    if path.lower().endswith(".pdf") if os.path.isfile(path) else names_documents(path):
        found = list(documents(TableSource(file=path), notes))
    else:
        text, own = read_noted(path)
        found = [
            Document(
                os.path.basename(path), text.strip(), None if text.strip() else "it is empty", own
            )
        ]
    for document in found:
        if document.problem:
            raise InputError(f"{document.name}: {document.problem}.")
        notes += document.notes
    return found


def _root(path: str) -> str:
    """The part of a path before any wildcard. A folder may have brackets in its name."""
    if not glob.has_magic(path) or os.path.exists(path):
        return path
    parents = (str(parent) for parent in Path(path).parents)
    return next(parent for parent in parents if os.path.isdir(parent) or not glob.has_magic(parent))


def files_named(path: str) -> tuple[str, set[str]]:
    """The folder that holds all the files of a folder or a glob, and those files."""
    if os.path.isfile(path):
        return os.path.dirname(path), {path}
    root, found = _root(path), set[str]()
    pattern = "**" if root == path else os.path.relpath(path, root)
    for name in glob.iglob(pattern, root_dir=root, recursive=True):
        if os.path.isfile(file := os.path.join(root, name)):
            found.add(file)
        if len(found) > MOST_DOCUMENTS:
            raise InputError(f"{path}: there are over {MOST_DOCUMENTS:,} files; name fewer")
    return root, found


def _read_text(path: str, name: str, encoding: str | None) -> Document:
    if os.path.getsize(path) > 4 * LONGEST_DOCUMENT + 4:
        raise InputError(_TOO_LONG)
    text, notes = read_noted(path, _encoding(path, encoding))
    if not text.strip():
        raise InputError("it is empty")
    return Document(name, text.strip(), notes=notes)


def _encoding(path: str, declared: str | None) -> str:
    """A file's encoding. A folder may mix them, so the setting spares files in Unicode."""
    try:
        found = encoding_of(path, advice=SET_ENCODING)
    except UnknownEncoding:
        if declared is None:
            raise
        return declared
    return found if declared is None or is_unicode(found) else declared


def _read_pdf(path: str, name: str) -> Document:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages: list[str] = []
    try:
        with opened(path, MAX_PDF_BYTES) as file:
            reader = PdfReader(file)
            if reader.is_encrypted and not reader.decrypt(""):
                raise InputError("it is locked with a password")
            if len(reader.pages) > MOST_PAGES:
                raise InputError(f"it has over {MOST_PAGES:,} pages; split it")
            for page in reader.pages:
                pages.append(storable(page.extract_text()).strip())
                if sum(map(len, pages)) > LONGEST_DOCUMENT:
                    raise InputError(_TOO_LONG)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the PDF cannot be read ({storable(str(error))[:200]})") from None
    if not any(pages):
        raise InputError("the PDF has no text, so it seems to be scanned; run OCR on it")
    document = Document(name, "\n\n".join(filter(None, pages)))
    if blank := [str(number) for number, text in enumerate(pages, 1) if not text]:
        named = ", ".join(blank[:30]) + ", …" * (len(blank) > 30)
        document.notes = [f"In {name}, the pages with no text hold nothing: {named}"]
    return document
