"""Judges an agent's tool calls: the policy's checks, further samples, a debate, and approval."""

import asyncio
import contextvars
import json
import logging
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import Command

from ...engine.runtime.compile import Graph
from ...engine.runtime.replies import can_ask
from ...jobs.tools import provenance
from ...jobs.tools.approval import as_json, edited_arguments
from ...jobs.tools.checks import Checker, ResultDoubt
from ...jobs.tools.toolbox import results
from ...jobs.tools.toolbox.call import BoundCall, UnknownOutcome, clipped, literal_calls, written
from ...jobs.tools.toolbox.tool import KEY, identifier
from ...jobs.tools.toolbox.toolbox import Toolbox, echoes
from ...state import values
from ...state.errors import Illegal, InputError
from ...state.settings import Settings
from ...state.user_request import UserRequest, rejection
from . import conversation, samples
from .approvals import Judged, replies_on
from .review import Verdict

_REPEAT = "It repeats another call of the same turn."

_REFUSED = "This call was not run"
_NOBODY_TO_ASK = "Nobody can be asked for approval, as the agent has no checkpointer."
_TOO_LONG = "the call, the system prompt and the user's last message, which exceed their window"
_MEDIA = "the conversation, since their provider refused it with its attachments"
_NAMED_UNSEEN = 3

_CHECKING = contextvars.ContextVar("tachava_checking", default=False)

_log = logging.getLogger(__name__)


class _Veto(NamedTuple):
    why: str | None = None
    made_up: Sequence[str] = ()


def fingerprint(call: ToolCall) -> str:
    return json.dumps([call["name"], call["args"]], sort_keys=True, default=str)


def is_checking() -> bool:
    """Whether a guard's own check is running, whose calls of tools need no guard."""
    return _CHECKING.get()


