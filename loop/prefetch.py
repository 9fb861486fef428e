"""Decides independent steps ahead of the one that the run has come to."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any, TypeVar

from ..decide.ladder import Decision, NextStep
from ..runtime.cursor import Cursor
from ..runtime.run import Run

T = TypeVar("T")
Found = Decision | NextStep

FIRST_LANES = 4
# A vote's first wave has about this many calls.
CALLS_A_ROW = 4
# One slow step holds the others back only when they are this many times the lanes ahead.
REACH = 10


def of(cursor: Cursor) -> "Prefetch":
    scratch = cursor.run.scratch
    return scratch.get("ahead") or scratch.setdefault("ahead", Prefetch(cursor))


def end(run: Run) -> None:
    if ahead := run.scratch.pop("ahead", None):
        ahead.end()


def awaited(cursor: Cursor, future: Future[T]) -> T | None:
    """None if the steps that were taken are due for a checkpoint first."""
    is_done = wait([future], max(0, cursor.deadline - time.monotonic())).done
    return future.result() if is_done or not cursor.has_news else None


class Prefetch:
    """It lasts for one call of the graph. What it had paid for, the sampler keeps beyond that.

    Lanes are added while steps come back well within the timeout, so no server is swamped.
    """

    def __init__(self, cursor: Cursor) -> None:
        self._settings, self._count = cursor.run.settings, cursor.goals[0]["end"]
        self.frontier = self._needed = cursor.step
        self._lanes, self._busy, self._ended = FIRST_LANES, 0, False
        self._steps: dict[int, Future[Found]] = {}
        self._batches: dict[range, Future[Any]] = {}
        self._lock = threading.RLock()
        self._context = contextvars.copy_context()

    def take(self, cursor: Cursor, decide: Callable[[int], Found]) -> Found | None:
        """What came of the next step. It is a copy, since a rollback has steps taken again."""
        with self._lock:
            self._decide, self._needed = decide, max(self._needed, cursor.step)
            if cursor.step not in self._steps:
                self._start(cursor.step)
            self._fill()
        found = awaited(cursor, self._steps[cursor.step])
        return (
            replace(found, record=replace(found.record)) if isinstance(found, Decision) else found
        )

    def after(self, batch: range, work: Callable[[dict[int, Found]], T]) -> Future[T] | None:
        """Work on a batch, once, as soon as its steps are decided. None if some are not here."""
        with self._lock:
            if batch not in self._batches and all(index in self._steps for index in batch):
                steps = {index: self._steps[index] for index in batch}
                self._batches[batch] = self._spawn(
                    lambda: work({index: step.result() for index, step in steps.items()})
                )
            return self._batches.get(batch)

    def forget(self, before: int) -> None:
        with self._lock:
            self._steps = {index: step for index, step in self._steps.items() if index >= before}
            self._batches = {b: done for b, done in self._batches.items() if b.stop > before}

    def end(self) -> None:
        """Begin nothing more, and let what is under way finish, since it is being paid for."""
        with self._lock:
            self._ended = True
            under_way = [*self._steps.values(), *self._batches.values()]
        wait(under_way)

    def _fill(self) -> None:
        limit = min(self._count, self._needed + REACH * self._lanes)
        while self._busy < self._lanes and self.frontier < limit and not self._ended:
            self._start(self.frontier)

    def _start(self, index: int) -> None:
        self._busy, self.frontier = self._busy + 1, max(self.frontier, index + 1)
        self._steps[index] = self._spawn(lambda: self._run_lane(index))

    def _run_lane(self, index: int) -> Found:
        settings, began = self._settings, time.monotonic()
        try:
            return self._decide(index)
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
