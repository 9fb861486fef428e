"""The workflow for a world that cannot be put back: decide, act, observe, and never roll back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from ...engine.deciders.cascade import NextStep
from ...engine.domain.base import Domain
from ...engine.loop.workflow import Workflow
from ...engine.runtime.working_state import WorkingState
from ...state.beliefs import is_surprising
from ...state.errors import Illegal, InputError
from ...state.forecast import Forecast
from ...state.goals import Goal, NextNode
from ...state.steps import Step
from ...state.tiers import open_margin
from .learned_model import Learned

# Longer beliefs hold a history or a distribution, and do not come again.
LONGEST_LEARNED = 500


class Episode(Workflow):
    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        if steps:
            raise InputError("A domain whose steps cannot be undone takes no list of steps.")
        super().start(root, steps)

    def check_goals(self, working: WorkingState) -> NextNode | None:
        domain, root = working.run.domain, working.goals[0]
        goal = root["check"]
        if (found := goal and self.environment.check(working, goal)) and found.fault:
            return self.repair(working, found.fault)
        if not found.problem if found else working.step >= root["end"]:
            working.flush(domain.pins(goal) if goal else frozenset())
            return {"to": "finish"}
        if working.step >= root["end"]:
            return {
                "to": "finish",
                "why": f"{working.step:,} steps did not reach the goal: {goal}.",
            }
        _learn(working)
        return None

    def next_step(self, working: WorkingState, reach: int) -> NextStep:
        run, goal = working.run, working.goals[0]["check"]
        lines = [f"Goal: {goal}"] if goal else []
        lines.insert(0, run.shown(working.belief, *lines, *working.memory["facts"]))
        margin = open_margin(run.settings, working.rate)
        case = working.case("step", working.text, "\n".join(lines), margin)
        case["many_ways"] = True
        if learned := _learn(working).predictions(working.text):
            case["learned"] = {
                a: asdict(_forecast(run.domain, *seen)) for a, seen in learned.items()
            }
        return NextStep(working.step, case, working.belief, run.least_tier, run.header["task"])

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        reason = f"Step {working.step + 1} could not be decided: {why}."
        if not working.run.repairs:
            return {"to": "finish", "why": reason}
        return {"to": "pause", "why": reason, "question": "What should be done next?"}

    def repair(self, working: WorkingState, why: str) -> NextNode:
        return {"to": "finish", "why": f"Nothing here can be undone, and {why}."}


def _learn(working: WorkingState) -> Learned:
    """The learned model, brought up to date. It is fitted anew from the journal after a resume."""
    if type(working.run.domain).forecast is not Domain.forecast:
        return Learned()
    model, known = working.run.scratch.get("learned") or (Learned(), 0)
    if known > working.step:
        model, known = Learned(), 0
    steps = list(working.history(known))
    afters = [*(before for _, before, _ in steps[1:]), working.text]
    for (index, before, record), after in zip(steps, afters, strict=False):
        _, expected = model.predictions(before).get(record.action, (0, {}))
        if expected and index == working.step - 1:
            working.memory["surprised"] = is_surprising(after, expected)
        if max(len(before), len(after)) <= LONGEST_LEARNED:
            model.observe(before, record.action, after)
    working.run.scratch["learned"] = (model, working.step)
    return model


def _forecast(domain: Domain[Any], tries: int, chances: dict[str, float]) -> Forecast:
    outcomes: dict[str, float] = {}
    risks = dict.fromkeys(domain.risks, 0.0)
    for text, chance in chances.items():
        belief = domain.load(text)
        shown = " ".join(domain.brief(belief).split())
        outcomes[shown] = outcomes.get(shown, 0.0) + chance
        for risk in risks:
            with suppress(Illegal):
                risks[risk] += chance * domain.holds(risk, belief)
    return Forecast(outcomes=outcomes, risks=risks, source=f"learned from {tries} tries")
