"""What a model's refusals and replies teach about how to ask it."""

import math
import re
import threading
from dataclasses import dataclass, field
from typing import Any

from . import enums
from .faults import Fault

BOTH_LIMITS = "max_tokens beside max_completion_tokens"
LEVELS = ("minimal", "low", "medium", "high")
# A refusal that gives no reason is put down to a schema only if it lists this many values.
FEWEST_SUSPECT_VALUES = 16

_LIMIT = r"max[_ ]?(completion|output|new)?[_ ]?tokens|token limit"
_COMPLEX = r"too many states|too complex|\benums?\b"
_FORMAT = (
    r"response.?(format|schema|mime)|json.?(schema|object|mode)|text\.format|structured.output|"
    r"guided.(json|decoding)|grammar"
)
# How a refusal names each option that a request can do without.
_NAMES = {
    BOTH_LIMITS: _LIMIT,
    "max_tokens": _LIMIT,
    "max_completion_tokens": _LIMIT,
    "json_schema": f"{_FORMAT}|{_COMPLEX}",
    "json_object": _FORMAT,
    "temperature": r"temperature",
    "seed": r"\bseed\b",
    "think": r"\bthink",
    **{f"thinking_level {level}": r"thinking" for level in LEVELS},
}
_TOO_HIGH = (
    r"too (large|big|high)|\brange\b|<= ?\d|\d > \d|maximum (value|allowed|context)|between \d|"
    r"(at most|(less|greater|more) than|exceed)[\w ]{0,30}\d{3}"
)


@dataclass(frozen=True, slots=True)
class Quirks:
    """They only add up, so a request that is adapted again and again comes to an end."""

    refused: frozenset[str] = frozenset()
    thinks: bool = False
    longest_enum: float = math.inf
    most_tokens: float = math.inf

    def __or__(self, other: "Quirks") -> "Quirks":
        return Quirks(
            self.refused | other.refused,
            self.thinks or other.thinks,
            min(self.longest_enum, other.longest_enum),
            min(self.most_tokens, other.most_tokens),
        )


NONE = Quirks()


@dataclass(slots=True)
class Known:
    """What the threads and runs that share a model have found out about it."""

    quirks: Quirks = NONE
    has_answered: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, found: Quirks) -> bool:
        """Returns whether any of it was news."""
        with self._lock:
            before, self.quirks = self.quirks, self.quirks | found
            return self.quirks != before


def without_option(fault: Fault, optional: tuple[str, ...], schema: Any) -> Quirks | None:
    """Give up the option that the refusal names first. `schema` is the one that was sent."""
    is_of_value = _says(fault, _TOO_HIGH)
    named = [
        (match.start(), option)
        for option in optional
        if (match := _says(fault, _NAMES[option]))
        if not (is_of_value and _NAMES[option] == _LIMIT)
    ]
    if fault.kind != "rejected" or not named:
        return None
    option = min(named)[1]
    if option == "json_schema" and _says(fault, _COMPLEX) and enums.lists_in(schema):
        return _looser(schema)
    if option == BOTH_LIMITS and _wants_newer_limit(fault):
        return Quirks(frozenset({option, "max_tokens"}))
    if option.startswith("thinking_level") and not _says(fault, rf"\b({'|'.join(LEVELS)})\b"):
        return Quirks(frozenset(f"thinking_level {level}" for level in LEVELS))
    return Quirks(frozenset({option}))


def with_lower_limit(fault: Fault, limit: int, least: int, prompt_tokens: int) -> Quirks | None:
    """Halve a token limit that is more than the server allows, or than its context holds."""
    if fault.kind == "overflow":
        is_to_blame = limit > prompt_tokens and _says(fault, f"{_LIMIT}|in the completion")
    else:
        is_to_blame = fault.kind == "rejected" and _says(fault, _LIMIT) and _says(fault, _TOO_HIGH)
    return Quirks(most_tokens=max(limit // 2, least)) if is_to_blame and limit > least else None


def guessed(fault: Fault, schema: Any) -> Quirks | None:
    """Some Gemini models refuse a schema with long lists of values, and do not say why."""
    is_large = sum(map(len, enums.lists_in(schema))) >= FEWEST_SUSPECT_VALUES
    is_vague = fault.kind == "rejected" and _says(fault, r"invalid.argument")
    return _looser(schema) if is_large and is_vague else None


def described(found: Quirks) -> str:
    if found.refused:
        return f"without {' or '.join(sorted(found.refused))}"
    if found.most_tokens < math.inf:
        return f"for at most {found.most_tokens:,.0f} tokens"
    return "with a looser schema"


def _looser(schema: Any) -> Quirks:
    return Quirks(longest_enum=max(map(len, enums.lists_in(schema))) // 2)


def _wants_newer_limit(fault: Fault) -> bool:
    if _says(fault, r"max_completion_tokens"):
        return bool(_says(fault, r"use\W+max_completion_tokens"))
    return bool(_says(fault, r"max_tokens"))


def _says(fault: Fault, pattern: str) -> re.Match[str] | None:
    return re.search(pattern, fault.text, re.IGNORECASE)
