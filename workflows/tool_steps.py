"""The course for a list of steps that act on the world."""

from collections.abc import Iterator

from ..domains.acting import Inspection
from ..journal.ledger import Ledger
from ..journal.records import StepRecord
from ..loop import effects, setbacks
from ..loop.setbacks import mark_reviewed, undecided, unreviewed
from ..loop.workflow import NextStep
from ..runtime.cursor import Cursor
from ..state.case import Case
from ..state.goals import WORK, Agenda, halted
from ..state.tiers import RANGE
from . import step_list
from .step_list import step_text

__all__ = ["mark_reviewed", "step_text", "undecided", "unreviewed"]


def attend(cursor: Cursor) -> Agenda | None:
    state = cursor.outside
    effects.keep_up(cursor, Ledger(cursor.run.journal))
    if cursor.memory["disputes"]:
        return step_list.next_dispute(cursor, dispute_case)
    if not state["checked"]:
        for name, found in _checks(cursor):
            if found.problem:
                return setbacks.failure(cursor, found, name)
        state["checked"], state["mending"], state["setbacks"], state["seen"] = True, 0, [], []
    closing = cursor.step == cursor.goals[0]["end"]
    if setbacks.review_is_due(cursor, closing=closing):
        return {"to": "review"}
    return {"to": "finish"} if closing else None


def _checks(cursor: Cursor) -> Iterator[tuple[str, Inspection]]:
    """The user's checks that are due, each run only if those before it held."""
    domain, root = cursor.run.acting, cursor.goals[0]
    if cursor.step == 0:
        return
    yield f"after step {cursor.step}, ", domain.inspect_invariants(cursor.belief)
    if check := step_list.listed(cursor, cursor.step - 1).check:
        yield f"the check of step {cursor.step}, `{check}`, ", domain.inspect(check, cursor.belief)
        if cursor.step < root["end"]:
            cursor.outside["passed"] = cursor.step
    if root["check"] and cursor.step == root["end"]:
        yield f"the goal, `{root['check']}`, ", domain.inspect(root["check"], cursor.belief)


def move(cursor: Cursor, reach: int) -> NextStep:
    if cursor.outside["mending"]:
        return setbacks.mending_move(
            cursor, f"The last step was: {step_text(cursor, cursor.step - 1)}"
        )
    listed = step_list.move(cursor, 1)
    listed.case, listed.given = (
        setbacks.with_setbacks(cursor, listed.case),
        given(cursor, cursor.step),
    )
    return listed


def given(cursor: Cursor, index: int) -> str:
    """A step may rely on a name that one of the steps before it gave."""
    earlier = (step_text(cursor, step) for step in range(max(0, index - RANGE), index))
    return "\n".join([*earlier, step_list.given(cursor, index)])


def dispute_case(cursor: Cursor, index: int, belief: str, record: StepRecord) -> Case:
    case = step_list.step_case(cursor, "dispute", index, belief)
    case["barred"] = {"done": "carry out the step instead"}
    return setbacks.disputed(case, record, votes=cursor.memory["recheck"] is None)


def repair(cursor: Cursor, why: str) -> Agenda:
    """Go forward if that may help. Then decide each step again that can still be taken back."""
    if setbacks.start_mending(cursor):
        return WORK
    first = max(cursor.goals[0].get("settled", 0), cursor.outside["barrier"])
    cursor.memory["recheck"] = {"why": why, "step": first, "tier": "debate"}
    return {"to": "repair"}


def unchanged(cursor: Cursor, why: str) -> Agenda:
    """No step came out differently. The world may have been at fault, so they are redone once."""
    state = cursor.outside
    first = max(state["barrier"], state["passed"])
    is_check = not state["checked"]
    if is_check and first < cursor.step and setbacks.first_time(cursor, "redo"):
        return setbacks.go_back(cursor, first)(WORK)
    if is_check and state["barrier"]:
        advice = "Put it right and resume, and the check will run again."
        cursor.outside["tried"] = [t for t in state["tried"] if not t.startswith("forward")]
        return halted(
            f"{why} Repair cannot go further back: {setbacks.barrier(cursor)}. {advice}", WORK
        )
    return {"to": "finish", "why": why}
