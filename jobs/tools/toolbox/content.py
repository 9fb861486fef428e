"""The content blocks of a tool's result, from MCP or from LangChain, as one value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import HumanMessage

from ..provenance import texts_of
from ..results import from_mcp

Block = Mapping[str, Any]

# The types of the blocks that can carry a medium, in LangChain's form and in the providers'.
_MEDIA = ("image", "audio", "video", "file", "image_url", "input_audio", "document")


@dataclass(frozen=True)
class Incomplete:
    """A result whose media are only named. `kinds` are theirs, such as "image"."""

    value: Any
    kinds: Sequence[str]


def text_of(blocks: Sequence[Block]) -> str:
    return "\n".join(map(_written, blocks))


def value_of(structured: Any, blocks: Sequence[Block]) -> Any:
    """It is `Incomplete` if a block has no text."""
    unseen = (b for b in blocks if b["type"] != "resource_link")
    kinds = [block["type"] for block in unseen if "text" not in block.get("resource", block)]
    value = _value_of(structured, blocks)
    return Incomplete(value, kinds) if kinds else value


def without_media(result: Any) -> Any:
    """A Python tool's result, in which a block that carries a medium's bytes is only named."""
    parts = result if isinstance(result, list | tuple) else [result]
    media = [*map(_medium_in, parts)]
    if not any(media):
        return result
    named = [_written(medium) if medium else p for p, medium in zip(parts, media, strict=True)]
    texts = [p.get("text") if isinstance(p, dict) and p.get("type") == "text" else p for p in named]
    is_text = all(isinstance(text, str) for text in texts)
    value = "\n".join(map(str, texts)) if is_text else named
    return Incomplete(value, [medium["type"] for medium in media if medium])


def _medium_in(part: Any) -> Block | None:
    if not (isinstance(part, dict) and part.get("type") in _MEDIA):
        return None
    try:
        (block,) = map(dict, HumanMessage([part]).content_blocks)
    except (ValueError, LookupError, TypeError, AttributeError):  # data with such a `type`
        return None
    if "base64" not in block or str(block.get("mime_type")).startswith("text/"):
        return None
    return {"type": block["type"], "mimeType": block.get("mime_type")}


def _value_of(structured: Any, blocks: Sequence[Block]) -> Any:
    """Structured content stands for the text blocks, but need not hold the resources."""
    value = from_mcp(structured, text_of(blocks))
    resources = [block for block in blocks if block["type"] in ("resource", "resource_link")]
    if structured is None or not resources:
        return value
    held = set(texts_of(structured))
    if not (missing := [_written(block) for block in resources if _gist(block) not in held]):
        return value
    if isinstance(value, str):
        return "\n".join([value, *missing])
    has_room = isinstance(value, dict) and "resources" not in value
    return {**(value if has_room else {"result": value}), "resources": missing}


def blocks_of(content: str | Sequence[Any]) -> list[Block]:
    """The same from LangChain's adapter, which keeps neither a link's name nor a blob's URI."""

    def block(part: Any) -> Block:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        kind = "resource_link" if "url" in part else part["type"]
        return {**part, "type": kind, "uri": part.get("url"), "mimeType": part.get("mime_type")}

    return [block(part) for part in ([content] if isinstance(content, str) else content)]


def _gist(block: Block) -> str:
    inner = block.get("resource", block)
    return inner.get("text", inner["uri"])


def _written(block: Block) -> str:
    inner = block.get("resource", block)
    if "text" in inner:
        return inner["text"]
    if block["type"] == "resource_link":
        kind, about = "link", ("uri", "name", "mimeType", "description")
    else:
        kind, about = f"{block['type']}, not shown", ("uri", "mimeType")
    said = " | ".join(str(inner[key]) for key in about if inner.get(key))
    return f"[{kind}: {said}]" if said else f"[{kind}]"
