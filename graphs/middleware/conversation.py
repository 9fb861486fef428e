"""Writes an agent's conversation and its tool calls out as the input of a debate."""

import json
import re
from collections.abc import Mapping, Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from typing_extensions import TypedDict

from ...state import values
from ...state.blocks import media_of, text_of
from ...state.context_window import ContextWindow
from ...state.decision_input import DecisionInput
from ...state.errors import InputError, TachavaError

# The key under which a refusal's artifact lists the ids that it challenges.
MADE_UP = "tachava_made_up"


class Proposed(TypedDict):
    """The calls of one turn, with all that the judges are to see."""

    conversation: list[BaseMessage]  # with the system prompt
    votes: dict[str, int]  # by action, which is a turn's calls, a line each; the agent's own first
    tools: list[str]  # the description of each tool that they call
    other_tools: list[str]
    notes: list[str]


class ConversationTooLong(TachavaError):
    """Not even the part of a conversation that must be whole fits the judges' context window."""


def supplied(messages: Sequence[BaseMessage]) -> list[str]:
    """What users and tools have said. An error may only be echoing a made-up id."""
    return [
        _text(message)
        for message in reversed(messages)
        if not isinstance(message, AIMessage) and getattr(message, "status", "") != "error"
    ]


def was_challenged(messages: Sequence[BaseMessage], ids: list[str]) -> bool:
    """Whether the agent has been told that nobody gave these ids."""
    artifacts = (m.artifact for m in messages if isinstance(m, ToolMessage))
    return any(isinstance(a, dict) and a.get(MADE_UP) == ids for a in artifacts)


def has_media(messages: Sequence[BaseMessage]) -> bool:
    try:
        return any(map(media_of, messages))
    except InputError:
        return True


def case_of(proposed: Proposed, window: ContextWindow) -> DecisionInput:
    """Fit the input into the judges' window. The calls and the system prompt always stay whole."""
    messages, tools = proposed["conversation"], proposed["tools"]
    calls = (call for m in messages if isinstance(m, AIMessage) for call in m.tool_calls)
    names = {call["id"]: call["name"] for call in calls}
    texts = [_written(message, names) for message in messages]
    beside = [*proposed["votes"], *tools, *proposed["notes"]]
    if window.fits(*beside, *texts, *proposed["other_tools"]):
        tools = [*tools, *proposed["other_tools"]]
    else:
        texts = _fitted(messages, texts, window, beside)
    return {
        "id": "calls",
        "purpose": "step",
        "belief": values.dump(""),
        "context": "\n".join(["Tools:", *tools]),
        "situation": "\n".join(filter(None, texts)),
        "notes": proposed["notes"],
        "margin": 1,
        "earlier": proposed["votes"],
        "many_ways": True,  # so that the agent's own turn stands in a tie
        "closed": True,
        "thorough": True,
    }


def _fitted(
    messages: Sequence[BaseMessage], texts: list[str], window: ContextWindow, beside: list[str]
) -> list[str]:
    for whole in _to_keep_whole(messages):
        if window.fits(*beside, *(kept := [texts[place] for place in whole])):
            break
    else:
        raise ConversationTooLong
    rest = [place for place in range(len(texts)) if place not in whole]
    named = [(texts[place], f"message {place + 1} of the conversation") for place in rest]
    shown = window.fit_all(named, *beside, *kept)
    # Where the oldest are left out, one marker stands for them.
    fitted = dict(zip(reversed(rest), reversed(shown), strict=False))
    return [text if place in whole else fitted.get(place, "") for place, text in enumerate(texts)]


def _to_keep_whole(messages: Sequence[BaseMessage]) -> list[set[int]]:
    """The system prompt with the latest turn, or else with less of that turn, by their places."""

    def last(*, role: str, with_calls: bool = False) -> int:
        places = (n for n, m in enumerate(messages) if m.type == role)
        having = (n for n in places if not with_calls or getattr(messages[n], "tool_calls", None))
        return max(having, default=len(messages))

    request, exchange = last(role="human"), last(role="ai", with_calls=True)
    least = {n for n, message in enumerate(messages) if message.type == "system" or n == request}
    return [least | {*range(first, len(messages))} for first in (request, exchange, len(messages))]


def _text(message: BaseMessage) -> str:
    try:
        return text_of(message)
    except InputError:  # the judgement lists the block as one that was not seen
        return str(message.text)


def _written(message: BaseMessage, names: Mapping[str | None, str]) -> str:
    text = _text(message)
    if isinstance(message, ToolMessage):
        name = message.name or names.get(message.tool_call_id, "A tool")
        return _said(f"{name} {'failed' if message.status == 'error' else 'returned'}", text)
    if not isinstance(message, AIMessage):
        role = {"system": "System", "human": "User"}.get(message.type)
        role = role or getattr(message, "role", message.type)
        return _said(f"{role} ({message.name})" if message.name else role, text)
    calls = [
        f"Agent called {c['name']} with {json.dumps(c['args'], ensure_ascii=False, default=str)}"
        for c in message.tool_calls
    ]
    return "\n".join([*([_said("Agent", text)] if text.strip() else []), *calls])


def _said(speaker: str, text: str) -> str:
    """Several lines go into a fence that none of them can close, so none passes for a message."""
    if len(text.splitlines()) <= 1:
        return f"{speaker}: {text}"
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{speaker}:\n{fence}\n{text}\n{fence}"
