"""The goal stack, and the rest of what the solver carries from one superstep to the next."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from .debate import Objection
from .decision_input import DecisionInput
from .escalation import DeciderName, ErrorRate
from .rules import Rule
from .user_request import UserRequest, for_review, replies_to


class Snapshot(TypedDict):
    """A point that repair can go back to."""

    belief: str
    step: int
    head: str | None


class StepList(TypedDict):
    """Where the journal keeps a list of steps."""

    key: str
    count: int
    planned: bool  # written by the planner, and so open to doubt


class Goal(TypedDict):
    """Something to have done by the step count `end`. The task is the root goal."""

    check: str | None
    start: Snapshot
    end: int
    tier: DeciderName  # the cheapest decider that its steps may use
    notes: list[str]

    kind: NotRequired[str]  # the workflow that has taken over, as `Domain._workflow` names it

    # A list of steps, and a range of one.
    steps: NotRequired[StepList]
    caveats: NotRequired[list[str]]  # what the plan assumes
    settled: NotRequired[int]  # repair does not look before this step
    reviewed: NotRequired[int]

    made: NotRequired[list[str]]  # the stamps of calls that a paused run made for this same task


class Dispute(TypedDict):
    step: int
    objections: list[Objection]


class Recheck(TypedDict):
    """Repair's progress through a list: light steps by vote first, then every step by debate."""

    why: str | None  # None if nothing failed, and only the light steps are in doubt
    step: int
    tier: DeciderName


class RunMemory(TypedDict):
    """What a rollback by repair does not undo."""

    errors: float
    trials: float
    reach: int  # actions to ask for in one call
    carried: list[Sequence[str]]  # the actions that samples have given for the coming steps
    light: int  # light steps since the last check
    epoch: int  # raised by every retry, so that it draws new samples
    repairs: int
    facts: list[str]
    trail: dict[str, int]  # the latest states of this goal, as digests, and when each was reached
    surprised: bool
    disputes: list[Dispute]
    recheck: Recheck | None
    log: str | None  # the head of the journal's chain of debates and repairs
    answers: dict[str, str]  # the user's latest answer to each question of a pause
    earned: NotRequired[dict[str, list[int]]]  # by role: the times that it was heard, and helped
    critics: NotRequired[list[list[int]]]  # each advocate's `CriticRecord`
    rules: NotRequired[list[Rule]]


class NextNode(TypedDict):
    """The node that comes next, and what it is to do."""

    to: Literal[
        "work", "worker", "deliberate", "review", "repair", "act", "undo", "pause", "finish"
    ]
    why: NotRequired[str]
    case: NotRequired[DecisionInput]
    remedy: NotRequired[dict[str, int | None]]  # a setting to raise, or the model to change
    question: NotRequired[str]  # what a pause asks the user
    request: NotRequired[UserRequest]
    reply: NotRequired[dict[str, Any]]  # the user's, to a request
    keep: NotRequired[int]  # the ledger's entries that are not to be undone
    then: NotRequired[dict[str, Any]]  # the next node afterwards; without it, the step is retried


WORK: NextNode = {"to": "work"}


def new_goal(check: str | None, start: Snapshot, end: int) -> Goal:
    return {"check": check, "start": start, "end": end, "tier": "light", "notes": []}


def new_memory(actions_per_call: int) -> RunMemory:
    """The memory with which a run begins."""
    prior = ErrorRate()
    return {
        "errors": prior.errors,
        "trials": prior.trials,
        "reach": min(2, actions_per_call),
        "carried": [],
        "light": 0,
        "epoch": 0,
        "repairs": 0,
        "facts": [],
        "answers": {},
        "trail": {},
        "surprised": False,
        "disputes": [],
        "recheck": None,
        "log": None,
    }


def size(goal: Goal) -> int:
    return goal["end"] - goal["start"]["step"]


def pausing(why: object, then: NextNode) -> NextNode:
    """Pause, and afterwards go on exactly where the work stopped."""
    return {"to": "pause", "why": str(why), "then": dict(then)}


def asking(why: str, request: UserRequest, then: NextNode) -> NextNode:
    return {**pausing(why, then), "request": request}


def pending(next_node: NextNode) -> dict[str, Any]:
    """What a pause tells the user, as the value of its interrupt."""
    told: dict[str, Any] = {"reason": next_node.get("why"), "question": next_node.get("question")}
    if request := next_node.get("request"):
        hidden = ("ticket", "erred", "tool", "arguments", "trouble")
        told |= {name: value for name, value in request.items() if name not in hidden}
        told |= {"replies": replies_to(request), **for_review([request])}
    return told


def going_back(keep: int, then: NextNode) -> NextNode:
    """Undo all but the first `keep` entries of the ledger."""
    return {"to": "undo", "keep": keep, "then": dict(then)}
