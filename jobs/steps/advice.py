"""Tells the user, once, when a goal or `max_disagreement` could save most of a run's calls."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ...cli import outlook
from ...engine.deciders.cascade import Decision, NextStep
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state.tiers import LEARNED
from ...storage.records import StepRecord
from .confirmable import confirmable

# The models' decisions after which a job is first judged. It is judged again when they double.
FIRST_LOOK = 200
# Less than this share of the models' decisions is not worth a message.
LEAST_SHARE = 0.5
# The rows from which the share of repeats is estimated.
SAMPLED_ROWS = 20_000

_TOLD = "advice"  # the journal's key, so that a resumed run does not say it again
_SETTING = f"max_disagreement (--max-disagreement {outlook.SUGGESTED_LIMIT})"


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

    def decide(self, steps: Sequence[NextStep], run: Run) -> Sequence[Decision | NextStep]:
        return steps

    def observe(self, working: WorkingState, before: Any, record: StepRecord) -> None:
        self._taken += 1
        self._decided += record.decided_by not in LEARNED
        if self._decided < self._look:
            return
        run, self._look = working.run, 2 * self._look
        if run.settings.max_disagreement or run.journal.get(_TOLD):
            return
        if found := self.saving(working, self._decided / self._taken):
            run.journal.set(_TOLD, True)
            run.emit("savings", decisions=found[0], text=found[1])


class StepAdvice(Advice):
    def saving(self, working: WorkingState, share: float) -> tuple[int, str] | None:
        root = working.goals[0]
        steps = [text for text, checked in confirmable(working, range(root["end"])) if not checked]
        left = outlook.by_wordings(steps, working.run.settings)
        if left is None or len(steps) - left.decisions < LEAST_SHARE * len(steps):
            return None
        saved = round((len(steps) - left.decisions) * share)
        check = (
            "a check that fixes every variable, before each step that overwrites, caps or rounds"
            if "rules_from" in root
            else "a goal that fixes every variable, such as `value == 42`"
        )
        return saved, (
            f"Rules could decide up to {saved:,} of these {root['end']:,} steps without a model "
            f"call. Give {check}, so that their answers are confirmed. Or set {_SETTING} to accept "
            "them unchecked."
        )


class RowAdvice(Advice):
    def saving(self, working: WorkingState, share: float) -> tuple[int, str] | None:
        dataset, settings, total = (
            working.run.dataset,
            working.run.settings,
            working.goals[0]["end"],
        )
        sampled = min(total, SAMPLED_ROWS)
        distinct = len({hash(dataset.text(index)) for index in range(sampled)})
        rows = round(total * min(share, distinct / sampled))
        outlooks = {
            "a classifier that learns from the models": outlook.by_student,
            "a function, if code can work each row out,": outlook.by_function,
        }
        for shortcut, outlook_of in outlooks.items():
            left = outlook_of(rows, dataset, settings)
            if left and (saved := rows - left.decisions) >= LEAST_SHARE * rows:
                return saved, (
                    f"With {_SETTING}, {shortcut} could decide up to {saved:,} of these {total:,} "
                    "rows without a model call. Its answers would be unchecked."
                )
        return None
