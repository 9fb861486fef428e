"""Act once: no call that changes the world is made, repeated or undone off the ledger."""

from collections.abc import Mapping
from typing import Any, cast

from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.errors import Cancelled, Illegal, InputError
from ...state.goals import WORK, NextNode, RunMemory, asking, going_back
from ...state.text import digest
from ...state.user_request import UserRequest, rejection
from ...storage.journal import Journal
from ...storage.ledger import Effect, Ledger
from .acting import Call, Erred, Failed, Oversized, Refused, Unknown, clipped
from .state import ToolMemory, state_of, tools_of

# Of a call that is safe to repeat, while its outcome stays unknown.
TRIES = 3


def keep_up(
    working: WorkingState, ledger: Ledger, *, own: int = 0, undoing: int | None = None
) -> None:
    """Refuse to go on from a state that time travel has set apart from the world.

    `own` entries beyond those that the state knows of belong to the node that is running again.
    """
    outside = state_of(working)
    stray = next(ledger.standing(outside["acted"] + own), None)
    if stray:
        raise InputError(
            f"The run cannot go on from this checkpoint, because `{stray.shown}` was called "
            "after it and has not been undone. Go on from the run's last checkpoint."
        )
    if ledger.undos > outside["undos"]:
        for effect in ledger.backwards(0, outside["acted"] if undoing is None else undoing):
            if effect.undo > outside["undos"] and effect.state != "done":
                raise InputError(
                    f"The run cannot go on from this checkpoint, because it counts on "
                    f"`{effect.shown}`, which was undone since. Go on from the run's last one."
                )
    outside["undos"] = ledger.undos
    if not own:
        outside["acted"] = ledger.count


def begun(working: WorkingState, ledger: Ledger, call: Call | None, step: int) -> Effect | None:
    """This very call's entry, if a crash or a pause came between it and the next checkpoint."""
    effect = ledger[ledger.count - 1] if ledger.count == state_of(working)["acted"] + 1 else None
    if effect and (effect.undo or not call or (effect.stamp, effect.step) != (call.stamp, step)):
        effect = None
    keep_up(working, ledger, own=int(effect is not None))
    return effect


def begin(working: WorkingState, ledger: Ledger, call: Call, step: int) -> Effect:
    """A retry of one step's call has the same key, unless something was undone in between."""
    if working.run.stop.is_set():  # a parent's retry may have taken the job up already
        raise Cancelled
    key = f"{working.run.header['nonce']}-{digest(f'{step} {call.stamp} {ledger.undos}')}"
    arguments = values.dump(call.arguments)
    effect = Effect(
        ledger.count, step, call.tool, arguments, call.shown, call.stamp, key, call.undoable
    )
    _attempt(working, ledger, effect, call)
    return effect


def settle(
    working: WorkingState, ledger: Ledger, effect: Effect, call: Call, reply: Mapping[str, Any]
) -> None:
    """Go on with a call that was begun: as the user says, or by itself where that is safe."""
    said = reply if reply.get("ticket") == effect.ticket else {}
    if "happened" in said:
        effect.state, effect.result, effect.vouched = "done", said["happened"], True
        ledger.write(effect)
    elif "reject" in said and effect.stands:
        result = values.load(effect.result or "null")
        error = effect.error or f"it returned {values.show(result, values.WHOLE)}"
        effect.state, effect.error = "failed", f"{error}, and {rejection(said)}"
        ledger.write(effect)
    elif "retry" in said:
        _attempt(working, ledger, effect, call)
    elif effect.state == "intended" and call.repeatable:
        _attempt(working, ledger, effect, call, after_unknown=True)


def _attempt(
    working: WorkingState,
    ledger: Ledger,
    effect: Effect,
    call: Call,
    *,
    after_unknown: bool = False,
) -> None:
    effect.state, effect.error, effect.attempt = "intended", None, effect.attempt + 1
    effect.erred = False
    ledger.write(effect)
    working.run.emit("call", call=call.shown)
    try:
        result = _make(working, call, effect.key, after_unknown, once=call.is_once_only)
        effect.result = values.dump(result)
        effect.state = "done"
    except Failed as error:
        effect.state, effect.error = "failed", str(error)
    except Unknown as error:
        effect.error, effect.erred = str(error), isinstance(error, Erred)
    ledger.write(effect)


def _make(working: WorkingState, call: Call, key: str, after_unknown: bool, *, once: bool) -> Any:
    """Raises `Failed` only if the call may be made again, which with `once` takes proof."""
    tries = TRIES if call.repeatable else 1
    while True:
        try:
            return tools_of(working).make(call, key)
        except Failed as error:
            if once and not isinstance(error, Refused):
                raise Erred(str(error)) from None
            # "No such file" from a second try may mean that the first one deleted it.
            raise Unknown(f"a second try failed: {error}") if after_unknown else error from None
        except Unknown as error:
            tries, after_unknown = tries - 1, True
            if not tries or isinstance(error, Oversized):
                raise


