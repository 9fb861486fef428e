"""Judges an agent's tool calls: the policy's checks, then a debate, then the user's approval."""

import contextvars
import json
import logging
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NotRequired

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from langgraph.types import Command
from typing_extensions import TypedDict

from ...engine.runtime.compile import Graph
from ...engine.runtime.replies import ask, can_ask
from ...jobs.tools import provenance
from ...jobs.tools.checks import Checker, ResultDoubt
from ...jobs.tools.toolbox import results
from ...jobs.tools.toolbox.call import BoundCall, UnknownOutcome, clipped, literal_calls, written
from ...jobs.tools.toolbox.tool import KEY, for_json, identifier
from ...jobs.tools.toolbox.toolbox import Toolbox, echoes
from ...state import values
from ...state.errors import Illegal, InputError
from ...state.goals import WORK, asking, pending
from ...state.user_request import UserRequest, rejection, reply_to
from . import conversation
from .review import Verdict

_REPEAT = "It repeats another call of the same turn."

_REFUSED = "This call was not run"
_NOBODY_TO_ASK = "Nobody can be asked for approval, as the agent has no checkpointer."
_TOO_LONG = "the call, the system prompt and the user's last message, which exceed their window"
_MEDIA = "the conversation, since their provider refused it with its attachments"
_NAMED_UNSEEN = 3

_log = logging.getLogger(__name__)


class Judged(TypedDict):
    """The judgement on one call, which the agent's private state holds until the call is run."""

    asked: str  # the name and arguments that were judged
    refusal: str | None
    approval: UserRequest | None  # what the user must be asked first
    reply: NotRequired[dict[str, Any]]  # the user's
    made_up: NotRequired[list[str]]  # the ids for which the call is refused
    unseen: NotRequired[str]  # why the user is asked, if it is for what the judges did not see


class _Veto(NamedTuple):
    why: str | None = None
    made_up: Sequence[str] = ()


def fingerprint(call: ToolCall) -> str:
    return json.dumps([call["name"], call["args"]], sort_keys=True, default=str)


