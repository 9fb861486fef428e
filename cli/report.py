"""`report`: a run as one HTML page."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..analysis import summary
from ..journal import catalog
from ..journal.connect import open_database
from ..journal.location import Location
from ..state.errors import InputError
from . import flags, replies, wording
from .recipe import domain_from
from .terminal import say

_SQLITE = b"SQLite format 3\0"
_PHRASES = {
    "counted": wording.count,
    "cost": wording.cost,
    "grounds": wording.grounds,
    "models": wording.models,
    "local_time": wording.local_time,
    "described": replies.described,
}


def report(run_id: str, output: str | None, db: str | None) -> None:
    try:
        from ..analysis.page import page
    except ImportError:
        raise InputError(
            'A report needs the report extra. In tachava\'s folder, run: pip install ".[report]"'
        ) from None
    location = flags.location(db)
    with open_database(location) as database:
        entry = catalog.find(database, run_id)
    # With the database closed, since closing any handle of a file drops SQLite's locks on it.
    path = _destination(f"{entry.id}.html" if output is None else output, location)
    with open_database(location) as database:
        domain = domain_from(entry.recipe)
        details = summary.details(database, entry, domain)
        text = page(summary.stored(database, entry.id), details, domain, _PHRASES)
    _write(path, text)
    say(f"Wrote the report of run {entry.id} to {path}")


def _destination(given: str, location: Location) -> Path:
    """Checked before the work, which for a long run takes a while."""
    if not given.strip() or "\0" in given:
        raise InputError("--output needs the path of a file, such as report.html.")
    path = Path(os.path.realpath(os.path.expanduser(given)))
    try:
        if path.is_dir() or given.endswith(("/", os.sep)):
            fault = "it is a folder"
        elif not path.parent.is_dir():
            fault = f"there is no folder {path.parent}"
        elif os.path.exists(given) and not path.is_file():
            fault = "it is not a regular file"
        elif _is_database(path, location):
            fault = "that would overwrite a database"
        else:
            return path
    except OSError as error:
        fault = error.strerror
    raise _refusal(given, fault)


def _is_database(path: Path, location: Location) -> bool:
    """The run's own, the files that SQLite keeps beside it, or one that holds other runs."""
    if str(path) in (f"{location}{suffix}" for suffix in ("", "-wal", "-shm", "-journal")):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def _write(path: Path, text: str) -> None:
    part = path.with_name(f".tachava-{os.urandom(6).hex()}.part")
    try:
        with part.open("xb") as file:
            if path.exists():
                shutil.copymode(path, part)
            file.write(text.encode())
        os.replace(part, path)
    except OSError as error:
        raise _refusal(str(path), error.strerror) from None
    finally:
        with suppress(OSError):
            part.unlink()


def _refusal(path: str, fault: str | None) -> InputError:
    return InputError(
        f"The report cannot be written to {path}: {fault}. Name another file with --output."
    )
