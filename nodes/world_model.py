"""The world model's voice in a decision. It forecasts, refuses and offers, and calls no model."""

from typing import TYPE_CHECKING

from ..state.beliefs import DIFFUSE
from ..state.debate import WORLD_MODEL, Docket, Finding, Objection
from ..state.forecast import Forecast, described, dominant, preferred

if TYPE_CHECKING:
    from .matter import Matter

_OBJECTION = "M1"
_HARMLESS = ("read", "code", "wait")


def _options(matter: "Matter") -> dict[str, Forecast]:
    """The forecast for each of the domain's choices that the verifier would let through."""
    plain = matter.without_foresight()
    legal = [action for action in matter.choices if plain.examine(action)["veto"] is None]
    return {action: forecast for action in legal if (forecast := matter.forecast(action))}


def calls_for_debate(matter: "Matter", action: str, finding: Finding) -> bool:
    """Whether a vote's winner is taken in the dark, or the world model knows a better action."""
    if finding.get("kind") in _HARMLESS:
        return False
    if (matter.domain.uncertainty(matter.belief) or 0) > DIFFUSE:
        return True
    own = matter.forecast(action)
    return own is not None and preferred(own, _options(matter)) is not None


def refusal(matter: "Matter", own: Forecast) -> str | None:
    """Why an action is ruled out, if another is better in every respect."""
    options = _options(matter) if own.reward is not None else {}
    if (rival := dominant(own, options)) is None:
        return None
    return (
        f"its expected reward is {own.reward:.4g}, and `{rival}` is better both now "
        f"({options[rival].reward:.4g}) and later"
    )


def objections(matter: "Matter", docket: Docket) -> list[Objection]:
    """The world model's own offer, which is made once, and heard like an advocate's."""
    standing = docket.standing(matter.case["margin"])
    foreseen = [action for action, finding in docket.findings.items() if "forecast" in finding]
    if not foreseen or any(objection["id"] == _OBJECTION for objection in docket.objections):
        return []
    against, options = standing.action if standing else foreseen[0], _options(matter)
    if standing is None and options:
        better = max(options, key=lambda action: options[action].value or 0)
    elif (better := preferred(matter.forecast(against) or Forecast(), options)) is None:
        return []
    flaw = f"More is expected of `{better}`: {described(options[better])}."
    evidence = {"flaw": flaw, "quote": "", "check": "", "alternative": better}
    return [{"id": _OBJECTION, "seat": WORLD_MODEL, "against": against, **evidence}]  # pyright: ignore[reportReturnType]
