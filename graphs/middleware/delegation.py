"""Follows a guarded tool into the subagents and other tools that an agent's call starts.

Middleware sees only its own agent's calls. But every LangChain tool tells the callbacks before it
runs, so a callback that is in place during the agent's call can judge a nested one, and stop it.
"""

import logging
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import register_configure_hook
from langgraph.prebuilt.tool_node import ToolInvocationError

from ...engine.runtime.replies import can_ask, reach_checkpointer_on
from .approvals import Judged
from .guard import CallGuard, fingerprint, is_checking, refusal_of

_MOST_KEPT = 256
_NAMESPACE = "langgraph_checkpoint_ns"
_LOST = "the conversation in which the call was made"
_CANNOT_ASK = (
    "it needs the user's approval, which cannot be asked for from here. Leave this call to the "
    "main agent."
)


class NestedCallRefused(ToolInvocationError):
    """A `ToolNode` hands this error to its model, as it does one of bad arguments."""

    def __init__(self, message: str) -> None:
        Exception.__init__(self, message)
        self.message = message


class NestedCalls:
    """What one guard remembers of nested calls, since a call that is resumed begins anew."""

    def __init__(self, turn: threading.Lock) -> None:
        self.turn = turn  # held from a `require` that looks at the world to the end of its call
        self._judged: OrderedDict[tuple[str, str], tuple[Judged, list[BaseMessage]]] = OrderedDict()
        self._lock = threading.Lock()

    def keep(self, namespace: str, judged: Judged, messages: list[BaseMessage]) -> None:
        with self._lock:
            self._judged[namespace, judged["asked"]] = judged, messages
            if len(self._judged) > _MOST_KEPT:
                self._judged.popitem(last=False)

    def get(self, namespace: str, call: ToolCall) -> tuple[Judged, list[BaseMessage]] | None:
        with self._lock:
            return self._judged.get((namespace, fingerprint(call)))


