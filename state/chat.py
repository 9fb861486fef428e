"""What a run is given of a chat besides its task, and what its reply keeps for the next turn."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from typing_extensions import TypedDict

from . import values
from .blocks import Block, media_of, text_of
from .text import storable

# The job that has nothing but a task. It can also go on from a bare number in a plain reply.
BLANK = "blank"
_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?")
_KEY = "tachava"
_AFTERWORD = re.compile(r"\n(?:Assumed|Shortened|In words|By program): ")


class Earlier(TypedDict):
    """The turns before a task."""

    lines: list[str]
    belief: str | None  # where the latest run that succeeded ended, if this job can go on from it


def reply(text: str, task: str, **kept: str) -> AIMessage:
    """The state travels in the chat, which alone passes through threads, servers and parents."""
    return AIMessage(text, response_metadata={_KEY: {"task": task, **kept}})


def afterword(shortened: Sequence[str]) -> str:
    """The end of a reply whose models did not see everything."""
    return f"\nShortened: {'; '.join(shortened)}" if shortened else ""


def request_of(given: Mapping[str, Any]) -> HumanMessage | None:
    """The last human message, if it is the task. The task then builds on the whole chat."""
    asked = [m for m in given.get("messages") or () if isinstance(m, HumanMessage)]
    if given.get("steps") or not asked:
        return None
    return asked[-1] if given.get("task") in (None, str(asked[-1].text)) else None


def bearing(given: Mapping[str, Any]) -> Sequence[BaseMessage]:
    """The messages that bear on the task. Beside `task` or `steps`, those not yet answered."""
    messages: Sequence[BaseMessage] = given.get("messages") or []
    if request_of(given):
        return messages
    ends = (n for n, m in enumerate(messages, 1) if isinstance(m, AIMessage) and not m.tool_calls)
    return messages[max(ends, default=0) :]


def system_of(given: Mapping[str, Any]) -> str:
    texts = (text_of(m) for m in given.get("messages") or () if isinstance(m, SystemMessage))
    return storable("\n\n".join(dict.fromkeys(text for text in texts if text.strip())))


def attachments(given: Mapping[str, Any]) -> list[Block]:
    system = (m for m in given.get("messages") or () if isinstance(m, SystemMessage))
    others = (m for m in bearing(given) if not isinstance(m, SystemMessage))
    return [block for message in (*system, *others) for block in media_of(message)]


def lines_of(given: Mapping[str, Any], *, own_replies: bool = True) -> list[str]:
    """What the agents are shown of the chat, apart from its system messages and the task."""
    request = request_of(given)
    others = [m for m in bearing(given) if m is not request]
    if not own_replies:
        again = text_of(request) if request else None
        others = [m for m in others if not _noted(m) and text_of(m) != again]
    return _transcript(others)


def earlier(given: Mapping[str, Any], job: str = "") -> Earlier:
    """All the turns, also those that were answered. `job` tells the replies whose state fits."""
    request = request_of(given)
    before = [m for m in given.get("messages") or () if m is not request]
    belief = None
    for message in (m for m in before if isinstance(m, AIMessage)):
        noted, text = _noted(message), str(message.text).strip()
        if "belief" in noted:
            belief = noted["belief"] if noted.get("job") == job else None
        elif job == BLANK and not noted and _NUMBER.fullmatch(text):
            belief = values.dump({"value": values.normalise(Fraction(text))})
    return {"lines": _transcript(before), "belief": belief}


def _transcript(messages: Sequence[BaseMessage]) -> list[str]:
    lines: list[str] = []
    is_asked = False
    for message in (m for m in messages if not isinstance(m, SystemMessage)):
        if (task := _noted(message).get("task")) and not is_asked:
            lines.append(f"Earlier request: {task}")
        lines += _said(message)
        is_asked = not _noted(message) and (is_asked or isinstance(message, HumanMessage))
    return [*map(storable, lines)]


def _said(message: BaseMessage) -> Iterator[str]:
    text = text_of(message)
    if isinstance(message, ToolMessage):
        verb = "failed with" if message.status == "error" else "returned"
        yield f"{f'The tool {message.name}' if message.name else 'A tool'} {verb}: {text}"
    elif not isinstance(message, AIMessage):
        yield from [f"Earlier request: {text}"] if text.strip() else ()
    else:
        # A reply of ours goes without the working and the assumptions that follow its result.
        text = _AFTERWORD.split(text, maxsplit=1)[0] if _noted(message) else text
        yield from [f"Its result: {text}"] if text.strip() else ()
        for call in message.tool_calls:
            arguments = json.dumps(call["args"], ensure_ascii=False, default=str)
            yield f"The tool {call['name']} was called with: {arguments}"


def _noted(message: BaseMessage) -> dict[str, str]:
    noted = message.response_metadata.get(_KEY)
    return {k: v for k, v in noted.items() if isinstance(v, str)} if isinstance(noted, dict) else {}
