"""The course for a world that cannot be put back: decide, act, observe, and never roll back."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from ..domains.base import Domain
from ..state.beliefs import is_surprising
from ..state.errors import Illegal
from ..state.forecast import Forecast
from ..state.goals import Agenda
from ..state.learned import Learned
from ..state.tiers import open_margin
from . import goal_stack
from .course import Move
from .position import Position

# Longer beliefs hold a history or a distribution, and do not come again.
LONGEST_LEARNED = 500


def attend(at: Position) -> Agenda | None:
    domain, root = at.run.domain, at.goals[0]
    goal = root["check"]
    try:
        reached = at.step >= root["end"] if goal is None else domain.holds(goal, at.belief)
    except Illegal as error:
        return repair(at, f"`{goal}` cannot be evaluated: {error}")
    if reached:
        at.flush(domain.pins(goal) if goal else frozenset())
        return {"to": "finish"}
    if at.step >= root["end"]:
        return {"to": "finish", "why": f"{at.step:,} steps did not reach the goal: {goal}."}
    _learn(at)
    return None


def _learn(at: Position) -> Learned:
    """The learned model, brought up to date. It is fitted anew from the journal after a resume."""
    if type(at.run.domain).forecast is not Domain.forecast:
        return Learned()
    model, known = at.run.scratch.get("learned") or (Learned(), 0)
    if known > at.step:
        model, known = Learned(), 0
    steps = list(at.history(known))
    afters = [*(before for _, before, _ in steps[1:]), at.text]
    for (index, before, record), after in zip(steps, afters, strict=False):
        _, expected = model.predictions(before).get(record.action, (0, {}))
        if expected and index == at.step - 1:
            at.memory["surprised"] = is_surprising(after, expected)
        if max(len(before), len(after)) <= LONGEST_LEARNED:
            model.observe(before, record.action, after)
    at.run.scratch["learned"] = (model, at.step)
    return model


def _forecast(domain: Domain[Any], tries: int, chances: dict[str, float]) -> Forecast:
    outcomes: dict[str, float] = {}
    risks = dict.fromkeys(domain.risks, 0.0)
    for text, chance in chances.items():
        belief = domain.load(text)
        shown = " ".join(domain.brief(belief).split())[:80]
        outcomes[shown] = outcomes.get(shown, 0.0) + chance
        for risk in risks:
            with suppress(Illegal):
                risks[risk] += chance * domain.holds(risk, belief)
    return Forecast(outcomes=outcomes, risks=risks, source=f"learned from {tries} tries")


def move(at: Position, reach: int) -> Move:
    run, goal = at.run, at.goals[0]["check"]
    lines = [run.domain.brief(at.belief), *([f"Goal: {goal}"] if goal else [])]
    margin = open_margin(run.settings, at.rate)
    case = at.case("step", at.text, "\n".join(lines), margin, goal_stack.context(at))
    case["many_ways"] = True
    if learned := _learn(at).predictions(at.text):
        case["learned"] = {a: asdict(_forecast(run.domain, *seen)) for a, seen in learned.items()}
    tier = "debate" if run.settings.strategy == "debate" else "vote"
    return Move(case, tier, 1, run.header["task"], frozenset())


def undecided(at: Position, why: str) -> Agenda:
    reason = f"Step {at.step + 1} could not be decided: {why}."
    if not at.run.repairs:
        return {"to": "finish", "why": reason}
    return {"to": "pause", "why": reason, "question": "What should be done next?"}


def repair(at: Position, why: str) -> Agenda:
    return {"to": "finish", "why": f"Nothing here can be undone, and {why}."}
