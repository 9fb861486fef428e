"""How each kind of model is told a request's schema, seed, length and timeout."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

from . import enums, thinking
from .quirks import BOTH_LIMITS, Quirks
from .request import Request


@dataclass(frozen=True, slots=True)
class Terms:
    """What the run's settings, and all that is known of the model, add to a request."""

    tokens: int  # of the visible reply
    timeout: float
    thinking_level: str | None
    quirks: Quirks


@dataclass(frozen=True, slots=True)
class Call:
    """What to invoke a model with."""

    messages: Sequence[BaseMessage]
    options: dict[str, Any] = field(default_factory=dict)
    limit: int = 0  # the tokens asked for, with the room for thinking; 0 if it is sent none
    schema: Mapping[str, Any] | None = None  # as the server is to enforce it
    optional: tuple[str, ...] = ()  # what it could do without, by the names in `quirks`


Dialect = Callable[[Any, Request, Terms], Call]

TEMPERATURE = 0.7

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


def direct(model: Any, request: Request, terms: Terms) -> Call:
    options = {"response_schema": request.schema, "seed": request.seed, "max_tokens": terms.tokens}
    return Call(request.messages, options, terms.tokens)


def prompted(model: Any, request: Request, terms: Terms) -> Call:
    return Call(_with_schema(request))


def anthropic(model: Any, request: Request, terms: Terms) -> Call:
    limit = _limit(model, terms, thinking.anthropic_room(model))
    return Call(_with_schema(request), {"max_tokens": limit, "timeout": terms.timeout}, limit)


def gemini(model: Any, request: Request, terms: Terms) -> Call:
    messages, schema, forms = _constrained(request, terms.quirks)
    level = thinking.gemini_level(model, terms.thinking_level, terms.quirks)
    limit, seed = _limit(model, terms, thinking.gemini_room(model, level)), _seed(request, terms)
    options: dict[str, Any] = {
        "max_output_tokens": limit,
        "timeout": max(terms.timeout, GEMINI_SHORTEST_TIMEOUT),
        "max_retries": 0,
        **seed,
    }
    optional = (*forms, *seed)
    if forms:
        options["response_mime_type"] = "application/json"
    if schema is not None:
        options["response_json_schema"] = schema
    if level:
        options["thinking_level"] = level
        optional += (f"thinking_level {level}",)
    return Call(messages, options, limit, schema, optional)


def openai(model: Any, request: Request, terms: Terms) -> Call:
    from openai import omit

    messages, schema, forms = _constrained(request, terms.quirks)
    limit, refused = _limit(model, terms, thinking.openai_room(model)), terms.quirks.refused
    options: dict[str, Any] = {"max_completion_tokens": limit, "timeout": terms.timeout}
    optional = forms
    if "temperature" in refused:
        options["temperature"] = omit
    elif model.temperature is not None:
        optional += ("temperature",)
    named = {} if schema is None else _named(schema)
    if model._use_responses_api({}):
        if forms:
            options["text"] = {"format": {"type": forms[0], **named}}
        return Call(messages, options, limit, schema, optional)
    # As a plain argument, response_format would make the client parse the reply, leniently.
    body = dict(model.extra_body or {})
    if forms:
        body["response_format"] = {"type": forms[0], **({"json_schema": named} if named else {})}
    name, *others = _limit_names(model, refused)
    if name != "max_completion_tokens":
        body["max_tokens"] = limit
    if name == "max_tokens":
        options["max_completion_tokens"] = omit
    seed = _seed(request, terms)
    optional += (*seed, name) if others else (*seed,)
    return Call(messages, options | {"extra_body": body} | seed, limit, schema, optional)


def ollama(model: Any, request: Request, terms: Terms) -> Call:
    """The gateway adds `num_ctx`, which outlasts a request."""
    # Options given with a call replace all of the model's own, so those are repeated.
    own = {name: getattr(model, name, None) for name in _OLLAMA_OPTIONS.split()}
    options = {name: value for name, value in own.items() if value is not None}
    think = None if "think" in terms.quirks.refused else model.reasoning or False
    limit = _limit(model, terms, thinking.ROOM if think else 0)
    options |= {"num_predict": limit, **_seed(request, terms)}
    given = {"format": dict(request.schema), "reasoning": think, "options": options}
    return Call(request.messages, given, limit, optional=() if think is None else ("think",))


def _limit(model: Any, terms: Terms, room: int) -> int:
    """The visible part is still held to the reply's limit when it comes back."""
    room = max(room, thinking.ROOM if terms.quirks.thinks else 0)
    most = (model.profile or {}).get("max_output_tokens") or math.inf
    return int(min(terms.tokens + room, most, terms.quirks.most_tokens))


def _limit_names(model: Any, refused: frozenset[str]) -> list[str]:
    """The ways left to name the token limit. Some compatible servers silently ignore the newer."""
    if model.root_client.base_url.host.endswith((".openai.com", ".azure.com")):
        names = ["max_completion_tokens", "max_tokens"]
    else:
        names = [BOTH_LIMITS, "max_tokens", "max_completion_tokens"]
    return [name for name in names[:-1] if name not in refused] + names[-1:]


def _seed(request: Request, terms: Terms) -> dict[str, Any]:
    is_sent = request.seed is not None and "seed" not in terms.quirks.refused
    return {"seed": request.seed} if is_sent else {}


def _constrained(
    request: Request, quirks: Quirks
) -> tuple[Sequence[BaseMessage], dict[str, Any] | None, tuple[str, ...]]:
    """The messages, the schema to enforce, and the strictest form of JSON that is left, if any."""
    if "json_schema" in quirks.refused:
        forms = () if "json_object" in quirks.refused else ("json_object",)
        return _with_schema(request), None, forms
    if quirks.longest_enum == math.inf:
        return request.messages, dict(request.schema), ("json_schema",)
    text = " ".join(message.text for message in request.messages)
    is_told = all(
        str(value) in text
        for values in enums.lists_in(request.schema)
        if len(values) > quirks.longest_enum
        for value in values
    )
    schema = enums.without_longer(request.schema, quirks.longest_enum)
    return request.messages if is_told else _with_schema(request), schema, ("json_schema",)


def _with_schema(request: Request) -> list[BaseMessage]:
    schema = json.dumps(dict(request.schema), separators=(",", ":"), ensure_ascii=False)
    note = f"Reply with one JSON object that fits this schema: {schema}"
    first, *rest = request.messages
    if isinstance(first, SystemMessage):
        return [SystemMessage(f"{first.text}\n\n{note}"), *rest]
    return [SystemMessage(note), first, *rest]


def _named(schema: dict[str, Any]) -> dict[str, Any]:
    name = re.sub(r"[^\w-]", "_", schema.get("title", "reply"), flags=re.ASCII)[:64]
    return {"name": name, "schema": schema, "strict": _requires_every_key(schema)}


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
    "ChatAnthropic": anthropic,
}
