"""The course for a job that acts on the world and has no list: the workers choose each call."""

import re

from ..journal.ledger import Ledger
from ..journal.records import StepRecord
from ..state.case import Case, Purpose
from ..state.goals import WORK, Agenda, halted
from ..state.tiers import open_margin
from . import effects, outside, step_list
from .course import Move
from .outside import mark_reviewed, undecided, unreviewed
from .position import Position

__all__ = ["mark_reviewed", "undecided", "unreviewed"]

# The same call with the same result, with nothing new done in between.
MOST_REPEATS = 3


def attend(at: Position) -> Agenda | None:
    state, domain, root = at.outside, at.run.acting, at.goals[0]
    effects.keep_up(at, Ledger(at.run.journal))
    if at.memory["disputes"]:
        return step_list.next_dispute(at, dispute_case)
    is_done = state["last"] == "done"
    if not state["checked"]:
        if at.step and (found := domain.inspect_invariants(at.belief)).problem:
            return outside.failure(at, found, f"after step {at.step}, ")
        reached = _reached(at)
        state["checked"], state["mending"] = True, 0
        if not reached and (wiser := domain.missed(at.belief)) is not at.belief:
            at.aside(None, wiser, domain.dump(wiser))
        if reached and state["last"] is None:
            state["needs_done"] = True
        elif reached and not state["needs_done"]:
            return {"to": "finish"}
        elif is_done and not reached:
            state["last"] = "code"
            return {"to": "repair", "why": f"the workers say done, and `{root['check']}` is false"}
    if outside.review_is_due(at, closing=is_done):
        return {"to": "review"}
    if is_done:
        return {"to": "finish"}
    if at.trail and next(reversed(at.trail.values())) >= MOST_REPEATS:
        at.trail = {}
        return {"to": "repair", "why": f"the same call gave the same result {MOST_REPEATS} times"}
    if at.step >= root["end"]:
        root["end"] += domain.step_budget
        return halted(f"{at.step} steps did not finish the job. Resume to allow more.", WORK)
    return None


def _reached(at: Position) -> bool:
    goal, domain = at.goals[0]["check"], at.run.acting
    if goal is None:
        return True
    if at.outside["last"] == "read" and not domain._reads(goal):
        return False  # nothing has changed, and the check may be a whole test suite
    found = domain.inspect(goal, at.belief)
    at.outside["seen"] = list(found.seen) if found.problem else []
    return found.problem is None


def _case(at: Position, purpose: Purpose, belief: str, seen: list[str]) -> Case:
    """A goal that reads variables is not shown, since assigning to them would meet it."""
    domain, goal = at.run.domain, at.goals[0]["check"]
    lines = [domain.brief(domain.load(belief))]
    if goal and (names := domain._reads(goal)):
        lines.append(f"The job is checked by its variables {', '.join(sorted(names))}.")
    elif goal:
        lines.append(f"Goal: {goal}")
    lines += [f"The goal's check saw: {line}" for line in seen]
    lines.append("Give the next call, or done(ANSWER) once the whole task has been done.")
    situation = "\n".join(filter(None, lines))
    margin = open_margin(at.run.settings, at.rate)
    return at.case(purpose, belief, situation, margin, step_list.task_line(at))


def move(at: Position, reach: int) -> Move:
    if at.outside["mending"]:
        return outside.mending_move(at, "")
    case = outside.with_setbacks(at, _case(at, "step", at.text, at.outside["seen"]))
    is_debate = at.run.settings.strategy == "debate" or at.goals[0]["tier"] == "debate"
    return Move(case, "debate" if is_debate else "vote", 1, given(at, at.step), frozenset())


def given(at: Position, index: int) -> str:
    said = [at.run.header["task"], at.goals[0]["check"] or "", *at.memory["facts"]]
    return "\n".join([*said, *at.outside["seen"]])


def step_text(at: Position, index: int) -> str:
    return "Go on with the task"


def dispute_case(at: Position, index: int, belief: str, record: StepRecord) -> Case:
    case = _case(at, "dispute", belief, [])
    case["id"], case["step"] = f"{case['id']} {index}", index
    return outside.disputed(case, record, votes=True)


def repair(at: Position, why: str) -> Agenda:
    """Go on by debate, then undo all that can be undone and start again, and then give up."""
    root, state = at.goals[0], at.outside
    if outside.start_mending(at):
        return WORK
    # Whoever saw a check could assign to its variables whatever it expects.
    told = re.sub("`.*`", "a check", why, flags=re.DOTALL)
    root["tier"], root["notes"] = "debate", [f"This has gone wrong once: {told[:600]}"]
    if state["checked"] and outside.first_time(at, "debate"):
        return WORK
    if state["barrier"] < at.step and outside.first_time(at, "back"):
        return outside.go_back(at, state["barrier"])(WORK)
    return unchanged(at, f"The job was not finished: {why}.")


def unchanged(at: Position, why: str) -> Agenda:
    if not at.outside["barrier"]:
        return {"to": "finish", "why": why}
    why = f"{why} Repair cannot go further back: {outside.barrier(at)}."
    return {"to": "pause", "why": why, "question": "What should be done next?"}