@dataclass(frozen=True)
class CallGuard:
    """Guards one agent's tools: those that are `chosen`, or all of them if that is None."""

    box: Toolbox
    chosen: Collection[str] | None
    debate: Graph

    @property
    def _checker(self) -> Checker:
        return Checker(self.box, threading.Event())

    def guards(self, name: str) -> bool:
        """Whether a tool is guarded. One that has a policy is, even if it is not chosen."""
        tool = self.box.tools.get(identifier(name))
        return tool is not None and (self._is_chosen(name) or bool(tool.policy.model_fields_set))

    def _is_chosen(self, name: str) -> bool:
        return self.chosen is None or identifier(name) in self.chosen

    def _call(self, call: ToolCall) -> BoundCall:
        try:
            arguments = {name: value for name, value in call["args"].items() if name != KEY}
            return self.box.call(identifier(call["name"]), (), values.normalise(arguments))
        except ValueError as error:
            raise Illegal(str(error)) from None

    def judge(
        self, calls: Sequence[ToolCall], messages: Sequence[BaseMessage], lost: Sequence[str] = ()
    ) -> dict[str, Judged]:
        """Judge the guarded calls of one turn, by their ids. They stand or fall together.

        `lost` names what the agent's model was shown and `messages` lack.
        """
        guarded = [call for call in calls if self.guards(call["name"])]
        notes: list[str] = []
        vetoes = {fingerprint(call): self._veto(call, messages, notes) for call in guarded}
        refusal, flaws, unseen, debated = None, [], "", []
        if vetoed := next((call for call in guarded if vetoes[fingerprint(call)].why), None):
            refusal = f"it was made together with a call of {vetoed['name']} that was refused."
        elif debated := [call for call in guarded if self._is_debated(call)]:
            others = (written(c["name"], c["args"]) for c in calls if c not in debated)
            notes += [f"Called at the same time: {call}" for call in others]
            verdict = self._debate([*map(self._call, debated)], messages, notes)
            refusal, flaws = verdict["refusal"], verdict["flaws"]
            # Judges who lack a part of the facts may be wrong either way, so the user decides.
            if (unseen := _not_seen([*lost, *verdict["unseen"]])) and can_ask():
                refusal = None
            elif unseen:
                refusal = f"{refusal or 'it could not be checked.'} {unseen} {_NOBODY_TO_ASK}"
        judged: dict[str, Judged] = {}
        for place, call in enumerate(guarded):
            veto, why = vetoes[fingerprint(call)], unseen if call in debated else ""
            judged[call["id"] or ""] = {
                "asked": fingerprint(call),
                "refusal": veto.why or refusal,
                "made_up": list(veto.made_up),
                "approval": None if refusal else self._approval(call, guarded[:place], flaws, why),
                "unseen": why,
            }
        return judged

    def repeats(self, call: ToolCall, earlier: Sequence[ToolCall]) -> bool:
        """Whether a call is one of `earlier` again, however written, and not safe to repeat."""
        stamp = self._stamp(call)
        return bool(stamp) and any(stamp == self._stamp(other) for other in earlier)

    def _stamp(self, asked: ToolCall) -> str | None:
        try:
            call = self._call(asked) if self.guards(asked["name"]) else None
        except Illegal:
            return None
        return call.stamp if call and not call.repeatable else None

    def _approval(
        self, asked: ToolCall, earlier: Sequence[ToolCall], flaws: list[str], unseen: str
    ) -> UserRequest | None:
        call = self._call(asked)
        if not (call.approve or unseen):
            return None
        flaws = [*flaws, _REPEAT] if self.repeats(asked, earlier) else flaws
        shown = written(call.tool, call.arguments)
        request: UserRequest = {"kind": "approval", "ticket": "", "action": shown, "call": shown}
        request["prediction"] = call.prediction()
        request["objections"] = [unseen, *flaws] if unseen else flaws
        return request

    def _is_debated(self, call: ToolCall) -> bool:
        """Unless the user chose it by name, a call that only reads is not worth a debate."""
        return self._is_chosen(call["name"]) and (
            self.chosen is not None or self._call(call).effect != "read"
        )

    def _veto(self, asked: ToolCall, messages: Sequence[BaseMessage], notes: list[str]) -> _Veto:
        """Why a call is refused with no debate. A lesser doubt is added to the judges' `notes`."""
        try:
            call = self._call(asked)
        except Illegal as error:
            return _Veto(f"{str(error).rstrip('.')}.")
        if unmet := self._checker.unmet(call):
            return _Veto(f"{unmet}.")
        known = conversation.supplied(messages), self.box.tools[call.tool].signature
        if not (names := provenance.made_up(call.arguments, *known)):
            return _Veto()
        challenge = provenance.challenge(names)
        if conversation.has_media(messages):  # only a model can tell what an attachment holds
            notes.append(f"Note that {challenge} as text. An attachment may show it.")
            return _Veto()
        ids = provenance.made_up(call.arguments, *known, only_ids=True)
        if ids and not conversation.was_challenged(messages, ids):
            advice = "Look it up, or call again if it is meant to be new."
            return _Veto(f"{provenance.challenge(ids)}. {advice}", ids)
        notes.append(f"Note that {challenge}. It may be made up, or rightly derived or new.")
        return _Veto()

    def _debate(
        self, calls: Sequence[BoundCall], messages: Sequence[BaseMessage], notes: Sequence[str]
    ) -> Verdict:
        called = dict.fromkeys(call.tool for call in calls)
        proposed = conversation.Proposed(
            conversation=list(messages),
            action="\n".join(written(call.tool, call.arguments) for call in calls),
            tools=[self.box.tools[name].signature for name in called],
            other_tools=[t.signature for name, t in self.box.tools.items() if name not in called],
            notes=list(notes),
        )
        try:
            # In an empty context, nothing of the debate reaches the agent's streams or saver.
            verdict: Any = contextvars.Context().run(self.debate.invoke, proposed)
        except conversation.ConversationTooLong:
            return Verdict(refusal=None, flaws=[], unseen=[_TOO_LONG])
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else type(error).__name__
            _log.warning("Tool calls are blocked, as they cannot be checked: %s", cause)
            # A model with no profile shows only by such an error that it takes no images.
            unseen = (
                [_MEDIA]
                if isinstance(error, InputError) and conversation.has_media(messages)
                else []
            )
            return Verdict(refusal=f"it could not be checked. {cause}", flaws=[], unseen=unseen)
        return verdict

    def clear(self, call: ToolCall, judged: Judged) -> ToolCall | ToolMessage:
        """The call to run, or the refusal to send back. It may interrupt, to ask the user."""
        if judged["refusal"]:
            return refusal_of(call, judged["refusal"], judged.get("made_up", []))
        if not (request := judged["approval"]):
            return call
        reply = judged.get("reply") or approval(request, judged.get("unseen", ""))
        while "action" in reply:
            try:
                arguments = self._replacement(self._call(call), str(reply["action"]))
                kept = {name: value for name, value in call["args"].items() if name == KEY}
                return {**call, "args": arguments | kept}
            except Illegal as error:
                reply = approval(request, f"Your action was refused: {error}.")
        return call if "approve" in reply else refusal_of(call, f"{rejection(reply)}.")

    def watches_world(self, call: ToolCall) -> bool:
        """Whether a call's `require` looks at something that another call could change."""
        return self._checker.watches_world(identifier(call["name"]))

    def unmet(self, call: ToolCall) -> str | None:
        return self._checker.unmet(self._call(call))

    def _replacement(self, own: BoundCall, action: str) -> dict[str, Any]:
        calls = literal_calls(action)
        if [name for name, _, _ in calls] != [own.tool]:
            raise Illegal(f"it must be one call of {own.tool}")
        call = self.box.call(*calls[0])
        if unmet := self._checker.unmet(call):
            raise Illegal(unmet)
        return for_json(self.box.tools[call.tool].as_declared(call.arguments))

    def _doubt(self, call: BoundCall, result: Any, text: str) -> ResultDoubt | None:
        """A message does not say whether 12345 was a number, so text is tried if that fails."""
        doubt = self._checker.doubt(call, result)
        is_mistyped = doubt and doubt.is_unevaluated and result != text
        return self._checker.doubt(call, text) if is_mistyped else doubt

    def timeout(self, call: ToolCall) -> float | None:
        policy = self.box.tools[identifier(call["name"])].policy
        return policy.timeout if "timeout" in policy.model_fields_set else None

    def inspected(self, asked: ToolCall, ran: ToolCall, reply: Any) -> Any:
        """The tool's message, with what the agent must know about it."""
        if isinstance(reply, Command) and isinstance(reply.update, dict):
            messages = reply.update.get("messages", [])
            noted = [self.inspected(asked, ran, message) for message in messages]
            return replace(reply, update={**reply.update, "messages": noted}) if noted else reply
        if not isinstance(reply, ToolMessage) or reply.tool_call_id != asked["id"]:
            return reply
        call, said, failed = self._call(ran), [], reply.status == "error"
        if ran["args"] != asked["args"]:
            said.append(f"The user changed this call to {written(call.tool, call.arguments)}.")
        if not failed:
            try:
                result = results.as_value(results.from_text(reply.text))
            except UnknownOutcome as error:
                return error_reply(asked, f"The call ran, but {error}.")
            if self.box.tools[call.tool].policy.strict and results.error_in(result):
                failed = not echoes(call, result)
            elif doubt := self._doubt(call, result, reply.text):
                said.append(f"The call ran, but {clipped(doubt.why)}.")  # the result itself follows
                failed = doubt.firm
        content = reply.content
        if said:
            note = " ".join(said)
            content = f"{note}\n{content}" if isinstance(content, str) else [note, *content]
        return reply.model_copy(
            update={"content": content, "status": "error" if failed else "success"}
        )


