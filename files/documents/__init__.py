"""Reads a folder or a glob of documents, each as one row with its name and its text."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...state.blocks import Block
from ...state.errors import InputError
from ...state.text import storable
from ..source import TableSource
from ..textfile import opened
from .folder import files_named, listing, names_documents
from .reading import LONGEST_DOCUMENT, MAX_FILE_BYTES, TOO_LONG, Reading, listed, without_marks
from .suffixes import SUFFIXES

__all__ = [
    "SUFFIXES",
    "Document",
    "DocumentText",
    "documents",
    "files_named",
    "names_documents",
    "read_documents",
    "without_marks",
]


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


def documents(source: TableSource, notes: list[str]) -> Iterator[Document]:
    """Yield the documents in the order of their names. `notes` gets the files that are left out."""
    for name, path in _named(source.file, notes):
        yield _read(path, Reading(name, source.encoding))


def read_documents(paths: Sequence[str], notes: list[str]) -> list[Document]:
    """The documents for one prompt, from files, folders and globs. Any fault raises `InputError`.

    Their images are numbered through. A file that is named alone is read as text if its suffix is
    unknown.
    """
    found, media = list[Document](), list[Block]()
    for path in paths:
        is_alone = os.path.isfile(path) or not names_documents(path)
        named = [(storable(os.path.basename(path)), path)] if is_alone else _named(path, notes)
        for name, file in named:
            document = _read(file, Reading(name, media=media), any_text=is_alone)
            if document.problem:
                raise InputError(f"{document.name}: {document.problem}.")
            notes += document.notes
            found.append(document)
    return found


def _named(folder: str, notes: list[str]) -> list[tuple[str, str]]:
    """The documents in a folder or a glob, each as its name within that and its path."""
    root, paths, left_out = listing(folder)

    def name_of(path: str) -> str:
        return storable(Path(path).relative_to(root).as_posix())

    reasons = [f"{why}: {listed([*map(name_of, own)])}" for why, own in left_out.items()]
    if not paths:
        others = "".join(f". Left out as {reason}" for reason in reasons)
        raise InputError(f"{folder}: no file there is a document{others}")
    notes += [f"Left out as {reason}" for reason in reasons]
    return [(name_of(path), path) for path in paths]


def _read(path: str, reading: Reading, any_text: bool = False) -> Document:
    from .kinds import content_of  # a job without documents does not load their libraries

    images = len(reading.media)
    try:
        with opened(path, MAX_FILE_BYTES) as file:
            text, pages = content_of(file.read(), reading, any_text)
        if len(text) > LONGEST_DOCUMENT:
            raise InputError(TOO_LONG)
    except InputError as error:
        return Document(reading.name, problem=storable(str(error).removeprefix(f"{path}: ")))
    notes = [*map(storable, reading.notes)]
    return Document(reading.name, text, notes=notes, pages=[*pages], media=reading.media[images:])
