"""Keeps what the models had decided when a run goes back, so that it is not paid for again.

A run goes back when a learner was wrong, and when rows that failed are to be tried again.
"""

import threading

from ....engine.deciders.cascade import Decision, NextStep
from ....engine.domain.evaluator import Evaluator
from ....engine.runtime.run import Run
from ....engine.runtime.working_state import WorkingState
from ....state.escalation import LEARNED
from ....storage.records import Segment, StepRecord
from ..state import Branch, memory_of, root_of


def keep(working: WorkingState, terms: str | None = None) -> None:
    """Note where the rows so far are, before the run goes back.

    With the `terms` under which they were decided, those that failed are not kept.
    """
    memory, reviewed = memory_of(working), root_of(working).get("reviewed", 0)
    longer = [branch for branch in memory.get("left", ()) if branch["end"] > working.step]
    own: Branch = {"head": working.flush(), "end": working.step, "reviewed": reviewed}
    if terms:
        own["terms"] = terms
    memory["left"] = [own, *longer]


class KeptRows:
    """A decider that answers from the branches that the run has left, the latest first."""

    def __init__(self, run: Run, branches: list[Branch], terms: str) -> None:
        self._is_outdated = any(branch.get("terms", terms) != terms for branch in branches)
        self.branches, self._journal = branches, run.journal.of(run.header["id"])
        self._segments: dict[str | None, Segment] = {}
        self._lock = threading.Lock()

    def has(self, index: int) -> bool:
        return self._record(index) is not None

    def is_outdated(self, index: int) -> bool:
        """Whether a row may have been decided by other models, or without the user's answer."""
        return self._is_outdated and self.has(index)

    def was_reviewed(self, index: int) -> bool:
        return any(index < branch["reviewed"] for branch in self.branches) and self.has(index)

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        if (record := self._record(step.index)) is None:
            return step
        if record.problem:
            return Decision(record, problem=record.problem)
        evaluation = Evaluator(run.domain, step.case, step.belief).examine(record.action)
        return Decision(record, evaluation, step.given)

    def _record(self, index: int) -> StepRecord | None:
        for branch in self.branches:
            if index < branch["end"]:
                with self._lock:
                    found = self._segments.get(head := branch["head"])
                    if not found or not 0 <= index - found["first"] < len(found["rows"]):
                        found = self._segments[head] = self._journal.segment_of(head, index)
                record = StepRecord.from_row(found["rows"][index - found["first"]])
                if "terms" in branch and (record.problem or record.decided_by == "memory"):
                    return None if record.problem else record
                return None if record.decided_by in LEARNED else record
        return None