def _not_seen(unseen: Sequence[str]) -> str:
    if not unseen:
        return ""
    more = f"; and {len(unseen) - _NAMED_UNSEEN} more" if len(unseen) > _NAMED_UNSEEN else ""
    return (
        f"The guard's judges could not be shown all of {'; '.join(unseen[:_NAMED_UNSEEN])}{more}."
    )


def approval(request: UserRequest, trouble: str = "") -> dict[str, Any]:
    """Interrupt until the user plainly approves, rejects or replaces a call."""
    why = f"{trouble} `{request['call'][:600]}` needs approval.".strip()
    asked = pending(asking(why, request, WORK))
    while not (reply := reply_to(request, ask(asked))):
        pass
    return reply


def with_approvals(judged: dict[str, Judged]) -> dict[str, Judged]:
    """Ask before any call of the turn runs, since rejecting one refuses the others too."""
    replies = {}
    for name, entry in judged.items():
        if entry["approval"] and not entry["refusal"]:
            replies[name] = approval(entry["approval"], entry.get("unseen", ""))
            if "reject" in replies[name]:
                fellow = "it was made together with a call that the user rejected."
                own = f"{rejection(replies[name])}."
                return {
                    n: {**j, "refusal": own if n == name else fellow} for n, j in judged.items()
                }
    return {n: {**j, "reply": replies[n]} if n in replies else j for n, j in judged.items()}


def error_reply(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"] or "", name=call["name"], status="error")


def refusal_of(call: ToolCall, why: str, made_up: Sequence[str] = ()) -> ToolMessage:
    message = error_reply(call, f"{_REFUSED}: {why}")
    message.artifact = {conversation.MADE_UP: list(made_up)} if made_up else None
    return message
