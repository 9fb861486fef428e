"""Finds a phrase in a text, whatever its case, spacing and light punctuation.

Letters, digits and symbols must be the same. Unlike a quotation (`state.quotes`), a phrase must be
whole words, and its place is given in the original text.
"""

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from ..steps.number_spellings import CURRENCY_CODES, LETTER, UNITS, UNSPACED

_BLOCK = 512  # characters between the offsets that are stored
_WIDEST_GAP = 200
_WRAPPED = 15  # the length from which a code, such as an IBAN, may run over a line's end

# What may stand between the letters of one spelling, and not of the other.
_LIGHT = " \t\n.,;:!?'\"()[]-_*|"
_GAP = f"[{re.escape(_LIGHT)}]"
_WITHOUT_LIGHT = str.maketrans("", "", _LIGHT)
_SAME = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u02bc\u00b4`\u2039\u203a", "'"),
    **dict.fromkeys("“”„‟«»「」『』\u2033", '"'),
    **dict.fromkeys("\r\v\f\x85\u2028\u2029", "\n"),
    **dict.fromkeys("·•・™®©", "|"),
    **dict.fromkeys("、،", ","),
    **dict.fromkeys("\u0130\u0131", "i"),  # Turkish pairs the cases of these differently
    **{raised: raised for raised in "⁰¹²³⁴⁵⁶⁷⁸⁹"},  # 10² is not 102
    "。": ".",
    "\t": "\t",
    "\n": "\n",
    "\N{MINUS SIGN}": "-",
    "\N{FRACTION SLASH}": "/",
}
_LETTER = re.compile(LETTER)
_UNSPACED = re.compile(f"[{UNSPACED}]")
_ADDRESS = re.compile(r"\S+@\S+|\S+://\S+|www\.\S+")
# An IBAN or a card's number goes on for as long as its groups do.
_IN_FOURS = re.compile(r"\b[a-z0-9]{4} [0-9]{4} [0-9]{4}\Z")
_NEXT_GROUP = re.compile(r" [0-9]{1,4}\b(?![-/.,:][0-9])")
_MEASURE = re.compile(f"{CURRENCY_CODES}|{UNITS}")
_BROKEN_WORD = re.compile(rf"{LETTER}[-\u00ad\u2010][ \t]?\r?\n[ \t]*({LETTER})")


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character not in _SAME:
            character = unicodedata.normalize("NFKD", character).casefold()
            character = unicodedata.normalize("NFKD", character)
        self[code] = "".join(map(_plain, character))
        return self[code]


def _plain(character: str) -> str:
    if character in _SAME:
        return _SAME[character]
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    kind = unicodedata.category(character)
    return " " if character.isspace() else {"Pd": "-", "Cf": ""}.get(kind, character)


_FOLDS = _Folds()


def folded(text: str) -> str:
    """The text in lower case, with one form for each letter, digit, quotation mark and dash."""
    return text.translate(_FOLDS)


class Phrases:
    """A text that is prepared for looking up many phrases."""

    def __init__(self, text: str) -> None:
        self._text = text
        blocks = [folded(text[at : at + _BLOCK]) for at in range(0, len(text), _BLOCK)]
        self._folded = "".join(blocks)
        self._folded_starts = array("q", accumulate(map(len, blocks), initial=0))
        # `str.find` on the bare letters picks the blocks in which the slower pattern is tried.
        blocks = [block.translate(_WITHOUT_LIGHT) for block in blocks]
        self._bare = "".join(blocks)
        self._bare_starts = array("q", accumulate(map(len, blocks), initial=0))

    def places(self, phrase: str) -> Iterator[tuple[int, int]]:
        """The start and end of each spelling of the phrase, in the text's order."""
        wanted = folded(unicodedata.normalize("NFC", phrase)).strip()
        core = wanted.strip(_LIGHT)
        lead, _, tail = wanted.partition(core) if core else ("", "", "")
        sign = re.search(r"(?<![.-])(?:-\.?|\.)\Z", lead) if re.match(r"\W?[0-9]", core) else None
        text = self._folded
        for start, end in self._candidates(core.translate(_WITHOUT_LIGHT)):
            if not _same_gaps(core, text[start:end]) or not _is_whole(text, start, end, core):
                continue
            if sign and not text.endswith(sign[0], 0, start):
                continue
            start -= next(n for n in range(len(lead), -1, -1) if _ends(text, start, lead, n))
            end += next(n for n in range(len(tail), -1, -1) if text.startswith(tail[:n], end))
            start, end = self._original(start), self._original(end - 1) + 1
            if not self._splits_word(start) and not self._splits_word(end):
                yield start, end

    def _candidates(self, letters: str) -> Iterator[tuple[int, int]]:
        """Where the folded text has these characters, with only light punctuation among them."""
        at = self._bare.find(letters) if letters else -1
        pattern = _pattern(letters) if at >= 0 else None
        while pattern and at >= 0:
            block = bisect_right(self._bare_starts, at) - 1
            start, stop = self._folded_starts[block : block + 2]
            reach = bisect_left(self._bare_starts, self._bare_starts[block + 1] + len(letters))
            limit = self._folded_starts[min(reach, len(self._folded_starts) - 1)]
            while (match := pattern.search(self._folded, start, limit)) and match.start() < stop:
                yield match.span()
                start = match.start() + 1
            at = self._bare.find(letters, self._bare_starts[block + 1])

    def _original(self, position: int) -> int:
        """The offset of the character from which one of the folded text comes."""
        block = bisect_right(self._folded_starts, position) - 1
        start, within = block * _BLOCK, position - self._folded_starts[block]
        own = self._text[start : start + _BLOCK]
        if own.isascii():
            return start + within
        ends = accumulate(map(len, map(_FOLDS.__getitem__, map(ord, own))))
        return start + bisect_right(list(ends), within)

    def _splits_word(self, position: int) -> bool:
        """Whether the position is inside a word that is hyphenated at a line's end."""
        return any(
            broken.start() < position <= broken.start(1) and broken[1].islower()
            for broken in _BROKEN_WORD.finditer(self._text, max(position - 40, 0), position + 40)
        )


def _ends(text: str, position: int, marks: str, count: int) -> bool:
    return text.endswith(marks[len(marks) - count :], 0, position)


def _pattern(letters: str) -> re.Pattern[str]:
    # The look-arounds only spare `_is_whole` the commonest cases. A pattern is quicker if it
    # begins with a literal.
    alike = [
        "[0-9]" if edge.isdigit() else "[a-z]" if "a" <= edge <= "z" else "(?!)"
        for edge in (letters[0], letters[-1])
    ]
    first, *rest = map(re.escape, letters)
    spelt = f"{_GAP}{{0,{_WIDEST_GAP}}}+".join([f"{first}(?<!{alike[0]}{first})", *rest])
    return re.compile(f"{spelt}(?!{alike[1]})")


def _same_gaps(wanted: str, found: str) -> bool:
    """Whether two spellings of the same characters differ only where it changes no meaning."""
    if wanted == found:
        return True
    if _ADDRESS.fullmatch(wanted):
        return wanted in ("".join(found.split()), "".join(re.sub(r"-\n", "", found).split()))
    letters = wanted.translate(_WITHOUT_LIGHT)
    ours, theirs = (re.split(f"[^{re.escape(_LIGHT)}]", own)[1:] for own in (wanted, found))
    is_code = len(letters) >= 7 and not (any(ours) and any(theirs))
    if is_code and re.search(r"[0-9]\.[0-9]+\.[0-9]", found):  # a tax number, say
        theirs = [gap.replace(".", " ") for gap in theirs]
    grouped_by_us: set[bool] = set()
    for at, (our, their) in enumerate(zip(ours[:-1], theirs, strict=False)):
        if our == their or not letters[at + 1].isdigit():
            continue
        if not letters[at].isdigit():
            is_same = not (_is_sign(our) or _is_sign(their)) or ("-" in our and "-" in their)
        elif our and their:
            is_same = our.strip() == their.strip() or (_divides(our) and _divides(their))
        else:
            grouped_by_us.add(bool(our))
            is_between_cells = re.search(r"[\t\n]|  ", their) and len(letters) < _WRAPPED
            may_group = _may_group(letters, ours, at, is_code) and not is_between_cells
            # If each spelling has a gap that the other lacks, a digit has moved: 2024-11, 20241-1.
            is_same = may_group and _groups(our or their) and len(grouped_by_us) == 1
        if not is_same:
            return False
    return True


def _may_group(letters: str, gaps: list[str], at: int, is_code: bool) -> bool:
    """Whether a gap after the digit `at` only groups digits, as in a telephone number.

    In a short number it would make two numbers. `gaps` has what follows each of the `letters`.
    """
    first = last = at
    while first and letters[first - 1].isdigit() and _groups(gaps[first - 1]):
        first -= 1
    while letters[last + 1 : last + 2].isdigit() and _groups(gaps[last]):
        last += 1
    has_decimals = gaps[last] in (".", ",") and letters[last + 1 : last + 2].isdigit()
    return (last - first >= 4 or is_code) and not (has_decimals and last - at != 3)


def _groups(gap: str) -> bool:
    return not gap.strip(" \t\n-()")


def _divides(gap: str) -> bool:
    """Whether a gap parts two numbers or groups of digits, unlike a decimal point."""
    return gap not in (".", ",", ":")


def _is_sign(gap: str) -> bool:
    return gap.endswith((" -", "\n-"))


def _is_whole(text: str, start: int, end: int, core: str) -> bool:
    """Whether `text[start:end]` is no piece of a longer word, number, code or e-mail address."""
    if end < len(text) and _is_mark(text[end]):
        return False
    if _IN_FOURS.search(text, start, end) and _NEXT_GROUP.match(text, end):
        return False
    is_address, is_code = bool(_ADDRESS.fullmatch(core)), bool(re.fullmatch(r"\S*[0-9]\S*", core))
    before, after = text[max(start - 2, 0) : start][::-1], text[end : end + 2]
    for edge, outside in ((core[0], before), (core[-1], after)):
        next_to, beyond = outside[:1], outside[1:]
        if not _is_wordy(edge):
            continue
        if _is_wordy(next_to):
            if not (next_to.isdigit() and _MEASURE.fullmatch(core)):  # RM in RM9.00
                return False
        elif _is_wordy(beyond) and (
            (next_to in ".,:/-" and edge.isdigit() and beyond.isdigit())
            or (next_to in "-_/" and is_code and (next_to != "/" or beyond.isdigit()))
            or (next_to in ".-_+" and is_address)
        ):
            return False
    return True


def _is_mark(character: str) -> bool:
    """Whether the character completes the one before it, as an accent or a Korean vowel does."""
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"


def _is_wordy(character: str) -> bool:
    """Whether the character is a digit, or a letter of a script that has spaces between words."""
    if not character or _UNSPACED.match(character):
        return False
    return character.isdecimal() or bool(_LETTER.match(character)) or _is_mark(character)
