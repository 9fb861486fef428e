"""A reply answers one interrupt, and no other.

Left alone, LangGraph hands one reply to a later interrupt too, in two ways. A reply that names no
interrupt stays on its checkpoint, where `invoke(None)` finds it again; a node keeps one checkpoint
through all its questions, and so does a parent through all of a subgraph's. And a reply under the
id of a node's first interrupt goes to whichever of them is waiting.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_RESUME_MAP,
    CONFIG_KEY_SCRATCHPAD,
    NULL_TASK_ID,
    RESUME,
)
from langgraph.config import get_config
from langgraph.types import _interrupt_id, interrupt  # pyright: ignore[reportPrivateUsage]

from .compile import parent_task
from .parent_task import PATIENCE, ParentTask, soon

T = TypeVar("T")

_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)
# So that the other branches of a run do not wait for a reply that is gone.
_ERASED: deque[object] = deque(maxlen=1024)


def ask(question: Any) -> Any:
    """`interrupt`, for a node that may ask more than once."""
    parent = ParentTask(get_config())
    replies, parent.loop = parent.place[CONFIG_KEY_SCRATCHPAD].resume, _LOOP.get()
    while _is_misaddressed(replies, parent.place):
        replies.pop()
    known = len(replies)
    reply = interrupt(question)
    if len(replies) > known:
        _erase_reply(parent)
    return reply


def can_ask() -> bool:
    """Whether the running graph could be resumed after an interrupt."""
    return ParentTask(get_config()).saver is not None


def drop_reply() -> None:
    """Before a subgraph's new question: whatever reply its parent holds was given to another."""
    if parent := parent_task():
        parent.place[CONFIG_KEY_SCRATCHPAD].get_null_resume(True)
        _erase_reply(parent)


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


def _erase_reply(parent: ParentTask) -> None:
    """It is saved in the background, on the checkpoint of the graph that was resumed."""
    if (reply := parent.unaddressed_reply()) is None:
        return

    def erase() -> bool:
        if any(reply is erased for erased in tuple(_ERASED)):
            return True
        holder = next((at for at in parent.checkpoints.items() if _holds_reply(parent, *at)), None)
        if holder:
            parent.ask_saver("put_writes", *holder, [(RESUME, None)], NULL_TASK_ID)
            _ERASED.append(reply)
        return holder is not None

    # Under "exit" nothing is saved until the run stops, and by then the reply is used up.
    soon(erase, PATIENCE if parent.saves_as_it_goes else 0)


def _holds_reply(parent: ParentTask, namespace: str, checkpoint: str) -> bool:
    saved = parent.saved(namespace, checkpoint)
    writes = (saved and saved.pending_writes) or ()
    return any(write[:2] == (NULL_TASK_ID, RESUME) and write[2] is not None for write in writes)
