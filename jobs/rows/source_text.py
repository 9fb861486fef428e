"""Finds the place where an extracted value stands in its document. No model is asked."""

import datetime
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice

from ...storage.records import Source
from ..steps import numerals
from ..steps.number_spellings import SCALES, UNSPACED, NumberReader, with_plain_digits
from .source_dates import Dates
from .source_phrases import Phrases, folded

_Span = tuple[int, int]

# Of a value that stands in more places than this, the later ones are not compared.
_MOST_PLACES = 5000
_LABEL_REACH = 120  # characters before a value
_WORD = re.compile(rf"[{UNSPACED}]|[0-9]+|(?:[^\W\d_{UNSPACED}]|[\u0300-\u036f])+")
_NUMERAL = re.compile(r"-?[0-9][0-9.,' \u00a0]{0,40}")
_AMOUNT = re.compile(r".*[.,][0-9][0-9]")
_FILLERS = frozenset(
    re.findall(r"\w+", "a an and as at by for from in is it its of on or that the this to was with")
)
# A document prints these with a minus, and people give them without.
_DEDUCTION = re.compile(
    r"discount|rebate|refund|deduct|withh[eo]ld|withdraw|debit|coupon|voucher|\bloss|"
    r"rabat|korting|remise|descuento|desconto|sconto"
)


class SourceText:
    """A document's text, in which values can be looked up.

    Args:
        text: The whole text.
        pages: The offset at which each page begins. Defaults to `()`, for a text without pages.
    """

    def __init__(self, text: str, pages: Sequence[int] = ()) -> None:
        self._text = text
        self._pages = pages
        self._found: dict[tuple[object, str], _Span | None] = {}  # samples mostly repeat a value

    def find(self, value: str | int | Fraction | datetime.date, near: str = "") -> Source | None:
        """The span of the text that reads as the value, or None if there is none.

        Args:
            value: What to look for, in any of its usual spellings.
            near: The words that name the value, the most telling first. Of several places, the one
                that follows these words most closely is given. Defaults to `""`, for the first.
        """
        if (value, near) not in self._found:
            self._found[value, near] = self._best(self._places(value, folded(near)), near)
        if not (best := self._found[value, near]):
            return None
        start, end = best
        page = max(bisect_right(self._pages, start), 1) if self._pages else None
        return {"page": page, "start": start, "end": end, "text": self._text[start:end]}

    def _places(self, value: str | int | Fraction | datetime.date, near: str) -> Iterable[_Span]:
        if isinstance(value, datetime.date):
            return self._dates.places(value)
        if not isinstance(value, str):
            number = Fraction(value)
            in_digits = map(self._in_digits, _meant(number, near))
            return _first_with_any(*in_digits, self._spelt_out(number))
        value = value.strip()
        respelt = self._respelt(value, near)
        if _AMOUNT.fullmatch(with_plain_digits(value)) and _readings(value):
            return respelt  # as a phrase, 234,50 would be found in 1 234,50 and in -234,50
        return _first_with_any(self._phrases.places(value), respelt)

    def _respelt(self, value: str, near: str) -> Iterator[_Span]:
        """The places of a text that is an ISO date, or a number with the same digits."""
        if re.fullmatch(r"[0-9]{4}-[0-9][0-9]-[0-9][0-9]", value):
            with suppress(ValueError):
                yield from self._dates.places(datetime.date.fromisoformat(value))
        for number in (own for reading in _readings(value) for own in _meant(reading, near)):
            for start, end in self._in_digits(number):
                if _digits(self._text[start:end]) == _digits(value):
                    yield start, end

    def _in_digits(self, number: Fraction) -> Iterator[_Span]:
        return (
            span for span in self._numbers.places(number) if not self._dates.covers(span[1] - 1)
        )

    def _spelt_out(self, number: Fraction) -> Iterator[_Span]:
        if number.denominator == 1 and number >= 0:
            yield from self._in_words.get(number, ())

    def _best(self, places: Iterable[_Span], near: str) -> _Span | None:
        words = [word for word in _WORD.findall(folded(near)) if word not in _FILLERS]
        weights = {word: 1 + 5 / rank**2 for rank, word in reversed(list(enumerate(words, 1)))}
        compared = islice(places, _MOST_PLACES if weights else 1)
        return max(compared, key=lambda span: self._closeness(span[0], weights), default=None)

    def _closeness(self, start: int, weights: dict[str, float]) -> float:
        """How closely the place follows the words. A number between them counts as several."""
        before = folded(self._text[max(start - _LABEL_REACH, 0) : start])
        scores: dict[str, float] = {}
        distance = 1
        for word in reversed(_WORD.findall(before)):
            if word in weights:
                scores.setdefault(word, weights[word] / distance)
            else:
                distance += 4 if word.isdigit() else 1
        return sum(scores.values())

    @cached_property
    def _phrases(self) -> Phrases:
        return Phrases(self._text)

    @cached_property
    def _numbers(self) -> NumberReader:
        return NumberReader(self._text)

    @cached_property
    def _dates(self) -> Dates:
        return Dates(self._numbers.text)

    @cached_property
    def _in_words(self) -> dict[Fraction, list[_Span]]:
        places: defaultdict[Fraction, list[_Span]] = defaultdict(list)
        for start, end, number in numerals.in_words(self._text):
            after_digits = re.search(r"[0-9]\s?\Z", self._text[max(start - 2, 0) : start])
            if len(places[number]) < _MOST_PLACES and not after_digits:
                places[number].append((start, end))
        return places


def _meant(number: Fraction, near: str) -> list[Fraction]:
    """What the text may say, where the output's name lets its value leave out a sign or a scale."""
    meant = [number, -number] if number > 0 and _DEDUCTION.search(near) else [number]
    # "Revenue in millions" is 2.5 where the text has "2.5 million".
    scales = (SCALES.get(word.removesuffix("s")) for word in _WORD.findall(near))
    return meant + [number * scale for scale in scales if scale]


def _readings(value: str) -> list[Fraction]:
    """What a text amounts to, if it is nothing but a number."""
    if not _NUMERAL.fullmatch(with_plain_digits(value)):
        return []
    return sorted(own.value for own in NumberReader(value) if own.end - own.start == len(value))


def _digits(text: str) -> str:
    return re.sub("[^0-9]", "", with_plain_digits(text))


def _first_with_any(*searches: Iterator[_Span]) -> Iterator[_Span]:
    """The places of the first search that finds some. The later searches are not run."""
    for search in searches:
        if first := next(search, None):
            return chain([first], search)
    return iter(())
