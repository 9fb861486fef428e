"""The one place where a decision is carried out, and where a step is recorded."""

from ...state.goals import NextNode
from ...state.tiers import next_reach
from ..deciders.cascade import Decision
from ..runtime.working_state import WorkingState
from . import role_sampling
from .environment import Failure, Observed
from .workflow import Workflow


def commit(working: WorkingState, workflow: Workflow, decision: Decision) -> NextNode | None:
    """Take the step, or say what must happen instead."""
    memory, count, most = working.memory, decision.count, working.run.settings.actions_per_call
    if decision.debate:
        decision.record.debate = working.log("step", **decision.debate)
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
        memory["reach"] = next_reach(memory["reach"], most, spoiled=bool(count.refusals))
    seen = failure_of(decision) or workflow.environment.act(working, decision)
    next_node = seen if isinstance(seen, dict) else observe(working, workflow, seen)
    memory["carried"] = count.tails if count and not next_node else []
    return next_node


def failure_of(decision: Decision) -> Failure | None:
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
