"""The environment of a job with tools: it carries out a decided action, and takes in the result.

`act` only hands the action to the `act` node, so that the decision is checkpointed before the
world changes. That node calls `perform`.
"""

from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any, cast

from ...engine.deciders.cascade import Decision
from ...engine.loop.environment import Environment, Observed
from ...engine.loop.steps import observe
from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.errors import Illegal
from ...state.goals import WORK, NextNode, going_back, pausing
from ...state.text import digest
from ...state.user_request import rejection
from ...storage.ledger import Effect, Ledger
from ...storage.records import StepRecord
from . import approval, setbacks
from .belief import intention_of
from .checks import Inspection, ResultDoubt
from .effects import Effects, ask_outcome, cause_of
from .setbacks import set_back
from .state import EFFECTS, ActNode, PendingAction, acting_on, is_prescribed, set_belief, state_of
from .toolbox.call import BoundCall, CallError, CallFailed, clipped

if TYPE_CHECKING:
    from .workflow import ToolWorkflow


@dataclass(slots=True)
class CallOutcome(Observed):
    """An action that was carried out. Its result `is_doubtful` if it was empty, yet was kept."""

    pending: PendingAction
    is_doubtful: bool


class ToolEnvironment(Environment):
    def __init__(self, workflow: "ToolWorkflow") -> None:
        self._workflow, self._tools = workflow, workflow.tools

    def has_effects(self) -> bool:
        """A run asks this as it begins. Raises `InputError` if a tool could not be called."""
        for tool in self._tools.toolbox.tools.values():
            tool.injections.require_available()
        return self._tools.changes_world()

    def act(self, working: WorkingState, decision: Decision) -> NextNode:
        return acting_on(self.pending(decision))

    def pending(self, decision: Decision) -> PendingAction:
        assert decision.evaluation is not None
        intention = intention_of(self._tools.load(decision.evaluation["predicted"] or ""))
        return {
            "record": decision.record.to_row(),
            "key": intention["key"],
            "kind": intention["kind"],
            "tool": intention["tool"],
            "prediction": intention["summary"],
            "given": decision.given,
        }

    def perform(self, working: WorkingState, next_node: NextNode) -> NextNode:
        return _Execution(working, self._workflow, cast(ActNode, next_node)).carry_out()

    def check(self, working: WorkingState, check: str) -> Inspection:
        return self._tools.inspect(check, working.belief)

    def blocks_rewind(self, working: WorkingState, step: int) -> str | None:
        if step >= state_of(working)["barrier"]:
            return None
        effect = next(e for e in Ledger(working.run.journal).standing() if not e.undoable)
        return f"`{effect.shown}` cannot be undone"

    def rewind(self, working: WorkingState, step: int) -> int | None:
        state, later = state_of(working), working.belief
        assert step >= state["barrier"]
        undone = list(takewhile(lambda e: e.step >= step, Ledger(working.run.journal).standing()))
        super().rewind(working, step)
        set_belief(working, self._tools.scratchpad.rewound(working.belief, later))
        state["reviewed"], state["passed"] = (
            min(state["reviewed"], step),
            min(state["passed"], step),
        )
        state["setbacks"], state["mending"], state["checked"], state["last"] = [], 0, True, None
        return undone[-1].number if undone else None

    def undo(self, working: WorkingState, next_node: Any) -> NextNode:
        keep, then, reply = next_node["keep"], next_node["then"], next_node.get("reply", {})
        return Effects(working, self._tools).undo(keep, then, reply)


