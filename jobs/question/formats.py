"""A user's `response_format`: its schema for the models, and how its answers are compared."""

import json
from bisect import insort
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from decimal import MAX_PREC, Context, Decimal
from enum import Enum
from typing import Any, NamedTuple, cast

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from referencing import Registry
from typing_extensions import is_typeddict

from ...models.schemas import lists_in, parts_of
from ...state.errors import Illegal, InputError
from ...state.text import SENTENCE, words_in

_EXACT = Context(prec=MAX_PREC)
_WANTED = "a pydantic model, a dataclass, a TypedDict or the JSON schema of an object"


class AnswerParts(NamedTuple):
    """The values in an answer, each with its path, by how they are compared."""

    closed: list[Any]  # booleans, and values from a fixed list
    exact: list[Any]  # numbers, dates and the like
    names: list[Any]  # short texts
    # The fields that hold sentences, and are not voted on, each with any other values in its list.
    prose: dict[str, list[Any]]


class AnswerFormat:
    """Raises `InputError` if the format is no schema."""

    def __init__(self, given: Any) -> None:
        if type(given).__module__.startswith("langchain."):  # a strategy, as `create_agent` takes
            given = getattr(given, "schema", given)
        is_class = isinstance(given, type) and given is not BaseModel
        is_type = is_class and (
            issubclass(given, BaseModel) or is_dataclass(given) or is_typeddict(given)
        )
        if not (is_type or (isinstance(given, Mapping) and given.get("properties"))):
            raise InputError(f"`response_format` must be {_WANTED}, and is {given!r:.80}.")
        try:
            self._adapter = TypeAdapter[Any](cast(Any, given)) if is_type else None
            whole = self._adapter.json_schema() if self._adapter else json.loads(json.dumps(given))
            Draft202012Validator.check_schema(whole)
            # A reference is to the root of a schema, and this one is nested in that of a reply.
            self.schema: dict[str, Any] = dereference_refs(whole, skip_keys=())
        except (PydanticUserError, SchemaError, KeyError, TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise InputError(f"`response_format` has no JSON schema: {cause}") from None
        self._validator = Draft202012Validator(whole, registry=Registry())
        for key in ("$defs", "definitions", "$schema"):
            self.schema.pop(key, None)
        # Providers enforce only a schema whose objects are closed.
        for part in [*parts_of(self.schema)]:
            if isinstance(part, dict) and "properties" in part:
                part.setdefault("additionalProperties", False)
        self._listed = {
            value for own in lists_in(self.schema) for value in own if isinstance(value, str)
        }

    def load(self, answer: str) -> Any:
        """The answer as the user's type. Raises `Illegal` if it does not fit."""
        if self._adapter is None:
            if fault := best_match(self._validator.iter_errors(value := json.loads(answer))):
                raise Illegal(f"it does not fit the format: {fault.json_path}: {fault.message}")
            return value
        try:
            return self._adapter.validate_json(answer)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, e['loc'])) or 'answer'}: {e['msg']}" for e in error.errors()
            )
            raise Illegal(f"it does not fit the format: {'; '.join(faults)}") from None

    def parts(self, answer: str) -> AnswerParts:
        """Sort the values of an answer that fits. A list that holds a sentence counts as prose."""
        value = self.load(answer)
        plain = self._adapter.dump_python(value) if self._adapter else value
        leaves = sorted(_leaves(plain, ""), key=lambda leaf: leaf[0])
        prose = {path.partition("[")[0]: [] for path, own in leaves if self._is_prose(own)}
        parts = AnswerParts([], [], [], prose)
        for path, own in leaves:
            if own is None or own == "" or self._is_prose(own):
                continue
            if isinstance(own, bool | Enum) or (isinstance(own, str) and own in self._listed):
                kind, own = parts.closed, str(own)
            elif isinstance(own, str) and any(map(str.isalpha, own)):
                kind, own = parts.names, " ".join(own.casefold().split()).rstrip(".")
            else:
                is_number = isinstance(own, int | float | Decimal)
                kind, own = (
                    parts.exact,
                    str(Decimal(str(own)).normalize(_EXACT) if is_number else own),
                )
            if (field := path.partition("[")[0]) in prose:
                insort(prose[field], own)
            else:
                kind.append((path, own))
        return parts

    def reworded(self, answer: str, other: str) -> str:
        """The answer with each field of `other` that fits, and changes nothing that is voted on."""
        fields, offered, voted = json.loads(answer), json.loads(other), self.parts(answer)[:3]
        if not (isinstance(fields, dict) and isinstance(offered, dict)):
            return answer
        for name, value in offered.items():
            with suppress(Illegal):
                if value and self.parts(json.dumps(fields | {name: value}))[:3] == voted:
                    fields[name] = value
        return json.dumps(fields, ensure_ascii=False)

    def differences(self, answer: str, other: str) -> str:
        """The fields in which `other` differs from an answer, on one line. Sentences come last."""
        fields, others = json.loads(answer), json.loads(other)
        if not (isinstance(fields, dict) and isinstance(others, dict)):
            return other
        unlike = {name: own for name, own in others.items() if own != fields.get(name)}
        voted = {name: own for name, own in unlike.items() if not self._is_prose(own)}
        return _on_one_line(voted or unlike or others)

    def _is_prose(self, value: Any) -> bool:
        return isinstance(value, str) and words_in(value) >= SENTENCE and value not in self._listed


def spelt(answer: str) -> str:
    """An answer in a format for people to read: a line for each field, and for each item."""
    if not isinstance(fields := json.loads(answer), dict):
        return answer
    lines: list[str] = []
    for name, own in fields.items():
        if isinstance(own, list) and own:
            lines += [f"{name}:", *(f"- {_on_one_line(item)}" for item in own)]
        elif own is not None:
            lines.append(f"{name}: {_on_one_line(own)}")
    return "\n".join(lines) or answer


def _on_one_line(value: Any) -> str:
    if isinstance(value, dict) and value:
        return "; ".join(f"{name}: {_on_one_line(own)}" for name, own in value.items())
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, own in value.items():
            yield from _leaves(own, f"{path}.{name}")
    elif isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=str)
        for place, own in enumerate(items):
            yield from _leaves(own, f"{path}[{place}]")
    else:
        yield path, value
