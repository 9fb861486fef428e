"""Signs that the action which won a vote has misread the numbers in its step.

Each sign is a guess about prose, so it raises a doubt and is never a veto.
"""

import ast
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NotRequired, cast

from ...engine.deciders.cascade import Doubt, NextStep
from ...sandbox import inspection
from ...state import values
from ...state.debate import Evaluation
from ...state.decision_input import DecisionInput
from . import numerals

_ZERO = re.compile(r"\b(?:0|zero|value)\b", re.IGNORECASE)


class StepInput(DecisionInput):
    """The input of a decision on one step of a list."""

    answers: NotRequired[dict[str, str]]  # the user's, by question


def numbers_in(action: str) -> set[Fraction | None]:
    """The size of each number that an action writes."""
    return set(inspection.literals(action).values())


def omitted_number(
    step: NextStep, action: str, evaluations: Mapping[str, Evaluation]
) -> Doubt | None:
    """Doubt an action that leaves out a number of its step which a rival action uses."""
    own = evaluations[action]
    rivals = [a for a, e in evaluations.items() if e["key"] != own["key"] and e["predicted"]]
    if not (rivals and step.case.get("prescribed")) or own["predicted"] is None:
        return None
    text = step.detail or step.case["context"]  # a row has no step of its own besides the task
    has_branches = not step.detail or numerals.has_branches(text)
    used = set().union(*(numbers_in(a) for a, e in evaluations.items() if e["key"] == own["key"]))
    for rival in rivals:
        # A rival that took another branch has other numbers. One that did more has these too.
        did_more = bool(numbers_in(action)) and numbers_in(rival) > numbers_in(action)
        if evaluations[rival]["veto"] or (has_branches and not did_more):
            continue
        for name, forms in numerals.quantities(text).items():
            if forms & numbers_in(rival) and not forms & used:
                reason = (
                    f"`{action}` is right, although it leaves out the {name} that `{rival}` uses"
                )
                return Doubt(f"Is every part done, also that with the {name}?", reason)
    return None


def work_on_zero(
    step: NextStep, action: str, evaluation: Evaluation, *, is_unset: bool
) -> Doubt | None:
    """Doubt an action that works on a `value` of 0, where its step seems to give the amount.

    `is_unset` says that the 0 is only the default, since the user gave no state.
    """
    predicted = evaluation["predicted"]
    if predicted is None or not _stays_zero(step.belief, action, predicted):
        return None
    if (amount := _unapplied_amount(step.detail, action, is_unset=is_unset)) is None:
        return None
    question = f"value is only 0 so far. Is the step about its {amount}, and not about value?"
    if chose_zero(cast(StepInput, step.case).get("answers", {}), amount):
        return Doubt(question, f"`{action}` is right, although it makes 0 of the {amount}")
    return Doubt(question, which_value(amount), stops=True)


def which_value(amount: str) -> str:
    return f"This would work on a value of 0, and not on its {amount}. Which is meant?"


def chose_zero(answers: Mapping[str, str], amount: str) -> bool:
    """Whether the user has answered `which_value`, and meant the 0."""
    answer = answers.get(which_value(amount), "").partition("\n")[0]
    return bool(_ZERO.search(answer)) and amount not in answer


def _stays_zero(belief: Mapping[str, Any], action: str, predicted: str) -> bool:
    """Whether `value` is 0, and the action makes nothing but 0 of it."""
    if belief.get("value") != 0 or (after := values.load(predicted)).get("value") != 0:
        return False
    lines = map(ast.unparse, inspection.tree(action).body)
    reading = (line for line in lines if "value" in inspection.reads(line))
    made = {name for line in reading for name in inspection.written(line)}
    return not any(map(after.get, made or after))


def _unapplied_amount(step: str, action: str, *, is_unset: bool) -> str | None:
    """A 0 that the user gave is doubted only for a number that is plainly an amount."""
    used = numbers_in(action)
    has_rate = bool(used - {0})
    if numerals.has_branches(step) and not has_rate:
        return None
    for name, forms in numerals.quantities(step).items():
        is_amount = numerals.has_unit(name, step) or (
            is_unset and has_rate and not numerals.is_name(name, step)
        )
        is_priced = is_unset and numerals.is_converted(name, step)
        if 0 not in forms and (is_priced or (is_amount and not forms & used)):
            return name
    return None
