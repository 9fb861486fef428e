"""Compiles graphs that are safe for long runs, and wraps the functions that are their nodes.

Left alone, a compiled graph checkpoints without backpressure, so that a crash loses any number of
steps; it stops at a recursion limit that falls to 25 under some callers; and it runs synchronous
nodes on a thread pool that is too small for a wave of workers.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer, Command

from ... import private_api
from ...state.errors import InputError
from ...state.text import suggestion
from .inputs import checked_input
from .parent_task import ParentTask, runtime_in
from .run import Run
from .session import Session
from .setup import GraphSetup

Graph = CompiledStateGraph[Any, Any, Any, Any]

# Keys of `configurable`. Those with two underscores stay out of checkpoints and traces.
RUN_ID = "__tachava_run_id"
_SESSION = "__tachava_session"
CALLERS_INPUT = "__tachava_input"  # the state of a parent graph, for tools that ask for it
_JOB_KEY = "job_key"
# A config with one of these has checkpoints of its own, and inherits nothing from a calling node.
_ADDRESS = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")
# The keys of the state that hold what is said in a vote or a debate.
_SAID = ("proposals", "votes", "raised", "questions", "testimony", "lookups", "ruling")

_THREADS = ThreadPoolExecutor(1024, thread_name_prefix="tachava-node")


class _Threaded(Runnable[Any, Any]):
    """Runs a synchronous function as a node or an edge, and under `ainvoke` on a large thread pool.

    `RunnableLambda` would add a level to every trace, and time to every step.
    """

    def __init__(self, function: Callable[[Any, RunnableConfig], Any], name: str) -> None:
        self._function, self.name = function, name

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return self._function(input, config or {})

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return await _in_thread(self.invoke, input, config)


def session_in(config: RunnableConfig) -> Session | None:
    """Return the session of the call that a node's config belongs to."""
    session = config.get("configurable", {}).get(_SESSION)
    return session if isinstance(session, Session) else None


def own_keys_removed(configurable: dict[str, Any]) -> dict[str, Any]:
    """Return a node's `configurable` without the keys that belong to this call of the graph."""
    own = (RUN_ID, _SESSION, CALLERS_INPUT, _JOB_KEY)
    return {key: value for key, value in configurable.items() if key not in own}


def _session_for(setup: GraphSetup, config: RunnableConfig) -> Session:
    """`update_state` runs edges outside any call, and then they get a session of their own."""
    thread = config.get("configurable", {}).get("thread_id")
    return session_in(config) or Session(setup, saved=False, thread=thread)


def bound(setup: GraphSetup, function: Callable[[Any, Run], Any]) -> Runnable[Any, Any]:
    """Make a node or an edge of a function that takes the state and its `Run`."""

    def call(state: Any, config: RunnableConfig) -> Any:
        session = _session_for(setup, config)
        run = session.run(state["header"], runtime_in(config))
        if session.guard and "agenda" in state:
            session.guard.save_state(state)
        if session.watcher and "agenda" in state:
            session.watcher.note_state(state, run)
        return function(state, run)

    return _Threaded(call, function.__name__)


def first(
    setup: GraphSetup, function: Callable[[Any, Session, Runtime[Any]], Any], name: str
) -> Runnable[Any, Any]:
    """Make a graph's first node, which is given the session because it has yet to open a run."""

    def call(given: Any, config: RunnableConfig) -> Any:
        session, runtime = _session_for(setup, config), runtime_in(config)
        begin = partial(function, given, session, runtime)
        return session.watcher.opening(begin, runtime) if session.watcher else begin()

    return _Threaded(call, name)


def compile_graph(
    builder: StateGraph[Any, Any, Any, Any],
    setup: GraphSetup,
    name: str,
    checkpointer: Checkpointer,
    store: BaseStore | None = None,
) -> Graph:
    """Compile a `LongRunningGraph`."""
    compiled = builder.compile(checkpointer=checkpointer, store=store, name=name)
    return LongRunningGraph(setup=setup, **parts_of(compiled))


def parts_of(graph: Graph) -> dict[str, Any]:
    """The arguments of a compiled graph's constructor, which are its public attributes."""
    return {name: part for name, part in vars(graph).items() if not name.startswith("_")}


class LongRunningGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """A compiled graph that opens a `Session` for each call, and saves every step as it goes."""

    def __init__(self, *, setup: GraphSetup, **parts: Any) -> None:
        super().__init__(**parts)
        self.setup = setup

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:  # pyright: ignore[reportIncompatibleMethodOverride]
        session, input, forced = self._open(input, config or {}, None)
        try:
            yield from super().stream(input, **options | forced)
            session.is_finished = True
        finally:
            session.close()

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:  # pyright: ignore[reportIncompatibleMethodOverride]
        loop = asyncio.get_running_loop()
        session, input, forced = await _in_thread(self._open, input, config or {}, loop)
        if isinstance(input, Command) and session.saved and await self._is_sent_again(config):
            input = None
        if added := self._hidden_by_server(options):
            forced["output_keys"] = [*self.output_channels, *added]
        chunks: Any = super().astream(input, **options | forced)
        try:
            async for chunk in chunks:
                if added and chunk[-2] == "values":
                    chunk = (*chunk[:-1], {k: v for k, v in chunk[-1].items() if k not in added})
                yield chunk
            session.is_finished = True
        finally:
            # Cancellation cannot stop a thread, but the flag stops its next model call.
            session.stop.set()
            await chunks.aclose()
            await asyncio.shield(_in_thread(session.close))

    def bulk_update_state(self, config: RunnableConfig, supersteps: Any) -> RunnableConfig:
        self._require_usable_edits(supersteps)
        with closing(session := self.session_on(config)):
            return super().bulk_update_state(_with_session(config, session), supersteps)

    async def abulk_update_state(self, config: RunnableConfig, supersteps: Any) -> RunnableConfig:
        self._require_usable_edits(supersteps)
        session = self.session_on(config)
        session.loop = asyncio.get_running_loop()
        try:
            return await super().abulk_update_state(_with_session(config, session), supersteps)
        finally:
            await asyncio.shield(_in_thread(session.close))

    def _require_usable_edits(self, supersteps: Any) -> None:
        """Refuse what LangGraph would drop without a word, or store for a later node to fail on."""
        keys = self.builder.channels
        for edit, node, *_ in (update for updates in supersteps for update in updates):
            if node == "__copy__" and isinstance(edit, list):  # a fork that carries its edits
                self._require_usable_edits([edit])
            edit = edit.update if isinstance(edit, Command) else edit
            for key, value in edit.items() if isinstance(edit, dict) else ():
                if key not in keys and key != "__interrupt__":  # a paused run's output has that
                    raise InputError(
                        f"The edit has the unknown key {str(key)[:40]!r}. "
                        + suggestion(str(key), keys, "keys")
                    )
                if key == "belief" and not isinstance(value, str):
                    raise InputError("""`belief` must be text, such as '{"value": 100}'.""")

    def session_on(self, config: RunnableConfig) -> Session:
        """A session for work on a thread between calls, as when an edit runs an edge again."""
        setup = replace(self.setup, store=self.setup.store or self.store)
        return Session(setup, saved=True, thread=config.get("configurable", {}).get("thread_id"))

    def _open(
        self, input: Any, given: RunnableConfig, loop: asyncio.AbstractEventLoop | None
    ) -> tuple[Session, Any, dict[str, Any]]:
        """Check a call, and return its session, its input and the options that it must run with."""
        config = self._resolved(given)
        configurable, runtime = config.get("configurable", {}), runtime_in(config)
        checkpointer = private_api.checkpointer_in(configurable, self.checkpointer)
        saved, thread = isinstance(checkpointer, BaseCheckpointSaver), configurable.get("thread_id")
        if saved and "thread_id" not in configurable:
            raise InputError(
                'A graph with a checkpointer needs {"configurable": {"thread_id": …}}.'
            )
        keys, is_node = self.builder.input_schema.__annotations__, bool(runtime.execution_info)
        configurable[CALLERS_INPUT] = input if is_node and not isinstance(input, Command) else None
        input = checked_input(
            input, keys, self.builder.output_schema.__annotations__, is_node=is_node
        )

        session = Session(self.setup, saved=saved, thread=thread, run_id=configurable.get(RUN_ID))
        session.loop = loop
        if not is_node and (input is None or isinstance(input, Command)):
            session.replays = configurable.get("checkpoint_id")
        if "steps" in keys:  # only the solver pauses, and calls tools
            # A node that gives the solver a thread of its own may be retried all the same.
            caller = config if is_node else ensure_config()
            task = ParentTask(caller, loop) if runtime_in(caller).execution_info else None
            session.parent, key = task if saved and is_node else None, configurable.get(_JOB_KEY)
            if session.parent and key is None:  # a key says by itself which job a call is
                session.chat_node = session.parent.node
            if isinstance(input, dict) and (task or key is not None):
                configurable |= session.reenter(task, key, input, runtime)
        # A tool that calls another solver must not hand it this job's key.
        configurable |= {_SESSION: session, _JOB_KEY: None}
        limits = {"recursion_limit": 10**9, "max_concurrency": 64}
        forced = {**given, **limits, "configurable": configurable}
        return session, input, {"config": forced, "durability": "sync" if saved else None}

    def _hidden_by_server(self, options: dict[str, Any]) -> list[str]:
        """The keys to add to a server's `updates`, which would otherwise show no role's words.

        A server narrows both `values` and `updates` to the output, and always streams `debug` too.
        """
        modes, is_tuples = options.get("stream_mode") or (), options.get("version", "v1") == "v1"
        is_server = isinstance(modes, list) and {"debug", "updates"} <= {*modes} and is_tuples
        if not is_server or options.get("output_keys") != self.output_channels:
            return []
        return [key for key in _SAID if key in self.channels and key not in self.output_channels]

    def _resolved(self, given: RunnableConfig) -> RunnableConfig:
        """Lay a call's `configurable` over the graph's and the caller's, as LangGraph does."""
        config = ensure_config({"configurable": {}, **given})
        own = (self.config or {}).get("configurable", {}) | config.get("configurable", {})
        is_addressed = any(own.get(name) not in (None, "") for name in _ADDRESS)
        inherited = {} if is_addressed else ensure_config().get("configurable", {})
        return {**config, "configurable": inherited | own}

    async def _is_sent_again(self, config: RunnableConfig | None) -> bool:
        """Whether this very call has moved the thread on before.

        After a crash, a server sends a run again under its id. LangGraph passes over input that it
        has taken, but not over a command, whose approval would then answer the next question.
        """
        if not (config and (run_id := config.get("run_id"))):
            return False
        metadata = (await self.aget_state(self._resolved(config))).metadata
        return (metadata or {}).get("run_id") == str(run_id)


def _with_session(config: RunnableConfig, session: Session) -> RunnableConfig:
    return {**config, "configurable": {**config.get("configurable", {}), _SESSION: session}}


def _in_thread(function: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
    context, loop = contextvars.copy_context(), asyncio.get_running_loop()
    return loop.run_in_executor(_THREADS, lambda: context.run(function, *arguments))
