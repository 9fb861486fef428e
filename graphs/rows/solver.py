"""The solver for `Rows`. It shows progress in a notebook, and there keeps its runs."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, aclosing, contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from ...engine.runtime.compile import Graph, LongRunningGraph, parts_of
from ...engine.runtime.parent_task import runtime_in
from ...engine.runtime.session import Session
from ...jobs.rows.domain import Rows
from ...models.role_models import ModelChoice
from ...state.errors import InputError
from . import kept
from .call import NO_REPLY, KeptCall, RowCall, SolverMemory
from .progress import KernelProgress, in_kernel

_CALL = "__tachava_row_call"  # a key of `configurable`, from `stream` to `_open`


class RowSolver(LongRunningGraph):
    """Gives each call a `RowCall`, which follows its run."""

    def __init__(
        self, *, rows: Rows, model: ModelChoice | None, memory: SolverMemory, **parts: Any
    ) -> None:
        super().__init__(**parts)
        self.rows, self.model, self.memory = rows, model, memory

    @classmethod
    def of(cls, solver: Graph, rows: Rows, model: ModelChoice | None) -> "RowSolver":
        return cls(rows=rows, model=model, memory=SolverMemory(), **parts_of(solver))

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        with self._calling(input, config or {}) as (input, config):
            yield from super().stream(input, config, **options)

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        with self._calling(input, config or {}) as (input, config):
            chunks: Any = super().astream(input, config, **options)
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk

    def _open(self, input: Any, given: Any, loop: Any) -> tuple[Session, Any, dict[str, Any]]:
        session, input, forced = super()._open(input, given, loop)
        forced["config"]["configurable"].pop(_CALL).join(session)
        return session, input, forced

    @contextmanager
    def _calling(self, input: Any, config: RunnableConfig) -> Iterator[tuple[Any, RunnableConfig]]:
        """The input and the config to run with. A lock is freed on the thread that took it."""
        progress = KernelProgress() if in_kernel() else None
        with ExitStack() as stack:
            if self.keeps(config):
                reply = input.resume if isinstance(input, Command) else NO_REPLY
                input = input if reply is NO_REPLY else {"task": ""}
                store = stack.enter_context(kept.opened(self.rows._address))
                call = KeptCall(self.rows, progress, store, self.memory, reply)
            else:
                call = RowCall(self.rows, progress)
            stack.callback(call.close)
            try:
                yield (
                    input,
                    {**config, "configurable": {**config.get("configurable", {}), _CALL: call}},
                )
            except KeyboardInterrupt:
                call.interrupt()
                raise

    def keeps(self, config: RunnableConfig) -> bool:
        """Whether the run is ours to keep: no checkpointer, store or parent graph is in charge."""
        runtime = runtime_in(self._resolved(config))
        is_callers = self.checkpointer or self.store or runtime.store or runtime.execution_info
        if is_callers and self.rows._address:
            raise InputError(
                "With run_id, the run is kept in tachava's own database. Leave out run_id, or "
                "call the solver with no checkpointer, no store and no parent graph."
            )
        # To run a cell again is to ask for the calls of its tools again.
        return not (is_callers or self.rows.tools) and bool(self.rows._address or in_kernel())
