"""What a run knows of the turns before it, and what its reply keeps for the next."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from typing_extensions import TypedDict

from . import values
from .text import storable

MOST_MESSAGES = 12
# In characters. The latest reply may be a text that is to be changed, so more of it is shown.
LONGEST_MESSAGE, LONGEST_LATEST, LONGEST_STATE = 1000, 12_000, 100_000
# The job that has nothing but a task. It can also go on from a bare number in a plain reply.
BLANK = "blank"
_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?")
_KEY = "tachava"
_AFTERWORD = re.compile(r"\n(?:Assumed|In words|By program): ")


class Earlier(TypedDict):
    """The turns before a task."""

    lines: list[str]
    belief: str | None  # where the latest run that succeeded ended, if this job can go on from it


def reply(text: str, task: str, **kept: str) -> AIMessage:
    """The state travels in the chat, which alone passes through threads, servers and parents."""
    fitting = kept if len(kept.get("belief", "")) <= LONGEST_STATE else {}
    noted = {"task": task[:LONGEST_MESSAGE], **fitting}
    return AIMessage(text, response_metadata={_KEY: noted})


def is_message(given: Mapping[str, Any]) -> bool:
    """Whether the task came as the chat's next message, and so builds on the earlier ones."""
    last = (given.get("messages") or [None])[-1]
    if given.get("steps") or not isinstance(last, HumanMessage):
        return False
    return given.get("task") in (None, str(last.text))


def earlier(given: Mapping[str, Any], job: str = "") -> Earlier:
    """`job` tells the replies whose state fits this run."""
    messages: Sequence[BaseMessage] = given.get("messages") or []
    before = messages[:-1] if is_message(given) else messages
    said = [m for m in before if isinstance(m, HumanMessage | AIMessage) and m.text.strip()]
    lines: list[str] = []
    belief, is_asked = None, False
    for place, message in enumerate(said, 1):
        noted, text = _noted(message), str(message.text)
        if noted.get("task") and not is_asked:
            lines.append(f"Earlier request: {noted['task']}")
        if is_asked := isinstance(message, HumanMessage):
            lines.append(f"Earlier request: {text[:LONGEST_MESSAGE]}")
        else:
            limit = LONGEST_LATEST if place == len(said) else LONGEST_MESSAGE
            lines.append(f"Its result: {_bare(text, noted)[:limit]}")
        if "belief" in noted:
            belief = noted["belief"] if noted.get("job") == job else None
        elif job == BLANK and not (noted or is_asked) and _NUMBER.fullmatch(text.strip()):
            belief = values.dump({"value": values.normalise(Fraction(text.strip()))})
    return {"lines": [*map(storable, lines[-MOST_MESSAGES:])], "belief": belief}


def _bare(text: str, noted: Mapping[str, str]) -> str:
    """A reply of ours, without the working and the assumptions that follow its result."""
    return _AFTERWORD.split(text, maxsplit=1)[0] if noted else text


def _noted(message: BaseMessage) -> dict[str, str]:
    noted = message.response_metadata.get(_KEY)
    return {k: v for k, v in noted.items() if isinstance(v, str)} if isinstance(noted, dict) else {}
