"""Decides a step that comes again in the same state as it was decided before, with no call."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NotRequired, cast

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state.goals import RunMemory
from ...storage.records import StepRecord

# They are kept in the checkpoint, so they must be few.
MOST_REMEMBERED = 64
LONGEST_ACTION = 500


class RepeatsMemory(RunMemory):
    repeats: NotRequired[list[tuple[str, int, str]]]  # the latest decisions: key, step, action


def _key(belief: str, step: str, facts: Sequence[str]) -> str:
    """A digest of all that a step's prompt holds and that can change within a run."""
    return hashlib.blake2b(json.dumps([belief, step, *facts]).encode(), digest_size=16).hexdigest()


class Repeats:
    """A learner that recalls what the models agreed on with no assumption."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[int, str]] = {}
        self._entries: Sequence[tuple[str, int, str]] = ()
        self._facts: Sequence[str] = ()

    def prepare(self, working: WorkingState) -> None:
        self._forget_from(working, working.step)

    def _forget_from(self, working: WorkingState, step: int) -> None:
        """Forget the decisions from a step on, since the run has gone back to that step."""
        memory = cast(RepeatsMemory, working.memory)
        known = memory.get("repeats", ())
        if known and known[-1][1] >= step:
            known = memory["repeats"] = [entry for entry in known if entry[1] < step]
        if known is not self._entries:
            self._entries, self._known = known, {key: (at, action) for key, at, action in known}
        self._facts = working.memory["facts"]

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        key = _key(step.case["belief"], step.detail, self._facts) if self._known else ""
        if (found := self._known.get(key)) is None:
            return step
        return Decision(StepRecord(found[1], "memory", agreed=True, origin=f"step {found[0] + 1}"))

    def observe(self, working: WorkingState, before: Any, record: StepRecord) -> None:
        step = working.step - 1
        if record.decided_by not in ("vote", "expert", "debate"):
            return
        self._forget_from(working, step)
        if record.agreed and not record.assumptions and len(record.action) <= LONGEST_ACTION:
            key = _key(working.run.domain.dump(before), working.listed(step).do, self._facts)
            entries = [*self._entries, (key, step, record.action)]
            cast(RepeatsMemory, working.memory)["repeats"] = entries[-MOST_REMEMBERED:]
