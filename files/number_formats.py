"""Renders a number or a date as a spreadsheet shows it under a format such as `0.0%`."""

import calendar
import datetime
import operator
import re
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

Moment = datetime.date | datetime.time | datetime.timedelta

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^]]*\]|general|am/pm|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)\]")
_TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DIGITS = ("0", "#", "?")
# These stand for the reader's own regional format, which the file does not record.
_REGIONAL = re.compile(r"mm-dd-yy$|m/d/yy( h:mm)?$|\[\$-(F800|F400|x-sys)", re.IGNORECASE)


def formatted(value: float | Moment, code: str) -> str | None:
    """Render a value under a format. None if the plain value serves, as for a fraction."""
    if isinstance(value, int | float):
        try:
            return _number(Decimal(f"{value:.15g}"), _sections(code))
        except ArithmeticError:  # too many digits to round
            return None
    return None if _REGIONAL.match(code) else _moment(value, _sections(code)[0])


def complete(shown: str, value: float | Moment, plain: str) -> str:
    """Add the plain value to the shown text if the format hides a part of it from a model."""
    if isinstance(value, int | float):
        digits = re.sub(r"\D", "", plain).strip("0")
        is_signed = value >= 0 or re.search(r"[-(\u2212]", shown)
        is_whole = shown and is_signed and digits in re.sub(r"\D", "", shown)
    else:
        is_whole = _shows_all(shown, value)
    return shown if is_whole else f"{shown} [exactly {plain}]".strip()


def clock(span: datetime.timedelta) -> str:
    """A duration in hours, as 26:00:00."""
    whole, part = divmod(round(abs(span).total_seconds() * 1000), 1000)
    text = f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}" + f".{part:03}" * (part > 0)
    return "-" * (span < datetime.timedelta()) + text


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    """Split a format into its tokens for positive numbers, negative numbers, zero and text."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token[0] == "[":  # a currency, as [$€-407], or else a colour or a condition
        return token[2:-1].partition("-")[0] if token[1:2] == "$" else ""
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": ""}.get(token[0], token)


def _section(value: Decimal, sections: list[list[str]]) -> tuple[list[str], bool]:
    """The section of a format that applies to a value, and whether a minus goes before it."""
    tests = [next(filter(None, map(_CONDITION.fullmatch, own)), None) for own in sections]
    if any(tests):
        pairs = zip(sections, tests, strict=True)
        found = (own for own, test in pairs if not test or _TESTS[test[1]](value, Decimal(test[2])))
        return next(found, ["General"]), value < 0
    place = 1 if value < 0 else 2 if value == 0 else 0
    if place < len(sections) and "@" not in sections[place]:
        return sections[place], False
    return sections[0], value < 0


def _number(value: Decimal, sections: list[list[str]]) -> str | None:
    tokens, has_minus = _section(value, sections)
    places = [place for place, token in enumerate(tokens) if token in _DIGITS]
    kinds = {token.lower() for token in tokens}
    if kinds & {"@", "e+", "e-"} or ("/" in kinds and kinds & {"?"}):
        return None
    size = abs(value) * 100 ** tokens.count("%")
    texts = [f"{size:f}" if token.lower() == "general" else _literal(token) for token in tokens]
    if places:
        point = tokens.index(".") if "." in tokens else len(tokens)
        whole, part = [n for n in places if n < point], [n for n in places if n > point]
        commas = [n for n, token in enumerate(tokens) if token == "," and n > places[0]]
        size /= 1000 ** sum(n > places[-1] for n in commas)  # a comma at the end means thousands
        rounded = f"{size.quantize(Decimal(1).scaleb(-len(part)), ROUND_HALF_UP):f}"
        before, _, after = rounded.partition(".")
        before = before.lstrip("0").zfill(sum(tokens[n] == "0" for n in whole))
        after = after.rstrip("0").ljust(sum(tokens[n] == "0" for n in part), "0")
        for place in (*places, *commas):
            texts[place] = ""
        for place, digit in (*zip(whole[::-1], before[::-1], strict=False),
                             *zip(part, after, strict=False)):  # fmt: skip
            texts[place] = digit
        if not whole:
            texts[point] = f"{before}."
        elif any(n < whole[-1] for n in commas):
            grouped = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", before)
            texts[whole[0] : whole[-1] + 1] = [grouped]
        else:
            texts[whole[0]] = before[: -len(whole)] + texts[whole[0]]
    return "-" * has_minus + "".join(texts).strip()


def _moment(value: Moment, tokens: list[str]) -> str | None:
    if isinstance(value, datetime.timedelta):
        has_seconds = any(token.lower() in ("s", "ss") for token in tokens)
        return clock(value) if has_seconds else re.sub(r"(:\d\d):00$", r"\1", clock(value))
    lowered = [token.lower() for token in tokens]
    fields = [place for place, token in enumerate(lowered) if re.fullmatch("[ymdhs]+", token)]
    if not fields or "0" in tokens or any(re.match(r"\[[hms]+\]|[bge]$", t) for t in lowered):
        return None
    texts, letters = [*map(_literal, tokens)], f" {''.join(lowered[n][0] for n in fields)} "
    hour = getattr(value, "hour", 0)
    for order, place in enumerate(fields):
        letter, size = lowered[place][0], len(lowered[place])
        # After hours or before seconds, m means minutes.
        if letter == "m" and size < 3 and (letters[order] == "h" or letters[order + 2] == "s"):
            texts[place] = f"{getattr(value, 'minute', 0):0{size}}"
        elif letter == "h":
            texts[place] = f"{(hour % 12 or 12) if 'am/pm' in lowered else hour:0{size}}"
        elif letter == "s":
            texts[place] = f"{getattr(value, 'second', 0):0{size}}"
        elif isinstance(value, datetime.date):
            texts[place] = _day_part(value, letter, size)
        else:
            return None
    if "am/pm" in lowered:
        texts[lowered.index("am/pm")] = "PM" if hour >= 12 else "AM"
    return "".join(texts).strip()


def _day_part(day: datetime.date, letter: str, size: int) -> str:
    if letter == "y":
        return f"{day.year % 100:02}" if size < 3 else str(day.year)
    if size < 3:
        return f"{day.month if letter == 'm' else day.day:0{size}}"
    name = calendar.month_name[day.month] if letter == "m" else calendar.day_name[day.weekday()]
    return name[:3] if size == 3 else name


def _shows_all(shown: str, value: Moment) -> bool:
    """Whether the shown text tells the whole date or time.

    A month stands for its first day, and 01/02/2024 does not tell which number is the day.
    """
    numbers = [int(number) for number in re.findall(r"\d{1,9}", shown)]
    if isinstance(value, datetime.timedelta):
        return all(int(n) in (0, *numbers) for n in re.findall(r"\d+", clock(value)))
    needed = [{getattr(value, name, 0)} for name in ("minute", "second")]
    needed.append({hour := getattr(value, "hour", 0), hour % 12 or hour})
    needed = [options for options in needed if options != {0}]
    if isinstance(value, datetime.date):
        if re.match(r"\d\d?[-/]\d\d?[-/]", shown) and value.month != value.day <= 12:
            return False
        if not re.search(r"[^\W\d]{3}", shown):
            needed.append({value.month})
        needed += [{value.year, value.year % 100}, *[{value.day}] * (value.day > 1)]
    return all(options & {*numbers} for options in needed)
