"""An interrupt whose reply answers no other. The middleware's use of LangGraph's internals is here.

Left alone, LangGraph hands one reply to a later interrupt too, in two ways. A reply that names no
interrupt stays on its checkpoint, where `invoke(None)` finds it again; a node keeps one checkpoint
through all its questions, and so does a parent through all of an agent's turns. And a reply under
the id of a node's first interrupt goes to whichever of them is waiting.
"""

import asyncio
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINT_MAP,
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_RESUME_MAP,
    CONFIG_KEY_SCRATCHPAD,
    NULL_TASK_ID,
    RESUME,
)
from langgraph.config import get_config
from langgraph.types import _interrupt_id, interrupt  # pyright: ignore[reportPrivateUsage]

T = TypeVar("T")

# Seconds. A reply is saved in the background, and cannot be erased before that.
_PATIENCE = 10.0
_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)


def ask(question: Any) -> Any:
    place = get_config().get("configurable", {})
    replies = place[CONFIG_KEY_SCRATCHPAD].resume
    while _is_misaddressed(replies, place):
        replies.pop()
    known = len(replies)
    reply = interrupt(question)
    # Under "exit" nothing is saved until the run stops, and by then the reply is used up.
    if len(replies) > known and place.get(CONFIG_KEY_DURABILITY) != "exit":
        _erase_reply(place)
    return reply


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """For a function that may `ask`, since an async run's checkpointer may be async only."""
    loop = asyncio.get_running_loop()

    def run() -> T:
        _LOOP.set(loop)
        return function(*arguments)

    return await asyncio.to_thread(run)


def _is_misaddressed(replies: list[Any], place: dict[str, Any]) -> bool:
    """Whether the last reply has just come, under the id of the first interrupt and not its own."""
    by_id, node = place.get(CONFIG_KEY_RESUME_MAP) or {}, place[CONFIG_KEY_CHECKPOINT_NS]
    first = _interrupt_id(node, 0)
    if len(replies) < 2 or first not in by_id:
        return False
    return replies[-1] is by_id[first] and _interrupt_id(node, len(replies) - 1) not in by_id


def _erase_reply(place: dict[str, Any]) -> None:
    """It is on the checkpoint of the graph that was resumed: the agent's own, or a parent's."""
    thread = place["thread_id"]
    checkpoints = [
        {"configurable": {"thread_id": thread, "checkpoint_ns": graph, "checkpoint_id": checkpoint}}
        for graph, checkpoint in place[CONFIG_KEY_CHECKPOINT_MAP].items()
    ]
    saver, deadline = place[CONFIG_KEY_CHECKPOINTER], time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        if holder := next((c for c in checkpoints if _holds_reply(saver, c)), None):
            _call(saver, "put_writes", holder, [(RESUME, None)], NULL_TASK_ID)
            return
        time.sleep(0.02)


def _holds_reply(saver: Any, checkpoint: dict[str, Any]) -> bool:
    saved = _call(saver, "get_tuple", checkpoint)
    writes = (saved and saved.pending_writes) or ()
    return any(write[:2] == (NULL_TASK_ID, RESUME) and write[2] is not None for write in writes)


def _call(saver: Any, method: str, *arguments: Any) -> Any:
    if (loop := _LOOP.get()) is None:
        return getattr(saver, method)(*arguments)
    return asyncio.run_coroutine_threadsafe(getattr(saver, f"a{method}")(*arguments), loop).result()
