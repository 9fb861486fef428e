"""Where a decided action is carried out: in this process, or by a call of a tool."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, Protocol

from ...jobs.tools.acting import Inspection
from ...state.errors import Illegal
from ...state.goals import NextNode, acting_on
from ...state.tool_state import PendingAction
from ...storage.ledger import Ledger
from ...storage.records import StepRecord
from ..deciders.cascade import Decision
from ..domain.base import EVERYTHING
from ..runtime.run import Run
from ..runtime.working_state import WorkingState

_HOLDS, _FAILS = Inspection(None), Inspection("does not hold")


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
    belief: object
    text: str
    pending_action: PendingAction | None = None
    is_doubtful: bool = False


class Environment(Protocol):
    calls_tools: bool

    def act(self, working: WorkingState, decision: Decision) -> Observed | Failure | NextNode: ...

    def check(self, working: WorkingState, check: str) -> Inspection: ...

    def rewind(self, working: WorkingState, step: int) -> int | None:
        """Restore the state. Returns the first ledger entry to undo, if any."""
        ...


class InProcess:
    calls_tools = False

    def act(self, working: WorkingState, decision: Decision) -> Observed | Failure:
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

    def check(self, working: WorkingState, check: str) -> Inspection:
        try:
            return _HOLDS if working.run.domain.holds(check, working.belief) else _FAILS
        except Illegal as error:
            fault = f"`{check}` cannot be evaluated: {error}"
            return Inspection(f"cannot be evaluated ({error})", fault=fault)

    def rewind(self, working: WorkingState, step: int) -> None:
        working.restore(working.before(step))
        working.memory["recheck"], working.memory["disputes"] = None, []


class AsDecided(InProcess):
    """The decision brings its outcome along, so the action need not be one of the run's domain."""

    def act(self, working: WorkingState, decision: Decision) -> Observed:
        assert decision.evaluation is not None
        text = decision.record.after = decision.evaluation["predicted"] or ""
        return Observed(decision.record, working.run.domain.load(text), text)


class ToolCalls:
    """A call is handed to the `act` node, so it is checkpointed before the world changes."""

    calls_tools = True

    def act(self, working: WorkingState, decision: Decision) -> NextNode:
        return acting_on(pending_action_of(working.run, decision))

    def check(self, working: WorkingState, check: str) -> Inspection:
        return working.run.acting.inspect(check, working.belief)

    def rewind(self, working: WorkingState, step: int) -> int | None:
        state, domain, later = working.tool_state, working.run.acting, working.belief
        assert step >= state["barrier"]
        undone = list(takewhile(lambda e: e.step >= step, Ledger(working.run.journal).standing()))
        InProcess().rewind(working, step)
        belief = domain.recall(working.belief, later)
        working.aside(None, belief, domain.dump(belief))
        state["reviewed"], state["passed"] = (
            min(state["reviewed"], step),
            min(state["passed"], step),
        )
        state["setbacks"], state["mending"], state["checked"], state["last"] = [], 0, True, None
        return undone[-1].number if undone else None


def pending_action_of(run: Run, decision: Decision) -> PendingAction:
    evaluation, domain = decision.evaluation, run.domain
    assert evaluation is not None
    return {
        "record": decision.record.to_row(),
        "key": evaluation["key"],
        "kind": evaluation.get("kind", "code"),
        "tool": evaluation.get("tool", ""),
        "prediction": domain.brief(domain.load(evaluation["predicted"] or "")),
        "given": decision.given,
    }
