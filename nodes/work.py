"""The solver's hub, and the nodes that act on what it hands over."""

from collections.abc import Callable
from typing import Any

from ..engine.loop.review import review_steps
from ..engine.loop.revise import answer_failure, recheck
from ..engine.loop.steps import take_steps
from ..engine.runtime import listing
from ..engine.runtime.run import Run
from ..engine.runtime.working_state import WorkingState
from ..jobs.choose import reviewable_of, workflow_of
from ..state.errors import PauseRun
from ..state.goals import WORK, NextNode, pausing
from ..state.schemas import SolverState
from ..storage.texts import packed


def work(state: SolverState, run: Run) -> dict[str, Any]:
    if state["agenda"]["to"] != "work":
        return {"agenda": state["agenda"]}
    working = WorkingState(state, run)
    update = working.update(_small(take_steps(working, workflow_of(working)), run))
    listing.keep_copy(run, {**state, **update, "status": "running"}, may_wait=True)
    return update


def _small(next_node: NextNode, run: Run) -> NextNode:
    """For a checkpoint: the long situation of a debate goes to the journal."""
    return (
        {**next_node, "case": packed(next_node["case"], run.journal)}
        if "case" in next_node
        else next_node
    )


def _node(
    body: Callable[[WorkingState, Any], NextNode],
) -> Callable[[SolverState, Run], dict[str, Any]]:
    """A node that is given its agenda, and is come back to if no model can be called for now."""

    def node(state: SolverState, run: Run) -> dict[str, Any]:
        working = WorkingState(state, run)
        try:
            return working.update(_small(body(working, state["agenda"]), run))
        except PauseRun as halt:
            return working.update(pausing(halt, state["agenda"]))

    node.__name__ = body.__name__
    return node


@_node
def act(working: WorkingState, next_node: Any) -> NextNode:
    return workflow_of(working).environment.perform(working, next_node)


@_node
def undo(working: WorkingState, next_node: Any) -> NextNode:
    return workflow_of(working).environment.undo(working, next_node)


@_node
def review(working: WorkingState, next_node: Any) -> NextNode:
    review_steps(working, reviewable_of(working))
    return WORK if working.memory["disputes"] else next_node.get("then", WORK)


@_node
def repair(working: WorkingState, next_node: Any) -> NextNode:
    if "why" in next_node:
        return answer_failure(working, workflow_of(working), next_node["why"])
    assert working.memory["recheck"] is not None
    return recheck(working, reviewable_of(working), working.memory["recheck"])
