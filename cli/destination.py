"""The file that a command is told to write for a run."""

import os
from pathlib import Path

from ..files.overwriting import is_database, refusal, require_free
from ..state.errors import InputError
from ..state.sheet import layouts_of
from ..storage.connect import open_run
from ..storage.location import Location


def destination(given: str, what: str, purpose: str, location: Location, run_id: str) -> Path:
    """Checked before the work, which for a long run takes a while. `what` is as "The report"."""
    with open_run(location, run_id) as (database, entry):
        sheet = database.journal(run_id).get("sheet")
    inputs = [layout["file"] for layout in (layouts_of(sheet) if sheet else ()) if layout["file"]]
    if not given.strip() or "\0" in given:
        raise InputError("--output needs the path of a file.")
    path = Path(os.path.realpath(given := os.path.expanduser(given)))
    # SQLite keeps further files beside the run's database.
    own = (f"{location}{suffix}" for suffix in ("", "-wal", "-shm", "-journal"))
    if str(path) in own or is_database(path):
        raise refusal(what, given, "that would overwrite a database")
    require_free(given, what, purpose, [*inputs, *entry.recipe.get("files", ())])
    return path
