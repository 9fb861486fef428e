"""Finds the identifiers in a call that nobody supplied, which a model may have made up."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_LONGEST = 300
_ID_NAME = re.compile(r"(?:^|_)(?:ids?|uuids?|guid|sku|arn)$|[a-z]I[dD]s?$")
_NAMING = re.compile(
    r"(?:^|_)(?:keys?|paths?|files?|filename|url|uri|email|account|user(?:name)?|host|table)$",
    re.IGNORECASE,
)
# One word with both letters and digits, or an address.
_CODED = re.compile(r"(?=.*[A-Za-z])(?=.*\d)[\w.:/#-]{3,}|[^\s@]+@[^\s@]+\.\w+|\w+://\S+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|[\d.]+[A-Za-z]{1,3}|utf-?\d+", re.IGNORECASE)


def identifiers(value: Any, name: str = "") -> Iterator[str]:
    """The arguments that name a thing, going by their parameter's name or their own shape."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from identifiers(item, str(key))
    elif isinstance(value, list):
        for item in value:
            yield from identifiers(item, name)
    elif type(value) is int and abs(value) < 10**30 and _ID_NAME.search(name):
        yield str(value)
    elif isinstance(value, str) and 0 < len(value) <= _LONGEST and "\n" not in value:
        coded = _CODED.fullmatch(value) and not _DATE.fullmatch(value)
        if coded or _ID_NAME.search(name) or _NAMING.search(name):
            yield value


def challenge(arguments: Mapping[str, Any], sources: Iterable[str]) -> str | None:
    made_up = unsupplied(identifiers(arguments), sources)
    shown = " and ".join(repr(name[:80]) for name in made_up[:3])
    return f"neither the task nor any result gave {shown}" if made_up else None


def unsupplied(names: Iterable[str], sources: Iterable[str]) -> list[str]:
    """Those that no source holds. A path may be put together from parts that the sources hold."""
    wanted = {name: {*filter(_is_word, re.split(r"[/\\]", name))} for name in names}
    wanted = {name: parts for name, parts in wanted.items() if parts}
    remaining = iter(sources)
    while wanted and (source := next(remaining, None)) is not None:
        left = {name: {p for p in parts if not _holds(source, p)} for name, parts in wanted.items()}
        wanted = {name: parts for name, parts in left.items() if parts}
    return list(wanted)


def texts_of(value: Any) -> Iterator[str]:
    """A value's keys, texts and whole numbers, without the escapes of any printed form."""
    if isinstance(value, Mapping):
        yield from map(str, value)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from texts_of(item)
    elif isinstance(value, str) or (type(value) is int and abs(value) < 10**30):
        yield str(value)


def _is_word(part: str) -> bool:
    return any(character.isalnum() for character in part)


def _holds(source: str, part: str) -> bool:
    """As a whole word, so that A-12 does not pass for A-123."""
    whole = rf"(?<![^\W_]){re.escape(part)}(?![^\W_])"
    return re.search(whole, source, re.IGNORECASE) is not None
