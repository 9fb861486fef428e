"""Exact values, and their forms as text.

A value is None, a bool, an int, a Fraction that is not whole, a str, a list of values, or a dict
of values under str or int keys. Long integers never pass through `str` or `int`, which refuse
more than 4,300 digits unless a limit of the whole process is changed.
"""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from datetime import date, time
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from .errors import TachavaError

MAX_DEPTH = 100
MAX_ITEMS = 1_000_000
MAX_CHARACTERS = 50_000_000
MAX_DIGITS = 100_000
SIGNIFICANT_DIGITS = 30

_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
# As the limit of `show`, this cuts nothing.
WHOLE = 10**9
_WORD = 2**63
_TAG = "$"


class TooLarge(TachavaError, ValueError):
    """Data is beyond a limit on size or nesting."""


class HoldsObjects(TachavaError, ValueError):
    """Data holds a pydantic model or a dataclass, whose class a value would lose."""


def is_object_type(kind: Any) -> bool:
    """Whether a class is a pydantic model or a dataclass."""
    return isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, BaseModel))


def normalise(obj: object, *, objects: bool = True) -> Any:
    """A copy of Python data as a value. Raises ValueError for what cannot be one.

    A pydantic model or a dataclass becomes a record of its fields, unless `objects` is false.
    """
    items = characters = 0

    def convert(obj: object, depth: int) -> Any:
        nonlocal items, characters
        items += 1
        if items > MAX_ITEMS:
            raise TooLarge(f"the data has more than {MAX_ITEMS:,} items")
        if characters > MAX_CHARACTERS:
            raise TooLarge(f"the data has more than {MAX_CHARACTERS:,} characters")
        if obj is None or isinstance(obj, bool):
            return obj
        if isinstance(obj, str):
            characters += len(obj)
            return _text(obj)
        if isinstance(obj, int | Fraction | float | Decimal | Integral):
            number = _number(obj)
            characters += (number.numerator.bit_length() + number.denominator.bit_length()) // 3
            return number
        if isinstance(obj, date | time):
            return obj.isoformat()
        if depth >= MAX_DEPTH:
            raise TooLarge(f"the data is nested more than {MAX_DEPTH} deep")
        if isinstance(obj, list | tuple):
            return [convert(item, depth + 1) for item in obj]
        if isinstance(obj, Mapping):
            return {_key(convert(k, depth + 1)): convert(v, depth + 1) for k, v in obj.items()}
        is_object = is_object_type(type(obj))
        if is_object and objects:
            data = to_jsonable_python(
                obj, fallback=str, bytes_mode="base64", inf_nan_mode="strings"
            )
            return convert(data, depth)
        raise (HoldsObjects if is_object else ValueError)(
            f"a {type(obj).__name__} is not a value; use numbers, text, booleans, lists and records"
        )

    value = convert(obj, 0)
    if characters > MAX_CHARACTERS:
        raise TooLarge(f"the data has more than {MAX_CHARACTERS:,} characters")
    return value


