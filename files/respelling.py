"""Tells a cell that a spreadsheet program merely reformatted from one that a person edited."""

import datetime
import re
from fractions import Fraction
from typing import Any
from unicodedata import normalize

from .cells import NUMBER_FORMS, readings

# A spreadsheet shows about so many digits of a number.
_SHOWN_DIGITS = 10
_DAY_ZERO = datetime.date(1899, 12, 30)
_TIME_OR_DAY = re.compile(r"\d\d?:\d\d.{0,6}|\d\d?\W+[^\W\d]{3}|[^\W\d]{3}\W+\d\d")


def is_respelt(written: str, found: str) -> bool:
    """Whether `found` is the value that was `written`, in whichever spelling."""
    written, found = normalize("NFC", written), normalize("NFC", found)
    if written.split() == found.split() or _is_lossy(written, found):
        return True
    if re.fullmatch("[0-9]{5}", found):  # a date that has lost its format is a count of days
        day = (_DAY_ZERO + datetime.timedelta(int(found))).isoformat()
        if day in readings(written).values():
            return True
    own = readings(written.lstrip("0") if written.isdigit() else written)
    meant = [own["decimal_point"]] if "decimal_point" in own else own.values()
    return any(
        value == other or _is_rounded(value, other, written, found)
        for value in meant
        for other in readings(found).values()
    )


def may_be_converted(written: str, found: str) -> bool:
    """Whether a spreadsheet may have misread the cell, as 1-2 for a date."""
    if own := readings(written):
        return any(value in own.values() for value in readings(found).values())
    return _is_coded(written) and bool(readings(found) or _TIME_OR_DAY.fullmatch(found))


def spellings(cell: str) -> set[Any]:
    """A cell's simplified forms. Two cells that share one of them may be the same."""
    values = (v[:10] if isinstance(v, str) else v for v in readings(cell).values())
    letters = re.sub(r"[\W_]", "", normalize("NFKC", cell).casefold())
    return {letters.lstrip("0"), *((value,) for value in values)}


def is_another(written: str, found: str, column: set[Any]) -> bool:
    """Whether `found` cannot have come from `written`. `column` has its neighbours' spellings."""
    if (own := spellings(found)) & spellings(written) or is_respelt(written, found):
        return False
    numbers = [(a, b) for a in _numbers(written) for b in _numbers(found)]
    if own & column or (numbers and all(abs(a - b) >= 1 for a, b in numbers)):
        return True
    return not (_is_coded(found) or found.startswith("#") or "bool" in readings(written))


def _numbers(cell: str) -> list[int | Fraction]:
    return [value for form, value in readings(cell).items() if form in NUMBER_FORMS]


def _is_coded(cell: str) -> bool:
    """Whether the cell is digits with a few letters at most, like a number, date or time."""
    return any(map(str.isdigit, cell)) and sum(map(str.isalpha, cell)) <= 4


def _is_lossy(written: str, found: str) -> bool:
    """Whether a narrow encoding only put question marks for the characters that it lacks."""
    if "?" not in found or written.isascii():
        return False
    return re.sub(r"[^!->@-~]", "", written) == re.sub(r"[^!->@-~]", "", found)


def _is_rounded(exact: Any, shown: Any, written: str, found: str) -> bool:
    had, has = (sum(map(str.isdigit, cell)) for cell in (written, found))
    if isinstance(exact, str) or isinstance(shown, str) or had <= _SHOWN_DIGITS:
        return False
    if "e" in found.lower():
        return abs(exact - shown) * 100 < abs(exact)
    is_cut = _SHOWN_DIGITS - 1 <= has < had and not isinstance(exact, int)
    return abs(exact - shown) * 10 ** (4 if is_cut else 14) < abs(exact) and (is_cut or had > 15)
