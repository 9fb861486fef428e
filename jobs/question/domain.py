"""The domain of one question, in which an action is the answer itself."""

import json
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from fractions import Fraction
from typing import Any

from ...engine.domain.base import Domain, Fields, RunContext
from ...engine.domain.evaluator import ReadOnlyTools
from ...sandbox import python
from ...state import values
from ...state.errors import Illegal, InputError, RedFlag
from . import prompts
from .checks import Checks
from .evaluator import QuestionEvaluator
from .formats import AnswerFormat
from .wording import is_phrase, number_in, plain


class _OpenAnswer(Fields):
    def is_free_text(self, before: str, after: str) -> bool:
        return number_in(after) is None


class QuestionDomain(Domain[str]):
    """One question. The belief is the answer: a text, one of the `choices`, or JSON in a format."""

    rules, examples = prompts.RULES.full, prompts.EXAMPLES
    reasons = True
    _action_evaluator = QuestionEvaluator

    def __init__(
        self,
        choices: Sequence[str] = (),
        answer_format: AnswerFormat | None = None,
        checks: Checks | None = None,
        open_tools: Callable[[RunContext], ReadOnlyTools] | None = None,
    ) -> None:
        self.choices = tuple(choice.strip() for choice in choices)
        self.format, self.checks = answer_format, checks or Checks()
        self.tools: ReadOnlyTools | None = None
        self._open_tools = open_tools
        self._fields = Fields() if self.choices or answer_format else _OpenAnswer()
        if not all(self.choices):
            raise InputError("A choice is empty. Give each choice some text.")
        if len({choice.casefold() for choice in self.choices}) < len(self.choices):
            raise InputError("Two choices are the same. Give each choice once.")
        if answer_format:
            self.rules, self.examples = prompts.RULES_WITH_FORMAT, ()
            if self.choices:
                raise InputError(
                    "A graph with a `response_format` takes no `choices`. Make them a field of "
                    "the format, as a Literal."
                )

    def _open(self, context: RunContext) -> "QuestionDomain":
        own = copy(self)
        own.checks = replace(self.checks, loop=context.loop)
        own.tools = self._open_tools(context) if self._open_tools else None
        return own

    def start(self) -> str:
        return ""

    def brief(self, belief: str) -> str:
        return ""

    def parse(self, text: str) -> str:
        answer = super().parse(text)
        if self.format:
            return _as_json(answer)
        if not self.choices:
            return answer
        for same in (str.casefold, plain):
            for choice in self.choices:
                if same(choice) == same(answer):
                    return choice
        raise RedFlag("the answer is not one of the choices")

    def typed(self, answer: str) -> Any:
        """The answer as the user gets it. Raises `Illegal` if it does not fit the format."""
        return self.format.load(answer) if self.format else answer

    def predict(self, belief: str, action: str) -> str:
        self.typed(action)
        return action

    def key(self, action: str, predicted: str) -> str:
        if self.format is None:
            return action if self.choices else plain(action)
        *voted, prose = self.format.parts(action)
        return json.dumps(voted) if any(voted) or not prose else plain(action)

    def verify(self, belief: str, action: str, predicted: str) -> Sequence[str]:
        return self.checks.faults(self.typed(action))

    def result(self, belief: str) -> str | int | Fraction:
        """The answer as a number, unless that loses something, as for a price or version 3.10."""
        number = number_in(belief)
        bare = belief.rstrip(".").replace(",", "")
        return number if number is not None and values.to_json(number) == bare else belief

    def holds(self, check: str, belief: str) -> bool:
        answer = values.from_json(belief) if self.format else number_in(belief)
        if is_phrase(belief) and not (self.format or self.choices):
            raise Illegal("a check cannot tell what an answer in words means")
        try:
            return python.holds(check, {"answer": belief if answer is None else answer})
        except python.CodeError as error:
            raise Illegal(str(error)) from error


def _as_json(answer: str) -> str:
    try:
        return json.dumps(json.loads(answer), ensure_ascii=False, allow_nan=False)
    except (ValueError, RecursionError):
        raise RedFlag("the answer is not in the format") from None
