"""The embedded model: llama.cpp inside this process, as a LangChain chat model."""

import atexit
import os
import secrets
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import xllamacpp
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.exceptions import ContextOverflowError, ModelAPIError, ModelInvalidRequestError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from ..state.errors import Cancelled, InputError
from .dialects import TEMPERATURE
from .machine import memory_mib, thread_count
from .threads import Gate, abandoned

# llama.cpp lowers this to the model's own limit.
CONTEXT_TOKENS = 8192
# The RAM cache keeps each role's prefix while another role has the slot.
PROMPT_CACHE_MIB = 4096
# A call can be cancelled only between batches, and a small CPU reads one of these in a second.
BATCH_TOKENS = 32
EXIT_WAIT = 10.0

# Left to itself a small model indents its JSON, which doubles the tokens that it writes.
# Without `lenient`, one schema keyword that the grammar engine lacks turns all constraint off.
_ONE_LINE = {
    "x-guidance": {
        "whitespace_flexible": False,
        "item_separator": ", ",
        "key_separator": ": ",
        "lenient": True,
    }
}

# llama.cpp's bindings ship no type information.
_llama: Any = xllamacpp


class Runtime:
    """One loaded GGUF file. It has one slot, since several would each read the shared prefix."""

    def __init__(self, path: Path) -> None:
        params = _llama.CommonParams()
        params.model.path = os.fspath(path)
        params.n_ctx = CONTEXT_TOKENS
        params.n_parallel = 1
        params.n_batch = params.n_ubatch = BATCH_TOKENS
        params.cache_ram_mib = min(PROMPT_CACHE_MIB, memory_mib() // 4)
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = thread_count()
        params.verbosity = 0
        # The server always opens a port. Nothing uses it, so it gets a key that nobody knows.
        params.hostnames = ["127.0.0.1"]
        params.api_keys = [secrets.token_urlsafe(32)]
        params.ui = False
        params.endpoint_slots = False
        try:
            self._server = _llama.Server(params)
        except RuntimeError as error:
            raise InputError(
                f"llama.cpp cannot load {path} ({error}). "
                "The file may be damaged, or too large for this machine's memory."
            ) from None
        self.slot = Gate(1)
        self._busy = threading.Lock()
        self._closing = False
        atexit.register(self._close)

    def complete(self, body: dict[str, Any]) -> list[dict[str, Any]]:
        """The chunks of one chat completion. It streams only so that it can be cancelled."""
        chunks: list[dict[str, Any]] = []
        left = abandoned.get()

        def unwanted() -> bool:
            return self._closing or (left is not None and left.is_set())

        def receive(chunk: Any) -> bool:
            chunks.extend(chunk if isinstance(chunk, list) else [chunk])
            return unwanted()

        streaming = {
            "stream": True,
            "return_progress": True,
            "stream_options": {"include_usage": True},
        }
        with self._busy:
            if not unwanted():
                self._server.handle_chat_completions(body | streaming, receive)
        if unwanted():
            raise Cancelled
        return chunks

    def _close(self) -> None:
        """Stop llama.cpp's threads while the interpreter that they call into is still whole."""
        self._closing = True
        if self._busy.acquire(timeout=EXIT_WAIT):
            del self._server
            self._busy.release()


class EmbeddedModel(BaseChatModel):
    serial: ClassVar[bool] = True
    accepts_request_options: ClassVar[bool] = True
    usd_per_million_tokens: ClassVar[tuple[float, float]] = (0.0, 0.0)

    model_name: str
    runtime: Runtime = Field(exclude=True, repr=False)

    @property
    def slot(self) -> Gate:
        return self.runtime.slot

    @property
    def _llm_type(self) -> str:
        return "tachava-local"

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        *,
        response_schema: Mapping[str, Any] | None = None,
        seed: int | None = None,
        max_tokens: int | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        body = {
            "messages": convert_to_openai_messages(messages),
            "temperature": TEMPERATURE,
            "seed": seed,
            "max_tokens": max_tokens,
            "stop": stop,
            # A model that thinks first would spend the whole reply limit on it.
            "chat_template_kwargs": {"enable_thinking": False},
        }
        if response_schema is not None:
            body["grammar"] = _llama.json_schema_to_grammar({**response_schema, **_ONE_LINE})
        chunks = self.runtime.complete({k: v for k, v in body.items() if v is not None})
        return ChatResult(generations=[ChatGeneration(message=_join(chunks))])


def _join(chunks: list[dict[str, Any]]) -> AIMessage:
    text, finish, read, written, cached = "", "error", 0, 0, 0
    for chunk in chunks:
        if "choices" not in chunk:
            raise _failure(chunk.get("error", chunk))
        for choice in chunk["choices"]:
            text += choice["delta"].get("content") or ""
            finish = choice.get("finish_reason") or finish
        if usage := chunk.get("usage"):
            read, written = usage["prompt_tokens"], usage["completion_tokens"]
            cached = usage.get("prompt_tokens_details", {}).get("cached_tokens", 0)
    return AIMessage(
        text,
        response_metadata={"finish_reason": finish},
        usage_metadata={
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
            "input_token_details": {"cache_read": cached},
        },
    )


def _failure(error: dict[str, Any]) -> Exception:
    message = str(error.get("message", error))
    if error.get("type") == "exceed_context_size_error":
        return ContextOverflowError(message)
    return ModelInvalidRequestError(message) if error.get("code") == 400 else ModelAPIError(message)


_runtimes: dict[Path, Runtime] = {}
_loading = threading.Lock()


def load(path: Path, name: str) -> EmbeddedModel:
    """A file is loaded once in a process, however many graphs use it."""
    with _loading:
        if path not in _runtimes:
            _runtimes[path] = Runtime(path)
        return EmbeddedModel(model_name=name, runtime=_runtimes[path])
