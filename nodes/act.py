"""The executor of a job that acts on the world: the one node that makes a decided call."""

from collections.abc import Mapping
from typing import Any

from ..domains.acting import Call, Failed, Unknown
from ..domains.tabular import RowDomain
from ..journal.ledger import Effect, Ledger
from ..journal.records import StepRecord
from ..loop import commit, effects, gate, setbacks
from ..runtime.cursor import Cursor
from ..runtime.run import Run
from ..state import values
from ..state.debate import EFFECTS, Kind
from ..state.errors import Halt, Illegal
from ..state.goals import WORK, Agenda, halted
from ..state.outside import Deed, rejection
from ..state.schemas import SolverState
from ..state.text import digest


def act(state: SolverState, run: Run) -> dict[str, Any]:
    cursor, agenda = Cursor(state, run), state["agenda"]
    assert "deed" in agenda
    try:
        return cursor.update(_act(cursor, agenda["deed"], agenda.get("reply", {})))
    except Halt as halt:
        return cursor.update(halted(halt, agenda))


def _act(cursor: Cursor, deed: Deed, reply: Mapping[str, Any]) -> Agenda:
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
        return _after_effect(cursor, deed, record, call, effect)
    if "action" in reply:
        return gate.replace(cursor, deed, reply["action"])
    if "reject" in reply:
        return setbacks.set_back(cursor, deed, rejection(reply), bar=True)
    if call and (agenda := gate.hold(cursor, deed, record, call, reply)):
        return agenda
    if call and call.effect != "read":
        return _after_effect(cursor, deed, record, call, effects.begin(cursor, ledger, call, step))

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
            return halted(
                f"Step {cursor.step + 1} gave up waiting: {error}. Resume to wait on.", WORK
            )
        return setbacks.set_back(cursor, deed, str(error), fault=call is not None)
    doubt = domain.doubt(cursor.belief, record.action, call, result) if call else None
    if doubt and (doubt.firm or not (record.by_user or setbacks.was_told(cursor, doubt.why, deed))):
        return setbacks.set_back(cursor, deed, doubt.why, fault=doubt.firm)
    return _commit(cursor, deed, record, result, doubt.why if doubt else None)


def _after_effect(
    cursor: Cursor, deed: Deed, record: StepRecord, call: Call, effect: Effect
) -> Agenda:
    again = commit.acting_on(deed)
    if effect.state == "intended":
        why = effects.unknown_outcome(effect)
        return effects.in_doubt(effect, record.action, call, why, again)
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
        why = f"`{call.shown}` cannot be undone, and {doubt.why}"
        return effects.in_doubt(effect, record.action, call, why, again)
    cursor.outside["acted"] += 1
    if not effect.undoable:
        cursor.outside["barrier"] = effect.step + 1
    if doubt and not is_final and (doubt.firm or not setbacks.was_told(cursor, doubt.why, deed)):
        agenda = setbacks.set_back(cursor, deed, doubt.why, fault=doubt.firm)
        return effects.going_back(effect.number, agenda) if effect.undoable else agenda
    if effect.vouched:
        record.assumptions.append(f"The user said that `{call.shown}` happened")
    return _commit(cursor, deed, record, result, doubt.why if doubt else None)


def _commit(
    cursor: Cursor, deed: Deed, record: StepRecord, result: Any, doubt: str | None
) -> Agenda:
    """Update the belief. An action that only helps a step along does not count as that step."""
    domain, state, kind = cursor.run.acting, cursor.outside, deed["kind"]
    try:
        belief, record.seen = domain.absorb(cursor.belief, record.action, result)
    except Illegal as error:
        return setbacks.set_back(
            cursor, deed, f"it returned {values.show(result)}, and then: {error}"
        )
    text = record.after = domain.dump(belief)
    cursor.memory["surprised"] = domain.surprise(cursor.belief, belief)
    record.assumptions += domain._noted(belief)
    if doubt:
        record.agreed = False
        record.assumptions.append(f"`{record.action}` is right, although {doubt}")
    state["failing"] = {tool: n for tool, n in state["failing"].items() if tool != deed["tool"]}
    state["last"] = kind
    if kind not in ("wait", "done"):
        setbacks.count_repeat(cursor, digest(f"{deed['key']} {record.seen}"), kind in EFFECTS)

    if isinstance(domain, RowDomain):
        if domain.book.index(belief) == cursor.step:
            state["unsure"] |= doubt is not None
            return _within_row(cursor, record, belief, kind)
        if (found := domain.inspect_invariants(belief)).problem:
            return {"to": "repair", "why": "; ".join([found.problem, *found.seen])}
        record.outputs, record.agreed = (
            domain.book.outputs(belief),
            record.agreed and not state["unsure"],
        )
    is_short = setbacks.falls_short(cursor, deed, record.action) and not record.by_user
    if state["mending"] or kind == "done" or is_short:
        cursor.aside(record, belief, text)
        cursor.memory["epoch"] += 1
        cursor.run.emit("aside", action=record.action, state=record.seen)
        if is_short:
            return setbacks.go_on(cursor, deed, "it does not complete the step")
        state["checked"] = False
        state["mending"] = 0 if kind == "done" else max(0, state["mending"] - 1)
        return WORK
    failed = [s for s in state["setbacks"] if s["kind"] in EFFECTS and s["tool"] != deed["tool"]]
    if record.by_user:
        state["passed"] = cursor.step + 1  # repair does not redo what the user chose
    elif failed and (setbacks.is_prescribed(cursor) or isinstance(domain, RowDomain)):
        record.assumptions.append(
            f"`{record.action}` does what `{failed[0]['action']}` failed to do"
        )
    cursor.advance(record, belief, text)
    setbacks.moved_on(cursor)
    cursor.report(record)
    return WORK


def _within_row(cursor: Cursor, record: StepRecord, belief: Any, kind: Kind) -> Agenda:
    cursor.aside(record, belief, record.after or "")
    # Only a call that changes things makes up for one that failed to.
    owed = [s for s in cursor.outside["setbacks"] if s["kind"] in EFFECTS and kind not in EFFECTS]
    cursor.outside["setbacks"] = owed
    cursor.memory["epoch"] += 1
    cursor.run.emit("aside", action=record.action, state=record.seen)
    return WORK
