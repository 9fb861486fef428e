"""Makes LangGraph safe for long runs. All use of its internals is in this package.

Left alone, a compiled graph checkpoints without backpressure, so that a crash loses any number of
steps; it stops at a recursion limit that falls to 25 under some callers; and it runs synchronous
nodes on a thread pool that is too small for a wave of workers.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_TASK_ID,
)
from langgraph._internal._runnable import RunnableCallable
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.config import get_config
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import Command

from .inputs import admitted
from .parent_task import ParentTask
from .reentry import ReentryGuard
from .run import Run
from .session import Session
from .setup import GraphSetup

Graph = CompiledStateGraph[Any, Any, Any, Any]

# Keys of `configurable`. Those with two underscores stay out of checkpoints and traces.
RUN_ID = "__tachava_run_id"
_SESSION = "__tachava_session"

_THREADS = ThreadPoolExecutor(1024, thread_name_prefix="tachava-node")


def session_of(setup: GraphSetup, config: RunnableConfig) -> tuple[Session, Runtime[Any]]:
    """`update_state` runs edges outside any call, and then they get a session of their own."""
    configurable = config.get("configurable", {})
    session = configurable.get(_SESSION)
    if not isinstance(session, Session):
        session = Session(setup, saved=False, thread=configurable.get("thread_id"))
    return session, configurable.get(CONFIG_KEY_RUNTIME) or Runtime()


def parent_task() -> ParentTask | None:
    """For a running node: the task through which its graph is paused and resumed, if any."""
    session: Session = get_config().get("configurable", {})[_SESSION]
    return session.parent if session.is_housed else None


def threaded(function: Callable[[Any, RunnableConfig], Any], name: str) -> Runnable[Any, Any]:
    """A synchronous function, with an async twin that runs it on a large thread pool."""

    def sync(state: Any, config: RunnableConfig) -> Any:
        return function(state, config)

    async def twin(state: Any, config: RunnableConfig) -> Any:
        return await _in_thread(function, state, config)

    return RunnableCallable(sync, twin, name=name, trace=False)


def bound(setup: GraphSetup, function: Callable[[Any, Run], Any]) -> Runnable[Any, Any]:
    """A node or an edge that is written against a `Run`."""

    def call(state: Any, config: RunnableConfig) -> Any:
        session, runtime = session_of(setup, config)
        run = session.run(state["header"], runtime)
        if session.kept and "agenda" in state:
            session.kept.state = state
        return function(state, run)

    return threaded(call, function.__name__)


def first(
    setup: GraphSetup, function: Callable[[Any, Session, Runtime[Any]], Any], name: str
) -> Runnable[Any, Any]:
    """A graph's first node, which has yet to open its run."""
    return threaded(lambda given, config: function(given, *session_of(setup, config)), name)


def call_unsaved(graph: Graph, state: dict[str, Any]) -> Any:
    """Run a subgraph from inside a node, with no checkpoints of its own."""
    # The parent's "sync" durability would be inherited, and fails where there is no saver.
    unsaved = {CONFIG_KEY_CHECKPOINTER: None, CONFIG_KEY_DURABILITY: "exit"}
    return graph.invoke(state, {"configurable": unsaved})


def compile_graph(
    builder: StateGraph[Any, Any, Any, Any],
    setup: GraphSetup,
    name: str,
    checkpointer: BaseCheckpointSaver[Any] | None,
    store: BaseStore | None = None,
    subgraphs: dict[str, Graph] | None = None,
) -> Graph:
    """`subgraphs` names the graphs that nodes call, so that Studio draws them."""

    class LongRunning(CompiledStateGraph[Any, Any, Any, Any]):
        def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:  # pyright: ignore[reportIncompatibleMethodOverride]
            session, input, options = _forced(self, setup, input, config, options)
            if session.entry:
                options["config"]["configurable"] = _taken_up(session, options)
            try:
                yield from super().stream(input, **options)
            finally:
                session.close()

        async def astream(  # pyright: ignore[reportIncompatibleMethodOverride]
            self, input: Any, config: Any = None, **options: Any
        ) -> AsyncIterator[Any]:
            session, input, options = _forced(self, setup, input, config, options)
            session.loop = asyncio.get_running_loop()
            if session.parent:
                session.parent.loop = session.loop
            if session.entry:
                options["config"]["configurable"] = await _in_thread(_taken_up, session, options)
            if isinstance(input, Command) and await _is_sent_again(self, options["config"]):
                input = None
            chunks: Any = super().astream(input, **options)
            try:
                async for chunk in chunks:
                    yield chunk
            finally:
                # Cancellation cannot stop a thread, but the flag stops its next model call.
                session.stop.set()
                await chunks.aclose()
                await asyncio.shield(_in_thread(session.close))

    graph = builder.compile(checkpointer=checkpointer, store=store, name=name)
    graph.__class__ = LongRunning
    for node, subgraph in (subgraphs or {}).items():
        graph.nodes[node].subgraphs = [subgraph]
    return graph


def _forced(
    graph: Graph,
    setup: GraphSetup,
    input: Any,
    given: RunnableConfig | None,
    options: dict[str, Any],
) -> tuple[Session, Any, dict[str, Any]]:
    whole = ensure_config(graph.config, given)
    merged = whole.get("configurable", {})
    saved = isinstance(merged.get(CONFIG_KEY_CHECKPOINTER, graph.checkpointer), BaseCheckpointSaver)
    session = Session(setup, saved=saved, thread=merged.get("thread_id"), run_id=merged.get(RUN_ID))
    is_node = CONFIG_KEY_TASK_ID in merged
    if input is None or isinstance(input, Command):
        session.replays = None if is_node else merged.get("checkpoint_id")
    keys = graph.builder.input_schema.__annotations__
    input = admitted(input, keys, graph.builder.output_schema.__annotations__, is_node=is_node)
    # A node that gives the solver a thread of its own may be retried all the same.
    session.parent = (
        ParentTask.of(whole if is_node else ensure_config()) if "steps" in keys else None
    )
    session.is_housed = saved and is_node
    if session.parent and isinstance(input, dict):
        store = setup.store or getattr(merged.get(CONFIG_KEY_RUNTIME), "store", None)
        session.entry = ReentryGuard(
            session.parent, input, store, id(setup), housed=session.is_housed
        )
    config: RunnableConfig = {
        **(given or {}),
        "recursion_limit": 10**9,
        "max_concurrency": 64,
        "configurable": {**(given or {}).get("configurable", {}), _SESSION: session},
    }
    if saved and "thread_id" not in merged:
        raise ValueError('A graph with a checkpointer needs {"configurable": {"thread_id": …}}.')
    return session, input, {**options, "config": config, "durability": "sync" if saved else None}


def _taken_up(session: Session, options: dict[str, Any]) -> dict[str, Any]:
    return {**options["config"]["configurable"], **session.take_up(), _SESSION: session}


async def _is_sent_again(graph: Graph, config: RunnableConfig) -> bool:
    """Whether this very call has moved the thread on before.

    After a crash, a server sends a run again under its id. LangGraph passes over input that it has
    taken, but not over a command, whose approval would then answer the next question, unseen.
    """
    saver = config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER, graph.checkpointer)
    if not (run_id := config.get("run_id")) or not isinstance(saver, BaseCheckpointSaver):
        return False
    last = await saver.aget_tuple(ensure_config(graph.config, config))
    return last is not None and last.metadata.get("run_id") == str(run_id)


def _in_thread(function: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
    context, loop = contextvars.copy_context(), asyncio.get_running_loop()
    return loop.run_in_executor(_THREADS, lambda: context.run(function, *arguments))
