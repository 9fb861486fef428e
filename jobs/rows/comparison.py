"""When two values of an output count as one vote.

A record is voted on field by field, so each of its fields is a `Part` of its own. Any other value
is one part, whose key leaves out its free text and the order of its sets.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from functools import partial
from statistics import median_low
from typing import Any

from ...engine.domain.base import Part
from ...state import values
from ...state.tally import is_thin
from ...state.text import SENTENCE, words_in
from . import shapes
from .shapes import Schema

# Significant digits. Those beyond the first number are a float's noise, and those beyond the
# second differ where samples work a number out in different ways.
FLOAT_DIGITS, CLOSE_DIGITS = 14, 10
# Judged numbers that scatter within this share of their median are estimates of one value.
SPREAD = Fraction(1, 4)

_ANY_TEXT = "text"
_Path = tuple[str, ...]


def fields_of(name: str, shape: Schema) -> Iterator[tuple[str, _Path, Schema]]:
    """The name, the path and the shape of each part. A record that may be None is one part."""

    def walk(path: _Path, own: Schema) -> Iterator[tuple[str, _Path, Schema]]:
        if not own.get("properties"):
            yield ".".join([name, *path]), path, own
        for key, inner in own.get("properties", {}).items():
            yield from walk((*path, key), shapes.inherited(inner, own))

    return walk((), shape)


def at(value: Any, path: _Path) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_at(value: Any, path: _Path, new: Any) -> Any:
    """A copy of a record in which the field at `path` is `new`."""
    if not path:
        return new
    own = value if isinstance(value, dict) else {}
    return {**own, path[0]: with_at(own.get(path[0]), path[1:], new)}


def comparer(shape: Schema, *, is_judged: bool) -> Callable[[Any, Any], Part]:
    """The function that makes a part of a value, and of that value as the model wrote it."""
    own, _ = shapes.unwrapped(shape)
    kind, choices = own.get("type"), shapes.choices_in(shape)
    is_listed, is_tolerant = "enum" in own, shapes.has(shape, shapes.TOLERANCE)
    is_text = kind == "string" and not is_listed and own.get("format") != "date"
    is_simple = (
        is_listed or kind in ("string", "boolean") or (kind == "integer" and not is_tolerant)
    )
    keys_among = partial(_keys_among, shape, choices, is_judged=is_judged and kind == "number")

    def part(value: Any, written: Any) -> Part:
        exact = values.canonical(value)
        if own.get(shapes.FREE_TEXT):
            return Part("", exact, written, is_free=True)
        if is_simple:
            words = words_in(value) if isinstance(value, str) else 1
            return Part(loosely(value) if is_text else exact, exact, written, is_text, words)
        voted = _voted(value, shape)
        return Part(
            strict_key(voted),
            exact,
            written,
            words=_sentence_words(voted),
            gist="" if is_tolerant else unordered_key(voted, choices),
            voted=voted,
            keys_among=keys_among,
        )

    return part


def matches(one: Any, other: Any, shape: Schema) -> bool:
    """Whether two values are the same but for free text, order in sets and the tolerance."""
    return _is_close(_voted(one, shape), _voted(other, shape), shape)


def loosely(value: Any) -> str:
    """A key that ignores the case and the spacing of a text."""
    return values.canonical(_loose_text(value) if isinstance(value, str) else value)


def strict_key(value: Any) -> str:
    """A key that ignores only the noise of floating point."""
    return values.canonical(_rounded(value, FLOAT_DIGITS))


def unordered_key(value: Any, choices: Collection[str], fields: Collection[_Path] = ()) -> str:
    """A key that ignores order, the wording of sentences, and the texts in these `fields`."""

    def key(value: Any, path: _Path) -> str:
        if isinstance(value, list):
            items = sorted(key(item, path) for item in value)
            # Right samples also differ in how many texts they make of the same content.
            kept = [item for item in items if item != _ANY_TEXT]
            return f"[{','.join(kept + [_ANY_TEXT] * (_ANY_TEXT in items))}]"
        if isinstance(value, dict):
            pairs = sorted(f"{name!r}:{key(item, (*path, name))}" for name, item in value.items())
            return f"{{{','.join(pairs)}}}"
        if _is_wording(value, choices) and (path in fields or words_in(value) >= SENTENCE):
            return _ANY_TEXT
        return loosely(value)

    return key(_rounded(value, CLOSE_DIGITS), ())


def _keys_among(
    shape: Schema, choices: Collection[str], given: Sequence[Any], *, is_judged: bool
) -> tuple[list[str], list[str], list[str]]:
    """A key for each sample's value, in three ways of which each ignores more than the last."""
    if shapes.has(shape, shapes.TOLERANCE):
        keys = _clusters(given, partial(_is_close, shape=shape))
        return keys, keys, keys
    unordered = [unordered_key(value, choices) for value in given]
    if is_judged and _are_estimates(given):
        loosest = [""] * len(given)
    else:
        fields = _scattered_fields(given, choices)
        loosest = [unordered_key(value, choices, fields) for value in given]
    return [strict_key(value) for value in given], unordered, loosest


