"""The executor of a job that acts on the world: the one node that makes a decided call."""

from collections.abc import Mapping
from typing import Any

from ..domains.acting import Call, Failed, Unknown
from ..domains.tabular import Tabular
from ..journal.ledger import Effect, Ledger
from ..journal.records import StepRecord
from ..state import values
from ..state.debate import EFFECTS, Kind
from ..state.errors import Halt, Illegal
from ..state.goals import WORK, Agenda, halted
from ..state.outside import Deed, rejection
from ..state.schemas import SolverState
from . import effects, executor, gate, outside
from .position import Position, digest
from .run import Run


def act(state: SolverState, run: Run) -> dict[str, Any]:
    at, agenda = Position(state, run), state["agenda"]
    assert "deed" in agenda
    try:
        return at.update(_act(at, agenda["deed"], agenda.get("reply", {})))
    except Halt as halt:
        return at.update(halted(halt, agenda))


def _act(at: Position, deed: Deed, reply: Mapping[str, Any]) -> Agenda:
    domain, ledger = at.run.acting, Ledger(at.run.journal)
    record = StepRecord.from_row(deed["record"])
    record.assumptions = list(record.assumptions)
    try:
        call = domain.call_in(at.belief, record.action)
    except Illegal as error:
        effects.keep_up(at, ledger)
        return outside.set_back(at, deed, str(error))
    # A call that mends a step is taken back with that step.
    step = at.step - bool(at.outside["mending"])
    effect = effects.begun(at, ledger, call, step)
    if call and effect:
        effects.settle(at, ledger, effect, call, reply)
        return _after_effect(at, deed, record, call, effect)
    if "action" in reply:
        return gate.replace(at, deed, reply["action"])
    if "reject" in reply:
        return outside.set_back(at, deed, rejection(reply), bar=True)
    if call and (agenda := gate.hold(at, deed, record, call, reply)):
        return agenda
    if call and call.effect != "read":
        return _after_effect(at, deed, record, call, effects.begin(at, ledger, call, step))

    result = None
    try:
        if call:
            at.run.emit("call", call=call.shown)
            result = domain.make(call, "")
        elif deed["kind"] == "wait":
            domain.wait(at.belief, record.action, lambda on: at.run.emit("wait", condition=on))
    except (Failed, Unknown) as error:
        if call is None and outside.is_prescribed(at):
            return halted(f"Step {at.step + 1} gave up waiting: {error}. Resume to wait on.", WORK)
        return outside.set_back(at, deed, str(error), fault=call is not None)
    doubt = domain.doubt(at.belief, record.action, call, result) if call else None
    if doubt and (doubt.firm or not (record.by_user or outside.was_told(at, doubt.why, deed))):
        return outside.set_back(at, deed, doubt.why, fault=doubt.firm)
    return _commit(at, deed, record, result, doubt.why if doubt else None)


def _after_effect(
    at: Position, deed: Deed, record: StepRecord, call: Call, effect: Effect
) -> Agenda:
    again = executor.acting_on(deed)
    if effect.state == "intended":
        why = effects.unknown_outcome(effect)
        return effects.in_doubt(effect, record.action, call, why, again)
    if effect.state == "failed":
        at.outside["acted"] += 1
        return outside.set_back(at, deed, effect.error or "it failed", fault=True)

    result = values.load(effect.result or "null")
    doubt = None if effect.vouched else at.run.acting.doubt(at.belief, record.action, call, result)
    is_final = call.effect == "irreversible"
    if doubt and is_final and (doubt.firm or doubt.named):
        why = f"`{call.shown}` cannot be undone, and {doubt.why}"
        return effects.in_doubt(effect, record.action, call, why, again)
    at.outside["acted"] += 1
    if not effect.undoable:
        at.outside["barrier"] = effect.step + 1
    if doubt and not is_final and (doubt.firm or not outside.was_told(at, doubt.why, deed)):
        agenda = outside.set_back(at, deed, doubt.why, fault=doubt.firm)
        return effects.going_back(effect.number, agenda) if effect.undoable else agenda
    if effect.vouched:
        record.assumptions.append(f"The user said that `{call.shown}` happened")
    return _commit(at, deed, record, result, doubt.why if doubt else None)


def _commit(at: Position, deed: Deed, record: StepRecord, result: Any, doubt: str | None) -> Agenda:
    """Update the belief. An action that only helps a step along does not count as that step."""
    domain, state, kind = at.run.acting, at.outside, deed["kind"]
    try:
        belief, record.seen = domain.absorb(at.belief, record.action, result)
    except Illegal as error:
        return outside.set_back(at, deed, f"it returned {values.show(result)}, and then: {error}")
    text = record.after = domain.dump(belief)
    at.memory["surprised"] = domain.surprise(at.belief, belief)
    record.assumptions += domain._noted(belief)
    if doubt:
        record.agreed = False
        record.assumptions.append(f"`{record.action}` is right, although {doubt}")
    state["failing"] = {tool: n for tool, n in state["failing"].items() if tool != deed["tool"]}
    state["last"] = kind
    if kind not in ("wait", "done"):
        outside.count_repeat(at, digest(f"{deed['key']} {record.seen}"), kind in EFFECTS)

    if isinstance(domain, Tabular):
        if domain.book.index(belief) == at.step:
            state["unsure"] |= doubt is not None
            return _within_row(at, record, belief, kind)
        if (found := domain.inspect_invariants(belief)).problem:
            return {"to": "repair", "why": "; ".join([found.problem, *found.seen])}
        record.outputs, record.agreed = (
            domain.book.outputs(belief),
            record.agreed and not state["unsure"],
        )
    is_short = outside.falls_short(at, deed, record.action) and not record.by_user
    if state["mending"] or kind == "done" or is_short:
        at.aside(record, belief, text)
        at.memory["epoch"] += 1
        at.run.emit("aside", action=record.action, state=record.seen)
        if is_short:
            return outside.go_on(at, deed, "it does not complete the step")
        state["checked"] = False
        state["mending"] = 0 if kind == "done" else max(0, state["mending"] - 1)
        return WORK
    failed = [s for s in state["setbacks"] if s["kind"] in EFFECTS and s["tool"] != deed["tool"]]
    if record.by_user:
        state["passed"] = at.step + 1  # repair does not redo what the user chose
    elif failed and (outside.is_prescribed(at) or isinstance(domain, Tabular)):
        record.assumptions.append(
            f"`{record.action}` does what `{failed[0]['action']}` failed to do"
        )
    at.advance(record, belief, text)
    outside.moved_on(at)
    at.report(record)
    return WORK


def _within_row(at: Position, record: StepRecord, belief: Any, kind: Kind) -> Agenda:
    at.aside(record, belief, record.after or "")
    # Only a call that changes things makes up for one that failed to.
    owed = [s for s in at.outside["setbacks"] if s["kind"] in EFFECTS and kind not in EFFECTS]
    at.outside["setbacks"] = owed
    at.memory["epoch"] += 1
    at.run.emit("aside", action=record.action, state=record.seen)
    return WORK
