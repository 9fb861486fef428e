"""Judges whether a line of a table holds the totals of the rows above it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

from .cells import BLANKS, NUMBER_FORMS, currency_in, readings
from .lines import filled, is_filled, is_value

_TOTAL = (
    r"(?:grand ?|sub-? ?)?(?:tota+le?s?|totaux|totalt)|(?:zwischen|gesamt|end)?summ[ae]|sum|suma"
    r"|somme|somma|(?:ins)?gesamt|gesamtbetrag|razem|celkem|итого|всего|合計|合计"
)
_BALANCE = r"balance|saldo|solde|overall|altogether|amount due|carried forward"
_QUALIFIER = (
    r"net|gross|closing|ending|final|amount|due|costs?|price|value|sales|revenue|income|expenses?"
    r"|paid|payable|all|page|daily|weekly|monthly|annual|general|général|ht|ttc|q\d|\d{4}"
)
# A year, a date or a count may follow, as in "Total 2024" and "Total (2 items)".
_BARE = re.compile(rf"\W*(?:{_TOTAL})\b\W*(?:\d{{4}}\W*|\d+[ ./-]\w.*)?", re.IGNORECASE)
_MENTION = re.compile(rf"\b(?:{_TOTAL}|{_BALANCE})\b", re.IGNORECASE)
_QUALIFIERS = re.compile(rf"\b(?:{_QUALIFIER})\b|\(.*\)", re.IGNORECASE)
# As in "Total for May" and "Office total". Names, such as "Colgate Total", are capitalised.
_PHRASE = re.compile(rf"(?i:{_TOTAL}) (?:for|of|in|per|incl|excl)\b.*|\S+ (?:sub)?totals?\W*")
_UNMISTAKABLE = re.compile(r"\W*(?:grand|sub|zwischen|gesamt)", re.IGNORECASE)
_FILLER = re.compile(r"x+|all", re.IGNORECASE)
_MOST_GROUPS = 10_000

Number = int | Fraction
# "totals" are beyond doubt. "likely" ones are, unless more rows follow them. A "doubtful" line is
# for the user to decide, and a "coincidence" is so only at the table's end. An "unlike" line has
# the label but not the sums.
Verdict = Literal["totals", "likely", "doubtful", "coincidence", "unlike", "row"]


def is_labelled(cells: list[str]) -> bool:
    """Whether the line's only words are such as "Total"."""
    words = _words(cells)
    return len(words) == 1 and bool(_BARE.fullmatch(words[0]))


def _words(cells: Sequence[str]) -> list[str]:
    return [text for text in filled(list(cells)) if _is_word(text)]


def _is_word(text: str) -> bool:
    if text.lower() in BLANKS or is_value(text) or currency_in(text) == text:
        return False
    return any(map(str.isalpha, text)) and not _FILLER.fullmatch(text)


def _numbers(cell: str) -> dict[str, Number]:
    found = readings(cell.strip()) if is_filled(cell) else {}
    return {form: found[form] for form in NUMBER_FORMS if form in found}


@dataclass(slots=True)
class _RunningSum:
    """The sum of one column so far, under one form of number."""

    total: Number = 0
    terms: int = 0  # those that are not zero
    last: Number = 0


@dataclass
class _Fit:
    """How a line's numbers relate to the rows above it."""

    sums: list[tuple[Number, int]] = field(default_factory=list)  # each with its count of terms
    strays: int = 0  # numbers that are no sum, mean or running balance

    @property
    def terms(self) -> int:
        return max((terms for _, terms in self.sums), default=0)

    @property
    def is_beyond_chance(self) -> bool:
        """Whether a sum has too many digits to match by accident."""
        digits = (str(int(abs(n) * 10**6)).strip("0") for n, terms in self.sums if terms > 1)
        return any(len(own) > 3 for own in digits)


