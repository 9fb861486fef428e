"""A request that has no reply yet, and how each failed attempt changes the next one."""

import logging
import math
import threading
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage

from ..state.profile import Profile
from ..state.settings import Settings
from . import adapters, max_tokens, quirks, replies, timeouts
from .adapters import CallLimits, ModelCall
from .endpoint import Endpoint
from .faults import Fault
from .ollama_window import length_of, was_cut
from .quirks import LEAST_TOKENS, NONE, Quirks
from .request import Reply, Request
from .schemas import as_text

# The command line shows the warnings of this one logger.
_log = logging.getLogger("tachava.models.gateway")
# Odd and large, so that the seeds of one request's attempts meet no other sample's.
_SEED_STEP = 0x3C6EF35F


@dataclass(slots=True)
class PendingRequest:
    """One request to one endpoint, with what its attempts so far have shown."""

    endpoint: Endpoint
    request: Request
    settings: Settings
    profile: Profile
    tokens: int  # the room for the visible reply
    most: int  # that `tokens` may grow to
    flex: bool
    is_long: bool = False  # it has more room than it would have had at first
    guess: Quirks = NONE  # remembered only if it gets an answer
    beside: float = math.inf  # the tokens that the server allows beside this prompt
    refused: Fault | None = None  # the last refusal of its size
    late: int = 0  # attempts that ran out of time
    window: int = 0  # the size of the last attempt's, where the model has one
    cut_at: int | None = None  # the limit of the last attempt that was cut off
    message: AIMessage | None = None  # the last that came

    def call(self) -> ModelCall:
        """The next attempt, with all that has been learned."""
        endpoint, request = self.endpoint, self.request
        if endpoint.adapter is adapters.direct:
            return adapters.direct(endpoint.model, request, CallLimits(self.tokens))
        known = endpoint.known.quirks | self.guess
        most = min(self.profile.max_output_tokens, known.most_tokens, self.beside)
        if known.capacity < math.inf:
            # After a cut-off it is worth the risk of a refusal to ask for all that may be left.
            length = length_of(request.messages)
            added = len(as_text(request.schema))  # to the prompt, by us or by the server
            prompt = length.ample + added if self.cut_at is None else length.least
            most = min(most, max(LEAST_TOKENS, known.capacity - prompt))
        limits = CallLimits(
            self.tokens, int(most), self.timeout, self.settings.thinking_level, known
        )
        call = endpoint.adapter(endpoint.model, request, limits)
        if self.flex:
            call.options["service_tier"] = "flex"
        return call

    @property
    def timeout(self) -> float:
        return timeouts.for_attempt(
            self.settings,
            flex=self.flex,
            tokens=self.tokens * self.is_long,
            slowest=self.endpoint.known.slowest,
            late=self.late,
        )

    @property
    def has_no_more_room(self) -> bool:
        """Whether the next attempt would have no more room than one that was cut off."""
        return self.cut_at is not None and self.call().limit <= self.cut_at

    def make_room(self, tokens: int) -> None:
        """Raise the reply's limit, and change the seed so that a runaway is not repeated."""
        self.tokens, self.is_long = tokens, True
        if (seed := self.request.seed) is not None:
            self.request = replace(self.request, seed=(seed + _SEED_STEP) % 2**31)

    def read(self, call: ModelCall, message: AIMessage, stop: threading.Event) -> Reply | None:
        """Read a message as a reply, or return None if a changed attempt should follow."""
        self.message = message
        if self.guess is not NONE:
            self.endpoint.known.add(self.guess)
        longest = self.most if self.settings.max_reply_tokens else None
        if self.endpoint.over_http:
            reply = self._read_from_server(call, message, longest, stop)
        else:
            reply = replies.read_reply(message, longest)
        if reply and reply.flag == replies.CUT_OFF:
            self.cut_at = call.limit
        return reply

    def _read_from_server(
        self, call: ModelCall, message: AIMessage, longest: int | None, stop: threading.Event
    ) -> Reply | None:
        endpoint, room = self.endpoint, call.limit - self.tokens
        endpoint.known.has_answered = True
        if (window := endpoint.window) and (used := replies.tokens_of(message)):
            length, is_sure = length_of(call.messages), window.limit is not None
            if was_cut(length, used, self.window, self.tokens, is_sure=is_sure):
                return None if self._widen(call, stop) else replies.OVERFLOWED
        thinks = room < max_tokens.THINKING and replies.thought_beyond(message, max(room, 0))
        hides = (thinks or room > 0) and endpoint.adapter is not adapters.gemini
        reply = replies.read_reply(message, longest, may_hide_thoughts=hides)
        if thinks:
            endpoint.known.add(Quirks(thinks=True))
            if reply.flag == replies.CUT_OFF and self.call().limit > call.limit:
                return None
        is_ignored = call.schema is not None and replies.ignores(call.schema, message, reply)
        if is_ignored and (
            found := quirks.for_ignored_schema(call.has_schema_in_prompt, call.options)
        ):
            self._learn(found, "its reply ignored the schema")
            if reply.flag != replies.CUT_OFF:
                return None
        return reply

    def adapt(self, call: ModelCall, fault: Fault, stop: threading.Event) -> bool:
        """Learn from a refusal, and return whether the request can be sent in another way.

        That goes by what was sent, so requests that are refused together all adapt alike.
        """
        if self.endpoint.adapter is adapters.direct:
            return False
        if fault.kind == "overflow" and self.endpoint.window:
            return self._widen(call, stop)
        if fault.kind in ("overflow", "oversized"):
            return self._leave_less_room(call, fault)
        if fault.kind != "rejected":
            return False
        if found := quirks.with_lower_limit(fault, call.limit):
            self.guess |= found
        elif found := quirks.without_option(fault, call.optional, call.schema):
            self._learn(found, fault.detail)
        elif self.cut_at and call.limit > self.cut_at:
            # The server took this request when it asked for less.
            self.guess |= (found := Quirks(most_tokens=call.limit // 2))
        elif found := quirks.guessed(fault, call.schema):
            self.guess |= found
        return found is not None

    def _leave_less_room(self, call: ModelCall, fault: Fault) -> bool:
        """Lower the reply's limit, which many servers count with the prompt, used or not."""
        if fault.capacity:
            self.endpoint.known.add(Quirks(capacity=fault.capacity))
        beside = quirks.room_beside(fault, call.limit, self.refused)
        if beside is None:
            return False
        self.beside, self.refused = beside, fault
        return self.call().limit < call.limit

    def _widen(self, call: ModelCall, stop: threading.Event) -> bool:
        window, size = self.endpoint.window, self.window
        could_help = length_of(call.messages).most + call.limit > size
        return bool(window and could_help and window.fit(size + 1, stop) > size)

    def _learn(self, found: Quirks, cause: str) -> None:
        if self.endpoint.known.add(found):
            _log.warning("%s: %s. Asking %s.", self.endpoint.name, cause, quirks.described(found))

    def overrun(self, flag: str) -> Reply:
        """The flag for a reply that stayed too long, with what the user can do about it."""
        setting, sent = self.settings.max_reply_tokens, self.cut_at
        if flag == replies.CUT_OFF and not sent:
            advice = ", so raise the model's own limit: it has no max_tokens for tachava to raise"
        elif flag == replies.CUT_OFF and sent and self._is_all(sent):
            advice = ", though it had all the room that the model gives, so ask for less at a time"
        elif setting:
            limit = "" if self.most == setting else f" at {self.most} tokens"
            advice = f"{limit}, so raise max_reply_tokens from {setting} (--max-reply-tokens)"
        else:
            advice = f" at {sent} tokens, so set a higher max_reply_tokens (--max-reply-tokens)"
        return Reply(flag=flag + advice, overrun="reply")

    @property
    def higher_limit(self) -> int | None:
        """A `max_reply_tokens` to try after an overrun, if a higher one would give more room."""
        if self.cut_at and self._is_all(self.cut_at):
            return None
        return max(2 * self.most, self.profile.max_output_tokens)

    def _is_all(self, sent: int) -> bool:
        """Whether a higher `max_reply_tokens` would have sent the model no higher limit."""
        ample = self.settings.model_copy(update={"max_reply_tokens": 2 * max(sent, self.most)})
        profile = self.endpoint.profile(ample)
        return replace(self, profile=profile, tokens=profile.max_output_tokens).call().limit <= sent
