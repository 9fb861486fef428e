"""The environment: where a decided action is carried out, checked and taken back."""

from dataclasses import dataclass
from typing import Any, Literal

from ...state.errors import Illegal
from ...state.goals import NextNode
from ...storage.records import StepRecord
from ..deciders.cascade import Decision
from ..domain.base import EVERYTHING
from ..runtime.working_state import WorkingState


@dataclass(frozen=True)
class CheckResult:
    """What came of one of the user's checks."""

    problem: str | None  # None if the check holds
    fault: str | None = None  # in full, if the check itself is at fault


@dataclass(frozen=True)
class Failure:
    kind: Literal["undecided", "missing", "broken", "refused"]
    why: str  # for a missing fact, the question
    action: str = ""  # that broke a check, or was refused
    record: StepRecord | None = None  # with the votes that were cast


@dataclass(slots=True)
class Observed:
    """An action's record, and the belief after it."""

    record: StepRecord
    belief: Any
    text: str


class Environment:
    """Carries actions out in this process, where going back to a belief takes them back.

    A subclass whose actions have effects in the world sends each one to the `act` node, so that
    the decision is checkpointed before the world changes, and takes effects back in the `undo`
    node.
    """

    def has_effects(self) -> bool:
        """Whether an action can change the world, so that no replay may take it a second time."""
        return False

    def act(self, working: WorkingState, decision: Decision) -> Observed | Failure | NextNode:
        """Carry out a decided action, or name the node that will."""
        assert decision.evaluation is not None
        domain, before, record = working.run.domain, working.belief, decision.record
        action, fields, text = record.action, domain._fields, decision.evaluation["predicted"] or ""
        predicted = domain.load(text)
        try:
            belief = domain.update(before, action, domain.perform(before, action, predicted))
        except Illegal as error:
            return Failure("broken", f"the observation was impossible: {error}", action, record)
        if belief is not predicted:
            text = record.after = domain.dump(belief)
        working.memory["surprised"] = domain.surprise(predicted, belief)
        if (changed := fields.changed(before, belief)) != EVERYTHING:
            record.changed, reads = sorted(changed), fields.reads(action)
            record.reads = None if reads == EVERYTHING else sorted(reads & fields.names(before))
            overwritten = changed - reads
            record.loses = sorted(fields.loses(action) & fields.names(before) - overwritten) or None
        # A remembered decision brings its original's assumptions along.
        given = f"{working.run.header.get('system', '')}\n{decision.given}"
        own = () if record.decided_by == "memory" else fields.assumed(before, action, given)
        if assumed := [*own, *domain._noted(belief)]:
            record.assumptions = [*assumed, *record.assumptions]
        return Observed(record, belief, text)

    def check(self, working: WorkingState, check: str) -> CheckResult:
        try:
            return CheckResult(working.run.domain._check_failure(check, working.belief))
        except Illegal as error:
            fault = f"`{check}` cannot be evaluated: {error}"
            return CheckResult(f"cannot be evaluated ({error})", fault=fault)

    def blocks_rewind(self, working: WorkingState, step: int) -> str | None:
        """Why a finished step cannot be taken back, if an action since then cannot be undone."""
        return None

    def rewind(self, working: WorkingState, step: int) -> int | None:
        """Go back to just before a step. Returns the first ledger entry to undo, if any."""
        working.restore(working.before(step))
        working.memory["recheck"], working.memory["disputes"] = None, []
        return None

    def perform(self, working: WorkingState, next_node: NextNode) -> NextNode:
        """Carry out the action that `act` sent to the `act` node."""
        raise NotImplementedError

    def undo(self, working: WorkingState, next_node: NextNode) -> NextNode:
        """Undo the effects that `rewind` left to the `undo` node."""
        raise NotImplementedError


class AsDecided(Environment):
    """The decision brings its outcome along, so the action need not be one of the run's domain."""

    def act(self, working: WorkingState, decision: Decision) -> Observed:
        assert decision.evaluation is not None
        text = decision.record.after = decision.evaluation["predicted"] or ""
        return Observed(decision.record, working.run.domain.load(text), text)
