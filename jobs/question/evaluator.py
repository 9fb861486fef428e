"""Reads and compares the answers to a question, and has the user's world model predict them."""

from typing import TYPE_CHECKING, Any

from ...engine.domain.evaluator import Evaluator
from ...state.debate import Evaluation
from ...state.decision_input import DecisionInput
from ...state.errors import Illegal
from ...state.profile import Profile
from ...state.text import SENTENCE, words_in
from . import prompts
from .checks import NoPrediction
from .wording import is_phrase, plain

if TYPE_CHECKING:
    from .domain import QuestionDomain


class QuestionEvaluator(Evaluator):
    takes_best = True
    checked = "`answer`"
    styles = prompts.STYLES

    def __init__(
        self, domain: "QuestionDomain", case: DecisionInput, belief: Any, *, foresees: bool = False
    ) -> None:
        super().__init__(domain, case, belief, foresees=foresees)
        self._question, self._format, self.tools = domain, domain.format, domain.tools
        if domain.format:
            self.field, self.value_schema = "answer", domain.format.schema
            self.checked = "the dict `answer`"

    def rules_for(self, profile: Profile) -> str:
        return self.rules if self._format else prompts.RULES.for_model(profile)

    def show(self, action: str) -> str:
        return action if self._format else super().show(action)

    def simulate(self, action: str) -> Evaluation:
        evaluation, question = super().simulate(action), self._question
        if evaluation["veto"] is not None:
            return evaluation
        if self._format and (closed := self._format.parts(action).closed):
            evaluation["core"] = repr(closed)
        try:
            evaluation["summary"] = question.checks.consequences(question.typed(action))
        except Illegal as refusal:
            evaluation["veto"] = str(refusal) or "the world model refuses it"
        except NoPrediction as failure:
            evaluation["unforeseen"] = str(failure)
        return evaluation

    def outcome(self, evaluation: Evaluation) -> str:
        return evaluation["summary"] and f"by the world model: {evaluation['summary']}"

    def is_free_text(self, evaluation: Evaluation) -> bool:
        return bool(self._format) or super().is_free_text(evaluation)

    def is_same(self, action: str, other: str) -> bool:
        return not self._format or plain(action) == plain(other)

    def may_mean_same(self, action: str, other: str) -> bool:
        """Only texts can. A model's opinion never makes two numbers or two choices one."""
        if self._format:
            return self._format.parts(action)[:2] == self._format.parts(other)[:2]
        return not self.choices and (is_phrase(action) or is_phrase(other))

    def reworded(self, action: str, wording: str) -> str:
        return self._format.reworded(action, wording) if self._format else wording

    def is_open(self, action: str) -> bool:
        if self._format:
            return bool(self._format.parts(action).prose)
        return not self.choices and words_in(action) >= SENTENCE
