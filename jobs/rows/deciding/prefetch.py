"""Runs decisions on threads ahead of the run, as many at once as the model's server can take."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from ....engine.deciders.cascade import Decision, NextStep
from ....engine.runtime.run import Run
from ....engine.runtime.working_state import WorkingState
from ....models import timeouts
from ....state.errors import Cancelled
from ....state.tracing import BackgroundRun

T = TypeVar("T")
# A row's decision, or the row with the votes that did not settle it.
Outcome = Decision | NextStep

# The rows, and the batched calls, that run at once when a call of the graph begins.
FIRST_ROWS, FIRST_CALLS = 4, 8
# The first wave of a vote has about this many calls.
CALLS_A_ROW = 4


class AdaptiveConcurrency:
    """A limit on the work that runs at once.

    It triples with each round of work that ends well within the timeout, and otherwise shrinks, so
    that a slow server is not swamped.
    """

    def __init__(self, first: int, most: int, timeout: float) -> None:
        self.limit, self.most, self._timeout = first, most, timeout

    def adapt(self, seconds: float, *, ended: int, of: int) -> None:
        """Take in that `ended` pieces of work, `of` so many at once, took `seconds`."""
        if seconds < self._timeout / 4:
            self.limit = min(self.most, max(self.limit, of + 2 * ended))
        else:
            self.limit = max(1, of - (ended + 1) // 2)


class Prefetch:
    """A pool of threads for rows, their batched calls and their reviews.

    Work that is lost when the pool stops is not paid for again, as the sampler keeps its replies.
    """

    def __init__(self, run: Run) -> None:
        timeout = timeouts.for_attempt(run.settings, flex=run.settings.service_tier == "flex")
        calls = run.settings.concurrency
        self.concurrency = AdaptiveConcurrency(
            FIRST_ROWS, max(FIRST_ROWS, calls // CALLS_A_ROW), timeout
        )
        self._calls = AdaptiveConcurrency(FIRST_CALLS, calls, timeout)
        self._gateway = run.sampler.gateway
        self._running, self._is_stopped = 0, False
        self._error: BaseException | None = None
        self._queue: deque[tuple[Future[Outcome], Callable[[], Outcome]]] = deque()
        self.rows: dict[int, Future[Outcome]] = {}
        self.reviews: dict[range, Future[Any]] = {}
        self._begun: list[Future[Any]] = []
        self._lock = threading.RLock()
        self._threads = BackgroundRun("prefetch")

    def add(
        self, index: int, decide: Callable[[], Outcome], first: Callable[[], object] | None
    ) -> None:
        """Queue a row. It waits for `first`, and that time says nothing of the server's speed."""
        with self._lock:
            future = self.rows[index] = Future()
            self._queue.append((future, lambda: self._run_row(decide, first)))
            self._fill()

    def begin(self, work: Callable[[], T]) -> Future[T]:
        """Start work that does not count against the limit on rows."""
        future: Future[T] = Future()
        with self._lock:
            self._begun = [*(other for other in self._begun if not other.done()), future]
        self._threads.spawn(work, future)
        return future

    def gather(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Make calls of the model in waves, and return their results in order."""
        results: list[T] = []
        while wave := calls[len(results) : len(results) + self._calls.limit]:
            if self._is_stopped:
                raise Cancelled
            began = time.monotonic()
            results += self._gateway.gather(wave)
            self._calls.adapt(time.monotonic() - began, ended=len(wave), of=len(wave))
        return results

    def add_review(self, rows: range, review: Callable[[dict[int, Outcome]], object]) -> None:
        """Start a review as soon as those of its rows that are queued here are decided."""
        with self._lock:
            futures = {index: self.rows[index] for index in rows if index in self.rows}
            self.reviews[rows] = self.begin(
                lambda: review({index: future.result() for index, future in futures.items()})
            )

    def forget(self, before: int) -> None:
        with self._lock:
            self.rows = {index: row for index, row in self.rows.items() if index >= before}
            self.reviews = {rows: r for rows, r in self.reviews.items() if rows.stop > before}

    def stop(self) -> None:
        """Begin nothing more, and let what is under way finish, since it is being paid for."""
        with self._lock:
            self._is_stopped, self._error = True, Cancelled()
            self._fill()
            under_way = [*self.rows.values(), *self._begun]
        wait(under_way)

    def _fill(self) -> None:
        """Start as many queued rows as the limit allows. After an error, they all fail with it."""
        while self._queue and (self._error or self._running < self.concurrency.limit):
            future, work = self._queue.popleft()
            if self._error:
                future.set_exception(self._error)
            else:
                self._running += 1
                self._threads.spawn(work, future)

    def _run_row(
        self, decide: Callable[[], Outcome], first: Callable[[], object] | None
    ) -> Outcome:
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
                self._running -= 1
                self.concurrency.adapt(time.monotonic() - began, ended=1, of=self.concurrency.limit)
                self._fill()


def awaited(working: WorkingState, future: Future[T]) -> T | None:
    """The future's result, or None if the rows that were taken are due for a checkpoint first."""
    is_done = wait([future], max(0, working.deadline - time.monotonic())).done
    return future.result() if is_done or not working.has_news else None
