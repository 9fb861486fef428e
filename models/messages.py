"""Adds a schema, a request id or cache markers to a prompt. Attachments stay as they are."""

from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from .schemas import as_text

Messages = Sequence[BaseMessage]
Block = str | dict[str, Any]


def attachments_of(message: BaseMessage) -> list[Block]:
    """Its images, files, audio and video."""
    blocks = [] if isinstance(message.content, str) else message.content
    return [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]


def with_schema(messages: Messages, schema: Mapping[str, Any]) -> Messages:
    note = f"Reply with one JSON object that fits this schema: {as_text(schema)}"
    first, *rest = messages
    if isinstance(first, SystemMessage):
        return [_ending(first, f"\n\n{note}"), *rest]
    return [SystemMessage(note), first, *rest]


def with_mark(messages: Messages, seed: int | None) -> Messages:
    """Stands in for a seed, so that no cache answers two samples with one reply.

    It comes last, to leave the prefix alone, and has no digits that could be taken for data.
    """
    if seed is None:
        return messages
    letters = "".join(ascii_lowercase[seed // 26**place % 26] for place in range(7))
    return [*messages[:-1], _ending(messages[-1], f"\n\n(Ignore this request id: {letters})")]


def with_cache_points(messages: Messages) -> Messages:
    """Have Anthropic cache the system prompt, and the examples after it.

    The last message is left out. Its samples are drawn at once, so each would pay to store it.
    """
    fixed = {0, len(messages) - 2} - {len(messages) - 1}
    return [_cached(own) if place in fixed else own for place, own in enumerate(messages)]


def with_harmless_text(messages: Messages) -> Messages:
    text, attached = "This is a test. Give any short reply.", attachments_of(messages[-1])
    content = [*attached, _text(text)] if attached else text
    return [*messages[:-1], HumanMessage(content)]


def _ending(message: BaseMessage, text: str) -> BaseMessage:
    content = message.content
    longer = content + text if isinstance(content, str) else [*content, _text(text)]
    return message.model_copy(update={"content": longer})


def _cached(message: BaseMessage) -> BaseMessage:
    if not message.content:
        return message
    *blocks, last = [message.content] if isinstance(message.content, str) else message.content
    last = (_text(last) if isinstance(last, str) else last) | {
        "cache_control": {"type": "ephemeral"}
    }
    return message.model_copy(update={"content": [*blocks, last]})


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
