"""The room that a reply is given: how much at first, and how much more after a cut-off."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ..state.profile import Profile
from ..state.threads import Gate

GROWTH = 4
# More room is refused to a prompt that has used it in vain so often, and to all after so many
# prompts in a row have. Their model rambles, and would do so to its limit at each call.
MOST_TRIES, MOST_PROMPTS = 2, 5
# The requests that may try more room at once, until one has shown that it helps.
TRIALS = 4


def bounds(guess: int | None, profile: Profile, limit: int | None) -> tuple[int, int]:
    """The first room and the last. A request for several answers may exceed the user's `limit`."""
    most = profile.max_output_tokens
    if limit:
        most = min(most, max(limit, guess or 0))
    return min(guess or profile.reply_tokens, most), most


def larger(tokens: int, most: int, profile: Profile) -> list[int]:
    """The rooms to try after a cut-off at `tokens`. One that is no gain is passed over later."""
    second = max(GROWTH * tokens, profile.reply_tokens)
    return [second, most] if second < most * 3 // 4 else [most]


class Need:
    """What one run has seen of the lengths of one model's replies to one kind of request."""

    def __init__(self) -> None:
        self._recent = 0  # the length of the longest whole reply, fading with each shorter one
        self._in_vain = Counter[str]()  # by prompt, since the last whole reply
        self._has_helped = False
        self._trials = Gate(TRIALS)
        self._lock = threading.Lock()

    @property
    def tokens(self) -> int:
        """A power of two, since the embedded model shares work only between equal requests."""
        return 1 << (self._recent * 3 // 2).bit_length()

    def note_whole(self, written: int, *, had_more: bool) -> None:
        with self._lock:
            self._recent = max(written, self._recent * 9 // 10)
            self._has_helped |= had_more
            self._in_vain.clear()

    def note_in_vain(self, prompt: str) -> None:
        with self._lock:
            self._in_vain[prompt] += 1
            self._has_helped = False

    def is_hopeless(self, prompt: str) -> bool:
        with self._lock:
            return self._in_vain[prompt] >= MOST_TRIES or len(self._in_vain) >= MOST_PROMPTS

    @contextmanager
    def turn(self, stop: threading.Event) -> Iterator[None]:
        """Keeps hundreds of calls in flight from all running to the model's limit together."""
        with self._trials.enter(stop):
            if not self._has_helped:
                yield
                return
        yield
