"""Brings a job over rows up to date with new labels, outside the graph and with no model call."""

from typing import Any, cast

from ..engine.runtime.run import Run
from ..engine.runtime.working_state import WorkingState
from ..jobs.choose import workflow_for
from ..jobs.rows.base_workflow import RowWorkflow
from ..state.goals import WORK, pausing
from . import ending


def row_workflow(run: Run) -> RowWorkflow:
    return cast(RowWorkflow, workflow_for(run, None, has_steps=False))


def relabel(state: Any, run: Run) -> tuple[dict[str, Any], str] | None:
    """Update `state` in place. Returns the update for a checkpoint and its node, if one is needed.

    The `work` node would build the models, and decide rows again.
    """
    workflow, working = row_workflow(run), WorkingState(state, run)
    has_ended = state["status"] in ("succeeded", "failed")
    update: dict[str, Any] = {"agenda": workflow.relabelled(working, state["agenda"])}
    is_rewritten = working.flush() != state["head"]
    if is_rewritten:
        update = working.update(update["agenda"])
    state |= update
    if has_ended and state["agenda"]["to"] == "finish":
        update, node = update | ending.finish(state, run), "finish"
    elif is_rewritten and state["status"] == "running":
        update, node = {**update, "agenda": WORK}, "wait"
    elif is_rewritten:
        if state["agenda"]["to"] != "pause":
            state["agenda"] = update["agenda"] = pausing("Resume the run to end it.", WORK)
        update, node = update | ending.paused(state, run), "pause"
    else:  # its checkpoint holds the pause, and readers lay the labels over it
        workflow.report(working, "paused")
        return None
    state |= update
    return update, node
