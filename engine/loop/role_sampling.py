"""Skips reviews and debates that are not helping, and keeps the critics' records.

After ten that change no outcome, only one in five is held, until one changes an outcome.
"""

from collections.abc import Mapping
from typing import Any, Literal

from ...state import critics
from ...state.debate import DebateView
from ...state.escalation import is_discredited
from ...state.tally import lead
from ...storage.records import StepRecord
from ..roles.dossier import SHOWN_CANDIDATES
from ..runtime.working_state import WorkingState

Role = Literal["review", "debate"]

# Times that a role is heard before it can be downsampled, and the share of turns that it keeps.
TRIAL, AUDIT_EVERY = 10, 5
# The lead from which a vote's winner is taken to be right, when critics are measured against it.
CLEAR_LEAD = 2


def note(working: WorkingState, role: Role, *, held: int = 0, helped: int = 0) -> None:
    """Count a role's turns, and those that changed an outcome. A refuted one counts as -1."""
    earned = working.memory.get("earned", {})
    before = earned.get(role, [0, 0])
    working.memory["earned"] = {**earned, role: [before[0] + held, max(0, before[1] + helped)]}


def refute(working: WorkingState, old: StepRecord) -> None:
    """Take back the credit for a step that came out differently after a failed check."""
    entry = working.run.journal.read(old.debate) if old.debate else {}
    if entry.get("earlier") and changed(entry):
        note(working, "review" if entry["kind"] == "dispute" else "debate", helped=-1)
    if entry and overruled(entry):
        note_overruling(working, refuted=True, is_new=False)


def note_overruling(working: WorkingState, *, refuted: bool, is_new: bool = True) -> None:
    """Keep the consolidator's record: the votes that it overruled, and how often wrongly."""
    earned = working.memory.get("earned", {})
    made, wrong = earned.get("overruling", (0, 0))
    working.memory["earned"] = {**earned, "overruling": [made + is_new, wrong + refuted]}
    if is_discredited(made + is_new, wrong + refuted):
        working.run.discredited.set()


def note_verdicts(working: WorkingState, debate: Mapping[str, Any]) -> None:
    """Add to each advocate's record how it received a vote's clear winner, and its clear losers."""
    if not debate.get("critics"):
        return
    view = DebateView.of(debate)
    ranked = [candidate for candidate in view.candidates() if candidate.votes][:SHOWN_CANDIDATES]
    losers = [rival for rival in ranked[1:] if 2 * rival.votes <= ranked[0].votes]
    if not losers or lead(view.counts()) < CLEAR_LEAD:
        return
    records = [*working.memory.get("critics", ())]
    records += [[*critics.NO_RECORD]] * (working.run.settings.advocates - len(records))
    for agent in debate["critics"]:
        passed = [
            all(o["seat"] != agent for o in view.objections_to(c)) for c in (ranked[0], *losers)
        ]
        records[agent] = critics.with_verdicts(records[agent], passed[0], passed[1:])
    working.memory["critics"] = records


def overruled(debate: Mapping[str, Any]) -> bool:
    """Whether the consolidator chose another action than the workers did."""
    ruling = debate["ruling"]
    return ruling["action"] not in (None, ruling.get("standing", ruling["action"]))


def is_downsampled(working: WorkingState, role: Role) -> bool:
    settings = working.run.settings
    if settings.strategy != "tac" or (role == "review" and settings.checks != "auto"):
        return False
    held, helped = working.memory.get("earned", {}).get(role, [0, 0])
    return held >= TRIAL and not helped


def is_heard(downsampled: bool, turn: int) -> bool:
    return not downsampled or turn % AUDIT_EVERY == 0


def changed(debate: Mapping[str, Any]) -> bool:
    """Whether a debate ended on another outcome than the one that led the vote before it."""
    earlier, action, evaluations = debate["earlier"], debate["ruling"]["action"], debate["findings"]
    leader = max(earlier, key=earlier.get)
    return action is None or evaluations[action]["key"] != evaluations[leader]["key"]


def turns_heard(turns: int) -> float:
    """How many of these turns are held, if the role never helps."""
    return min(turns, TRIAL) + max(0, turns - TRIAL) / AUDIT_EVERY
