"""The one place where a decision is carried out, and where a step is recorded."""

from ...state.goals import Agenda
from ...state.tiers import next_reach
from ..deciders.cascade import Decision
from ..runtime.working_state import Cursor
from . import role_sampling
from .environment import Failure, Observed
from .workflow import Workflow


def commit(cursor: Cursor, workflow: Workflow, decision: Decision) -> Agenda | None:
    """Take the step, or say what must happen instead."""
    memory, count, most = cursor.memory, decision.count, cursor.run.settings.actions_per_call
    if decision.debate:
        decision.record.debate = cursor.log("step", **decision.debate)
        is_right = not workflow.is_refuted(cursor, cursor.step, decision)
        if role_sampling.overruled(decision.debate):
            role_sampling.note_overruling(cursor, refuted=not is_right)
        if decision.debate.get("earlier") and decision.debate["purpose"] == "step":
            role_sampling.note(
                cursor, "debate", held=1, helped=is_right and role_sampling.changed(decision.debate)
            )
    if decision.errors:
        cursor.rate = cursor.rate.seen(*decision.errors)
    if decision.doubt:
        record = decision.record
        record.agreed, record.assumptions = False, [*record.assumptions, decision.doubt]
    memory["light"] += decision.record.tier == "light"
    if count and most > 1 and (count.vetoes or not memory["carried"]):
        memory["reach"] = next_reach(memory["reach"], most, spoiled=bool(count.refusals))
    seen = failure_of(decision) or workflow.environment.act(cursor, decision)
    agenda = seen if isinstance(seen, dict) else observe(cursor, workflow, seen)
    memory["carried"] = count.tails if count and not agenda else []
    return agenda


def failure_of(decision: Decision) -> Failure | None:
    record, finding = decision.record, decision.finding
    if finding is None:
        return Failure("undecided", decision.problem, record=record)
    if "missing" in finding:
        question = finding["missing"].strip() or "What else does it need to know?"
        return Failure("missing", question, record=record)
    broken = finding.get("breaks")
    return Failure("broken", broken, record.action, record) if broken else None


def observe(cursor: Cursor, workflow: Workflow, seen: Observed | Failure) -> Agenda | None:
    """Update the belief. An action that only helps a step along does not count as that step."""
    if isinstance(seen, Failure):
        return workflow.on_failure(cursor, seen)
    if isinstance(done := workflow.completes(cursor, seen), Failure):
        return workflow.on_failure(cursor, done)
    if done:
        before = cursor.belief
        cursor.advance(seen.record, seen.belief, seen.text)
        for learner in workflow.learners(cursor.run):
            learner.observe(cursor, before, seen.record)
    else:
        cursor.aside(seen.record, seen.belief, seen.text)
        cursor.memory["epoch"] += 1
        cursor.run.emit("aside", action=seen.record.action, state=seen.record.seen)
    return None
