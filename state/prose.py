"""Writes a result as text for a person, who should not have to read JSON."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from .values import to_json


def in_words(value: Any) -> str:
    """A text as it is, and a record or a list as indented lines."""
    return "\n".join(_lines(value, ""))


def decoded(value: Any) -> Any:
    """The record or the list that a text spells in JSON, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value, parse_float=str, parse_constant=str)
    return value


def _lines(value: Any, indent: str) -> Iterator[str]:
    if (line := _one_line(value)) is not None:
        yield indent + line
        return
    is_record = isinstance(value, Mapping)
    for name, item in value.items() if is_record else enumerate(value, 1):
        lead = f"{indent}- {str(name).replace('_', ' ')}:" if is_record else f"{indent}{name}."
        if (line := _one_line(item := decoded(item))) is None:
            yield from (lead, *_lines(item, indent + "   "))
        else:
            yield f"{lead} {line}"


def _one_line(value: Any) -> str | None:
    """None for a record, and for a list that holds more than plain values."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or value in ([], {}):
        return "none"
    if isinstance(value, list):
        is_flat = not any(isinstance(item, list | Mapping) or "," in str(item) for item in value)
        return ", ".join(_one_line(item) or "" for item in value) if is_flat else None
    return None if isinstance(value, Mapping) else to_json(value)
