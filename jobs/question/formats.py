"""A user's `response_format`: its schema for the models, and how its answers are compared."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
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

_WANTED = "a pydantic model, a dataclass, a TypedDict or the JSON schema of an object"


class AnswerParts(NamedTuple):
    """The values in an answer, each with its path, by how they are compared."""

    closed: list[Any]  # booleans, and values from a fixed list
    numbers: list[Any]
    names: list[Any]  # short texts
    has_prose: bool  # sentences, which are not voted on


class AnswerFormat:
    """Raises `InputError` if the format is no schema."""

    def __init__(self, given: Any) -> None:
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
        plain = self._adapter.dump_python(value, mode="json") if self._adapter else value
        leaves = sorted(_leaves(plain, ""), key=lambda leaf: leaf[0])
        prose = {path.partition("[")[0] for path, own in leaves if self._is_prose(own)}
        closed, numbers, names = [], [], []
        for path, own in leaves:
            if path.partition("[")[0] in prose or own in (None, ""):
                continue
            if isinstance(own, bool) or own in self._listed:
                closed.append((path, own))
            elif isinstance(own, str):
                names.append((path, " ".join(own.casefold().split()).rstrip(".")))
            else:
                numbers.append((path, int(own) if own == int(own) else own))
        return AnswerParts(closed, numbers, names, bool(prose))

    def spelt(self, answer: str, separator: str = "\n") -> str:
        """An answer for people to read, field by field."""
        if not isinstance(fields := json.loads(answer), dict):
            return answer
        return separator.join(
            f"{name}: {own if isinstance(own, str) else json.dumps(own, ensure_ascii=False)}"
            for name, own in fields.items()
        )

    def _is_prose(self, value: Any) -> bool:
        return isinstance(value, str) and words_in(value) >= SENTENCE and value not in self._listed


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, own in value.items():
            yield from _leaves(own, f"{path}.{name}")
    elif isinstance(value, list):
        for place, own in enumerate(value):
            yield from _leaves(own, f"{path}[{place}]")
    else:
        yield path, value
