"""The evaluator of a job with tools. It vetoes what setbacks rule out, and spots final actions."""

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from ...engine.domain.evaluator import Evaluator
from ...state import values
from ...state.debate import Evaluation
from ...state.decision_input import DecisionInput
from ...state.errors import Illegal
from ...state.text import digest
from . import provenance
from .belief import intention_of
from .interpreter import Interpreter
from .state import Kind

if TYPE_CHECKING:
    from .domain import Tools


class ToolDecisionInput(DecisionInput):
    """A decision in a job with tools. Each of these keys maps what is vetoed to the reason."""

    barred: dict[str, str]  # kinds of action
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
            if core := self._core(action, intention["kind"]):
                evaluation["core"] = core
        elif "missing" in evaluation:
            evaluation["missing"] = self._question(action) or evaluation["missing"]
        return evaluation

    @property
    def _interpreter(self) -> Interpreter:
        return cast("Tools", self.domain).interpreter

    def _core(self, action: str, kind: Kind) -> str | None:
        """What a read or an answer comes to, apart from its wording."""
        is_open = self.case.get("open_choice", False)
        if kind == "done" and is_open:
            said = self._interpreter.answer(
                self.belief, self._interpreter.form(self.belief, action)
            )
            return digest(values.dump(["done", _unworded(said, (), any_text=False)]))
        # Code around a call works something out, and so is voted on like any other code.
        if kind != "read" or (form := self._interpreter.form(self.belief, action)).then:
            return None
        call = self._interpreter.call(self.belief, form)
        exact = {*provenance.identifiers_in(call.arguments)}
        return digest(values.dump([call.tool, _unworded(call.arguments, exact, any_text=is_open)]))

    def _question(self, action: str) -> str:
        """The text of an `ask`, which may be built from variables."""
        with suppress(Illegal):
            if (form := self._interpreter.form(self.belief, action)).function == "ask":
                positional, named = self._interpreter.arguments(self.belief, form)
                said = (*positional, *named.values())
                return " ".join(text.strip() for text in said if isinstance(text, str))
        return ""

    def barred(self, action: str, evaluation: Evaluation) -> str | None:
        kind, tool = evaluation.get("kind"), evaluation.get("tool")
        why = self.case.get("barred", {}).get(kind)
        if why or not tool or not (calls := self.case.get("barred_calls")):
            return why
        call = self._interpreter.call_in(self.belief, action)
        return call and calls.get(call.stamp)

    def is_final(self, evaluation: Evaluation) -> bool:
        return evaluation.get("kind") in ("irreversible", "done")

    def is_harmless(self, evaluation: Evaluation) -> bool:
        return evaluation.get("kind") in ("read", "code", "look", "wait", "done")

    def is_inquiry(self, evaluation: Evaluation) -> bool:
        return "missing" in evaluation or (
            evaluation.get("kind") == "read" and "core" in evaluation
        )


def _unworded(value: Any, exact: Collection[str], *, any_text: bool) -> Any:
    """A value with its free text blanked: texts of several words, or all that are not `exact`."""
    if isinstance(value, dict):
        return {key: _unworded(value[key], exact, any_text=any_text) for key in sorted(value)}
    if isinstance(value, list):
        return [_unworded(item, exact, any_text=any_text) for item in value]
    is_free = isinstance(value, str) and value not in exact and (any_text or " " in value)
    return "" if is_free else value
