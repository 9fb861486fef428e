"""Checks values: by pydantic where the user gave a model or a type hint, and else by a shape."""

import datetime
import ipaddress
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from dataclasses import fields, is_dataclass
from decimal import Decimal
from enum import Enum
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any
from uuid import UUID

import pydantic
from pydantic import BaseModel, RootModel, StringConstraints, TypeAdapter, ValidationError
from pydantic_core import SchemaError, to_jsonable_python

from ...state import values
from ...state.errors import Illegal
from .shapes import Schema, path_text

if TYPE_CHECKING:
    from .outputs import OutputType


class Invalid(Illegal):
    """Pydantic refused a value. `reasons` is by field, with "" for the value as a whole."""

    def __init__(self, reasons: Mapping[str, str]) -> None:
        super().__init__("; ".join(reasons.values()))
        self.reasons = reasons


def validated(adapter: TypeAdapter[Any], value: Any, name: str = "") -> Any:
    """The value as the user's validators leave it. Raises `Invalid`."""
    try:
        result = adapter.validate_json(values.to_json(value), by_name=True, by_alias=False)
        return values.normalise(_as_data(result))
    except ValidationError as error:
        reasons: dict[str, str] = {}
        for fault in error.errors():
            where = ".".join(map(str, filter(lambda s: s != "", (name, *fault["loc"]))))
            field = str(fault["loc"][0]) if fault["loc"] else ""
            shown = f" (it is {str(fault['input'])[:60]!r})" if fault["loc"] or name else ""
            reasons.setdefault(field, f"{where or 'the answer'} is refused: {fault['msg']}{shown}")
        raise Invalid(reasons) from None
    except Exception as error:  # pydantic passes on all but a ValueError and an AssertionError
        raised = f"a validator raised {type(error).__name__}: {str(error)[:200]}"
        raise Invalid({"": f"{name or 'the answer'} is refused: {raised}"}) from None


def _as_data(obj: Any) -> Any:
    """Not `model_dump`, which makes text of a Decimal, and follows serializers and `exclude`."""
    if isinstance(obj, RootModel):
        return _as_data(obj.root)
    if isinstance(obj, BaseModel):
        return {name: _as_data(getattr(obj, name)) for name in type(obj).model_fields}
    if is_dataclass(obj):
        return {field.name: _as_data(getattr(obj, field.name)) for field in fields(obj)}
    if isinstance(obj, Enum):
        return _as_data(obj.value)
    if isinstance(obj, Mapping):
        return {_as_data(key): _as_data(item) for key, item in obj.items()}
    if isinstance(obj, list | tuple | Set):
        return [_as_data(item) for item in obj]
    if isinstance(obj, pydantic.SecretStr):
        return obj.get_secret_value()
    is_value = isinstance(obj, str | int | float | Decimal | datetime.date | datetime.time | None)
    return obj if is_value else to_jsonable_python(obj)


def checker(shape: Schema, types: Collection["OutputType"]) -> Callable[[Any], str | None]:
    """A function that says where and how a value breaks a shape, if it does."""
    from jsonschema import Draft202012Validator, FormatChecker, validators
    from jsonschema.exceptions import best_match

    formats = FormatChecker(["email"])
    for name, check in (
        _format_checks() | {t.format: t.accepts for t in types if t.format}
    ).items():
        formats.checks(name)(lambda text, check=check: not isinstance(text, str) or check(text))
    keywords = {"pattern": _pattern, "multipleOf": _multiple_of}
    validator = validators.extend(Draft202012Validator, keywords)(shape, format_checker=formats)

    def fault_in(value: Any) -> str | None:
        error = best_match(validator.iter_errors(values.plain(value)))
        return error and f"{path_text(error.absolute_path)}: {error.message[:200]}"

    return fault_in


def _pattern(_: Any, pattern: str, value: Any, shape: Schema) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not _matcher(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


@cache
def _matcher(pattern: str) -> Callable[[str], object]:
    """Pydantic's regular expressions know `\\p{Lu}`, and only Python's know look-arounds."""
    try:
        return partial(_parses, TypeAdapter(Annotated[str, StringConstraints(pattern=pattern)]))
    except SchemaError:
        return re.compile(pattern).search


def _multiple_of(_: Any, step: float, value: Any, shape: Schema) -> Iterator[Exception]:
    """In floats, 19.99 is no multiple of 0.01."""
    from jsonschema import ValidationError

    if type(value) in (int, float, Decimal) and values.normalise(value) % values.normalise(step):
        yield ValidationError(f"{value} is not a multiple of {step}")


@cache
def _format_checks() -> dict[str, Callable[[str], bool]]:
    """Pydantic's own, since jsonschema lacks most of these unless other packages are there."""
    kinds: list[Any] = [datetime.time, datetime.datetime, datetime.timedelta, re.Pattern, UUID]
    kinds += [pydantic.AnyUrl, *(getattr(pydantic, f"UUID{version}") for version in "1345678")]
    for part in ("Address", "Interface", "Network"):
        kinds += [getattr(ipaddress, f"IPv{version}{part}") for version in "46"]
        kinds += [getattr(pydantic, f"IPvAny{part}")]
    return {a.json_schema()["format"]: partial(_parses, a) for a in map(TypeAdapter, kinds)}


def _parses(adapter: TypeAdapter[Any], text: str) -> bool:
    try:
        adapter.validate_python(text)
    except ValidationError:
        return False
    return True
