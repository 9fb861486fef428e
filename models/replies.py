"""Reads one complete JSON object from a model's message. A faulty reply is flagged, not fixed."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage

from ..state.context_window import CHARACTERS_PER_TOKEN, tokens_in
from .prices import Tokens
from .request import Reply

CUT_OFF = "the reply was cut off"
BLOCKED = "the reply was blocked"
REFUSED = "the model refused"
FAILED = "the provider could not finish the reply"
EMPTY = "the reply was empty"
TOO_LONG = "the reply was too long"
MALFORMED = "the reply was not one complete JSON object"
AMBIGUOUS = "the reply held two different JSON objects"
OVERFLOW = (
    "the prompt does not fit the model's context, so set max_input_tokens (--max-input-tokens) "
    "to the model's real limit, or choose a larger model"
)
OVERSIZED = (
    "the request is larger than the provider allows this account at once, so raise the account's "
    "limit, or set max_input_tokens (--max-input-tokens) below it"
)

OVERFLOWED = Reply(flag=OVERFLOW, overrun="prompt")

# LangChain's names, and the providers' own where it has none for them.
_ENDINGS = {
    CUT_OFF: "length max_tokens max_output_tokens model_length token_limit context_exceeded "
    "model_context_window_exceeded continuation pause_turn",
    BLOCKED: "content_filter content_filtered guardrail_intervened model_armor",
    REFUSED: "refusal",
    FAILED: "error abort other schema_enforcement_failed insufficient_system_resource",
}
_BAD_ENDINGS = {ending: flag for flag, endings in _ENDINGS.items() for ending in endings.split()}
_ENDING_KEYS = (
    "normalized_finish_reason",
    "finish_reason",
    "done_reason",
    "stop_reason",
    "stopReason",
)

# This stands in for the token count where a model reports none.
_MOST_CHARACTERS_PER_TOKEN = 2 * CHARACTERS_PER_TOKEN
# A chat template's own marks count as output too.
_UNSEEN_TOKENS = 32

# Anthropic's client lists the tokens written to the cache by their lifetime, where it can.
_STORED = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")

_LANDMARK = re.compile(r"</?think(?:ing)?>|\[\s*\{|[{}]")
# Inside a broken object only the end of a thought matters, and not one quoted in a string.
_WAY_OUT = re.compile(r'"(?:[^"\\]|\\.)*+"?|</think(?:ing)?>')
_THOUGHT_END = re.compile(r"</think(?:ing)?>")
_OBJECT_START = re.compile(r'\[|\{\s*"')


def read_reply(message: AIMessage, limit: int | None, *, may_hide_thoughts: bool = False) -> Reply:
    """Judge a whole reply: how it ended, whether it keeps the user's `limit`, and then its text.

    Where thoughts may be counted in with the reply's tokens, only its characters tell its length.
    """
    for ending in endings(message):
        if flag := _BAD_ENDINGS.get(ending):
            return Reply(flag=flag)
    if message.additional_kwargs.get("refusal"):
        return Reply(flag=REFUSED)
    text = message.content if isinstance(message.content, str) else str(message.text)
    if not text and (message.response_metadata.get("prompt_feedback") or {}).get("block_reason"):
        return Reply(flag=BLOCKED)  # Gemini's answer to a prompt that its filter stops
    if limit is not None and len(text) > limit:
        written, thought = _output_tokens(message)
        visible = 0 if may_hide_thoughts and not thought else written - thought
        if len(text) > limit * _MOST_CHARACTERS_PER_TOKEN or visible > limit:
            return Reply(flag=TOO_LONG)
    return parse(text)


def endings(message: AIMessage) -> list[str]:
    """Why the model stopped, in LangChain's words and then in the provider's, in lower case."""
    if not (metadata := message.response_metadata):
        return []
    normalized, *own = (str(metadata.get(key) or "").lower() for key in _ENDING_KEYS)
    # LangChain says "other" of any reason that it does not know, good or bad.
    return [*filter(None, own if normalized == "other" else [normalized, *own])]


def is_cut_off(message: AIMessage) -> bool:
    return any(_BAD_ENDINGS.get(ending) == CUT_OFF for ending in endings(message))


def length_in_tokens(message: AIMessage | None) -> int:
    """The length of a reply, with its hidden thinking."""
    return max(_output_tokens(message)[0], tokens_in(str(message.text))) if message else 0


def ignores(schema: Mapping[str, Any], message: AIMessage, reply: Reply) -> bool:
    """Whether the server cannot have held the model to the schema."""
    if reply.data is not None:
        required = schema.get("required", ())
        return bool(required) and reply.data.keys().isdisjoint(required)
    text = str(message.text).lstrip()
    return reply.flag in (MALFORMED, AMBIGUOUS, CUT_OFF, TOO_LONG) and text[:1] not in ("", "{")


def thought_beyond(message: AIMessage, room: int) -> bool:
    """Whether hidden thinking took more than `room` tokens, whether or not the usage lists it."""
    text, (written, thought) = str(message.text), _output_tokens(message)
    is_blank = not text.strip() and len(text) < _UNSEEN_TOKENS  # and not a run of white space
    if is_blank and is_cut_off(message):
        return True
    # A token holds at least one byte.
    return max(thought, written - len(text.encode(errors="replace")) - _UNSEEN_TOKENS) > room


def _output_tokens(message: AIMessage) -> tuple[int, int]:
    """All the tokens that were written, and those of them that are listed as thinking."""
    if not (usage := message.usage_metadata):
        return 0, 0
    return usage["output_tokens"], _detail(usage.get("output_token_details"), "reasoning")


def tokens_of(message: AIMessage) -> Tokens | None:
    """The tokens that a reply reports. Cached tokens are capped at those that were read."""
    if not (usage := message.usage_metadata):
        return None
    read, details = usage["input_tokens"], usage.get("input_token_details")
    cached = min(_detail(details, "cache_read"), read)
    stored = min(sum(_detail(details, name) for name in _STORED), read - cached) if details else 0
    return Tokens(read, usage["output_tokens"], cached, stored)


def _detail(details: Mapping[str, Any] | None, name: str) -> int:
    """One count of the usage. OpenAI's client may put a tier first, as in `flex_cache_read`."""
    counts = ((details or {}).get(tier + name) or 0 for tier in ("", "flex_", "priority_"))
    return max(0, *counts)


