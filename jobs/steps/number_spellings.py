"""Reads the numbers that a running text writes in digits, under any country's conventions.

`files.cells` reads a cell that is known to hold one value. In running text, what stands around the
digits decides where a number ends, what its sign is, and whether it is part of a code or a time.
"""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple

# Chinese, Japanese and Thai put no spaces between words, and Korean none before a particle.
UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff"
    "\uf900-\ufaff\uff66-\uffdc\U00020000-\U0003ffff"
)
LETTER = rf"[^\W\d_\u00b2\u00b3\u00b9\u2070-\u209f{UNSPACED}]"
CURRENCY_CODES = (
    "aed|ars|aud|bdt|bgn|brl|cad|chf|clp|cny|cop|czk|dkk|egp|eur|gbp|hkd|huf|idr|ils|inr|isk|jpy|"
    "kes|krw|lkr|mxn|myr|ngn|nok|nzd|pen|php|pkr|pln|qar|rmb|ron|rub|sar|sek|sgd|thb|try|twd|uah|"
    "usd|vnd|zar|rm|rp|rs|kr|fr|sfr|zł|kč|ft|tl|lei|ksh|euros?"
)
UNITS = (
    "[mkµ]?g|kgs|t|lbs?|oz|[mcdk]?l|ltr|[mck]?m|mi|ft|in|yd|sqm|sqft|pcs?|ea|x|ms|s|secs?|mins?|"
    "h|hrs?|hours?|days?|weeks?|months?|yrs?|years?|[kmgt]b|[kmg]?wh?|k?v|mah|[kmg]?hz|mph|kcal|"
    "p|ct|k|st|nd|rd|th"
)
SCALES = {
    "hundred": 100,
    **dict.fromkeys(("thousand", "tsd", "千"), 10**3),
    **dict.fromkeys(("万", "萬", "만"), 10**4),
    **dict.fromkeys(("lakh", "lakhs"), 10**5),
    **dict.fromkeys(("million", "millions", "millionen", "millones", "milioni", "miljoen"), 10**6),
    **dict.fromkeys(("mio", "mln", "mn", "百万"), 10**6),
    **dict.fromkeys(("crore", "crores"), 10**7),
    **dict.fromkeys(("億", "亿", "억"), 10**8),
    **dict.fromkeys(("billion", "bn", "milliard", "milliards", "milliarden", "mrd"), 10**9),
    **dict.fromkeys(("miljard", "miliardi"), 10**9),
    "trillion": 10**12,
}
# These may also be units: 5m is five metres, and $5m five million.
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}
_LONGEST = 100  # characters of a number
_AROUND = 24  # characters on either side that bear on a number's reading

_NO_BREAK = "\N{NO-BREAK SPACE}"
_PLAIN = {
    **dict.fromkeys("\u2007\u2009\u202f\u00a0", _NO_BREAK),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\u2019\u02bc\u066c", "'"),
    "\N{ARABIC DECIMAL SEPARATOR}": ".",
    "\N{ARABIC PERCENT SIGN}": "%",
    "\N{IDEOGRAPHIC SPACE}": "\t",
}

