"""The one way to a model: budget, rate limit, timeout, retries and red flags."""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count
from typing import TypeVar

from langchain_core.callbacks import CallbackManager
from langchain_core.messages import AIMessage
from langchain_core.runnables import ensure_config

from ..state.errors import Cancelled, Halt, InputError
from ..state.settings import Settings
from ..state.threads import Gate, run_all, watch
from . import replies, service_tier
from .dialects import prompted
from .endpoint import Endpoint
from .faults import Fault, diagnose, redact
from .meter import Meter
from .request import Reply, Request
from .roster import Cast, Roster, expert_of, panel_of

T = TypeVar("T")

# Seconds. The default six retries then outlast a per-minute quota that names no delay.
FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 32.0
# A provider that asks for a longer wait than this has in effect run out of quota.
LONGEST_DELAY = 300.0

_FLAGS = {"overflow": replies.OVERFLOW, "refusal": replies.REFUSED}
_REJECTIONS = {
    "key": "The key for {name} was refused ({detail}). Check the provider's API key variable.",
    "missing": "The provider does not know {name} ({detail}). Check the model's name and URL.",
    "rejected": "{name} rejected the request ({detail}).",
}
_NO_FLEX = "%s did not answer on the flex tier. Such replies count at the standard price."

_log = logging.getLogger(__name__)
_jitter = random.Random()


