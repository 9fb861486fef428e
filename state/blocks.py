"""Reads a chat message's content blocks: its text, and the media that go to a model as they are."""

import base64
import json
from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from .errors import InputError
from .profile import Profile

Block = dict[str, Any]

_MEDIA = ("image", "audio", "video", "file", "text-plain")
# A model's own thoughts are no part of the conversation, and its calls are read from `tool_calls`.
_LEFT_OUT = ("reasoning", "tool_call", "tool_call_chunk", "invalid_tool_call")
_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml")


def text_of(message: BaseMessage) -> str:
    """A message's text blocks and attached text files. Other media are named in brackets."""
    if isinstance(message.content, str):
        return message.content
    return "\n".join(filter(None, map(_text, _blocks(message))))


def media_of(message: BaseMessage) -> list[Block]:
    """A message's images, sounds, videos and other files, as LangChain's standard blocks."""
    blocks = () if isinstance(message.content, str) else _blocks(message)
    return [block for block in blocks if block["type"] in _MEDIA and _file_text(block) is None]


def require_taken(media: Iterable[Block], profile: Profile) -> None:
    for block in media:
        if not getattr(profile, field := f"{_medium(block)}_inputs"):
            raise InputError(
                f"A message holds {_name(block)}, which the model cannot take: `{field}` is false "
                "in its profile. Give the content as text, or use a model that takes it."
            )


def inline(block: Block) -> Block:
    """Keep only a block's own bytes. A client would fetch a URL with the server's rights."""
    if block.get("type") not in _MEDIA or not isinstance(block.get("base64"), str):
        raise InputError(
            "A message gives an image or a file by its URL or its id, which a server does not "
            "accept. Send its content in base64."
        )
    name = _filename(block)
    kept = {key: block[key] for key in ("type", "base64", "mime_type") if key in block}
    return {**kept, "filename": str(name)} if name else kept


def _blocks(message: BaseMessage) -> list[Block]:
    return [dict(block) for block in message.content_blocks]


def _text(block: Block) -> str:
    kind = block["type"]
    if kind == "text":
        return block.get("text", "")
    if kind in _MEDIA:
        text = _file_text(block)
        return f"[Attached: {_name(block)}]" + ("" if text is None else f"\n{text}")
    if kind in _LEFT_OUT:
        return ""
    # A provider's own block, such as the result of a search that it ran.
    return json.dumps(block.get("value", block), ensure_ascii=False, default=str)


def _file_text(block: Block) -> str | None:
    if block["type"] == "text-plain" and "text" in block:
        return block["text"]
    if "base64" not in block or not str(block.get("mime_type", "")).startswith(_TEXT_TYPES):
        return None
    try:
        return base64.b64decode(block["base64"]).decode("utf-8-sig")
    except ValueError:
        raise InputError(
            f"A message holds {_name(block)}, which is not UTF-8 text in base64. "
            "Give its content as a text block."
        ) from None


def _medium(block: Mapping[str, Any]) -> str:
    kinds = (block["type"], str(block.get("mime_type", "")).partition("/")[0])
    return next((kind for kind in kinds if kind in ("image", "audio", "video")), "pdf")


def _filename(block: Mapping[str, Any]) -> Any:
    return block.get("filename") or block.get("extras", {}).get("filename")


def _name(block: Mapping[str, Any]) -> str:
    kind = "file" if block["type"] == "text-plain" else block["type"]
    name = block.get("title") or _filename(block)
    return f"the {kind} {name}" if name else f"{'an' if kind[0] in 'ai' else 'a'} {kind} block"
