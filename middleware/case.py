"""The judgement of another agent's tool calls: the case for a debate, and its verdict."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..state import values
from ..state.case import Case

REFUSED = "This call was not run"
SHOWN_MESSAGES = 12
LONGEST_MESSAGE = 4000
LONGEST_RESULT = 1500
# A call is judged whole, or not at all.
LONGEST_CALL = 100_000


def call_text(name: str, arguments: dict[str, Any]) -> str:
    shown = (f"{key}={values.show(value, 2 * LONGEST_CALL)}" for key, value in arguments.items())
    return f"{name}({', '.join(shown)})"


def supplied(messages: Sequence[BaseMessage]) -> list[str]:
    """What users and tools have said. An error may only be echoing a made-up id."""
    return [
        message.text
        for message in reversed(messages)
        if not isinstance(message, AIMessage) and getattr(message, "status", "") != "error"
    ]


def was_challenged(messages: Sequence[BaseMessage], challenge: str) -> bool:
    refusals = (m.text for m in messages if isinstance(m, ToolMessage) and m.status == "error")
    return any(text.startswith(REFUSED) and challenge in text for text in refusals)


def case_of(
    messages: Sequence[BaseMessage], action: str, tools: Sequence[str], notes: Sequence[str]
) -> Case:
    """The user's words are kept however long the conversation has grown."""
    asked = [m for m in messages[:-SHOWN_MESSAGES] if m.type in ("system", "human")]
    kept = [*asked[:2], *asked[2:][-4:], *messages[-SHOWN_MESSAGES:]]
    return {
        "id": "calls",
        "purpose": "step",
        "belief": values.dump(""),
        "context": "\n".join(["Tools:", *tools]),
        "situation": "\n".join(filter(None, map(_line, kept))),
        "notes": list(notes),
        "margin": 1,
        "earlier": {action: 1},
        "closed": True,
        "thorough": True,
    }


def _line(message: BaseMessage) -> str:
    if isinstance(message, ToolMessage):
        return f"{message.name or 'A tool'} returned {values.show(message.text, LONGEST_RESULT)}"
    text = " ".join(message.text.split())[:LONGEST_MESSAGE]
    if not isinstance(message, AIMessage):
        return f"{'System' if message.type == 'system' else 'User'}: {text}"
    calls = [f"{c['name']} with {json.dumps(c['args'], default=str)}" for c in message.tool_calls]
    said = [f"Agent: {text[:LONGEST_RESULT]}"] if text else []
    return "\n".join([*said, *(f"Agent called {call[:LONGEST_RESULT]}" for call in calls)])
