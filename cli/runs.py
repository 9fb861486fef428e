"""`runs`."""

from typing import Any

from ..state.errors import InputError
from ..state.values import to_json
from ..storage import catalog
from ..storage.connect import open_database
from . import flags, wording
from .reports import summary
from .terminal import one_line, put, say, table


def runs(db: str | None, json: bool) -> None:
    found: list[dict[str, Any]] = []
    with open_database(flags.location(db)) as database, database.beside() as other:
        for store in filter(None, (database, other)):
            for run_id in catalog.run_ids(store):
                try:
                    found.append(summary.overview(store, catalog.find(store, run_id)))
                except InputError as error:
                    say(f"Run {run_id} is left out. {error}")
    found.sort(key=lambda run: run["created"], reverse=True)
    if json:
        put([to_json(found)])
    elif found:
        put(table([("ID", "STATUS", "STARTED", "STEPS", "CALLS", "TASK"), *map(_row, found)]))
    else:
        say(f"There are no runs in {database.name}.")


def _row(run: dict[str, Any]) -> tuple[str, ...]:
    steps = f"{run['step_count']:,}" + (f"/{run['total_steps']:,}" if run["total_steps"] else "")
    calls, title = f"{run['usage']['calls']:,}", one_line(run["title"], 60)
    return run["run_id"], run["status"], wording.local_time(run["created"]), steps, calls, title
