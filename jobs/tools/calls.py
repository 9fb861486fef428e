"""Makes a decided call, and takes in what came of it."""

from collections.abc import Mapping
from typing import Any

from ...engine.loop.commit import observe
from ...engine.loop.environment import Observed
from ...engine.loop.workflow import Workflow
from ...engine.runtime.working_state import Cursor
from ...state import values
from ...state.debate import EFFECTS
from ...state.errors import Illegal
from ...state.goals import WORK, Agenda, acting_on, going_back, halted
from ...state.text import digest
from ...state.tool_state import Deed, rejection
from ...storage.ledger import Effect, Ledger
from ...storage.records import StepRecord
from . import effects, gate, setbacks
from .acting import Call, Failed, Unknown, clipped


def carry_out(cursor: Cursor, workflow: Workflow, deed: Deed, reply: Mapping[str, Any]) -> Agenda:
    domain, ledger = cursor.run.acting, Ledger(cursor.run.journal)
    record = StepRecord.from_row(deed["record"])
    record.assumptions = list(record.assumptions)
    try:
        call = domain.call_in(cursor.belief, record.action)
    except Illegal as error:
        effects.keep_up(cursor, ledger)
        return setbacks.set_back(cursor, deed, str(error))
    # A call that mends a step is taken back with that step.
    step = cursor.step - bool(cursor.outside["mending"])
    effect = effects.begun(cursor, ledger, call, step)
    if call and effect:
        effects.settle(cursor, ledger, effect, call, reply)
        return _after_effect(cursor, workflow, deed, record, call, effect)
    if "action" in reply:
        return gate.replace(cursor, workflow, deed, reply["action"])
    if "reject" in reply:
        return setbacks.set_back(cursor, deed, rejection(reply), bar=True)
    if call and (agenda := gate.hold(cursor, workflow, deed, record, call, reply)):
        return agenda
    if call and call.effect != "read":
        return _after_effect(
            cursor, workflow, deed, record, call, effects.begin(cursor, ledger, call, step)
        )

    result = None
    try:
        if call:
            cursor.run.emit("call", call=call.shown)
            result = domain.make(call, "")
        elif deed["kind"] == "wait":
            domain.wait(
                cursor.belief, record.action, lambda on: cursor.run.emit("wait", condition=on)
            )
    except (Failed, Unknown) as error:
        if call is None and setbacks.is_prescribed(cursor):
            why = f"Step {cursor.step + 1} gave up waiting: {clipped(str(error))}."
            return halted(f"{why} Resume to wait on.", WORK)
        return setbacks.set_back(cursor, deed, str(error), fault=call is not None)
    doubt = domain.doubt(cursor.belief, record.action, call, result) if call else None
    if doubt and (doubt.firm or not (record.by_user or setbacks.was_told(cursor, doubt.why, deed))):
        return setbacks.set_back(cursor, deed, doubt.why, fault=doubt.firm)
    return _absorb(cursor, workflow, deed, record, result, doubt.why if doubt else None)


def _after_effect(
    cursor: Cursor, workflow: Workflow, deed: Deed, record: StepRecord, call: Call, effect: Effect
) -> Agenda:
    again = acting_on(deed)
    if effect.state == "intended":
        why = effects.unknown_outcome(effect)
        return effects.in_doubt(effect, record.action, call, why, again, erred=effect.erred)
    if effect.state == "failed":
        cursor.outside["acted"] += 1
        return setbacks.set_back(cursor, deed, effect.error or "it failed", fault=True)

    result = values.load(effect.result or "null")
    doubt = (
        None
        if effect.vouched
        else cursor.run.acting.doubt(cursor.belief, record.action, call, result)
    )
    is_final = call.effect == "irreversible"
    if doubt and is_final and (doubt.firm or doubt.named):
        why = f"`{call.shown}` cannot be undone, and {clipped(doubt.why)}"
        return effects.in_doubt(effect, record.action, call, why, again, erred=doubt.firm)
    if call.is_once_only:
        try:
            cursor.run.acting.absorb(cursor.belief, record.action, result)
        except Illegal as error:  # as a setback, it would have the call made again
            why = f"`{call.shown}` cannot be undone, and {clipped(_unusable(result, error))}"
            return effects.in_doubt(effect, record.action, call, why, again, erred=False)
    cursor.outside["acted"] += 1
    if not effect.undoable:
        cursor.outside["barrier"] = effect.step + 1
    if doubt and not is_final and (doubt.firm or not setbacks.was_told(cursor, doubt.why, deed)):
        agenda = setbacks.set_back(cursor, deed, doubt.why, fault=doubt.firm)
        return going_back(effect.number, agenda) if effect.undoable else agenda
    if effect.vouched:
        record.assumptions.append(f"The user said that `{call.shown}` happened")
    return _absorb(cursor, workflow, deed, record, result, doubt.why if doubt else None)


def _unusable(result: Any, error: Illegal) -> str:
    return f"it returned {values.show(result, values.WHOLE)}, and then: {error}"


def _absorb(
    cursor: Cursor,
    workflow: Workflow,
    deed: Deed,
    record: StepRecord,
    result: Any,
    doubt: str | None,
) -> Agenda:
    domain, state, kind = cursor.run.acting, cursor.outside, deed["kind"]
    try:
        belief, record.seen = domain.absorb(cursor.belief, record.action, result)
    except Illegal as error:
        return setbacks.set_back(cursor, deed, _unusable(result, error))
    text = record.after = domain.dump(belief)
    cursor.memory["surprised"] = domain.surprise(cursor.belief, belief)
    record.assumptions += domain._noted(belief)
    if doubt:
        record.agreed = False
        record.assumptions.append(f"`{record.action}` is right, although {clipped(doubt)}")
    state["failing"] = {tool: n for tool, n in state["failing"].items() if tool != deed["tool"]}
    is_note, state["last"] = (state["last"], kind) == ("look", "code"), kind  # of what was read
    if kind not in ("wait", "done", "look") and not is_note:
        setbacks.count_repeat(cursor, digest(f"{deed['key']} {record.seen}"), kind in EFFECTS)
    seen = Observed(record, belief, text, deed, is_doubtful=doubt is not None)
    return observe(cursor, workflow, seen) or setbacks.next_try(cursor)
