"""Handles the JSON schemas of outputs that a pydantic model or a type hint describes."""

import datetime
import ipaddress
import re
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeGuard
from uuid import UUID

import pydantic
from pydantic import BaseModel, TypeAdapter, ValidationError

from ...state import values
from ...state.errors import Illegal, InputError

if TYPE_CHECKING:
    from .outputs import OutputType

Schema = dict[str, Any]

_DEEPEST = 12
_NOTES = ("title", "default", "examples", "$defs", "discriminator", "deprecated")
# What every provider can enforce. The rest is checked here.
_ENFORCED = ("type", "enum", "description", "minItems", "maxItems")
_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "over {}",
    "exclusiveMaximum": "under {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "pattern": "matching {}",
}
# For the types and formats of JSON Schema that no type of output has.
_NOUNS = {
    "null": "None",
    "object": "a record",
    "time": "a time of day, as 'HH:MM:SS'",
    "date-time": "a time, as 'YYYY-MM-DDTHH:MM:SS'",
    "duration": "a duration, as in 'P1DT2H30M'",
}


def is_model(given: object) -> TypeGuard[type[BaseModel]]:
    return isinstance(given, type) and issubclass(given, BaseModel)


def schema_of(kind: Any, what: str) -> Schema:
    """The JSON schema of a type, with no references. Raises `InputError`."""
    try:
        schema = TypeAdapter(kind).json_schema(by_alias=False)
    except Exception as error:
        raise InputError(f"{what} has no form in JSON: {str(error).splitlines()[0]}") from None
    return _inlined(schema, schema.get("$defs", {}), what, 0)


def _inlined(schema: Any, known: Schema, what: str, depth: int) -> Any:
    if not isinstance(schema, dict):
        return schema
    if depth > _DEEPEST:
        raise InputError(f"{what} holds itself, or is nested over {_DEEPEST} deep. Flatten it.")
    if "$ref" in schema:
        own = {key: part for key, part in schema.items() if key != "$ref"}
        named = {
            k: p for k, p in known[schema["$ref"].split("/")[-1]].items() if k != "description"
        }
        return _inlined(named | own, known, what, depth)
    found = {key: part for key, part in schema.items() if key not in _NOTES}
    for key, part in found.items():
        if key == "properties":
            found[key] = {n: _inlined(p, known, what, depth + 1) for n, p in part.items()}
        elif key in ("anyOf", "oneOf", "prefixItems"):
            found[key] = [_inlined(p, known, what, depth + 1) for p in part]
        elif key in ("items", "additionalProperties"):
            found[key] = _inlined(part, known, what, depth + 1)
    if "const" in found:
        found["enum"] = [found.pop("const")]
    # A Decimal may come as text, and our numbers are exact anyway.
    if [part.get("type") for part in found.get("anyOf", ())][:2] == ["number", "string"]:
        is_decimal = "pattern" in found["anyOf"][1]
        found["anyOf"] = [p for n, p in enumerate(found["anyOf"]) if n != 1 or not is_decimal]
    return found


def unwrapped(schema: Schema) -> tuple[Schema, bool]:
    """The schema without its alternative of None, and whether it had one."""
    if "anyOf" not in schema:
        return schema, False
    ways = [way for way in schema["anyOf"] if way.get("type") != "null"]
    rest = {key: part for key, part in schema.items() if key != "anyOf"}
    return (ways[0] if len(ways) == 1 else {"anyOf": ways}) | rest, len(ways) < len(schema["anyOf"])


def described(schema: Schema, types: Collection["OutputType"]) -> str:
    """A schema in the words of a prompt."""
    (own, is_optional), inner = unwrapped(schema), partial(described, types=types)
    if "enum" in own:
        text = f"one of {', '.join(values.show(values.normalise(v)) for v in own['enum'])}"
    elif ways := own.get("anyOf") or own.get("oneOf"):
        text = " or ".join(map(inner, ways))
    elif own.get("type") == "array":
        text = f"a list, each item {inner(own['items'])}" if own.get("items") else "a list"
    elif fields := own.get("properties"):
        parts = (f"{name!r}: {inner(part)}{_aside(part)}" for name, part in fields.items())
        text = f"a record {{{'; '.join(parts)}}}"
    else:
        nouns = _NOUNS | {t.format or t.json_type: t.noun for t in [*types][::-1]}
        form, text = own.get("format", ""), nouns.get(own.get("type", ""), "any value")
        text = nouns.get(form, f"{text} in the format {form}" if form else text)
    bounds = "".join(f", {said.format(own[key])}" for key, said in _BOUNDS.items() if key in own)
    return text + bounds + ", or None" * is_optional


def _aside(schema: Schema) -> str:
    return f" ({' '.join(schema['description'].split())})" if "description" in schema else ""


def for_reply(schema: Schema) -> Schema | None:
    """A closed schema that a provider can enforce, if there is one."""
    own, is_optional = unwrapped(schema)
    kind = own.get("type")
    reply = {key: own[key] for key in _ENFORCED if key in own}
    if kind == "array":
        reply["items"] = for_reply(own["items"]) if own.get("items") else None
    elif kind == "object":
        fields = {name: for_reply(part) for name, part in own.get("properties", {}).items()}
        reply |= {"properties": fields, "required": [*fields], "additionalProperties": False}
        kind = kind if fields and None not in fields.values() else None
    if kind is None or reply.get("items", ...) is None:
        return None
    return {"anyOf": [reply, {"type": "null"}]} if is_optional else reply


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


def fault_in(value: Any, schema: Schema, types: Collection["OutputType"]) -> str | None:
    """Where and how a value breaks a schema, if it does."""
    from jsonschema import Draft202012Validator, FormatChecker
    from jsonschema.exceptions import best_match

    formats = FormatChecker(["email"])
    for name, check in (
        _format_checks() | {t.format: t.accepts for t in types if t.format}
    ).items():
        formats.checks(name)(lambda text, check=check: not isinstance(text, str) or check(text))
    validator = Draft202012Validator(schema, format_checker=formats)
    if (error := best_match(validator.iter_errors(values.plain(value)))) is None:
        return None
    return "".join(f"[{step!r}]" for step in error.absolute_path) + f": {error.message[:200]}"


def require_valid(model: type[BaseModel], outputs: dict[str, Any]) -> None:
    """Check the outputs with the model's own validators. Raises `Illegal`."""
    try:
        model.model_validate_json(values.to_json(outputs), by_name=True)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the answer"
        raise Illegal(f"{where} is refused: {first['msg']}") from None
