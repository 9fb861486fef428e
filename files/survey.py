"""Settles each column's form from all of its cells, and never guesses between two."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from ..state.values import show
from .cells import BLANKS, DATE_FORMS, NUMBER_FORMS, currency_in, is_code, readings
from .textfile import LineError

Cell = tuple[int, str]


@dataclass
class Survey:
    """What the cells of one column have shown so far."""

    name: str
    filled: int = 0
    fits: Counter[str] = field(default_factory=Counter)
    misfit: dict[str, Cell] = field(default_factory=dict)  # the first, for each form
    twofold: Cell | None = None  # the first that two forms read differently
    currencies: dict[str, Cell] = field(default_factory=dict)
    sums: dict[str, int | Fraction] = field(default_factory=dict)  # under each form of number
    has_code: bool = False
    is_plain: bool = True  # every number is bare digits, as an id would be

    def add(self, line: int, cell: str) -> None:
        text = cell.strip()
        if text.lower() in BLANKS:
            return
        found = readings(text)
        self.filled += 1
        self.fits.update(found.keys())
        for form in (*NUMBER_FORMS, *DATE_FORMS, "bool"):
            if form not in found:
                self.misfit.setdefault(form, (line, text))
        if len(set(found.values())) > 1:
            self.twofold = self.twofold or (line, text)
        if found.keys() & NUMBER_FORMS:
            self.sums |= {form: self.sums.get(form, 0) + n for form, n in found.items()}
            self.is_plain &= text.isdigit()
            if currency := currency_in(text):
                self.currencies.setdefault(currency, (line, text))
        self.has_code |= is_code(text)

    def adds_up_to(self, cell: str) -> bool:
        return any(self.sums.get(form) == n for form, n in readings(cell.strip()).items())

    @property
    def forms(self) -> list[str]:
        """Those that every cell fits."""
        return [form for form in self.fits if form not in self.misfit]


def settle(surveys: Sequence[Survey], told: Mapping[str, str], *, points: bool) -> list[str]:
    """Each column's form. With `points`, the file's kind implies that 1.234 has a decimal point."""
    # One program wrote the file, so a column that can be read only one way speaks for the rest.
    proven = {
        forms[0]
        for s in surveys
        if len(forms := [told[s.name]] if s.name in told else s.forms) == 1
    }
    return [_form(survey, told.get(survey.name), proven, points) for survey in surveys]


def _form(survey: Survey, told: str | None, proven: set[str], points: bool) -> str:
    name, forms = survey.name, survey.forms
    if told:
        if told in survey.misfit:
            raise _error(survey.misfit[told], name, f"cannot be read as {told}", "text")
        return told
    if not forms:
        commonest, count = survey.fits.most_common(1)[0] if survey.fits else ("", 0)
        is_ids = commonest in NUMBER_FORMS and (survey.is_plain or survey.has_code)
        if commonest == "bool" or is_ids or 2 * count <= survey.filled:
            return "text"
        noun = "numbers" if commonest in NUMBER_FORMS else "dates"
        raise _error(survey.misfit[commonest], name, f"is unlike its other {noun}", "text")
    if len(survey.currencies) > 1:
        cell = list(survey.currencies.values())[1]
        raise _error(cell, name, "is in another currency than those before it", "text")
    if survey.twofold is None or len(forms) == 1:
        return forms[0]
    if len(known := proven.intersection(forms)) == 1:
        return known.pop()
    if points and not known and forms[0] in NUMBER_FORMS and "," not in survey.twofold[1]:
        return "decimal_point"
    ways = " or ".join(show(value) for value in readings(survey.twofold[1]).values())
    raise _error(survey.twofold, name, f"may mean {ways}", *forms)


def _error(cell: Cell, column: str, what: str, *forms: str) -> LineError:
    settings = " or ".join(f"columns: {{{column}: {form}}}" for form in forms)
    fix = "correct it, or give the file the setting" if len(forms) == 1 else "decide it with"
    return LineError(
        cell[0],
        f"{show(cell[1], 40)} in the column {column} {what}; {fix} {settings}, "
        "as in for_each: {file: …, columns: …}",
    )
