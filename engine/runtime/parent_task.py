"""What LangGraph's internals tell of the graphs around a running node."""

import asyncio
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINT_MAP,
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_REPLAY_STATE,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_SCRATCHPAD,
    NS_SEP,
)
from langgraph.store.memory import InMemoryStore

T = TypeVar("T")

# Seconds to wait for what LangGraph saves in the background.
PATIENCE = 10.0


class Level(NamedTuple):
    """One of the tasks that a graph runs inside."""

    task: str  # the node's name and the task's id
    invocation: str  # differs after a pause or a crash
    attempt: int  # differs after a retry
    call: int  # graphs that the task had called before, in all attempts of this invocation


@dataclass
class TaskMemory:
    """What the attempts at one task share, with or without a checkpointer or a store."""

    invocation: str = field(default_factory=lambda: uuid.uuid4().hex)
    attempts: dict[int, object] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)
    store: InMemoryStore = field(default_factory=InMemoryStore)
    kept: dict[str, Any] = field(default_factory=dict)


_MEMORIES: WeakKeyDictionary[Any, TaskMemory] = WeakKeyDictionary()


def _memory(pad: Any) -> TaskMemory:
    """A retry copies the scratchpad, with the same `get_null_resume` and a new counter."""
    memory = _MEMORIES.setdefault(pad.get_null_resume, TaskMemory())
    memory.attempts[id(pad.interrupt_counter)] = pad.interrupt_counter
    return memory


class ParentTask:
    """The task that a config belongs to."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.place: dict[str, Any] = config["configurable"]
        self.loop: asyncio.AbstractEventLoop | None = None  # for a checkpointer that is async only
        self.saver = self.place.get(CONFIG_KEY_CHECKPOINTER)
        self.thread = str(self.place.get("thread_id"))
        self.saves_as_it_goes = self.place.get(CONFIG_KEY_DURABILITY) != "exit"
        self.checkpoints: dict[str, str] = self.place[CONFIG_KEY_CHECKPOINT_MAP]  # by namespace
        self.root = min(self.checkpoints, key=len)
        about = config.get("metadata", {})
        self.position = f"{about.get('langgraph_step')} {about.get('langgraph_path')}"
        self._pads = [self.place[CONFIG_KEY_SCRATCHPAD]]
        while outer := _enclosed(self._pads[0], "parent_scratchpad"):
            self._pads.insert(0, outer)
        self.memory = _memory(self._pads[0])

    @staticmethod
    def of(config: Mapping[str, Any]) -> "ParentTask | None":
        place = config.get("configurable", {})
        is_task = place.get(CONFIG_KEY_SCRATCHPAD) and place.get(CONFIG_KEY_CHECKPOINT_MAP)
        return ParentTask(config) if is_task else None

    def count_call(self) -> int:
        """Do as LangGraph would when a subgraph starts. `housing` keeps it from counting again."""
        return self._pads[-1].subgraph_counter()

    def namespace(self, call: int) -> str:
        """Where LangGraph would keep a subgraph's checkpoints."""
        return self.place[CONFIG_KEY_CHECKPOINT_NS] + (f"{NS_SEP}{call}" if call else "")

    def path(self, call: int) -> list[Level]:
        """Outermost first."""
        tasks: list[tuple[str, int]] = []
        for part in self.namespace(call).split(NS_SEP):
            if tasks and part.isdigit():
                tasks[-1] = (tasks[-1][0], int(part))
            else:
                tasks.append((part, 0))
        return [
            Level(task, _memory(pad).invocation, id(pad.interrupt_counter), count)
            for (task, count), pad in zip(tasks[::-1], self._pads[::-1], strict=False)
        ][::-1]

    def housing(self, namespace: str, *, resuming: bool) -> dict[str, Any]:
        """The `configurable` that runs a subgraph in this very namespace."""
        pad = replace(self._pads[-1], subgraph_counter=lambda: 0)
        latest = {CONFIG_KEY_RESUMING: True, CONFIG_KEY_REPLAY_STATE: None} if resuming else {}
        own = {CONFIG_KEY_CHECKPOINT_NS: namespace, CONFIG_KEY_SCRATCHPAD: pad}
        return {**self.place, **own, **latest}

    def unaddressed_reply(self) -> object | None:
        """The write of a reply that names no interrupt, even once it has been used."""
        writes = (_enclosed(pad, "null_resume_write") for pad in reversed(self._pads))
        return next((write for write in writes if write and write[2] is not None), None)

    def await_checkpoints(self) -> None:
        """If a crash lost them, the parent would come to this node anew."""
        if self.saver and self.saves_as_it_goes:
            soon(lambda: all(self.saved(*checkpoint) for checkpoint in self.checkpoints.items()))

    def has_forked_from(self, checkpoint: str) -> bool:
        """Whether the root graph went back to this checkpoint or past it, with no input since."""
        at = self.checkpoints[self.root]
        if at == checkpoint:
            return False
        if not self.saves_as_it_goes:
            replay = self.place.get(CONFIG_KEY_REPLAY_STATE)
            return replay is not None and replay.checkpoint_id <= checkpoint
        while (saved := self.saved(self.root, at)) and saved.metadata.get("source") != "input":
            at = saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else ""
            if at <= checkpoint:  # ids sort by time
                return at < checkpoint or saved.metadata.get("source") in ("fork", "update")
        return False

    def saved(self, namespace: str, checkpoint: str) -> Any:
        return self.ask_saver("get_tuple", namespace, checkpoint)

    def ask_saver(self, method: str, namespace: str, checkpoint: str, *arguments: Any) -> Any:
        at = {"thread_id": self.thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint}
        if self.loop is not None:
            work = getattr(self.saver, f"a{method}")({"configurable": at}, *arguments)
            with suppress(NotImplementedError):
                return asyncio.run_coroutine_threadsafe(work, self.loop).result()
        return getattr(self.saver, method)({"configurable": at}, *arguments)


def _enclosed(pad: Any, name: str) -> Any:
    """What a scratchpad was made from. Nothing else leads to the tasks further out."""
    function = pad.get_null_resume
    return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents


def soon(look: Callable[[], T], seconds: float = PATIENCE) -> T:
    """The first thing that `look` finds, or else its last answer."""
    deadline, pause = time.monotonic() + seconds, 0.001
    while not (found := look()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return found
