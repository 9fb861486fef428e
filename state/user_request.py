"""A pause that asks the user to approve a call or to say how it ended, and the replies to it."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from .values import dump, normalise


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
