"""The evaluator of a job with tools. It vetoes what setbacks rule out, and spots final actions."""

from typing import TYPE_CHECKING, cast

from ...engine.domain.evaluator import Evaluator
from ...state.debate import Evaluation
from ...state.decision_input import DecisionInput
from .belief import intention_of
from .state import Kind

if TYPE_CHECKING:
    from .domain import Tools


class ToolDecisionInput(DecisionInput):
    """A decision in a job with tools. Each of these keys maps what is vetoed to the reason."""

    barred: dict[str, str]  # kinds of action
    barred_tools: dict[str, str]
    barred_calls: dict[str, str]  # by their stamps


class ToolEvaluation(Evaluation, total=False):
    """The evaluation of an action. Only one that has a prediction has these keys."""

    kind: Kind
    tool: str


class ToolEvaluator(Evaluator):
    def simulate(self, action: str) -> ToolEvaluation:
        evaluation: ToolEvaluation = {**super().simulate(action)}
        if evaluation["predicted"] is not None:
            intention = intention_of(self.domain.load(evaluation["predicted"]))
            evaluation["kind"], evaluation["tool"] = intention["kind"], intention["tool"]
        return evaluation

    def barred(self, action: str, evaluation: Evaluation) -> str | None:
        kind, tool = evaluation.get("kind"), evaluation.get("tool")
        why = self.case.get("barred", {}).get(kind) or self.case.get("barred_tools", {}).get(tool)
        if why or not tool or not (calls := self.case.get("barred_calls")):
            return why
        call = cast("Tools", self.domain).interpreter.call_in(self.belief, action)
        return call and calls.get(call.stamp)

    def is_final(self, evaluation: Evaluation) -> bool:
        return evaluation.get("kind") in ("irreversible", "done")

    def is_harmless(self, evaluation: Evaluation) -> bool:
        return evaluation.get("kind") in ("read", "code", "look", "wait")