def in_doubt(
    effect: Effect, action: str, call: Call, why: str, then: NextNode, *, erred: bool
) -> NextNode:
    """Pause until the user says what came of a call."""
    request: UserRequest = {
        "kind": "outcome",
        "ticket": effect.ticket,
        "action": action,
        "call": call.shown,
    }
    advice = "Say that it happened, or have it tried again."
    if erred:
        request["erred"] = True
        advice += " If it did not happen and is the wrong call, reject it."
    return asking(f"{why}. {advice}", request, then)


def undo(working: WorkingState, keep: int, then: NextNode, reply: Mapping[str, Any]) -> NextNode:
    """Undo effects, newest first. One that cannot be undone for now pauses the run."""
    ledger = Ledger(working.run.journal)
    keep_up(working, ledger, undoing=keep)
    try:
        pauses = (
            _undo(working, ledger, e, reply, going_back(keep, then)) for e in ledger.standing(keep)
        )
        return next(filter(None, pauses), then)
    finally:
        state_of(working)["undos"] = ledger.undos


def _undo(
    working: WorkingState, ledger: Ledger, effect: Effect, reply: Mapping[str, Any], again: NextNode
) -> NextNode | None:
    domain, said = tools_of(working), reply if reply.get("ticket") == effect.ticket else {}
    if "happened" in said:
        effect.state, effect.undo = "undone", ledger.undos + 1
        ledger.write(effect)
        return None

    def pause(kind: Any, shown: str, why: str) -> NextNode:
        request: UserRequest = {
            "kind": kind,
            "ticket": effect.ticket,
            "action": shown,
            "call": shown,
        }
        advice = "" if kind == "approval" else " Say that it happened, or have it tried again."
        return asking(f"The undo of `{effect.shown}`{why}.{advice}", request, again)

    try:
        arguments, result = values.load(effect.arguments), values.load(effect.result or "null")
        call = domain.undoing(working.belief, effect.tool, arguments, result)
    except Illegal as error:
        return pause("outcome", effect.shown, f" cannot be worked out: {error}")
    if effect.state == "undoing" and not call.repeatable and "retry" not in said:
        return pause("outcome", call.shown, f", `{call.shown}`, is in doubt: {_cause(effect)}")
    if call.approve and not said.keys() & {"approve", "retry"}:
        return pause("approval", call.shown, f", `{call.shown}`, needs approval")
    if unmet := domain.admit(working.belief, call):
        return pause("outcome", call.shown, f" is not allowed: {clipped(unmet)}")

    after_unknown = effect.state == "undoing" and "retry" not in said
    effect.state, effect.error = "undoing", None
    effect.attempt, effect.undo = effect.attempt + 1, ledger.undos + 1
    ledger.write(effect)
    working.run.emit("undo", call=call.shown, undone=effect.shown)
    try:
        key = f"{effect.key}-undo"
        result = _make(working, call, key, after_unknown, once=not call.repeatable)
        doubt = domain.doubt(working.belief, "", call, result)
        effect.error = doubt.why if doubt and doubt.firm else None
        effect.state = "undoing" if effect.error else "undone"
    except Failed as error:
        effect.state, effect.error = "done", str(error)
    except Unknown as error:
        effect.error = str(error)
    ledger.write(effect)
    if effect.state == "undone":
        return None
    verdict = "failed" if effect.state == "done" else "is in doubt"
    return pause("outcome", call.shown, f", `{call.shown}`, {verdict}: {_cause(effect)}")


def plan_rollback(
    journal: Journal, memory: RunMemory, run_id: str
) -> tuple[RunMemory, NextNode, list[str]]:
    """Prepare a fork from an earlier checkpoint, whose memory is `memory`.

    Returns:
        The fork's memory, its next node, and the calls that it will undo, newest first.

    Raises:
        InputError: A call since that checkpoint cannot be undone, or its outcome is unknown.
    """
    if "outside" not in memory:
        return memory, WORK, []
    memory = cast(ToolMemory, memory)
    ledger, state = Ledger(journal), memory["outside"]
    effects = list(ledger.standing(state["acted"]))
    for effect in effects:
        if effect.state == "intended":
            raise InputError(
                f"The outcome of `{effect.shown}` is unknown. Resume run {run_id} to settle that."
            )
        if not effect.undoable:
            raise InputError(
                f"`{effect.shown}` cannot be undone, so run {run_id} can go back no further than "
                f"step {effect.step + 1}."
            )
    forked: ToolMemory = {**memory, "outside": {**state, "acted": ledger.count}}
    return forked, going_back(state["acted"], WORK), [effect.shown for effect in effects]


def _cause(effect: Effect) -> str:
    return clipped(effect.error or "the run stopped while it was under way")


def unknown_outcome(effect: Effect) -> str:
    return f"The outcome of `{effect.shown}` is unknown: {_cause(effect)}"
