"""Reads a chat's messages for a run, and writes the run's reply."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from types import MappingProxyType
from typing import Any, NamedTuple

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
)

from .blocks import Block, media_of, text_of
from .text import digest, storable

_KEY = "tachava"


class ChatReply(NamedTuple):
    """A workflow's part of the last message of a run."""

    text: str
    notes: Sequence[tuple[str, str]] = ()  # each with its heading
    kept: Mapping[str, str] = MappingProxyType({})  # for the next turn, in the message's metadata


def reply(text: str, task: str, notes: Iterable[tuple[str, str]] = (), **kept: str) -> AIMessage:
    """A result, and then a line for each of the `notes` on it, which later turns leave out.

    The state travels in the chat, which alone passes through threads, servers and parents.
    """
    after = "".join(f"\n{heading}: {note}" for heading, note in notes)
    noted = {"task": task, **({"notes": after} if after else {}), **kept}
    return AIMessage(text + after, response_metadata={_KEY: noted})


def answer(text: str) -> HumanMessage:
    """The user's answer to a question, where it came as `Command(resume=…)`."""
    return HumanMessage(text, response_metadata={_KEY: {"sent_as": "resume"}})


def request_of(given: Mapping[str, Any]) -> HumanMessage | None:
    """The human message that is the task, if one is. The task then builds on the whole chat.

    It is the last one, unless that answers a question. Then it is the one that led to the question.
    """
    asked = [m for m in given.get("messages") or () if isinstance(m, HumanMessage)]
    if given.get("steps") or not asked:
        return None
    if given.get("task") is not None:
        return asked[-1] if given["task"] == str(asked[-1].text) else None
    if (pause := open_pause(given)).get("pause") != "question":
        return asked[-1]
    return next((m for m in asked[::-1] if text_of(m).strip() == pause.get("task")), asked[-1])


def open_pause(given: Mapping[str, Any]) -> dict[str, str]:
    """The metadata of the chat's last reply, if a job paused with it and no new task is given."""
    replies = [m for m in given.get("messages") or () if isinstance(m, AIMessage)]
    is_chat = given.get("task") is None and not given.get("steps")
    return noted if is_chat and replies and "pause" in (noted := metadata_of(replies[-1])) else {}


def unanswered(messages: Sequence[BaseMessage]) -> list[HumanMessage]:
    """The user's messages after the last reply."""
    latest = takewhile(lambda message: not isinstance(message, AIMessage), reversed(messages))
    return _from_user(latest)[::-1]


def user_turns(messages: Sequence[BaseMessage]) -> list[str]:
    """A digest of each message of the user's. Ids would not do, as a parent may make them anew."""
    return [digest(storable(text_of(message))) for message in _from_user(messages)]


def said_since(turns: Sequence[str], messages: Sequence[BaseMessage]) -> list[HumanMessage]:
    """The user's messages after these `user_turns`, of which the oldest may have been trimmed.

    There are none if this is another chat.
    """
    now = user_turns(messages)
    kept = next((n for n in range(len(turns), 0, -1) if now[:n] == turns[-n:]), len(now))
    return _from_user(messages)[kept:]


def _from_user(messages: Iterable[BaseMessage]) -> list[HumanMessage]:
    return [m for m in messages if isinstance(m, HumanMessage) and not metadata_of(m)]


def bearing(given: Mapping[str, Any]) -> Sequence[BaseMessage]:
    """The messages that bear on the task. Beside `task` or `steps`, those not yet answered."""
    messages: Sequence[BaseMessage] = given.get("messages") or []
    if request_of(given):
        return messages
    ends = (n for n, m in enumerate(messages, 1) if isinstance(m, AIMessage) and not m.tool_calls)
    return messages[max(ends, default=0) :]


def system_texts(given: Mapping[str, Any]) -> list[str]:
    texts = (text_of(m) for m in given.get("messages") or () if isinstance(m, SystemMessage))
    return [*dict.fromkeys(storable(text) for text in texts if text.strip())]


