"""Finds the numbers in a text, so that one which an action invents or leaves out is noticed."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

from .number_spellings import SCALES, Number, NumberReader

_NUMERAL = re.compile(r"(?<![\w.])(?:\d+(?:[.,]\d+)*|\.\d+)")
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
# Text in ASCII without any of these has no number that `_NUMERAL` alone would misread.
_UNUSUAL = re.compile(
    rf"\d[.,' ]\d{{3}}|[a-z]\.?\d|\.\.\d|\d[kmbe]|\d\s?(?:{'|'.join(SCALES)})", re.IGNORECASE
)
_LONGEST = 1000
_PERCENT = re.compile(r"%|per ?cent", re.IGNORECASE)

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "third fourth fifth sixth seventh eighth ninth tenth"
_COUNTS = {
    **{word: number for number, word in enumerate(_UNITS.split())},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), 2)},
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_FACTORS = {
    **{word: number for number, word in enumerate(_ORDINALS.split(), 3)},
    **dict.fromkeys(("triple", "treble", "thrice", "cube"), 3),
    **dict.fromkeys(("quadruple", "quarter"), 4),
    "quintuple": 5,
    "digit": 10,
    "percent": 100,
    "hundredth": 100,
}
# Signs, parity, doubling, halving and counting need these without anyone writing them down.
_FREE = {Fraction(0), Fraction(1), Fraction(2), Fraction(1, 2)}

_TWO = r"doubl\w+|twice|half|halv\w+"
_WORD = "|".join(sorted({*_COUNTS, *_SCALES, *_FACTORS} - {"digit", "percent"}, key=len)[::-1])
_IN_WORDS = re.compile(rf"\b(?:({_TWO})|(?:{_WORD})(?:[ -](?:{_WORD}))*s?)\b", re.IGNORECASE)
_BELOW_100 = (
    rf"(?:(?:{'|'.join(_TENS.split())})(?:[\s-](?:{'|'.join(_UNITS.split()[1:10])}))?"
    rf"|{'|'.join(_UNITS.split())})\b"
)
_SCALE = rf"[\s-](?:{'|'.join(_SCALES)})\b"
_CARDINAL = re.compile(
    rf"\b(?:{_BELOW_100}|a(?={_SCALE}))(?:{_SCALE}(?:(?:\sand)?[\s-]{_BELOW_100})?){{0,9}}",
    re.IGNORECASE,
)
# "1.", "2)", "(3)", "[4]", "#5:", "Step 6", "7th," and "8.1 -", where an item of a list may begin.
_MARKER = re.compile(
    r"(?:^|(?<=[.;:,!?]\s))[ \t*•-]*(?:(?:and|then) )?#?\d{1,3}(?:\.\d{1,2})*"
    r"(?:(?:st|nd|rd|th)\b|(?<=\d\.\d)(?= (?-i:[A-Z][a-z]))|\s?[.):\]/\u2013\u2014-](?=\s*[^\W\d]))"
    r"|(?<!\S)(?:[(\[]?\d{1,3}[)\]](?=\s*[^\W\d])|#\d+)|\b(?:step|part|item|stage) ?#?\d+",
    re.IGNORECASE | re.MULTILINE,
)
_GLUED = re.compile(r"(?<=\b[A-Z]{3})(?=\d)")
_THE = r"(?:the|this|that|its|my|our|your|their)"
_YEAR = re.compile(
    rf"\b(?:{_THE}|in|for|since|year) (?:19|20)\d\d\b(?![.,]\d| (?-i:[A-Z]{{3}}\b))", re.I
)
_BRANCH = re.compile(r"\b(?:if|unless|when|whenever|otherwise|else|or|whichever)\b", re.IGNORECASE)
_LINK = r"(?:and|as|at|by|for|from|in|into|is|of|on|or|then|to|with)\b"


def numerals(text: str) -> dict[str, set[Fraction]]:
    """Each number that the text writes in digits, with the ways in which it can be read."""
    found: dict[str, set[Fraction]] = {}
    matches = [match for match in _NUMERAL.finditer(text) if len(match[0]) <= _LONGEST]
    for numeral in (match[0] for match in matches):
        if _GROUPED.fullmatch(numeral):
            spellings = [numeral.replace(",", "")]
        elif numeral.count(".") + numeral.count(",") <= 1:
            spellings = [numeral.replace(",", ".")]
        else:
            spellings = []
        if "," in numeral or not spellings:
            spellings += re.split(r"[.,]", numeral)
        found[numeral] = {Fraction(spelling) for spelling in spellings}
    # A numeral also stands for a number of which it is a part, as 234,50 does in 1 234,50.
    starts = [match.start() for match in matches]
    for start, end, number in _in_any_spelling(text):
        for match in matches[bisect_left(starts, start) : bisect_left(starts, end)]:
            found[match[0]].add(number)
    return found


@lru_cache(maxsize=4)
def _in_any_spelling(text: str) -> list[Number]:
    """The size of each number in digits, under any country's conventions."""
    if text.isascii() and not _UNUSUAL.search(text):
        return []
    return [
        Number(start, end, abs(number))
        for start, end, number in NumberReader(text)
        if not _PERCENT.search(text, start, end)  # `_restated` gives the shares
    ]


