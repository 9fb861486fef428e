"""Asks the user about the calls of a turn that need approval, in one interrupt."""

from collections.abc import Sequence
from typing import Any, NotRequired

from typing_extensions import TypedDict

from ...engine.runtime.replies import ask
from ...state.goals import WORK, asking, pending
from ...state.user_request import (
    NOT_UNDERSTOOD,
    UserRequest,
    decisions_on,
    for_review,
    rejection,
    reply_to,
)

_FELLOW = "it was made together with a call that the user rejected."


class Judged(TypedDict):
    """The judgement on one call, which the agent's private state holds until the call is run."""

    asked: str  # the name and arguments that were judged
    refusal: str | None
    approval: UserRequest | None  # what the user must be asked first
    reply: NotRequired[dict[str, Any]]  # the user's
    made_up: NotRequired[list[str]]  # the ids for which the call is refused
    unseen: NotRequired[str]  # why the user is asked, if it is for what the judges did not see


def replies_on(requests: Sequence[UserRequest], note: str = "") -> list[dict[str, Any]]:
    """Interrupt until the user decides on all the calls, or gives a short reply to the first."""
    first = requests[0]
    why = f"{first.get('trouble') or note} `{first['call'][:600]}` needs approval.".strip()
    asked = pending(asking(why, first, WORK)) | for_review(requests)
    while True:
        if replies := decisions_on(requests, given := ask(asked)):
            return replies
        if not (isinstance(given, dict) and "decisions" in given) and (
            own := reply_to(first, given)
        ):
            return [own]
        asked = asked | for_review([{**first, "trouble": NOT_UNDERSTOOD}, *requests[1:]])


def with_approvals(judged: dict[str, Judged]) -> dict[str, Judged]:
    """Ask before any call of the turn runs, since a rejection refuses the others too.

    Only a call that the user has approved in the same reply runs beside a rejected one.
    """
    waiting = {
        n: request for n, j in judged.items() if (request := j["approval"]) and not j["refusal"]
    }
    replies: dict[str, dict[str, Any]] = {}
    while names := [name for name in waiting if name not in replies]:
        said = replies_on([waiting[name] for name in names], judged[names[0]].get("unseen", ""))
        latest = dict(zip(names, said, strict=False))
        if any("reject" in reply for reply in said):
            return {name: _after_rejection(own, latest.get(name)) for name, own in judged.items()}
        replies |= latest
    return {n: {**j, "reply": replies[n]} if n in replies else j for n, j in judged.items()}


def _after_rejection(judged: Judged, reply: dict[str, Any] | None) -> Judged:
    if reply is None:
        return {**judged, "refusal": _FELLOW}
    return (
        {**judged, "refusal": f"{rejection(reply)}."}
        if "reject" in reply
        else {**judged, "reply": reply}
    )
