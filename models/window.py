"""Ollama's context window. A prompt that outgrows it is cut, and the reply does not say so."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from ..state.errors import Cancelled
from ..state.threads import watch
from .prices import Tokens

FIRST_SIZE = 8192
# No model's own limit is below this.
LEAST_LIMIT = 2048
SHOW_TIMEOUT = 10.0
# Tokens that a chat template adds to a message, and that survive at the start of a cut prompt.
_FRAME = 8
_PIECE = re.compile(rb"[A-Za-z]{1,3}|[\x80-\xff]{1,2}|\s{2,8}|[^ ]")


@dataclass(frozen=True, slots=True)
class Length:
    """A prompt's tokens, as far as they can be told with no tokenizer."""

    least: int
    ample: int  # enough for all but random letters
    most: int


def length_of(messages: Sequence[BaseMessage]) -> Length:
    text = "".join(message.text for message in messages)
    data, frames = text.encode(errors="replace"), _FRAME * len(messages)
    return Length(len(text) // 6, len(_PIECE.findall(data)) + frames, len(data) + frames)


def was_cut(length: Length, used: Tokens, size: int, reply: int, *, is_sure: bool) -> bool:
    """Ollama cuts a prompt to the window or to half of it, or drops its earlier messages.

    A low count alone proves nothing, as some versions leave cached tokens out of it. `reply` is
    the reply's limit, and `is_sure` says that the model is known to allow this `size`.
    """
    if length.most + used.output >= size and used.input + used.output >= size - _FRAME:
        return True
    if length.most > size and abs(used.input - size // 2) <= _FRAME:
        return True
    if length.ample > size:
        return not length.least <= used.input < size - reply
    return not is_sure and length.least > max(LEAST_LIMIT, used.input)


class Window:
    """It doubles when it must and never shrinks, since each change reloads the model."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._lock = threading.Lock()
        self.limit: int | None = model.num_ctx
        self._size: int = model.num_ctx or 0

    def fit(self, tokens: int, stop: threading.Event) -> int:
        """The size to ask for: one that holds `tokens`, or else the model's limit."""
        with self._lock:
            if tokens > self._size:
                self.limit = self.limit or self._look_up(stop)
                size = max(FIRST_SIZE, 1 << (tokens - 1).bit_length())
                self._size = min(size, self.limit or size)
            return self._size

    def _look_up(self, stop: threading.Event) -> int | None:
        model = self._model
        try:
            facts = watch(lambda: model._client.show(model.model), SHOW_TIMEOUT, stop).modelinfo
            limits = {k: int(v) for k, v in facts.items() if k.endswith(".context_length")}
        except Cancelled:
            raise
        except Exception:
            return None  # a proxy may not offer it, and the call itself reports any real trouble
        own = f"{facts.get('general.architecture')}.context_length"
        return limits.get(own) or max(limits.values(), default=None)
