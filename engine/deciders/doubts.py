"""Reasons to doubt a decision. Each is only a guess, so none is a veto.

A domain's doubt sends the step up the cascade with a question. A doubt that outlasts the debate
makes the step `unchecked`, or is put to the user.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...state.debate import WORLD_MODEL
from ...state.tally import is_narrow


@dataclass(frozen=True)
class Doubt:
    question: str  # for the debate
    reason: str  # for the user
    stops: bool = False  # the step cannot be taken until the user answers `reason`


def unbacked(debate: Mapping[str, Any]) -> list[str]:
    """The assumption behind a ruling that only critics back, as weak ones often do wrongly."""
    action, evaluations = debate["ruling"]["action"], debate["findings"]
    revised = (testimony.get("revised") for testimony in debate["testimony"])
    backed = (a for a in (*debate["votes"], *revised) if a)
    offered = (o["alternative"] for o in debate["objections"] if o["seat"] == WORLD_MODEL)
    if any(evaluations[a]["key"] == evaluations[action]["key"] for a in (*backed, *offered)):
        return []
    return [f"`{action}` is right, although no worker gave it"]


def upheld_against(debate: Mapping[str, Any]) -> str | None:
    """The assumption behind a ruling that stands although an objection to it was upheld."""
    ruling = debate["ruling"]
    upheld = ruling.get("upheld", ()) if ruling["action"] == ruling.get("standing") else ()
    flaws = dict.fromkeys(o["flaw"] for o in debate.get("objections", ()) if o["id"] in upheld)
    said = f"`{ruling['action']}` is right, although an objection was upheld: {' '.join(flaws)}"
    return said if upheld else None


def narrow_win(action: str, votes: Mapping[str, int]) -> str | None:
    won, cast = votes.get(action, 0), sum(votes.values())
    is_close = is_narrow(votes.values()) and won == max(votes.values())
    return (
        f"`{action}` is right, although only {won} of {cast} samples gave it" if is_close else None
    )
