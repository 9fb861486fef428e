"""Runs prepared source in the processes of the Monty interpreter, under limits on time and memory.

A program gets a fresh session from a shared pool (`run_fresh`), a process of its own (`run_alone`),
or a long-lived session that keeps its definitions loaded (`run_resident`). Each raises
`MontyError`, which `python.py` turns into a message for a model.
"""

import os
import sys
import threading
from contextlib import ExitStack, suppress
from functools import lru_cache
from typing import Any

from pydantic_monty import Monty, MontyCrashedError, MontyError, MontySession

from .prelude import references, with_prelude

MAX_SECONDS = 2.0
MAX_MEMORY = 256 << 20
# A resident session keeps all the code that it was fed, so it is replaced after this many calls.
CALLS_PER_SESSION = 5000

# Counting processor time keeps a busy machine from looking like an endless loop.
_CLOCK = "cpu" if sys.platform == "linux" else "wall"

_pools: dict[int, Monty] = {}
_pools_lock = threading.Lock()


def run_fresh(source: str, inputs: dict[str, Any]) -> Any:
    """Run the source in a new session of the shared pool, and return its last expression."""
    try:
        with _checkout(_shared_pool()) as session:
            return _feed(session, with_prelude(source), inputs)
    except MontyError as error:
        if not _may_be_bad_luck(error):
            raise
    # Ctrl-C reaches every idle worker too, so the second try gets a process of its own.
    return run_alone(source, inputs)


def run_alone(source: str, inputs: dict[str, Any], **options: Any) -> Any:
    """Run the source in a process of its own. `options` go to Monty's `feed_run`."""
    with _new_pool() as pool, _checkout(pool) as session:
        return _feed(session, with_prelude(source), inputs, **options)


def run_resident(definitions: str, source: str, inputs: dict[str, Any]) -> Any:
    """Run the source in the long-lived session that has these definitions loaded."""
    return _resident(os.getpid(), definitions).run(source, inputs)


class _Resident:
    """A session that stays open between calls. It is opened again after any error."""

    def __init__(self, definitions: str) -> None:
        self._definitions, self._loaded = definitions, frozenset[str]()
        self._lock, self._opened, self._calls = threading.Lock(), ExitStack(), 0
        self._session: MontySession | None = None

    def run(self, source: str, inputs: dict[str, Any]) -> Any:
        with self._lock:
            for is_last_try in (False, True):
                try:
                    return _feed(self._session_for(source), source, inputs)
                except MontyError as error:
                    self._close()
                    if is_last_try or not _may_be_bad_luck(error):
                        raise

    def _session_for(self, source: str) -> MontySession:
        used = references(source)
        if self._session is None or self._calls == CALLS_PER_SESSION or not used <= self._loaded:
            self._close()
            self._loaded |= used
            pool = self._opened.enter_context(_new_pool())
            self._session = self._opened.enter_context(_checkout(pool))
            # The closing None keeps a last expression of the definitions from being sent back.
            _feed(self._session, with_prelude(f"{self._definitions}\nNone", self._loaded), {})
        self._calls += 1
        return self._session

    def _close(self) -> None:
        self._session, self._calls = None, 0
        with suppress(MontyError):
            self._opened.close()


@lru_cache(maxsize=16)
def _resident(process: int, definitions: str) -> _Resident:
    """Sessions are kept by process, since a forked child cannot use those of its parent."""
    return _Resident(definitions)


def _may_be_bad_luck(error: MontyError) -> bool:
    """Whether a killed worker or a busy machine may be to blame, and not the code."""
    if isinstance(error, MontyCrashedError):
        return "CPU allowance" not in str(error)
    return _CLOCK == "wall" and isinstance(error.exception(), TimeoutError)


def _feed(session: MontySession, source: str, inputs: dict[str, Any], **options: Any) -> Any:
    return session.feed_run(source, inputs=inputs, print_callback=lambda *_: None, **options)


def _checkout(pool: Monty) -> MontySession:
    return pool.checkout(
        limits={"max_feed_duration_secs": MAX_SECONDS, "max_memory": MAX_MEMORY},
        # No handler is given for calls to the host, so each of these fails.
        os_policy={"datetime": "call_host", "sleep": "call_host", "random_start": "call_host"},
    )


def _new_pool() -> Monty:
    return Monty(execution_clock=_CLOCK, request_timeout=60)


def _shared_pool() -> Monty:
    """This process's pool. It is never closed, as its workers leave when their pipe closes."""
    with _pools_lock:
        if (pid := os.getpid()) not in _pools:  # A forked child cannot use its parent's workers.
            _pools[pid] = _new_pool().__enter__()
        return _pools[pid]
