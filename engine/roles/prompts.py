"""The shape that every role's prompt and reply schema share."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from ...state.context_window import ContextWindow
from ...state.decision_input import DecisionInput, background
from ...state.errors import RedFlag
from ...state.text import storable
from ..domain.evaluator import Evaluator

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


def for_critic(window: ContextWindow, case: DecisionInput, *arguments: str) -> list[str]:
    """A case and the arguments on it. Long arguments take their room from the case's context.

    The guard's case stays whole, since the guard has judged what its judges can see.
    """
    context, rest = background(case), [case["situation"], *case.get("notes", ()), *arguments]
    if context and not case.get("closed"):
        context = window.fit_for_critic(context, "the context, in the critics' prompts", *rest)
    return [context, *rest]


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


def optional_action(evaluator: Evaluator) -> dict[str, Any]:
    """The schema of a critic's field that holds one action, or nothing."""
    schema = evaluator.value_schema
    return {"anyOf": [schema, {"type": "null"}]} if schema else TEXT


def action_in(evaluator: Evaluator, value: object) -> str:
    """The action in such a field, or an empty text if it has none that can be read."""
    if evaluator.value_schema and isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    try:
        return evaluator.read([value]) if isinstance(value, str) else ""
    except RedFlag:
        return ""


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
