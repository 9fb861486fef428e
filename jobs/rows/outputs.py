"""The outputs of a job: the values that each may hold, and when two values count as one vote.

To add a type of output, add an entry to `TYPES`. Prompts, reply schemas, checks, votes, labels,
review sheets and task files all take it from there, also where it is nested in a list or a record.

Export does not: it reads only the stored run, and gives each value as JSON has it. The exception is
dates, which `table/intake.py` lists in the run, and `checked.py` turns into date objects for
workbooks and `records()`. A type that is to be exported as an object needs the same.
"""

import datetime
import keyword
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from ...engine.domain.base import Part
from ...files.cells import readings, value_of
from ...state import values
from ...state.errors import Illegal, InputError
from ...state.text import SENTENCE, suggestion, words_in
from . import shapes

# Significant digits. Those beyond the first number are a float's noise, and those beyond the
# second differ where samples work a number out in different ways.
FLOAT_DIGITS, CLOSE_DIGITS = 14, 10

_FREE_TEXT = "text"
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
    is_computed: bool = False  # a model writes code for it, and not the value
    is_inexact: bool = False  # samples may differ in rounding, order or wording, and still agree
    has_spellings: bool = False  # a cell such as 1,234 or 03/04/2024 can be read in two ways
    from_cell: Callable[[str], str] = str  # takes off what a spreadsheet adds to such a value


TYPES = {
    "str": OutputType(
        "text",
        lambda value: isinstance(value, str),
        "string",
        python=str,
        aliases=("text", "string"),
        is_text=True,
    ),
    "int": OutputType(
        "a whole number",
        lambda value: type(value) is int,
        "integer",
        python=int,
        aliases=("integer",),
        is_computed=True,
        has_spellings=True,
    ),
    "float": OutputType(
        "a number",
        lambda value: type(value) in (int, Fraction),
        "number",
        python=float,
        aliases=("number", "decimal"),
        is_computed=True,
        is_inexact=True,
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
        is_computed=True,
        is_inexact=True,
    ),
}
# The type of an output that only its `shape` describes, and that of one with a list of `choices`.
_RECORD = OutputType("a record", lambda _: False, "object", is_nested=True, is_inexact=True)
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

    @property
    def type(self) -> OutputType:
        return TYPES.get(self.kind, _RECORD) if self.kind else _CHOICE

    @property
    def wanted(self) -> str:
        """The values that it may hold, in words."""
        if self.shape is not None:
            return shapes.described(self.shape, TYPES.values())
        shown = ", ".join(map(values.show, self.choices))
        return (self.type.noun if self.kind else f"one of {shown}") + ", or None" * self.optional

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
        """The schema of its value in a reply, or None if code is to work the value out."""
        if self.shape is not None and self.type.is_nested:
            return shapes.for_reply(self.shape)
        if self.kind:
            own = self.type.json_type
            return (
                None if self.type.is_computed else {"type": [own, "null"] if self.optional else own}
            )
        for known in (TYPES["str"], TYPES["int"], TYPES["bool"]):
            if all(map(known.accepts, self.choices)):
                return {"type": known.json_type, "enum": list(self.choices)}
        return None

    def part(self, value: Any) -> Part:
        """The value as a vote counts it."""
        exact, is_text = values.canonical(value), self.type.is_text
        if self.type.is_inexact:
            looser = looser_keys(value, _choices_in(self.shape))
            words = _sentence_words(value)
            return Part(strict_key(value), exact, value, words=words, looser=looser)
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
        read = readings(text := self.type.from_cell(text))
        meant = [read[form]] if form in read else list(dict.fromkeys(read.values()))
        if len(meant) > 1 and self.type.has_spellings:
            raise Illegal(f"{text} can be read in two ways; write it as {meant[0]} or the like")
        words = [_WORDS[text.casefold()]] if text.casefold() in _WORDS else []
        if self.type.is_nested:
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
            if fault := shapes.fault_in(value, self.shape, TYPES.values()):
                raise Illegal(f"{self.name}{fault}")
            return value
        if (value is None and self.optional) or self.type.accepts(value):
            return value
        for spelt in (values.canonical, _loosely):
            for choice in self.choices:
                if spelt(choice) == spelt(value):
                    return choice
        raise Illegal(f"{self.name} must be {self.wanted}, not {values.show(value, 60)}")


