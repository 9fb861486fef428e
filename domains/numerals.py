"""The numbers that a text gives, so that those it does not give can be called assumptions."""

import re
from fractions import Fraction

_NUMERAL = re.compile(r"(?<![\w.])(?:\d+(?:[.,]\d+)*|\.\d+)")
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_LONGEST = 1000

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


def numerals(text: str) -> dict[str, set[Fraction]]:
    """Each number that the text writes in digits, with the ways in which it can be read."""
    found: dict[str, set[Fraction]] = {}
    for numeral in _NUMERAL.findall(text):
        if len(numeral) > _LONGEST:
            continue
        if _GROUPED.fullmatch(numeral):
            spellings = [numeral.replace(",", "")]
        elif numeral.count(".") + numeral.count(",") <= 1:
            spellings = [numeral.replace(",", ".")]
        else:
            spellings = []
        if "," in numeral or not spellings:
            spellings += re.split(r"[.,]", numeral)
        found[numeral] = {Fraction(spelling) for spelling in spellings}
    return found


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


def given(text: str) -> set[Fraction]:
    """The stated numbers, and those that only restate them: 15% as 0.15, 1.15 or 0.85."""
    numbers = written(text)
    derived = {1 / number for number in numbers if number}
    if re.search(r"%|per ?cent", text, re.IGNORECASE):
        shares = {number / 100 for number in numbers}
        derived |= shares | {1 + share for share in shares} | {1 - share for share in shares}
        derived.add(Fraction(100))
    return numbers | derived | _FREE