_SPACE = f"[ {_NO_BREAK}]"
_SYMBOL = "[$¢£¤¥฿\u20a0-\u20bf]"
_MONEY = rf"(?:(?:\b[a-z]{{1,2}})?{_SYMBOL}|(?<!{LETTER})(?:{CURRENCY_CODES})\.?)"
_MONEY_AFTER = rf"(?:{_SYMBOL}|(?:{CURRENCY_CODES})\b)"
_DIGITS = re.compile(r"(?<![0-9])[0-9]")
_ZEROS = re.compile(r"(?<![0-9])0+[.,]?0*\Z")
_RUN = re.compile(rf"[0-9]++(?:[.,][0-9]++|['{_NO_BREAK}][0-9]{{3}}(?![0-9]))*+")
_IN_RUN = re.compile(rf"(?<=[0-9][.,])|(?<=[0-9]['{_NO_BREAK}])[0-9]{{3}}(?![0-9])")
_SPACED = re.compile(r"[1-9][0-9]{0,2}(?: [0-9]{3}(?![0-9])){1,6}+([.,][0-9]{1,9})?+(?![.,]?[0-9])")
_GROUP = re.compile(r"(?<![\w.,:/])(?<![0-9]-)[0-9]{1,3} \Z")
# The groups of an IBAN or a telephone number, up to some later group.
_IN_GROUPS = re.compile(
    r"(?:\b[A-Z]{2}[0-9]{2}(?: [A-Z0-9]{4})+"
    r"|(?<![\w.,:/-])(?:\+[0-9]+(?: [0-9]+)*|0[0-9]+(?: [0-9]{2,}){2,})) \Z"
)
_QUANTITIES = re.compile(
    r"(?<![\w.,])[0-9]{1,3} [0-9][0-9]?,[0-9][0-9]\b"
    r"|\b(?:qty|quantit\w+|qté|menge|anzahl|aantal|antal|cantidad)\b",
    re.I,
)
_FORMS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:[ '{_NO_BREAK}][0-9]{{3}})+)"
        rf"|[1-9][0-9]?(?:{group}[0-9][0-9])+{group}[0-9]{{3}})(?:[{mark}]([0-9]+))?"
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_EXPONENT = re.compile(r"[eE]([+-][0-9]{1,3}|[0-9]{1,2})(?!\w)")
_PERCENT = re.compile(rf"{_SPACE}?(?:%|per ?cent\b|pct\b|pro[cz]ent\b)", re.I)
_SCALE = re.compile(
    rf"\s?({'|'.join(sorted(SCALES, key=len, reverse=True))})(?!{LETTER}|[0-9])", re.I
)
_SHORT_SCALE = re.compile(r"([kmb])\b", re.I)
_AFTER_MONEY = re.compile(rf"{_MONEY}{_SPACE}*-?\Z", re.I)
_AFTER_NUMBER = re.compile(rf"[0-9](?: ?{_SYMBOL})? \Z")
_BEFORE_NUMBER = re.compile(rf"(?: ?{_SYMBOL})? {_SYMBOL}?[0-9]")
_TIMES = re.compile(rf"(?<!{LETTER})x\Z", re.I)
_WORD_BEFORE = re.compile(rf"{LETTER}+[-/_]?\Z|[0-9]_\Z")
_WORD_AFTER = re.compile(rf"([-/_]?)({LETTER}+)([0-9]?)|_[0-9]")
_UNIT = re.compile(f"{UNITS}|{CURRENCY_CODES}", re.I)
_CENTS = re.compile(r"[.,][0-9][0-9]\Z")
_JOINED_BEFORE = re.compile(r"[0-9][:/]\Z|\b[0-9][0-9] : \Z")
_JOINED_AFTER = re.compile(r"[:/][0-9]| : [0-5][0-9]\b(?![.,][0-9])| ?[ap]\.?m\b", re.I)
_RANGE = re.compile(r"(?<![\w.,/-])([1-9][0-9.,]*|0(?:[.,][0-9]+)?)-([0-9][0-9.,]*+)(?![/-][0-9])")
_MINUS = re.compile(rf"-(?:{_SPACE}?{_MONEY})?{_SPACE}?\Z", re.I)
_OPENED = re.compile(rf"\({_SPACE}?(?:{_MONEY}{_SPACE}?)?\Z", re.I)
_CLOSED = re.compile(rf"(?:{_SPACE}?(?:{_MONEY_AFTER}|%))?{_SPACE}?\)", re.I)
_LATE_MINUS = re.compile(r"-(?![\w-])")
_SIDE = re.compile(rf"{_SPACE}?[CD]R\b", re.I)


class Number(NamedTuple):
    """One way to read `text[start:end]`."""

    start: int
    end: int
    value: Fraction


class _PlainForms(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character.isdecimal():
            character = str(unicodedata.decimal(character))
        elif 0xFF01 <= code <= 0xFF5E or 0xFFE0 <= code <= 0xFFE6:  # full-width forms
            character = unicodedata.normalize("NFKC", character)[0]
        self[code] = _PLAIN.get(character, character)
        return self[code]


def with_plain_digits(text: str) -> str:
    """The text with ASCII digits, signs and separators, and every character in its place."""
    return text if text.isascii() else text.translate(_PlainForms())


class NumberReader:
    """Reads the numbers of one text. A spelling that can be meant in two ways has two readings."""

    def __init__(self, text: str) -> None:
        self.text = with_plain_digits(text)

    def __iter__(self) -> Iterator[Number]:
        for digit in _DIGITS.finditer(self.text):
            yield from self._at(digit.start())

    def places(self, number: Fraction) -> Iterator[tuple[int, int]]:
        """The start and end of each spelling of the number, without reading all the others."""
        pattern = _significant_digits(number)
        for match in pattern.finditer(self.text) if pattern else ():
            start = match.start()
            if number and (zeros := _ZEROS.search(self.text[max(start - 40, 0) : start])):
                start -= len(zeros[0])
            if not _DIGITS.match(self.text, start):
                continue  # the 9 of 109
            if found := next((own for own in self._at(start) if own.value == number), None):
                yield found.start, found.end

    def _at(self, start: int) -> Iterator[Number]:
        """The readings of the number whose first digit is at `start`."""
        for first, end, sizes in self._spellings(start):
            before = self.text[max(first - _AROUND, 0) : first]
            if exponent := _EXPONENT.match(self.text, end):
                if exponent[1].isdigit() and "." not in self.text[first:end]:
                    continue  # 12E4 is a code
                end, sizes = exponent.end(), [s * Fraction(10) ** int(exponent[1]) for s in sizes]
            after = self.text[end : end + _AROUND]
            if not sizes or _is_piece(before, self.text[first:end], after):
                continue
            for sign, lead, tail in _signs(before, after):
                for factor, suffix in _factors(before, after):
                    for size in sizes:
                        yield Number(first - lead, end + max(tail, suffix), sign * size * factor)

    def _spellings(self, start: int) -> Iterator[tuple[int, int, list[Fraction]]]:
        """Where the digits and their separators begin and end, and what they may amount to."""
        text = self.text
        if _IN_RUN.match(text, start):
            yield from self._listed(start)
            return
        run = _RUN.match(text, start, start + _LONGEST + 1)
        if not run or len(run[0]) > _LONGEST:
            return
        spaced, is_one, is_several = self._spaced(start)
        if spaced and is_one and spaced.start() == start:
            yield start, spaced.end(), self._sizes(spaced[0])
        if not is_several:
            return
        if run[0].isdigit() and _follows_bare_point(text[max(start - _AROUND, 0) : start]):
            yield start - 1, run.end(), self._sizes(f".{run[0]}")
        elif run[0].isdigit() and self._is_in_groups(start):
            return
        elif sizes := self._sizes(run[0]):
            yield start, run.end(), sizes
        else:
            yield from self._listed(start)

    def _is_in_groups(self, start: int) -> bool:
        before = self.text[max(start - 2 * _AROUND, 0) : start]
        return before.endswith(" ") and bool(_IN_GROUPS.search(before))

    def _listed(self, start: int) -> Iterator[tuple[int, int, list[Fraction]]]:
        """An item of a list such as 5,10,2.50, which as a whole is no number."""
        text, first = self.text, start
        while first and start - first < _LONGEST and text[first - 1] in "0123456789.,":
            first -= 1
        run = _RUN.search(text, first, start + _LONGEST)
        if not run or run.end() <= start or _sizes(run[0]) or self._spaced(run.start())[1]:
            return
        if start == run.start() or text[start - 1] == ",":
            item = text[start : run.end()].partition(",")[0]
            if (size := _sizes(item).get(".")) is not None:
                yield start, start + len(item), [size]

    def _spaced(self, start: int) -> tuple[re.Match[str] | None, bool, bool]:
        """The groups of digits around `start` that single spaces divide, as in 2 150,00.

        With them comes whether they can be one number, and whether they can be a table's cells.
        """
        text, first = self.text, start
        while start - first < _AROUND and re.fullmatch(r"[0-9]{3}", text[first : first + 3]):
            group = _GROUP.search(text[max(first - 6, 0) : first])
            if not group:
                break
            first -= len(group[0])
        spaced = _SPACED.match(text, first)
        if not spaced or spaced.end() <= start:
            return None, False, True
        before = text[max(first - _AROUND, 0) : first]
        in_row = bool(_AFTER_NUMBER.search(before) or _BEFORE_NUMBER.match(text, spaced.end()))
        mark = (spaced[1] or " ")[0]
        if re.search(" 0", spaced[0]) or (_AFTER_MONEY.search(before) and not in_row):
            is_one, is_several = True, False
        elif self._groups_with_marks or (in_row and mark == "."):
            is_one, is_several = not in_row and before.rstrip().endswith(":"), True
        else:
            is_labelled = before.rstrip().endswith(":")
            is_one = True
            is_several = in_row or mark != "," or (self._has_quantities and not is_labelled)
        # In a row, the number may begin after the first cell: 2 150 000,00.
        if is_one and in_row and start > first and (later := _SPACED.match(text, start)):
            return later, True, is_several
        return spaced, is_one, is_several

    def _sizes(self, spelling: str) -> list[Fraction]:
        sizes = _sizes(spelling)
        if len(set(sizes.values())) > 1 and self._decimal_mark:
            return [sizes[self._decimal_mark]]
        return list(set(sizes.values()))

    @cached_property
    def _groups_with_marks(self) -> bool:
        """Whether the text groups thousands by points or commas, and so not by spaces."""
        return bool(re.search(r"(?:,[0-9]{3}\.|\.[0-9]{3},)[0-9][0-9](?![.,]?[0-9])", self.text))

    @cached_property
    def _has_quantities(self) -> bool:
        """Whether the text has lines in which a quantity may stand just before an amount."""
        return bool(_QUANTITIES.search(self.text))

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that the text's amounts of money have, unless some number has the other."""
        for mark, other in (".,", ",."):
            if re.search(rf"[{other}](?<=[0-9].)[0-9][0-9]?(?![.,]?[0-9])", self.text):
                continue
            cents = re.compile(rf"[{mark}](?<=[0-9].)[0-9][0-9](?![.,]?[0-9])")
            amount = re.compile(rf"(?:{_MONEY}\s*[0-9]+|[0-9][{other}][0-9]{{3}})\Z", re.I)
            currency = re.compile(rf"{_SPACE}?{_MONEY_AFTER}", re.I)
            # Two decimals alone prove little: 3.12 may be a clause, and 10.30 a time.
            for _, found in zip(range(1000), cents.finditer(self.text), strict=False):
                before = self.text[max(found.start() - _AROUND, 0) : found.start()]
                if amount.search(before) or currency.match(self.text, found.end()):
                    return mark
        return None


@lru_cache(maxsize=4096)
def _sizes(spelling: str) -> dict[str, Fraction]:
    """What digits and separators amount to, under each decimal mark that fits them."""
    return {
        mark: Fraction(f"0{re.sub('[^0-9]', '', match[1])}.{match[2] or 0}")
        for mark, form in _FORMS.items()
        if (match := form.fullmatch(spelling))
    }


def _significant_digits(number: Fraction) -> re.Pattern[str] | None:
    """Matches wherever a spelling of the number may have its first digit other than 0."""
    scaled = abs(number) * 10**40
    if scaled.denominator != 1 or scaled > 10**140:
        return None
    if not scaled:
        return re.compile(r"0(?<![0-9]0)(?<![0-9][.,]0)(?=0*+(?![1-9]))")
    first, *rest = str(scaled).rstrip("0")
    mark = f"[.,' {_NO_BREAK}]?"
    following = "".join(mark + digit for digit in rest)
    # The zeros of a round number are written out, unless a word or a sign stands for them.
    whole = str(abs(number)) if number.denominator == 1 else ""
    zeros = f"(?:{mark}0){{{len(whole) - len(whole.rstrip('0'))}}}(?![0-9])" if whole else "0*+"
    scaled_by = rf"[0.,' {_NO_BREAK}]{{0,40}}+\s?(?i:[%kmbep]|{'|'.join(SCALES)})"
    return re.compile(rf"{first}(?<![1-9]{first})(?={following}(?:{zeros}(?![1-9])|{scaled_by}))")


def _follows_bare_point(before: str) -> bool:
    """Whether a point begins the number, as in .50, unlike No.50 or Total....50."""
    return bool(re.search(rf"(?:\A|[\s(=:+-]|{_SYMBOL})\.\Z", before))


def _is_piece(before: str, spelling: str, after: str) -> bool:
    """Whether the digits belong to a code, a time, a fraction or a date."""
    has_cents = bool(_CENTS.search(spelling))
    if not has_cents and (_JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after)):
        return True
    if re.search(r"[0-9]-\Z", before) or re.match("-[0-9]", after):
        return not _in_range(before, spelling, after)
    if word := _WORD_BEFORE.search(before):
        is_rand = word[0] == "R" and not spelling.isdigit()
        is_amount = (has_cents and word[0] not in "vV") or is_rand or after.startswith("%")
        if not (is_amount or _AFTER_MONEY.search(before) or _TIMES.search(before)):
            return True
    if (word := _WORD_AFTER.match(after)) and not has_cents:
        link, letters, digit = word.groups()
        if letters is None or link == "_":
            return True
        if digit:
            return letters.lower() != "x" and word[0] not in ("m2", "m3")
        is_word = bool(link) and len(letters) > 2 and not letters.isupper()  # 30-day, 5/month
        is_scale = _SCALE.match(after) or _PERCENT.match(after) or _AFTER_MONEY.search(before)
        return not (is_word or is_scale or (link != "-" and _UNIT.fullmatch(letters)))
    return False


def _in_range(before: str, spelling: str, after: str) -> bool:
    """Whether the number is an end of a range such as 10-12, unlike 555-1234 or 2024-001."""
    for found in _RANGE.finditer(before + spelling + after):
        if len(before) in (found.start(1), found.start(2)):
            low, high = (end.rstrip(".,") for end in found.groups())
            lows, highs = _sizes(low).values(), _sizes(high).values()
            is_phone = (low + high).isdigit() and (len(low + high) > 8 or len(high) == 4 > len(low))
            is_code = is_phone or re.match("0[0-9]", high)
            return bool(lows and highs) and min(lows) < max(highs) and not is_code
    return False


def _signs(before: str, after: str) -> list[tuple[int, int, int]]:
    """Each sign that the number can have, with the characters before and after that give it."""
    plus = (1, 0, 0)
    if minus := _MINUS.search(before):
        earlier = before[: minus.start()]
        negative = (-1, len(minus[0]), 0)
        if re.search(r"[0-9%-]\Z", earlier):  # a range, or a line of dashes
            return [plus]
        is_dash = minus[0][1:2].isspace() or re.search(rf"{LETTER}\Z", earlier)
        is_amount = _AFTER_MONEY.search(earlier) and not minus[0][1:2].isspace()
        return [plus, negative] if is_dash and not is_amount else [negative]
    if (opened := _OPENED.search(before)) and (closed := _CLOSED.match(after)):
        return [plus, (-1, len(opened[0]), closed.end())]  # an aside, or an accountant's minus
    if _LATE_MINUS.match(after):
        return [(-1, 0, 1)]
    if side := _SIDE.match(after):  # which side is negative depends on whose books these are
        return [plus, (-1, 0, side.end())]
    return [plus]


def _factors(before: str, after: str) -> list[tuple[Fraction | int, int]]:
    """What the words after a number may multiply it by, with their length."""
    if percent := _PERCENT.match(after):
        return [(1, 0), (Fraction(1, 100), percent.end())]
    if (scale := _SCALE.match(after)) and (factor := SCALES.get(scale[1].lower())):
        return [(factor, scale.end())]
    if (scale := _SHORT_SCALE.match(after)) and (factor := _SHORT_SCALES.get(scale[1].lower())):
        if _AFTER_MONEY.search(before):
            return [(factor, 1)]
        return [(1, 0)] if scale[1] in "mb" else [(1, 0), (factor, 1)]
    return [(1, 0)]
