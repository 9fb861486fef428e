"""What the solver's checkpoints hold for a job with tools, beside the belief."""

from typing import TYPE_CHECKING, Any, NotRequired, cast

from typing_extensions import TypedDict

from ...engine.runtime.working_state import WorkingState
from ...state.debate import EFFECTS, Kind
from ...state.goals import NextNode, RunMemory

if TYPE_CHECKING:
    from .domain import Tools


class Setback(TypedDict):
    """An action of the present step that did not complete it."""

    action: str
    why: str
    kind: Kind
    tool: str
    barred: NotRequired[str]  # the key of an action that may not be proposed again
    challenged: NotRequired[bool]  # it was not tried, so the step still needs its like
    excused: NotRequired[bool]  # the user has since said how to go on


class Backing(TypedDict):
    """What an action rests on."""

    agreed: bool
    share: float  # of the votes
    votes: dict[str, int]


class ToolState(TypedDict):
    acted: int  # the ledger's entries that this state knows of
    undos: int  # likewise, its undos
    barrier: int  # no step before this count can be taken back
    reviewed: int
    passed: int  # the step count at which a step's check last held
    checked: bool  # the user's checks have held since the last action
    last: Kind | None
    seen: list[str]  # what the tools of the last failed check returned
    setbacks: list[Setback]
    failing: dict[str, int]  # errors in a row, by tool
    mending: int  # calls that forward repair may still make
    tried: list[str]  # the repairs that have been used, each with its place
    unsure: bool  # a doubtful result went into the present row
    weakest: NotRequired[Backing]  # of the present row's actions so far
    needs_done: bool  # the goal held from the start, so it cannot tell when the work is finished


def untouched() -> ToolState:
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
        unsure=False,
        needs_done=False,
    )


def resumed(outside: ToolState, *, answered: bool) -> ToolState:
    """Every tool and repair gets another chance, but a call that the step owes is still owed."""
    calls = [setback for setback in outside["setbacks"] if setback["tool"]]
    owed = [setback for setback in calls if setback["kind"] in EFFECTS] or calls
    kept = [
        Setback(
            action=s["action"],
            why=s["why"],
            kind=s["kind"],
            tool=s["tool"],
            excused=answered or s.get("excused", False),
        )
        for s in owed[:1]
    ]
    return {**outside, "setbacks": kept, "failing": {}, "tried": []}


class PendingAction(TypedDict):
    """A decided action, on its way to the executor."""

    record: str | dict[str, Any]
    key: str
    kind: Kind
    tool: str
    prediction: str
    given: str  # all that the user has said
    instead_of: NotRequired[dict[str, Any]]  # the deed that the user replaced with this one
    trouble: NotRequired[str]  # what went wrong with the user's replacement


class ToolMemory(RunMemory):
    outside: ToolState


class ActNode(NextNode):
    """The work of the `act` node."""

    deed: PendingAction


def acting_on(pending_action: PendingAction) -> ActNode:
    return {"to": "act", "deed": pending_action}


def state_of(working: WorkingState) -> ToolState:
    """The node's own copy of the tool state, which may be changed in place."""
    return cast(ToolMemory, working.memory)["outside"]


def tools_of(working: WorkingState) -> "Tools":
    return cast("Tools", working.run.domain)
