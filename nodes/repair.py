"""Repair: answer a failure by going back to a checkpointed snapshot, or end the run."""

import time
from typing import Any

from ..domains.tabular import Tabular
from ..journal.records import StepRecord
from ..state.debate import Finding
from ..state.errors import Halt
from ..state.goals import WORK, Agenda, Recheck, halted
from ..state.schemas import SolverState
from . import ballot, executor, outside, step_list
from .controller import SLICE, course_of, listed_course_of
from .matter import matter_of
from .poll import poll
from .position import Position
from .run import Run

REPAIR: Agenda = {"to": "repair"}
MOST_CAVEATS = 20


def repair(state: SolverState, run: Run) -> dict[str, Any]:
    at, why = Position(state, run), state["agenda"].get("why")
    if why is None:
        recheck = at.memory["recheck"]
        assert recheck is not None
        return at.update(_recheck(at, recheck))
    if isinstance(run.domain, Tabular):  # a row that fails is set aside, or ends the run
        return at.update(course_of(at).repair(at, why))
    if not run.repairs:
        return at.update({"to": "finish", "why": _sentence(why)})
    allowed = run.settings.max_repairs
    if allowed is None:
        allowed = 20 + at.goals[0]["end"] // 5
    if at.memory["repairs"] >= allowed:
        if allowed == 0:
            return at.update({"to": "finish", "why": _sentence(why)})
        at.memory["repairs"] = 0
        reason = f"The run has used its {allowed} repairs, and {why}. Resume to allow as many more."
        return at.update(halted(reason, state["agenda"]))
    at.memory["repairs"] += 1
    at.memory["epoch"] += 1
    at.log("repair", why=why)
    run.emit("repair", reason=why)
    return at.update(course_of(at).repair(at, why))


def _sentence(why: str) -> str:
    return f"{why[0].upper()}{why[1:]}."


def _recheck(at: Position, recheck: Recheck) -> Agenda:
    """Decide a list's steps again, one by one, until one comes out differently."""
    deadline, course = time.monotonic() + SLICE, listed_course_of(at)
    for index, belief, record in at.history(recheck["step"]):
        at.memory["recheck"] = {**recheck, "step": index}
        if recheck["tier"] == "debate" and not record.by_user:
            return {"to": "deliberate", "case": course.dispute_case(at, index, belief, record)}
        if time.monotonic() > deadline:
            return REPAIR
        if record.tier != "light":
            continue
        matter = matter_of(at.run.domain, step_list.step_case(at, "dispute", index, belief))
        try:
            count = poll(matter, at.run)
        except Halt as halt:
            return halted(halt, REPAIR)
        if (
            count.winner
            and count.findings[count.winner]["key"] != matter.examine(record.action)["key"]
        ):
            new = StepRecord(count.winner, "vote", count.votes, agreed=True)
            new.ballot = ballot.of_poll(at.run, matter, count)
            ballot.overturning(at.run, matter.case, new, record)
            return _replace(at, index, new, count.findings[count.winner])
    if recheck["why"] is None:
        at.memory["recheck"] = None
        return WORK
    if recheck["tier"] == "vote":
        at.memory["recheck"] = {**recheck, "step": at.goals[0].get("settled", 0), "tier": "debate"}
        return REPAIR
    at.memory["recheck"] = None
    why = _sentence(recheck["why"])
    if at.step > at.outside["barrier"]:
        why += " Each step came out the same when it was decided again."
    return course.unchanged(at, why)


def amend(state: SolverState, run: Run) -> dict[str, Any]:
    """Act on the debate over a finished step. Only a different outcome rolls back."""
    at, debate = Position(state, run), state["debate"] or {}
    case = state["agenda"].get("case")
    assert case is not None
    index, ruling, recheck = case.get("step", 0), debate["ruling"], at.memory["recheck"]
    _, _, old = next(at.history(index))
    key = at.log("dispute", disputed=index, was=old.action, **debate)
    if ruling["action"] is not None and ruling["agreed"]:
        record, finding = executor.record_of(run, case, debate, key)
        if finding["key"] != matter_of(run.domain, case).examine(old.action)["key"]:
            if run.settings.max_repairs == 0:
                why = f"Step {index + 1} should be `{record.action}`, and no repair is allowed."
                return at.update({"to": "finish", "why": why})
            if index < at.outside["barrier"]:
                return at.update(_too_late(at, index, record))
            ballot.overturning(run, case, record, old)
            if recheck:
                at.goals[0]["settled"] = index + 1
            return at.update(_replace(at, index, record, finding))
    if recheck:
        at.memory["recheck"] = {**recheck, "step": index + 1}
        return at.update(REPAIR)
    at.memory["disputes"] = at.memory["disputes"][1:]
    return at.update(WORK)


def _too_late(at: Position, index: int, record: StepRecord) -> Agenda:
    """Nothing is restored past an action that cannot be undone."""
    doubt = f"Step {index + 1} should have been `{record.action}`, but {outside.barrier(at)}."
    at.goals[0]["caveats"] = [*at.goals[0].get("caveats", ()), doubt][-MOST_CAVEATS:]
    at.memory["disputes"] = at.memory["disputes"][1:]
    return halted(f"{doubt} Put it right if you agree, and resume to go on from here.", WORK)


def _replace(at: Position, index: int, record: StepRecord, finding: Finding) -> Agenda:
    """Go back to a step and take it another way. The steps after it are then decided anew."""
    if "outside" in at.memory:
        undoing = outside.go_back(at, index)
        at.outside["reviewed"] = index + (at.outside["reviewed"] == index)
        given = listed_course_of(at).given(at, index)
        return undoing(executor.take(at, record, finding, given) or WORK)
    # A recheck has voted on the light steps before this one; a review has not.
    light = 0 if at.memory["recheck"] else at.memory["light"]
    at.restore(at.before(index))
    at.memory["recheck"], at.memory["disputes"] = None, []
    at.memory["light"] = light
    step_list.open_range(at)
    return executor.take(at, record, finding, step_list.given(at, index)) or WORK
