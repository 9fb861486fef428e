"""The course for a list of steps that act on the world."""

from collections.abc import Iterator

from ..domains.acting import Inspection
from ..journal.ledger import Ledger
from ..journal.records import StepRecord
from ..state.case import Case
from ..state.goals import WORK, Agenda, halted
from ..state.tiers import RANGE
from . import effects, outside, step_list
from .course import Move
from .outside import mark_reviewed, undecided, unreviewed
from .position import Position
from .step_list import step_text

__all__ = ["mark_reviewed", "step_text", "undecided", "unreviewed"]


def attend(at: Position) -> Agenda | None:
    state = at.outside
    effects.keep_up(at, Ledger(at.run.journal))
    if at.memory["disputes"]:
        return step_list.next_dispute(at, dispute_case)
    if not state["checked"]:
        for name, found in _checks(at):
            if found.problem:
                return outside.failure(at, found, name)
        state["checked"], state["mending"], state["setbacks"], state["seen"] = True, 0, [], []
    closing = at.step == at.goals[0]["end"]
    if outside.review_is_due(at, closing=closing):
        return {"to": "review"}
    return {"to": "finish"} if closing else None


def _checks(at: Position) -> Iterator[tuple[str, Inspection]]:
    """The user's checks that are due, each run only if those before it held."""
    domain, root = at.run.acting, at.goals[0]
    if at.step == 0:
        return
    yield f"after step {at.step}, ", domain.inspect_invariants(at.belief)
    if check := step_list.listed(at, at.step - 1).check:
        yield f"the check of step {at.step}, `{check}`, ", domain.inspect(check, at.belief)
        if at.step < root["end"]:
            at.outside["passed"] = at.step
    if root["check"] and at.step == root["end"]:
        yield f"the goal, `{root['check']}`, ", domain.inspect(root["check"], at.belief)


def move(at: Position, reach: int) -> Move:
    if at.outside["mending"]:
        return outside.mending_move(at, f"The last step was: {step_text(at, at.step - 1)}")
    listed = step_list.move(at, 1)
    listed.case, listed.given = outside.with_setbacks(at, listed.case), given(at, at.step)
    return listed


def given(at: Position, index: int) -> str:
    """A step may rely on a name that one of the steps before it gave."""
    earlier = (step_text(at, step) for step in range(max(0, index - RANGE), index))
    return "\n".join([*earlier, step_list.given(at, index)])


def dispute_case(at: Position, index: int, belief: str, record: StepRecord) -> Case:
    case = step_list.step_case(at, "dispute", index, belief)
    case["barred"] = {"done": "carry out the step instead"}
    return outside.disputed(case, record, votes=at.memory["recheck"] is None)


def repair(at: Position, why: str) -> Agenda:
    """Go forward if that may help. Then decide each step again that can still be taken back."""
    if outside.start_mending(at):
        return WORK
    first = max(at.goals[0].get("settled", 0), at.outside["barrier"])
    at.memory["recheck"] = {"why": why, "step": first, "tier": "debate"}
    return {"to": "repair"}


def unchanged(at: Position, why: str) -> Agenda:
    """No step came out differently. The world may have been at fault, so they are redone once."""
    state = at.outside
    first = max(state["barrier"], state["passed"])
    is_check = not state["checked"]
    if is_check and first < at.step and outside.first_time(at, "redo"):
        return outside.go_back(at, first)(WORK)
    if is_check and state["barrier"]:
        advice = "Put it right and resume, and the check will run again."
        at.outside["tried"] = [t for t in state["tried"] if not t.startswith("forward")]
        return halted(f"{why} Repair cannot go further back: {outside.barrier(at)}. {advice}", WORK)
    return {"to": "finish", "why": why}
