"""Shapes: the JSON schemas that describe outputs, with a few keywords of our own.

A task file's keys and a pydantic field's `json_schema_extra` both end up as those keywords.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeGuard

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from ...models.schemas import lists_in, parts_of
from ...state import values
from ...state.errors import InputError

if TYPE_CHECKING:
    from .outputs import OutputType

Schema = dict[str, Any]
Path = tuple[str | int, ...]

FROM_TEXT, TOLERANCE, FREE_TEXT, COMPUTED = "from_text", "tolerance", "free_text", "computed"
DEEPEST = 12

# What holds for a list or a record holds for all that is in it.
_INHERITED = (FROM_TEXT, TOLERANCE)
_NOTES = ("title", "default", "examples", "$defs", "discriminator", "deprecated")
# What every provider can enforce. The rest is checked here.
_ENFORCED = ("type", "description", "minItems", "maxItems")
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
    "multipleOf": "a multiple of {}",
}
# For the types and formats of JSON Schema that no type of output has.
_NOUNS = {
    "null": "None",
    "object": "a record",
    "time": "a time of day, as 'HH:MM:SS'",
    "date-time": "a time, as 'YYYY-MM-DDTHH:MM:SS'",
    "zoned-date-time": "a time with its offset from UTC, as 'YYYY-MM-DDTHH:MM:SS+HH:MM'",
    "duration": "a duration, as in 'P1DT2H30M'",
}


def is_model(given: object) -> TypeGuard[type[BaseModel]]:
    return isinstance(given, type) and issubclass(given, BaseModel)


class _ShapeGenerator(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> Schema:
        """A number and never text, since our numbers are exact anyway."""
        found = super().decimal_schema(schema)
        return next((way for way in found.get("anyOf", ()) if way["type"] == "number"), found)

    def datetime_schema(self, schema: Any) -> Schema:
        is_zoned = schema.get("tz_constraint") not in (None, "naive")
        return super().datetime_schema(schema) | ({"format": "zoned-date-time"} if is_zoned else {})


def schema_of(kind: Any, what: str) -> Schema:
    """The JSON schema of a type, with no references. Raises `InputError`."""
    try:
        schema = TypeAdapter(kind).json_schema(by_alias=False, schema_generator=_ShapeGenerator)
    except Exception as error:
        raise InputError(f"{what} has no form in JSON: {str(error).splitlines()[0]}") from None
    return _inlined(schema, schema.get("$defs", {}), what, 0)


def _inlined(schema: Any, known: Schema, what: str, depth: int) -> Any:
    if not isinstance(schema, dict):
        return schema
    if depth > DEEPEST:
        raise InputError(f"{what} holds itself, or is nested over {DEEPEST} deep. Flatten it.")
    if "$ref" in schema:
        own = {key: part for key, part in schema.items() if key != "$ref"}
        return _inlined(known[schema["$ref"].split("/")[-1]] | own, known, what, depth)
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
    return found


def optional(schema: Schema) -> Schema:
    return schema if unwrapped(schema)[1] else {"anyOf": [schema, {"type": "null"}]}


def partial_shape(schema: Schema) -> Schema:
    """The shape of what one part of a document may give: None, or a record with fields of None."""
    own = {key: part for key, part in unwrapped(schema)[0].items() if key != "minItems"}
    if "properties" in own:
        own["properties"] = {key: partial_shape(part) for key, part in own["properties"].items()}
    return optional(own)


def unwrapped(schema: Schema) -> tuple[Schema, bool]:
    """The schema without its alternative of None, and whether it had one."""
    if "anyOf" not in schema:
        return schema, False
    ways = [way for way in schema["anyOf"] if way.get("type") != "null"]
    rest = {key: part for key, part in schema.items() if key != "anyOf"}
    return (ways[0] if len(ways) == 1 else {"anyOf": ways}) | rest, len(ways) < len(schema["anyOf"])


def has(schema: Schema, keyword: str) -> bool:
    """Whether a keyword is set anywhere in a shape."""
    return any(part.get(keyword) for part in parts_of(schema))


def choices_in(schema: Schema) -> set[str]:
    """Every text that a shape lists as an allowed value."""
    return {choice for listed in lists_in(schema) for choice in listed if isinstance(choice, str)}


def inherited(inner: Schema, outer: Schema) -> Schema:
    """A record's field with allowed values is a judgement, which does not stand in the text."""
    own, _ = unwrapped(inner)
    if "enum" in own and "properties" in outer:
        return inner
    return inner | {key: outer[key] for key in _INHERITED if key in outer and key not in own}


def within(schema: Schema, step: str | int) -> Schema:
    """The shape of a record's field or of a list's item, or an empty one if it is not known."""
    own, _ = unwrapped(schema)
    if own.get("type") == "array" and isinstance(step, int):
        inner = [*own.get("prefixItems", ())[step:], own.get("items")][0]
    else:
        inner = own.get("properties", {}).get(step, own.get("additionalProperties"))
    return inherited(inner if isinstance(inner, dict) else {}, own)


