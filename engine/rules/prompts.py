"""What workers and advocates are asked when a rule is written."""

from langchain_core.messages import BaseMessage

from ...state.profile import Profile
from ..roles.prompts import TEXT, array, opening, record

MOST_CONDITIONS = 3

CODE = record("function", code=TEXT)
CONDITIONS = record("suspects", conditions=array(TEXT, MOST_CONDITIONS))

_WRITE = (
    "Write a Python function that makes this decision for every input, by the rules that are "
    "given. The examples show only its form. Return None for an input that it cannot decide, "
    "such as one with a text whose meaning matters. "
    "If the decision takes judgement or knowledge, and not calculation, give empty code."
)
_WRITE_EXAMPLE = (
    "Task: Give the fee: 2 for each kilo, and 5 more abroad.\n"
    "decide({'kilos': 3, 'abroad': False}) == {'fee': 6}\nWrite def decide(row).",
    {
        "code": "def decide(row):\n    extra = 5 if row['abroad'] else 0\n"
        "    return {'fee': 2 * row['kilos'] + extra}"
    },
)
ATTACK = opening(
    "A function is to make this decision for every input. Find inputs on which it may be wrong. "
    "Give each kind as a Python condition on the function's arguments, such as "
    "row['kilos'] == 0. Give none if the function is right.",
    (),
)
_ANY_NUMBERS = "The step recurs with other numbers. Write code that is right for all of them."


def for_function(profile: Profile) -> tuple[BaseMessage, ...]:
    return opening(_WRITE, [_WRITE_EXAMPLE] * profile.needs_examples)


def for_wording(form: str, step: str, *, is_masked: bool) -> str:
    """`form` tells the variables' types. A masked step has names in the place of its numbers."""
    return "\n".join([*[_ANY_NUMBERS] * is_masked, form, f"Step: {step}"])
