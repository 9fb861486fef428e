"""The domain of one question, in which an action is the short answer itself."""

import re
from collections.abc import Sequence
from fractions import Fraction

from ...engine.domain.base import Domain, Fields
from ...sandbox import python
from ...state.errors import Illegal, InputError, RedFlag
from ...state.values import to_json
from . import prompts

# Digits that begin with 0, as in the postcode 02134, are a code and stay text.
_NUMBER = re.compile(r"[$€£]?(-?(?!0\d)(?:\d{1,3}(?:,\d{3}){1,20}|\d{1,60})(?:\.\d{1,60})?)")
_WRAPPING = "\"'*` "


class _OpenAnswer(Fields):
    def is_free_text(self, before: str, after: str) -> bool:
        return _number(after) is None


class QuestionDomain(Domain[str]):
    """One question, with optional `choices`. The belief is the answer so far."""

    rules, examples = prompts.RULES, prompts.EXAMPLES
    reasons = True

    def __init__(self, choices: Sequence[str] = ()) -> None:
        self.choices = tuple(choice.strip() for choice in choices)
        self._fields = Fields() if self.choices else _OpenAnswer()
        if not all(self.choices):
            raise InputError("A choice is empty. Give each choice some text.")
        if len({choice.casefold() for choice in self.choices}) < len(self.choices):
            raise InputError("Two choices are the same. Give each choice once.")

    def start(self) -> str:
        return ""

    def brief(self, belief: str) -> str:
        return ""

    def parse(self, text: str) -> str:
        answer = super().parse(text)
        if not self.choices:
            return answer
        for same in (str.casefold, _plain):
            for choice in self.choices:
                if same(choice) == same(answer):
                    return choice
        raise RedFlag("the answer is not one of the choices")

    def predict(self, belief: str, action: str) -> str:
        return action

    def key(self, action: str, predicted: str) -> str:
        return action if self.choices else _plain(action)

    def result(self, belief: str) -> str | int | Fraction:
        """The answer as a number, unless that loses something, as for a price or version 3.10."""
        number = _number(belief)
        is_bare = number is not None and to_json(number) == belief.rstrip(".").replace(",", "")
        return number if number is not None and is_bare else belief

    def holds(self, check: str, belief: str) -> bool:
        number = _number(belief)
        try:
            return python.holds(check, {"answer": belief if number is None else number})
        except python.CodeError as error:
            raise Illegal(str(error)) from error


def _number(answer: str) -> int | Fraction | None:
    match = _NUMBER.fullmatch(answer.strip().rstrip("."))
    if match is None:
        return None
    number = Fraction(match[1].replace(",", ""))
    return number.numerator if number.denominator == 1 else number


def _plain(answer: str) -> str:
    """The answer without the differences that do not make it another one."""
    text = " ".join(answer.casefold().split()).lstrip(_WRAPPING).rstrip(f"{_WRAPPING}.!")
    number = _number(text)
    if number is not None:
        return f"{text[0] if text[0] in '€£' else ''}{number}"
    return re.sub(r"^(?:the|an?) (?=\w{2})", "", text)
