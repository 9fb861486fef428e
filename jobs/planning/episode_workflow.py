"""The workflow for a world that cannot be put back: decide, act, observe, and never roll back.

If the domain has no `forecast` of its own, one is learned from the transitions that were observed.
"""

from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from ...engine.deciders.cascade import NextStep
from ...engine.domain.base import Domain
from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state.beliefs import is_surprising, normalised
from ...state.errors import Illegal, InputError
from ...state.escalation import open_margin
from ...state.forecast import Forecast
from ...state.goals import Goal, NextNode
from ...state.steps import Step
from .evaluators import GoalStepInput

# Longer beliefs hold a history or a distribution, and do not come again.
LONGEST_LEARNED = 500
# The outcomes kept for a state and action, and the fewest that make a prediction.
KEPT, FEWEST = 40, 3
# The latest held-back transitions that count, and the fewest that earn any trust.
WINDOW, FEWEST_TESTS = 20, 10
# A Brier score: 0 is perfect, a fair coin that is known to be one gets 0.5, and a sure miss 2.
WORST_SCORE = 0.6
MOST_PAIRS = 10_000


class LearnedModel:
    """Counts the outcomes of each action in each state. It is trusted while it predicts well.

    Each transition is predicted before it is counted, so the score is that of unseen cases.
    """

    def __init__(self) -> None:
        self._seen: dict[str, dict[str, deque[str]]] = {}
        self._pairs = 0
        self._scores: deque[float] = deque(maxlen=WINDOW)

    def observe(self, state: str, action: str, outcome: str) -> None:
        if chances := self._chances(state, action):
            misses = (p - (other == outcome) for other, p in {outcome: 0.0, **chances}.items())
            self._scores.append(sum(miss * miss for miss in misses))
        if action not in self._seen.get(state, ()):
            if self._pairs >= MOST_PAIRS:
                return
            self._pairs += 1
        self._seen.setdefault(state, {}).setdefault(action, deque(maxlen=KEPT)).append(outcome)

    @property
    def is_trusted(self) -> bool:
        scores = self._scores
        return len(scores) >= FEWEST_TESTS and sum(scores) / len(scores) <= WORST_SCORE

    def predictions(self, state: str) -> dict[str, tuple[int, dict[str, float]]]:
        """For each action, how often it was tried here and its outcomes. Empty if untrusted."""
        tried = self._seen.get(state, {}) if self.is_trusted else {}
        return {
            action: (len(outcomes), chances)
            for action, outcomes in tried.items()
            if (chances := self._chances(state, action))
        }

    def _chances(self, state: str, action: str) -> dict[str, float]:
        outcomes = self._seen.get(state, {}).get(action, ())
        return normalised(Counter(outcomes)) if len(outcomes) >= FEWEST else {}


class Episode(Workflow):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._model, self._learned_steps = LearnedModel(), 0

    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        if steps:
            raise InputError("A domain whose steps cannot be undone takes no list of steps.")
        super().start(root, steps)

    def check_goals(self, working: WorkingState) -> NextNode | None:
        domain, root = working.run.domain, working.goals[0]
        goal, is_over = root["check"], working.step >= root["end"]
        found = self.environment.check(working, goal) if goal else None
        if found and found.fault:
            return self.repair(working, found.fault)
        is_reached = found.problem is None if found else is_over
        if is_reached:
            working.flush(domain.pins(goal) if goal else frozenset())
            return {"to": "finish"}
        if is_over:
            return {
                "to": "finish",
                "why": f"{working.step:,} steps did not reach the goal: {goal}.",
            }
        self._learn(working)
        return None

    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        run, goal = working.run, working.goals[0]["check"]
        lines = [f"Goal: {goal}"] if goal else []
        lines.insert(0, run.shown(working.belief, *lines, *working.memory["facts"]))
        margin = open_margin(run.settings, working.rate)
        case: GoalStepInput = {**working.case("step", working.text, "\n".join(lines), margin)}
        case["many_ways"] = True
        if learned := self._learn(working).predictions(working.text):
            case["learned"] = {
                a: asdict(_forecast(run.domain, *seen)) for a, seen in learned.items()
            }
        return NextStep(working.step, case, working.belief, run.first_decider, run.header["task"])

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        reason = f"Step {working.step + 1} could not be decided: {why}."
        if not working.run.repairs:
            return {"to": "finish", "why": reason}
        return {"to": "pause", "why": reason, "question": "What should be done next?"}

    def repair(self, working: WorkingState, why: str) -> NextNode:
        return {"to": "finish", "why": f"Nothing here can be undone, and {why}."}

    def _learn(self, working: WorkingState) -> LearnedModel:
        """Bring the learned model up to date. After a resume it is fitted anew from the journal."""
        if type(self.run.domain).forecast is not Domain.forecast:
            return self._model
        if self._learned_steps > working.step:
            self._model, self._learned_steps = LearnedModel(), 0
        steps = list(working.history(self._learned_steps))
        afters = [*(before for _, before, _ in steps[1:]), working.text]
        for (index, before, record), after in zip(steps, afters, strict=False):
            _, expected = self._model.predictions(before).get(record.action, (0, {}))
            if expected and index == working.step - 1:
                working.memory["surprised"] = is_surprising(after, expected)
            if max(len(before), len(after)) <= LONGEST_LEARNED:
                self._model.observe(before, record.action, after)
        self._learned_steps = working.step
        return self._model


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
