"""`rollback`."""

from ..graphs.solver import create_solver
from ..journal import catalog
from ..journal.database import open_database, thread
from ..journal.history import checkpoint_before
from ..journal.lock import holding
from ..state.errors import InputError
from ..state.goals import WORK
from ..state.values import to_json
from . import flags, wording
from .domains import domain_from
from .terminal import put, say


def roll_back(run_id: str, step: int, db: str | None, json: bool) -> None:
    with open_database(flags.database_path(db)) as database:
        entry = catalog.find(database, run_id)
        with holding(database.path, run_id):
            present = database.state(run_id)
            if present is None:
                raise InputError(f"Run {run_id} has not begun, so there is nothing to roll back.")
            taken = present["step_count"]
            if not 0 <= step <= taken:
                raise InputError(
                    f"--to-step cannot be {step}; run {run_id} has {wording.count(taken, 'step')}, "
                    f"so it should be from 0 to {taken}."
                )
            target = thread(
                run_id, checkpoint_id=checkpoint_before(database, run_id, present, step)
            )
            saved = database.saver.get(target)
            assert saved is not None
            then = saved["channel_values"]
            # A new epoch gives every later decision a new id, and with it fresh samples.
            memory = {**then["memory"], "epoch": present["memory"]["epoch"] + 1}
            afresh = {"agenda": WORK, "debate": None, "status": "running", "reason": None}
            solver = create_solver(
                entry.models,
                domain=domain_from(entry.recipe),
                checkpointer=database.saver,
                store=database.store,
            )
            solver.update_state(target, {**afresh, "memory": memory}, as_node="work")
    reached = then["step_count"]
    nearest = "" if reached == step else f", the last checkpoint before step {step:,}"
    say(f"Run {run_id} is back at step {reached:,}{nearest}.")
    say(f"Go on with: {wording.resume_command(run_id, db)}")
    if json:
        put([to_json({"run_id": run_id, "step_count": reached, "undone": taken - reached})])
