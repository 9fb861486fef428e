"""A pause that asks the user to approve a call or to say how it ended, and the replies to it.

An approval has the format of LangChain's `HumanInTheLoopMiddleware`, which chat clients know. It
also takes the short replies that the command line sends, such as `{"approve": true}`.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from .text import storable
from .values import dump, normalise

NOT_UNDERSTOOD = (
    'The reply was not understood. Send {"decisions": [{"type": "approve"}]}, with one decision '
    "of the type approve, edit or reject for each request."
)


class UserRequest(TypedDict):
    """A pause that only a certain reply can end."""

    kind: Literal["approval", "outcome"]
    ticket: str  # ties the reply to one attempt at one call
    action: str
    call: str
    tool: NotRequired[str]
    arguments: NotRequired[str]  # as JSON text
    prediction: NotRequired[str]
    objections: NotRequired[list[str]]
    trouble: NotRequired[str]  # why the user's last reply was not taken
    erred: NotRequired[bool]  # the call reported an error, so it may be the wrong one to retry


def replies_to(request: UserRequest) -> list[str]:
    if request["kind"] == "approval":
        return ["approve", "reject", "action"]
    return ["happened", "retry", *["reject"] * request.get("erred", False)]


def for_review(requests: Sequence[UserRequest]) -> dict[str, Any]:
    """The keys with which an interrupt asks for a decision on each of these calls."""
    if not all("tool" in request for request in requests):
        return {}
    actions = [
        {
            "name": request.get("tool"),
            "args": json.loads(request.get("arguments", "{}")),
            "description": _description(request),
        }
        for request in requests
    ]
    allowed = ["approve", "edit", "reject"]
    configs = [{"action_name": own["name"], "allowed_decisions": allowed} for own in actions]
    return {"action_requests": actions, "review_configs": configs}


def _description(request: UserRequest) -> str:
    objections = [f"- {own}" for own in request.get("objections", ())]
    asked = f"This needs your approval: {request.get('prediction', request['call'])}."
    lines = [request.get("trouble", ""), asked]
    return "\n".join(filter(None, [*lines, "Objections:" * bool(objections), *objections]))


def decisions_on(requests: Sequence[UserRequest], given: Any) -> list[dict[str, Any]]:
    """The reply to each request, or none at all unless `given` has a plain decision for each."""
    decisions = given.get("decisions") if isinstance(given, dict) else None
    if not isinstance(decisions, list | tuple) or len(decisions) != len(requests):
        return []
    replies = [*map(_decided, requests, decisions)]
    return replies if all(replies) else []


def _decided(request: UserRequest, decision: Any) -> dict[str, Any]:
    match decision if request["kind"] == "approval" else None:
        case {"type": "approve"}:
            said: dict[str, Any] = {"approve": True}
        case {"type": "reject"}:
            said = {"reject": storable(str(decision.get("message") or "")) or True}
        case {"type": "edit", "edited_action": {"name": str(name), "args": dict(arguments)}}:
            try:
                said = {"edit": dump(normalise([name, arguments]))}
            except ValueError:
                return {}
        case _:
            return {}
    return {**said, "ticket": request["ticket"]}


def reply_to(request: UserRequest, given: Any) -> dict[str, Any]:
    """The user's reply, or nothing if it is not plainly one. A bare True approves nothing."""
    if isinstance(given, dict) and "decisions" in given:
        return next(iter(decisions_on([request], given)), {})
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
