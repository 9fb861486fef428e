"""Learns from a server's refusals which options, limits and schemas it does not accept."""

import math
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import schemas
from .faults import Fault

BOTH_LIMITS = "max_tokens beside max_completion_tokens"
LEVELS = ("minimal", "low", "medium", "high")
# A refusal that gives no reason is put down to a schema only if it has this many values or items,
# or this many characters.
FEWEST_SUSPECT_VALUES = 16
SMALLEST_SUSPECT_SCHEMA = 1000
# No reply is given less room, to make a request fit.
LEAST_TOKENS = 256

_LIMIT = r"max[_ ]?(completion|output|new)?[_ ]?tokens|token limit"
_ENUM = r"\benums?\b"
_COMPLEX = (
    rf"too many (states|optional|parameters)|too complex|grammar is too large|{_ENUM}|"
    r"m(ax|in).?items|levels of nesting|nesting depth"
)
_FORMAT = (
    r"response.?(format|schema|mime)|json.?(schema|object|mode)|text\.format|structured.output|"
    r"guided.(json|decoding)|grammar|output.(config|format)|invalid schema"
)
# How a refusal names each option that a request can do without.
_NAMES = {
    BOTH_LIMITS: _LIMIT,
    "max_tokens": _LIMIT,
    "max_completion_tokens": _LIMIT,
    "json_schema": f"{_FORMAT}|{_COMPLEX}",
    "json_object": _FORMAT,
    "temperature": r"temperature",
    "cache_control": r"cache.control",
    "seed": r"\bseed\b",
    "think": r"\bthink",
    **{f"thinking_level {level}": r"thinking" for level in LEVELS},
}
_TOO_HIGH = (
    r"too (large|big|high)|\brange\b|<= ?\d|\d > \d|maximum (value|allowed|context)|between \d|"
    r"(at most|(less|greater|more) than|exceed)[\w ]{0,30}\d{3}"
)
_STATED = re.compile(r"(?<![\w.-])(\d{4,7})(?![\w-])( \(exclusive\))?")


@dataclass(frozen=True, slots=True)
class Quirks:
    """What a server does not accept. Quirks only add up, so adapting a request comes to an end."""

    refused: frozenset[str] = frozenset()
    thinks: bool = False
    longest_enum: float = math.inf
    most_tokens: float = math.inf  # of a reply
    capacity: float = math.inf  # the tokens of a prompt and its reply together
    most_items: float = math.inf  # the sum of a schema's bounds on arrays
    largest_schema: float = math.inf  # in characters
    ignores_schema: bool = False

    def __or__(self, other: "Quirks") -> "Quirks":
        return Quirks(
            self.refused | other.refused,
            self.thinks or other.thinks,
            min(self.longest_enum, other.longest_enum),
            min(self.most_tokens, other.most_tokens),
            min(self.capacity, other.capacity),
            min(self.most_items, other.most_items),
            min(self.largest_schema, other.largest_schema),
            self.ignores_schema or other.ignores_schema,
        )


NONE = Quirks()


@dataclass(slots=True)
class ObservedBehaviour:
    """What the threads and runs that share a model have found out about it."""

    quirks: Quirks = NONE
    has_answered: bool = False
    slowest: float = 0  # the seconds of its slowest reply, fading with each quicker one
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, found: Quirks) -> bool:
        """Remember these quirks, and return whether any of them was new."""
        with self._lock:
            before, self.quirks = self.quirks, self.quirks | found
            return self.quirks != before

    def note_time(self, seconds: float) -> None:
        with self._lock:
            self.slowest = max(seconds, self.slowest * 0.9)


def without_option(fault: Fault, optional: tuple[str, ...], schema: Any) -> Quirks | None:
    """Give up the option that the refusal names first. `schema` is the one that was sent."""
    is_of_value = _says(fault, _TOO_HIGH)
    named = [
        (match.start(), option)
        for option in optional
        if (match := _says(fault, _NAMES[option]))
        if not (is_of_value and _NAMES[option] == _LIMIT)
    ]
    if not named:
        return None
    option = min(named)[1]
    if option == "json_schema" and _says(fault, _COMPLEX):
        return _lighter(schema, fewest=1, smallest=0, values_first=bool(_says(fault, _ENUM)))
    if option == BOTH_LIMITS and _wants_newer_limit(fault):
        return Quirks(frozenset({option, "max_tokens"}))
    if option.startswith("thinking_level") and not _says(fault, rf"\b({'|'.join(LEVELS)})\b"):
        return Quirks(frozenset(f"thinking_level {level}" for level in LEVELS))
    return Quirks(frozenset({option}))


def with_lower_limit(fault: Fault, limit: int) -> Quirks | None:
    """If the token limit was too high, lower it to what the refusal states, or to half."""
    if limit <= LEAST_TOKENS or not (_says(fault, _LIMIT) and _says(fault, _TOO_HIGH)):
        return None
    stated = (int(number) - bool(beyond) for number, beyond in _STATED.findall(fault.detail))
    lower = max((number for number in stated if number < limit), default=limit // 2)
    return Quirks(most_tokens=max(lower, LEAST_TOKENS))


def room_beside(fault: Fault, limit: int, earlier: Fault | None) -> int | None:
    """The reply's limit with which a request that was too large may fit. None if none would."""
    if fault.capacity and fault.asked and fault.asked > fault.capacity:
        left = limit - (fault.asked - fault.capacity)
        if left < LEAST_TOKENS or (earlier and earlier.asked == fault.asked):
            return None
    elif _says(fault, f"{_LIMIT}|in the completion|output tokens"):
        left = limit // 2
    else:
        return limit
    return max(LEAST_TOKENS, min(left, limit // 4) if earlier else left)


def guessed(fault: Fault, schema: Any) -> Quirks | None:
    """Guess that the schema was too large, since Gemini refuses one without saying why."""
    if schema is None or not _says(fault, r"invalid.argument"):
        return None
    return _lighter(schema, FEWEST_SUSPECT_VALUES, SMALLEST_SUSPECT_SCHEMA)


def for_ignored_schema(is_in_prompt: bool, options: Mapping[str, Any]) -> Quirks | None:
    """Spell an ignored schema out, or else let the model think, as Ollama may need."""
    if not is_in_prompt:
        return Quirks(ignores_schema=True)
    return Quirks(frozenset({"think"})) if options.get("reasoning") is False else None


def described(found: Quirks) -> str:
    if found.refused:
        return f"without {' or '.join(sorted(found.refused))}"
    return "with the schema in the prompt" if found.ignores_schema else "with a looser schema"


def _lighter(
    schema: Any, fewest: int, smallest: int, *, values_first: bool = False
) -> Quirks | None:
    """Give up the bounds on arrays, then the longest lists of values, and last the schema."""
    items, values = schemas.items_in(schema), schemas.values_in(schema)
    if items >= fewest and not (values_first and values):
        return Quirks(most_items=items // 2)
    if values >= fewest:
        return Quirks(longest_enum=max(map(len, schemas.lists_in(schema))) // 2)
    size = len(schemas.as_text(schema))
    return Quirks(largest_schema=size * 3 // 4) if size >= smallest else None


def _wants_newer_limit(fault: Fault) -> bool:
    if _says(fault, r"max_completion_tokens"):
        return bool(_says(fault, r"use\W+max_completion_tokens"))
    return bool(_says(fault, r"max_tokens"))


def _says(fault: Fault, pattern: str) -> re.Match[str] | None:
    return re.search(pattern, fault.text, re.IGNORECASE)
