"""The evaluators of planning: one for a step towards a goal, and one for a split into waypoints."""

import re
from collections.abc import Sequence
from typing import Any, NotRequired

from ...engine.domain.evaluator import Evaluator, PlanEvaluator
from ...state.debate import Evaluation
from ...state.decision_input import DecisionInput
from ...state.errors import Illegal, RedFlag
from ...state.forecast import Forecast
from ...state.text import digest

_WAYPOINT = re.compile(r"(.+?)\s+in\s+(\d{1,18})(?:\s+\w+)?\.?")


class GoalStepInput(DecisionInput):
    """The decision on a step towards a goal. Each of the three workflows adds one key."""

    check: NotRequired[str]  # what must hold after this step, which is the goal's last
    avoid: NotRequired[dict[str, str]]  # digests of states that no action may lead to, and why
    learned: NotRequired[dict[str, dict[str, Any]]]  # the learned model's forecast for each action


class WaypointsInput(DecisionInput):
    """The decision on how to split a goal."""

    check: str  # the goal's
    budget: int  # the steps that the goal has
    refused: NotRequired[dict[str, str]]  # plans that have failed, each with the reason


class GoalStepEvaluator(Evaluator):
    case: GoalStepInput  # pyright: ignore[reportIncompatibleVariableOverride]

    def forecast(self, action: str) -> Forecast | None:
        learned = self.case.get("learned", {}).get(action)
        return Forecast(**learned) if learned else super().forecast(action)

    def barred(self, action: str, evaluation: Evaluation) -> str | None:
        avoid = self.case.get("avoid")
        return avoid.get(digest(evaluation["predicted"] or "")) if avoid else None

    def violations(self, action: str, evaluation: Evaluation) -> Sequence[str]:
        check = self.case.get("check")
        if (
            check
            and evaluation["predicted"] is not None
            and self.test(check, evaluation) is not True
        ):
            return [f"it is the goal's last step, and does not reach {check}"]
        return super().violations(action, evaluation)


class WaypointEvaluator(PlanEvaluator):
    """The subgoals of a goal. Each line of the action is `CHECK in STEPS`."""

    case: WaypointsInput  # pyright: ignore[reportIncompatibleVariableOverride]

    def read(self, entries: Sequence[str]) -> str:
        try:
            parts = waypoints(super().read(entries))
            # Whatever the planner wrote, the last subgoal inherits the goal's own check.
            checks = [self.domain.parse_check(check) for check, _ in parts[:-1]]
        except Illegal as error:
            raise RedFlag(f"a subgoal cannot be read: {error}") from error
        checks.append(self.case["check"])
        return "\n".join(f"{check} in {n}" for check, (_, n) in zip(checks, parts, strict=True))

    def barred(self, action: str, evaluation: Evaluation) -> str | None:
        return self.case.get("refused", {}).get(action)

    def violations(self, action: str, evaluation: Evaluation) -> Sequence[str]:
        parts = waypoints(action)
        budget, total = self.case["budget"], sum(steps for _, steps in parts)
        if len(parts) < 2 or min(steps for _, steps in parts) < 1:
            return ["a split needs two or more subgoals, each of at least one step"]
        if total > budget:
            return [f"its subgoals take {total} steps, and the goal has only {budget}"]
        try:
            early = any(self.domain.holds(check, self.belief) for check, _ in parts)
        except Illegal as error:
            return [f"a subgoal cannot be checked: {error}"]
        return ["a subgoal already holds at the start"] if early else ()


def waypoints(plan: str) -> list[tuple[str, int]]:
    """Each subgoal's check and step budget."""
    matches = [_WAYPOINT.fullmatch(line) for line in plan.split("\n")]
    if not all(matches):
        raise RedFlag("a subgoal is not of the form CHECK in STEPS")
    return [(match[1], int(match[2])) for match in matches if match]