class Gateway:
    """One run's calls. Any number of threads may use it at once."""

    def __init__(
        self, roster: Roster, settings: Settings, meter: Meter, stop: threading.Event
    ) -> None:
        self._roster = roster
        self._settings = settings
        self._meter = meter
        self._stop = stop
        self._in_flight = Gate(settings.concurrency)
        self.overrun: str | None = None  # the flag of the last reply that outran its limit
        self._without_flex: set[int] = set()  # the endpoints that rejected it, by id
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def ask(self, request: Request) -> Reply:
        """Draw one sample. Raises Halt, InputError or Cancelled when none can be drawn."""
        seats = (
            [self.expert] if request.role == "expert" and self.expert else self.cast[request.role]
        )
        endpoint = seats[request.seat % len(seats)]
        tokens = request.max_tokens or self._settings.max_reply_tokens
        retries = count()
        flex = self._asks_for_flex(endpoint)
        while isinstance(outcome := self._attempt(endpoint, request, tokens, flex), Fault):
            if outcome.kind in _FLAGS:
                return Reply(flag=_FLAGS[outcome.kind])
            if flex and service_tier.is_not_offered(outcome):
                self._without_flex.add(id(endpoint))
                flex = False
            else:
                self._back_off(endpoint, outcome, next(retries), flex)
        self._charge(endpoint, request, outcome)
        reply = replies.read_reply(outcome, tokens)
        if reply.flag not in replies.OVERRUNS:
            return reply
        setting, is_sent = self._settings.max_reply_tokens, endpoint.dialect is not prompted
        flag = self.overrun = replies.with_limit(reply.flag, tokens, setting, is_sent=is_sent)
        return Reply(flag=flag)

    def gather(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs that call `ask`, in parallel where that helps, and keep their order.

        When one raises, those under way finish, no others begin, and the first error is raised.
        """
        if len(jobs) <= 1 or self.is_serial:
            return [job() for job in jobs]
        try:
            return run_all(jobs, self._settings.concurrency)
        except KeyboardInterrupt:
            self._stop.set()
            raise

    @cached_property
    def cast(self) -> Cast:
        return self._roster.cast(self._settings)

    @cached_property
    def panel(self) -> dict[str, int]:
        return panel_of(self.cast)

    @cached_property
    def expert(self) -> Endpoint | None:
        return expert_of(self.cast)

    @cached_property
    def has_own_advocates(self) -> bool:
        workers = {endpoint.identity for endpoint in self.cast["worker"]}
        return any(endpoint.identity not in workers for endpoint in self.cast["advocate"])

    @cached_property
    def is_serial(self) -> bool:
        return all(endpoint.serial for seats in self.cast.values() for endpoint in seats)

    @cached_property
    def _is_traced(self) -> bool:
        """With nobody listening, `invoke` would cost an in-process model most of its time."""
        return bool(CallbackManager.configure(ensure_config().get("callbacks")).handlers)

    def _asks_for_flex(self, endpoint: Endpoint) -> bool:
        is_wanted = self._settings.service_tier == "flex"
        return is_wanted and endpoint.has_tiers and id(endpoint) not in self._without_flex

    def _charge(self, endpoint: Endpoint, request: Request, message: AIMessage) -> None:
        """At the price of the tier that served the reply, whichever was asked for."""
        if not (used := replies.tokens_of(message)) and endpoint.has_tiers:
            return  # a blocked prompt, which names no tier either
        is_flex = service_tier.is_flex(message)
        if self._settings.service_tier == "flex" and not is_flex:
            with self._lock:
                if endpoint.name not in self._warned:
                    self._warned.add(endpoint.name)
                    _log.warning(_NO_FLEX, endpoint.name)
        if used:
            price = endpoint.flex_price if is_flex else endpoint.price
            self._meter.finish((request.role, request.tier), used, price.cost(used) if price else 0)

    def _attempt(
        self, endpoint: Endpoint, request: Request, tokens: int, flex: bool
    ) -> AIMessage | Fault:
        if endpoint.serial and endpoint.slot is None:
            with endpoint.lock:
                return self._send(endpoint, request, tokens, flex, inline=True)
        with (endpoint.slot or self._in_flight).enter(self._stop):
            return self._send(endpoint, request, tokens, flex, inline=False)

    def _send(
        self, endpoint: Endpoint, request: Request, tokens: int, flex: bool, inline: bool
    ) -> AIMessage | Fault:
        settings, model = self._settings, endpoint.model
        timeout = service_tier.timeout_of(settings) if flex else settings.timeout
        messages, options = endpoint.dialect(model, request, tokens, timeout)
        if flex:
            options["service_tier"] = "flex"
        if not inline or settings.rpm is not None or endpoint.limiter.slowed:
            while wait := endpoint.limiter.take(settings.rpm):
                self._sleep(wait)
        if self._stop.is_set():
            raise Cancelled
        self._meter.start((request.role, request.tier), settings, endpoint.price is not None)
        sent = time.monotonic()

        def call() -> AIMessage:
            if endpoint.bare and not self._is_traced:
                return model._generate(list(messages), **options).generations[0].message  # pyright: ignore[reportReturnType]
            return service_tier.with_tier(model.invoke(messages, **options))

        try:
            return call() if inline else watch(call, timeout * endpoint.patience, self._stop)
        except (Cancelled, Halt, InputError):
            raise
        except Exception as error:
            # Handing back a Fault keeps the exception, which may quote a key, out of tracebacks.
            fault = diagnose(error, endpoint.secrets)
            # From an HTTP client, an unknown error is a garbled response. From any other model
            # it is a bug, which its author will want to see.
            is_bug = fault.kind == "unknown" and not endpoint.over_http
            if is_bug and redact(str(error), endpoint.secrets) == str(error):
                raise
        if fault.kind == "rate" and (fault.delay or 0) <= LONGEST_DELAY:
            endpoint.limiter.slow_down(settings.rpm, fault.delay or 0, time.monotonic() - sent)
        return fault

    def _back_off(self, endpoint: Endpoint, fault: Fault, retries: int, flex: bool) -> None:
        """Wait until the request may be sent again, or raise if it should not be."""
        name, detail = endpoint.name, fault.detail
        if fault.kind in _REJECTIONS:
            raise InputError(_REJECTIONS[fault.kind].format(name=name, detail=detail))
        if fault.kind == "quota":
            raise Halt(f"The quota for {name} is spent ({detail}). Resume when it is renewed.")
        if (fault.delay or 0) > LONGEST_DELAY:
            raise Halt(f"{name} asks for a wait of {fault.delay:,.0f} s ({detail}). Resume then.")
        if retries >= self._settings.retries:
            attempts = f"{retries + 1} attempts" if retries else "1 attempt"
            attempts += " on the flex tier" * flex
            raise Halt(f"{name} gave no reply in {attempts} ({detail}). Resume when it is back.")
        longer = service_tier.FLEX_BACKOFF if flex else 1
        wait = fault.delay or longer * min(FIRST_BACKOFF * 2**retries, LONGEST_BACKOFF)
        wait *= _jitter.uniform(1, 1.2)
        _log.warning("%s: %s. Trying again in %.1f s.", name, detail, wait)
        self._sleep(wait)

    def _sleep(self, seconds: float) -> None:
        self._meter.check(self._settings)  # a run with no budget left has nothing to wait for
        if self._stop.wait(seconds):
            raise Cancelled
