"""Setbacks: the actions that failed or were refused in the present step, and what they rule out.

After a setback the step is decided again, and the workers are told the reason.
"""

from typing import Unpack

from ...engine.roles.worker import refusal
from ...engine.runtime.working_state import WorkingState
from ...state.decision_input import DecisionInput
from ...state.goals import WORK, NextNode
from ...storage.records import StepRecord
from .belief import Scratchpad
from .evaluator import ToolDecisionInput
from .state import (
    EFFECTS,
    PendingAction,
    Setback,
    SetbackMarks,
    ToolState,
    acting_on,
    is_prescribed,
    set_belief,
    state_of,
)
from .toolbox.call import clipped

# Errors in a row after which a tool is left out, and tries at one step after which the run pauses.
MOST_ERRORS = 4
MOST_SETBACKS = 10


def setback_of(pending: PendingAction, why: str) -> Setback:
    action = StepRecord.from_row(pending["record"]).action
    return {"action": action, "why": why, "kind": pending["kind"], "tool": pending["tool"]}


def set_back(
    working: WorkingState,
    pending: PendingAction,
    why: str,
    *,
    fault: bool = False,
    **marks: Unpack[SetbackMarks],
) -> NextNode:
    """Record a setback, and have the step decided again. A `fault` counts against the tool."""
    state, setback = state_of(working), setback_of(pending, clipped(why))
    action = setback["action"]
    set_belief(working, Scratchpad(working.run.journal).with_setback(working.belief, action, why))
    working.log("setback", action=action, why=setback["why"])
    working.run.emit("setback", action=action, reason=setback["why"])
    if "instead_of" in pending:
        trouble = f"Your action failed: {setback['why']}."
        return acting_on({**pending["instead_of"], "trouble": trouble})
    if fault:
        errors = state["failing"].get(pending["tool"], 0) + 1
        state["failing"] = {**state["failing"], pending["tool"]: errors}
    working.memory["epoch"] += 1
    state["setbacks"] = [*state["setbacks"], {**setback, **marks}]
    return next_try(working)


def next_try(working: WorkingState) -> NextNode:
    is_stuck = len(state_of(working)["setbacks"]) >= MOST_SETBACKS
    return stuck(working, f"{MOST_SETBACKS} tries did not complete it") if is_stuck else WORK


def left_out(working: WorkingState) -> dict[str, str]:
    """The tools that keep failing in this step, each with its last error.

    The workers are told so. If they choose such a tool all the same, the step stops. A veto would
    instead have the vote and the debate draw all their samples in search of another action.
    """
    state = state_of(working)
    failing = state["failing"]
    return {
        s["tool"]: s["why"] for s in state["setbacks"] if failing.get(s["tool"], 0) >= MOST_ERRORS
    }


def stuck(working: WorkingState, why: str) -> NextNode:
    """Pause, and ask the user how to go on with a step that cannot be done."""
    state, step = state_of(working), f"Step {working.step + 1}"
    if is_prescribed(working):
        step += f" ({working.listed(working.step).do[:200]})"
    calls = [setback for setback in state["setbacks"] if setback["tool"]]
    untold = [setback for setback in calls if setback["why"] not in why]
    last = f" Last: `{untold[-1]['action'][:200]}`: {untold[-1]['why']}." if untold else ""
    if calls and calls[-1]["tool"] == state.get("misread"):
        last += " If that is no error, give the tool the policy strict: false."
    question = "What should be done next?"
    return {"to": "pause", "why": f"{step} could not be done: {why}.{last}", "question": question}


def resumed(state: ToolState, *, answered: bool) -> ToolState:
    """After that pause, every tool and repair gets another chance. An owed call is still owed."""
    calls = [setback for setback in state["setbacks"] if setback["tool"]]
    effects = [setback for setback in calls if setback["kind"] in EFFECTS]
    kept = [setback.copy() for setback in (effects or calls)[:1]]
    for setback in kept:
        setback.pop("barred", None)
        setback.pop("challenged", None)
        setback["excused"] = answered or setback.get("excused", False)
    return {**state, "setbacks": kept, "failing": {}, "tried": []}


def owed(working: WorkingState) -> list[Setback]:
    """The setbacks that the step must still make up for."""
    return [setback for setback in state_of(working)["setbacks"] if not setback.get("excused")]


def falls_short(working: WorkingState, pending: PendingAction, action: str) -> bool:
    """Whether an action can only be on the way to a call that a listed step still owes."""
    if not is_prescribed(working):
        return False
    if any(setback["kind"] in EFFECTS for setback in owed(working)):
        return pending["kind"] not in EFFECTS
    # A look-up that the workers give twice is their answer.
    challenged = [setback["tool"] for setback in owed(working) if setback.get("challenged")]
    is_new = all(setback["action"] != action for setback in owed(working))
    return bool(challenged) and pending["tool"] not in challenged and is_new


def was_told(working: WorkingState, about: str, why: str) -> bool:
    """Whether the workers have been told of a challenge or a doubt in this step."""
    # A setback that an older version stored has no `about`, and is known by its reason.
    told = {setback.get("about", setback["why"]) for setback in state_of(working)["setbacks"]}
    return about in told or clipped(why) in told


def clear(working: WorkingState) -> None:
    """Forget the setbacks of a finished step. A tool that was left out gets one more chance."""
    state = state_of(working)
    state["failing"] = {tool: min(n, MOST_ERRORS - 1) for tool, n in state["failing"].items()}
    state["setbacks"], state["checked"] = [], False


def with_done_barred(case: DecisionInput, *, barred: bool = True) -> ToolDecisionInput:
    """The decision with nothing vetoed but `done`, which would skip a step of the user's."""
    kinds = {"done": "carry out the step instead"} if barred else {}
    return {**case, "barred": kinds, "barred_calls": {}}


def with_setbacks(working: WorkingState, plain: DecisionInput) -> ToolDecisionInput:
    """The decision with what went wrong so far, and what may therefore not be proposed."""
    state, case = state_of(working), with_done_barred(plain, barred=is_prescribed(working))
    setbacks = state["setbacks"]
    case["barred_calls"] = {s["barred"]: s["why"] for s in setbacks if "barred" in s}
    # Code alone could pass a step off as done, or make a variable fit a check.
    if state["mending"] or (is_prescribed(working) and any(s["tool"] for s in owed(working))):
        case["barred"]["code"] = "this takes a call of a tool"
    case["notes"] = [
        *working.goals[0]["notes"],
        # These repeat the end of the history, which has each action and each reason whole.
        *dict.fromkeys(refusal(clipped(s["action"]), s["why"]) for s in setbacks),
        *(f"{tool} keeps failing, and is left out." for tool in left_out(working)),
    ]
    return case
