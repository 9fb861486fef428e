"""Parses a cell's text as a number, a date or a boolean, in each way that it could be meant."""

import datetime
import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

from ..state import values

BLANKS = {"", "-", "--", "\u2013", "\u2014", "n/a", "na", "#n/a", "null", "none", "nan"}
NUMBER_FORMS = ("decimal_point", "decimal_comma")
DATE_FORMS = ("dmy", "mdy")

_CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)\b")
_SIGNED = re.compile(
    r"\(\s*(?P<owed>[^()+-]+?)\s*\)|(?P<late>[^+-]+?)\s*-|(?P<sign>[+-]?)\s*(?P<body>.+)"
)
_SIDE = re.compile(r"(?<![a-z])(CR|DR)\.?$|^(CR|DR)\.? (?=.*[.,]\d\d$)", re.IGNORECASE)
_SPACE = r"[ \u00a0\u202f\u2009'\u2019]"
_NUMBERS = {
    form: re.compile(
        rf"(?P<whole>0|[1-9]\d*|[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+|(?:{_SPACE}\d{{3}})+"
        rf"|(?:{group}\d\d)+{group}\d{{3}}))?(?:{mark}(?P<part>\d+))?(?P<power>[eE][+-]\d{{1,3}})?",
        re.ASCII,
    )
    for form, mark, group in (("decimal_point", r"\.", ","), ("decimal_comma", ",", r"\."))
}
# A code such as 007, or a telephone number.
_CODE = re.compile(r"0\d+|\+\d{8,}")
_TIME = r"(?:[ T](?P<time>\d\d?:\d\d.{0,20}))?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})([-/.])(\d\d?)\2(\d\d?){_TIME}", re.ASCII)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}", re.ASCII)
_NANOSECONDS = re.compile(r"\.\d{6}0*[1-9]")
_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


def currency_in(text: str) -> str:
    match = _CURRENCY.search(text)
    return match[0] if match else ""


def side_of(text: str) -> str:
    """Return "CR" for an amount that is marked as a credit, "DR" for a debit, or else ""."""
    match = _SIDE.search(text)
    return (match[1] or match[2]).upper() if match else ""


def is_code(text: str) -> bool:
    return _CODE.fullmatch(text) is not None


@lru_cache(maxsize=4096)
def readings(text: str) -> dict[str, Any]:
    """The value of a stripped cell under each form that fits it. A date is ISO text."""
    if len(text) > 60:
        return {}
    if text.lower() in ("true", "false"):
        return {"bool": text.lower() == "true"}
    return _numbers(text) or _dates(text) if any(map(str.isdigit, text)) else {}


def _numbers(text: str) -> dict[str, int | Fraction]:
    bare = _CURRENCY.sub("", _SIDE.sub("", text, 1), 1)
    signed, side = _SIGNED.fullmatch(bare.replace("\u2212", "-").strip()), side_of(text)
    if signed is None or is_code(text):
        return {}
    body = signed["owed"] or signed["late"] or signed["body"]
    sign = "" if signed["sign"] in ("", "+") and side != "DR" else "-"
    if sign and side == "CR":
        return {}
    found = {}
    for form, pattern in _NUMBERS.items():
        if (match := pattern.fullmatch(body)) and (match["whole"] or match["part"]):
            whole = re.sub(r"\D", "", match["whole"] or "0")
            number = f"{sign}{whole}.{match['part'] or 0}{match['power'] or ''}"
            found[form] = values.normalise(Decimal(number))
    return found


def _dates(text: str) -> dict[str, str]:
    if match := _YEAR_FIRST.fullmatch(text):
        orders = dict.fromkeys(DATE_FORMS, (match[1], match[3], match[4]))
    elif match := _YEAR_LAST.fullmatch(text):
        year = match[4] if len(match[4]) == 4 else f"{19 if match[4] > '68' else 20}{match[4]}"
        orders = {"dmy": (year, match[3], match[1]), "mdy": (year, match[1], match[3])}
        if match[2] == ".":
            # Nobody writes the month first with dots, and 1.2.10 is a version.
            is_version = len(match[4]) == 2 and len(match[1] + match[3]) < 4
            orders = {} if is_version else {"dmy": orders["dmy"]}
    else:
        return _named_month(text)
    time, found = f" {match['time']}" if match["time"] else "", {}
    for form, parts in orders.items():
        with suppress(ValueError):
            found[form] = datetime.date(*map(int, parts)).isoformat() + time
    return found


def _named_month(text: str) -> dict[str, str]:
    words = re.findall(r"[^\s,.-]+", text)
    for pattern in _NAMED_MONTH if len(words) == 3 and sum(map(str.isdigit, words)) == 2 else ():
        with suppress(ValueError):
            day = datetime.datetime.strptime(" ".join(words), pattern).date()
            return dict.fromkeys(DATE_FORMS, day.isoformat())
    return {}


def value_of(cell: str, form: str) -> Any:
    """A cell's value under its column's form. A blank is None, except in a text column."""
    if form == "json":
        return values.from_json(cell) if cell else None
    if form == "text":
        return cell.strip().replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")
    return readings(cell.strip()).get(form)


def typed_value(cell: str, form: str, kind: str | None = None) -> Any:
    """A cell's value as it is exported. `kind` is the type that it had in a workbook."""
    if form == "json":
        return values.from_json(cell) if cell else None
    if kind is not None:
        form = {"n": "decimal_point", "b": "bool", "d": "dmy"}.get(kind, "text")
    if kind == "d" and re.fullmatch(r"\d\d:\d\d:[\d.]+", cell):
        return datetime.time.fromisoformat(cell)
    if form == "text" or (value := readings(cell.strip()).get(form)) is None:
        return cell or None
    return as_date(value) if form in DATE_FORMS else value


def outgrows_number(cell: str) -> bool:
    """Whether a bare number would lose the cell's currency, its side or some of its digits."""
    return bool(currency_in(cell) or side_of(cell.strip())) or sum(map(str.isdigit, cell)) > 15


def number_format(cell: str, form: str) -> str | None:
    """The format under which a workbook shows the cell's number as it was written."""
    text = cell.strip()
    match = _NUMBERS[form].fullmatch(text.strip("()+-\u2212 "))
    if not match or match["power"]:
        return None
    whole = "#,##0" if re.search(r"\D", match["whole"] or "") else "0"
    digits = f"{whole}.{'0' * len(match['part'])}" if match["part"] else whole
    if text[0] == "(":
        return f"{digits};({digits})"
    return f"{digits};{digits}-" if text[-1] == "-" else "+" * (text[0] == "+") + digits


def as_date(text: Any) -> Any:
    """Parse ISO text as a date, with its time if it has one. Anything else stays as it is."""
    try:
        if _NANOSECONDS.search(text):  # a datetime would lose them
            return text
        return (datetime.datetime if len(text) > 10 else datetime.date).fromisoformat(text)
    except (TypeError, ValueError):
        return text
