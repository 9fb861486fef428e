"""The one step loop. It runs steps and machine checks, and hands all else to the graph."""

from ...jobs.rows import prefetch
from ...state.errors import Cancelled, Halt
from ...state.goals import WORK, Agenda, halted
from ...storage.records import StepRecord
from ..deciders.cascade import Decision, NextStep
from ..runtime.working_state import SHORT_RUN, Cursor
from . import role_sampling
from .commit import commit
from .workflow import Workflow


def take_steps(cursor: Cursor, workflow: Workflow) -> Agenda:
    run, first = cursor.run, cursor.step
    saves_each = cursor.goals[0]["end"] <= SHORT_RUN or not run.domain.undoable
    try:
        workflow.prepare(cursor)
        while (agenda := _catch_up(cursor, workflow)) is None:
            if run.stop.is_set():
                raise Cancelled
            if cursor.is_due or (saves_each and cursor.step > first):
                return WORK
            if (found := _decide(cursor, workflow)) is None:
                return WORK
            take = commit if isinstance(found, Decision) else _unsettled
            if agenda := take(cursor, workflow, found):  # pyright: ignore[reportArgumentType]
                break
    except Halt as halt:
        agenda = halted(halt, WORK)
    if agenda is not WORK:
        prefetch.end(run)
    return agenda


def _catch_up(cursor: Cursor, workflow: Workflow) -> Agenda | None:
    """None once the next thing to do is a step."""
    for learner in workflow.learners(cursor.run):
        if (index := learner.prepare(cursor)) is not None:
            workflow.redo(cursor, index)
            return WORK
    return workflow.check_goals(cursor)


def _decide(cursor: Cursor, workflow: Workflow) -> Decision | NextStep | None:
    """None if the decision is still under way, and it is time for a checkpoint."""
    run, memory = cursor.run, cursor.memory
    if take := workflow.decided_ahead(cursor):
        return take()
    step = workflow.next_step(cursor, memory["reach"])
    step.carried = memory["carried"]
    step.debates_splits = role_sampling.is_heard(
        role_sampling.is_thinned(cursor, "debate"), cursor.step
    )
    if step.reach > 1:
        step.alone = lambda: workflow.next_step(cursor, 1).case
    if run.repairs and memory["surprised"]:
        step.tier = "debate"
    return workflow.decide(step, run)


def _unsettled(cursor: Cursor, workflow: Workflow, step: NextStep) -> Agenda | None:
    count, memory = step.count, cursor.memory
    if count and count.winner is None:
        is_overrun = count.is_overrun and step.reach == 1
        if is_overrun and cursor.run.repairs and "calls" not in step.case:
            # A debate or a repair would send the same prompt. Only the user can change a limit.
            why = f"Step {step.index + 1} could not be decided: {count.why_undecided()}."
            return {"to": "pause", "why": why}
        is_final = is_overrun or (step.reach == 1 and not cursor.run.repairs)
        if is_final or (count.vetoes and not step.debates):
            lost = Decision(StepRecord("", "vote", count.votes), problem=count.why_undecided())
            return commit(cursor, workflow, lost)
        if step.reach > 1:
            memory["reach"], memory["carried"] = step.reach // 2, []
            return None
    memory["carried"] = []
    return {"to": "deliberate", "case": step.own_case()}