def attachments(given: Mapping[str, Any]) -> list[Block]:
    system = (m for m in given.get("messages") or () if isinstance(m, SystemMessage))
    others = (m for m in bearing(given) if not isinstance(m, SystemMessage))
    return [block for message in (*system, *others) for block in media_of(message)]


def lines_of(given: Mapping[str, Any], *, own_replies: bool = True) -> list[str]:
    """What the agents are shown of the chat, apart from its system messages and the task."""
    request = request_of(given)
    messages = bearing(given)
    if not own_replies:
        again = text_of(request) if request else None
        messages = [
            m for m in messages if m is request or not (_is_result(m) or text_of(m) == again)
        ]
    return transcript(messages, request)


def transcript(messages: Sequence[BaseMessage], request: HumanMessage | None) -> list[str]:
    """The messages as lines for a prompt. Of the request, only its place and sender are told."""
    said = [message for message in messages if not isinstance(message, SystemMessage)]
    calls = {c["id"]: c for m in said if isinstance(m, AIMessage) for c in m.tool_calls}
    answered = {m.tool_call_id for m in said if isinstance(m, ToolMessage)}
    # Each message of a run tells all that it has done so far, so only its last one is shown.
    latest = {metadata_of(message).get("run"): message for message in said}
    lines: list[str] = []
    is_asked = False
    for before, message in zip([None, *said], said, strict=False):
        noted, text, name = metadata_of(message), text_of(message), message.name
        if noted.get("task") and not is_asked:
            lines.append(f"Earlier request: {noted['task']}")
        if noted.get("did") and latest[noted.get("run")] is message:
            lines += ["What was done for it (its variables are gone):", noted["did"]]
        if message is request:
            lines += [f"The present request is from {name}."] if name else []
            lines += ["Since the present request:"] if message is not said[-1] else []
        elif isinstance(message, ToolMessage):
            lines.append(_result(message, calls.get(message.tool_call_id)))
        elif _is_question(message):
            lines.append(f"The assistant asked: {text}")
        elif isinstance(message, HumanMessage) and before and _is_question(before):
            lines.append(f"{name or 'The user'} answered: {text}")
        elif isinstance(message, AIMessage):
            is_result = noted or (isinstance(before, HumanMessage) and not message.tool_calls)
            heading = (
                f"{name} said" if name else "Its result" if is_result else "The assistant said"
            )
            text = text.removesuffix(noted.get("notes", ""))
            lines += [f"{heading}: {text}"] if text.strip() else []
            open_calls = (call for call in message.tool_calls if call["id"] not in answered)
            lines += (f"The tool {_called(call)} has not answered." for call in open_calls)
        elif text.strip():
            lines.append(f"Earlier request{f' from {name}' if name else ''}: {text}")
        is_asked = not _is_result(message) and bool(
            is_asked or noted or isinstance(message, HumanMessage)
        )
    return [*map(storable, lines)]


def _is_question(message: BaseMessage) -> bool:
    return metadata_of(message).get("pause") == "question"


def _is_result(message: BaseMessage) -> bool:
    """Whether a run ended with this message."""
    return "task" in (noted := metadata_of(message)) and "pause" not in noted


def _result(message: ToolMessage, call: ToolCall | None) -> str:
    """Beside its call, since the results of parallel calls come in any order."""
    tool = _called(call) if call else message.name or "that was called"
    verb = "failed with" if message.status == "error" else "returned"
    return f"The tool {tool} {verb}: {text_of(message)}"


def _called(call: ToolCall) -> str:
    return f"{call['name']}({json.dumps(call['args'], ensure_ascii=False, default=str)})"


def metadata_of(message: BaseMessage) -> dict[str, str]:
    """What `reply` stored in a message, or nothing if another agent wrote the message."""
    noted = message.response_metadata.get(_KEY)
    return {k: v for k, v in noted.items() if isinstance(v, str)} if isinstance(noted, dict) else {}