def parse(text: str) -> Reply:
    """Unwrap the object from fences, prose and thoughts."""
    if not text.strip():
        return Reply(flag=EMPTY)
    if text[0] == "{" and (whole := _decode(text, 0)) and whole[1] == len(text):
        return Reply(data=whole[0])
    found: list[dict[str, Any]] = []
    position = depth = 0
    broken = False
    while mark := (_WAY_OUT if broken else _LANDMARK).search(text, position):
        token, position = mark[0], mark.end()
        if token.startswith("</"):
            # Some chat templates open the thought themselves, so all before this was a draft.
            found, depth, broken = [], 0, False
        elif token.startswith("<"):
            if not (end := _THOUGHT_END.search(text, position)):
                return Reply(flag=CUT_OFF)
            position = end.end()
        elif token == "}":
            depth = max(depth - 1, 0)
        elif broken:
            continue
        elif depth == 0 and (decoded := _decode(text, mark.start())):
            found.append(decoded[0])
            position = decoded[1]
        else:
            # An object inside something broken is a part of it, and not the answer.
            depth += 1
            broken = _OBJECT_START.match(text, mark.start()) is not None
    if not found:
        return Reply(flag=MALFORMED)
    if len(found) > 1 and len({json.dumps(data, sort_keys=True) for data in found}) > 1:
        return Reply(flag=AMBIGUOUS)
    return Reply(data=found[0])


def _decode(text: str, start: int) -> tuple[dict[str, Any], int] | None:
    try:
        data, end = _DECODER.raw_decode(text, start)
        if not text.isascii() or "\\u" in text:
            # Half of a surrogate pair is valid JSON, but could be neither stored nor printed.
            json.dumps(data, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return (data, end) if isinstance(data, dict) else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) != len(pairs):
        raise ValueError("a key is repeated")
    return data


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError("not a finite number")
    return number


_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=_finite, parse_constant=_finite
)
