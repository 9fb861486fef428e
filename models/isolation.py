"""Tells a prompt on which a server always fails from an outage of that server.

An outage pauses the run. A failing prompt is given up, so that the other steps can go on.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import HumanMessage

from ..state.blocks import media_of
from .endpoint import Endpoint
from .faults import Fault
from .pending_request import PendingRequest
from .request import Reply, Request

# Failures of a prompt that each follow an answered probe. Fewer could be a server under load.
CONFIRMATIONS = 3

_Outcome = Reply | Fault


def is_suspect(fault: Fault) -> bool:
    """Whether the prompt may have caused a fault that looks like an outage."""
    return fault.kind in ("transport", "unknown")


@dataclass(slots=True)
class Probes:
    """The requests that are sent between the retries of another, to see if the server is up."""

    answered: int = 0  # since the last that failed
    is_down: bool = False  # it failed on a request that it had answered before

    def blame_prompt(self, pending: PendingRequest) -> bool:
        """Whether enough probes were answered. A call that can be split needs only one."""
        needed = 1 if pending.request.is_divisible else CONFIRMATIONS
        return self.answered >= needed

    def are_due(self, pending: PendingRequest, retries: int) -> bool:
        """Whether to probe: before the last retries, or at once if retries are costly."""
        is_near_end = retries >= pending.settings.retries - CONFIRMATIONS
        is_urgent = pending.request.is_divisible or pending.late > 0
        return (is_near_end or is_urgent) and not self.is_down


class FailingPrompts:
    """The prompts on which a server fails. One sample retries, and the others wait for it."""

    def __init__(self) -> None:
        self._verdicts: dict[tuple[Endpoint, str], Future[Reply | None]] = {}
        self._answered: dict[Endpoint, Request] = {}  # the shortest that each has answered
        self._lock = threading.Lock()

    def note_answered(self, pending: PendingRequest) -> None:
        known = self._answered.get(pending.endpoint)
        if known is None or _length(pending.request) < _length(known):
            self._answered[pending.endpoint] = pending.request

    def probe_for(self, pending: PendingRequest, seed: int) -> tuple[Request, bool]:
        """A request with which to test the server, and whether it was answered before.

        A new `seed` keeps a caching proxy from answering for a server that is down.
        """
        if known := self._answered.get(pending.endpoint):
            return replace(known, seed=seed), True
        return replace(with_harmless_text(pending.request), seed=seed), False

    def verdict(self, pending: PendingRequest) -> Reply | None:
        """The flagged reply of a prompt that was given up. Raises what ended its retries."""
        found = self._verdicts.get(_key(pending)) if self._verdicts else None
        return found.result() if found else None

    def retry(self, pending: PendingRequest, retries: Callable[[], _Outcome]) -> _Outcome:
        key, own = _key(pending), Future[Reply | None]()
        with self._lock:
            first = self._verdicts.setdefault(key, own)
        if first is not own:
            return first.result() or retries()
        try:
            outcome = retries()
        except BaseException as error:
            del self._verdicts[key]
            own.set_exception(error)
            raise
        verdict = outcome if isinstance(outcome, Reply) and outcome.overrun == "server" else None
        if verdict is None:
            del self._verdicts[key]
        own.set_result(verdict)
        return outcome


def _length(request: Request) -> int:
    return len(request.messages[-1].text)


def _key(pending: PendingRequest) -> tuple[Endpoint, str]:
    return pending.endpoint, str(pending.request.messages[-1].text)


def with_harmless_text(request: Request) -> Request:
    """The request with another last text, to learn whether its own text is what fails."""
    *earlier, last = request.messages
    text, media = "This is a test. Give any short reply.", media_of(last)
    content: Any = [*media, {"type": "text", "text": text}] if media else text
    return replace(request, messages=[*earlier, HumanMessage(content)])
