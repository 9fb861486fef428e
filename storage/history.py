"""Finds the checkpoint that a run can be taken back to."""

from collections.abc import Iterator
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple

from ..state.errors import InputError
from .database import UNDECODABLE, Database, damaged, thread
from .journal import Journal


def checkpoint_before(database: Database, run_id: str, present: dict[str, Any], step: int) -> str:
    """The id of the last checkpoint at or before `step` on the way to the `present` state."""
    plan = present["goals"][0].get("steps")
    candidates: list[tuple[int, str, str | None]] = []
    for saved in _checkpoints(database, run_id):
        state = saved.checkpoint["channel_values"]
        if (
            "header" in state
            and state["step_count"] <= step
            and state["goals"][0].get("steps") in (plan, None)
            and _is_sound(state)
        ):
            candidates.append((state["step_count"], saved.checkpoint["id"], state["head"]))
    journal = database.journal(run_id)
    chain = {key for key, _ in journal.backwards(present["head"])}
    for _, checkpoint_id, head in sorted(candidates, reverse=True):
        if _leads_to(journal, head, present["head"], chain):
            return checkpoint_id
    raise InputError(f"Run {run_id} has no checkpoint at or before step {step}.")


def _checkpoints(database: Database, run_id: str) -> Iterator[CheckpointTuple]:
    try:
        yield from database.saver.list(thread(run_id))
    except UNDECODABLE:
        raise damaged(database.name) from None


def _is_sound(state: dict[str, Any]) -> bool:
    """Whether no failure awaits repair. Work that began afresh there would skip a failed check."""
    next_node = state["agenda"]
    while next_node["to"] == "pause" and "then" in next_node:
        next_node = next_node["then"]
    failing = next_node["to"] in ("repair", "undo") or (
        next_node["to"] == "finish" and "why" in next_node
    )
    return not failing and state["memory"]["recheck"] is None


def _leads_to(journal: Journal, head: str | None, present: str | None, chain: set[str]) -> bool:
    """Repair cuts segments anew, so a head that is off the chain may still hold its first steps."""
    for key, segment in journal.backwards(head):
        if key in chain:
            break
        for index, row in enumerate(segment["rows"], segment["first"]):
            ours = journal.segment_of(present, index)
            if ours["rows"][index - ours["first"]] != row:
                return False
    return True
