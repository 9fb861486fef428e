"""What the solver's checkpoints hold for a job with tools, beside the belief."""

from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from ...engine.runtime.working_state import WorkingState
from ...state.goals import NextNode, RunMemory

# What an action does: it runs code, is a built-in, or calls a tool with this effect.
Kind = Literal["code", "look", "wait", "done", "read", "idempotent", "reversible", "irreversible"]
# The kinds of action that change the world.
EFFECTS = ("idempotent", "reversible", "irreversible")


class SetbackMarks(TypedDict, total=False):
    about: str  # identifies the challenge or the doubt that the workers were told of
    barred: str  # the stamp of a call that may not be proposed again
    challenged: bool  # the call was not made, so the step still needs one like it
    excused: bool  # the user has since said how to go on


class Setback(SetbackMarks):
    """An action that was decided for the present step, and did not complete it."""

    action: str
    why: str
    kind: Kind
    tool: str


class ToolState(TypedDict):
    """How far a job with tools has come with its effects, checks, reviews and repairs."""

    acted: int  # the ledger's entries that this state knows of
    undos: int  # likewise, the ledger's undos
    barrier: int  # no step before this count can be taken back
    reviewed: int  # the steps that advocates have reviewed
    passed: int  # the step count at which a step's check last held
    checked: bool  # the user's checks have held since the last action
    last: Kind | None  # the kind of the last action
    seen: list[str]  # what the tools of the last failed check returned
    setbacks: list[Setback]
    failing: dict[str, int]  # errors in a row, by tool
    misread: NotRequired[str]  # the tool of the last call, if its result was taken for an error
    mending: int  # calls that forward repair may still make
    tried: list[str]  # the repairs that have been used, each with its step
    needs_done: bool  # the goal held from the start, so it cannot tell when the work is finished


class ToolMemory(RunMemory):
    outside: ToolState


class PendingAction(TypedDict):
    """A decided action that has yet to be carried out."""

    record: str | dict[str, Any]  # its `StepRecord`, as a row
    key: str
    kind: Kind
    tool: str
    prediction: str
    given: str  # all that the user has said
    instead_of: NotRequired["PendingAction"]  # the action that the user replaced with this one
    trouble: NotRequired[str]  # what went wrong with the user's replacement


class ActNode(NextNode):
    """The work of the `act` node."""

    deed: PendingAction


def acting_on(pending: PendingAction) -> ActNode:
    return {"to": "act", "deed": pending}


def new_tool_state() -> ToolState:
    return ToolState(
        acted=0,
        undos=0,
        barrier=0,
        reviewed=0,
        passed=0,
        checked=False,
        last=None,
        seen=[],
        setbacks=[],
        failing={},
        mending=0,
        tried=[],
        needs_done=False,
    )


def state_of(working: WorkingState) -> ToolState:
    """The node's own copy of the tool state, which may be changed in place."""
    return cast(ToolMemory, working.memory)["outside"]


def is_prescribed(working: WorkingState) -> bool:
    """Whether the action at hand is to carry out a step that the user wrote."""
    return "steps" in working.goals[0] and not state_of(working)["mending"]


def set_belief(working: WorkingState, belief: object) -> None:
    """Change the belief with no action behind the change."""
    working.aside(None, belief, working.run.domain.dump(belief))
