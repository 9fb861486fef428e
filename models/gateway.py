"""The one way to a model: budget, rate limit, timeout, retries and red flags."""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import TypeVar

from langchain_core.callbacks import CallbackManager
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import ensure_config

from ..state.errors import Cancelled, Halt, InputError
from ..state.profile import Profile, common
from ..state.prompts import Speaker
from ..state.settings import Settings
from ..state.threads import Gate, run_all, watch
from . import dialects, quirks, replies, service_tier, thinking
from .dialects import Call, Terms
from .endpoint import Endpoint
from .faults import Fault, diagnose, redact
from .meter import Meter
from .quirks import NONE, Quirks
from .request import Reply, Request
from .roster import Cast, Roster, expert_of, panel_of
from .window import length_of, was_cut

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
_PAUSES = {
    "quota": "The quota for {name} is spent ({detail}). Resume when it is renewed.",
    "credit": "The credit for {name} is spent ({detail}). Add credit, and then resume.",
}
_HARMLESS = HumanMessage("This is a test. Give any short reply.")
_FILTERS = "%s rejects some prompts and takes others (%s). Those count as refusals."
_NO_FLEX = "%s did not answer on the flex tier. Such replies count at the standard price."

_log = logging.getLogger(__name__)
_jitter = random.Random()


