"""The solver's hub, and the nodes that act on what it hands over."""

from collections.abc import Callable
from typing import Any

from ..engine.loop.review import review_steps
from ..engine.loop.revise import answer_failure, recheck
from ..engine.loop.steps import take_steps
from ..engine.runtime import listing
from ..engine.runtime.run import Run
from ..engine.runtime.working_state import Cursor
from ..jobs.choose import reviewable_of, workflow_of
from ..jobs.tools import calls, effects
from ..state.errors import Halt
from ..state.goals import WORK, Agenda, halted
from ..state.schemas import SolverState
from ..storage.texts import packed


def work(state: SolverState, run: Run) -> dict[str, Any]:
    if state["agenda"]["to"] != "work":
        return {"agenda": state["agenda"]}
    cursor = Cursor(state, run)
    update = cursor.update(_small(take_steps(cursor, workflow_of(cursor)), run))
    listing.keep_copy(run, {**state, **update, "status": "running"}, may_wait=True)
    return update


def _small(agenda: Agenda, run: Run) -> Agenda:
    """For a checkpoint: the long situation of a debate goes to the journal."""
    return {**agenda, "case": packed(agenda["case"], run.journal)} if "case" in agenda else agenda


def _node(body: Callable[[Cursor, Any], Agenda]) -> Callable[[SolverState, Run], dict[str, Any]]:
    """A node that is given its agenda, and is come back to if no model can be called for now."""

    def node(state: SolverState, run: Run) -> dict[str, Any]:
        cursor = Cursor(state, run)
        try:
            return cursor.update(_small(body(cursor, state["agenda"]), run))
        except Halt as halt:
            return cursor.update(halted(halt, state["agenda"]))

    node.__name__ = body.__name__
    return node


@_node
def act(cursor: Cursor, agenda: Any) -> Agenda:
    return calls.carry_out(cursor, workflow_of(cursor), agenda["deed"], agenda.get("reply", {}))


@_node
def undo(cursor: Cursor, agenda: Any) -> Agenda:
    return effects.undo(cursor, agenda["keep"], agenda["then"], agenda.get("reply", {}))


@_node
def review(cursor: Cursor, agenda: Any) -> Agenda:
    review_steps(cursor, reviewable_of(cursor))
    return WORK if cursor.memory["disputes"] else agenda.get("then", WORK)


@_node
def repair(cursor: Cursor, agenda: Any) -> Agenda:
    if "why" in agenda:
        return answer_failure(cursor, workflow_of(cursor), agenda["why"])
    assert cursor.memory["recheck"] is not None
    return recheck(cursor, reviewable_of(cursor), cursor.memory["recheck"])
