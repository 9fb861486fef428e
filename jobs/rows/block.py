"""One block of a larger job over rows, as a run that nobody will resume.

A run that pauses keeps its replies for later. A block has no later, so once no more calls can be
made it goes on to its last row, and takes every row that is paid for or cached.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.loop.workflow import Learner, Workflow
from ...engine.runtime.run import Run
from ...state.errors import InputError, PauseRun
from ...storage.records import StepRecord
from .deciding.breaker import Tripped
from .deciding.decider import RowCases, RowDecider
from .deciding.prefetch import Outcome
from .deciding.review import Changes, RowReviewer
from .deciding.schedule import FinishedRows
from .domain import Rows
from .table.dataset import RowSet, WholeTable
from .workflow import RowList

# The problem of a row that needed a call when none could be made.
NOT_DONE = "it was not done"

# Is told why no more calls can be made.
OnHalt = Callable[[PauseRun | InputError], None]


class BlockRows(Rows):
    """`Rows` for one block of the `whole` table. The `arguments` are those of `Rows`."""

    def __init__(
        self, records: list[dict[str, Any]], whole: WholeTable, on_halt: OnHalt, **arguments: Any
    ) -> None:
        super().__init__(records, on_unresolved="flag", **arguments)
        self.dataset.whole, self._on_halt = whole, on_halt

    def _workflow(self, run: Run, kind: str | None, has_steps: bool) -> Workflow:
        return _BlockList(run, self.dataset, self._on_halt)


class _BlockList(RowList):
    def __init__(self, run: Run, dataset: RowSet, on_halt: OnHalt) -> None:
        super().__init__(run, dataset)
        self._on_halt = on_halt

    def halt(self, error: PauseRun | InputError) -> None:
        self.breaker.is_on = False  # the rows that are not done have not failed
        self._on_halt(error)

    @cached_property
    def _decider(self) -> RowDecider:
        decider = _Decider(self.run, self.dataset, self.label_index, self.breaker)
        decider.halt = self.halt
        return decider

    @cached_property
    def _reviewer(self) -> RowReviewer:
        reviewer = _Reviewer(self.run, self._decider)
        reviewer.halt = self.halt
        return reviewer

    def new_learners(self) -> Sequence[Learner]:
        """What one block taught would make a row's answer depend on its block."""
        return ()


class _Decider(RowDecider):
    halt: OnHalt

    def decide(self, step: NextStep) -> Outcome:
        try:
            return super().decide(step)
        except Tripped:
            raise
        except (PauseRun, InputError) as error:
            self.halt(error)
            return Decision(StepRecord("", "vote"), problem=NOT_DONE)

    def _audit(self, step: NextStep, decision: Decision) -> None:
        """Where the expert's audit cannot be paid for, the vote stands."""
        try:
            super()._audit(step, decision)
        except (PauseRun, InputError) as error:
            self.halt(error)


class _Reviewer(RowReviewer):
    """Where a review cannot be paid for, the votes stand."""

    halt: OnHalt

    def _review(self, cases: RowCases, rows: FinishedRows, advocates: Sequence[int]) -> Changes:
        try:
            return super()._review(cases, rows, advocates)
        except (PauseRun, InputError) as error:
            self.halt(error)
            return {}
