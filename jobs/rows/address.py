"""The name and the database under which `Rows` keeps its run."""

import os
from typing import NamedTuple

from ...engine.runtime.session import checked_run_id
from ...state.errors import InputError
from ...storage.location import Location, chosen_location


class RunAddress(NamedTuple):
    run_id: str
    location: Location


def run_address(run_id: object, db: object, *, has_tools: bool) -> RunAddress | None:
    """Check the arguments `run_id` and `db`. Nothing is opened."""
    if run_id is None:
        if db is not None:
            raise InputError('db needs a name for the run. Add one, as run_id="jan".')
        return None
    if not isinstance(run_id, str) or not isinstance(db, str | os.PathLike | None):
        raise InputError("run_id must be text, and db a path or a Postgres URL.")
    if has_tools:
        raise InputError(
            "Rows that call tools take no run_id. Give create_solver a checkpointer and a store."
        )
    return RunAddress(checked_run_id(run_id), chosen_location(db if db is None else os.fspath(db)))
