"""Decides independent steps ahead of the one that the run has come to."""

import contextvars
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...models.service_tier import timeout_of
from ...state.errors import Cancelled

T = TypeVar("T")
Found = Decision | NextStep

FIRST_SLOTS = 4
# A vote's first wave has about this many calls.
CALLS_A_ROW = 4
# One slow step holds the others back only when they are this many times the lanes ahead.
REACH = 10


def of(working: WorkingState) -> "Prefetch":
    scratch = working.run.scratch
    return scratch.get("ahead") or scratch.setdefault("ahead", Prefetch(working.run))


def end(run: Run) -> None:
    if ahead := run.scratch.pop("ahead", None):
        ahead.end()


def awaited(working: WorkingState, future: Future[T]) -> T | None:
    """None if the steps that were taken are due for a checkpoint first."""
    is_done = wait([future], max(0, working.deadline - time.monotonic())).done
    return future.result() if is_done or not working.has_news else None


class Prefetch:
    """It lasts for one call of the graph. What it had paid for, the sampler keeps beyond that.

    Lanes are added while steps come back well within the timeout, so no server is swamped.
    """

    def __init__(self, run: Run) -> None:
        self._timeout = timeout_of(run.settings)
        self.most_slots = max(FIRST_SLOTS, run.settings.concurrency // CALLS_A_ROW)
        self.ended = threading.Event()
        self._slots, self._busy, self._error = FIRST_SLOTS, 0, None
        self._queue: deque[tuple[Future[Found], Callable[[], Found]]] = deque()
        self._steps: dict[int, Future[Found]] = {}
        self._batches: dict[range, Future[Any]] = {}
        self._begun: list[Future[Any]] = []
        self._lock = threading.RLock()
        self._context = contextvars.copy_context()

    def add(
        self, index: int, decide: Callable[[], Found], first: Callable[[], object] | None = None
    ) -> None:
        """Give a step the next free lane. The wait for `first` says nothing of the lanes' speed."""
        with self._lock:
            future = self._steps[index] = Future()
            self._queue.append((future, lambda: self._run_in_slot(decide, first)))
            self._fill()

    def future(self, index: int) -> Future[Found] | None:
        return self._steps.get(index)

    def begin(self, work: Callable[[], T]) -> Future[T]:
        """Work that takes no lane."""
        future: Future[T] = Future()
        with self._lock:
            self._begun = [*(other for other in self._begun if not other.done()), future]
        self._spawn(future, work)
        return future

    def after(self, batch: range, work: Callable[[dict[int, Found]], T]) -> None:
        """Work on those steps of a batch that are here, once, as soon as they are decided."""
        with self._lock:
            if batch not in self._batches:
                steps = {index: self._steps[index] for index in batch if index in self._steps}
                self._batches[batch] = self.begin(
                    lambda: work({index: step.result() for index, step in steps.items()})
                )

    def begun_on(self, batch: range) -> Future[Any] | None:
        return self._batches.get(batch)

    def forget(self, before: int) -> None:
        with self._lock:
            self._steps = {index: step for index, step in self._steps.items() if index >= before}
            self._batches = {b: done for b, done in self._batches.items() if b.stop > before}

    def end(self) -> None:
        """Begin nothing more, and let what is under way finish, since it is being paid for."""
        self.ended.set()
        with self._lock:
            self._error = Cancelled()
            self._fill()
            under_way = [*self._steps.values(), *self._begun]
        wait(under_way)

    def _fill(self) -> None:
        """After an error, the steps that have not begun fail with it."""
        while self._queue and (self._error or self._busy < self._slots):
            future, work = self._queue.popleft()
            if self._error:
                future.set_exception(self._error)
            else:
                self._busy += 1
                self._spawn(future, work)

    def _run_in_slot(
        self, decide: Callable[[], Found], first: Callable[[], object] | None
    ) -> Found:
        began = time.monotonic()
        try:
            if first:
                first()
                began = time.monotonic()
            return decide()
        except BaseException as error:
            self._error = self._error or error
            raise
        finally:
            with self._lock:
                growth = 2 if time.monotonic() - began < self._timeout / 4 else -1
                self._busy -= 1
                self._slots = max(1, min(self.most_slots, self._slots + growth))
                self._fill()

    def _spawn(self, future: Future[T], work: Callable[[], T]) -> None:
        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=self._context.copy().run, args=(run,), daemon=True).start()
