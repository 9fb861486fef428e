"""The blocks of an MCP result, in the protocol's own JSON, as one value."""

from collections.abc import Mapping, Sequence
from typing import Any

from .provenance import texts_of
from .results import from_mcp

Block = Mapping[str, Any]


def text_of(blocks: Sequence[Block]) -> str:
    return "\n".join(map(_written, blocks))


def value_of(structured: Any, blocks: Sequence[Block]) -> Any:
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
