"""Finds the dates that a text states, in digits or with the names of months."""

import datetime
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache

from ..steps.number_spellings import LETTER

# An abbreviation that two of these share belongs to the earlier one.
_MONTHS = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "januari februari marts april maj juni juli augusti september oktober november desember",
    "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada "
    "grudnia",
    "ledna února března dubna května června července srpna září října listopadu prosince",
    "ianuarie februarie martie aprilie mai iunie iulie august septembrie octombrie noiembrie "
    "decembrie",
    "január február március április május június július augusztus szeptember október november "
    "december",
    "tammikuuta helmikuuta maaliskuuta huhtikuuta toukokuuta kesäkuuta heinäkuuta elokuuta "
    "syyskuuta lokakuuta marraskuuta joulukuuta",
    "ocak şubat mart nisan mayis haziran temmuz ağustos eylül ekim kasim aralik",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
    "січня лютого березня квітня травня червня липня серпня вересня жовтня листопада грудня",
    "ιανουαρίου φεβρουαρίου μαρτίου απριλίου μαΐου ιουνίου ιουλίου αυγούστου σεπτεμβρίου "
    "οκτωβρίου νοεμβρίου δεκεμβρίου",
)
_ENGLISH = {name[:3] for name in _MONTHS[0].split()}
_OTHER_NAMES = {"janner": 1, "maerz": 3, "mrz": 3, "mrt": 3, "setiembre": 9}

_START = r"(?=[0-9])(?<![0-9])(?<![0-9]\.)"
_END = r"(?![.,:]?[0-9])"
_DAY = r"(?P<day>[0-9][0-9]?)(?![0-9])(?:st|nd|rd|th|er|e|\.?[º°]|ste|de)?"
_MONTH = rf"(?P<month>(?:{LETTER}|[\u0300-\u036f]){{3,14}}+)"
_YEAR = rf"(?P<year>[12][0-9]{{3}}(?![0-9])|'?[0-9][0-9]{_END})"
_GAP = r"[\s.,/-]{0,4}+"
_DAY_FIRST = re.compile(
    rf"{_START}(?={_DAY}{_GAP}(?:(?:day\s)?of\s|de\s)?{_MONTH}{_GAP}(?:del?\s)?{_YEAR})", re.I
)
_MONTH_FIRST = re.compile(
    rf"(?<!{LETTER})(?={_MONTH}{_GAP}(?:the\s)?{_DAY}(?![.,][0-9][0-9]\b){_GAP}{_YEAR})", re.I
)
_YEAR_FIRST = re.compile(
    rf"{_START}(?=(?P<year>[12][0-9]{{3}}){_GAP}{_MONTH}{_GAP}{_DAY}{_END}(?!{_GAP}[0-9]{{4}}))",
    re.I,
)
# The first date of a period may share the year, and the month, of the last.
_UNTIL = r"\s?(?:-|\u2014|to|through|until|and|bis|au|al|a|tot|t/m)\s?"
_FROM_DAY = re.compile(
    rf"{_START}{_DAY}[\s.]{{0,2}}(?:(?:of\s|de\s)?{_MONTH}\.?)??{_UNTIL}\Z", re.I
)
_FROM_MONTH = re.compile(rf"(?<!{LETTER}){_MONTH}{_GAP}{_DAY}{_UNTIL}\Z", re.I)
_DAYS_OF_MONTH = re.compile(
    rf"(?<!{LETTER}){_MONTH}{_GAP}{_DAY}{_UNTIL}(?P<last>[0-9][0-9]?)(?:st|nd|rd|th)?,?\s"
    r"(?P<year>[12][0-9]{3})(?![0-9])",
    re.I,
)
_EAST_ASIAN = re.compile(
    rf"{_START}([0-9]{{4}}|[0-9][0-9])\s?[年년]\s?([0-9][0-9]?)\s?[月월]\s?([0-9][0-9]?)\s?[日일号]"
)
_NUMERIC = re.compile(
    r"(?=[0-9])(?<![0-9])(?:(?<![0-9][./])|(?=[0-9]{4}-))"
    r"([0-9]{1,4}+)[^\S\n]?([-/.])[^\S\n]?([0-9][0-9]?)[^\S\n]?\2[^\S\n]?([0-9]{1,4}+)"
    r"(?![0-9]|\2(?:19|20)[0-9][0-9]\b(?![-/.][0-9])|[./][0-9]{1,2}\b(?![-:]))"
)
_UNPUNCTUATED = re.compile(
    r"(?=[0-9])(?<![\w.,/-])(?:[0-9]{8}|[0-9][0-9] [0-9][0-9] [0-9]{4}|[0-9]{4}(?: [0-9][0-9]){2})"
    r"(?=T[0-9]|[0-2][0-9][0-5][0-9][0-5][0-9]\b|(?![.,/-]?[0-9]|\w))"
)
_VERSION = re.compile(r"\b(?:v|version ?)\Z", re.I)
_STATED_ORDER = re.compile(r"\b(?:(dd[-/.]mm)|mm[-/.]dd)[-/.]yy", re.I)

