"""What the middleware does for one agent's tools, apart from LangChain's hooks."""

import contextvars
import json
import logging
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from langgraph.types import interrupt
from typing_extensions import TypedDict

from ..domains.acting import Call, Unknown
from ..domains.tools import provenance, results
from ..domains.tools.checks import Checker
from ..domains.tools.proposed import calls_in
from ..domains.tools.tool import for_json, identifier
from ..domains.tools.toolbox import Toolbox
from ..nodes import permit
from ..state import values
from ..state.errors import Illegal, InputError
from ..state.goals import asking, pending
from ..state.outside import Request, rejection, reply_to
from .runtime import Graph

_log = logging.getLogger(__name__)


class Judged(TypedDict):
    """Kept in the agent's private state, from its model's turn to its tools'."""

    asked: str  # the name and arguments that were judged
    refusal: str | None
    flaws: list[str]


def asked(call: ToolCall) -> str:
    return json.dumps([call["name"], call["args"]], sort_keys=True, default=str)


@dataclass(frozen=True)
class Guard:
    """`chosen` names the guarded tools, and None means all. `debate` is the judgement graph."""

    box: Toolbox
    chosen: Collection[str] | None
    debate: Graph

    @property
    def _checker(self) -> Checker:
        return Checker(self.box, threading.Event())

    def guards(self, name: str) -> bool:
        """A tool with a policy is under it, chosen or not."""
        tool = self.box.tools.get(identifier(name))
        return tool is not None and (self._is_chosen(name) or bool(tool.policy.model_fields_set))

    def _is_chosen(self, name: str) -> bool:
        return self.chosen is None or identifier(name) in self.chosen

    def _call(self, call: ToolCall) -> Call:
        try:
            return self.box.call(identifier(call["name"]), (), values.normalise(call["args"]))
        except ValueError as error:
            raise Illegal(str(error)) from None

    def judge(
        self, calls: Sequence[ToolCall], messages: Sequence[BaseMessage]
    ) -> dict[str, Judged]:
        """The guarded calls of one turn stand or fall together."""
        guarded = [call for call in calls if self.guards(call["name"])]
        notes: list[str] = []
        vetoes = {asked(call): self._veto(call, messages, notes) for call in guarded}
        refusal, flaws = None, []
        if vetoed := next((call for call in guarded if vetoes[asked(call)]), None):
            refusal = f"it was made together with a call of {vetoed['name']} that was refused."
        elif debated := [self._call(call) for call in guarded if self._is_debated(call)]:
            others = [c for c in calls if c not in guarded or not self._is_debated(c)]
            notes += [f"Called at the same time: {asked(call)[:500]}" for call in others]
            refusal, flaws = self._debate(debated, messages, notes)
        return {
            call["id"] or "": {
                "asked": asked(call),
                "refusal": vetoes[asked(call)] or refusal,
                "flaws": flaws,
            }
            for call in guarded
        }

    def _is_debated(self, call: ToolCall) -> bool:
        """Unless the user chose it by name, a call that only reads is not worth a debate."""
        return self._is_chosen(call["name"]) and (
            self.chosen is not None or self._call(call).effect != "read"
        )

    def _veto(
        self, asked: ToolCall, messages: Sequence[BaseMessage], notes: list[str]
    ) -> str | None:
        try:
            call = self._call(asked)
        except Illegal as error:
            return f"{error}."
        if unmet := self._checker.unmet(call):
            return f"{unmet}."
        known = [*permit.supplied(messages), self.box.tools[call.tool].signature]
        challenge = provenance.challenge(call.arguments, known)
        if challenge and not permit.was_challenged(messages, challenge):
            return f"{challenge}. Look it up, or call again if it is meant to be new."
        notes += [f"Note that {challenge}."] if challenge else []
        return None

    def _debate(
        self, calls: Sequence[Call], messages: Sequence[BaseMessage], notes: Sequence[str]
    ) -> tuple[str | None, list[str]]:
        action = "\n".join(permit.call_text(call.tool, call.arguments) for call in calls)
        tools = [self.box.tools[name].signature for name in dict.fromkeys(c.tool for c in calls)]
        case = permit.case_of(messages, action, tools, notes)
        try:
            # In an empty context, nothing of the debate reaches the agent's streams or saver.
            verdict = contextvars.Context().run(self.debate.invoke, {"case": case})
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else type(error).__name__
            _log.warning("Tool calls are blocked, as they cannot be checked: %s", cause)
            return f"it could not be checked. {cause}", []
        return verdict["refusal"], verdict["flaws"]

    def clear(self, call: ToolCall, judged: Judged) -> ToolCall | str:
        """The call to run, or why none may. It interrupts for an approval."""
        if judged["refusal"]:
            return judged["refusal"]
        own, trouble = self._call(call), ""
        shown = permit.call_text(own.tool, own.arguments)
        request: Request = {"kind": "approval", "ticket": "", "action": shown, "call": shown}
        request["prediction"], request["objections"] = own.prediction, judged["flaws"]
        while own.approve:
            why = f"{trouble}`{own.shown}` needs approval."
            reply = reply_to(request, interrupt(pending(asking(why, request, {"to": "work"}))))
            if "approve" in reply:
                # The world may have changed while the user thought it over.
                return f"{unmet}." if (unmet := self._checker.unmet(own)) else call
            if "reject" in reply:
                return f"{rejection(reply)}."
            try:
                if "action" in reply:
                    return {**call, "args": self._replacement(own, str(reply["action"]))}
            except Illegal as error:
                trouble = f"Your action was refused: {error}. "
        return call

    def _replacement(self, own: Call, action: str) -> dict[str, Any]:
        calls = calls_in(action)
        if [name for name, _, _ in calls] != [own.tool]:
            raise Illegal(f"it must be one call of {own.tool}")
        call = self.box.call(*calls[0])
        if unmet := self._checker.unmet(call):
            raise Illegal(unmet)
        return for_json(call.arguments)

    def timeout(self, call: ToolCall) -> float | None:
        policy = self.box.tools[identifier(call["name"])].policy
        return policy.timeout if "timeout" in policy.model_fields_set else None

    def inspected(self, asked: ToolCall, ran: ToolCall, reply: Any) -> Any:
        """The tool's message, with what the agent must know about it."""
        if not isinstance(reply, ToolMessage):
            return reply
        call, said, failed = self._call(ran), [], reply.status == "error"
        if ran["args"] != asked["args"]:
            said.append(f"The user changed this call to {call.shown}.")
        if not failed:
            try:
                result = results.as_value(results.from_text(reply.text))
            except Unknown as error:
                return refused(asked, f"The call ran, but {error}.")
            if self.box.tools[call.tool].policy.strict and results.error_in(result):
                failed = True
            elif doubt := self._checker.doubt(call, result):
                said.append(f"The call ran, but {doubt.why}.")
                failed = doubt.firm
        content = reply.content
        if said:
            note = " ".join(said)
            content = f"{note}\n{content}" if isinstance(content, str) else [note, *content]
        return reply.model_copy(
            update={"content": content, "status": "error" if failed else "success"}
        )


def refused(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"] or "", name=call["name"], status="error")
