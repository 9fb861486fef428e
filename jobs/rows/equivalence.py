"""Keys under which lists, records and numbers count as alike, from the strictest to the loosest."""

from collections.abc import Callable, Collection
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from ...state import values
from ...state.text import SENTENCE, words_in

# Significant digits. Those beyond the first number are a float's noise, and those beyond the
# second differ where samples work a number out in different ways.
FLOAT_DIGITS, CLOSE_DIGITS = 14, 10

_FREE_TEXT = "text"


def strict_key(value: Any) -> str:
    return values.canonical(_rounded(value, FLOAT_DIGITS))


def looser_keys(value: Any, choices: Collection[str]) -> tuple[str, str]:
    """The first ignores order and how sentences are worded, and the second every free text."""
    close = _rounded(value, CLOSE_DIGITS)

    def is_free(text: str) -> bool:
        return text not in choices and any(map(str.isalpha, text))

    def is_sentence(text: str) -> bool:
        return is_free(text) and words_in(text) >= SENTENCE

    return _unordered(close, is_sentence), _unordered(close, is_free)


def loose_text(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def sentence_words(value: Any) -> int:
    """The words of all the sentences in a value."""
    if isinstance(value, list | dict):
        return sum(map(sentence_words, value.values() if isinstance(value, dict) else value))
    return words if isinstance(value, str) and (words := words_in(value)) >= SENTENCE else 0


def choices_in(schema: Any) -> set[str]:
    """Every text that a schema lists as an allowed value."""
    if isinstance(schema, list):
        return {choice for part in schema for choice in choices_in(part)}
    if not isinstance(schema, dict):
        return set()
    listed = schema["enum"] if isinstance(schema.get("enum"), list) else ()
    return {choice for choice in listed if isinstance(choice, str)} | choices_in([*schema.values()])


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


def _unordered(value: Any, is_ignored: Callable[[str], bool]) -> str:
    if isinstance(value, list):
        items = sorted(_unordered(item, is_ignored) for item in value)
        # Right samples also differ in how many texts they make of the same content.
        kept = [item for item in items if item != _FREE_TEXT] + [_FREE_TEXT] * (_FREE_TEXT in items)
        return f"[{','.join(kept)}]"
    if isinstance(value, dict):
        pairs = sorted(f"{key!r}:{_unordered(item, is_ignored)}" for key, item in value.items())
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, str):
        return _FREE_TEXT if is_ignored(value) else values.canonical(loose_text(value))
    return values.canonical(value)