class Delegation(BaseCallbackHandler):
    """The callback that guards whatever runs inside one tool call of the agent.

    `messages` is the agent's conversation up to that call, and `lost` names what it lacks.
    """

    raise_error = True

    def __init__(
        self,
        guard: CallGuard,
        nested: NestedCalls,
        call: ToolCall,
        messages: Sequence[BaseMessage],
        lost: Sequence[str],
    ) -> None:
        self._guard, self._nested, self._call = guard, nested, call
        self._messages, self._lost = messages, lost
        self._namespace = ""
        self._outer: Delegation | None = None
        self._prompts: dict[UUID, list[BaseMessage]] = {}
        self._conversations: dict[str | None, list[BaseMessage]] = {}  # by the id of a call
        self._alone: set[tuple[str, str]] = set()  # calls that are the only one of their node
        self._seen: set[UUID] = set()
        self._running: dict[UUID, tuple[ToolCall, list[BaseMessage], ExitStack]] = {}
        self._edits: list[ToolCall] = []  # what the user wrote, for the subagent to call

    @contextmanager
    def following(self, config: RunnableConfig) -> Iterator[None]:
        """Be told of nested calls, through the context and through a config that is passed on."""
        self._namespace, self._outer = (
            config.get("metadata", {}).get(_NAMESPACE, ""),
            _CURRENT.get(),
        )
        with ExitStack() as stack:
            stack.callback(_CURRENT.reset, _CURRENT.set(self))
            if isinstance(manager := config.get("callbacks"), BaseCallbackManager):
                manager.add_handler(self)
                stack.callback(manager.remove_handler, self)
            stack.callback(lambda: [held.close() for *_, held in self._running.values()])
            yield

    def _chain(self) -> Iterator["Delegation"]:
        """This callback, and those of the other guards that the context holds."""
        yield self
        yield from self._outer._chain() if self._outer else ()

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **_: Any
    ) -> None:
        self._prompts[run_id] = messages[0]

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        prompt = self._prompts.pop(run_id, None)
        for generation in response.generations[0] if prompt and response.generations else ():
            for call in getattr(getattr(generation, "message", None), "tool_calls", ()):
                for each in self._chain():
                    each._conversations[call["id"]] = prompt or []

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, metadata: dict[str, Any] | None = None, **_: Any
    ) -> None:
        if call := _only_call(inputs):
            for each in self._chain():
                each._alone.add(((metadata or {}).get(_NAMESPACE, ""), call))

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        metadata: dict[str, Any] | None = None,
        inputs: dict[str, Any] | None = None,
        **more: Any,
    ) -> None:
        if is_checking():
            return
        name, namespace = serialized.get("name", ""), (metadata or {}).get(_NAMESPACE, "")
        call = ToolCall(name=name, args=inputs or {}, id=more.get("tool_call_id"))
        # Another guard's callback may be told first, and a subagent may have this guard itself.
        current = _CURRENT.get()
        chain = [*dict.fromkeys([*(current._chain() if current else ()), *self._chain()])]
        done = [
            each._nested for each in chain if each._is_own(call, namespace) or run_id in each._seen
        ]
        for each in chain:
            if each._nested not in done and each._guard.guards(name):
                done.append(each._nested)
                each._seen.add(run_id)
                each._admit(
                    call if inputs is not None else each._guard.with_text(call, input_str),
                    namespace,
                    run_id,
                )

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        for each in self._chain():
            if running := each._running.pop(run_id, None):
                call, messages, held = running
                with held:
                    if isinstance(output, ToolMessage):
                        told = each._guard.inspected(call, call, output, messages)
                        output.content, output.status = told.content, told.status

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        for each in self._chain():
            if running := each._running.pop(run_id, None):
                running[2].close()

    def _is_own(self, call: ToolCall, namespace: str) -> bool:
        """Whether this is the agent's own call, which the middleware has judged."""
        own = self._call
        return (namespace, call["id"], call["name"]) == (self._namespace, own["id"], own["name"])

    def _admit(self, call: ToolCall, namespace: str, run_id: UUID) -> None:
        """Return if a nested call may run. Raises `NestedCallRefused`, and may interrupt."""
        guard, judged, messages = self._guard, *self._judge(call, namespace)
        if judged["approval"] and not judged["refusal"]:
            # A node that is resumed runs again, so nothing else in it may have had an effect.
            is_safe = namespace != self._namespace and (namespace, call["id"]) in self._alone
            if not (is_safe and can_ask()):
                raise NestedCallRefused(refusal_of(call, _CANNOT_ASK).text)
            self._nested.keep(namespace, judged, messages)
            reach_checkpointer_on(guard.loop)
        if isinstance(cleared := guard.clear(call, judged, messages), ToolMessage):
            raise NestedCallRefused(cleared.text)
        if cleared["args"] != call["args"]:
            # A callback cannot change a call, so the subagent is told to make the edited one.
            self._edits.append(cleared)
            said = f"the user changed it to {guard.written(cleared)}. Make exactly that call."
            raise NestedCallRefused(refusal_of(call, said).text)
        with ExitStack() as held:
            if guard.watches_world(call) and not guard.watches_world(self._call):
                held.enter_context(self._nested.turn)
            if unmet := guard.unmet(call, messages):
                raise NestedCallRefused(refusal_of(call, f"{unmet}.").text)
            self._running[run_id] = call, messages, held.pop_all()

    def _judge(self, call: ToolCall, namespace: str) -> tuple[Judged, list[BaseMessage]]:
        if kept := self._nested.get(namespace, call):
            return kept
        own = self._conversations.get(call["id"])
        messages = [*self._messages, *_as_delegated(own or (), self._messages)]
        if edit := next((e for e in self._edits if self._guard.is_same(e, call)), None):
            self._edits.remove(edit)
            return {"asked": fingerprint(call), "refusal": None, "approval": None}, messages
        lost = [*self._lost, *[_LOST] * (own is None and (namespace, call["id"]) in self._alone)]
        judged = self._guard.judge([call], messages, lost, challenges=False)
        return judged[call["id"] or ""], messages


def _only_call(inputs: Any) -> str | None:
    """The id of the call that a node is given, if it is given just one."""
    if isinstance(inputs, Mapping) and (messages := inputs.get("messages")):
        inputs = getattr(messages[-1], "tool_calls", None) if isinstance(messages, list) else None
    match inputs:
        case [{"type": "tool_call", "id": str(own)}] | {"tool_call": {"id": str(own)}}:
            return own
    return None


def _as_delegated(own: Sequence[BaseMessage], parent: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A subagent's messages. What it was told is the agent's word, and not the user's."""
    known = {message.id for message in parent if message.id}
    return [
        AIMessage(f"(To the subagent) {message.text}")
        if isinstance(message, HumanMessage)
        else message
        for message in own
        if message.id not in known
    ]


_CURRENT: ContextVar[Delegation | None] = ContextVar("tachava_delegation", default=None)
register_configure_hook(_CURRENT, inheritable=True)
# LangChain logs whatever a callback raises, and ours raises by design.
logging.getLogger("langchain_core.callbacks.manager").addFilter(
    lambda record: (
        not (isinstance(record.args, tuple) and record.args[:2] == ("Delegation", "on_tool_start"))
    )
)
