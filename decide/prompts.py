"""The shape that every role's prompt and reply schema share."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from ..state.text import storable

TEXT = {"type": "string"}


def opening(system: str, turns: Iterable[tuple[str, Mapping[str, Any]]]) -> tuple[BaseMessage, ...]:
    """The fixed part of a prompt, which comes first so that prefix caches work."""
    messages: list[BaseMessage] = [SystemMessage(system)]
    for question, reply in turns:
        messages += [HumanMessage(question), AIMessage(json.dumps(reply, ensure_ascii=False))]
    return tuple(messages)


def prompt(fixed: Sequence[BaseMessage], *parts: str) -> list[BaseMessage]:
    """The message is given an id, since minting one takes a twentieth of a simulated step."""
    return [*fixed, HumanMessage("\n".join(filter(None, parts)), id="prompt")]


def record(title: str | None = None, /, **properties: Any) -> dict[str, Any]:
    """A flat, closed object schema: the form that every provider can enforce."""
    return {
        **({"title": title} if title else {}),
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def array(items: Mapping[str, Any], most: int | None = None, least: int = 0) -> dict[str, Any]:
    bounds = {**({"minItems": least} if least else {}), **({"maxItems": most} if most else {})}
    return {"type": "array", "items": items, **bounds}


def one_of(options: Iterable[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(options)}


def text_of(data: Mapping[str, Any], field: str, limit: int | None = None) -> str:
    """A field of a reply, on one line."""
    value = data.get(field)
    text = " ".join(value.split()) if isinstance(value, str) else ""
    return storable(text)[:limit]


def records_of(data: Mapping[str, Any] | None, field: str) -> list[dict[str, Any]]:
    found = (data or {}).get(field)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def label(place: int) -> str:
    """A, B, … Z, AA, AB: a name that says nothing of who proposed a candidate."""
    return (label(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)
