"""The columns that a job adds, and the values that each may hold."""

import datetime
import keyword
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from ...state import values
from ...state.errors import Illegal, InputError
from ...state.text import suggestion


def _is_date(value: Any) -> bool:
    try:
        return datetime.date.fromisoformat(value).isoformat() == value
    except (TypeError, ValueError):
        return False


_TYPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "str": ("text", lambda value: isinstance(value, str)),
    "int": ("a whole number", lambda value: type(value) is int),
    "float": ("a number", lambda value: type(value) in (int, Fraction)),
    "bool": ("True or False", lambda value: isinstance(value, bool)),
    "date": ("a date, as 'YYYY-MM-DD'", _is_date),
    "list": ("a list", lambda value: isinstance(value, list)),
}
_ALIASES = {"text": "str", "string": "str", "integer": "int", "boolean": "bool"}
_ALIASES |= {"number": "float", "decimal": "float"}


@dataclass(frozen=True)
class Output:
    name: str
    kind: str | None  # None if it has `choices` instead
    choices: tuple[Any, ...] = ()
    optional: bool = False

    @property
    def wanted(self) -> str:
        shown = ", ".join(map(values.show, self.choices))
        return (
            _TYPES[self.kind][0] if self.kind else f"one of {shown}"
        ) + ", or None" * self.optional

    def checked(self, value: Any) -> Any:
        """The value, in a choice's own spelling. Raises `Illegal`."""
        if (value is None and self.optional) or (self.kind and _TYPES[self.kind][1](value)):
            return value
        for spelt in (values.canonical, _loosely):
            for choice in self.choices:
                if spelt(choice) == spelt(value):
                    return choice
        raise Illegal(f"{self.name} must be {self.wanted}, not {values.show(value, 60)}")


def outputs_of(given: Mapping[str, Any]) -> list[Output]:
    """Each is a type or its name, which may end in `| None`, or a list of allowed values."""
    if not isinstance(given, Mapping):
        raise InputError("outputs must give each name a type or a list, as {note: str}.")
    return [_output(name, spec) for name, spec in given.items()]


def _output(name: str, spec: Any) -> Output:
    if not str(name).isidentifier() or keyword.iskeyword(name) or name[0] == "_":
        raise InputError(f"{name!r} cannot name an output. Use letters, digits and _.")
    if isinstance(spec, list | tuple):
        try:
            choices = tuple(values.normalise(list(spec)))
        except ValueError as error:
            raise InputError(f"The output {name} cannot be used: {error}.") from None
        if not choices:
            raise InputError(f"The output {name} allows no value. List at least one.")
        return Output(name, None, choices)
    written = str(getattr(spec, "__name__", spec)).lower().replace("datetime.", "")
    kind, optional = re.subn(r"\s*\|\s*(?:none|null)$", "", written.strip())
    if (kind := _ALIASES.get(kind, kind)) not in _TYPES:
        raise InputError(
            f"The output {name} has the unknown type {written[:40]!r}. "
            f"{suggestion(kind, _TYPES, 'types')} Allowed values go in a list, as [a, b]."
        )
    return Output(name, kind, optional=bool(optional))


def vote_form(outputs: list[Output], found: Mapping[str, Any], *, firm: bool) -> list[Any]:
    """What samples must agree on. `firm` leaves out the text, which may be freely worded."""
    return [
        _loosely(found[output.name]) if output.kind == "str" else found[output.name]
        for output in outputs
        if not (firm and output.kind == "str")
    ]


def _loosely(value: Any) -> str:
    is_text = isinstance(value, str)
    return values.canonical(" ".join(value.casefold().split()).rstrip(".") if is_text else value)
