"""Waiting that can be cancelled. Every thread is a daemon, so a hung call never delays exit."""

import asyncio
import contextvars
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from .errors import Cancelled

T = TypeVar("T")

# Seconds between looks at a stop flag. Hundreds of threads may be waiting at once.
POLL = 0.2

# Inside `watch`: an event that is set once nobody waits for the result any more.
abandoned: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "abandoned", default=None
)


class Gate:
    """Lets `width` threads in at a time, in the order in which they came."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._lock = threading.Lock()
        self._queue: deque[threading.Event] = deque()

    @contextmanager
    def enter(self, stop: threading.Event) -> Iterator[None]:
        turn = threading.Event()
        with self._lock:
            self._queue.append(turn)
            if len(self._queue) <= self._width:
                turn.set()
        try:
            while not turn.wait(POLL) and not stop.is_set():
                pass
            if stop.is_set():
                raise Cancelled
            yield
        finally:
            with self._lock:
                self._queue.remove(turn)
                if len(self._queue) >= self._width:
                    self._queue[self._width - 1].set()


def watch(call: Callable[[], T], timeout: float, stop: threading.Event) -> T:
    """Run `call` in another thread, and abandon it at the timeout or when `stop` is set."""
    outcome, is_abandoned = Future[T](), threading.Event()

    def work() -> None:
        abandoned.set(is_abandoned)
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    deadline = time.monotonic() + timeout
    try:
        _spawn(work)
        while not wait([outcome], POLL).done:
            if stop.is_set():
                raise Cancelled
            if time.monotonic() >= deadline:
                raise TimeoutError(f"no reply within {timeout:g} s")
    finally:
        is_abandoned.set()
    return outcome.result()


def run_all(jobs: Sequence[Callable[[], T]], width: int) -> list[T]:
    """Run `width` jobs at a time. After a failure, running jobs finish and no others begin."""
    pending = deque((index, job, contextvars.copy_context()) for index, job in enumerate(jobs))
    results: dict[int, T] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while True:
            try:
                index, job, context = pending.popleft()
            except IndexError:
                return
            try:
                results[index] = context.run(job)
            except BaseException as error:
                errors[index] = error
                pending.clear()

    try:
        for thread in [_spawn(work) for _ in range(min(width, len(jobs)))]:
            while thread.is_alive():
                thread.join(POLL)
    finally:
        pending.clear()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(jobs))]


def _spawn(work: Callable[[], None]) -> threading.Thread:
    context = contextvars.copy_context()
    thread = threading.Thread(target=context.run, args=(work,), name="tachava-call", daemon=True)
    thread.start()
    return thread


_loop_lock = threading.Lock()


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="tachava-tools", daemon=True).start()
    return loop


def run_coroutine(
    work: Awaitable[T], seconds: float, loop: asyncio.AbstractEventLoop | None = None
) -> T:
    """Run `work` from a thread, and cancel it at the timeout. By default a shared loop runs it."""
    with _loop_lock:
        loop = loop or _own_loop()
    return asyncio.run_coroutine_threadsafe(asyncio.wait_for(work, seconds), loop).result()
