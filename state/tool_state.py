"""What the solver carries for a job that acts on the world, and what it asks of its user."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from .debate import EFFECTS, Kind
from .values import dump, normalise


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


class UserRequest(TypedDict):
    """A pause that only a certain reply can end."""

    kind: Literal["approval", "outcome"]
    ticket: str  # ties the reply to one attempt at one call
    action: str
    call: str
    prediction: NotRequired[str]
    objections: NotRequired[list[str]]
    erred: NotRequired[bool]  # the call reported an error, so it may be the wrong one to retry


def replies_to(request: UserRequest) -> list[str]:
    if request["kind"] == "approval":
        return ["approve", "reject", "action"]
    return ["happened", "retry", *["reject"] * request.get("erred", False)]


def reply_to(request: UserRequest, given: Any) -> dict[str, Any]:
    """The user's reply, or nothing if it is not plainly one. A bare True approves nothing."""
    if isinstance(given, str) and (word := given.strip().lower()) in ("approve", "reject", "retry"):
        given = {word: True}
    if not isinstance(given, dict):
        return {}
    said = {name: given[name] for name in replies_to(request) if name in given}
    if said == {"approve": False}:
        said = {"reject": True}
    said = {k: v for k, v in said.items() if v is True or k not in ("approve", "retry")}
    said = {k: v for k, v in said.items() if k == "happened" or v not in (None, False)}
    try:
        said = {k: dump(normalise(v)) if k == "happened" else v for k, v in said.items()}
    except ValueError:
        return {}
    said = {k: v if isinstance(v, bool | str) else str(v) for k, v in said.items()}
    return {**said, "ticket": request["ticket"]} if len(said) == 1 else {}


def rejection(reply: Mapping[str, Any]) -> str:
    why = reply["reject"]
    return "the user rejected it" + (f": {why}" if why and isinstance(why, str) else "")
