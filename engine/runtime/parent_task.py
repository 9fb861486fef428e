"""Describes the task of another graph from which one of our graphs was called."""

import asyncio
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import Context
from functools import lru_cache
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.runtime import RunControl, Runtime, get_runtime

from ... import private_api
from ...state.text import digest

# Seconds to wait for what LangGraph saves in the background.
PATIENCE = 10.0

_NAMING = threading.Lock()  # or two tasks that begin together could give one invocation two names


def runtime_in(config: RunnableConfig) -> Runtime[Any]:
    """Return a config's runtime. `get_runtime` alone reads the config of the calling context."""
    context = Context()
    context.run(var_child_runnable_config.set, {"configurable": config.get("configurable", {})})
    runtime = context.run(get_runtime)
    return runtime if isinstance(runtime, Runtime) else Runtime()


@lru_cache(maxsize=4096)
def _invocation_id(control: RunControl | None) -> str:
    """Name one call of the outermost graph, all of whose tasks share one `RunControl`."""
    return uuid.uuid4().hex


class Attempt(NamedTuple):
    """One attempt at a task, as a stored record of a job names it."""

    task: str = ""  # its namespace: "node:task id" for each graph around it, joined by "|"
    position: str = ""  # its step and its path in its own graph
    invocation: str = ""  # differs after a pause or a crash
    stamp: str = ""  # differs after a retry as well
    is_function: bool = False  # a `@task` gets a new id and path when its caller is retried


class ParentTask:
    """One attempt at a node (or a `@task`), with access to the checkpoints of the graphs around it.

    `loop` is the event loop of an async run, whose checkpointer may be async only.
    """

    def __init__(self, config: RunnableConfig, loop: asyncio.AbstractEventLoop | None) -> None:
        runtime, metadata = runtime_in(config), config.get("metadata", {})
        info = runtime.execution_info
        assert info is not None
        self.configurable = config.get("configurable", {})
        self.checkpointer = private_api.checkpointer_in(self.configurable)
        self.thread = str(info.thread_id)
        path = metadata.get("langgraph_path") or [None]
        is_function = path[-1] is True
        with _NAMING:
            invocation = _invocation_id(runtime.control)
        self.attempt = Attempt(
            task=info.checkpoint_ns,
            position=f"{metadata.get('langgraph_step')} {'' if is_function else path}",
            invocation=invocation,
            stamp=f"{info.node_first_attempt_time} {info.node_attempt}",
            is_function=is_function,
        )
        self.checkpoints: dict[str, str] = self.configurable["checkpoint_map"]  # by namespace
        self._root = min(self.checkpoints, key=len)
        self.root_checkpoint = self.checkpoints[self._root]
        self.saves_every_step = private_api.saves_every_step(self.configurable)
        self._loop = loop

    @property
    def outermost(self) -> str:
        """Name the task of the outermost graph that this one runs in, alike in every attempt."""
        task, _, inner = self.attempt.task.partition("|")
        is_renamed = self.attempt.is_function and not inner
        return f"{self.root_checkpoint} {task.partition(':')[0] if is_renamed else task}"

    @property
    def node(self) -> str:
        """Name this task's node by its path from the outermost graph, alike in every invocation."""
        return digest(repr([part.partition(":")[0] for part in self.attempt.task.split("|")]))

    def call_checkpointer(self, method: str, namespace: str, id: str | None, *rest: Any) -> Any:
        """Call a method of the checkpointer on one checkpoint of this thread."""
        at = {"thread_id": self.thread, "checkpoint_ns": namespace, "checkpoint_id": id}
        if self._loop is not None:
            work = getattr(self.checkpointer, f"a{method}")({"configurable": at}, *rest)
            with suppress(NotImplementedError):
                return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        return getattr(self.checkpointer, method)({"configurable": at}, *rest)

    def await_saved(self, is_saved: Callable[[], object]) -> None:
        """Wait for something that LangGraph saves in the background, unless it saves on exit."""
        deadline, pause = time.monotonic() + PATIENCE * self.saves_every_step, 0.001
        while not is_saved() and time.monotonic() < deadline:
            time.sleep(pause)
            pause = min(2 * pause, 0.05)

    def saved(self, checkpoint: str | None) -> CheckpointTuple | None:
        """Load a checkpoint of the outermost graph, or with None its latest."""
        return self.call_checkpointer("get_tuple", self._root, checkpoint)

    def has_gone_back_to(self, checkpoint: str) -> bool:
        """Whether the thread was replayed or forked from here or earlier, with no input since."""
        replayed = private_api.replayed_checkpoint(self.configurable)
        if replayed and replayed <= checkpoint < self.root_checkpoint:
            return True
        newest = self.saved(self.root_checkpoint)
        # Under "exit" nothing of this invocation is saved, but a fork that it began from is.
        if not newest and (latest := self.saved(None)):
            newest = latest if latest.metadata.get("source") == "update" else None
        newer = list(self._history(newest, checkpoint))
        if not newer or any(source == "input" for source, _ in newer):
            return False
        source, parent = newer[-1]
        return source in ("fork", "update") or bool(parent < checkpoint and self.saved(checkpoint))

    def has_lost(self, checkpoint: str) -> bool:
        """Whether the invocation that reached this checkpoint ended without saving anything."""
        if self.saved(checkpoint):
            return False
        newest = self.saved(self.root_checkpoint) or self.saved(None)
        return [source for source, _ in self._history(newest, checkpoint)][-1:] in ([], ["input"])

    def _history(self, saved: CheckpointTuple | None, since: str) -> Iterator[tuple[Any, str]]:
        """Yield the source and the parent's id of `saved`, then of its ancestors after `since`."""
        while saved and saved.checkpoint["id"] > since:  # ids sort by time
            parent = (saved.parent_config or {}).get("configurable", {}).get("checkpoint_id", "")
            yield saved.metadata.get("source"), parent
            saved = self.saved(parent) if parent else None
