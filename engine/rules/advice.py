"""Tells the user, once, when a goal or `max_disagreement` could save most of a run's calls."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from ...state.escalation import LEARNED
from ...storage.records import StepRecord
from ..deciders.cascade import Decision, NextStep
from ..runtime.run import Run
from ..runtime.working_state import WorkingState

# The models' decisions after which a job is first judged. It is judged again when they double.
FIRST_LOOK = 200
# Less than this share of the models' decisions is not worth a message.
LEAST_SHARE = 0.5
# The `max_disagreement` for which savings are worked out, in a run that has not set one.
SUGGESTED_LIMIT = 0.02
SUGGESTED_SETTING = f"max_disagreement (--max-disagreement {SUGGESTED_LIMIT})"

_GIVEN = "advice"  # the journal's key, so that a resumed run does not advise again


class Outlook(NamedTuple):
    """An estimate, made without a model call, of the work that a learner leaves to the models."""

    decisions: int
    calls: int = 0  # besides, to write rules and to audit them


class Advice(ABC):
    """A learner that decides nothing. It counts the decisions that are left to the models."""

    def __init__(self) -> None:
        self._taken = self._decided = 0
        self._look = FIRST_LOOK

    @abstractmethod
    def saving(self, working: WorkingState, share: float) -> tuple[int, str] | None:
        """The decisions that could be saved, and how. The models made `share` of those so far."""

    def prepare(self, working: WorkingState) -> None:
        return None

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        return step

    def observe(self, working: WorkingState, before: Any, record: StepRecord) -> None:
        self._taken += 1
        self._decided += record.decided_by not in LEARNED
        if self._decided < self._look:
            return
        run, self._look = working.run, 2 * self._look
        if run.settings.max_disagreement or run.journal.get(_GIVEN):
            return
        if found := self.saving(working, self._decided / self._taken):
            run.journal.set(_GIVEN, True)
            run.emit("savings", decisions=found[0], text=found[1])
