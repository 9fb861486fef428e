"""`DeliberationMiddleware`: the hooks through which LangChain's agents reach the guard."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NotRequired, get_type_hints

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command
from typing_extensions import TypedDict

from ...engine.runtime.replies import in_thread
from ...jobs.tools.toolbox.policy import ToolPolicy, policy_of
from ...jobs.tools.toolbox.tool import identifier
from ...jobs.tools.toolbox.toolbox import Toolbox
from ...models.role_models import ModelChoice
from ...state.arguments import type_checked
from ...state.errors import InputError
from ...state.settings import Settings
from ...state.text import suggestion
from ...state.threads import watch
from . import turns
from .guard import CallGuard, Judged, error_reply, fingerprint, refusal_of, with_approvals
from .review import create_call_review
from .turns import SentMessages, SystemPrompts

_LOST_PROMPT = "the system prompt, which is not kept when the program restarts"
_TIMED_OUT = "The outcome of this call is unknown: it timed out. Check before you repeat it."
_SHARED_ID = "calls of its turn share an id. Make them one at a time."
_REPEATED = "it repeats another call of the same turn. If it is wanted twice, make it again."

ToolReply = ToolMessage | Command[Any]


class DeliberationMiddleware(AgentMiddleware[Any, Any, Any]):
    """Has an agent's tool calls checked and debated before they run.

    It goes into the `middleware` of `langchain.agents.create_agent`. A call that is refused is
    answered with the reason. LangChain takes one middleware of each class, so a second guard on
    the same agent needs a subclass.

    Args:
        model: The model that judges the calls. While it cannot be reached, guarded calls do not
            run. Defaults to `None`, which picks one by the API keys that are set.
        tools: The tools to guard, as objects or by name. Defaults to `None`, which guards all.
        policy: The policy of each tool by name, as for `Tools`. Nothing is ever undone.
            Defaults to `None`.
        settings: The settings of the debate. Defaults to `None`.
    """

    @type_checked("tools", "policy", "settings")
    def __init__(
        self,
        model: ModelChoice | None = None,
        *,
        tools: Sequence[str | BaseTool | Callable[..., Any]] | None = None,
        policy: Mapping[str, Mapping[str, Any]] | None = None,
        settings: Settings | None = None,
    ) -> None:
        super().__init__()
        # Each guard of an agent has its own name, and by that its own keys in the agent's state.
        suffix = "" if self.name == DeliberationMiddleware.__name__ else f"_{self.name}"
        self._judged_key, self._prompt_key = f"tachava_judged{suffix}", f"tachava_prompt{suffix}"
        self.state_schema = _state_with(self.state_schema, self._judged_key, self._prompt_key)
        tools = [tools] if isinstance(tools, str | BaseTool) or callable(tools) else tools
        self._chosen = None if tools is None else {identifier(_name(tool)) for tool in tools}
        self._policies = {
            identifier(name): _without_undo(policy_of(name, given))
            for name, given in (policy or {}).items()
        }
        self._known = {_name(tool): tool for tool in tools or () if not isinstance(tool, str)}
        self._debate = create_call_review(model, settings or Settings())
        self._prompts = SystemPrompts()
        self._built: CallGuard | None = None
        self._lock = threading.Lock()
        # Held from a `require` that looks at the world to the end of its call.
        self._turn = threading.Lock()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        sent, asking, tries = SentMessages(), request, 1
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
        sent, asking, tries = SentMessages(), request, 1
        with sent.watching():
            while flaw := turns.flaw_in((response := await handler(asking)).result):
                asking, tries = _corrected(request, flaw, tries), tries + 1
        added = sent.beside(request.system_message, asking.messages, response.result)
        return await asyncio.to_thread(self._judged, request, response, added)

    def after_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        judged = state.get(self._judged_key, {})
        waiting = any(entry["approval"] and "reply" not in entry for entry in judged.values())
        return {self._judged_key: with_approvals(judged)} if waiting else None

    async def aafter_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await in_thread(self.after_model, state, runtime)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolReply]
    ) -> ToolReply:
        guard, call = self._cleared(request)
        if guard is None or isinstance(call, ToolMessage):
            return call if isinstance(call, ToolMessage) else handler(request)
        run, seconds = partial(handler, request.override(tool_call=call)), guard.timeout(call)
        with self._turn if guard.watches_world(call) else nullcontext():
            if unmet := guard.unmet(call):
                return refusal_of(call, f"{unmet}.")
            try:
                reply = run() if seconds is None else watch(run, seconds, threading.Event())
            except TimeoutError:
                return error_reply(call, _TIMED_OUT)
            return guard.inspected(request.tool_call, call, reply)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolReply]]
    ) -> ToolReply:
        guard, call = await in_thread(self._cleared, request)
        if guard is None or isinstance(call, ToolMessage):
            return call if isinstance(call, ToolMessage) else await handler(request)
        async with _holding(self._turn) if guard.watches_world(call) else nullcontext():
            if unmet := await asyncio.to_thread(guard.unmet, call):
                return refusal_of(call, f"{unmet}.")
            try:
                async with asyncio.timeout(guard.timeout(call)):
                    reply = await handler(request.override(tool_call=call))
            except TimeoutError:
                return error_reply(call, _TIMED_OUT)
            return await asyncio.to_thread(guard.inspected, request.tool_call, call, reply)

    def _judged(
        self, request: ModelRequest[Any], response: ModelResponse[Any], added: list[BaseMessage]
    ) -> ExtendedModelResponse[Any]:
        """Judge a turn. `added` is what the model was sent beside the conversation."""
        response = replace(response, result=[*map(turns.with_own_ids, response.result)])
        calls = [c for m in response.result if isinstance(m, AIMessage) for c in m.tool_calls]
        guard = self._guard(request.tools)
        # What the agent says with its calls is the conversation's last message.
        said = [AIMessage(m.text) for m in response.result if isinstance(m, AIMessage) and m.text]
        judged = guard.judge(calls, [*added, *request.messages, *said]) if guard else {}
        update = {self._judged_key: judged, self._prompt_key: self._prompts.keep(added)}
        return ExtendedModelResponse(response, Command(update=update))

    def _cleared(self, request: ToolCallRequest) -> tuple[CallGuard | None, ToolCall | ToolMessage]:
        """The guard of this call if it has one, and the call to run or else its refusal."""
        call = request.tool_call
        guard = self._guard([*getattr(request.runtime, "tools", ()), request.tool])
        if guard is None or not guard.guards(call["name"]):
            return None, call
        before, turn = turns.last_turn(request.state["messages"])
        ids = [other["id"] for other in turn]
        if len({*ids}) < len(ids):  # other middleware, or an earlier version, wrote this turn
            return guard, refusal_of(call, _SHARED_ID)
        judged = request.state.get(self._judged_key, {}).get(call["id"] or "")
        if judged is None or judged["asked"] != fingerprint(call):
            # Something changed the call after the model's turn, so it is judged as it now is.
            added = self._prompts.get(request.state.get(self._prompt_key, ""))
            lost = [_LOST_PROMPT] if added is None else []
            judged = guard.judge([call], [*(added or ()), *before], lost)[call["id"] or ""]
        if not judged["refusal"] and not judged["approval"] and call["id"] in ids:
            *earlier, written = turn[: ids.index(call["id"]) + 1]
            if guard.repeats(written, earlier) or guard.repeats(call, earlier):
                return guard, refusal_of(call, _REPEATED)
        return guard, guard.clear(call, judged)

    def _guard(self, tools: Sequence[Any]) -> CallGuard | None:
        """The guard for the agent's tools, which a middleware learns of only as it runs."""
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


def _state_with(base: type, judged: str, prompt: str) -> Any:
    """An agent's state with private keys for the judgements, and for a key of `SystemPrompts`."""
    keys = {
        judged: NotRequired[Annotated[dict[str, Judged], PrivateStateAttr]],
        prompt: NotRequired[Annotated[str, PrivateStateAttr]],
    }
    return TypedDict("GuardState", get_type_hints(base, include_extras=True) | keys)  # pyright: ignore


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
    """The policy with no undo, since the agent owns its history and nothing is taken back."""
    undoable = {"undo": None, "effect": policy.effect or "reversible"}
    return policy.model_copy(update=undoable) if policy.undo else policy
