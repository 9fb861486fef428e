"""Setbacks: the actions of the present step that did not complete it, and what they rule out."""

from ...engine.roles.worker import refusal
from ...engine.runtime.working_state import WorkingState
from ...state.debate import EFFECTS
from ...state.decision_input import DecisionInput
from ...state.goals import WORK, NextNode
from ...storage.ledger import Ledger
from ...storage.records import StepRecord
from .acting import clipped
from .state import PendingAction, Setback, acting_on, state_of, tools_of

# Errors in a row after which a tool is left out, and tries at one step after which the run pauses.
MOST_ERRORS = 4
MOST_SETBACKS = 10


def is_prescribed(working: WorkingState) -> bool:
    """Whether the action at hand is to carry out a step that the user wrote."""
    return "steps" in working.goals[0] and not state_of(working)["mending"]


def set_back(
    working: WorkingState,
    pending_action: PendingAction,
    why: str,
    *,
    fault: bool = False,
    bar: bool = False,
    challenged: bool = False,
) -> NextNode:
    """Have the step decided again, with the reason. A `fault` counts against the tool."""
    state, action = state_of(working), StepRecord.from_row(pending_action["record"]).action
    belief, why = tools_of(working).set_back(working.belief, action, why), clipped(why)
    working.aside(None, belief, working.run.domain.dump(belief))
    working.log("setback", action=action, why=why)
    working.run.emit("setback", action=action, reason=why)
    if "instead_of" in pending_action:
        original: PendingAction = pending_action["instead_of"]  # pyright: ignore[reportAssignmentType]
        return acting_on({**original, "trouble": f"Your action failed: {why}."})
    if fault:
        state["failing"] = {
            **state["failing"],
            pending_action["tool"]: state["failing"].get(pending_action["tool"], 0) + 1,
        }
    working.memory["epoch"] += 1
    note(working, pending_action, why, bar=bar, challenged=challenged)
    return next_try(working)


def note(
    working: WorkingState,
    pending_action: PendingAction,
    why: str,
    *,
    bar: bool = False,
    challenged: bool = False,
) -> None:
    action = StepRecord.from_row(pending_action["record"]).action
    setback: Setback = {
        "action": action,
        "why": why,
        "kind": pending_action["kind"],
        "tool": pending_action["tool"],
    }
    if challenged:
        setback["challenged"] = True
    if bar:
        setback["barred"] = pending_action["key"].partition(" ")[0]
    state_of(working)["setbacks"] = [*state_of(working)["setbacks"], setback]


def next_try(working: WorkingState) -> NextNode:
    is_stuck = len(state_of(working)["setbacks"]) >= MOST_SETBACKS
    return stuck(working, f"{MOST_SETBACKS} tries did not complete it") if is_stuck else WORK


def stuck(working: WorkingState, why: str) -> NextNode:
    """Pause. Resuming gives every tool another chance."""
    step = f"Step {working.step + 1}"
    if is_prescribed(working):
        step += f" ({working.listed(working.step).do[:200]})"
    faults = [s for s in state_of(working)["setbacks"] if s["tool"] and s["why"] not in why]
    last = f" Last: `{faults[-1]['action'][:200]}`: {faults[-1]['why']}." if faults else ""
    if "it returned the error" in why + last:
        last += " If that is no error, give the tool the policy strict: false."
    question = "What should be done next?"
    return {"to": "pause", "why": f"{step} could not be done: {why}.{last}", "question": question}


def owed(working: WorkingState) -> list[Setback]:
    return [setback for setback in state_of(working)["setbacks"] if not setback.get("excused")]


def falls_short(working: WorkingState, pending_action: PendingAction, action: str) -> bool:
    """Whether an action can only be a step on the way to a call that a listed step still owes."""
    if not is_prescribed(working):
        return False
    if any(setback["kind"] in EFFECTS for setback in owed(working)):
        return pending_action["kind"] not in EFFECTS
    # A look-up that the workers give twice is their answer.
    challenged = [setback["tool"] for setback in owed(working) if setback.get("challenged")]
    is_new = all(setback["action"] != action for setback in owed(working))
    return bool(challenged) and pending_action["tool"] not in challenged and is_new


def was_told(working: WorkingState, why: str, pending_action: PendingAction | None = None) -> bool:
    tool, why = pending_action["tool"] if pending_action else None, clipped(why)
    return any(s["why"] == why and tool in (None, s["tool"]) for s in state_of(working)["setbacks"])


def moved_on(working: WorkingState) -> None:
    """A tool that was left out gets one more chance at the next step."""
    state = state_of(working)
    state["failing"] = {tool: min(n, MOST_ERRORS - 1) for tool, n in state["failing"].items()}
    state["setbacks"], state["checked"], state["unsure"] = [], False, False
    state.pop("weakest", None)


def count_repeat(working: WorkingState, stamp: str, changes: bool) -> None:
    """Count a call with its result. Once something new has been done, old counts mean nothing."""
    if changes and stamp not in working.trail:
        working.trail = {}
    working.trail[stamp] = working.trail.pop(stamp, 0) + 1


def always_barred(working: WorkingState) -> dict[str, str]:
    return {"done": "carry out the step instead"} if is_prescribed(working) else {}


def with_setbacks(working: WorkingState, case: DecisionInput) -> DecisionInput:
    """The case, with what went wrong so far and what may therefore not be proposed."""
    state, barred = state_of(working), always_barred(working)
    # These repeat the end of the history, which has each action and each reason whole.
    notes = [refusal(clipped(s["action"]), s["why"]) for s in state["setbacks"]]
    notes = list(dict.fromkeys(notes))
    for setback in state["setbacks"]:
        if "barred" in setback:
            barred[setback["barred"]] = setback["why"]
        if state["failing"].get(tool := setback["tool"], 0) >= MOST_ERRORS:
            barred[f"tool {tool}"] = f"{tool} keeps failing, and is left out ({setback['why']})"
    notes += [f"{key[5:]} keeps failing, and is left out." for key in barred if key[:5] == "tool "]
    # Code alone could pass a step off as done, or make a variable fit a check.
    if state["mending"] or (is_prescribed(working) and any(s["tool"] for s in owed(working))):
        barred["code"] = "this takes a call of a tool"
    return {**case, "notes": [*working.goals[0]["notes"], *notes], "barred": barred}


def barrier(working: WorkingState) -> str:
    effect = next(e for e in Ledger(working.run.journal).standing() if not e.undoable)
    return f"`{effect.shown}` cannot be undone"
