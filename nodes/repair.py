"""Repair: answer a failure by going back to a checkpointed snapshot, or end the run."""

import time
from typing import Any

from ..decide import ballot
from ..decide.evaluator import evaluator_of
from ..decide.vote import vote
from ..domains.tabular import RowDomain
from ..journal.records import StepRecord
from ..loop import commit, setbacks
from ..runtime.cursor import Cursor
from ..runtime.run import Run
from ..state.debate import Finding
from ..state.errors import Halt
from ..state.goals import WORK, Agenda, Recheck, halted
from ..state.schemas import SolverState
from ..workflows import step_list
from .controller import SLICE, course_of, listed_course_of

REPAIR: Agenda = {"to": "repair"}
MOST_CAVEATS = 20


def repair(state: SolverState, run: Run) -> dict[str, Any]:
    cursor, why = Cursor(state, run), state["agenda"].get("why")
    if why is None:
        recheck = cursor.memory["recheck"]
        assert recheck is not None
        return cursor.update(_recheck(cursor, recheck))
    if isinstance(run.domain, RowDomain):  # a row that fails is set aside, or ends the run
        return cursor.update(course_of(cursor).repair(cursor, why))
    if not run.repairs:
        return cursor.update({"to": "finish", "why": _sentence(why)})
    allowed = run.settings.max_repairs
    if allowed is None:
        allowed = 20 + cursor.goals[0]["end"] // 5
    if cursor.memory["repairs"] >= allowed:
        if allowed == 0:
            return cursor.update({"to": "finish", "why": _sentence(why)})
        cursor.memory["repairs"] = 0
        reason = f"The run has used its {allowed} repairs, and {why}. Resume to allow as many more."
        return cursor.update(halted(reason, state["agenda"]))
    cursor.memory["repairs"] += 1
    cursor.memory["epoch"] += 1
    cursor.log("repair", why=why)
    run.emit("repair", reason=why)
    return cursor.update(course_of(cursor).repair(cursor, why))


def _sentence(why: str) -> str:
    return f"{why[0].upper()}{why[1:]}."


def _recheck(cursor: Cursor, recheck: Recheck) -> Agenda:
    """Decide a list's steps again, one by one, until one comes out differently."""
    deadline, course = time.monotonic() + SLICE, listed_course_of(cursor)
    for index, belief, record in cursor.history(recheck["step"]):
        cursor.memory["recheck"] = {**recheck, "step": index}
        if recheck["tier"] == "debate" and not record.by_user:
            return {"to": "deliberate", "case": course.dispute_case(cursor, index, belief, record)}
        if time.monotonic() > deadline:
            return REPAIR
        if record.tier != "light":
            continue
        evaluator = evaluator_of(
            cursor.run.domain, step_list.step_case(cursor, "dispute", index, belief)
        )
        try:
            count = vote(evaluator, cursor.run)
        except Halt as halt:
            return halted(halt, REPAIR)
        if (
            count.winner
            and count.findings[count.winner]["key"] != evaluator.examine(record.action)["key"]
        ):
            new = StepRecord(count.winner, "vote", count.votes, agreed=True)
            new.ballot = ballot.of_vote(cursor.run, evaluator, count)
            ballot.overturning(cursor.run, evaluator.case, new, record)
            return _replace(cursor, index, new, count.findings[count.winner])
    if recheck["why"] is None:
        cursor.memory["recheck"] = None
        return WORK
    if recheck["tier"] == "vote":
        cursor.memory["recheck"] = {
            **recheck,
            "step": cursor.goals[0].get("settled", 0),
            "tier": "debate",
        }
        return REPAIR
    cursor.memory["recheck"] = None
    why = _sentence(recheck["why"])
    if cursor.step > cursor.outside["barrier"]:
        why += " Each step came out the same when it was decided again."
    return course.unchanged(cursor, why)


def amend(state: SolverState, run: Run) -> dict[str, Any]:
    """Act on the debate over a finished step. Only a different outcome rolls back."""
    cursor, debate = Cursor(state, run), state["debate"] or {}
    case = state["agenda"].get("case")
    assert case is not None
    index, ruling, recheck = case.get("step", 0), debate["ruling"], cursor.memory["recheck"]
    _, _, old = next(cursor.history(index))
    key = cursor.log("dispute", disputed=index, was=old.action, **debate)
    if ruling["action"] is not None and ruling["agreed"]:
        record, finding = commit.record_of(run, case, debate, key)
        if finding["key"] != evaluator_of(run.domain, case).examine(old.action)["key"]:
            if run.settings.max_repairs == 0:
                why = f"Step {index + 1} should be `{record.action}`, and no repair is allowed."
                return cursor.update({"to": "finish", "why": why})
            if index < cursor.outside["barrier"]:
                return cursor.update(_too_late(cursor, index, record))
            ballot.overturning(run, case, record, old)
            if recheck:
                cursor.goals[0]["settled"] = index + 1
            return cursor.update(_replace(cursor, index, record, finding))
    if recheck:
        cursor.memory["recheck"] = {**recheck, "step": index + 1}
        return cursor.update(REPAIR)
    cursor.memory["disputes"] = cursor.memory["disputes"][1:]
    return cursor.update(WORK)


def _too_late(cursor: Cursor, index: int, record: StepRecord) -> Agenda:
    """Nothing is restored past an action that cannot be undone."""
    doubt = f"Step {index + 1} should have been `{record.action}`, but {setbacks.barrier(cursor)}."
    cursor.goals[0]["caveats"] = [*cursor.goals[0].get("caveats", ()), doubt][-MOST_CAVEATS:]
    cursor.memory["disputes"] = cursor.memory["disputes"][1:]
    return halted(f"{doubt} Put it right if you agree, and resume to go on from here.", WORK)


def _replace(cursor: Cursor, index: int, record: StepRecord, finding: Finding) -> Agenda:
    """Go back to a step and take it another way. The steps after it are then decided anew."""
    if "outside" in cursor.memory:
        undoing = setbacks.go_back(cursor, index)
        cursor.outside["reviewed"] = index + (cursor.outside["reviewed"] == index)
        given = listed_course_of(cursor).given(cursor, index)
        return undoing(commit.take(cursor, record, finding, given) or WORK)
    # A recheck has voted on the light steps before this one; a review has not.
    light = 0 if cursor.memory["recheck"] else cursor.memory["light"]
    cursor.restore(cursor.before(index))
    cursor.memory["recheck"], cursor.memory["disputes"] = None, []
    cursor.memory["light"] = light
    step_list.open_range(cursor)
    return commit.take(cursor, record, finding, step_list.given(cursor, index)) or WORK
