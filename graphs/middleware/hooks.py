"""Puts an agent's tool calls before the verifier, the advocates and the consolidator."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from ...engine.runtime.replies import in_thread
from ...jobs.tools.toolbox.policy import ToolPolicy, policy_of
from ...jobs.tools.toolbox.tool import identifier
from ...jobs.tools.toolbox.toolbox import Toolbox
from ...models.role_models import ModelChoice
from ...state.errors import InputError
from ...state.settings import Settings
from ...state.text import suggestion
from ...state.threads import watch
from ..call_review import create_call_review
from . import turns
from .case import REFUSED, case_of
from .guard import CallGuard, Judged, asked, refused, with_approvals
from .sent import Sent, SystemPrompts

_JUDGED = "tachava_judged"
_PROMPT = "tachava_prompt"
_LOST_PROMPT = "the system prompt, which is not kept when the program restarts"
_TIMED_OUT = "The outcome of this call is unknown: it timed out. Check before you repeat it."
_SHARED_ID = "calls of its turn share an id. Make them one at a time."
_REPEATED = "it repeats another call of the same turn. If it is wanted twice, make it again."

ToolReply = ToolMessage | Command[Any]


class _State(AgentState[Any]):
    tachava_judged: NotRequired[Annotated[dict[str, Judged], PrivateStateAttr]]
    tachava_prompt: NotRequired[Annotated[str, PrivateStateAttr]]  # its key in `SystemPrompts`


class DeliberationMiddleware(AgentMiddleware[Any, Any, Any]):
    """For `langchain.agents.create_agent`. A refused call is answered with the reason.

    `tools` chooses the tools to guard, as objects or by name; without it, all are guarded.
    `policy` is that of `Tools`. If `model` cannot be reached, guarded calls do not run.
    """

    state_schema = _State

    def __init__(
        self,
        model: ModelChoice | None = None,
        *,
        tools: Sequence[str | BaseTool | Callable[..., Any]] | None = None,
        policy: Mapping[str, Mapping[str, Any]] | None = None,
        settings: Settings | None = None,
    ) -> None:
        super().__init__()
        tools = [tools] if isinstance(tools, str | BaseTool) else tools
        self._chosen = None if tools is None else {identifier(_name(tool)) for tool in tools}
        self._policies = {
            identifier(name): _without_undo(policy_of(name, given))
            for name, given in (policy or {}).items()
        }
        self._known = {_name(tool): tool for tool in tools or () if not isinstance(tool, str)}
        self._debate = create_call_review(model, settings or Settings(), case_of)
        self._prompts = SystemPrompts()
        self._built: CallGuard | None = None
        self._lock = threading.Lock()
        # Held from a `require` that looks at the world to the end of its call.
        self._turn = threading.Lock()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        sent, asking, tries = Sent(), request, 1
        with sent.watching():
            while flaw := turns.flaw_in((response := handler(asking)).result):
                asking, tries = _corrected(request, flaw, tries), tries + 1
        added = sent.beside(request.system_message, asking.messages, response.result)
        return self._judged(request, response, added)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        sent, asking, tries = Sent(), request, 1
        with sent.watching():
            while flaw := turns.flaw_in((response := await handler(asking)).result):
                asking, tries = _corrected(request, flaw, tries), tries + 1
        added = sent.beside(request.system_message, asking.messages, response.result)
        return await asyncio.to_thread(self._judged, request, response, added)

    def after_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        judged = state.get(_JUDGED, {})
        waiting = any(entry["approval"] and "reply" not in entry for entry in judged.values())
        return {_JUDGED: with_approvals(judged)} if waiting else None

    async def aafter_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await in_thread(self.after_model, state, runtime)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolReply]
    ) -> ToolReply:
        guard, call = self._cleared(request)
        if guard is None or isinstance(call, str):
            return _refusal(request, call) if isinstance(call, str) else handler(request)
        run, seconds = partial(handler, request.override(tool_call=call)), guard.timeout(call)
        with self._turn if guard.watches_world(call) else nullcontext():
            if unmet := guard.unmet(call):
                return _refusal(request, f"{unmet}.")
            try:
                reply = run() if seconds is None else watch(run, seconds, threading.Event())
            except TimeoutError:
                return refused(call, _TIMED_OUT)
            return guard.inspected(request.tool_call, call, reply)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolReply]]
    ) -> ToolReply:
        guard, call = await in_thread(self._cleared, request)
        if guard is None or isinstance(call, str):
            return _refusal(request, call) if isinstance(call, str) else await handler(request)
        async with _holding(self._turn) if guard.watches_world(call) else nullcontext():
            if unmet := await asyncio.to_thread(guard.unmet, call):
                return _refusal(request, f"{unmet}.")
            try:
                async with asyncio.timeout(guard.timeout(call)):
                    reply = await handler(request.override(tool_call=call))
            except TimeoutError:
                return refused(call, _TIMED_OUT)
            return await asyncio.to_thread(guard.inspected, request.tool_call, call, reply)

    def _judged(
        self, request: ModelRequest[Any], response: ModelResponse[Any], added: list[BaseMessage]
    ) -> ExtendedModelResponse[Any]:
        """`added` is what the model was sent beside the conversation."""
        response = replace(response, result=[*map(turns.with_own_ids, response.result)])
        calls = [c for m in response.result if isinstance(m, AIMessage) for c in m.tool_calls]
        guard = self._guard(request.tools)
        # What the agent says with its calls is the conversation's last message.
        said = [AIMessage(m.text) for m in response.result if isinstance(m, AIMessage) and m.text]
        judged = guard.judge(calls, [*added, *request.messages, *said]) if guard else {}
        update = {_JUDGED: judged, _PROMPT: self._prompts.keep(added)}
        return ExtendedModelResponse(response, Command(update=update))

    def _cleared(self, request: ToolCallRequest) -> tuple[CallGuard | None, ToolCall | str]:
        """The guard of this call if it has one, and the call to run or why none may."""
        call = request.tool_call
        guard = self._guard([*getattr(request.runtime, "tools", ()), request.tool])
        if guard is None or not guard.guards(call["name"]):
            return None, call
        before, turn = turns.last_turn(request.state["messages"])
        ids = [other["id"] for other in turn]
        if len({*ids}) < len(ids):  # other middleware, or an earlier version, wrote this turn
            return guard, _SHARED_ID
        judged = request.state.get(_JUDGED, {}).get(call["id"] or "")
        if judged is None or judged["asked"] != asked(call):
            # Something changed the call after the model's turn, so it is judged as it now is.
            added = self._prompts.get(request.state.get(_PROMPT, ""))
            lost = [_LOST_PROMPT] if added is None else []
            judged = guard.judge([call], [*(added or ()), *before], lost)[call["id"] or ""]
        if not judged["refusal"] and not judged["approval"] and call["id"] in ids:
            *earlier, written = turn[: ids.index(call["id"]) + 1]
            if guard.repeats(written, earlier) or guard.repeats(call, earlier):
                return guard, _REPEATED
        return guard, guard.clear(call, judged)

    def _guard(self, tools: Sequence[Any]) -> CallGuard | None:
        """Built from the agent's own tools, which a middleware learns of only as it runs."""
        with self._lock:
            new = {t.name: t for t in tools if isinstance(t, BaseTool)}
            if self._built is None or any(self._known.get(n) is not t for n, t in new.items()):
                self._known |= new
                names = {identifier(name) for name in self._known}
                if unknown := sorted({*(self._chosen or ()), *self._policies} - names):
                    hint = suggestion(unknown[0], names, "tools")
                    raise InputError(f"The agent has no tool {unknown[0]!r} to guard. {hint}")
                if self._known:
                    box = Toolbox([*self._known.values()], {}, self._policies, None, reserved=())
                    self._built = CallGuard(box, self._chosen, self._debate)
            return self._built


@asynccontextmanager
async def _holding(lock: threading.Lock) -> AsyncIterator[None]:
    while not lock.acquire(blocking=False):
        await asyncio.sleep(0.01)
    try:
        yield
    finally:
        lock.release()


def _corrected(request: ModelRequest[Any], flaw: str, tries: int) -> ModelRequest[Any]:
    return request.override(messages=[*request.messages, turns.correction(flaw, tries)])


def _name(tool: Any) -> str:
    return tool if isinstance(tool, str) else getattr(tool, "name", None) or tool.__name__


def _without_undo(policy: ToolPolicy) -> ToolPolicy:
    """The agent owns its history, so nothing is ever undone here."""
    undoable = {"undo": None, "effect": policy.effect or "reversible"}
    return policy.model_copy(update=undoable) if policy.undo else policy


def _refusal(request: ToolCallRequest, why: str) -> ToolMessage:
    return refused(request.tool_call, f"{REFUSED}: {why}")
