"""Paces the requests to one model, and slows down when its provider says 429."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable

# A little over a minute, because the provider's clock sees each request after some jitter.
WINDOW = 60.5
# Sleeps overshoot, so a late request may make up this many seconds of the schedule.
CATCH_UP = 0.1
# After a 429 the allowed rate doubles every so many seconds, until it no longer matters.
DOUBLING = 20.0
RECOVERED_AFTER = 15 * DOUBLING
# Requests a second. A 429 on a run's first requests says little about the rate, so the
# rate that is halved is taken to be at least ASSUMED.
ASSUMED = 10.0
SLOWEST = 0.1


class Limiter:
    """Never sleeps itself: `take` says how long to wait, so that the caller can be cancelled."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._starts: deque[float] = deque()
        self._due = -math.inf
        self._cut_at = -math.inf
        self._held_until = -math.inf
        self._cut_rate = math.inf

    @property
    def slowed(self) -> bool:
        return self._cut_rate != math.inf

    def take(self, rpm: int | None) -> float:
        """Return 0 and count a request as started, or the seconds to wait before asking again."""
        with self._lock:
            now = self._clock()
            while self._starts and self._starts[0] + WINDOW <= now:
                self._starts.popleft()
            ready = max(self._due, self._held_until)
            if rpm is not None and len(self._starts) >= rpm:
                ready = max(ready, self._starts[-rpm] + WINDOW)
            if ready > now:
                return ready - now
            on_schedule = now - self._due <= CATCH_UP
            self._due = (self._due if on_schedule else now) + 1 / self._rate(now, rpm)
            self._starts.append(now)
            return 0.0

    def slow_down(self, rpm: int | None, delay: float, age: float) -> None:
        """Hold every request for `delay`, after a 429 on one that was sent `age` seconds ago."""
        with self._lock:
            now = self._clock()
            # Requests that were in flight together fail together, and halve the rate only once.
            if now - age >= self._cut_at:
                span = max(now - self._starts[0], 1.0) if self._starts else 1.0
                recent = max(len(self._starts) / span, ASSUMED)
                self._cut_rate = max(min(recent, self._rate(now, rpm)) / 2, SLOWEST)
                self._cut_at = now
            self._held_until = max(self._held_until, now + delay)

    def _rate(self, now: float, rpm: int | None) -> float:
        allowed = math.inf if rpm is None else rpm / 60
        calm = max(now - self._held_until, 0.0)
        if calm >= RECOVERED_AFTER:
            self._cut_rate = math.inf
            return allowed
        return min(allowed, self._cut_rate * 2 ** (calm / DOUBLING))
