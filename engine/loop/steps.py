"""The step loop, which decides steps, takes them and runs the machine checks between them.

A long run stays in this loop for many steps, and votes on the spot. In a short run the loop hands
each vote to the graph's nodes, and is entered again once they have drawn its samples.
"""

from collections.abc import Sequence
from typing import cast

from ...state.debate import Proposal
from ...state.errors import Cancelled, PauseRun
from ...state.escalation import next_actions_per_call
from ...state.goals import WORK, NextNode, pausing
from ...storage.records import StepRecord
from ..deciders.cascade import Decision, NextStep
from ..deciders.vote import SamplesNeeded
from ..runtime.working_state import SHORT_RUN, WorkingState
from . import role_sampling
from .environment import Failure, Observed
from .workflow import Workflow


def is_short(working: WorkingState) -> bool:
    """Whether the run can afford a checkpoint for every turn of its votes and debates."""
    return working.goals[0]["end"] <= SHORT_RUN


def take_steps(
    working: WorkingState, workflow: Workflow, drawn: Sequence[Proposal] | None = None
) -> NextNode:
    """Take steps until a checkpoint is due, or another node must act.

    A caller that can hand votes to the graph's nodes gives the samples that they have `drawn` for
    the next step: none at first, and all of them once `tally` is done.
    """
    run, first = working.run, working.step
    saves_each = is_short(working) or not run.domain.undoable
    try:
        workflow.prepare(working)
        # The checks before a step that has its samples were run before its vote.
        while drawn or (next_node := _catch_up(working, workflow)) is None:
            if run.stop.is_set():
                raise Cancelled
            if not drawn and (working.is_due or (saves_each and working.step > first)):
                return WORK
            found = _decide(working, workflow, drawn if is_short(working) else None)
            drawn = drawn and ()
            if next_node := _act_on(working, workflow, found) if found else WORK:
                break
    except SamplesNeeded as needed:
        next_node = cast(NextNode, needed.vote)
    except PauseRun as pause:
        if drawn:
            raise  # so that the caller keeps the samples
        next_node = pausing(pause, WORK)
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


def _decide(
    working: WorkingState, workflow: Workflow, drawn: Sequence[Proposal] | None
) -> Decision | NextStep | None:
    """None if the decision is still under way, and it is time for a checkpoint."""
    run, memory = working.run, working.memory
    if take := workflow.decided_ahead(working):
        return take()
    step = workflow.next_step(working, memory["reach"])
    step.buffered_actions, step.drawn = memory["carried"], drawn
    step.critics = memory.get("critics", ())
    step.debates_splits = role_sampling.is_heard(
        role_sampling.is_downsampled(working, "debate"), working.step
    )
    if step.actions_per_call > 1:
        step.alone = lambda: workflow.next_step(working, 1).case
    if run.repairs and memory["surprised"]:
        step.first_decider = "debate"
    return workflow.decide(step)


def _act_on(
    working: WorkingState, workflow: Workflow, step: Decision | NextStep
) -> NextNode | None:
    """Commit a decision. A step that no decider has settled is asked again, given up or debated."""
    if isinstance(step, Decision):
        return commit(working, workflow, step)
    count, memory = step.count, working.memory
    if count and count.winner is None:
        is_overrun = count.is_overrun and step.actions_per_call == 1
        if is_overrun and working.run.repairs and "calls" not in step.case:
            # A debate or a repair would send the same prompt. Only the user can change a limit.
            why = f"Step {step.index + 1} could not be decided: {count.why_undecided()}."
            return {"to": "pause", "why": why}
        is_final = is_overrun or (step.actions_per_call == 1 and not working.run.repairs)
        if is_final or (count.vetoes and not step.debates):
            lost = Decision(StepRecord("", "vote", count.votes), problem=count.why_undecided())
            return commit(working, workflow, lost)
        if step.actions_per_call > 1:
            memory["reach"], memory["carried"] = step.actions_per_call // 2, []
            return None
    memory["carried"] = []
    return {"to": "deliberate", "case": step.debated_case(working.run)}


def commit(working: WorkingState, workflow: Workflow, decision: Decision) -> NextNode | None:
    """Carry out a decision, or say what must happen instead. Every step passes through here."""
    memory, count, most = working.memory, decision.count, working.run.settings.actions_per_call
    if decision.debate:
        decision.record.debate = working.log("step", **decision.debate)
        role_sampling.note_verdicts(working, decision.debate)
        is_right = not workflow.is_refuted(working, working.step, decision)
        if role_sampling.overruled(decision.debate):
            role_sampling.note_overruling(working, refuted=not is_right)
        if decision.debate.get("earlier") and decision.debate["purpose"] == "step":
            role_sampling.note(
                working,
                "debate",
                held=1,
                helped=is_right and role_sampling.changed(decision.debate),
            )
    if decision.errors:
        working.rate = working.rate.seen(*decision.errors)
    if decision.doubt:
        record = decision.record
        record.agreed, record.assumptions = False, [*record.assumptions, decision.doubt]
    memory["light"] += decision.record.decided_by == "light"
    if count and most > 1 and (count.vetoes or not memory["carried"]):
        memory["reach"] = next_actions_per_call(memory["reach"], most, spoiled=bool(count.refusals))
    seen = failure_of(decision) or workflow.environment.act(working, decision)
    next_node = seen if isinstance(seen, dict) else observe(working, workflow, seen)
    memory["carried"] = count.tails if count and not next_node else []
    return next_node


def failure_of(decision: Decision) -> Failure | None:
    """Why a decision cannot be carried out, if it cannot."""
    record, evaluation = decision.record, decision.evaluation
    if evaluation is None:
        return Failure("undecided", decision.problem, record=record)
    if "missing" in evaluation:
        question = evaluation["missing"].strip() or "What else does it need to know?"
        return Failure("missing", question, record=record)
    broken = evaluation.get("breaks")
    return Failure("broken", broken, record.action, record) if broken else None


def observe(working: WorkingState, workflow: Workflow, seen: Observed | Failure) -> NextNode | None:
    """Update the belief. An action that only helps a step along does not count as that step."""
    if isinstance(seen, Failure):
        return workflow.on_failure(working, seen)
    if isinstance(done := workflow.completes(working, seen), Failure):
        return workflow.on_failure(working, done)
    if done:
        before = working.belief
        working.advance(seen.record, seen.belief, seen.text)
        for learner in workflow.learners:
            learner.observe(working, before, seen.record)
    else:
        working.aside(seen.record, seen.belief, seen.text)
        working.memory["epoch"] += 1
        working.run.emit("aside", action=seen.record.action, state=seen.record.seen)
    return None
