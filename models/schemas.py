"""Measures of a reply's JSON schema, and lighter forms of it for servers that limit its size."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

# OpenAI's limits. The second is on the characters of one list of more than 250 values.
MOST_VALUES = 1000
_LONG_LIST, _MOST_CHARACTERS = 250, 15_000

_BOUNDS = ("minItems", "maxItems")
# Keywords that hold data, and those that hold schemas under names of the user's choice.
_DATA = ("enum", "const", "default", "examples")
_NAMED = ("properties", "$defs", "definitions")


def parts_of(schema: Any) -> Iterator[Mapping[str, Any]]:
    """The schema, and each one that is nested in it."""
    if isinstance(schema, list):
        for part in schema:
            yield from parts_of(part)
    elif isinstance(schema, Mapping):
        yield schema
        for key, part in schema.items():
            if key not in _DATA:
                yield from parts_of([*part.values()] if key in _NAMED else part)


def lists_in(schema: Any) -> list[list[Any]]:
    """The schema's lists of allowed values, at any depth."""
    return [part["enum"] for part in parts_of(schema) if part.get("enum")]


def values_in(schema: Any) -> int:
    return sum(map(len, lists_in(schema)))


def items_in(schema: Any) -> int:
    """The sum of the schema's bounds on the lengths of arrays."""
    return sum(max(part.get(bound, 0) for bound in _BOUNDS) for part in parts_of(schema))


def as_text(schema: Mapping[str, Any]) -> str:
    return json.dumps(dict(schema), separators=(",", ":"), ensure_ascii=False)


def is_closed(schema: Any) -> bool:
    """Whether each object has only the keys that it lists."""
    return all(part.get("additionalProperties") is False for part in _objects(schema))


def requires_every_key(schema: Any) -> bool:
    return all({*o.get("properties", ())} == {*o.get("required", ())} for o in _objects(schema))


def longest_for_openai(schema: Any) -> int:
    """The length above which lists of values must go, for the rest to keep OpenAI's limits."""
    total = 0
    for values in sorted(lists_in(schema), key=len):
        total += len(values)
        is_wordy = len(values) > _LONG_LIST and sum(len(str(v)) for v in values) > _MOST_CHARACTERS
        if total > MOST_VALUES or is_wordy:
            return len(values) - 1
    return MOST_VALUES


def without_longer(schema: Any, longest: float) -> Any:
    return _without(schema, lambda key, value: key == "enum" and len(value) > longest)


def without_bounds(schema: Any) -> Any:
    return _without(schema, lambda key, _: key in _BOUNDS)


def _objects(schema: Any) -> Iterator[Mapping[str, Any]]:
    for part in parts_of(schema):
        kinds = part.get("type")
        if "object" in (kinds if isinstance(kinds, list) else [kinds]):
            yield part


def _without(schema: Any, goes: Callable[[str, Any], bool]) -> Any:
    if isinstance(schema, list):
        return [_without(part, goes) for part in schema]
    if not isinstance(schema, Mapping):
        return schema
    kept = {key: part for key, part in schema.items() if not goes(key, part)}
    for key, part in kept.items():
        if key in _NAMED:
            kept[key] = {name: _without(own, goes) for name, own in part.items()}
        elif key not in _DATA:
            kept[key] = _without(part, goes)
    return kept
