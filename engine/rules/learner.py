"""A decider that is learned, during a run, from what the models decide."""

from collections.abc import Sequence
from typing import Any, Protocol

from ...storage.records import StepRecord
from ..deciders.cascade import Decision, NextStep
from ..runtime.run import Run
from ..runtime.working_state import WorkingState


class Learner(Protocol):
    """It lasts for one call of the graph. What must outlast that, it keeps in `working.memory`."""

    def prepare(self, working: WorkingState) -> int | None:
        """Catch up before a step, and before the run ends. It may call models.

        Returns a step if its answers from there on are void, also those that were given ahead.
        """
        ...

    def decide(self, steps: Sequence[NextStep], run: Run) -> Sequence[Decision | NextStep]:
        """Answer or abstain, in any thread, by what `prepare` last saw."""
        ...

    def observe(self, working: WorkingState, before: Any, record: StepRecord) -> None:
        """Learn from the step that any decider just took from the belief `before`."""
        ...