@dataclass(slots=True)
class _Errand:
    """One request, through all of its attempts."""

    endpoint: Endpoint
    request: Request
    tokens: int
    flex: bool
    guess: Quirks = NONE  # remembered only if it gets an answer
    window: int = 0  # the size of the last attempt's, where the model has one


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
        self._profiles: dict[Speaker | None, Profile] = {}
        self._warned: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    def ask(self, request: Request) -> Reply:
        """Draw one sample. Raises Halt, InputError or Cancelled when none can be drawn."""
        seats = (
            [self.expert] if request.role == "expert" and self.expert else self.cast[request.role]
        )
        endpoint = seats[request.seat % len(seats)]
        tokens = request.max_tokens or self._settings.max_reply_tokens
        errand = _Errand(endpoint, request, tokens, self._asks_for_flex(endpoint))
        reply = self._draw(errand)
        if isinstance(reply, Fault):
            if not self._is_filtered(errand, reply):
                raise InputError(
                    _REJECTIONS[reply.kind].format(name=endpoint.name, detail=reply.detail)
                )
            return Reply(flag=replies.REFUSED)
        if reply.flag == replies.OVERFLOW:
            return replace(reply, overrun="prompt")
        if reply.flag not in replies.OVERRUNS:
            return reply
        setting, is_sent = (
            self._settings.max_reply_tokens,
            endpoint.dialect is not dialects.prompted,
        )
        flag = self.overrun = replies.with_limit(reply.flag, tokens, setting, is_sent=is_sent)
        return Reply(flag=flag, overrun="reply")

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

    def profile(self, role: Speaker | None = None) -> Profile:
        """What all the models of a role can take, or all those of the run."""
        if role not in self._profiles:
            seats = self.cast[role] if role else [e for own in self.cast.values() for e in own]
            self._profiles[role] = common(seat.profile(self._settings) for seat in seats)
        return self._profiles[role]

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

    def _draw(self, errand: _Errand) -> Reply | Fault:
        """Attempt, adapt and retry. A Fault is a rejection that nothing cures."""
        endpoint, retries = errand.endpoint, count()
        while True:
            call, outcome = self._attempt(errand)
            if not isinstance(outcome, Fault):
                self._charge(endpoint, errand.request, outcome)
                if reply := self._read(errand, call, outcome):
                    return reply
            elif self._adapt(errand, call, outcome):
                continue
            elif outcome.kind in _FLAGS:
                return Reply(flag=_FLAGS[outcome.kind])
            elif outcome.kind in _REJECTIONS:
                return outcome
            else:
                self._back_off(endpoint, outcome, next(retries), errand.flex)

    def _read(self, errand: _Errand, call: Call, message: AIMessage) -> Reply | None:
        """None if the reply lacked room that the next attempt will have."""
        endpoint, room = errand.endpoint, call.limit - errand.tokens
        if not endpoint.over_http:
            return replies.read_reply(message, errand.tokens)
        endpoint.known.has_answered = True
        endpoint.known.add(errand.guess)
        if (window := endpoint.window) and (used := replies.tokens_of(message)):
            length, is_sure = length_of(call.messages), window.limit is not None
            if was_cut(length, used, errand.window, errand.tokens, is_sure=is_sure):
                return None if self._widen(errand, call) else Reply(flag=replies.OVERFLOW)
        thinks = room < thinking.ROOM and replies.outthought(message, max(room, 0))
        hides = (thinks or room > 0) and endpoint.dialect is not dialects.gemini
        reply = replies.read_reply(message, errand.tokens, may_hide_thoughts=hides)
        if thinks:
            endpoint.known.add(Quirks(thinks=True))
            if reply.flag == replies.CUT_OFF and self._call_for(errand).limit > call.limit:
                return None
        return reply

    def _adapt(self, errand: _Errand, call: Call, fault: Fault) -> bool:
        """Returns whether the request can now be sent in another way.

        That goes by what was sent, so requests that are refused together all adapt alike.
        """
        endpoint = errand.endpoint
        if fault.kind not in ("rejected", "overflow"):
            return False
        if errand.flex and service_tier.is_not_offered(fault):
            self._without_flex.add(id(endpoint))
            errand.flex = False
            return True
        if fault.kind == "overflow" and endpoint.window:
            return self._widen(errand, call)
        if not endpoint.over_http:
            return False
        least, prompt = self._settings.max_reply_tokens, length_of(call.messages).ample
        if found := (
            quirks.with_lower_limit(fault, call.limit, least, prompt)
            or quirks.without_option(fault, call.optional, call.schema)
        ):
            if endpoint.known.add(found):
                _log.warning(
                    "%s: %s. Asking %s.", endpoint.name, fault.detail, quirks.described(found)
                )
        elif found := quirks.guessed(fault, call.schema):
            errand.guess |= found
        return found is not None

    def _widen(self, errand: _Errand, call: Call) -> bool:
        window, size = errand.endpoint.window, errand.window
        could_help = length_of(call.messages).most + call.limit > size
        return bool(window and could_help and window.fit(size + 1, self._stop) > size)

    def _is_filtered(self, errand: _Errand, fault: Fault) -> bool:
        """Whether a model that has answered before takes this request with a harmless text."""
        endpoint, request = errand.endpoint, errand.request
        if fault.kind != "rejected" or not endpoint.known.has_answered:
            return False
        probe = replace(request, messages=[*request.messages[:-1], _HARMLESS])
        if isinstance(self._draw(replace(errand, request=probe, guess=NONE)), Fault):
            return False
        self._warn_once(_FILTERS, endpoint.name, fault.detail)
        return True

    def _warn_once(self, warning: str, name: str, *details: str) -> None:
        with self._lock:
            if (warning, name) not in self._warned:
                self._warned.add((warning, name))
                _log.warning(warning, name, *details)

    def _charge(self, endpoint: Endpoint, request: Request, message: AIMessage) -> None:
        """At the price of the tier that served the reply, whichever was asked for."""
        if not (used := replies.tokens_of(message)) and endpoint.has_tiers:
            return  # a blocked prompt, which names no tier either
        is_flex = service_tier.is_flex(message)
        if self._settings.service_tier == "flex" and not is_flex:
            self._warn_once(_NO_FLEX, endpoint.name)
        if used:
            price = endpoint.flex_price if is_flex else endpoint.price
            self._meter.finish((request.role, request.tier), used, price.cost(used) if price else 0)

    def _attempt(self, errand: _Errand) -> tuple[Call, AIMessage | Fault]:
        endpoint = errand.endpoint
        inline = endpoint.serial and endpoint.slot is None
        with endpoint.lock if inline else (endpoint.slot or self._in_flight).enter(self._stop):
            if not inline or self._settings.rpm is not None or endpoint.limiter.slowed:
                while wait := endpoint.limiter.take(self._settings.rpm):
                    self._sleep(wait)
            # Only now, so that it has all that was learned while it waited.
            call = self._call_for(errand)
            if window := endpoint.window:
                length = length_of(call.messages)
                errand.window = window.fit(length.ample + call.limit, self._stop)
                if length.least > errand.window:
                    return call, Fault("overflow", replies.OVERFLOW)
                call.options["options"]["num_ctx"] = errand.window
            return call, self._send(errand, call, inline)

    def _timeout(self, errand: _Errand) -> float:
        return service_tier.timeout_of(self._settings) if errand.flex else self._settings.timeout

    def _call_for(self, errand: _Errand) -> Call:
        endpoint, known = errand.endpoint, errand.endpoint.known.quirks
        known = known | errand.guess if endpoint.over_http else known
        terms = Terms(errand.tokens, self._timeout(errand), self._settings.thinking_level, known)
        call = endpoint.dialect(endpoint.model, errand.request, terms)
        if errand.flex:
            call.options["service_tier"] = "flex"
        return call

    def _send(self, errand: _Errand, call: Call, inline: bool) -> AIMessage | Fault:
        settings, endpoint, request = self._settings, errand.endpoint, errand.request
        model, messages, options = endpoint.model, call.messages, call.options
        if self._stop.is_set():
            raise Cancelled
        self._meter.start((request.role, request.tier), settings, endpoint.price is not None)
        sent = time.monotonic()

        def invoke() -> AIMessage:
            if endpoint.bare and not self._is_traced:
                return model._generate(list(messages), **options).generations[0].message  # pyright: ignore[reportReturnType]
            return service_tier.with_tier(model.invoke(messages, **options))

        try:
            timeout = self._timeout(errand) * endpoint.patience
            message = invoke() if inline else watch(invoke, timeout, self._stop)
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
        else:
            if endpoint.limiter.slowed:
                endpoint.limiter.speed_up(time.monotonic() - sent)
            return message
        if fault.kind == "rate" and (fault.delay or 0) <= LONGEST_DELAY:
            endpoint.limiter.slow_down(settings.rpm, fault.delay or 0, time.monotonic() - sent)
        return fault

    def _back_off(self, endpoint: Endpoint, fault: Fault, retries: int, flex: bool) -> None:
        """Wait until the request may be sent again, or raise if it should not be."""
        name, detail = endpoint.name, fault.detail
        if fault.kind in _PAUSES:
            raise Halt(_PAUSES[fault.kind].format(name=name, detail=detail))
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
