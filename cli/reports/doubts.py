"""Which steps a reader should look at first."""

import heapq
from collections.abc import Mapping
from typing import Any

from ...sandbox.inspection import assignments
from ...storage.assurance import Assurance
from ...storage.records import StepRecord
from .stored import StoredRun, step_of, workers_votes

_LEVELS = {"unchecked": 0, "agreed": 1, "verified": 2}

# What was said against an action at a step, by the step's number and the action.
Dissent = Mapping[tuple[int, str], list[str]]


def least_certain(run: StoredRun, most: int) -> list[dict[str, Any]]:
    """Flagged rows first, and then by assurance, by the number of doubts, and by margin."""
    dissent = _dissent(run)

    def rank(step: tuple[int, StepRecord, Assurance]) -> tuple[Any, ...]:
        number, record, level = step
        doubts = _doubts(run, number, record, dissent)
        return not record.problem, _LEVELS[level], -len(doubts), record.margin, number

    return [
        {**run.line(number, record, level), "doubts": _doubts(run, number, record, dissent)}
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


def _doubts(run: StoredRun, number: int, record: StepRecord, dissent: Dissent) -> list[str]:
    if record.problem:
        return [record.problem]
    if run.labels.is_whole(number - 1):
        return []
    if record.decided_by == "precedent" and number - 1 not in run.labels.precedents:
        return ["In one of its stages, your labels on rows like this one correct the models."]
    if record.decided_by == "precedent":
        offered = run.labels.precedents[number - 1].items()
        was = assignments({name: answer for name, (answer, _) in offered})
        return [f"The models gave `{was}`, which your labels correct on rows like this one."]
    doubts = [f"Assumes: {assumption}" for assumption in record.assumptions]
    if dissent:
        doubts += dissent.get((number, record.action), ())
    if record.panel:
        doubts += [f"{n} gave no usable answer." for n, own in record.panel.items() if own is None]
    return doubts + _against(record)


def _against(record: StepRecord) -> list[str]:
    """What the votes say against the action."""
    answers = record.answers
    if answers and record.by_user and record.action not in answers:  # a label changed a part
        counts = sorted(answers.values(), reverse=True)
        return [f"The vote was split {'-'.join(map(str, counts))}."] if counts[1:] else []
    if record.decided_by == "expert" and record.action in record.votes:
        votes = workers_votes(record)
        share = f"{votes.get(record.action, 0)} of {sum(votes.values())}"
        return [f"The expert decided it. Of the workers' votes, {share} gave it."]
    if answers and record.action not in answers:
        return [f"The workers' first answer was `{max(answers, key=lambda a: answers[a])}`."]
    if len(answers) > 1:
        voters = "models" if record.panel else "samples"
        return [f"{answers[record.action]} of {sum(answers.values())} {voters} gave it."]
    return []