class _Execution:
    """One visit of the `act` node. After a pause, the node is visited again with the reply."""

    def __init__(self, working: WorkingState, workflow: "ToolWorkflow", next_node: ActNode) -> None:
        self.working, self.workflow, self.tools = working, workflow, workflow.tools
        self.state, self.effects = state_of(working), Effects(working, workflow.tools)
        self.pending, self.reply = next_node["deed"], next_node.get("reply", {})
        if next_node.get("reply") == {}:
            self.reply = {"unclear": True}
        self.record = StepRecord.from_row(self.pending["record"])
        self.record.assumptions = list(self.record.assumptions)

    def carry_out(self) -> NextNode:
        working, pending, reply = self.working, self.pending, self.reply
        try:
            call = self.tools.interpreter.call_in(working.belief, self.record.action)
        except Illegal as error:
            self.effects.require_in_sync()
            return set_back(working, pending, str(error))
        # A call of forward repair is taken back with the step that it repairs.
        step = working.step - bool(self.state["mending"])
        effect = self.effects.begun(call, step)
        if call and effect:
            self.effects.settle(effect, call, reply)
            return self._after_effect(call, effect)
        if "action" in reply:
            return approval.replaced(working, self.workflow, pending, reply["action"])
        if call is None:
            return self._wait() if pending["kind"] == "wait" else self._absorb(None)
        if "edit" in reply:
            return approval.edited(working, self.workflow, pending, call, str(reply["edit"]))
        if "reject" in reply:
            return set_back(working, pending, rejection(reply), barred=call.stamp)
        if (error := setbacks.left_out(working).get(call.tool)) and not self.record.by_user:
            why = f"{call.tool} keeps failing ({error}), and the workers chose no other way"
            return self.workflow.undecided(working, why)
        if held := approval.hold(working, self.workflow, pending, self.record, call, reply):
            return held
        if call.effect == "read":
            return self._read(call)
        return self._after_effect(call, self.effects.begin(call, step))

    def _wait(self) -> NextNode:
        working, interpreter = self.working, self.tools.interpreter
        wait = interpreter.wait(
            working.belief, interpreter.form(working.belief, self.record.action)
        )
        working.run.emit("wait", condition=wait.condition)
        try:
            wait.until_met(
                lambda check: self.tools.inspect(check, working.belief), working.run.stop
            )
        except CallFailed as error:
            if not is_prescribed(working):
                return set_back(self.working, self.pending, str(error))
            why = f"Step {working.step + 1} gave up waiting: {clipped(str(error))}."
            return pausing(f"{why} Resume to wait on.", WORK)
        return self._absorb(None)

    def _read(self, call: BoundCall) -> NextNode:
        self.working.run.emit("call", call=call.shown)
        try:
            result = self.effects.make(call)
        except CallError as error:
            return set_back(self.working, self.pending, str(error), fault=True)
        doubt = self.tools.result_doubt(self.working.belief, call, result)
        if doubt and (doubt.firm or not (self.record.by_user or self._was_told(doubt))):
            return set_back(
                self.working, self.pending, doubt.why, fault=doubt.firm, about=doubt.about
            )
        return self._absorb(result, doubt)

    def _after_effect(self, call: BoundCall, effect: Effect) -> NextNode:
        """Take in the outcome of a call that changes the world, or ask the user what it was."""
        if effect.state == "intended":
            why = f"The outcome of `{effect.shown}` is unknown: {cause_of(effect)}"
            return self._ask_outcome(effect, why, erred=effect.erred)
        if effect.state == "failed":
            self.state["acted"] += 1
            return set_back(self.working, self.pending, effect.error or "it failed", fault=True)

        belief, action, result = self.working.belief, self.record.action, effect.value
        doubt = None if effect.vouched else self.tools.result_doubt(belief, call, result)
        is_final, final = call.effect == "irreversible", f"`{call.shown}` cannot be undone, and"
        # Later steps will use a result that the action gives a name.
        if (
            doubt
            and is_final
            and (doubt.firm or self.tools.interpreter.form(belief, action).target)
        ):
            return self._ask_outcome(effect, f"{final} {clipped(doubt.why)}", erred=doubt.firm)
        if call.is_once_only:
            try:
                self.tools.absorb(belief, action, result)
            except Illegal as error:  # as a setback, this would have the call made again
                return self._ask_outcome(effect, f"{final} {clipped(_unusable(result, error))}")
        self.state["acted"] += 1
        if not effect.undoable:
            self.state["barrier"] = effect.step + 1
        if doubt and not is_final and (doubt.firm or not self._was_told(doubt)):
            next_node = set_back(
                self.working, self.pending, doubt.why, fault=doubt.firm, about=doubt.about
            )
            return going_back(effect.number, next_node) if effect.undoable else next_node
        if effect.vouched:
            self.record.assumptions.append(f"The user said that `{call.shown}` happened")
        return self._absorb(result, doubt)

    def _absorb(self, result: Any, doubt: ResultDoubt | None = None) -> NextNode:
        """Update the belief with a result, and let the workflow say whether the step is done."""
        working, tools, record, state = self.working, self.tools, self.record, self.state
        try:
            belief, record.seen = tools.absorb(working.belief, record.action, result)
        except Illegal as error:
            return set_back(self.working, self.pending, _unusable(result, error))
        text = record.after = tools.dump(belief)
        working.memory["surprised"] = tools.surprise(working.belief, belief)
        record.assumptions += tools._noted(belief)
        if doubt:
            record.agreed = False
            record.assumptions.append(f"`{record.action}` is right, although {clipped(doubt.why)}")
        state["failing"] = {t: n for t, n in state["failing"].items() if t != self.pending["tool"]}
        self._count_repeat()
        state["last"] = self.pending["kind"]
        outcome = CallOutcome(record, belief, text, self.pending, is_doubtful=doubt is not None)
        return observe(working, self.workflow, outcome) or setbacks.next_try(working)

    def _count_repeat(self) -> None:
        """Count the action with its result. A new effect makes the earlier counts meaningless."""
        working, kind = self.working, self.pending["kind"]
        is_note = (self.state["last"], kind) == ("look", "code")  # a note of what was just read
        if kind in ("wait", "done", "look") or is_note:
            return
        stamp = digest(f"{self.pending['key']} {self.record.seen}")
        if kind in EFFECTS and stamp not in working.trail:
            working.trail = {}
        working.trail[stamp] = working.trail.pop(stamp, 0) + 1

    def _was_told(self, doubt: ResultDoubt) -> bool:
        return setbacks.was_told(self.working, doubt.about, doubt.why)

    def _ask_outcome(self, effect: Effect, why: str, *, erred: bool = False) -> NextNode:
        return ask_outcome(effect, self.record.action, why, acting_on(self.pending), erred=erred)


def _unusable(result: Any, error: Illegal) -> str:
    return f"it returned {values.show(result, values.WHOLE)}, and then: {error}"
