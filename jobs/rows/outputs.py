"""The columns that a job adds, and the values that each may hold."""

import datetime
import keyword
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from ...engine.domain.base import Part
from ...files.cells import readings, value_of
from ...state import values
from ...state.errors import Illegal, InputError
from ...state.text import suggestion, words_in
from . import equivalence, shapes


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
_SHAPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "array": "list"}
_JSON_TYPES = {"str": "string", "date": "string", "bool": "boolean", "choice": "integer"}
_WORDS = {"yes": True, "y": True, "1": True, "no": False, "n": False, "0": False, "none": None}
_PLACEHOLDERS = {"-", "--", "\u2013", "\u2014", "n/a", "#n/a", "#ref!", "#value!"}
_ALIASES = {"text": "str", "string": "str", "integer": "int", "boolean": "bool"}
_ALIASES |= {"number": "float", "decimal": "float"}


@dataclass(frozen=True)
class Output:
    name: str
    kind: str | None  # None if it has `choices` instead
    choices: tuple[Any, ...] = ()
    optional: bool = False
    descriptions: tuple[str, ...] = ()  # of the choices
    shape: shapes.Schema | None = field(default=None, hash=False)  # where it says more than `kind`
    meaning: str = ""

    @property
    def wanted(self) -> str:
        if self.shape is not None:
            return shapes.described(self.shape)
        shown = ", ".join(map(values.show, self.choices))
        return (
            _TYPES[self.kind][0] if self.kind else f"one of {shown}"
        ) + ", or None" * self.optional

    @property
    def instruction(self) -> str:
        told = zip(self.choices, self.descriptions, strict=False)
        lines = [f"- {values.show(choice)}: {text}" for choice, text in told if text]
        return "\n".join([f"Set {self.name} to {self.wanted}. {self.meaning}".strip(), *lines])

    @property
    def listed(self) -> list[tuple[Any, str]]:
        """Every value that it may hold, with its description, if they can be listed."""
        allowed = (True, False, *[None] * self.optional) if self.kind == "bool" else self.choices
        return list(zip(allowed, self.descriptions or [""] * len(allowed), strict=True))

    @property
    def schema(self) -> dict[str, Any] | None:
        """That of its value in a reply. None for a number or a list, which code works out."""
        if self.shape is not None and self.kind in ("list", "record"):
            return shapes.for_reply(self.shape)
        if self.kind:
            kind = _JSON_TYPES.get(self.kind)
            return {"type": [kind, "null"] if self.optional else kind} if kind else None
        kinds = {type(choice) for choice in self.choices}
        kind = _JSON_TYPES.get(kinds.pop().__name__.replace("int", "choice"))
        return {"type": kind, "enum": list(self.choices)} if kind and not kinds else None

    def part(self, value: Any) -> Part:
        exact, is_text = values.canonical(value), self.kind == "str"
        if self.kind in ("list", "record", "float"):
            looser = equivalence.looser_keys(value, equivalence.choices_in(self.shape))
            words = equivalence.sentence_words(value)
            return Part(equivalence.strict_key(value), exact, value, words=words, looser=looser)
        words = words_in(value) if isinstance(value, str) else 1
        return Part(_loosely(value) if is_text else exact, exact, value, is_text, words)

    def labelled(self, cell: str, form: str = "text") -> dict[str, Any]:
        """A label as a person wrote it, under this name. Blank is none. Raises `Illegal`."""
        given = value_of(cell, "json") if form == "json" else cell
        if given is None or (isinstance(given, str) and not given.strip()):
            return {}
        text = given.strip() if isinstance(given, str) else values.to_json(given)
        if form != "json" and text.casefold() in _PLACEHOLDERS and not self._offers(text):
            return {self.name: None} if self.optional and not text.startswith("#") else {}
        read = readings(text)
        meant = [read[form]] if form in read else list(dict.fromkeys(read.values()))
        if len(meant) > 1 and self.kind in ("int", "float", "date"):
            raise Illegal(f"{text} can be read in two ways; write it as {meant[0]} or the like")
        words = [_WORDS[text.casefold()]] if text.casefold() in _WORDS else []
        if self.kind in ("list", "record"):
            with suppress(ValueError):
                meant = [values.from_json(text)]
        nothing = [None] if self.optional and None in words else []
        for value in (*nothing, *([] if isinstance(given, str) else [given]), text, *meant, *words):
            with suppress(Illegal):
                return {self.name: self.checked(value)}
        return {self.name: self.checked(text)}

    def _offers(self, text: str) -> bool:
        return any(_loosely(choice) == _loosely(text) for choice in self.choices)

    def checked(self, value: Any) -> Any:
        """The value, in a choice's own spelling. Raises `Illegal`."""
        if self.shape is not None:
            if fault := shapes.fault_in(value, self.shape):
                raise Illegal(f"{self.name}{fault}")
            return value
        if (value is None and self.optional) or (self.kind and _TYPES[self.kind][1](value)):
            return value
        for spelt in (values.canonical, _loosely):
            for choice in self.choices:
                if spelt(choice) == spelt(value):
                    return choice
        raise Illegal(f"{self.name} must be {self.wanted}, not {values.show(value, 60)}")


