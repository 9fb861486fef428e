"""The solver's debate, and the three nodes that act on a ruling."""

from typing import Any

from ..engine.deciders.deciders import hold, ruled
from ..engine.loop.commit import commit
from ..engine.loop.revise import settle_dispute
from ..engine.runtime.run import Run
from ..engine.runtime.working_state import WorkingState
from ..jobs.choose import reviewable_of, workflow_of
from ..state.errors import PauseRun
from ..state.goals import WORK, pausing
from ..state.schemas import SolverState
from ..storage.texts import packed, unpacked


def deliberate(state: SolverState, run: Run) -> dict[str, Any]:
    case = state["agenda"].get("case")
    assert case is not None
    run.emit("debate", purpose=case["purpose"], step=case.get("step", state["step_count"]) + 1)
    try:
        return {"debate": packed(hold(unpacked(case, run.journal), run), run.journal)}
    except PauseRun as halt:
        return {"agenda": pausing(halt, state["agenda"]), "debate": None}


def split(state: SolverState, run: Run) -> dict[str, Any]:
    """Turn the planner's ruling into goals."""
    working, debate = WorkingState(state, run), state["debate"] or {}
    working.log(debate["purpose"], **debate)
    return working.update(workflow_of(working).adopt_plan(working, debate))


def execute(state: SolverState, run: Run) -> dict[str, Any]:
    """Take the step that a debate ruled for."""
    workflow = workflow_of(working := WorkingState(state, run))
    decision = ruled(workflow.next_step(working, 1), run, state["debate"] or {})
    return working.update(commit(working, workflow, decision) or WORK)


def amend(state: SolverState, run: Run) -> dict[str, Any]:
    working, case = WorkingState(state, run), state["agenda"].get("case")
    assert case is not None
    case, debate = unpacked(case, run.journal), state["debate"] or {}
    return working.update(settle_dispute(working, reviewable_of(working), case, debate))
