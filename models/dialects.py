"""How each kind of model is told a request's schema, seed, length and timeout."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

from .request import Request

Call = tuple[Sequence[BaseMessage], dict[str, Any]]
# (model, request, reply tokens, timeout) -> what to invoke the model with.
Dialect = Callable[[Any, Request, int, float], Call]

TEMPERATURE = 0.7

# Hidden thinking counts against the output cap, and without room of its own it leaves the
# reply empty. The visible part is still held to the reply limit when it comes back.
THINKING_TOKENS = 8192
MINIMAL_THINKING_TOKENS = 1024

# Gemini is sent the client's timeout as a deadline, so a short one is left to the gateway.
GEMINI_SHORTEST_TIMEOUT = 10.0

_OLLAMA_OPTIONS = (
    "mirostat mirostat_eta mirostat_tau num_ctx num_gpu num_thread repeat_last_n "
    "repeat_penalty temperature seed stop tfs_z top_k top_p"
)


def dialect_of(model: object) -> Dialect:
    """Goes by class names, so that no provider has to be imported to ask."""
    if getattr(model, "accepts_request_options", False):
        return direct
    known = (_BY_CLASS.get(cls.__name__) for cls in type(model).__mro__)
    return next(filter(None, known), prompted)


def direct(model: Any, request: Request, tokens: int, timeout: float) -> Call:
    options = {"response_schema": request.schema, "seed": request.seed, "max_tokens": tokens}
    return request.messages, options


def prompted(model: Any, request: Request, tokens: int, timeout: float) -> Call:
    schema = json.dumps(dict(request.schema), separators=(",", ":"), ensure_ascii=False)
    note = f"Reply with one JSON object that fits this schema: {schema}"
    first, *rest = request.messages
    if isinstance(first, SystemMessage):
        return [SystemMessage(f"{first.text}\n\n{note}"), *rest], {}
    return [SystemMessage(note), first, *rest], {}


def gemini(model: Any, request: Request, tokens: int, timeout: float) -> Call:
    effort = model.reasoning_effort or (model.profile or {}).get("reasoning_effort_default")
    minimal = effort == "minimal" and not model.thinking_budget
    options = {
        "response_mime_type": "application/json",
        "response_json_schema": dict(request.schema),
        "max_output_tokens": tokens + (MINIMAL_THINKING_TOKENS if minimal else THINKING_TOKENS),
        "timeout": max(timeout, GEMINI_SHORTEST_TIMEOUT),
        "max_retries": 0,
    }
    return request.messages, options | _seed(request)


def openai(model: Any, request: Request, tokens: int, timeout: float) -> Call:
    schema = {
        "name": re.sub(r"[^\w-]", "_", request.schema.get("title", "reply"), flags=re.ASCII)[:64],
        "schema": dict(request.schema),
        "strict": _requires_every_key(request.schema),
    }
    if openai_reasons(model.model_name) or (model.profile or {}).get("reasoning_output"):
        tokens += THINKING_TOKENS
    options: dict[str, Any] = {"max_completion_tokens": tokens, "timeout": timeout}
    if model._use_responses_api({}):
        return request.messages, options | {"text": {"format": {"type": "json_schema", **schema}}}
    # As a plain argument, response_format would make the client parse the reply, leniently.
    body = {
        **(model.extra_body or {}),
        "response_format": {"type": "json_schema", "json_schema": schema},
    }
    if not model.root_client.base_url.host.endswith((".openai.com", ".azure.com")):
        body["max_tokens"] = tokens  # some compatible servers ignore max_completion_tokens
    return request.messages, options | {"extra_body": body} | _seed(request)


def ollama(model: Any, request: Request, tokens: int, timeout: float) -> Call:
    # Options given with a call replace all of the model's own, so those are repeated.
    own = {name: getattr(model, name, None) for name in _OLLAMA_OPTIONS.split()}
    options = {name: value for name, value in own.items() if value is not None}
    options["num_predict"] = tokens + (THINKING_TOKENS if model.reasoning else 0)
    return request.messages, {"format": dict(request.schema), "options": options | _seed(request)}


def openai_reasons(name: str) -> bool:
    """Whether this is one of OpenAI's reasoning models, which also reject a temperature."""
    return re.match(r"o\d|gpt-[5-9]", name) is not None


def _seed(request: Request) -> dict[str, Any]:
    return {} if request.seed is None else {"seed": request.seed}


def _requires_every_key(schema: Any) -> bool:
    """OpenAI's strict mode rejects a schema in which any key is optional."""
    if isinstance(schema, list):
        return all(map(_requires_every_key, schema))
    if not isinstance(schema, Mapping):
        return True
    if schema.get("type") == "object" and (
        set(schema.get("properties", ())) != set(schema.get("required", ()))
        or schema.get("additionalProperties") is not False
    ):
        return False
    return all(map(_requires_every_key, schema.values()))


_BY_CLASS: dict[str, Dialect] = {
    "ChatGoogleGenerativeAI": gemini,
    "ChatOpenAI": openai,
    "AzureChatOpenAI": openai,
    "ChatOllama": ollama,
}
