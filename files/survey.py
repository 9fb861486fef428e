"""Finds each column's number or date format from all its cells, and never guesses between two."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..state.values import show
from .cells import BLANKS, DATE_FORMS, NUMBER_FORMS, currency_in, is_code, readings, side_of
from .lines import kind_of
from .textfile import LineError

Cell = tuple[int, str]

_CLAUSE = re.compile(r"[1-9]\d{0,5}(?:\.[1-9]\d{0,2})?|0\.[1-9]\d?")
_DECIMALS = re.compile(r"[.,](?:\d\d?|\d{4,})\D*$")
_PAIR = re.compile(r"([1-9]\d*),([1-9]\d*)")
_QUANTITY = re.compile(
    r"amount|price|cost|total|sum|paid|fee|value|rate|weight|qty|quantity|score|balance|hours"
    r"|betrag|preis|prix|montant|(?:\b|_)(?:kg|eur|usd|gbp)(?:\b|_)"
)


@dataclass
class Survey:
    """What the cells of one column have shown so far."""

    name: str
    filled: int = 0
    fits: Counter[str] = field(default_factory=Counter)
    misfit: dict[str, Cell] = field(default_factory=dict)  # the first, for each form
    ambiguous: Cell | None = None  # the first that two forms read differently
    currencies: dict[str, Cell] = field(default_factory=dict)
    sides: dict[str, Cell] = field(default_factory=dict)  # CR, DR, or neither
    uncomputed: int | None = None  # the line of a formula that was never worked out
    clauses: set[str] | None = field(default_factory=set)  # while every cell is such as 7.10
    has_code: bool = False
    has_point: bool = False
    has_decimals: bool = False  # a number ends in a mark and digits, as 12.00 does
    is_plain: bool = True  # every number is bare digits, as an id would be
    is_list: bool = True  # every comma stands between two rising numbers, as in 38,40

    def add(self, line: int, cell: str) -> None:
        text, kind = cell.strip(), kind_of(cell)
        if kind == "f":
            self.uncomputed = self.uncomputed or line
        if text.lower() in BLANKS:
            return
        found = readings(text)
        if kind == "n" and "." in text:
            found = {form: n for form, n in found.items() if form == "decimal_point"}
        self.filled += 1
        self.fits.update(found.keys())
        for form in (*NUMBER_FORMS, *DATE_FORMS, "bool"):
            if form not in found:
                self.misfit.setdefault(form, (line, text))
        if len(set(found.values())) > 1:
            self.ambiguous = self.ambiguous or (line, text)
        if found.keys() & NUMBER_FORMS and not text.isdigit():
            self._add_spelling(line, text)
        elif text.isdigit() and text.strip("0"):
            self.sides.setdefault("", (line, text))
        if self.clauses is not None:
            self.clauses.add(text)
            if kind != "t" or not _CLAUSE.fullmatch(text):
                self.clauses = None
        self.has_code |= is_code(text)

    def _add_spelling(self, line: int, text: str) -> None:
        self.is_plain = False
        self.has_point |= "." in text and "," not in text
        self.has_decimals |= bool(_DECIMALS.search(text))
        self.is_list &= _is_list(text)
        if any(readings(text).values()):
            self.sides.setdefault(side_of(text), (line, text))
        if currency := currency_in(text):
            self.currencies.setdefault(currency, (line, text))

    @property
    def forms(self) -> list[str]:
        """The forms that every cell fits."""
        return [form for form in self.fits if form not in self.misfit]

    @property
    def twins(self) -> str | None:
        """A cell such as 7.10, if 7.1 is in the column too. Such cells number clauses."""
        found = (cell for cell in sorted(self.clauses or ()) if "." in cell and cell[-1] == "0")
        is_quantity = _QUANTITY.search(self.name)
        return (
            None
            if is_quantity
            else next((c for c in found if c[:-1] in (self.clauses or ())), None)
        )


def _is_list(text: str) -> bool:
    pair = _PAIR.fullmatch(text)
    return bool(pair) and int(pair[1]) < int(pair[2]) <= max(9, 2 * int(pair[1]))


@dataclass
class Settled:
    forms: list[str] = field(default_factory=list)
    doubts: dict[str, LineError] = field(default_factory=dict)  # such a column stays text
    notes: list[str] = field(default_factory=list)


def settle(
    surveys: Sequence[Survey],
    declared: Mapping[str, str],
    *,
    points: bool,
    unused: Collection[str] = (),
) -> Settled:
    """Choose each column's form. `declared` has the forms that the user set.

    With `points`, the file's kind implies that 1.234 has a decimal point. One program wrote the
    file, so a column that can be read only one way decides for those that can be read in two.
    """
    unambiguous = {
        forms[0]: s.name
        for s in reversed(surveys)
        if len(forms := [declared[s.name]] if s.name in declared else s.forms) == 1
        if s.name in declared
        or not (s.name in unused or (s.is_list and forms == ["decimal_comma"]))
    }
    has_points = points and any(s.has_point and "decimal_point" in s.forms for s in surveys)
    settled = Settled()
    for survey in surveys:
        try:
            form, note = _form(survey, declared.get(survey.name), unambiguous, points)
        except LineError as doubt:
            if survey.name in declared and not survey.uncomputed:
                raise
            form, note, settled.doubts[survey.name] = "text", None, doubt
        is_list = has_points and survey.is_list and survey.forms == ["decimal_comma"]
        settled.forms.append("text" if is_list and survey.name not in declared else form)
        settled.notes += [note] if note and survey.name not in unused else []
    return settled


def decimal_mark(surveys: Sequence[Survey], forms: Sequence[str], delimiter: str | None) -> str:
    """The decimal mark of most columns. Where they show none, semicolons imply a comma."""
    pairs = list(zip(surveys, forms, strict=True))
    # Beside commas as delimiters, "38,40" is as likely a list.
    commas = sum(
        form == "decimal_comma" and (delimiter == ";" or not own.is_list) for own, form in pairs
    )
    points = sum(
        form == "decimal_point" and (own.has_point or own.has_decimals) for own, form in pairs
    )
    return "," if commas > points or (commas == points and delimiter == ";") else "."


def _form(
    survey: Survey, declared: str | None, unambiguous: Mapping[str, str], points: bool
) -> tuple[str, str | None]:
    """One column's form, and a note on anything that was assumed. Raises `LineError`."""
    name, forms = survey.name, survey.forms
    if survey.uncomputed:
        raise LineError(
            survey.uncomputed,
            f"the formula in the column {name} was never worked out; open the workbook in a "
            "spreadsheet program and save it",
        )
    if declared:
        if declared in survey.misfit:
            raise _error(survey.misfit[declared], name, f"cannot be read as {declared}", "text")
        return declared, None
    if not forms:
        commonest, count = survey.fits.most_common(1)[0] if survey.fits else ("", 0)
        is_ids = commonest in NUMBER_FORMS and (survey.is_plain or survey.has_code)
        if commonest == "bool" or is_ids or 2 * count <= survey.filled:
            return "text", None
        noun = "numbers" if commonest in NUMBER_FORMS else "dates"
        raise _error(survey.misfit[commonest], name, f"is unlike its other {noun}", "text")
    if twin := survey.twins:
        return "text", f"The column {name} is text, since {twin[:-1]} and {twin} differ"
    if len(survey.currencies) > 1:
        cell = list(survey.currencies.values())[1]
        raise _error(cell, name, "is in another currency than those before it", "text")
    if survey.sides.keys() >= {"", "CR"} and "DR" not in survey.sides:
        what = "may be a debit, since others are marked CR"
        raise _error(survey.sides[""], name, what, "text", forms[0])
    if survey.ambiguous is None or len(forms) == 1:
        return forms[0], None
    if points and forms[0] in NUMBER_FORMS and "," not in survey.ambiguous[1]:
        return "decimal_point", None
    ways = readings(survey.ambiguous[1])
    if len(known := unambiguous.keys() & forms) == 1:
        form = known.pop()
        meant = f"{survey.ambiguous[1]} in the column {name} is {show(ways[form])}"
        return form, f"{meant}, going by the column {unambiguous[form]}"
    raise _error(
        survey.ambiguous, name, f"may mean {' or '.join(map(show, ways.values()))}", *forms
    )


def _error(cell: Cell, column: str, what: str, *forms: str) -> LineError:
    settings = " or ".join(f"columns: {{{column}: {form}}}" for form in forms)
    fix = "correct it, or give the file the setting" if len(forms) == 1 else "decide it with"
    return LineError(
        cell[0],
        f"{show(cell[1], 40)} in the column {column} {what}; {fix} {settings}, "
        "as in for_each: {file: …, columns: …}",
    )
