"""Lists the files of a folder or a glob, apart from litter and the job's own files."""

import glob
import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...state.errors import InputError
from .suffixes import HTML, NEVER_TABLES, suffix_of

MOST_DOCUMENTS = 100_000

_LITTER = re.compile(r"(?i)\..*|~\$.*|~.*\.tmp|.*\.pyc|(eh)?thumbs\.db|desktop\.ini|icon\r")
_BESIDE_DATABASE = re.compile(r"(.+)-(wal|shm|journal)")
_TASK = re.compile(rb"""(?:^|[{,])[ \t]*["']?for_each["']?\s*:""", re.MULTILINE)
_REPORT = " · tachava</title>".encode()
_HEAD = 1 << 16


class Listing(NamedTuple):
    root: str  # the folder that holds all the files
    paths: list[str]
    left_out: dict[str, list[str]]  # by the reason


def names_documents(path: str) -> bool:
    if os.path.isfile(path):
        return suffix_of(path) in NEVER_TABLES
    return os.path.isdir(path) or _root(path) != path


def files_named(path: str) -> tuple[str, set[str]]:
    """The folder that holds all the documents of a folder or a glob, and those documents."""
    root, paths, _ = listing(path)
    return root, set(paths)


def listing(path: str) -> Listing:
    if os.path.isfile(path):
        return Listing(os.path.dirname(path), [path], {})
    root, found = _root(path), set[str]()
    # The second pattern finds hidden files and folders, and does not enter those folders.
    for pattern in ("**", "**/.*") if root == path else (os.path.relpath(path, root),):
        for name in glob.iglob(pattern, root_dir=root, recursive=True):
            file = os.path.join(root, name)
            is_broken_link = not os.path.exists(file)
            if os.path.isfile(file) or is_broken_link or pattern == "**/.*":
                found.add(file)
            if len(found) > MOST_DOCUMENTS:
                raise InputError(f"{path}: there are over {MOST_DOCUMENTS:,} files; name fewer")
    result = Listing(root, [], {})
    for file in sorted(found):
        if _LITTER.fullmatch(os.path.basename(file)):
            result.left_out.setdefault("hidden or temporary files", []).append(file)
        elif _is_database(file) or _is_ours(file):
            result.left_out.setdefault("task files, results or databases", []).append(file)
        else:
            result.paths.append(file)
    return result


def _root(path: str) -> str:
    """The part of a path before any wildcard. A folder may have brackets in its name."""
    if not glob.has_magic(path) or os.path.exists(path):
        return path
    parents = (str(parent) for parent in Path(path).parents)
    return next(parent for parent in parents if os.path.isdir(parent) or not glob.has_magic(parent))


def _is_database(path: str) -> bool:
    """Told by name, since closing any handle of the run's database drops SQLite's locks on it."""
    if beside := _BESIDE_DATABASE.fullmatch(path):
        return os.path.exists(beside[1])
    return suffix_of(path) in (".db", ".sqlite", ".sqlite3") or os.path.exists(f"{path}-wal")


def _is_ours(path: str) -> bool:
    """Whether the file is a task file, a report or a file of results.

    The content decides, so that results stay out after the user has edited or renamed them.
    """
    suffix = suffix_of(path)
    if suffix in NEVER_TABLES and suffix not in HTML:
        return False
    with suppress(Exception), open(path, "rb") as file:  # whatever cannot be read is not ours
        if suffix == ".xlsx":
            with zipfile.ZipFile(file) as book, book.open("xl/workbook.xml") as sheets:
                return bool(re.search(rb'<sheet name="(checked|review)"', sheets.read(_HEAD)))
        head = file.read(_HEAD)
        if suffix in HTML:
            return _REPORT in head
        if suffix in (".yaml", ".yml", ".json") and _TASK.search(head):
            return True
        names = head.partition(b"\n")[0]
        if suffix in (".parquet", ".json", ".jsonl"):  # a long document may come before the names
            file.seek(max(0, os.path.getsize(path) - _HEAD))
            names = head + file.read()
        return b"assurance" in names and b"decided_by" in names
    return False
