"""Merges the values that the overlapping parts of a document gave for one output."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...state import values
from . import comparison, shapes
from .shapes import Schema


@dataclass(frozen=True)
class Merged:
    """A merged value. If the parts are in conflict, `rivals` has the values that it could be."""

    value: Any
    rivals: list[Any] = field(default_factory=list)


def merged(given: Sequence[Any], shape: Schema) -> Merged:
    """Lists are joined, and records merged field by field. None is a part that says nothing."""
    own, is_optional = shapes.unwrapped(shape)
    stated = [value for value in given if value is not None]
    if own.get("type") == "array" and "prefixItems" not in own and (stated or not is_optional):
        return Merged(shapes.tidied(_joined(given, shapes.within(own, 0)), own))
    if stated and all(isinstance(value, dict) for value in stated):
        return _record(given, own, is_optional=is_optional)
    distinct: list[Any] = []
    for value in stated:
        if not any(_is_same(value, other, own) for other in distinct):
            distinct.append(value)
    return Merged(next(iter(distinct), None), distinct if distinct[1:] else [])


def _record(given: Sequence[Any], shape: Schema, *, is_optional: bool) -> Merged:
    keys = dict.fromkeys(key for value in given for key in value or ())
    fields = {
        key: merged([(value or {}).get(key) for value in given], shapes.within(shape, key))
        for key in keys
    }
    value = {key: own.value for key, own in fields.items()}
    if is_optional and all(own is None for own in value.values()):
        return Merged(None)
    rivals = ({**value, key: rival} for key, own in fields.items() for rival in own.rivals)
    return Merged(value, [*{values.canonical(rival): rival for rival in rivals}.values()])


def _joined(given: Sequence[Any], shape: Schema) -> list[Any]:
    """Items at the end of one part and the start of the next are the same ones, seen twice."""
    joined: list[Any] = []
    last: list[Any] = []
    for items in (items or [] for items in given):
        sizes = range(min(len(last), len(items)), 0, -1)
        twice = next((n for n in sizes if _are_same(last[-n:], items[:n], shape)), 0)
        joined += items[twice:]
        last = items
    return joined


def _are_same(some: Sequence[Any], others: Sequence[Any], shape: Schema) -> bool:
    return all(
        comparison.matches(one, other, shape) for one, other in zip(some, others, strict=True)
    )


def _is_same(one: Any, other: Any, shape: Schema) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return comparison.loosely(one) == comparison.loosely(other)
    return comparison.matches(one, other, shape)
