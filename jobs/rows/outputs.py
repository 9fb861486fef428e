"""The outputs of a job, and the values that each may hold.

To add a type of output, add an entry to `TYPES`. Prompts, reply schemas, checks, votes, labels,
review sheets and task files all take it from there, also where it is nested in a list or a record.

Export does not: it reads only the stored run, and gives each value as JSON has it. The exceptions
are dates and sets, which `table/intake.py` lists in the run for `checked.py`. A type that is to be
exported in a form of its own needs the same.
"""

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from ...engine.domain.base import ABSENT, Part
from ...files.cells import readings, value_of
from ...state import values
from ...state.errors import Illegal
from . import comparison, shapes, validation
from .comparison import loosely

# How a person may write a label.
_WORDS = {"yes": True, "y": True, "1": True, "no": False, "n": False, "0": False, "none": None}
_PLACEHOLDERS = {"-", "--", "\u2013", "\u2014", "n/a", "#n/a", "#ref!", "#value!"}
_MIDNIGHT = re.compile(r"[ T](?:0?0:00(?::00)?|12:00(?::00)? AM)$")


def _is_date(value: Any) -> bool:
    try:
        return datetime.date.fromisoformat(value).isoformat() == value
    except (TypeError, ValueError):
        return False


@dataclass(frozen=True)
class OutputType:
    """All that is special about one type of output."""

    noun: str  # for a value, in prompts and messages
    accepts: Callable[[Any], bool]  # values are as `values.normalise` leaves them
    json_type: str
    format: str | None = None  # that of JSON Schema
    python: type | None = None  # stands for the type, as its key in `TYPES` and its aliases do
    aliases: tuple[str, ...] = ()
    values: tuple[Any, ...] = ()  # all that there are, if they are few
    is_text: bool = False  # samples may word it differently, and case does not count
    is_nested: bool = False  # a label gives it as JSON
    may_be_computed: bool = False  # where the row has figures, a model writes code for it
    keywords: Mapping[str, Any] = field(default_factory=dict)  # further ones, of its shape
    has_spellings: bool = False  # a cell such as 1,234 or 03/04/2024 can be read in two ways
    from_cell: Callable[[str], str] = str  # takes off what a spreadsheet adds to such a value

    @property
    def shape(self) -> shapes.Schema:
        form = {"format": self.format} if self.format else {}
        return {"type": self.json_type, **form, **self.keywords}


TYPES = {
    "str": OutputType(
        "text",
        lambda value: isinstance(value, str),
        "string",
        python=str,
        aliases=("string",),
        is_text=True,
    ),
    "text": OutputType(
        "text",
        lambda value: isinstance(value, str),
        "string",
        is_text=True,
        keywords={shapes.FREE_TEXT: True},
    ),
    "int": OutputType(
        "a whole number",
        lambda value: type(value) is int,
        "integer",
        python=int,
        aliases=("integer",),
        may_be_computed=True,
        has_spellings=True,
    ),
    "float": OutputType(
        "a number",
        lambda value: type(value) in (int, Fraction),
        "number",
        python=float,
        aliases=("number", "decimal"),
        may_be_computed=True,
        has_spellings=True,
    ),
    "bool": OutputType(
        "True or False",
        lambda value: isinstance(value, bool),
        "boolean",
        python=bool,
        aliases=("boolean",),
        values=(True, False),
    ),
    "date": OutputType(
        "a date, as 'YYYY-MM-DD'",
        _is_date,
        "string",
        format="date",
        python=datetime.date,
        has_spellings=True,
        from_cell=lambda text: _MIDNIGHT.sub("", text),
    ),
    "list": OutputType(
        "a list",
        lambda value: isinstance(value, list),
        "array",
        python=list,
        is_nested=True,
        may_be_computed=True,
    ),
    "set": OutputType(
        "a list of texts with no repeats",
        lambda value: isinstance(value, list) and all(isinstance(item, str) for item in value),
        "array",
        python=set,
        is_nested=True,
        keywords={"uniqueItems": True},
    ),
}
# The type of an output that only its `shape` describes, and that of one with a list of `choices`.
_RECORD = OutputType("a record", lambda _: False, "object", is_nested=True)
_CHOICE = OutputType("a choice", lambda _: False, "string")


