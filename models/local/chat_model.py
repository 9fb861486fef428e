"""The embedded model: llama.cpp inside this process, as a LangChain chat model."""

import atexit
import json
import os
import random
import secrets
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import xllamacpp
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.exceptions import ContextOverflowError, ModelAPIError, ModelInvalidRequestError
from langchain_core.language_models import BaseChatModel, ModelProfile
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from ...state.errors import Cancelled, InputError
from ...state.profile import SMALL_MODEL, ProfileOverrides
from ...state.threads import Gate, abandoned
from ..adapters import TEMPERATURE
from .machine import memory_mib, thread_count
from .token_tree import Drawn, TokenTree, fits

# llama.cpp lowers this to the model's own limit.
CONTEXT_TOKENS = 8192
PROFILE: ModelProfile = {
    "max_input_tokens": CONTEXT_TOKENS,
    "max_output_tokens": CONTEXT_TOKENS // 4,
    "image_inputs": False,
    "pdf_inputs": False,
    "audio_inputs": False,
    "video_inputs": False,
}
# The RAM cache keeps each role's prefix while another role has the slot.
PROMPT_CACHE_MIB = 4096
# A call can be cancelled only between batches, and a small CPU reads one of these in seconds.
BATCH_TOKENS = 64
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

# The sampler's top-k is 40, so these are the odds of every token that it can draw.
_WITH_ODDS = {"logprobs": True, "top_logprobs": 40, "post_sampling_probs": True}
# Requests whose odds are kept, and draws from those odds before the grammar is used afresh.
KEPT_REQUESTS = 16
SHARED_TRIES = 3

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
        # On a CPU, prompts are read faster without flash attention, and a warm-up gains nothing.
        params.flash_attn_type = _llama.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.warmup = False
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
        self._samplers: dict[str, _Sampler] = {}
        atexit.register(self._close)

    def sampler(self, body: dict[str, Any], schema: Mapping[str, Any] | None) -> "_Sampler":
        key = json.dumps([body, schema], default=dict)
        sampler = self._samplers.pop(key, None) or _Sampler(self, body, schema)
        self._samplers = {**dict(list(self._samplers.items())[1 - KEPT_REQUESTS :]), key: sampler}
        return sampler

    def complete(self, body: dict[str, Any]) -> list[dict[str, Any]]:
        """The chunks of one chat completion. It streams only so that it can be cancelled."""
        chunks: list[dict[str, Any]] = []
        is_abandoned = abandoned.get()

        def unwanted() -> bool:
            return self._closing or (is_abandoned is not None and is_abandoned.is_set())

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

    # One slow core takes minutes over a debate's prompt, and another try would be no quicker.
    timeout_factor: ClassVar[float] = 10

    profile_additions: ClassVar[ProfileOverrides] = SMALL_MODEL

    profile: ModelProfile | None = PROFILE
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
            "max_tokens": max_tokens,
            "stop": stop,
            # A model that thinks first would spend the whole reply limit on it.
            "chat_template_kwargs": {"enable_thinking": False},
        }
        sampler = self.runtime.sampler({k: v for k, v in body.items() if v}, response_schema)
        return ChatResult(generations=[ChatGeneration(message=sampler.sample(seed).message())])


@dataclass(frozen=True, slots=True)
class _Completion:
    text: str
    finish: str
    read: int
    written: int
    cached: int
    drawn: Sequence[Drawn] | None = None  # None if the tokens cannot be told apart as text

    def message(self) -> AIMessage:
        return AIMessage(
            self.text,
            response_metadata={"finish_reason": self.finish},
            usage_metadata={
                "input_tokens": self.read,
                "output_tokens": self.written,
                "total_tokens": self.read + self.written,
                "input_token_details": {"cache_read": self.cached},
            },
        )


