"""The file that a command is told to write."""

import os
from pathlib import Path

from ..journal.connect import open_run
from ..journal.location import Location
from ..state.errors import InputError
from ..state.sheet import layouts_of

_SQLITE = b"SQLite format 3\0"


def destination(given: str, what: str, location: Location, run_id: str) -> Path:
    """Checked before the work, which for a long run takes a while. `what` is as "The report"."""
    with open_run(location, run_id) as (database, _):
        sheet = database.journal(run_id).get("sheet")
    layouts = layouts_of(sheet) if sheet else ()
    inputs = [os.path.realpath(layout["file"]) for layout in layouts if layout["file"]]
    if not given.strip() or "\0" in given:
        raise InputError("--output needs the path of a file.")
    path = Path(os.path.realpath(os.path.expanduser(given)))
    try:
        if path.is_dir() or given.endswith(("/", os.sep)):
            fault = "it is a folder"
        elif not path.parent.is_dir():
            fault = f"there is no folder {path.parent}"
        elif os.path.exists(given) and not path.is_file():
            fault = "it is not a regular file"
        elif str(path) in inputs:
            fault = "it is an input of the job"
        # With the database closed, since closing any handle of a file drops SQLite's locks on it.
        elif _is_database(path, location):
            fault = "that would overwrite a database"
        else:
            return path
    except OSError as error:
        fault = error.strerror
    raise refusal(what, given, fault)


def _is_database(path: Path, location: Location) -> bool:
    """The run's own, the files that SQLite keeps beside it, or one that holds other runs."""
    if str(path) in (f"{location}{suffix}" for suffix in ("", "-wal", "-shm", "-journal")):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def refusal(what: str, path: object, fault: str | None) -> InputError:
    return InputError(
        f"{what} cannot be written to {path}: {fault}. Name another file with --output."
    )