def _clusters(given: Sequence[Any], is_close: Callable[[Any, Any], bool]) -> list[str]:
    """Group values around the one that is close to the most, so that no chain links far ones."""
    keys, left = [""] * len(given), list(range(len(given)))
    while left:
        near = {n: [m for m in left if is_close(given[n], given[m])] for n in left}
        centre = max(left, key=lambda n: (len(near[n]), -_distance(given, n, near[n])))
        for member in near[centre]:
            keys[member] = strict_key(given[centre])
        left = [n for n in left if n not in near[centre]]
    return keys


def _distance(given: Sequence[Any], centre: int, members: Sequence[int]) -> Fraction | int:
    is_number = all(_is_number(given[n]) for n in members)
    return sum(abs(given[n] - given[centre]) for n in members) if is_number else 0


def _is_close(one: Any, other: Any, shape: Schema) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        inner = shapes.within(shape, 0)
        return len(one) == len(other) and all(map(partial(_is_close, shape=inner), one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(
            _is_close(one[key], other[key], shapes.within(shape, key)) for key in one
        )
    tolerance = shapes.unwrapped(shape)[0].get(shapes.TOLERANCE)
    if tolerance and _is_number(one) and _is_number(other):
        return abs(one - other) <= values.normalise(tolerance)
    return strict_key(one) == strict_key(other)


def _are_estimates(given: Sequence[Any]) -> bool:
    """Two rival numbers are a dispute. Several that lie close together are not."""
    if not all(map(_is_number, given)) or len({*given}) < 3:
        return False
    return max(given) - min(given) <= SPREAD * abs(median_low(given))


def _scattered_fields(given: Sequence[Any], choices: Collection[str]) -> set[_Path]:
    """The fields whose texts few samples agree on."""
    texts: dict[_Path, list[list[str]]] = {}
    for place, value in enumerate(given):
        for path, leaf, _ in shapes.leaves(value, {}):
            if _is_wording(leaf, choices):
                field = tuple(step for step in path if isinstance(step, str))
                texts.setdefault(field, [[] for _ in given])[place].append(_loose_text(leaf))
    counts = {field: Counter(tuple(sorted(own)) for own in each) for field, each in texts.items()}
    return {field for field, own in counts.items() if is_thin(own.values())}


def _voted(value: Any, shape: Schema) -> Any:
    """The value without its free text, and with the items of each set in one order."""
    own, _ = shapes.unwrapped(shape)
    if own.get(shapes.FREE_TEXT):
        return None
    if isinstance(value, dict):
        return {key: _voted(item, shapes.within(own, key)) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    items = [_voted(item, shapes.within(own, place)) for place, item in enumerate(value)]
    if not own.get("uniqueItems"):
        return items
    loose = {loosely(i): _loose_text(i) if isinstance(i, str) else i for i in items}
    return [loose[key] for key in sorted(loose)]


def _is_number(value: Any) -> bool:
    return type(value) in (int, Fraction)


def _is_wording(value: Any, choices: Collection[str]) -> bool:
    return isinstance(value, str) and value not in choices and any(map(str.isalpha, value))


def _loose_text(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def _sentence_words(value: Any) -> int:
    """The words of all the sentences in a value."""
    if isinstance(value, list | dict):
        return sum(map(_sentence_words, value.values() if isinstance(value, dict) else value))
    return words if isinstance(value, str) and (words := words_in(value)) >= SENTENCE else 0


def _rounded(value: Any, digits: int) -> Any:
    if isinstance(value, list):
        return [_rounded(item, digits) for item in value]
    if isinstance(value, dict):
        return {key: _rounded(item, digits) for key, item in value.items()}
    if not isinstance(value, Fraction):
        return value
    # However large an amount is, its cents count.
    context = Context(prec=max(digits, Decimal(int(value)).adjusted() + 4))
    return Fraction(context.divide(Decimal(value.numerator), Decimal(value.denominator)))