# A year as it is written (2024 or 24), a month and a day.
_Parts = tuple[int, int, int]


class Dates:
    """The dates of a text whose digits are plain (see `with_plain_digits`)."""

    def __init__(self, text: str) -> None:
        self._text = text
        # Starts and ends in turn, since a text may have millions.
        self._places: defaultdict[_Parts, array[int]] = defaultdict(lambda: array("q"))
        self._covered = bytearray(len(text))
        self._read_numeric()
        self._read_named()

    def places(self, date: datetime.date) -> list[tuple[int, int]]:
        """The start and end of each spelling of the date, in the text's order."""
        years = [date.year] if date.year >= 100 else []
        years += [date.year % 100] if 1900 <= date.year < 2100 else []
        found = [self._places.get((year, date.month, date.day), ()) for year in years]
        return sorted(span for own in found for span in zip(own[::2], own[1::2], strict=True))

    def covers(self, position: int) -> bool:
        """Whether the character is part of something that can only be a date."""
        return bool(self._covered[position])

    def _add(self, parts: _Parts, start: int, end: int, is_certain: bool = True) -> None:
        if _exists(parts):
            self._places[parts].extend((start, end))
            if is_certain:
                self._covered[start:end] = b"\1" * (end - start)

    def _read_numeric(self) -> None:
        orders, has_long_years = self._orders()
        for match in self._numeric():
            first, mark, second, third = match.groups()
            a, b, c = int(first), int(second), int(third)
            if len(first) == 4:
                if len(third) <= 2:
                    self._add((a, b, c), *match.span())
                continue
            # Hardly anyone writes the month first with dots.
            usual = {"dmy"} if mark == "." else orders[""] or {"dmy", "mdy"}
            own = orders[mark] or usual
            readings = {(c, b, a) if order == "dmy" else (c, a, b) for order in own}
            if len(first) == len(third) == 2 and not has_long_years:
                readings.add((a, b, c))
            is_certain = len(third) == 4 or " " not in match[0]
            for parts in readings:
                self._add(parts, *match.span(), is_certain)
        for match in _UNPUNCTUATED.finditer(self._text):
            digits = match[0].replace(" ", "")
            a, b, year = int(digits[:2]), int(digits[2:4]), int(digits[4:])
            readings = {(int(digits[:4]), int(digits[4:6]), int(digits[6:]))}
            readings |= {(year, b, a)} if orders[""] != {"mdy"} else set()
            readings |= {(year, a, b)} if orders[""] != {"dmy"} else set()
            for parts in readings:
                if 1900 <= parts[0] < 2100:
                    self._add(parts, *match.span(), is_certain=False)

    def _numeric(self) -> Iterator[re.Match[str]]:
        for match in _NUMERIC.finditer(self._text):
            first, third = match[1], match[4]
            is_version = _VERSION.search(self._text[max(match.start() - 9, 0) : match.start()])
            has_year = len(first) == 4 or (len(first) <= 2 and len(third) in (2, 4))
            if has_year and not is_version and not self._is_in_code(match):
                yield match

    def _is_in_code(self, match: re.Match[str]) -> bool:
        """Whether more groups of digits are joined on, as in 06-12-11-10-09, unlike in a range."""
        before = self._text[max(match.start() - 12, 0) : match.start()]
        after = self._text[match.end() : match.end() + 12]
        date = "[0-9]+-[0-9]+-[0-9]+"
        return (
            bool(
                (re.search(r"[0-9]-\Z", before) and not re.search(rf"{date}-\Z", before))
                or (re.match("-[0-9]", after) and not re.match(rf"-(?:{date}|[0-9]+:)", after))
            )
            and match[2] == "-"
        )

    def _orders(self) -> tuple[defaultdict[str, set[str]], bool]:
        """The orders of day and month that the text proves, by separator and under "" for all.

        With them comes whether some date ends in a year of four digits.
        """
        orders: defaultdict[str, set[str]] = defaultdict(set)
        has_long_years = False
        for match in self._numeric():
            a, mark, b, year = int(match[1]), match[2], int(match[3]), int(match[4])
            if len(match[1]) <= 2:
                has_long_years |= len(match[4]) == 4
                day_first, month_first = _exists((year, b, a)), _exists((year, a, b))
                if day_first != month_first:
                    for key in (mark, ""):
                        orders[key].add("dmy" if day_first else "mdy")
        for stated in _STATED_ORDER.finditer(self._text):
            orders[""].add("dmy" if stated[1] else "mdy")
        return orders, has_long_years

    def _read_named(self) -> None:
        for match in _EAST_ASIAN.finditer(self._text):
            self._add((int(match[1]), int(match[2]), int(match[3])), *match.span())
        for match in _DAYS_OF_MONTH.finditer(self._text):
            if month := _month(match["month"]):
                for day in (match["day"], match["last"]):
                    self._add((int(match["year"]), month, int(day)), *match.span())
        for pattern in (_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST):
            for match in pattern.finditer(self._text):
                if month := _month(match["month"]):
                    start, end = match.start(), max(match.end("year"), match.end("day"))
                    year = match["year"].lstrip("'")
                    if self.covers(start):
                        continue  # "Jan 24 10" in "5 Jan 24 10 items"
                    # "2 set 15" may be a line of a bill, and "May 12 1500" one of a statement.
                    is_english = match["month"][:3].lower() in _ENGLISH
                    is_certain = 1900 <= int(year) < 2100 or (len(year) == 2 and is_english)
                    parts = (int(year), month, int(match["day"]))
                    self._add(parts, start, end, is_certain)
                    self._read_period(
                        _FROM_DAY if pattern is _DAY_FIRST else _FROM_MONTH, parts, start, end
                    )

    def _read_period(self, pattern: re.Pattern[str], last: _Parts, start: int, end: int) -> None:
        """Add the 3rd of "3 to 5 May 2024", where `start` and `end` are those of the last day."""
        first = pattern.search(self._text, max(start - 30, 0), start)
        month = first and (_month(first["month"]) if first["month"] else last[1])
        if first and month and not self.covers(first.start()):
            day = int(first["day"])
            year = last[0] - (month > last[1])
            if (year, month, day) < last:
                self._add((year, month, day), first.start(), end, is_certain=False)


@lru_cache(maxsize=4096)
def _exists(parts: _Parts) -> bool:
    year, month, day = parts
    try:
        datetime.date(year if year >= 100 else 2000 + year, month, day)
    except ValueError:
        return False
    return True


@lru_cache(maxsize=4096)
def _month(word: str) -> int | None:
    return _month_names().get(_unaccented(word))


@cache
def _month_names() -> dict[str, int]:
    """The number of each month, by its names and by their first three to five letters."""
    names = [
        (_unaccented(name), number)
        for language in _MONTHS
        for number, name in enumerate(language.split(), 1)
    ]
    short = {name[:length]: number for name, number in names[::-1] for length in (3, 4, 5)}
    return {**short, **dict(names), **_OTHER_NAMES}


def _unaccented(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word.casefold())
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return bare.replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
