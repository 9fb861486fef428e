"""Makes calls, and undoes their effects.

A call that changes the world is written to the ledger before it is made, and its outcome after.
No checkpoint holds the ledger, so a crash, a retry or time travel cannot make the call twice.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.errors import Cancelled, Illegal, InputError
from ...state.goals import NextNode, asking, going_back
from ...state.text import digest
from ...state.user_request import UserRequest, rejection
from ...storage.ledger import Effect, Ledger
from .checks import Checker
from .state import ToolState, state_of
from .toolbox.call import (
    AmbiguousError,
    BoundCall,
    CallError,
    CallFailed,
    CallRefused,
    ResultTooLarge,
    UnknownOutcome,
    clipped,
)

if TYPE_CHECKING:
    from .domain import Tools

# The tries at a call that is safe to repeat, while its outcome stays unknown.
TRIES = 3

_ADVICE = "Say that it happened, or have it tried again."
_AFTER_FORK = (
    "Go on from the checkpoint that was the thread's last before this fork, which its history "
    "lists, or take the run to a step with rollback()."
)


class Effects:
    """The calls that one node makes or undoes."""

    def __init__(self, working: WorkingState, tools: "Tools") -> None:
        self._working, self._tools = working, tools
        self._run, self._state = working.run, state_of(working)
        self._ledger = Ledger(working.run.journal)

    def require_in_sync(self, *, own: int = 0, undoing: int | None = None) -> None:
        """Refuse to go on from a state that time travel has set apart from the world.

        Args:
            own: Entries beyond those that the state knows of, which this node wrote before.
            undoing: The first entry that this node is about to undo.
        """
        state, ledger = self._state, self._ledger
        if stray := next(ledger.standing(state["acted"] + own), None):
            raise InputError(
                f"The run cannot go on from this checkpoint, because `{stray.shown}` was called "
                f"after it and has not been undone. {_AFTER_FORK}"
            )
        if ledger.undos > state["undos"]:
            for effect in ledger.backwards(0, state["acted"] if undoing is None else undoing):
                if is_undone_since(effect, state):
                    raise InputError(
                        f"The run cannot go on from this checkpoint, because it counts on "
                        f"`{effect.shown}`, which was undone since. {_AFTER_FORK}"
                    )
        state["undos"] = ledger.undos
        if not own:
            state["acted"] = ledger.count

    def begun(self, call: BoundCall | None, step: int) -> Effect | None:
        """This very call's entry, if a crash or a pause came between it and the next checkpoint."""
        ledger = self._ledger
        last = ledger[ledger.count - 1] if ledger.count == self._state["acted"] + 1 else None
        is_own = last and call and not last.undo and (last.stamp, last.step) == (call.stamp, step)
        self.require_in_sync(own=1 if is_own else 0)
        return last if is_own else None

    def begin(self, call: BoundCall, step: int) -> Effect:
        """Make a call that changes the world, under a new entry of the ledger."""
        if self._run.stop.is_set():  # a parent's retry may have taken the job up already
            raise Cancelled
        # A retry of one step's call has the same key, unless something was undone in between.
        key = f"{self._run.header['nonce']}-{digest(f'{step} {call.stamp} {self._ledger.undos}')}"
        number, arguments = self._ledger.count, values.dump(call.arguments)
        effect = Effect(
            number, step, call.tool, arguments, call.shown, call.stamp, key, call.undoable
        )
        self._attempt(effect, call)
        return effect

    def settle(self, effect: Effect, call: BoundCall, reply: Mapping[str, Any]) -> None:
        """Go on with a call that was begun: as the user says, or unasked where that is safe."""
        said = _reply_about(effect, reply)
        if "happened" in said:
            effect.state, effect.result, effect.vouched = "done", said["happened"], True
            self._ledger.write(effect)
        elif "reject" in said and effect.stands:
            error = effect.error or f"it returned {values.show(effect.value, values.WHOLE)}"
            effect.state, effect.error = "failed", f"{error}, and {rejection(said)}"
            self._ledger.write(effect)
        elif "retry" in said:
            self._attempt(effect, call)
        elif effect.state == "intended" and call.repeatable:
            self._attempt(effect, call, after_unknown=True)

    def _attempt(self, effect: Effect, call: BoundCall, *, after_unknown: bool = False) -> None:
        effect.state, effect.error, effect.erred = "intended", None, False
        effect.attempt += 1
        self._ledger.write(effect)
        self._run.emit("call", call=call.shown)
        try:
            result = self._make_safely(call, effect.key, after_unknown, once=call.is_once_only)
            effect.state, effect.result = "done", values.dump(result)
        except CallFailed as error:
            effect.state, effect.error = "failed", str(error)
        except UnknownOutcome as error:
            effect.error, effect.erred = str(error), isinstance(error, AmbiguousError)
        self._ledger.write(effect)

    def _make_safely(self, call: BoundCall, key: str, after_unknown: bool, *, once: bool) -> Any:
        """Make a call, and retry it where that does no harm.

        `CallFailed` means that the call may be made again. For a call that must happen only `once`,
        that takes proof that it did nothing.
        """
        tries = TRIES if call.repeatable else 1
        while True:
            try:
                return self.make(call, key)
            except CallFailed as error:
                if once and not isinstance(error, CallRefused):
                    raise AmbiguousError(str(error)) from None
                if after_unknown:  # "no such file" may mean that the first try deleted it
                    raise UnknownOutcome(f"a second try failed: {error}") from None
                raise
            except UnknownOutcome as error:
                tries, after_unknown = tries - 1, True
                if not tries or isinstance(error, ResultTooLarge):
                    raise

    def make(self, call: BoundCall, key: str = "") -> Any:
        """Call a tool once, under an idempotency key. Raises a `CallError`."""
        tools, stop = self._tools, self._run.stop
        self._state.pop("misread", None)
        try:
            return (
                None
                if tools.skips(call)
                else tools.toolbox.make(call, key, stop, tools.is_probe_outcome)
            )
        except CallError as error:
            if error.was_returned:
                self._state["misread"] = call.tool
            may_have_acted = isinstance(error, CallFailed) and not isinstance(error, CallRefused)
            if may_have_acted and Checker(tools.toolbox, stop).shows_effect(call):
                unknown = AmbiguousError if call.is_once_only else UnknownOutcome
                raise unknown(f"its ensure holds, although {error}") from None
            raise

    def undoable_since(self) -> list[Effect]:
        """The effects since this state's checkpoint, newest first, for a rollback to it.

        Raises:
            InputError: One of the effects cannot be undone, or its outcome is unknown.
        """
        effects, run_id = list(self._ledger.standing(self._state["acted"])), self._run.header["id"]
        for effect in effects:
            if effect.state == "intended":
                raise InputError(
                    f"The outcome of `{effect.shown}` is unknown. "
                    f"Resume run {run_id} to settle that."
                )
            if not effect.undoable:
                raise InputError(
                    f"`{effect.shown}` cannot be undone, so run {run_id} can go back no further "
                    f"than step {effect.step + 1}."
                )
        return effects

    def undo(self, keep: int, then: NextNode, reply: Mapping[str, Any]) -> NextNode:
        """Undo all but the first `keep` effects, newest first. Pause at one that cannot be."""
        self.require_in_sync(undoing=keep)
        again = going_back(keep, then)
        try:
            pauses = (self._undo(effect, reply, again) for effect in self._ledger.standing(keep))
            return next(filter(None, pauses), then)
        finally:
            self._state["undos"] = self._ledger.undos

    def _undo(self, effect: Effect, reply: Mapping[str, Any], again: NextNode) -> NextNode | None:
        """Undo one effect. Returns a pause if the user must first approve or settle the undo."""
        tools, belief, said = self._tools, self._working.belief, _reply_about(effect, reply)
        if "happened" in said:
            effect.state, effect.undo = "undone", self._ledger.undos + 1
            self._ledger.write(effect)
            return None

        def pause(
            shown: str, why: str, kind: Literal["approval", "outcome"] = "outcome"
        ) -> NextNode:
            request = UserRequest(kind=kind, ticket=effect.ticket, action=shown, call=shown)
            advice = "" if kind == "approval" else f" {_ADVICE}"
            return asking(f"The undo of `{effect.shown}`{why}.{advice}", request, again)

        try:
            call = tools.interpreter.undo_call(belief, effect)
        except Illegal as error:
            return pause(effect.shown, f" cannot be worked out: {error}")
        after_unknown = effect.state == "undoing" and "retry" not in said
        if after_unknown and not call.repeatable:
            return pause(call.shown, f", `{call.shown}`, is in doubt: {cause_of(effect)}")
        if call.approve and not tools.skips(call) and not said.keys() & {"approve", "retry"}:
            return pause(call.shown, f", `{call.shown}`, needs approval", "approval")
        if unmet := tools.interpreter.checker(belief).admit(call):
            return pause(call.shown, f" is not allowed: {clipped(unmet)}")
        self._attempt_undo(effect, call, after_unknown)
        if effect.state == "undone":
            return None
        verdict = "failed" if effect.state == "done" else "is in doubt"
        return pause(call.shown, f", `{call.shown}`, {verdict}: {cause_of(effect)}")

    def _attempt_undo(self, effect: Effect, call: BoundCall, after_unknown: bool) -> None:
        effect.state, effect.error, effect.undo = "undoing", None, self._ledger.undos + 1
        effect.attempt += 1
        self._ledger.write(effect)
        self._run.emit("undo", call=call.shown, undone=effect.shown)
        try:
            key = f"{effect.key}-undo"
            result = self._make_safely(call, key, after_unknown, once=not call.repeatable)
            doubt = self._tools.result_doubt(self._working.belief, call, result)
            effect.error = doubt.why if doubt and doubt.firm else None
            effect.state = "undoing" if effect.error else "undone"
        except CallFailed as error:
            effect.state, effect.error = "done", str(error)
        except UnknownOutcome as error:
            effect.error = str(error)
        self._ledger.write(effect)


def ask_outcome(effect: Effect, action: str, why: str, then: NextNode, *, erred: bool) -> NextNode:
    """Pause until the user says what came of a call. If it `erred`, they may also reject it."""
    request = UserRequest(kind="outcome", ticket=effect.ticket, action=action, call=effect.shown)
    advice = _ADVICE
    if erred:
        request["erred"] = True
        advice += " If it did not happen and is the wrong call, reject it."
    return asking(f"{why}. {advice}", request, then)


def is_undone_since(effect: Effect, state: ToolState) -> bool:
    return effect.undo > state["undos"] and effect.state != "done"


def cause_of(effect: Effect) -> str:
    return clipped(effect.error or "the run stopped while it was under way")


def _reply_about(effect: Effect, reply: Mapping[str, Any]) -> Mapping[str, Any]:
    return reply if reply.get("ticket") == effect.ticket else {}
