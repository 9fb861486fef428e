"""Votes that a goal's check overturned, found by comparing its failed attempt with the result."""

import sys

from ...storage.records import StepRecord
from .stored import StoredRun


def overturned(run: StoredRun) -> dict[int, dict[str, int]]:
    """By step, the votes of the first step at which a failed attempt left the way that worked.

    An attempt counts only if the result has its start and its goal: it may have failed because
    the planner's waypoint was wrong.
    """
    attempts = [entry for _, entry in run.log_backwards() if "attempt" in entry]
    if not attempts:
        return {}
    heads: set[str | None] = {None}
    reached = {(run.state["goals"][0]["check"], 0)} if run.has_succeeded else set()
    for key, segment in run.journal.backwards(run.head):
        heads.add(key)
        reached.update((check, first) for check, first, _ in segment.get("reached", ()))
    actions = [sys.intern(record.action) for _, record in run.steps()]
    found: dict[int, dict[str, int]] = {}
    for entry in attempts:
        attempt, first = entry["attempt"], entry["to"]
        if attempt["start"] in heads and (attempt["check"], first) in reached:
            taken = zip(
                _steps(run, attempt["head"], first), actions[first : entry["step"]], strict=False
            )
            for number, (record, action) in enumerate(taken, first + 1):
                if record.action != action:
                    if record.votes:
                        found[number] = record.answers
                    break
    return found


def _steps(run: StoredRun, head: str, first: int) -> list[StepRecord]:
    rows = []
    for _, segment in run.journal.backwards(head):
        if segment["first"] < first:
            break
        rows = segment["rows"] + rows
    return [StepRecord.from_row(row) for row in rows]
