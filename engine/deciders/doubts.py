"""Signs that a winner has misread its step. Each is a guess about prose, so none is a veto.

A doubt sends the step up the cascade as a question. One that outlasts the debate makes the step
`unchecked`, or is put to the user.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...jobs.steps import numerals
from ...state.debate import WORLD_MODEL, Evaluation
from ...state.tally import is_narrow
from ..runtime.run import Run
from .cascade import NextStep

_ZERO = re.compile(r"\b(?:0|zero|value)\b", re.IGNORECASE)
_STEP = re.compile(r"^Step: (.*)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Doubt:
    question: str  # for the debate
    reason: str  # for the user
    stops: bool = False  # the step cannot be taken until the user answers `reason`


def misreading(
    step: NextStep, run: Run, action: str, evaluations: Mapping[str, Evaluation]
) -> Doubt | None:
    """`evaluations` are those of every action that was put forward for the step."""
    own = evaluations[action]
    if not step.case.get("prescribed") or own["predicted"] is None:
        return None
    wording = run.domain._wording
    stays_zero = wording and wording.stays_zero(step.belief, action, own["predicted"])
    rivals = [a for a, f in evaluations.items() if f["key"] != own["key"] and f["predicted"]]
    if not (stays_zero or rivals):
        return None
    case = step.own_case()
    listed = _STEP.search(case["situation"])
    text = listed[1] if listed else case["context"]  # a row's step is the task
    if wording and stays_zero and (amount := wording.unapplied(text, action, step.index == 0)):
        question = f"value is only 0 so far. Is the step about its {amount}, and not about value?"
        if wants_zero(case["context"], amount):
            return Doubt(question, f"`{action}` is right, although it makes 0 of the {amount}")
        return Doubt(question, which_value(amount), stops=True)
    has_branches = not listed or numerals.has_branches(text)
    spellings = [a for a, f in evaluations.items() if f["key"] == own["key"]]
    numbers = run.domain._fields.numbers
    used = set().union(*map(numbers, spellings))
    for rival in rivals:
        # A rival that took another branch has other numbers. One that did more has these too.
        did_more = bool(numbers(action)) and numbers(rival) > numbers(action)
        if evaluations[rival]["veto"] or (has_branches and not did_more):
            continue
        for name, forms in numerals.quantities(text).items():
            if forms & numbers(rival) and not forms & used:
                reason = (
                    f"`{action}` is right, although it leaves out the {name} that `{rival}` uses"
                )
                return Doubt(f"Is every part done, also that with the {name}?", reason)
    return None


def which_value(amount: str) -> str:
    return f"This would work on a value of 0, and not on its {amount}. Which is meant?"


def wants_zero(facts: str, amount: str) -> bool:
    """Whether the user has answered that question, and chose the 0."""
    _, asked, answer = facts.rpartition(which_value(amount))
    return (
        bool(asked and _ZERO.search(answer := answer.partition("\n")[0])) and amount not in answer
    )


def unbacked(debate: Mapping[str, Any]) -> list[str]:
    """The assumption behind a ruling that only critics back, as weak ones often do wrongly."""
    action, evaluations = debate["ruling"]["action"], debate["findings"]
    revised = (testimony.get("revised") for testimony in debate["testimony"])
    backed = (a for a in (*debate["votes"], *revised) if a)
    offered = (o["alternative"] for o in debate["objections"] if o["seat"] == WORLD_MODEL)
    if any(evaluations[a]["key"] == evaluations[action]["key"] for a in (*backed, *offered)):
        return []
    return [f"`{action}` is right, although no worker gave it"]


def upheld_against(debate: Mapping[str, Any]) -> str | None:
    """The assumption behind a ruling that stands although an objection to it was upheld."""
    ruling = debate["ruling"]
    upheld = ruling.get("upheld", ()) if ruling["action"] == ruling.get("standing") else ()
    flaws = dict.fromkeys(o["flaw"] for o in debate.get("objections", ()) if o["id"] in upheld)
    said = f"`{ruling['action']}` is right, although an objection was upheld: {' '.join(flaws)}"
    return said if upheld else None


def narrow_win(action: str, votes: Mapping[str, int]) -> str | None:
    won, cast = votes.get(action, 0), sum(votes.values())
    is_close = is_narrow(votes.values()) and won == max(votes.values())
    return (
        f"`{action}` is right, although only {won} of {cast} samples gave it" if is_close else None
    )
