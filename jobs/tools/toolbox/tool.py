"""One tool, whatever it was made from, and the check of arguments against its schema."""

import keyword
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from ....state.errors import Illegal
from ....state.text import suggestion
from .policy import Policy
from .schemas import fault_in, validator_of
from .signatures import Notation

# A parameter of this name is filled in by the executor, and hidden from the models.
KEY = "idempotency_key"
# A refusal repeats a tool's heading only up to this length, since the prompt has it already.
_LONGEST_USAGE = 1000


@dataclass(frozen=True)
class Tool:
    """`run` takes the arguments, the idempotency key and the seconds that it may take."""

    name: str
    description: str
    schema: Mapping[str, Any]
    run: Callable[[dict[str, Any], str, float], Any]
    hints: Mapping[str, Any] = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)
    connect: Callable[[], None] = lambda: None

    @cached_property
    def _declared(self) -> dict[str, Any]:
        return {k: v for k, v in self.schema.get("properties", {}).items() if k != KEY}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return spellings(self._declared)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self.in_python(self._declared)

    @cached_property
    def _required(self) -> list[str]:
        return [name for name in self.schema.get("required", ()) if name != KEY]

    def in_python(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Under the names that prompts, actions and policies use."""
        return {self._spellings.get(name, name): value for name, value in arguments.items()}

    def as_declared(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Under the tool's own names."""
        own = {spelt: name for name, spelt in self._spellings.items()}
        return {own.get(name, name): value for name, value in arguments.items()}

    @cached_property
    def signature(self) -> str:
        """The tool as a prompt lists it."""
        notes = self._notation.notes(self.parameters)
        about = " ".join(filter(None, [self.description.strip(), *notes]))
        return "  # ".join(filter(None, [self.heading, about]))

    @cached_property
    def heading(self) -> str:
        shown = [
            f"{self._spellings[name]}: {self._notation.field(schema, name in self._required)}"
            for name, schema in self._declared.items()
        ]
        return f"{self.name}({', '.join(shown)})"

    @cached_property
    def _notation(self) -> Notation:
        return Notation(self.schema)

    def bind(self, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments by name, validated. Raises `Illegal`."""
        is_short = len(self.heading) <= _LONGEST_USAGE
        usage = f"; write {self.heading}" if is_short else f"; see the description of {self.name}"
        if len(positional) > len(self.parameters):
            raise Illegal(f"there are too many arguments{usage}")
        arguments = dict(zip(self.parameters, positional, strict=False))
        is_open = self.schema.get("additionalProperties") not in (None, False)
        for written, value in named.items():
            name = self._spellings.get(written, written)
            if name in arguments:
                raise Illegal(f"{name} is given twice{usage}")
            if name not in self.parameters and (name == KEY or not is_open):
                hint = suggestion(name, self.parameters, "arguments")
                raise Illegal(f"{self.name} has no argument {name}. {hint}")
            arguments[name] = value
        if error := fault_in(for_json(self.as_declared(arguments)), self._validator):
            message, path = _shortened(error.message), list(error.absolute_path)
            if path:
                raise Illegal(f"{self._spellings.get(str(path[0]), path[0])}: {message}{usage}")
            for name, spelt in self._spellings.items():
                message = message.replace(repr(name), repr(spelt))
            raise Illegal(f"{message}{usage}")
        return arguments

    def given(self, arguments: Mapping[str, Any], key: str) -> dict[str, Any]:
        """What `run` hands to the tool itself."""
        return {
            **for_json(self.as_declared(arguments)),
            **({KEY: key} if KEY in self.schema.get("properties", ()) else {}),
        }

    @cached_property
    def _validator(self) -> Any:
        asked = {"properties": self._declared, "required": self._required}
        return validator_of({**self.schema, **asked})


def identifier(name: str) -> str:
    """A tool's name as Python can call it."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return f"tool_{name}" if not name[:1].isalpha() or keyword.iskeyword(name) else name


def spellings(names: Collection[str]) -> dict[str, str]:
    """Each parameter's name as Python takes it. No spelling is another parameter's name."""
    spelt: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name)  # as Python's parser does
        if not plain.isidentifier():
            plain = "".join(c if f"a{c}".isidentifier() else " " for c in plain)
            plain = "_".join(plain.split())
        if not plain.isidentifier():
            plain = f"arg_{plain}"
        while keyword.iskeyword(plain) or (plain != name and plain in {*names, *spelt.values()}):
            plain += "_"
        spelt[name] = plain
    return spelt


def for_json(value: Any) -> Any:
    """A copy with floats in place of fractions."""
    if isinstance(value, list):
        return [for_json(item) for item in value]
    if isinstance(value, Mapping):
        return {key: for_json(item) for key, item in value.items()}
    return float(value) if isinstance(value, Fraction) else value


def _shortened(message: str) -> str:
    return message if len(message) <= 240 else f"{message[:120]}…{message[-120:]}"
