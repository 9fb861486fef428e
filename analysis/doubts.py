"""Which steps a reader should look at first."""

import heapq
from collections.abc import Mapping
from typing import Any

from ..journal.assurance import Assurance
from ..journal.records import StepRecord
from .stored import StoredRun, step_of

_LEVELS = {"unchecked": 0, "agreed": 1, "verified": 2}

# What was said against an action at a step, by the step's number and the action.
Dissent = Mapping[tuple[int, str], list[str]]


def least_certain(run: StoredRun, most: int) -> list[dict[str, Any]]:
    """Flagged rows first, and then by assurance, by the number of doubts, and by margin."""
    dissent = _dissent(run)

    def rank(step: tuple[int, StepRecord, Assurance]) -> tuple[Any, ...]:
        number, record, level = step
        doubts = _doubts(number, record, dissent)
        return not record.problem, _LEVELS[level], -len(doubts), record.margin, number

    return [
        {**run.line(number, record, level), "doubts": _doubts(number, record, dissent)}
        for number, record, level in heapq.nsmallest(most, run.steps_backwards(), key=rank)
    ]


def _dissent(run: StoredRun) -> Dissent:
    """A dispute that changed nothing is in the log, and not in its step's record."""
    found: dict[tuple[int, str], list[str]] = {}
    for _, entry in run.log_backwards():
        if entry["kind"] not in ("step", "dispute"):
            continue
        said, votes = entry["ruling"]["dissent"], entry["votes"]
        if len(votes) > 1 and (was := entry.get("was")) == entry["ruling"]["action"] is not None:
            said = [*said, f"Decided again, {votes.get(was, 0)} of {sum(votes.values())} gave it."]
        if said:
            for action in {entry["ruling"]["action"], entry.get("was")} - {None}:
                found.setdefault((step_of(entry), action), said)
    return found


def _doubts(number: int, record: StepRecord, dissent: Dissent) -> list[str]:
    if record.problem:
        return [record.problem]
    doubts = [f"Assumes: {assumption}" for assumption in record.assumptions]
    if dissent:
        doubts += dissent.get((number, record.action), ())
    answers = record.answers
    if answers and record.action not in answers:
        first = max(answers, key=lambda action: answers[action])
        doubts.append(f"The workers' first answer was `{first}`.")
    elif len(answers) > 1:
        doubts.append(f"{answers[record.action]} of {sum(answers.values())} samples gave it.")
    return doubts