def _text(text: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ValueError("a text holds half of a Unicode surrogate pair") from None
    return str.__str__(text)  # A subclass, such as an enum, becomes plain text.


def _number(obj: int | Fraction | float | Decimal | Integral) -> int | Fraction:
    if isinstance(obj, float):
        obj = Decimal(float.__repr__(obj))
    if isinstance(obj, Decimal):
        if not obj.is_finite():
            raise ValueError(f"{obj} is not a finite number")
        if obj and max(abs(obj.adjusted()), len(obj.as_tuple().digits)) > MAX_DIGITS:
            raise TooLarge(f"a number has more than {MAX_DIGITS:,} digits")
        obj = Fraction(obj) if obj else 0
    number = obj if isinstance(obj, Fraction) and obj.denominator != 1 else int(obj)
    if max(number.numerator.bit_length(), number.denominator.bit_length()) > _MAX_BITS:
        raise TooLarge(f"a number has more than {MAX_DIGITS:,} digits")
    return number


def _key(key: Any) -> str | int:
    if type(key) is str or (type(key) is int and abs(key) < _WORD):
        return key
    raise ValueError(
        f"{show(key, 40)} cannot be a record's key; use text, or a whole number of up to 18 digits"
    )


def dump(value: Any) -> str:
    """ASCII JSON from which `load` gives back the same value."""
    return _ENCODER.encode(_tagged(value, ordered=False))


def load(text: str) -> Any:
    """The value that `dump` wrote."""
    return _DECODER.decode(text)


def canonical(value: Any) -> str:
    """Text that is the same for equal values, whatever the order of their keys."""
    return _ENCODER.encode(_tagged(value, ordered=True))


def _tagged(value: Any, ordered: bool) -> Any:
    """What JSON lacks goes under the tag: a number as hexadecimal text, a dict as its pairs."""
    if isinstance(value, list | tuple):
        return [_tagged(item, ordered) for item in value]
    if isinstance(value, dict):
        keys = sorted(value, key=repr) if ordered else value
        if all(type(key) is str and key != _TAG for key in keys):
            return {key: _tagged(value[key], ordered) for key in keys}
        return {_TAG: [[key, _tagged(value[key], ordered)] for key in keys]}
    if value is None or isinstance(value, str | bool):
        return value
    if value.denominator == 1 and abs(value) < _WORD:
        return value.numerator
    return {_TAG: f"{value.numerator:x}/{value.denominator:x}"}


def _untagged(record: dict[str, Any]) -> Any:
    if _TAG not in record:
        return record
    if isinstance(content := record[_TAG], list):
        return dict(content)
    numerator, denominator = (int(part, 16) for part in content.split("/"))
    return numerator if denominator == 1 else Fraction(numerator, denominator)


_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_DECODER = json.JSONDecoder(object_hook=_untagged)


def _terminates(number: int | Fraction) -> bool:
    odd = number.denominator // (number.denominator & -number.denominator)
    return odd == 5 ** round(math.log(odd, 5))


def _decimal(number: int | Fraction) -> Decimal:
    numerator, denominator = Decimal(number.numerator), Decimal(number.denominator)
    if _terminates(number):
        digits = numerator.adjusted() + 1 + number.denominator.bit_length()
    else:
        # Rounding must not reach the whole part of a large number.
        digits = max(SIGNIFICANT_DIGITS, Decimal(int(number)).adjusted() + 11)
    return Context(prec=digits, rounding=ROUND_HALF_UP).divide(numerator, denominator)


def to_json(obj: Any, indent: int | None = None) -> str:
    """Ordinary JSON with numbers in full. Takes floats and Decimals as well as values."""

    def write(obj: Any, depth: int) -> str:
        if obj is None or isinstance(obj, str | bool):
            return json.dumps(obj, ensure_ascii=False)
        if isinstance(obj, Mapping):
            pairs = [f"{write(str(key), 0)}: {write(v, depth + 1)}" for key, v in obj.items()]
            return enclose("{", pairs, "}", depth)
        if isinstance(obj, list | tuple):
            return enclose("[", [write(item, depth + 1) for item in obj], "]", depth)
        if type(obj) is int and abs(obj) < _WORD:
            return str(obj)
        return f"{_decimal(_number(obj)):f}"

    def enclose(opening: str, parts: list[str], closing: str, depth: int) -> str:
        if indent is None or not parts:
            return opening + ", ".join(parts) + closing
        outer = "\n" + " " * (indent * depth)
        inner = outer + " " * indent
        return opening + inner + f",{inner}".join(parts) + outer + closing

    return write(obj, 0)


def from_json(text: str) -> Any:
    """Ordinary JSON as a value, with its numbers exact. Raises ValueError."""
    return normalise(json.loads(text, parse_float=Decimal, parse_int=Decimal))


def plain(value: Any) -> Any:
    """A value in types that LangGraph can store: a float where that is exact, else a Decimal."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, int):
        return value if abs(value) < _WORD else Decimal(value)
    if isinstance(value, Fraction):
        decimal = _decimal(value)
        return float(decimal) if Decimal(repr(float(decimal))) == decimal else decimal
    return value


def with_floats(value: Any) -> Any:
    """A copy for a user's function or for JSON, with floats in place of fractions."""
    if isinstance(value, list):
        return [with_floats(item) for item in value]
    if isinstance(value, Mapping):
        return {key: with_floats(item) for key, item in value.items()}
    return float(value) if isinstance(value, Fraction) else value


def show(value: Any, limit: int = 200) -> str:
    """A value as a Python literal, for a prompt.

    Past `limit` characters it is cut, and a short note of its size follows.
    """
    text = ""
    for piece in _pieces(value, limit):
        text += piece
        if len(text) > limit:
            break
    else:
        return text
    if isinstance(value, list | dict):
        # Cutting between items keeps 12345 from reading as 123.
        excerpt, comma, _ = text[:limit].rpartition(", ")
        closing, noun = ("]", "item") if isinstance(value, list) else ("}", "key")
        size = f"{len(value):,} {noun}{'' if len(value) == 1 else 's'}"
        return f"{excerpt + comma or text[:limit]}...{closing} ({size})"
    if isinstance(value, str):
        return f"{text[:limit]}...{text[0]} ({len(value):,} characters)"
    if isinstance(value, Fraction):
        return f"about {Context(prec=15).plus(_decimal(value)):g}"
    if type(value) is int:
        return f"{text[:limit]}... ({len(text.lstrip('-')):,} digits)"
    return text


def _pieces(value: Any, limit: int) -> Iterator[str]:
    """The literal, lazily, so that an excerpt of a large value costs little."""
    if isinstance(value, list | dict):
        is_record = isinstance(value, dict)
        yield "{" if is_record else "["
        for index, item in enumerate(value):
            if index:
                yield ", "
            yield from _pieces(item, limit)
            if is_record:
                yield ": "
                yield from _pieces(value[item], limit)
        yield "}" if is_record else "]"
    elif isinstance(value, str):
        yield repr(value[:limit])
    elif isinstance(value, bool) or not isinstance(value, int | Fraction):
        yield repr(value)
    elif _terminates(value):
        yield f"{_decimal(value):f}"
    else:
        yield f"{Decimal(value.numerator)}/{Decimal(value.denominator)}"