def outputs_of(given: Any) -> list[Output]:
    """The outputs that the user's mapping or pydantic model describes. Raises `InputError`.

    A mapping gives each output a type, or a type's name, which may end in `| None`. Or it gives the
    allowed values: as a list, or as a mapping from each to its description.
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
    """The output that a JSON schema describes."""
    own, optional = shapes.unwrapped(schema)
    meaning = " ".join(own.get("description", "").split())
    if "enum" in own:
        choices = tuple(values.normalise([*own["enum"], *[None] * optional]))
        return Output(name, None, choices, meaning=meaning)
    kinds = {(t.json_type, t.format): kind for kind, t in reversed(TYPES.items())}
    json_type = own.get("type", "")
    kind = kinds.get((json_type, own.get("format"))) or kinds.get((json_type, None))
    if kind is None:
        return Output(name, "record", optional=optional, shape=schema, meaning=meaning)
    has_more = own.keys() - {"type", "description", "format" if TYPES[kind].format else ""}
    shape = schema if has_more else None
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
        texts = spec.values() if isinstance(spec, Mapping) else ()
        if not all(text is None or isinstance(text, str) for text in texts):
            raise InputError(
                f"The output {name} must describe each value in words, as {{a: Text}}."
            )
        return Output(
            name, None, choices, descriptions=tuple(" ".join((t or "").split()) for t in texts)
        )
    for kind, known in TYPES.items():
        if known.python and spec in (known.python, known.python | None):
            return Output(name, kind, optional=spec != known.python)
    if isinstance(spec, type) or hasattr(spec, "__args__"):
        return _shaped(name, shapes.schema_of(spec, f"The output {name}"))
    written = str(getattr(spec, "__name__", spec)).lower().replace("datetime.", "")
    kind, optional = re.subn(r"\s*\|\s*(?:none|null)$", "", written.strip())
    kind = next((key for key, known in TYPES.items() if kind in known.aliases), kind)
    if kind not in TYPES:
        raise InputError(
            f"The output {name} has the unknown type {written[:40]!r}. "
            f"{suggestion(kind, TYPES, 'types')} Allowed values go in a list, as [a, b]."
        )
    return Output(name, kind, optional=bool(optional))


def _loosely(value: Any) -> str:
    is_text = isinstance(value, str)
    return values.canonical(_loose_text(value) if is_text else value)


def strict_key(value: Any) -> str:
    """A key that ignores only the noise of floating point."""
    return values.canonical(_rounded(value, FLOAT_DIGITS))


def looser_keys(value: Any, choices: Collection[str]) -> tuple[str, str]:
    """Two keys: one ignores order and the wording of sentences, the other all free text too."""
    close = _rounded(value, CLOSE_DIGITS)

    def is_free(text: str) -> bool:
        return text not in choices and any(map(str.isalpha, text))

    def is_sentence(text: str) -> bool:
        return is_free(text) and words_in(text) >= SENTENCE

    return _unordered(close, is_sentence), _unordered(close, is_free)


def _loose_text(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def _sentence_words(value: Any) -> int:
    """The words of all the sentences in a value."""
    if isinstance(value, list | dict):
        return sum(map(_sentence_words, value.values() if isinstance(value, dict) else value))
    return words if isinstance(value, str) and (words := words_in(value)) >= SENTENCE else 0


def _choices_in(schema: Any) -> set[str]:
    """Every text that a schema lists as an allowed value."""
    if isinstance(schema, list):
        return {choice for part in schema for choice in _choices_in(part)}
    if not isinstance(schema, dict):
        return set()
    listed = schema["enum"] if isinstance(schema.get("enum"), list) else ()
    return {choice for choice in listed if isinstance(choice, str)} | _choices_in(
        [*schema.values()]
    )


def _rounded(value: Any, digits: int) -> Any:
    if isinstance(value, list):
        return [_rounded(item, digits) for item in value]
    if isinstance(value, dict):
        return {key: _rounded(item, digits) for key, item in value.items()}
    if not isinstance(value, Fraction):
        return value
    # However large an amount is, its cents count.
    context = Context(prec=max(digits, Decimal(int(value)).adjusted() + 4))
    return Fraction(context.divide(Decimal(value.numerator), Decimal(value.denominator)))


def _unordered(value: Any, is_ignored: Callable[[str], bool]) -> str:
    if isinstance(value, list):
        items = sorted(_unordered(item, is_ignored) for item in value)
        # Right samples also differ in how many texts they make of the same content.
        kept = [item for item in items if item != _FREE_TEXT] + [_FREE_TEXT] * (_FREE_TEXT in items)
        return f"[{','.join(kept)}]"
    if isinstance(value, dict):
        pairs = sorted(f"{key!r}:{_unordered(item, is_ignored)}" for key, item in value.items())
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, str):
        return _FREE_TEXT if is_ignored(value) else values.canonical(_loose_text(value))
    return values.canonical(value)
