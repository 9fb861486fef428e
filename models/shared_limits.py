"""One budget and one rate limit for runs in several processes.

One process holds the `JobLimits`. Each run reaches it through a `Link`, by way of `SharedModels`.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ..state.errors import PauseRun
from ..state.reported import Usage
from ..state.settings import Settings
from .limiter import RateLimiter
from .meter import Account, Meter
from .prices import Tokens
from .role_models import EndpointsByRole, ModelChoice, RoleModels

# A job halts once so many of its runs have failed, if they are three quarters of those that ended.
FAILED_RUNS = 3


@dataclass(frozen=True)
class Halt:
    """Why a job makes no more calls."""

    reason: str
    is_error: bool = False  # such as a bad key, as against a spent budget or an outage


@dataclass(frozen=True)
class Allowance:
    """What a run may still spend."""

    halt: Halt | None
    calls: int | None  # its share of the rest of the budget, or None with no budget


@dataclass(frozen=True)
class Totals:
    usage: Usage
    halt: Halt | None
    decided: int  # the steps that the calls have bought
    pending: int  # the steps that were left undone
    failure: str | None  # that of the last run that failed


class JobLimits:
    """A job's spend, and the pace of each of its models. It takes one call at a time."""

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings, self._meter = settings, Meter()
        self._limiters = defaultdict[str, RateLimiter](lambda: RateLimiter(clock))
        self._halt: Halt | None = None
        self._running = self._ended = self._failed = self._charged = 0
        self._decided = self._pending = 0
        self._failure: str | None = None

    def join(self) -> Allowance:
        self._running += 1
        return self._allowance()

    def leave(self, decided: int, pending: int, failure: str | None) -> None:
        """End a run whose models `decided` so many steps. `failure` is why nearly all failed."""
        self._decided, self._pending = self._decided + decided, self._pending + pending
        self._failure = failure or self._failure
        self._running, self._ended = self._running - 1, self._ended + 1
        self._failed += failure is not None
        if failure and self._failed >= FAILED_RUNS and 4 * self._failed >= 3 * self._ended:
            self.halt(Halt(failure))

    def halt(self, halt: Halt) -> None:
        """Refuse all further calls. The first reason stands."""
        self._halt = self._halt or halt

    def start(self, account: Account, priced: bool) -> Allowance:
        """Count one request, unless the answer has a `halt`."""
        try:
            if self._halt is None:
                self._meter.start(account, self._settings, priced)
        except PauseRun as spent:
            self.halt(Halt(str(spent)))
        return self._allowance()

    def finish(self, account: Account, tokens: Tokens, cost: float) -> None:
        self._meter.finish(account, tokens, cost)
        self._charged += 1

    def take(self, model: str) -> tuple[float, bool]:
        """The wait for a request, as `RateLimiter.take` gives it, and whether a 429 slows it."""
        limiter = self._limiters[model]
        return limiter.take(self._settings.rpm), limiter.slowed

    def slow_down(self, model: str, delay: float, age: float) -> None:
        self._limiters[model].slow_down(self._settings.rpm, delay, age)

    def speed_up(self, model: str, age: float) -> None:
        self._limiters[model].speed_up(age)

    def totals(self) -> Totals:
        return Totals(self._meter.usage(), self._halt, self._decided, self._pending, self._failure)

    def _allowance(self) -> Allowance:
        meter, dollars = self._meter, self._settings.max_cost
        left = meter.calls_left(self._settings)
        if dollars is not None and meter.cost:
            by_cost = max(0, int(dollars / meter.cost * self._charged) - meter.calls)
            left = by_cost if left is None else min(left, by_cost)
        return Allowance(self._halt, left and left // max(1, self._running))


class Link(Protocol):
    """Calls the methods of a job's `JobLimits` by name, and keeps the calls in order."""

    def ask(self, method: str, *arguments: Any) -> Any: ...

    def tell(self, method: str, *arguments: Any) -> None:
        """Make a call without waiting for it."""


class SharedModels(RoleModels):
    """The models of a process whose runs, one after another, are parts of a larger job."""

    def __init__(self, choice: ModelChoice, link: Link) -> None:
        super().__init__(choice)
        self._link = link
        self.allowance = Allowance(None, None)  # the latest that this process has heard of

    def join(self) -> None:
        self.allowance = self._link.ask("join")

    def leave(self, decided: int, pending: int, failure: str | None) -> None:
        """This waits, so that all that the run has spent is counted before it returns."""
        self._link.ask("leave", decided, pending, failure)

    def halt(self, halt: Halt) -> None:
        if self.allowance.halt is None:
            self.allowance = Allowance(halt, None)
            self._link.tell("halt", halt)

    def meter(self, saved: dict[str, Any] | None) -> Meter:
        return _SharedMeter(saved, self, self._link)

    def endpoints(self, settings: Settings) -> EndpointsByRole:
        endpoints = super().endpoints(settings)
        with self._lock:
            for endpoint in self._built.values():
                if not isinstance(endpoint.limiter, _SharedLimiter):
                    endpoint.limiter = _SharedLimiter(endpoint.name, self._link)
        return endpoints


class _SharedMeter(Meter):
    """Counts one run's spend, and has the job grant each request."""

    def __init__(self, saved: dict[str, Any] | None, models: SharedModels, link: Link) -> None:
        super().__init__(saved)
        self._models, self._link = models, link

    def check(self, settings: Settings) -> None:
        if halt := self._models.allowance.halt:
            raise PauseRun(halt.reason)

    def calls_left(self, settings: Settings) -> int | None:
        """After a halt there is nothing to save up for, so rows are looked up at full speed."""
        allowance = self._models.allowance
        return None if allowance.halt else allowance.calls

    def start(self, account: Account, settings: Settings, priced: bool) -> None:
        self.check(settings)
        allowance: Allowance = self._link.ask("start", account, priced)
        with self._lock:
            # Answers may overtake each other, and none may take a halt back.
            if self._models.allowance.halt is None:
                self._models.allowance = allowance
            if allowance.halt:
                raise PauseRun(allowance.halt.reason)
            self._count(account, priced)

    def finish(self, account: Account, tokens: Tokens, cost: float) -> None:
        super().finish(account, tokens, cost)
        self._link.tell("finish", account, tokens, cost)


class _SharedLimiter(RateLimiter):
    """Stands for the job's limiter of one model."""

    def __init__(self, model: str, link: Link) -> None:
        super().__init__()
        self._model, self._link = model, link
        self._is_slowed, self._asking = False, threading.Lock()

    @property
    def slowed(self) -> bool:
        return self._is_slowed

    def take(self, rpm: int | None) -> float:
        """A wait holds for all this process's threads, or each would ask at every turn."""
        with self._asking:
            if (wait := self._held_until - self._clock()) <= 0:
                wait, self._is_slowed = self._link.ask("take", self._model)
                self._held_until = self._clock() + wait
            return wait

    def slow_down(self, rpm: int | None, delay: float, age: float) -> None:
        self._is_slowed = True
        self._link.tell("slow_down", self._model, delay, age)

    def speed_up(self, age: float) -> None:
        self._link.tell("speed_up", self._model, age)
