"""Chooses a request's `max_tokens`: the first value, and higher ones after a reply is cut off.

Providers count hidden thinking against that limit too, so a model that thinks gets more.
"""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..state.profile import Profile
from ..state.threads import Gate
from .quirks import LEVELS, Quirks

GROWTH = 4
# A prompt gets no higher limit once it was cut off at the highest so often, and no prompt does
# after so many in a row were. Their model rambles, and would do so to its limit at each call.
MOST_TRIES, MOST_PROMPTS = 2, 5
# The requests that may try more room at once, until one has shown that it helps.
TRIALS = 4
# The tokens that are added for thinking.
THINKING = 8192
_THINKING_BY_LEVEL = {
    "minimal": 1024,
    "low": 4096,
    "medium": THINKING,
    "high": 16_384,
    "xhigh": 16_384,
}


def bounds(guess: int | None, profile: Profile, limit: int | None) -> tuple[int, int]:
    """The first `max_tokens` and the highest. A request for several answers may exceed `limit`."""
    most = profile.max_output_tokens
    if limit:
        most = min(most, max(limit, guess or 0))
    return min(guess or profile.reply_tokens, most), most


def larger(tokens: int, most: int, profile: Profile) -> list[int]:
    """The limits to try after a reply was cut off at `tokens`."""
    second = max(GROWTH * tokens, profile.reply_tokens)
    return [second, most] if second < most * 3 // 4 else [most]


class ReplyLengths:
    """What one run has seen of the lengths of one model's replies to one kind of request."""

    def __init__(self) -> None:
        self._recent = 0  # the length of the longest whole reply, fading with each shorter one
        self._cut_offs = Counter[str]()  # by prompt, since the last whole reply
        self._has_helped = False
        self._trials = Gate(TRIALS)
        self._lock = threading.Lock()

    @property
    def tokens(self) -> int:
        """The room that such a reply needs.

        It is a power of two, since the embedded model shares work only between equal requests.
        """
        return 1 << (self._recent * 3 // 2).bit_length()

    def note_whole(self, written: int, *, had_more: bool) -> None:
        with self._lock:
            self._recent = max(written, self._recent * 9 // 10)
            self._has_helped |= had_more
            self._cut_offs.clear()

    def note_cut_off(self, prompt: str) -> None:
        with self._lock:
            self._cut_offs[prompt] += 1
            self._has_helped = False

    def is_given_up(self, prompt: str) -> bool:
        with self._lock:
            return self._cut_offs[prompt] >= MOST_TRIES or len(self._cut_offs) >= MOST_PROMPTS

    @contextmanager
    def turn(self, stop: threading.Event) -> Iterator[None]:
        """Wait for leave to try more room, until more room has been seen to help.

        This keeps hundreds of calls in flight from all running to the model's limit together.
        """
        with self._trials.enter(stop):
            if not self._has_helped:
                yield
                return
        yield


def openai_reasons(name: str) -> bool:
    """Whether this is one of OpenAI's reasoning models, which also reject a temperature."""
    return re.match(r"o\d|gpt-[5-9]", name) is not None


def gemini_level(model: Any, wanted: str | None, quirks: Quirks) -> str | None:
    """The lowest level from `wanted` up that the model takes. An object's own choice stands."""
    is_chosen = model.reasoning_effort or model.thinking_config or model.thinking_budget is not None
    if wanted is None or is_chosen:
        return None
    offered = (model.profile or {}).get("reasoning_effort_levels") or LEVELS
    levels = (level for level in LEVELS[LEVELS.index(wanted) :] if level in offered)
    return next((one for one in levels if f"thinking_level {one}" not in quirks.refused), None)


def gemini_thinking(model: Any, level: str | None) -> int:
    level = level or model.reasoning_effort
    if not level and model.thinking_budget:
        return max(model.thinking_budget, THINKING)
    level = level or (model.profile or {}).get("reasoning_effort_default")
    return _THINKING_BY_LEVEL.get(level or "", THINKING)


def openai_thinking(model: Any) -> int:
    thinks = openai_reasons(model.model_name) or (model.profile or {}).get("reasoning_output")
    return THINKING if thinks else 0


def anthropic_thinking(model: Any) -> int:
    if thinking := model.thinking:
        return 0 if thinking.get("type") == "disabled" else thinking.get("budget_tokens", THINKING)
    # The models that have this level are those that may think unasked.
    return THINKING if "xhigh" in (model.profile or {}).get("reasoning_effort_levels", ()) else 0