def outputs_of(given: Any) -> list[Output]:
    """Each is a type or its name, which may end in `| None`, or its allowed values.

    Those are a list, or a mapping from each to its description. A pydantic model has an output
    for each field.
    """
    if shapes.is_model(given):
        fields = shapes.schema_of(given, "The model of the outputs").get("properties", {})
        return [_shaped(_named(name), schema) for name, schema in fields.items()]
    if not isinstance(given, Mapping):
        raise InputError("outputs must give each name a type or a list, as {note: str}.")
    return [_output(_named(name), spec) for name, spec in given.items()]


def _named(name: str) -> str:
    if not str(name).isidentifier() or keyword.iskeyword(name) or name[0] == "_":
        raise InputError(f"{name!r} cannot name an output. Use letters, digits and _.")
    return name


def _shaped(name: str, schema: shapes.Schema) -> Output:
    own, optional = shapes.unwrapped(schema)
    meaning = " ".join(own.get("description", "").split())
    if "enum" in own:
        choices = tuple(values.normalise([*own["enum"], *[None] * optional]))
        return Output(name, None, choices, meaning=meaning)
    kind = "date" if own.get("format") == "date" else _SHAPES.get(own.get("type", ""), "record")
    said = own.keys() - {"type", "description", "format" if kind == "date" else ""}
    shape = schema if said or kind == "record" else None
    return Output(name, kind, optional=optional, shape=shape, meaning=meaning)


def _output(name: str, spec: Any) -> Output:
    if isinstance(spec, Output):
        return spec
    if isinstance(spec, list | tuple | Mapping):
        try:
            choices = tuple(values.normalise(list(spec)))
        except ValueError as error:
            raise InputError(f"The output {name} cannot be used: {error}.") from None
        if not choices:
            raise InputError(f"The output {name} allows no value. List at least one.")
        told = spec.values() if isinstance(spec, Mapping) else ()
        if not all(text is None or isinstance(text, str) for text in told):
            raise InputError(
                f"The output {name} must describe each value in words, as {{a: Text}}."
            )
        return Output(
            name, None, choices, descriptions=tuple(" ".join((t or "").split()) for t in told)
        )
    if not shapes.is_plain(spec) and (isinstance(spec, type) or hasattr(spec, "__args__")):
        return _shaped(name, shapes.schema_of(spec, f"The output {name}"))
    written = str(getattr(spec, "__name__", spec)).lower().replace("datetime.", "")
    kind, optional = re.subn(r"\s*\|\s*(?:none|null)$", "", written.strip())
    if (kind := _ALIASES.get(kind, kind)) not in _TYPES:
        raise InputError(
            f"The output {name} has the unknown type {written[:40]!r}. "
            f"{suggestion(kind, _TYPES, 'types')} Allowed values go in a list, as [a, b]."
        )
    return Output(name, kind, optional=bool(optional))


def _loosely(value: Any) -> str:
    is_text = isinstance(value, str)
    return values.canonical(equivalence.loose_text(value) if is_text else value)
