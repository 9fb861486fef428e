"""Deciding finished steps again, and going back to one that comes out differently."""

from dataclasses import replace
from typing import Any

from ...jobs.tools import setbacks
from ...state.decision_input import Case
from ...state.goals import WORK, Agenda, Recheck, going_back, halted
from ...storage.records import StepRecord
from ..deciders import ballot
from ..deciders.cascade import Decision, NextStep
from ..deciders.deciders import ruled
from ..deciders.doubts import upheld_against
from ..deciders.vote import vote
from ..domain.evaluator import Evaluator, evaluator_of
from ..runtime.run import Run
from ..runtime.working_state import Cursor
from . import role_sampling
from .commit import commit
from .workflow import Reviewable, Workflow

REPAIR: Agenda = {"to": "repair"}
MOST_CAVEATS = 20


def revise(cursor: Cursor, workflow: Workflow, index: int, new: Decision) -> Agenda | None:
    """Go back to a step and take it another way. The steps after it are then decided anew."""
    keep = workflow.go_back(cursor, index)
    agenda = commit(cursor, workflow, new)
    return agenda if keep is None else going_back(keep, agenda or WORK)


def overturns(run: Run, case: Case, new: Decision, old: StepRecord) -> bool:
    """Whether another outcome is agreed on. If so, its ballot notes the first answers."""
    if new.finding is None or not new.record.agreed:
        return False
    if new.finding["key"] == evaluator_of(run.domain, case).examine(old.action)["key"]:
        return False
    ballot.overturning(run, case, new.record, old)
    return True


def answer_failure(cursor: Cursor, workflow: Workflow, why: str) -> Agenda:
    run, memory, allowed = cursor.run, cursor.memory, cursor.run.settings.max_repairs
    if not workflow.counts_repairs:
        return workflow.repair(cursor, why)
    if not run.repairs or allowed == 0:
        return {"to": "finish", "why": _sentence(why)}
    allowed = allowed or 20 + cursor.goals[0]["end"] // 5
    if memory["repairs"] >= allowed:
        memory["repairs"] = 0
        reason = f"The run has used its {allowed} repairs, and {why}. Resume to allow as many more."
        return halted(reason, {**REPAIR, "why": why})
    memory["repairs"] += 1
    memory["epoch"] += 1
    cursor.log("repair", why=why)
    run.emit("repair", reason=why)
    return workflow.repair(cursor, why)


def _sentence(why: str) -> str:
    return f"{why[0].upper()}{why[1:]}."


def recheck(cursor: Cursor, workflow: Reviewable, state: Recheck) -> Agenda:
    """Decide a list's steps again, one by one, until one comes out differently."""
    run, memory = cursor.run, cursor.memory
    for index, belief, old in cursor.history(state["step"]):
        memory["recheck"] = {**state, "step": index}
        if state["tier"] == "debate" and not old.by_user and old.tier != "memory":
            return {"to": "deliberate", "case": workflow.dispute_case(cursor, index, belief, old)}
        if cursor.is_due:
            return REPAIR
        if old.tier != "light" and not (old.tier == "rule" and state["why"]):
            continue
        evaluator = evaluator_of(run.domain, workflow.dispute_case(cursor, index, belief, old))
        if old.tier == "rule" and _is_seconded(run, evaluator, old.action):
            continue
        if (count := vote(evaluator, run)).winner:
            record = StepRecord(count.winner, "vote", count.votes, agreed=True)
            record.ballot = ballot.of_vote(run, evaluator, count)
            new = Decision(record, count.findings[count.winner], workflow.given(cursor, index))
            if overturns(run, evaluator.case, new, old):
                return revise(cursor, workflow, index, new) or WORK
    if state["why"] and state["tier"] == "vote":
        memory["recheck"] = {**state, "step": cursor.goals[0].get("settled", 0), "tier": "debate"}
        return REPAIR
    memory["recheck"] = None
    if state["why"] is None:
        return WORK
    why = _sentence(state["why"])
    if cursor.step > cursor.outside["barrier"]:
        why += " Each step came out the same when it was decided again."
    return workflow.unchanged(cursor, why)


def _is_seconded(run: Run, evaluator: Evaluator, action: str) -> bool:
    """Whether one sample, which is also the first of a vote, comes to the same outcome."""
    count = vote(evaluator_of(run.domain, {**evaluator.case, "margin": 1}), run)
    found = count.findings.get(count.winner or "")
    return found is not None and found["key"] == evaluator.examine(action)["key"]


def settle_dispute(
    cursor: Cursor, workflow: Reviewable, case: Case, debate: dict[str, Any]
) -> Agenda:
    """Act on the debate over a finished step. Only a different outcome rolls back."""
    run, memory, index = cursor.run, cursor.memory, case.get("step", 0)
    _, _, old = next(cursor.history(index))
    step = NextStep(
        index, case, run.domain.load(case["belief"]), given=workflow.given(cursor, index)
    )
    new = ruled(step, run, debate)
    new.record.debate = cursor.log("dispute", disputed=index, was=old.action, **debate)
    if overturns(run, case, new, old):
        if run.settings.max_repairs == 0:
            why = f"Step {index + 1} should be `{new.record.action}`, and no repair is allowed."
            return {"to": "finish", "why": why}
        if index < cursor.outside["barrier"]:
            return _too_late(cursor, index, new.record)
        if role_sampling.overruled(debate):
            role_sampling.note_overruling(cursor, refuted=False)
        if memory["recheck"]:
            cursor.goals[0]["settled"] = index + 1
            role_sampling.refute(cursor, old)
        else:
            role_sampling.note(cursor, "review", helped=1)
        return revise(cursor, workflow, index, replace(new, debate=None, errors=None)) or WORK
    if memory["recheck"]:
        memory["recheck"] = {**memory["recheck"], "step": index + 1}
        return REPAIR
    if doubt := upheld_against(debate):
        cursor.doubt(index, doubt)
    memory["disputes"] = memory["disputes"][1:]
    return WORK


def _too_late(cursor: Cursor, index: int, record: StepRecord) -> Agenda:
    """Nothing is restored past an action that cannot be undone."""
    doubt = f"Step {index + 1} should have been `{record.action}`, but {setbacks.barrier(cursor)}."
    cursor.goals[0]["caveats"] = [*cursor.goals[0].get("caveats", ()), doubt][-MOST_CAVEATS:]
    cursor.memory["disputes"] = cursor.memory["disputes"][1:]
    return halted(f"{doubt} Put it right if you agree, and resume to go on from here.", WORK)