class _Sampler:
    """The samples of one request, which share their decoding (see `token_tree`)."""

    def __init__(
        self, runtime: Runtime, body: dict[str, Any], schema: Mapping[str, Any] | None
    ) -> None:
        self._runtime, self._body, self._schema = runtime, body | _WITH_ODDS, schema
        self._root = TokenTree()
        self._read = 0
        self._decoded: dict[int | None, _Completion] = {}  # so that a seed repeats its reply

    def sample(self, seed: int | None) -> _Completion:
        if seed is not None and seed in self._decoded:
            return self._decoded[seed]
        rng = random.Random(seed)
        for _ in range(SHARED_TRIES if self._root.odds else 0):
            tokens, branch = self._root.walk(rng)
            text = "".join(tokens)
            if "\ufffd" in text:  # part of a character, which cannot be sent back as text
                break
            reply = _Completion(text, "stop", self._read, len(tokens) + 1, self._read)
            if not branch.ends:
                reply = self._continue(branch, reply, rng.getrandbits(31))
            if reply.finish == "astray":
                continue
            if reply.finish != "stop" or fits(reply.text, self._schema):
                return reply if reply.drawn is None else self._decoded.setdefault(seed, reply)
        body = self._body if seed is None else {**self._body, "seed": seed}
        if self._schema is not None:
            body = {**body, "grammar": _llama.json_schema_to_grammar({**self._schema, **_ONE_LINE})}
        reply = self._decoded[seed] = self._decode(self._root, body)
        self._read = reply.read
        return reply

    def _continue(self, branch: TokenTree, begun: _Completion, seed: int) -> _Completion:
        body = {**self._body, "seed": seed}
        body["messages"] = [*body["messages"], {"role": "assistant", "content": begun.text}]
        allowed = max(1, body.get("max_tokens", CONTEXT_TOKENS) - begun.written + 1)
        # With no grammar to end it, a reply that has left its schema can go on for minutes.
        longest = max((reply.written for reply in self._decoded.values()), default=allowed)
        body["max_tokens"] = min(allowed, 4 * longest + 32) if self._schema else allowed
        rest = self._decode(branch, body)
        if rest.finish == "length" and body["max_tokens"] < allowed:
            rest = replace(rest, finish="astray")
        written = begun.written - 1 + rest.written
        return replace(
            begun, text=begun.text + rest.text, finish=rest.finish, written=written, drawn=()
        )

    def _decode(self, branch: TokenTree, body: dict[str, Any]) -> _Completion:
        reply = _join(self._runtime.complete(body))
        if reply.finish == "stop" and reply.drawn is not None:
            branch.grow(reply.drawn)
        return reply


def _join(chunks: list[dict[str, Any]]) -> _Completion:
    text, finish, read, written, cached = "", "error", 0, 0, 0
    drawn: list[Drawn] = []
    for chunk in chunks:
        if "choices" not in chunk:
            raise _failure(chunk.get("error", chunk))
        for choice in chunk["choices"]:
            text += choice["delta"].get("content") or ""
            finish = choice.get("finish_reason") or finish
            for token in (choice.get("logprobs") or {}).get("content", ()):
                drawn.append((token["token"], {t["token"]: t["prob"] for t in token["top_probs"]}))
        if usage := chunk.get("usage"):
            read, written = usage["prompt_tokens"], usage["completion_tokens"]
            cached = usage.get("prompt_tokens_details", {}).get("cached_tokens", 0)
    spelt = "".join(token for token, odds in drawn if token in odds)
    # SmolLM3's template ends in a line break, which llama.cpp hands back as part of the reply.
    if spelt not in (text, text.removeprefix("\n")):
        return _Completion(text, finish, read, written, cached)
    return _Completion(spelt, finish, read, written, cached, drawn)


def _failure(error: dict[str, Any]) -> Exception:
    message = str(error.get("message", error))
    if error.get("type") == "exceed_context_size_error":
        return ContextOverflowError(message)
    return ModelInvalidRequestError(message) if error.get("code") == 400 else ModelAPIError(message)


_runtimes: dict[Path, Runtime] = {}
_loading = threading.Lock()


def load(path: Path, name: str) -> EmbeddedModel:
    """The model in a GGUF file, which is loaded once in a process however many graphs use it."""
    with _loading:
        if path not in _runtimes:
            _runtimes[path] = Runtime(path)
        return EmbeddedModel(model_name=name, runtime=_runtimes[path])
