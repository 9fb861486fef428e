"""Makes sure that a reply answers one interrupt and no other.

Left alone, LangGraph can hand a reply to a later interrupt too, in two ways. A reply that names no
interrupt stays on its checkpoint, where `invoke(None)` finds it again; a node keeps one checkpoint
through all its questions, and so does a parent through all of a subgraph's. And a reply under the
id of a node's first interrupt goes to whichever of its interrupts is waiting.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

from langgraph.config import get_config
from langgraph.types import interrupt

from ... import private_api
from .compile import session_in
from .parent_task import ParentTask, runtime_in

T = TypeVar("T")

_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)
# The invocations whose reply is erased, so that their other branches do not wait for it.
_ERASED: deque[str] = deque(maxlen=1024)


def ask(question: Any) -> Any:
    """Call `interrupt` from a node that may ask more than one question."""
    task = ParentTask(get_config(), _LOOP.get())
    private_api.drop_misaddressed_reply(task.configurable)
    _erase_reply(task)
    return interrupt(question)


def can_ask() -> bool:
    """Whether the running graph could be resumed after an interrupt."""
    return private_api.checkpointer_in(get_config().get("configurable", {})) is not None


def drop_reply() -> None:
    """Call this before a subgraph pauses: any reply that its parent holds was for another pause."""
    if (session := session_in(get_config())) and session.parent:
        _erase_reply(session.parent)
        private_api.unaddressed_reply(session.parent.configurable, use_up=True)


def reach_checkpointer_on(loop: asyncio.AbstractEventLoop | None) -> None:
    """Let `ask`, in this thread's context, reach an async checkpointer through its event loop."""
    _LOOP.set(loop)


def keep_paused(state: Mapping[str, Any] | None) -> None:
    """Call `Session.keep_paused` from a node."""
    if session := session_in(config := get_config()):
        session.keep_paused(state, runtime_in(config))


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Run a function that may `ask` in a thread, from which it can reach an async checkpointer."""
    loop = asyncio.get_running_loop()

    def run() -> T:
        reach_checkpointer_on(loop)
        return function(*arguments)

    return await asyncio.to_thread(run)


def _erase_reply(task: ParentTask) -> None:
    """Blank the stored copy of a reply that named no interrupt. This invocation still has it."""
    task_id, channel = private_api.UNADDRESSED_REPLY

    def erase() -> bool:
        for checkpoint in task.checkpoints.items():
            saved = task.call_checkpointer("get_tuple", *checkpoint)
            writes = (saved and saved.pending_writes) or ()
            if any(write[:2] == (task_id, channel) and write[2] is not None for write in writes):
                task.call_checkpointer("put_writes", *checkpoint, [(channel, None)], task_id)
                _ERASED.append(task.attempt.invocation)
        return task.attempt.invocation in _ERASED

    if private_api.unaddressed_reply(task.configurable) is not None:
        task.await_saved(erase)
