"""The one step loop. It runs steps and machine checks, and hands all else to the graph."""

from ...state.errors import Cancelled, PauseRun
from ...state.goals import WORK, NextNode, pausing
from ...storage.records import StepRecord
from ..deciders.cascade import Decision, NextStep
from ..runtime.working_state import SHORT_RUN, WorkingState
from . import role_sampling
from .commit import commit
from .workflow import Workflow


def take_steps(working: WorkingState, workflow: Workflow) -> NextNode:
    run, first = working.run, working.step
    saves_each = working.goals[0]["end"] <= SHORT_RUN or not run.domain.undoable
    try:
        workflow.prepare(working)
        while (next_node := _catch_up(working, workflow)) is None:
            if run.stop.is_set():
                raise Cancelled
            if working.is_due or (saves_each and working.step > first):
                return WORK
            if (found := _decide(working, workflow)) is None:
                return WORK
            take = commit if isinstance(found, Decision) else _unsettled
            if next_node := take(working, workflow, found):  # pyright: ignore[reportArgumentType]
                break
    except PauseRun as halt:
        next_node = pausing(halt, WORK)
    if next_node is not WORK:
        workflow.stop()
    return next_node


def _catch_up(working: WorkingState, workflow: Workflow) -> NextNode | None:
    """None once the next thing to do is a step."""
    for learner in workflow.learners:
        if (index := learner.prepare(working)) is not None:
            workflow.redo(working, index)
            return WORK
    return workflow.check_goals(working)


def _decide(working: WorkingState, workflow: Workflow) -> Decision | NextStep | None:
    """None if the decision is still under way, and it is time for a checkpoint."""
    run, memory = working.run, working.memory
    if take := workflow.decided_ahead(working):
        return take()
    step = workflow.next_step(working, memory["reach"])
    step.carried = memory["carried"]
    step.debates_splits = role_sampling.is_heard(
        role_sampling.is_downsampled(working, "debate"), working.step
    )
    if step.reach > 1:
        step.alone = lambda: workflow.next_step(working, 1).case
    if run.repairs and memory["surprised"]:
        step.first_decider = "debate"
    return workflow.decide(step)


def _unsettled(working: WorkingState, workflow: Workflow, step: NextStep) -> NextNode | None:
    count, memory = step.count, working.memory
    if count and count.winner is None:
        is_overrun = count.is_overrun and step.reach == 1
        if is_overrun and working.run.repairs and "calls" not in step.case:
            # A debate or a repair would send the same prompt. Only the user can change a limit.
            why = f"Step {step.index + 1} could not be decided: {count.why_undecided()}."
            return {"to": "pause", "why": why}
        is_final = is_overrun or (step.reach == 1 and not working.run.repairs)
        if is_final or (count.vetoes and not step.debates):
            lost = Decision(StepRecord("", "vote", count.votes), problem=count.why_undecided())
            return commit(working, workflow, lost)
        if step.reach > 1:
            memory["reach"], memory["carried"] = step.reach // 2, []
            return None
    memory["carried"] = []
    return {"to": "deliberate", "case": step.own_case()}