@dataclass(frozen=True)
class Output:
    """One column that a job adds. Stored runs hold these fields."""

    name: str
    kind: str | None  # a key of `TYPES`, or "record"; None if it has `choices` instead
    choices: tuple[Any, ...] = ()
    optional: bool = False
    descriptions: tuple[str, ...] = ()  # of the choices
    shape: shapes.Schema | None = field(default=None, hash=False)  # where it says more than `kind`
    meaning: str = ""
    from_text: bool = False  # its value must stand in the row's text
    tolerance: float | None = None  # numbers that differ by no more count as one vote
    computed: bool | None = None  # whether a model writes code for it; None goes by the rows
    # Validates it, where it was given as a type hint. It is not stored.
    adapter: TypeAdapter[Any] | None = field(default=None, compare=False)

    @property
    def type(self) -> OutputType:
        return TYPES.get(self.kind, _RECORD) if self.kind else _CHOICE

    @cached_property
    def full_shape(self) -> shapes.Schema:
        """Its shape, also where `kind` or `choices` say all, with our own keywords."""
        own = self.type.shape if self.kind else {"enum": values.plain(list(self.choices))}
        shape = self.shape or (shapes.optional(own) if self.optional else own)
        marks = {shapes.FROM_TEXT: self.from_text, shapes.TOLERANCE: self.tolerance}
        return shape | {key: mark for key, mark in marks.items() if mark}

    @cached_property
    def is_sourced(self) -> bool:
        """Whether any part of its value must stand in the row's text."""
        return shapes.has(self.full_shape, shapes.FROM_TEXT)

    @cached_property
    def is_free(self) -> bool:
        """Whether it is free text, which is not voted on."""
        return bool(shapes.unwrapped(self.full_shape)[0].get(shapes.FREE_TEXT))

    @property
    def wanted(self) -> str:
        """The values that it may hold, in words."""
        if self.shape is not None:
            return shapes.described(self.shape, TYPES.values())
        shown = ", ".join(map(values.show, self.choices))
        noun = self.type.noun if self.kind else f"one of {shown}"
        return (
            noun
            + shapes.as_written(shapes.unwrapped(self.full_shape)[0])
            + ", or None" * self.optional
        )

    @property
    def instruction(self) -> str:
        pairs = zip(self.choices, self.descriptions, strict=False)
        lines = [f"- {values.show(choice)}: {text}" for choice, text in pairs if text]
        return "\n".join([f"Set {self.name} to {self.wanted}. {self.meaning}".strip(), *lines])

    @property
    def listed(self) -> list[tuple[Any, str]]:
        """Every value that it may hold, with its description, if they can be listed."""
        allowed = (*self.type.values, *[None] * self.optional) if self.type.values else self.choices
        return list(zip(allowed, self.descriptions or [""] * len(allowed), strict=True))

    @property
    def schema(self) -> dict[str, Any] | None:
        """The schema of its value in a reply, or None if no provider could enforce one."""
        if self.kind == "set" and not (self.shape and "items" in shapes.unwrapped(self.shape)[0]):
            texts = {"type": "array", "items": {"type": "string"}}
            return shapes.optional(texts) if self.optional else texts
        if self.kind is None or self.type.is_nested:
            return shapes.for_reply(self.full_shape)
        kind = [self.type.json_type, "null"] if self.optional else self.type.json_type
        return {"type": kind} | shapes.enforced_format(self.type.shape)

    def is_computed(self, *, has_figures: bool) -> bool:
        """Whether a model writes code for it, given whether the rows have figures to work on."""
        if self.computed is not None:
            return self.computed
        is_read = self.is_sourced or self.tolerance or (self.shape and self.type.is_nested)
        return self.type.may_be_computed and has_figures and not is_read

    @cached_property
    def fields(self) -> dict[str, tuple[str, ...]]:
        """The path of each of its parts, by the part's name."""
        return {name: path for name, path, _ in comparison.fields_of(self.name, self.full_shape)}

    @cached_property
    def _comparers(self) -> dict[str, Callable[[Any, Any], Part]]:
        is_judged = not (self.is_sourced or self.computed)
        found = comparison.fields_of(self.name, self.full_shape)
        return {name: comparison.comparer(own, is_judged=is_judged) for name, _, own in found}

    def parts(self, value: Any, written: Any) -> dict[str, Part]:
        """A value as a vote counts it. `written` is the same before a validator changed it."""
        if value is ABSENT:
            return dict.fromkeys(self.fields, ABSENT)
        return {
            name: self._comparers[name](comparison.at(value, path), comparison.at(written, path))
            for name, path in self.fields.items()
        }

    def labelled(self, cell: str, form: str = "text") -> dict[str, Any]:
        """A label as a person wrote it, under this name. Blank is none. Raises `Illegal`."""
        given = value_of(cell, "json") if form == "json" else cell
        if given is None or (isinstance(given, str) and not given.strip()):
            return {}
        text = given.strip() if isinstance(given, str) else values.to_json(given)
        if form != "json" and text.casefold() in _PLACEHOLDERS and not self._offers(text):
            return {self.name: None} if self.optional and not text.startswith("#") else {}
        read = readings(text := self.type.from_cell(text))
        meant = [read[form]] if form in read else list(dict.fromkeys(read.values()))
        if len(meant) > 1 and self.type.has_spellings:
            raise Illegal(f"{text} can be read in two ways; write it as {meant[0]} or the like")
        words = [_WORDS[text.casefold()]] if text.casefold() in _WORDS else []
        if self.kind == "set":
            meant = [self._items(text)]
        if self.type.is_nested:
            with suppress(ValueError):
                meant = [values.from_json(text), *meant]
        nothing = [None] if self.optional and None in words else []
        for value in (*nothing, *([] if isinstance(given, str) else [given]), text, *meant, *words):
            with suppress(Illegal):
                return {self.name: self.checked(value)}
        return {self.name: self.checked(meant[-1] if self.kind == "set" else text)}

    def _items(self, text: str) -> list[Any]:
        """A set as a person writes it: "pin; card", or with commas where no item can have one."""
        shape, _ = shapes.unwrapped(shapes.within(self.full_shape, 0))
        offered, is_numeric = shapes.choices_in(shape), shape.get("type") in ("integer", "number")
        has_commas = not offered or any("," in choice for choice in offered)
        items = [item.strip() for item in re.split("[;\n]" if has_commas else "[;,\n]", text)]
        if text.casefold() == "none" and text.casefold() not in map(str.casefold, offered):
            return []
        if is_numeric or ("enum" in shape and not offered):
            return [next(iter(readings(item).values()), item) for item in items if item]
        return [item for item in items if item]

    def _offers(self, text: str) -> bool:
        return any(loosely(choice) == loosely(text) for choice in self.choices)

    def checked(self, value: Any) -> Any:
        """The value, in a choice's own spelling and with sets in one order. Raises `Illegal`."""
        if self.shape is not None or self.kind == "set":
            value = shapes.tidied(value, self.full_shape)
        if self.shape is not None:
            if fault := self._fault_in(value):
                raise Illegal(f"{self.name}{fault}")
            return value
        if (value is None and self.optional) or self.type.accepts(value):
            return value
        for spelt in (values.canonical, loosely):
            for choice in self.choices:
                if spelt(choice) == spelt(value):
                    return choice
        raise Illegal(f"{self.name} must be {self.wanted}, not {values.show(value, 60)}")

    def accepted(self, value: Any) -> Any:
        """A model's value, as a type hint's validators leave it. Raises `Illegal`."""
        if self.adapter is None:
            return self.checked(value)
        value = validation.validated(self.adapter, shapes.tidied(value, self.full_shape), self.name)
        return shapes.tidied(value, self.full_shape)

    @cached_property
    def _fault_in(self) -> Callable[[Any], str | None]:
        return validation.checker(self.full_shape, TYPES.values())


def accepted(
    outputs: Sequence[Output], written: Mapping[str, Any], model: TypeAdapter[Any] | None
) -> tuple[dict[str, Any], dict[str, str]]:
    """A model's outputs as their types and validators leave them, and why any others are refused.

    Raises `Illegal` if the pydantic `model` of the outputs refuses them as a whole.
    """
    found, refused = {}, {}
    if model is None:
        for output in outputs:
            try:
                found[output.name] = output.accepted(written[output.name])
            except Illegal as error:
                refused[output.name] = str(error)
        return found, refused
    found = {o.name: shapes.tidied(written[o.name], o.full_shape) for o in outputs}
    try:
        found = validation.validated(model, found)
    except validation.Invalid as error:
        if not error.reasons.keys() <= found.keys():
            raise
        refused = dict(error.reasons)
    kept = (output for output in outputs if output.name not in refused)
    return {o.name: shapes.tidied(found[o.name], o.full_shape) for o in kept}, refused
