"""Makes a decided call, and takes in what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any, cast

from ...engine.deciders.cascade import Decision
from ...engine.loop.commit import observe
from ...engine.loop.environment import Environment, Observed
from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.debate import EFFECTS
from ...state.errors import Illegal
from ...state.goals import WORK, NextNode, going_back, pausing
from ...state.text import digest
from ...state.user_request import rejection
from ...storage.ledger import Effect, Ledger
from ...storage.records import StepRecord
from . import effects, gate, setbacks
from .acting import Call, Failed, Inspection, ToolDomain, Unknown, clipped
from .state import ActNode, PendingAction, acting_on, state_of, tools_of

if TYPE_CHECKING:
    from .workflow import ToolWorkflow


@dataclass(slots=True)
class CallOutcome(Observed):
    pending_action: PendingAction
    is_doubtful: bool


class ToolEnvironment(Environment):
    """Hands each action to the `act` node, so that it is checkpointed before the world changes."""

    def __init__(self, workflow: "ToolWorkflow", tools: ToolDomain[Any]) -> None:
        self._workflow, self._tools = workflow, tools

    def has_effects(self) -> bool:
        return self._tools.changes_world()

    def act(self, working: WorkingState, decision: Decision) -> NextNode:
        return acting_on(gate.pending_action_of(working.run, decision))

    def perform(self, working: WorkingState, next_node: NextNode) -> NextNode:
        pending_action = cast(ActNode, next_node)["deed"]
        return carry_out(working, self._workflow, pending_action, next_node.get("reply", {}))

    def check(self, working: WorkingState, check: str) -> Inspection:
        return self._tools.inspect(check, working.belief)

    def blocks_rewind(self, working: WorkingState, step: int) -> str | None:
        return setbacks.barrier(working) if step < state_of(working)["barrier"] else None

    def rewind(self, working: WorkingState, step: int) -> int | None:
        state, later = state_of(working), working.belief
        assert step >= state["barrier"]
        undone = list(takewhile(lambda e: e.step >= step, Ledger(working.run.journal).standing()))
        super().rewind(working, step)
        belief = self._tools.recall(working.belief, later)
        working.aside(None, belief, self._tools.dump(belief))
        state["reviewed"] = min(state["reviewed"], step)
        state["passed"] = min(state["passed"], step)
        state["setbacks"], state["mending"], state["checked"], state["last"] = [], 0, True, None
        return undone[-1].number if undone else None

    def undo(self, working: WorkingState, next_node: Any) -> NextNode:
        reply = next_node.get("reply", {})
        return effects.undo(working, next_node["keep"], next_node["then"], reply)


def carry_out(
    working: WorkingState,
    workflow: "ToolWorkflow",
    pending_action: PendingAction,
    reply: Mapping[str, Any],
) -> NextNode:
    domain, ledger = tools_of(working), Ledger(working.run.journal)
    record = StepRecord.from_row(pending_action["record"])
    record.assumptions = list(record.assumptions)
    try:
        call = domain.call_in(working.belief, record.action)
    except Illegal as error:
        effects.keep_up(working, ledger)
        return setbacks.set_back(working, pending_action, str(error))
    # A call that mends a step is taken back with that step.
    step = working.step - bool(state_of(working)["mending"])
    effect = effects.begun(working, ledger, call, step)
    if call and effect:
        effects.settle(working, ledger, effect, call, reply)
        return _after_effect(working, workflow, pending_action, record, call, effect)
    if "action" in reply:
        return gate.replace(working, workflow, pending_action, reply["action"])
    if "reject" in reply:
        return setbacks.set_back(working, pending_action, rejection(reply), bar=True)
    if call and (next_node := gate.hold(working, workflow, pending_action, record, call, reply)):
        return next_node
    if call and call.effect != "read":
        return _after_effect(
            working,
            workflow,
            pending_action,
            record,
            call,
            effects.begin(working, ledger, call, step),
        )

    result = None
    try:
        if call:
            working.run.emit("call", call=call.shown)
            result = domain.make(call, "")
        elif pending_action["kind"] == "wait":
            domain.wait(
                working.belief, record.action, lambda on: working.run.emit("wait", condition=on)
            )
    except (Failed, Unknown) as error:
        if call is None and setbacks.is_prescribed(working):
            why = f"Step {working.step + 1} gave up waiting: {clipped(str(error))}."
            return pausing(f"{why} Resume to wait on.", WORK)
        return setbacks.set_back(working, pending_action, str(error), fault=call is not None)
    doubt = domain.doubt(working.belief, record.action, call, result) if call else None
    if doubt and (
        doubt.firm or not (record.by_user or setbacks.was_told(working, doubt.why, pending_action))
    ):
        return setbacks.set_back(working, pending_action, doubt.why, fault=doubt.firm)
    return _absorb(working, workflow, pending_action, record, result, doubt.why if doubt else None)


def _after_effect(
    working: WorkingState,
    workflow: "ToolWorkflow",
    pending_action: PendingAction,
    record: StepRecord,
    call: Call,
    effect: Effect,
) -> NextNode:
    again = acting_on(pending_action)
    if effect.state == "intended":
        why = effects.unknown_outcome(effect)
        return effects.in_doubt(effect, record.action, call, why, again, erred=effect.erred)
    if effect.state == "failed":
        state_of(working)["acted"] += 1
        return setbacks.set_back(working, pending_action, effect.error or "it failed", fault=True)

    result = values.load(effect.result or "null")
    doubt = (
        None
        if effect.vouched
        else tools_of(working).doubt(working.belief, record.action, call, result)
    )
    is_final = call.effect == "irreversible"
    if doubt and is_final and (doubt.firm or doubt.named):
        why = f"`{call.shown}` cannot be undone, and {clipped(doubt.why)}"
        return effects.in_doubt(effect, record.action, call, why, again, erred=doubt.firm)
    if call.is_once_only:
        try:
            tools_of(working).absorb(working.belief, record.action, result)
        except Illegal as error:  # as a setback, it would have the call made again
            why = f"`{call.shown}` cannot be undone, and {clipped(_unusable(result, error))}"
            return effects.in_doubt(effect, record.action, call, why, again, erred=False)
    state_of(working)["acted"] += 1
    if not effect.undoable:
        state_of(working)["barrier"] = effect.step + 1
    if (
        doubt
        and not is_final
        and (doubt.firm or not setbacks.was_told(working, doubt.why, pending_action))
    ):
        next_node = setbacks.set_back(working, pending_action, doubt.why, fault=doubt.firm)
        return going_back(effect.number, next_node) if effect.undoable else next_node
    if effect.vouched:
        record.assumptions.append(f"The user said that `{call.shown}` happened")
    return _absorb(working, workflow, pending_action, record, result, doubt.why if doubt else None)


def _unusable(result: Any, error: Illegal) -> str:
    return f"it returned {values.show(result, values.WHOLE)}, and then: {error}"


def _absorb(
    working: WorkingState,
    workflow: "ToolWorkflow",
    pending_action: PendingAction,
    record: StepRecord,
    result: Any,
    doubt: str | None,
) -> NextNode:
    domain, state, kind = tools_of(working), state_of(working), pending_action["kind"]
    try:
        belief, record.seen = domain.absorb(working.belief, record.action, result)
    except Illegal as error:
        return setbacks.set_back(working, pending_action, _unusable(result, error))
    text = record.after = domain.dump(belief)
    working.memory["surprised"] = domain.surprise(working.belief, belief)
    record.assumptions += domain._noted(belief)
    if doubt:
        record.agreed = False
        record.assumptions.append(f"`{record.action}` is right, although {clipped(doubt)}")
    state["failing"] = {
        tool: n for tool, n in state["failing"].items() if tool != pending_action["tool"]
    }
    is_note, state["last"] = (state["last"], kind) == ("look", "code"), kind  # of what was read
    if kind not in ("wait", "done", "look") and not is_note:
        setbacks.count_repeat(
            working, digest(f"{pending_action['key']} {record.seen}"), kind in EFFECTS
        )
    seen = CallOutcome(record, belief, text, pending_action, is_doubtful=doubt is not None)
    return observe(working, workflow, seen) or setbacks.next_try(working)
