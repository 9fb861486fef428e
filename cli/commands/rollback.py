"""The command `rollback`, which takes a stored run back to an earlier step."""

from ...graphs.rollback import rollback
from ...graphs.solver import solver_graph
from ...state.values import to_json
from ...storage.connect import open_run
from ...storage.database import thread
from .. import flags, replies, wording
from ..domain_spec import domain_from, setup_of, where_it_began
from ..process import EXIT_CODES
from ..terminal import put, say


def roll_back(run_id: str, step: int, db: str | None, json: bool) -> int:
    with open_run(flags.location(db), run_id) as (database, entry):
        entry.require_own("rewind")
        with database.holding(run_id), where_it_began(entry.recipe):
            database.state(run_id)  # a damaged or newer run is refused here, by the database's name
            database.harden()
            setup = setup_of(entry, domain_from(entry.recipe), entry.models, database)
            done = rollback(solver_graph(setup, database.saver), thread(run_id), step)
            now = database.state(run_id) or {}
    reached, is_paused = done["step_count"], done["status"] == "paused"
    nearest = "" if reached == step else f", the last checkpoint before step {step:,}"
    say(f"Run {run_id} is back at step {reached:,}{nearest}.")
    say(*[now["reason"]] if is_paused else [f"Undone: {call}" for call in done["undone_calls"]])
    say(*replies.advice(now, wording.resume_command(run_id, db)))
    if json:
        put([to_json({key: done[key] for key in ("run_id", "step_count", "undone")})])
    return EXIT_CODES["paused"] if is_paused else 0
