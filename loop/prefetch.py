"""Decides independent rows ahead of the one that the run has come to."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from ..journal.records import StepRecord
from ..nodes.row_decision import Decision, Desk

T = TypeVar("T")

FIRST_LANES = 4
# A vote's first wave has about this many calls.
CALLS_A_ROW = 4
# One slow row holds the others back only when they are this many times the lanes ahead.
REACH = 10

Batch = dict[int, tuple[Any, StepRecord]]


class Prefetch:
    """It lasts for one call of the graph. What it had paid for, the panel keeps beyond that.

    Lanes are added while rows come back well within the timeout, so a small server is not swamped.
    """

    def __init__(self, desk: Desk, belief: Any, first: int, count: int) -> None:
        self.desk = desk
        self._belief, self._count = belief, count
        self._next = self._needed = first
        self._lanes, self._busy, self._ended = FIRST_LANES, 0, False
        self._rows: dict[int, Future[Decision]] = {}
        self._reviews: dict[tuple[int, ...], Future[dict[int, Decision]]] = {}
        self._lock = threading.RLock()
        self._context = contextvars.copy_context()

    def row(self, index: int) -> Future[Decision]:
        with self._lock:
            self._needed = max(self._needed, index)
            if index not in self._rows:
                self._start(index)
            self._fill()
            return self._rows[index]

    def review(
        self, batch: range, chosen: Callable[[Batch], Batch]
    ) -> Future[dict[int, Decision]] | None:
        """A batch's review, begun once its rows are decided. None if some are not here."""
        with self._lock:
            key = tuple(batch)
            if key not in self._reviews and all(index in self._rows for index in batch):
                rows = {index: self._rows[index] for index in batch}

                def work() -> dict[int, Decision]:
                    done = {index: row.result() for index, row in rows.items()}
                    kept = chosen(
                        {i: (self._belief, d.record) for i, d in done.items() if not d.problem}
                    )
                    return self.desk.review(kept) if kept else {}

                self._reviews[key] = self._spawn(work)
            return self._reviews.get(key)

    @property
    def frontier(self) -> int:
        return self._next

    def forget(self, before: int) -> None:
        with self._lock:
            self._rows = {index: row for index, row in self._rows.items() if index >= before}
            self._reviews = {key: r for key, r in self._reviews.items() if key[-1] >= before}

    def end(self) -> None:
        """Begin nothing more, and let what is under way finish, since it is being paid for."""
        with self._lock:
            self._ended = True
            under_way = [*self._rows.values(), *self._reviews.values()]
        for future in under_way:
            future.exception()

    def _fill(self) -> None:
        limit = min(self._count, self._needed + REACH * self._lanes)
        while self._busy < self._lanes and self._next < limit and not self._ended:
            self._start(self._next)

    def _start(self, index: int) -> None:
        self._busy, self._next = self._busy + 1, max(self._next, index + 1)
        self._rows[index] = self._spawn(lambda: self._decide(index))

    def _decide(self, index: int) -> Decision:
        settings, began = self.desk.run.settings, time.monotonic()
        try:
            return self.desk.decide(self._belief, index)
        except BaseException:
            self._ended = True
            raise
        finally:
            with self._lock:
                growth = 2 if time.monotonic() - began < settings.timeout / 4 else -1
                most = max(FIRST_LANES, settings.concurrency // CALLS_A_ROW)
                self._busy, self._lanes = self._busy - 1, max(1, min(most, self._lanes + growth))
                self._fill()

    def _spawn(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=self._context.copy().run, args=(run,), daemon=True).start()
        return future
