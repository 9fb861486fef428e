"""Deciding finished steps again, and going back to one that comes out differently."""

from dataclasses import replace

from ...state.debate import Transcript
from ...state.decision_input import DecisionInput
from ...state.goals import WORK, NextNode, Recheck, going_back, pausing
from ...storage.records import StepRecord
from ..deciders import ballot
from ..deciders.cascade import Decision, NextStep, ruled, upheld_against
from ..deciders.vote import vote
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from ..runtime.working_state import WorkingState
from . import role_sampling
from .steps import commit
from .workflow import Reviewable, Workflow

REPAIR: NextNode = {"to": "repair"}
MOST_CAVEATS = 20


def revise(working: WorkingState, workflow: Workflow, index: int, new: Decision) -> NextNode | None:
    """Go back to a step and take it another way. The steps after it are then decided anew."""
    keep = workflow.go_back(working, index)
    next_node = commit(working, workflow, new)
    return next_node if keep is None else going_back(keep, next_node or WORK)


def overturns(run: Run, case: DecisionInput, new: Decision, old: StepRecord) -> bool:
    """Whether another outcome is agreed on. If so, its ballot notes the first answers."""
    if new.evaluation is None or not new.record.agreed:
        return False
    if new.evaluation["key"] == run.evaluator(case).examine(old.action)["key"]:
        return False
    ballot.overturning(run, case, new.record, old)
    return True


def answer_failure(working: WorkingState, workflow: Workflow, why: str) -> NextNode:
    run, memory, allowed = working.run, working.memory, working.run.settings.max_repairs
    if not workflow.counts_repairs:
        return workflow.repair(working, why)
    if not run.repairs or allowed == 0:
        return {"to": "finish", "why": _sentence(why)}
    allowed = allowed or 20 + working.goals[0]["end"] // 5
    if memory["repairs"] >= allowed:
        memory["repairs"] = 0
        reason = f"The run has used its {allowed} repairs, and {why}. Resume to allow as many more."
        return pausing(reason, {**REPAIR, "why": why})
    memory["repairs"] += 1
    memory["epoch"] += 1
    working.log("repair", why=why)
    run.emit("repair", reason=why)
    return workflow.repair(working, why)


def _sentence(why: str) -> str:
    return f"{why[0].upper()}{why[1:]}."


def recheck(working: WorkingState, workflow: Reviewable, state: Recheck) -> NextNode:
    """Decide a list's steps again, one by one, until one comes out differently."""
    run, memory = working.run, working.memory
    for index, belief, old in working.history(state["step"]):
        memory["recheck"] = {**state, "step": index}
        if state["tier"] == "debate" and not old.by_user and old.decided_by != "memory":
            return {"to": "deliberate", "case": workflow.dispute_case(working, index, belief, old)}
        if working.is_due:
            return REPAIR
        if old.decided_by != "light" and not (old.decided_by == "rule" and state["why"]):
            continue
        evaluator = run.evaluator(workflow.dispute_case(working, index, belief, old))
        if old.decided_by == "rule" and _is_seconded(run, evaluator, old.action):
            continue
        if (count := vote(evaluator, run)).winner:
            record = StepRecord(count.winner, "vote", count.votes, agreed=True)
            record.ballot = ballot.of_vote(run, evaluator, count)
            new = Decision(record, count.evaluations[count.winner], workflow.given(working, index))
            if overturns(run, evaluator.case, new, old):
                return revise(working, workflow, index, new) or WORK
    if state["why"] and state["tier"] == "vote":
        memory["recheck"] = {**state, "step": working.goals[0].get("settled", 0), "tier": "debate"}
        return REPAIR
    memory["recheck"] = None
    if state["why"] is None:
        return WORK
    why = _sentence(state["why"])
    if working.step and not workflow.environment.blocks_rewind(working, working.step - 1):
        why += " Each step came out the same when it was decided again."
    return workflow.unchanged(working, why)


def _is_seconded(run: Run, evaluator: Evaluator, action: str) -> bool:
    """Whether one sample, which is also the first of a vote, comes to the same outcome."""
    count = vote(run.evaluator({**evaluator.case, "margin": 1}), run)
    found = count.evaluations.get(count.winner or "")
    return found is not None and found["key"] == evaluator.examine(action)["key"]


def settle_dispute(
    working: WorkingState, workflow: Reviewable, case: DecisionInput, debate: Transcript
) -> NextNode:
    """Act on the debate over a finished step. Only a different outcome rolls back."""
    run, memory, index = working.run, working.memory, case.get("step", 0)
    _, _, old = next(working.history(index))
    given, text = workflow.given(working, index), workflow.step_text(working, index)
    step = NextStep(index, case, run.domain.load(case["belief"]), given=given, detail=text)
    new = ruled(step, run, debate)
    new.record.debate = working.log("dispute", disputed=index, was=old.action, **debate)
    if overturns(run, case, new, old):
        if run.settings.max_repairs == 0:
            why = f"Step {index + 1} should be `{new.record.action}`, and no repair is allowed."
            return {"to": "finish", "why": why}
        if obstacle := workflow.environment.blocks_rewind(working, index):
            return _too_late(working, index, new.record, obstacle)
        if role_sampling.overruled(debate):
            role_sampling.note_overruling(working, refuted=False)
        if memory["recheck"]:
            working.goals[0]["settled"] = index + 1
            role_sampling.refute(working, old)
        else:
            role_sampling.note(working, "review", helped=1)
        return revise(working, workflow, index, replace(new, debate=None, errors=None)) or WORK
    if memory["recheck"]:
        memory["recheck"] = {**memory["recheck"], "step": index + 1}
        return REPAIR
    if doubt := upheld_against(debate):
        working.doubt(index, doubt)
    memory["disputes"] = memory["disputes"][1:]
    return WORK


def _too_late(working: WorkingState, index: int, record: StepRecord, obstacle: str) -> NextNode:
    """Nothing is restored past an action that cannot be undone."""
    doubt = f"Step {index + 1} should have been `{record.action}`, but {obstacle}."
    working.goals[0]["caveats"] = [*working.goals[0].get("caveats", ()), doubt][-MOST_CAVEATS:]
    working.memory["disputes"] = working.memory["disputes"][1:]
    return pausing(f"{doubt} Put it right if you agree, and resume to go on from here.", WORK)