@dataclass(frozen=True)
class CallGuard:
    """Guards one agent's tools: those that are `chosen`, or all of them if that is None."""

    box: Toolbox
    chosen: Collection[str] | None
    debate: Graph
    settings: Settings  # the debate's
    loop: asyncio.AbstractEventLoop | None = None  # the agent's, if it runs asynchronously

    @contextmanager
    def _checking(self, messages: Sequence[BaseMessage]) -> Iterator[Checker]:
        token = _CHECKING.set(True)
        try:
            yield Checker(self.box, threading.Event(), messages=messages, loop=self.loop)
        finally:
            _CHECKING.reset(token)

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
        self,
        calls: Sequence[ToolCall],
        messages: Sequence[BaseMessage],
        lost: Sequence[str] = (),
        draw: samples.Draw | None = None,
        first_wave: int = 0,
        *,
        challenges: bool = True,
    ) -> dict[str, Judged]:
        """Judge the guarded calls of one turn, by their ids. They stand or fall together.

        `lost` names what the agent's model was shown and `messages` lack. `draw` gives further
        samples of the turn. With `challenges`, an id that nobody gave is sent back once.
        """
        guarded = [call for call in calls if self.guards(call["name"])]
        notes: list[str] = []
        vetoes = {
            fingerprint(call): self._veto(call, messages, notes, challenges) for call in guarded
        }
        refusal, flaws, unseen, debated = None, [], "", []
        if vetoed := next((call for call in guarded if vetoes[fingerprint(call)].why), None):
            refusal = f"it was made together with a call of {vetoed['name']} that was refused."
        elif debated := [call for call in guarded if self._is_debated(call)]:
            others = (written(c["name"], c["args"]) for c in calls if c not in debated)
            notes += [f"Called at the same time: {call}" for call in others]
            own = self._choice(debated, debated)

            def others_drawn(count: int) -> list[samples.Choice]:
                return [self._sampled(turn) for turn in (draw(count) if draw else ())]

            votes = samples.vote(own, others_drawn, first_wave)
            verdict = self._debate([*map(self._call, debated)], votes, messages, notes)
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

    def _choice(self, guarded: Sequence[ToolCall], shown: Sequence[ToolCall]) -> samples.Choice:
        keys = (samples.call_key(identifier(c["name"]), self._arguments(c)) for c in guarded)
        return samples.Choice(frozenset(keys), "\n".join(map(self.written, shown)))

    def _sampled(self, turn: AIMessage) -> samples.Choice:
        guarded = [c for c in turn.tool_calls if self.guards(c["name"]) and self._is_debated(c)]
        if turn.tool_calls:
            return self._choice(guarded, guarded or turn.tool_calls)
        return samples.Choice(frozenset(), f"# No call. It replies: {' '.join(turn.text.split())}")

    def _arguments(self, call: ToolCall) -> dict[str, Any]:
        """With the defaults, unless they do not fit the schema."""
        try:
            return self.box.tools[identifier(call["name"])].with_defaults(
                self._call(call).arguments
            )
        except Illegal:
            return {"unfit": fingerprint(call)}

    def written(self, call: ToolCall) -> str:
        """A call as Python."""
        try:
            is_known = identifier(call["name"]) in self.box.tools
            return written(
                identifier(call["name"]), self._call(call).arguments if is_known else call["args"]
            )
        except Illegal:
            return written(identifier(call["name"]), call["args"])

    def is_same(self, call: ToolCall, other: ToolCall) -> bool:
        """Whether two calls are equal, however they were written."""
        return call["name"] == other["name"] and self._arguments(call) == self._arguments(other)

    def with_text(self, call: ToolCall, text: str) -> ToolCall:
        """The call of a tool that was given one text in the place of named arguments."""
        names = self.box.tools[identifier(call["name"])].parameters
        return {**call, "args": dict(zip(names, [text], strict=False))}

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
        return {
            "kind": "approval",
            "ticket": "",
            "action": shown,
            "call": shown,
            "tool": asked["name"],
            "arguments": as_json(self.box.tools[call.tool], call),
            "prediction": call.prediction(),
            "objections": [unseen, *flaws] if unseen else flaws,
        }

    def _is_debated(self, call: ToolCall) -> bool:
        """Unless the user chose it by name, a call that only reads is not worth a debate."""
        return self._is_chosen(call["name"]) and (
            self.chosen is not None or self.box.tools[identifier(call["name"])].effect != "read"
        )

    def _veto(
        self, asked: ToolCall, messages: Sequence[BaseMessage], notes: list[str], challenges: bool
    ) -> _Veto:
        """Why a call is refused with no debate. A lesser doubt is added to the judges' `notes`."""
        try:
            call = self._call(asked)
        except Illegal as error:
            return _Veto(f"{str(error).rstrip('.')}.")
        if unmet := self.unmet(asked, messages):
            return _Veto(f"{unmet}.")
        known = conversation.supplied(messages), self.box.tools[call.tool].signature
        if not (names := provenance.made_up(call.arguments, *known)):
            return _Veto()
        challenge = provenance.challenge(names)
        if conversation.has_media(messages):  # only a model can tell what an attachment holds
            notes.append(f"Note that {challenge} as text. An attachment may show it.")
            return _Veto()
        ids = provenance.made_up(call.arguments, *known, only_ids=True)
        if ids and challenges and not conversation.was_challenged(messages, ids):
            advice = "Look it up, or call again if it is meant to be new."
            return _Veto(f"{provenance.challenge(ids)}. {advice}", ids)
        notes.append(f"Note that {challenge}. It may be made up, or rightly derived or new.")
        return _Veto()

    def _debate(
        self,
        calls: Sequence[BoundCall],
        votes: dict[str, int],
        messages: Sequence[BaseMessage],
        notes: Sequence[str],
    ) -> Verdict:
        called = dict.fromkeys(call.tool for call in calls)
        proposed = conversation.Proposed(
            conversation=list(messages),
            votes=votes,
            tools=[self.box.tools[name].signature for name in called],
            other_tools=[t.signature for name, t in self.box.tools.items() if name not in called],
            notes=list(notes),
        )
        traced: RunnableConfig = {
            "callbacks": ensure_config().get("callbacks"),
            "tags": [TAG_NOSTREAM],
            "run_name": "guard",
        }
        try:
            # In an empty context, the debate reaches the agent's callbacks, but not its saver.
            verdict: Any = contextvars.Context().run(
                self.debate.invoke, proposed, traced, context=self._advocates_for(votes)
            )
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

    def _advocates_for(self, votes: dict[str, int]) -> Settings:
        """Samples take the place of some advocates, unless the user has set their number.

        Where the samples all agree, only an advocate can find a mistake that they share.
        """
        if "advocates" in self.settings.model_fields_set or sum(votes.values()) == 1:
            return Settings()
        return Settings(advocates=2 if len(votes) == 1 else 1)

    def clear(
        self, call: ToolCall, judged: Judged, messages: Sequence[BaseMessage]
    ) -> ToolCall | ToolMessage:
        """The call to run, or the refusal to send back. It may interrupt, to ask the user."""
        if judged["refusal"]:
            return refusal_of(call, judged["refusal"], judged.get("made_up", []))
        if not (request := judged["approval"]):
            return call
        reply = judged.get("reply") or replies_on([request], judged.get("unseen", ""))[0]
        while reply.keys() & {"action", "edit"}:
            try:
                arguments = self._replacement(self._call(call), reply, messages)
                kept = {name: value for name, value in call["args"].items() if name == KEY}
                return {**call, "args": arguments | kept}
            except Illegal as error:
                trouble = f"Your action was refused: {str(error).rstrip('.')}."
                (reply,) = replies_on([{**request, "trouble": trouble}])
        return call if "approve" in reply else refusal_of(call, f"{rejection(reply)}.")

    def watches_world(self, call: ToolCall) -> bool:
        """Whether a call's `require` looks at something that another call could change."""
        tool = self.box.tools.get(identifier(call["name"]))
        return tool is not None and self.box.looks_at_world(*tool.policy.require)

    def unmet(self, call: ToolCall, messages: Sequence[BaseMessage]) -> str | None:
        with self._checking(messages) as checker:
            return checker.unmet(self._call(call))

    def _replacement(
        self, own: BoundCall, reply: dict[str, Any], messages: Sequence[BaseMessage]
    ) -> dict[str, Any]:
        """The arguments that the user gave in the place of a call's. Raises `Illegal`."""
        if "edit" in reply:
            calls = [(own.tool, [], edited_arguments(reply["edit"], own.tool))]
        else:
            calls = literal_calls(str(reply["action"]))
        if [name for name, _, _ in calls] != [own.tool]:
            raise Illegal(f"it must be one call of {own.tool}")
        call = self.box.call(*calls[0])
        with self._checking(messages) as checker:
            if unmet := checker.unmet(call):
                raise Illegal(unmet)
        return values.with_floats(self.box.tools[call.tool].as_declared(call.arguments))

    def _doubt(
        self, call: BoundCall, result: Any, text: str, messages: Sequence[BaseMessage]
    ) -> ResultDoubt | None:
        """A message does not say whether 12345 was a number, so text is tried if that fails."""
        with self._checking(messages) as checker:
            doubt = checker.doubt(call, result)
            is_mistyped = doubt and doubt.is_unevaluated and result != text
            return checker.doubt(call, text) if is_mistyped else doubt

    def timeout(self, call: ToolCall) -> float | None:
        policy = self.box.tools[identifier(call["name"])].policy
        return policy.timeout if "timeout" in policy.model_fields_set else None

    def inspected(
        self, asked: ToolCall, ran: ToolCall, reply: Any, messages: Sequence[BaseMessage]
    ) -> Any:
        """The tool's message, with what the agent must know about it."""
        if isinstance(reply, Command) and isinstance(reply.update, dict):
            said = reply.update.get("messages", [])
            noted = [self.inspected(asked, ran, message, messages) for message in said]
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
            elif doubt := self._doubt(call, result, reply.text, messages):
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


def error_reply(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"] or "", name=call["name"], status="error")


def refusal_of(call: ToolCall, why: str, made_up: Sequence[str] = ()) -> ToolMessage:
    # A check's own reason may end with a full stop already.
    message = error_reply(call, f"{_REFUSED}: {why[:-1] if why.endswith('..') else why}")
    message.artifact = {conversation.MADE_UP: list(made_up)} if made_up else None
    return message
