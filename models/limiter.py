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
# A 429 halves the rate, but no more often than this.
CUT_EVERY = 1.0
# Once a request succeeds, the rate climbs back to where the 429s began in this many seconds.
REGAIN = 3.0
# A 429 this soon after the last marks a real limit, and the climb stops at a share of that rate.
RELAPSE = 30.0
BELOW_LIMIT = 0.6
# 429s that last longer are a quota by the minute, which a quick climb would only spend again.
LONGEST_STORM = 15.0
# Apart from that climb, the rate doubles every so many seconds, until it no longer matters.
DOUBLING = 20.0
RECOVERED_AFTER = 15 * DOUBLING
# Requests a second. A 429 on a run's first requests says little about the rate, so the
# rate that is halved is taken to be at least ASSUMED.
ASSUMED = 10.0
SLOWEST = 0.1
# Seconds. The rate may rise during a wait, so a slowed request asks again this soon.
LONGEST_WAIT = 0.5


class RateLimiter:
    """Paces one model. `take` returns the wait and never sleeps, so a caller can be cancelled."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._starts: deque[float] = deque()
        self._due = -math.inf
        self._cut_at = -math.inf
        self._held_until = -math.inf
        self._cut_rate = math.inf
        self._earlier = math.inf  # the rate at the first of the latest 429s in a row
        self._began = -math.inf  # the time of that 429
        self._aim = math.inf
        self._has_quota = False
        self._answered_at: float | None = None  # the first success since the last cut

    @property
    def slowed(self) -> bool:
        return self._cut_rate != math.inf

    def take(self, rpm: int | None) -> float:
        """Return 0 and count a request as started, or the seconds to wait before asking again."""
        with self._lock:
            now = self._clock()
            while self._starts and self._starts[0] + WINDOW <= now:
                self._starts.popleft()
            rate = self._rate(now, rpm)
            if self.slowed and self._starts:
                self._due = min(self._due, self._starts[-1] + 1 / rate)
            ready = max(self._due, self._held_until)
            if rpm is not None and len(self._starts) >= rpm:
                ready = max(ready, self._starts[-rpm] + WINDOW)
            if ready > now:
                return min(ready - now, LONGEST_WAIT) if self.slowed else ready - now
            on_schedule = now - self._due <= CATCH_UP
            self._due = (self._due if on_schedule else now) + 1 / rate
            self._starts.append(now)
            return 0.0

    def slow_down(self, rpm: int | None, delay: float, age: float) -> None:
        """Hold every request for `delay`, after a 429 on one that was sent `age` seconds ago."""
        with self._lock:
            now = self._clock()
            # Requests that were in flight together fail together, and halve the rate only once.
            is_first = self._answered_at is not None or not self.slowed
            if now - age >= self._cut_at and (is_first or now - self._cut_at >= CUT_EVERY):
                rate = min(self._recent(now), self._rate(now, rpm))
                if is_first:
                    self._earlier, self._began = rate, now
                is_limit = is_first and now - self._cut_at < RELAPSE
                self._aim = self._earlier * (BELOW_LIMIT if is_limit else 1)
                self._cut_rate = max(rate / 2, SLOWEST)
                self._cut_at, self._answered_at = now, None
            self._held_until = max(self._held_until, now + delay)

    def speed_up(self, age: float) -> None:
        """Note that a request which was sent `age` seconds ago has been answered."""
        with self._lock:
            now = self._clock()
            if self._answered_at is None and now - age >= self._cut_at:
                self._answered_at = now
                self._has_quota |= now - age - self._began > LONGEST_STORM

    def _recent(self, now: float) -> float:
        """Requests a second, over the window or over the last second if that was busier."""
        span = max(now - self._starts[0], 1.0) if self._starts else 1.0
        return max(len(self._starts) / span, sum(at > now - 1 for at in self._starts), ASSUMED)

    def _rate(self, now: float, rpm: int | None) -> float:
        allowed = math.inf if rpm is None else rpm / 60
        calm = max(now - self._held_until, 0.0)
        if calm >= RECOVERED_AFTER:
            self._cut_rate, self._has_quota = math.inf, False
            return allowed
        rate = self._cut_rate
        if self._answered_at is not None and self._aim > rate and not self._has_quota:
            rate *= (self._aim / rate) ** min((now - self._answered_at) / REGAIN, 1.0)
        return min(allowed, rate * 2 ** (calm / DOUBLING))
