"""Finds what an agent's model was sent, since later middleware may add to the system prompt."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from ...state.text import digest, storable

_MOST_KEPT = 256


class Sent(BaseCallbackHandler):
    """The messages of each model call that is made while it is `watching`."""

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

    def beside(
        self,
        system: BaseMessage | None,
        messages: Sequence[BaseMessage],
        turn: Sequence[BaseMessage],
    ) -> list[BaseMessage]:
        """What the model had beside `messages` when it gave `turn`: above all its system prompt."""
        sent = next((self._by_reply[m.id] for m in turn if m.id in self._by_reply), None)
        if sent is None:
            return [system] if system else []
        known = {message.id or id(message) for message in messages}
        return [message for message in sent if (message.id or id(message)) not in known]


_WATCHER: ContextVar[Sent | None] = ContextVar("tachava_sent", default=None)
register_configure_hook(_WATCHER, inheritable=False)


class SystemPrompts:
    """The latest ones, for a call that must be judged again after its model's turn.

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
        """None if it is no longer known, as after a restart."""
        with self._lock:
            return self._kept.get(key) if key else []
