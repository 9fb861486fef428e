"""Reports work to LangChain's callbacks, as child runs of the node that does it.

LangGraph keeps the running node's config in a context variable, which every thread here inherits.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context, copy_context
from typing import Any, TypeVar

from langchain_core.callbacks import CallbackManager, CallbackManagerForChainRun
from langchain_core.runnables import RunnableConfig, ensure_config, patch_config
from langchain_core.runnables.config import (
    get_callback_manager_for_config,
    var_child_runnable_config,
)
from langgraph.constants import TAG_NOSTREAM

T = TypeVar("T")


def is_traced() -> bool:
    """Whether any callback listens to the running node."""
    return bool(CallbackManager.configure(ensure_config().get("callbacks")).handlers)


def context_with(config: RunnableConfig) -> Context:
    """A copy of this thread's context, in which runnables inherit `config` and not the node's."""
    context = copy_context()
    context.run(var_child_runnable_config.set, config)
    return context


def unstreamed(call: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Make a call whose model runs, however deeply nested, stay out of the `messages` stream."""
    config = ensure_config()
    config["tags"] = [*config.get("tags", ()), TAG_NOSTREAM]
    return context_with(config).run(call, *arguments, **options)


def tool_run(
    name: str,
    arguments: dict[str, Any],
    call: Callable[[RunnableConfig], T],
    config: RunnableConfig | None = None,
) -> T:
    """Report a call as the run of a tool, as `BaseTool.run` does. `call` gets the run's config."""
    config = config or ensure_config()
    callbacks = get_callback_manager_for_config(config)
    run = callbacks.on_tool_start({"name": name}, str(arguments), name=name, inputs=arguments)
    try:
        result = call(patch_config(config, callbacks=run.get_child()))
    except BaseException as error:
        run.on_tool_error(error)
        raise
    run.on_tool_end(result, name=name)
    return result


class BackgroundRun:
    """The parent run of threads that may outlive the node that started them.

    A tracer forgets a run that has ended, and would put each later child into a trace of its own.
    This run begins under the node that starts the first thread, and ends with the last thread.
    """

    def __init__(self, name: str) -> None:
        self._name, self._threads, self._lock = name, 0, threading.Lock()
        self._run: CallbackManagerForChainRun
        self._context: Context

    def spawn(self, work: Callable[[], T], future: Future[T]) -> None:
        """Run `work` on a new thread, and put its outcome into `future`."""
        with self._lock:
            if not self._threads:
                config = ensure_config()
                callbacks = get_callback_manager_for_config(config)
                self._run = callbacks.on_chain_start(None, {}, name=self._name)
                self._context = context_with(patch_config(config, callbacks=self._run.get_child()))
            self._threads += 1
            context = self._context.copy()
        threading.Thread(target=context.run, args=(self._work, work, future), daemon=True).start()

    def _work(self, work: Callable[[], T], future: Future[T]) -> None:
        try:
            try:
                result = work()
            finally:
                self._leave()  # first, or the graph's own run could end before this one
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)

    def _leave(self) -> None:
        with self._lock:
            self._threads -= 1
            if not self._threads:
                self._run.on_chain_end({})
