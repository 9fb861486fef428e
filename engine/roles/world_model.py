"""The world model's voice in a decision. It forecasts, refuses and offers, and calls no model."""

from ...state.beliefs import DIFFUSE
from ...state.debate import WORLD_MODEL, DebateView, Evaluation, Objection
from ...state.forecast import Forecast, described, preferred
from ..domain.evaluator import Evaluator, options_of

_OBJECTION = "M1"


def calls_for_debate(evaluator: Evaluator, action: str, evaluation: Evaluation) -> bool:
    """Whether a vote's winner is taken in the dark, or the world model knows a better action."""
    if evaluator.is_harmless(evaluation):
        return False
    if (evaluator.domain.uncertainty(evaluator.belief) or 0) > DIFFUSE:
        return True
    own = evaluator.forecast(action)
    return own is not None and preferred(own, options_of(evaluator)) is not None


def objections(evaluator: Evaluator, view: DebateView) -> list[Objection]:
    """The world model's own offer, which is made once, and heard like an advocate's."""
    standing = view.standing(evaluator.case["margin"])
    foreseen = [
        action for action, evaluation in view.evaluations.items() if "forecast" in evaluation
    ]
    if not foreseen or any(objection["id"] == _OBJECTION for objection in view.objections):
        return []
    against, options = standing.action if standing else foreseen[0], options_of(evaluator)
    if standing is None and options:
        better = max(options, key=lambda action: options[action].value or 0)
    elif (better := preferred(evaluator.forecast(against) or Forecast(), options)) is None:
        return []
    flaw = f"More is expected of `{better}`: {described(options[better])}."
    evidence = {"flaw": flaw, "quote": "", "check": "", "alternative": better}
    return [{"id": _OBJECTION, "seat": WORLD_MODEL, "against": against, **evidence}]  # pyright: ignore[reportReturnType]
