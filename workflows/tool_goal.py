"""The course for a job that acts on the world and has no list: the workers choose each call."""

import re

from ..journal.ledger import Ledger
from ..journal.records import StepRecord
from ..loop import effects, setbacks
from ..loop.setbacks import mark_reviewed, undecided, unreviewed
from ..loop.workflow import NextStep
from ..runtime.cursor import Cursor
from ..state.case import Case, Purpose
from ..state.goals import WORK, Agenda, halted
from ..state.tiers import open_margin
from . import step_list

__all__ = ["mark_reviewed", "undecided", "unreviewed"]

# The same call with the same result, with nothing new done in between.
MOST_REPEATS = 3


def attend(cursor: Cursor) -> Agenda | None:
    state, domain, root = cursor.outside, cursor.run.acting, cursor.goals[0]
    effects.keep_up(cursor, Ledger(cursor.run.journal))
    if cursor.memory["disputes"]:
        return step_list.next_dispute(cursor, dispute_case)
    is_done = state["last"] == "done"
    if not state["checked"]:
        if cursor.step and (found := domain.inspect_invariants(cursor.belief)).problem:
            return setbacks.failure(cursor, found, f"after step {cursor.step}, ")
        reached = _reached(cursor)
        state["checked"], state["mending"] = True, 0
        if not reached and (wiser := domain.missed(cursor.belief)) is not cursor.belief:
            cursor.aside(None, wiser, domain.dump(wiser))
        if reached and state["last"] is None:
            state["needs_done"] = True
        elif reached and not state["needs_done"]:
            return {"to": "finish"}
        elif is_done and not reached:
            state["last"] = "code"
            return {"to": "repair", "why": f"the workers say done, and `{root['check']}` is false"}
    if setbacks.review_is_due(cursor, closing=is_done):
        return {"to": "review"}
    if is_done:
        return {"to": "finish"}
    if cursor.trail and next(reversed(cursor.trail.values())) >= MOST_REPEATS:
        cursor.trail = {}
        return {"to": "repair", "why": f"the same call gave the same result {MOST_REPEATS} times"}
    if cursor.step >= root["end"]:
        root["end"] += domain.step_budget
        return halted(f"{cursor.step} steps did not finish the job. Resume to allow more.", WORK)
    return None


def _reached(cursor: Cursor) -> bool:
    goal, domain = cursor.goals[0]["check"], cursor.run.acting
    if goal is None:
        return True
    if cursor.outside["last"] == "read" and not domain._reads(goal):
        return False  # nothing has changed, and the check may be a whole test suite
    found = domain.inspect(goal, cursor.belief)
    cursor.outside["seen"] = list(found.seen) if found.problem else []
    return found.problem is None


def _case(cursor: Cursor, purpose: Purpose, belief: str, seen: list[str]) -> Case:
    """A goal that reads variables is not shown, since assigning to them would meet it."""
    domain, goal = cursor.run.domain, cursor.goals[0]["check"]
    lines = [domain.brief(domain.load(belief))]
    if goal and (names := domain._reads(goal)):
        lines.append(f"The job is checked by its variables {', '.join(sorted(names))}.")
    elif goal:
        lines.append(f"Goal: {goal}")
    lines += [f"The goal's check saw: {line}" for line in seen]
    lines.append("Give the next call, or done(ANSWER) once the whole task has been done.")
    situation = "\n".join(filter(None, lines))
    margin = open_margin(cursor.run.settings, cursor.rate)
    return cursor.case(purpose, belief, situation, margin, step_list.task_line(cursor))


def move(cursor: Cursor, reach: int) -> NextStep:
    if cursor.outside["mending"]:
        return setbacks.mending_move(cursor, "")
    case = setbacks.with_setbacks(
        cursor, _case(cursor, "step", cursor.text, cursor.outside["seen"])
    )
    is_debate = cursor.run.settings.strategy == "debate" or cursor.goals[0]["tier"] == "debate"
    return NextStep(
        case, "debate" if is_debate else "vote", 1, given(cursor, cursor.step), frozenset()
    )


def given(cursor: Cursor, index: int) -> str:
    said = [cursor.run.header["task"], cursor.goals[0]["check"] or "", *cursor.memory["facts"]]
    return "\n".join([*said, *cursor.outside["seen"]])


def step_text(cursor: Cursor, index: int) -> str:
    return "Go on with the task"


def dispute_case(cursor: Cursor, index: int, belief: str, record: StepRecord) -> Case:
    case = _case(cursor, "dispute", belief, [])
    case["id"], case["step"] = f"{case['id']} {index}", index
    return setbacks.disputed(case, record, votes=True)


def repair(cursor: Cursor, why: str) -> Agenda:
    """Go on by debate, then undo all that can be undone and start again, and then give up."""
    root, state = cursor.goals[0], cursor.outside
    if setbacks.start_mending(cursor):
        return WORK
    # Whoever saw a check could assign to its variables whatever it expects.
    told = re.sub("`.*`", "a check", why, flags=re.DOTALL)
    root["tier"], root["notes"] = "debate", [f"This has gone wrong once: {told[:600]}"]
    if state["checked"] and setbacks.first_time(cursor, "debate"):
        return WORK
    if state["barrier"] < cursor.step and setbacks.first_time(cursor, "back"):
        return setbacks.go_back(cursor, state["barrier"])(WORK)
    return unchanged(cursor, f"The job was not finished: {why}.")


def unchanged(cursor: Cursor, why: str) -> Agenda:
    if not cursor.outside["barrier"]:
        return {"to": "finish", "why": why}
    why = f"{why} Repair cannot go further back: {setbacks.barrier(cursor)}."
    return {"to": "pause", "why": why, "question": "What should be done next?"}
