"""Tells a line of totals from a row."""

import re
from collections.abc import Sequence
from fractions import Fraction

from .cells import BLANKS, NUMBER_FORMS, readings
from .lines import filled, is_filled, is_value

_WORDS = (
    r"(?:grand |sub-? ?)?(?:tota+le?s?|totaux|totalt)|(?:zwischen|gesamt|end)?summ[ae]|sum|suma"
    r"|somme|somma|(?:ins)?gesamt|gesamtbetrag|razem|celkem|итого|всего|合計|合计"
)
_LABEL = re.compile(rf"(?:{_WORDS})\b\W*(?:\d.*)?", re.IGNORECASE)
_MENTION = re.compile(
    rf"\b(?:{_WORDS}|balance|saldo|solde|overall|altogether|amount due|carried forward)\b",
    re.IGNORECASE,
)
_FILLER = re.compile(r"x+|all", re.IGNORECASE)

Sums = dict[str, int | Fraction]  # under each form of number


def is_labelled(cells: list[str]) -> bool:
    """Whether its only words are such as "Total"."""
    words = _words(cells)
    return len(words) == 1 and bool(_LABEL.fullmatch(words[0]))


def _words(cells: list[str]) -> list[str]:
    texts = (cell for cell in filled(cells) if cell.lower() not in BLANKS and not is_value(cell))
    return [t for t in texts if any(map(str.isalnum, t)) and not _FILLER.fullmatch(t)]


def _numbers(cell: str) -> Sums:
    found = readings(cell.strip()) if is_filled(cell) else {}
    return {form: found[form] for form in NUMBER_FORMS if form in found}


class Totals:
    """The sums of all rows so far, and of those since the last line of totals."""

    def __init__(self, width: int) -> None:
        self._all: list[Sums] = [{} for _ in range(width)]
        self._before: list[Sums] = [{} for _ in range(width)]
        self._count, self._count_before, self._unworded = 0, 0, 0

    def add(self, cells: Sequence[str]) -> None:
        self._count += 1
        has_words = False
        for sums, cell in zip(self._all, cells, strict=True):
            found = _numbers(cell)
            has_words = has_words or (not found and is_filled(cell) and not is_value(cell))
            for form, number in found.items():
                sums[form] = sums.get(form, 0) + number
        self._unworded += not has_words

    def close(self) -> None:
        self._before, self._count_before = [dict(sums) for sums in self._all], self._count

    def may_be_totals(self, cells: list[str]) -> bool:
        """By its words alone."""
        if len(cells) < 2 or not self._count:
            return False
        if not any(len(cell) < 80 and _MENTION.search(cell) for cell in cells):
            return not (self._unworded or _words(cells))
        words = _words(cells)
        return len(words) == 1 or any(map(_LABEL.fullmatch, words[:1]))

    def adds_up(self, cells: list[str]) -> bool:
        """Under a plain label one sum is proof. Otherwise every number must be one of several."""
        is_plain = any(map(_LABEL.fullmatch, _words(cells)))
        numbers = {place: found for place, cell in enumerate(cells) if (found := _numbers(cell))}
        nothing: list[Sums] = [{}] * len(cells)
        for before, count in ((nothing, 0), (self._before, self._count_before)):
            fits = [
                any(
                    form in self._all[place]
                    and self._all[place][form] - before[place].get(form, 0) == number
                    for form, number in found.items()
                )
                for place, found in numbers.items()
            ]
            is_some = any(n for found in numbers.values() for n in found.values())
            if any(fits) and (is_plain or (all(fits) and is_some and self._count - count > 1)):
                return True
        return False
