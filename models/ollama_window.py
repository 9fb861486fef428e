"""Sizes Ollama's context window, since Ollama silently cuts a prompt that exceeds it."""

import re
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage

from .. import private_api
from ..state.blocks import media_of
from ..state.errors import Cancelled
from ..state.profile import ProfileOverrides
from ..state.threads import watch
from .prices import Tokens

FIRST_SIZE = 8192
# No model's own limit is below this.
LEAST_LIMIT = 2048
SHOW_TIMEOUT = 10.0
# The window shrinks only when so many calls in a row have needed less.
RECENT_CALLS = 64
# Of an image: the usual models take up to about the first figure, and a few the second.
_ATTACHMENT_AMPLE, _ATTACHMENT_MOST = 2048, 16_384
# Tokens that a chat template adds to a message, and that survive at the start of a cut prompt.
_FRAME = 8
_PIECE = re.compile(rb"[A-Za-z]{1,3}|[\x80-\xff]{1,2}|\s{2,8}|[^ ]")


@dataclass(frozen=True, slots=True)
class PromptLength:
    """Bounds on a prompt's tokens. `tokens_in` is an estimate, and too loose for this use."""

    least: int
    ample: int  # enough for all but random letters
    most: int


def length_of(messages: Sequence[BaseMessage]) -> PromptLength:
    text = "".join(message.text for message in messages)
    data, frames = text.encode(errors="replace"), _FRAME * len(messages)
    attached = sum(len(media_of(message)) for message in messages)
    return PromptLength(
        least=len(text) // 6,
        ample=len(_PIECE.findall(data)) + frames + attached * _ATTACHMENT_AMPLE,
        most=len(data) + frames + attached * _ATTACHMENT_MOST,
    )


def was_cut(length: PromptLength, used: Tokens, size: int, reply: int, *, is_sure: bool) -> bool:
    """Whether Ollama cut the prompt to the window or half of it, or dropped its first messages.

    A low count alone proves nothing, as some versions leave cached tokens out of it. `reply` is the
    reply's limit, and `is_sure` says that the model is known to allow this `size`.
    """
    if length.most + used.output >= size and used.input + used.output >= size - _FRAME:
        return True
    if length.most > size and abs(used.input - size // 2) <= _FRAME:
        return True
    if length.ample > size:
        return not length.least <= used.input < size - min(reply, size // 10)
    return not is_sure and length.least > max(LEAST_LIMIT, used.input)


class OllamaWindow:
    """The `num_ctx` of one model. It seldom shrinks, since each change reloads the model."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._shown: Any = None
        self._sizes = deque[int](maxlen=RECENT_CALLS)
        self.limit: int | None = model.num_ctx

    def profile(self) -> ProfileOverrides:
        """What the server says of the model. Ollama's client sends no medium but images."""
        found: ProfileOverrides = {
            "pdf_inputs": False,
            "audio_inputs": False,
            "video_inputs": False,
        }
        with self._lock:
            self._look_up(threading.Event())
        if self._shown and self._shown.capabilities:
            found["image_inputs"] = "vision" in self._shown.capabilities
        if self.limit:
            found["max_input_tokens"] = self.limit
        return found

    def fit(self, tokens: int, stop: threading.Event) -> int:
        """The size to ask for: one that holds `tokens`, or else the model's limit."""
        with self._lock:
            if not self.limit and tokens > max(self._sizes, default=0):
                self._look_up(stop)
            self._sizes.append(
                self._model.num_ctx or max(FIRST_SIZE, 1 << (tokens - 1).bit_length())
            )
            size = max(self._sizes)
            return min(size, self.limit or size)

    def _look_up(self, stop: threading.Event) -> None:
        try:
            if self._shown is None:
                show = partial(private_api.show_ollama_model, self._model)
                self._shown = watch(show, SHOW_TIMEOUT, stop)
            facts = self._shown.modelinfo
            limits = {k: int(v) for k, v in facts.items() if k.endswith(".context_length")}
        except Cancelled:
            raise
        except Exception:
            return  # a proxy may not offer it, and the call itself reports any real trouble
        own = f"{facts.get('general.architecture')}.context_length"
        self.limit = self.limit or limits.get(own) or max(limits.values(), default=None)