def leaves(value: Any, schema: Schema, path: Path = ()) -> Iterator[tuple[Path, Any, Schema]]:
    """Each single value within a value, with its path and its shape."""
    if not isinstance(value, list | dict):
        yield path, value, unwrapped(schema)[0]
        return
    for step, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, within(schema, step), (*path, step))


def path_text(path: Iterable[str | int]) -> str:
    """As in `[0].amount`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)


def tidied(value: Any, schema: Schema) -> Any:
    """The value with each allowed value in its own spelling, and each set in one order."""
    own, _ = unwrapped(schema)
    if isinstance(value, dict):
        return {key: tidied(item, within(own, key)) for key, item in value.items()}
    if isinstance(value, str) and value not in (choices := own.get("enum", [value])):
        return next((c for c in choices if str(c).casefold() == value.strip().casefold()), value)
    if not isinstance(value, list):
        return value
    items = [tidied(item, within(own, place)) for place, item in enumerate(value)]
    if not own.get("uniqueItems"):
        return items
    order = values.normalise(unwrapped(within(own, 0))[0].get("enum", []))

    def rank(item: Any) -> tuple[int, Any, str]:
        size = item if hasattr(item, "denominator") else 0
        return order.index(item) if item in order else len(order), size, values.canonical(item)

    return sorted({values.canonical(item): item for item in items}.values(), key=rank)


def described(schema: Schema, types: Collection["OutputType"]) -> str:
    """A schema in the words of a prompt."""
    (own, is_optional), inner = unwrapped(schema), partial(described, types=types)
    if "enum" in own:
        meanings = own.get("meanings") or [""] * len(own["enum"])
        shown = (values.show(values.normalise(choice)) for choice in own["enum"])
        pairs = zip(shown, meanings, strict=True)
        text = f"one of {', '.join(f'{a} ({b})' if b else a for a, b in pairs)}"
    elif ways := own.get("anyOf") or own.get("oneOf"):
        text = " or ".join(map(inner, ways))
    elif own.get("type") == "array":
        text = "a list with no repeats" if own.get("uniqueItems") else "a list"
        if items := own.get("items"):
            text += f", each item {inner(items)}{_aside(items)}"
    elif fields := own.get("properties"):
        parts = (f"{name!r}: {inner(part)}{_aside(part)}" for name, part in fields.items())
        text = f"a record {{{'; '.join(parts)}}}"
    else:
        nouns = _NOUNS | {t.format or t.json_type: t.noun for t in [*types][::-1]}
        form, text = own.get("format", ""), nouns.get(own.get("type", ""), "any value")
        text = nouns.get(form, f"{text} in the format {form}" if form else text)
    bounds = "".join(f", {said.format(own[key])}" for key, said in _BOUNDS.items() if key in own)
    return text + bounds + as_written(own) + ", or None" * is_optional


def as_written(own: Schema) -> str:
    """The words that ask for a value from the row's text."""
    if not own.get(FROM_TEXT):
        return ""
    is_copied = own.get("type") == "string" and "format" not in own
    return ", copied exactly from the text" if is_copied else ", which the text states"


def _aside(schema: Schema) -> str:
    return f" ({' '.join(schema['description'].split())})" if "description" in schema else ""


def for_reply(schema: Schema) -> Schema | None:
    """A closed schema that a provider can enforce, if there is one."""
    own, is_optional = unwrapped(schema)
    if "enum" in own:
        return _listed([*own["enum"], *[None] * is_optional])
    if ways := own.get("anyOf") or own.get("oneOf"):
        replies = [*map(for_reply, ways), *[{"type": "null"}] * is_optional]
        return None if None in replies else {"anyOf": replies}
    kind = own.get("type")
    reply = {key: own[key] for key in _ENFORCED if key in own} | enforced_format(own)
    if kind == "array":
        reply["items"] = for_reply(own["items"]) if own.get("items") else None
    elif kind == "object":
        fields = {name: for_reply(part) for name, part in own.get("properties", {}).items()}
        reply |= {"properties": fields, "required": [*fields], "additionalProperties": False}
        kind = kind if fields and None not in fields.values() else None
    if kind is None or reply.get("items", ...) is None:
        return None
    return {"anyOf": [reply, {"type": "null"}]} if is_optional else reply


def enforced_format(own: Schema) -> Schema:
    """Keeps a model from copying a date in the text's spelling. Providers differ on the rest."""
    return {"format": "date"} if own.get("format") == "date" else {}


def _listed(choices: list[Any]) -> Schema:
    """Providers want one type for each list of allowed values."""
    kinds = {str: "string", bool: "boolean", int: "integer", type(None): "null"}
    groups: dict[str, list[Any]] = {}
    for choice in choices:
        groups.setdefault(kinds.get(type(choice), "number"), []).append(choice)
    ways = [
        {"type": kind} | ({} if kind == "null" else {"enum": own}) for kind, own in groups.items()
    ]
    return ways[0] if len(ways) == 1 else {"anyOf": ways}
