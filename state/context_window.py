"""Fits the user's material into a prompt: whole if it fits, and otherwise visibly shortened."""

import re
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from . import values
from .profile import Profile

# Of an ordinary text. Digits, punctuation and other scripts take more tokens, and count by piece.
CHARACTERS_PER_TOKEN = 4
_PIECE = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,3}|[\u0080-\u07ff]{1,3}|[!-/:-@\[-`{-~]{1,2}|\S")
# Every model takes this many characters, so they are shown without building one to ask it.
_ALWAYS_FITS = 190
# Below this many tokens a shortened text is little but its marker.
_LEAST_EXCERPT = 40
MOST_LISTED = 100


def tokens_in(text: str) -> int:
    """Estimate a text's tokens, since most providers publish no tokenizer."""
    return max(-(-len(text) // CHARACTERS_PER_TOKEN), _PIECE.subn("", text)[1])


def without_middle(text: str, kept: int) -> str:
    """Keep `kept` characters from a text's start and end, around a marker for the rest."""
    start, end = text[: kept - kept // 2], text[len(text) - kept // 2 :]
    return f"{start}[… {len(text) - kept:,} characters left out …]{end}"


def excerpt(text: str, tokens: int) -> str:
    """The start and the end of a text, around a marker, in about so many tokens."""
    if (size := tokens_in(text)) <= tokens:
        return text
    kept = len(text) * max(0, tokens) // size
    while True:
        short = without_middle(text, kept)
        if not kept or tokens_in(short) <= tokens:
            return short
        kept = kept * 9 // 10


class ContextWindow:
    """One run's limit on its prompts, and the list of what had to be shortened for it.

    In each method, `beside` is the rest of the prompt's material, which stays whole. `what` names
    a text for the user, as in "message 3" or "the result of search(…)".
    """

    def __init__(
        self,
        profile: Callable[[], Profile] = Profile,
        shortened: Iterable[str] = (),
        system: str = "",
    ) -> None:
        """`system` is the user's system prompt, which takes its share of every prompt."""
        self._profile = profile
        self._taken = tokens_in(system)
        self._shortened = dict.fromkeys(shortened)
        self._lock = threading.Lock()

    @cached_property
    def profile(self) -> Profile:
        """What all of the run's models can take."""
        return self._profile()

    @property
    def shortened(self) -> list[str]:
        with self._lock:
            return list(self._shortened)

    def note(self, what: str) -> None:
        """List something that a model was not shown whole."""
        with self._lock:
            is_full = len(self._shortened) >= MOST_LISTED and what not in self._shortened
            self._shortened["and more" if is_full else what] = None

    def tokens_left(self, *beside: str) -> int:
        return max(0, self.profile.prompt_tokens - self._taken - sum(map(tokens_in, beside)))

    def fits(self, *texts: str) -> bool:
        length = sum(map(len, texts))
        if length + self._taken <= _ALWAYS_FITS:
            return True
        most = self.profile.prompt_tokens - self._taken
        if length <= most or length > most * CHARACTERS_PER_TOKEN:
            return length <= most
        return sum(map(tokens_in, texts)) <= most

    def fit(self, text: str, what: str, *beside: str) -> str:
        """The text, or else its start and its end."""
        if self.fits(text, *beside):
            return text
        return self._excerpt(text, what, max(_LEAST_EXCERPT, self.tokens_left(*beside)))

    def fit_for_critic(self, text: str, what: str, *beside: str) -> str:
        """Like `fit`, where the candidates are among `beside`."""
        if self.fits(text, *beside):
            return text
        return self._excerpt(text, what, max(_LEAST_EXCERPT, self.room_for_critic(*beside)))

    def fit_all(self, texts: Sequence[tuple[str, str]], *beside: str) -> list[str]:
        """Fit several texts, given as `(text, what)` with the oldest first.

        The longest are shortened first, since a short text may hold a fact as well as a long one.
        If there are too many even so, one marker stands for the oldest.
        """
        if self.fits(*(text for text, _ in texts), *beside):
            return [text for text, _ in texts]
        sizes, room = [tokens_in(text) + 1 for text, _ in texts], self.tokens_left(*beside)

        def total(first: int, cap: int) -> int:
            return sum(min(size, cap) for size in sizes[first:]) + _LEAST_EXCERPT * bool(first)

        first = bisect_left(range(len(texts)), True, key=lambda n: total(n, _LEAST_EXCERPT) <= room)
        cap = bisect_left(
            range(max(sizes, default=0) + 1), True, key=lambda n: total(first, n) > room
        )
        shown = [self._excerpt(*pair, max(_LEAST_EXCERPT, cap - 1) - 1) for pair in texts[first:]]
        if not first:
            return shown
        self.note(texts[0][1] if first == 1 else f"{texts[0][1]} to {texts[first - 1][1]}")
        return [f"[… {first:,} earlier {'item' if first == 1 else 'items'} left out …]", *shown]

    def reserve(self, texts: Sequence[tuple[str, str]], *beside: str) -> list[str]:
        """Like `fit_all`, for texts that take their share of every prompt from now on."""
        # Texts that must be shortened anyway leave some room for the rest of the prompts.
        is_whole = self.fits(*(text for text, _ in texts), *beside)
        spare = 0 if is_whole else self.profile.prompt_tokens // 8
        self._taken += spare
        shown = self.fit_all(texts, *beside)
        self._taken += sum(map(tokens_in, shown)) - spare
        return shown

    def room_for_critic(self, *beside: str) -> int:
        """The tokens that are left in a critic's prompt, which may use half of the reserve."""
        spare = (self.profile.max_input_tokens - self.profile.prompt_tokens) // 2
        return self.profile.prompt_tokens + spare - self._taken - sum(map(tokens_in, beside))

    def show(self, value: Any, what: str, *beside: str) -> str:
        """A value as a Python literal. One that does not fit is cut, and says how large it is."""
        if len(text := values.show(value, _ALWAYS_FITS)) < _ALWAYS_FITS and "..." not in text:
            return text
        room = max(_LEAST_EXCERPT, self.tokens_left(*beside))
        limit = room * CHARACTERS_PER_TOKEN
        while (size := tokens_in(text := values.show(value, limit))) > room:
            limit = limit * room // size * 9 // 10
        if text != values.show(value, 2 * limit + _ALWAYS_FITS):
            self.note(what)
        return text

    def _excerpt(self, text: str, what: str, tokens: int) -> str:
        if (short := excerpt(text, tokens)) is not text:
            self.note(what)
        return short
