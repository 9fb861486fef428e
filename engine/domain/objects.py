"""Stores beliefs that are pydantic models or dataclasses, or that hold some.

Pydantic writes and reads them by their annotations. The text names the class, which is looked for
among the domain's own types, so nothing is imported on the word of a checkpoint.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import lru_cache
from types import UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin
from weakref import WeakKeyDictionary

from pydantic import BaseModel, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter

from ...state.errors import InputError
from ...state.values import is_object_type

if TYPE_CHECKING:
    from .base import Domain

# No plain belief begins like this, since `values.dump` writes no space.
OPENING = '{"$class": '

# By a domain's class, the classes of the beliefs that it has stored in this process.
_seen: WeakKeyDictionary[type, dict[str, type]] = WeakKeyDictionary()


def dump(domain: "Domain[Any]", belief: Any) -> str:
    """A belief as text. Raises `ValueError` if it would not come back as it is."""
    kind, name = type(belief), type(belief).__qualname__
    if is_object_type(kind):
        _seen.setdefault(type(domain), {})[name] = kind
    elif (kind := _declared(domain)) is not None:
        name = ""
    else:
        raise ValueError("it holds objects, so name its type, as in Domain[list[Card]]")
    try:
        adapter = _adapter(kind)
        data = adapter.dump_python(
            belief, mode="json", by_alias=False, round_trip=True, warnings="error"
        )
        text = json.dumps({"$class": name, "value": data})
        is_kept = _is_same(belief, _read(kind, data))
    except (PydanticUserError, PydanticUndefinedAnnotation, ValueError) as error:
        raise ValueError(" ".join(str(error).split())[:300].rstrip(".")) from None
    if not is_kept:
        raise ValueError(
            "it would come back changed. Give each field its exact type, and keep no data in "
            "fields that are private, excluded or not arguments of the class"
        )
    return text


def load(domain: "Domain[Any]", text: str) -> Any:
    """The belief that `dump` stored. Raises `InputError` if its class has gone or changed."""
    stored, where = json.loads(text), f"A stored belief of {type(domain).__name__}"
    name, seen = stored["$class"], _seen.setdefault(type(domain), {})
    kind = seen.get(name) if name else _declared(domain)
    if kind is None and (kind := _find(domain, name)):
        seen[name] = kind
    if kind is None:
        raise InputError(
            f"{where} is a {name or 'container of objects'}, which the domain does not name. "
            "Name each class of belief, as in Domain[Playing | Won]."
        )
    try:
        return _read(kind, stored.get("value"))
    except ValueError as error:
        raise InputError(f"{where} does not fit its class: {error}") from None


@lru_cache(maxsize=64)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _read(kind: Any, data: Any) -> Any:
    return _adapter(kind).validate_json(json.dumps(data), by_alias=False, by_name=True)


def _declared(domain: "Domain[Any]") -> Any:
    """The X of `Domain[X]`, if objects occur in it."""
    bases = (base for kind in type(domain).__mro__ for base in vars(kind).get("__orig_bases__", ()))
    ours = (base for base in bases if hasattr(get_origin(base), "predict"))
    return next((kind for base in ours for kind in get_args(base) if _has_objects(kind)), None)


def _has_objects(kind: Any) -> bool:
    members = [*get_args(kind), *getattr(kind, "__annotations__", {}).values()]
    return is_object_type(get_origin(kind) or kind) or any(map(_has_objects, members))


def _find(domain: "Domain[Any]", name: str) -> type | None:
    """The class of that name. `start` is asked last, since it may set up a world."""

    def roots() -> Iterator[Any]:
        declared = _declared(domain)
        yield from get_args(declared) if get_origin(declared) in (Union, UnionType) else [declared]
        yield type(domain.start())

    kinds = (kind for root in roots() for kind in _family(get_origin(root) or root))
    return next((kind for kind in kinds if kind.__qualname__ == name), None)


def _family(kind: Any) -> Iterator[type]:
    if is_object_type(kind):
        yield kind
        for subclass in kind.__subclasses__():
            yield from _family(subclass)


def _is_same(one: Any, other: Any) -> bool:
    """Whether two beliefs hold the same data. As in any belief, a tuple may become a list."""
    if is_object_type(type(one)):
        return type(one) is type(other) and _is_same(_contents(one), _contents(other))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_is_same, one, other))
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    return bool(one == other or (one != one and other != other))  # NaN is unequal to itself


def _contents(belief: Any) -> list[Any]:
    if isinstance(belief, BaseModel):
        return [dict(belief), belief.__pydantic_private__]
    return [getattr(belief, field.name, None) for field in fields(belief)]
