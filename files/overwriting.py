"""Decides whether a file may be written, so that no input and none of the user's work is lost.

An existing file is replaced only if tachava wrote it for the same purpose, and it has not changed
since. To know that, the digest of each written file is kept in the user's data folder.
"""

import csv
import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from platformdirs import user_data_path

from ..state.errors import InputError
from .documents import SUFFIXES, files_named, names_documents
from .export import format_of, replacing
from .parquet_folder import is_parquet_folder

EXPORT, REPORT = "export", "report"

_SQLITE = b"SQLite format 3\0"
_REPORT_MARK = " · tachava</title>".encode()
_lock = threading.RLock()
# For a process whose data folder cannot be written.
_unsaved: dict[str, str] = {}


def why_not(given: str, purpose: str | None, inputs: Collection[str] = ()) -> str | None:
    """Why the file may not be written, if it may not.

    With no `purpose`, the file must be new. `inputs` are the job's files, folders and globs.
    """
    if not given.strip() or "\0" in given:
        return "that is not the path of a file"
    path = Path(os.path.realpath(given))
    try:
        if path.is_dir() or given.endswith(("/", os.sep)):
            return "it is a folder"
        if not path.parent.is_dir():
            return f"there is no folder {path.parent}"
        if os.path.exists(given) and not path.is_file():
            return "it is not a regular file"
        if any(_is_within(path, name) for name in inputs if is_parquet_folder(name)):
            return "it would become a part of the job's input"
        if any(_is_same(path, file) for file in _expanded(inputs, path)):
            return "it is an input of the job"
        with _lock:
            return _why_kept(path, purpose) if path.exists() and path.stat().st_size else None
    except OSError as error:
        return error.strerror


def require_free(given: str, what: str, purpose: str | None, inputs: Collection[str] = ()) -> None:
    """Raise InputError if the file may not be written. `what` is such as "The report"."""
    if fault := why_not(given, purpose, inputs):
        raise refusal(what, given, fault)


def refusal(what: str, path: object, fault: str | None) -> InputError:
    return InputError(f"{what} cannot be written to {path}: {fault}. Name another file.")


@contextmanager
def writing(given: str | Path, what: str, purpose: str | None) -> Generator[list[str]]:
    """Guard the writing of a file, and yield a list of notices for the user.

    Raises InputError. The check is made again, since the file may have changed during the run.
    """
    path, notices = Path(os.path.realpath(given)), list[str]()
    with _lock:
        require_free(str(given), what, purpose)
        try:
            if path.exists() and path.stat().st_size and _record_of(path) is None:
                # It only looks like one of ours, so it may hold the user's changes.
                copy = next(name for name in beside(path, "earlier") if not os.path.lexists(name))
                shutil.copy2(path, copy)
                notices.append(f"The earlier {path.name} is kept as {copy}.")
            yield notices
            if purpose:
                _remember(path, purpose)
        except OSError as error:
            raise refusal(what, given, error.strerror) from None


def beside(path: Path, word: str) -> Iterator[str]:
    """Yield names for a file beside `path`, such as checked.new.csv and checked.new2.csv."""
    stems = (f"{path.stem}.{word}{number if number > 1 else ''}" for number in count(1))
    return (str(path.with_stem(stem)) for stem in stems)


def is_database(path: Path) -> bool:
    """Whether the file is a SQLite database.

    No run may have it open, since closing any handle of a file drops SQLite's locks on it.
    """
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_SQLITE)) == _SQLITE
    return False


def _expanded(inputs: Iterable[str], path: Path) -> Iterator[str]:
    for name in inputs:
        if not names_documents(name):
            yield name
        elif path.exists():
            yield from (own for own in files_named(name)[1] if own.lower().endswith(SUFFIXES))


def _is_within(path: Path, folder: str) -> bool:
    return any(_is_same(parent, folder) for parent in path.parents)


def _is_same(path: Path, file: str) -> bool:
    """Whether two paths name one file, also through a hard link or in another case."""
    try:
        return path.samefile(file)
    except OSError:
        return str(path) == os.path.realpath(file)


def _why_kept(path: Path, purpose: str | None) -> str | None:
    if purpose is None:
        return "it exists"
    if (record := _record_of(path)) is None:
        return None if _looks_like(path, purpose) else "it exists, and tachava did not write it"
    digest, _, written_for = record.partition(" ")
    if digest != _digest(path):
        return "it has been filled in or changed since tachava wrote it"
    return None if written_for == purpose else f"it holds an earlier {written_for}"


def _looks_like(path: Path, purpose: str) -> bool:
    """Whether a file that has no record here looks like one of our exports or reports.

    It has none if it was moved, or written on another machine.
    """
    suffix = path.suffix.lower()
    if purpose == REPORT and suffix in (".html", ".htm"):
        with path.open("rb") as file:
            return _REPORT_MARK in file.read(4096)
    names = list[str]()
    with suppress(Exception):  # whatever cannot be read is not ours
        names = [name.replace("new_", "") for name in _headings(path)] if purpose == EXPORT else []
    ending = [name for name in names[-6:] if name not in ("problem", "confidence")][-4:]
    return ending == ["assurance", "margin", "votes", "decided_by"]


def _headings(path: Path) -> list[str]:
    format = format_of(str(path))
    if format in ("csv", "tsv"):
        with path.open(encoding="utf-8", newline="") as file:
            return re.split(r"[,;\t|]", ",".join(next(csv.reader(file))))
    if format in ("json", "jsonl"):
        with path.open(encoding="utf-8") as file:
            line = next(line for line in file if line != "[\n")
            return [*json.loads(line.rstrip(",\n"))]
    if format == "parquet":
        from pyarrow.parquet import read_schema

        return read_schema(path).names
    if format == "xlsx":
        from openpyxl import load_workbook

        with path.open("rb") as file:
            return [*map(str, next(load_workbook(file, read_only=True)["checked"].values))]
    return []


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record_path(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()[:32]
    return user_data_path("tachava", appauthor=False) / "written" / name


def _record_of(path: Path) -> str | None:
    try:
        return _unsaved.get(str(path)) or _record_path(path).read_text("utf-8")
    except (OSError, UnicodeError):
        return None


def _remember(path: Path, purpose: str) -> None:
    record, place = f"{_digest(path)} {purpose}", _record_path(path)
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with replacing(place, "x", encoding="utf-8") as file:
            file.write(record)
        _unsaved.pop(str(path), None)
    except OSError:
        _unsaved[str(path)] = record