class Totals:
    """The sums of all rows so far, and of those since the last line of totals."""

    def __init__(self, header: Sequence[str]) -> None:
        self._all: dict[tuple[int, str], _RunningSum] = {}
        self._before: dict[tuple[int, str], _RunningSum] = {}
        self._count, self._count_before, self._unworded = 0, 0, 0
        # A label may name a heading or a group, as in "Total hours" and "East Total".
        self._names = {heading.strip().casefold() for heading in header}

    def add(self, cells: Sequence[str]) -> None:
        self._count += 1
        has_words = False
        for place, cell in enumerate(cells):
            found = _numbers(cell)
            for form, number in found.items():
                own = self._all.setdefault((place, form), _RunningSum())
                own.total, own.last = own.total + number, number
                own.terms += number != 0
            if not found and any(map(str.isalpha, cell)):
                has_words = True
                if len(cell) < 80 and len(self._names) < _MOST_GROUPS:
                    self._names.add(cell.strip().casefold())
        self._unworded += not has_words

    def close(self) -> None:
        """Note that a group of rows has ended with its totals."""
        self._before = {key: replace(own) for key, own in self._all.items()}
        self._count_before = self._count

    def verdict(self, cells: list[str]) -> Verdict:
        if len(cells) < 2 or not self._count:
            return "row"
        label = next((c.strip() for c in cells if len(c) < 80 and _MENTION.search(c)), None)
        if label is None:
            return self._unlabelled(cells)
        is_label, fit = self._is_label(label), self._fit(cells)
        has_more = len(_words(cells)) > 1 or any("dmy" in readings(c.strip()) for c in cells)
        if not fit.sums:
            return "unlike" if is_label and not has_more and fit.strays else "row"
        if is_label and (fit.is_beyond_chance or _UNMISTAKABLE.match(label)):
            return "totals"
        if not is_label and (has_more or fit.strays):
            return "doubtful" if fit.is_beyond_chance else "row"
        is_clear = is_label and not (has_more or fit.strays)
        return "likely" if is_clear and (fit.terms > 1 or self._count_before) else "doubtful"

    def _unlabelled(self, cells: list[str]) -> Verdict:
        """Judge a line that has no label. A merged cell's text counts as text."""
        if any(_is_word(cell.strip()) for cell in cells) or self._unworded:
            return "row"
        if (fit := self._fit(cells)).strays or fit.terms < 2:
            return "row"
        return "doubtful" if fit.is_beyond_chance else "coincidence"

    def _is_label(self, text: str) -> bool:
        """Whether the text only says what is totalled, unlike the name "Total Gym"."""
        if _BARE.fullmatch(text) or _PHRASE.fullmatch(text):
            return True
        rest = _MENTION.sub("", text).strip(" :-")
        return rest.casefold() in self._names or not any(
            map(str.isalnum, _QUALIFIERS.sub("", rest))
        )

    def _fit(self, cells: list[str]) -> _Fit:
        """Compare a line with all rows and with the latest group, and take the better fit."""
        fits = [self._fit_since(cells, {}, self._count)]
        if 0 < self._count_before < self._count:
            fits.append(self._fit_since(cells, self._before, self._count - self._count_before))
        return max(fits, key=lambda fit: (len(fit.sums), -fit.strays))

    def _fit_since(
        self, cells: list[str], before: dict[tuple[int, str], _RunningSum], rows: int
    ) -> _Fit:
        fit = _Fit()
        for place, cell in enumerate(cells):
            is_stray = bool(numbers := _numbers(cell))
            for form, number in numbers.items():
                own, old = self._all.get((place, form)), before.get((place, form), _RunningSum())
                if own is None:
                    continue
                total, terms = own.total - old.total, own.terms - old.terms
                # Cells are rounded one by one, and their total only once.
                places = re.search(r"[.,](\d\d|\d{4,})\D*$", cell)
                half = Fraction(1, 2 * 10 ** len(places[1])) if places else 0
                if abs(total - number) <= half * terms:
                    fit.sums.append((number, terms))
                    # 3 after 1 and 2 may number a row, though it is their sum too.
                    is_stray = place == 0 and number == own.last + 1
                    break
                is_mean = abs(Fraction(total, rows) - number) <= half
                is_stray &= not (is_mean or (number == own.last and places))
            fit.strays += is_stray
        return fit
