"""`rollback`."""

from typing import Any

from ...graphs.solver import create_solver
from ...jobs.rows.deciding.cache import DecisionCache
from ...state.errors import InputError, PauseRun
from ...state.goals import WORK, going_back
from ...state.values import to_json
from ...storage.connect import open_run
from ...storage.database import Database, thread
from ...storage.history import checkpoint_before
from ...storage.ledger import Ledger
from .. import flags, replies, wording
from ..domain_spec import domain_from, where_it_began
from ..process import EXIT_CODES
from ..reports import summary
from ..terminal import put, say


def roll_back(run_id: str, step: int, db: str | None, json: bool) -> int:
    with open_run(flags.location(db), run_id) as (database, entry):
        entry.require_own("rewind")
        with database.holding(run_id):
            present = database.state(run_id)
            if present is None:
                raise InputError(f"Run {run_id} has not begun, so there is nothing to roll back.")
            taken = present["step_count"]
            if not 0 <= step <= taken:
                raise InputError(
                    f"--to-step cannot be {step}; run {run_id} has {wording.count(taken, 'step')}, "
                    f"so it should be from 0 to {taken}."
                )
            domain = domain_from(entry.recipe)
            if "passes" in present["memory"]:
                raise InputError(
                    f"Run {run_id} is in stages, and cannot be rolled back. Correct its rows with "
                    "`tachava review`, or run the job again with --fresh."
                )
            if step < taken and not (domain.undoable or domain._is_simulated):
                raise InputError(f"The steps of run {run_id} cannot be undone, as its domain says.")
            target = thread(
                run_id, checkpoint_id=checkpoint_before(database, run_id, present, step)
            )
            saved = database.saver.get(target)
            assert saved is not None
            then = saved["channel_values"]
            # A new epoch gives every later decision a new id, and with it fresh samples.
            memory = {**then["memory"], "epoch": present["memory"]["epoch"] + 1}
            undoing = {"prev": present["memory"]["log"], "kind": "rollback", "step": taken}
            memory["log"] = database.journal(run_id).add({**undoing, "to": then["step_count"]})
            afresh = {"agenda": WORK, "debate": None, "status": "running", "reason": None}
            afresh["rollbacks"] = present["rollbacks"] + (then["step_count"] < taken)
            undone = _effects_after(database, run_id, then)
            if "outside" in memory:
                ledger = Ledger(database.journal(run_id))
                keep = memory["outside"]["acted"]
                memory["outside"] = {**memory["outside"], "acted": ledger.count}
                afresh["agenda"] = going_back(keep, WORK)
            opened = summary.stored(database, run_id).opened(domain)
            try:
                opened._roll_back_to(opened.load(then["belief"]))
            except PauseRun as halt:
                raise InputError(str(halt)) from None
            DecisionCache(database.journal(run_id), run_id).cut(then["step_count"])
            solver = create_solver(
                entry.models,
                domain=domain,
                checkpointer=database.saver,
                store=database.store,
            )
            solver.update_state(target, {**afresh, "memory": memory}, as_node="repair")
            if "outside" in memory:
                database.harden()
                with where_it_began(entry.recipe):
                    solver.invoke(None, thread(run_id), interrupt_before=["work"])
            now = database.state(run_id) or {}
    reached = then["step_count"]
    nearest = "" if reached == step else f", the last checkpoint before step {step:,}"
    say(f"Run {run_id} is back at step {reached:,}{nearest}.")
    paused = now["status"] == "paused"
    for line in [now["reason"]] if paused else [f"Undone: {call}" for call in undone]:
        say(line)
    for line in replies.advice(now, wording.resume_command(run_id, db)):
        say(line)
    if json:
        put([to_json({"run_id": run_id, "step_count": reached, "undone": taken - reached})])
    return EXIT_CODES["paused"] if paused else 0


def _effects_after(database: Database, run_id: str, then: dict[str, Any]) -> list[str]:
    """The calls that going back to a state must undo, newest first. All must allow it."""
    if "outside" not in then["memory"]:
        return []
    effects = list(Ledger(database.journal(run_id)).standing(then["memory"]["outside"]["acted"]))
    for effect in effects:
        if effect.state == "intended":
            raise InputError(
                f"The outcome of `{effect.shown}` is unknown. Resume run {run_id} to settle that."
            )
        if not effect.undoable:
            raise InputError(
                f"`{effect.shown}` cannot be undone, so run {run_id} can go back no further than "
                f"step {effect.step + 1}."
            )
    return [effect.shown for effect in effects]