def written(text: str) -> set[Fraction]:
    """Every number that the text states, in digits or in words."""
    numbers = {reading for readings in numerals(text).values() for reading in readings}
    total = group = 0
    for word in [*re.findall(r"[a-z]+|[^a-z\s-]", text.lower()), "."]:
        word = word.removesuffix("fold")
        if word in _COUNTS:
            numbers.add(Fraction(_COUNTS[word]))
            group += _COUNTS[word]
        elif (scale := _SCALES.get(word.removesuffix("s"))) is not None:
            numbers.add(Fraction(scale))
            group = max(group, 1) * scale
            if scale >= 1000:
                total, group = total + group, 0
        elif word != "and":
            total = group = 0
            factor = _FACTORS.get(word) or _FACTORS.get(word[:-1])
            numbers |= {Fraction(factor)} if factor else set()
        numbers |= {Fraction(total + group)} if total + group else set()
    return numbers


def in_words(text: str) -> Iterator[Number]:
    """Each whole number that the text spells out in English, such as "two hundred and five"."""
    for match in _CARDINAL.finditer(text):
        for number in sorted(written(match[0]))[-1:]:
            yield Number(*match.span(), number)


def given(text: str) -> set[Fraction]:
    """The stated numbers, those that only restate them, and those that need no stating."""
    whole = {Fraction(100)} if _PERCENT.search(text) else set()
    stated = written(text) | {number.value for number in _in_any_spelling(text)}
    return _restated(stated, text) | whole | _FREE


def _restated(numbers: set[Fraction], text: str) -> set[Fraction]:
    """Add the other ways to write each number: 15 as its inverse, 15% as 0.15, 1.15 or 0.85."""
    shares = {number / 100 for number in numbers} if _PERCENT.search(text) else set()
    inverses = {1 / number for number in numbers if number}
    return numbers | inverses | shares | {1 + s for s in shares} | {1 - s for s in shares}


@lru_cache(maxsize=256)
def quantities(text: str) -> dict[str, set[Fraction]]:
    """Each number that the text states, with the forms that code may give it.

    The markers of a list and years only name things, so they are none.
    """
    text = _GLUED.sub(" ", text)
    text = _YEAR.sub(" ", _MARKER.sub(" ", text))
    found = numerals(text)
    for match in _IN_WORDS.finditer(text):
        found[f'"{match[0]}"'] = {Fraction(2)} if match[1] else set(sorted(written(match[0]))[-1:])
    return {name: _restated(readings, text) for name, readings in found.items()}


def is_converted(numeral: str, text: str) -> bool:
    """Whether a number is money, or an amount to be put into another unit."""
    sign, number = r"(?:[$€£¥]|\b[A-Z]{3})", rf"(?<![\d.]){re.escape(numeral)}"
    turned = rf"\b(?:convert|turn|change|express) {number}(?: \w+){{0,2}} (?:in|into|to)\b"
    return bool(re.search(rf"{sign} ?{number}|{number} ?{sign}(?![A-Za-z])|(?i:{turned})", text))


def is_name(numeral: str, text: str) -> bool:
    """Whether a number only names a thing, as in "room 5", unlike "half of 5" or "Square 5"."""
    before = rf"\S (?!{_LINK})[^\W\d]+ {re.escape(numeral)}\b"
    return bool(re.search(before, text, re.IGNORECASE)) and not has_unit(numeral, text)


def has_unit(numeral: str, text: str) -> bool:
    """Whether a number has a unit, as in "$5" or "5 miles", unlike "room 5" or "the 5 shops"."""
    counted = rf"(\b{_THE} )?(?<![\w.]){re.escape(numeral)} (?!{_LINK})[^\W\d]"
    found = re.search(counted, text, re.IGNORECASE)
    return bool(found and not found[1]) or is_converted(numeral, text)


def has_branches(text: str) -> bool:
    """Whether some of the text's numbers may rightly go unused."""
    return bool(_BRANCH.search(text))


def left_out(task: str, plan: str) -> list[str]:
    """The task's quantities in digits that a plan has in no form."""
    kept, stated = written(plan), quantities(task)
    kept |= {form for forms in quantities(plan).values() for form in forms}
    return [name for name in numerals(task) if name in stated and not stated[name] & kept]
