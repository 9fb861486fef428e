"""Reads a turn of the agent's model: whether it is usable, and what the model was sent for it.

Later middleware may add to the system prompt, so a callback watches what the model really gets.
"""

import threading
import uuid
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from ...models.replies import endings, is_cut_off
from ...state.text import digest, storable

TRIES = 3
_MOST_KEPT = 256
_CORRECTION = "tachava_correction"

_BROKEN = {
    "error",
    "malformed_function_call",
    "malformed_response",
    "missing_thought_signature",
    "too_many_tool_calls",
    "unexpected_tool_call",
}
_CALLING = {"tool_call", "tool_calls", "tool_use", "function_call"}


def flaw_in(turn: Sequence[BaseMessage]) -> str | None:
    """Why a turn is neither whole calls nor an answer. An agent would take it for the end."""
    flaws = (_flaw(message) for message in turn if isinstance(message, AIMessage))
    return next(filter(None, flaws), None)


def _flaw(message: AIMessage) -> str | None:
    ended = endings(message)
    # Arguments that are cut off in a stream still parse, with 4 in place of 40.
    calls = message.tool_calls or message.invalid_tool_calls
    if is_cut_off(message) and (calls or not message.text.strip()):
        return "it was cut off at the model's token limit"
    if message.invalid_tool_calls:
        return f"its call of {message.invalid_tool_calls[0]['name'] or 'a tool'} was malformed"
    if _BROKEN.intersection(ended):
        return f"it ended with {ended[-1].upper()}"
    if _CALLING.intersection(ended) and not calls:
        return "it announced a tool call and held none"
    return None


def correction(flaw: str, tries: int) -> HumanMessage:
    """What the model is told before its next try. Raises if it has had them all."""
    if tries >= TRIES:
        raise RuntimeError(
            f"The agent's model gave no usable reply in {tries} tries: {flaw}. No call of this "
            "turn was run. Try again, or give the agent another model or a higher token limit."
        )
    return HumanMessage(
        f"Your reply was thrown away and none of its calls was run, as {flaw}. Reply again, and "
        "give each tool call complete and valid arguments.",
        additional_kwargs={_CORRECTION: True},
    )


def is_said(message: BaseMessage) -> bool:
    """Whether a message is of the conversation, and not one of our corrections."""
    return _CORRECTION not in message.additional_kwargs


def with_own_ids(message: BaseMessage) -> BaseMessage:
    """The message with a distinct id for each call, by which verdicts and results find it."""
    if not isinstance(message, AIMessage):
        return message
    calls: dict[str, ToolCall] = {}
    for call in message.tool_calls:
        # Nine letters and digits are the one form that every provider takes.
        own = call["id"] if call["id"] and call["id"] not in calls else uuid.uuid4().hex[:9]
        calls[own] = {**call, "id": own}
    renamed = [*calls.values()]
    is_same = renamed == message.tool_calls
    return message if is_same else message.model_copy(update={"tool_calls": renamed})


def last_turn(messages: Sequence[BaseMessage]) -> tuple[Sequence[BaseMessage], list[ToolCall]]:
    """What came before the model's last turn, and that turn's calls."""
    for place in reversed(range(len(messages))):
        if isinstance(message := messages[place], AIMessage):
            return messages[:place], message.tool_calls
    return [], []


class SentMessages(BaseCallbackHandler):
    """A callback that keeps the input of each model call that is made while it is `watching`."""

    run_inline = True

    def __init__(self) -> None:
        self._by_run: dict[UUID, list[BaseMessage]] = {}
        self._by_reply: dict[str | None, list[BaseMessage]] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _WATCHER.set(self)
        try:
            yield
        finally:
            _WATCHER.reset(token)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **_: Any
    ) -> None:
        self._by_run[run_id] = messages[0]

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        for generation in response.generations[0] if run_id in self._by_run else ():
            if message := getattr(generation, "message", None):
                self._by_reply[message.id] = self._by_run[run_id]

    def prompt_of(
        self,
        turn: Sequence[BaseMessage],
        system: BaseMessage | None,
        messages: Sequence[BaseMessage],
    ) -> list[BaseMessage]:
        """What the model was sent for a turn. If that was not seen, what it was to be sent."""
        sent = next((self._by_reply[m.id] for m in turn if m.id in self._by_reply), None)
        return sent or [*filter(None, [system]), *messages]


def beside(prompt: Sequence[BaseMessage], messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """What a prompt has beside the conversation's `messages`: above all the system prompt."""
    known = {message.id or id(message) for message in messages}
    return [message for message in prompt if (message.id or id(message)) not in known]


_WATCHER: ContextVar[SentMessages | None] = ContextVar("tachava_sent", default=None)
register_configure_hook(_WATCHER, inheritable=False)


class SystemPrompts:
    """The latest system prompts, for a call that must be judged again after its model's turn.

    They are kept out of the agent's state, which is checkpointed and streamed to clients.
    """

    def __init__(self) -> None:
        self._kept: OrderedDict[str, list[BaseMessage]] = OrderedDict()
        self._lock = threading.Lock()

    def keep(self, messages: list[BaseMessage]) -> str:
        if not messages:
            return ""
        key = digest(storable(repr([(message.type, message.content) for message in messages])))
        with self._lock:
            self._kept[key] = messages
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        return key

    def get(self, key: str) -> list[BaseMessage] | None:
        """The prompt under a key, or None if it is no longer known, as after a restart."""
        with self._lock:
            return self._kept.get(key) if key else []
