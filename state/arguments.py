"""Check the arguments of a public function, against its annotations or against a range.

Without this, an argument of the wrong type fails far from the call, as an AttributeError.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from .errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

_NAMES: dict[Any, str] = {
    NoneType: "None",
    str: "text",
    int: "a whole number",
    bool: "True or False",
    PathLike: "a path",
    Callable: "a function",
    Mapping: "a mapping with text for keys",
}


def type_checked(*names: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a function raise InputError when one of these arguments does not fit its annotation."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        declared = signature(function)
        hints = {name: declared.parameters[name].annotation for name in names}

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            for name, value in declared.bind_partial(*args, **kwargs).arguments.items():
                require_type(name, value, hints.get(name, Any))
            return function(*args, **kwargs)

        return call

    return decorate


def require_type(name: str, value: Any, hint: Any) -> None:
    if not _fits(value, hint):
        raise InputError(f"`{name}` must be {_described(hint)}, and is {value!r:.80}.")


def _fits(value: Any, hint: Any) -> bool:
    """A lone item passes for a list of one, and so does any other iterable for a list."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if kind is Sequence:
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            return _fits(value, parts[0])
        # Looking into an iterator would use it up.
        return not isinstance(value, Collection) or all(_fits(item, parts[0]) for item in value)
    if kind is Mapping:
        return isinstance(value, Mapping) and all(isinstance(key, str) for key in value)
    return kind is Any or isinstance(value, Integral if kind is int else kind)


def _described(hint: Any) -> str:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return " or ".join(map(_described, parts))
    if kind is Sequence:
        return f"a list in which each item is {_described(parts[0])}"
    return _NAMES.get(kind) or f"an instance of {kind.__name__}"


def whole_number(name: str, given: Any, least: int, most: int) -> int:
    """The argument, if it is a whole number within the bounds."""
    if type(given) is not int or not least <= given <= most:
        raise InputError(
            f"{name} must be a whole number from {least} to {most:,}, not {str(given)[:40]}."
        )
    return given


def probability(what: str, given: Any) -> float:
    """A number from 0 to 1, or a percentage such as "5%"."""
    number = given
    if isinstance(given, str) and given.endswith("%"):
        try:
            number = float(given[:-1]) / 100
        except ValueError:
            number = None
    if isinstance(number, bool) or not isinstance(number, Real) or not 0 <= float(number) <= 1:
        raise InputError(f"{what} must be a probability, as 0.05 or 5%, not {str(given)[:40]}.")
    return float(number)
