"""Reads what the user wrote under `outputs`: types, allowed values, mappings of keys, or a model.

Each becomes a shape first, so that an output is the same thing however it was written.
"""

import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from ...state import values
from ...state.errors import InputError
from ...state.text import suggestion
from . import shapes
from .outputs import TYPES, Output
from .shapes import COMPUTED, FREE_TEXT, FROM_TEXT, TOLERANCE, Schema

KEYS = ("type", "description", "of", "fields", FROM_TEXT, TOLERANCE, COMPUTED)
_RECORD = "record"
_OR_NONE = re.compile(r"\s*\|\s*(?:none|null)$")
_SEVERAL = "For several values, write {type: set, of: [a, b]} or {type: list, of: str}."


def outputs_of(given: Any) -> list[Output]:
    """The outputs that the user's mapping or pydantic model describes. Raises `InputError`."""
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


def _output(name: str, spec: Any) -> Output:
    if isinstance(spec, Output):
        return spec
    output = _shaped(name, _shape(name, spec))
    kind = spec["type"] if _has_keys(spec) else spec
    is_hint = _is_hint(kind) and _kind(kind) is None
    return replace(output, adapter=TypeAdapter(kind)) if is_hint else output


def _shaped(name: str, schema: Schema) -> Output:
    _require_fitting(name, schema)
    own, optional = shapes.unwrapped(schema)
    marks = {key: own[key] for key in (FROM_TEXT, TOLERANCE, COMPUTED) if key in own}
    marks["meaning"] = " ".join(own.get("description", "").split())
    if "enum" in own:
        choices = tuple(values.normalise([*own["enum"], *[None] * optional]))
        return Output(name, None, choices, descriptions=tuple(own.get("meanings", ())), **marks)
    fitting = (kind for kind, known in TYPES.items() if known.shape.items() <= own.items())
    kind = max(fitting, key=lambda kind: len(TYPES[kind].shape), default=None)
    has_more = kind is None or own.keys() - {*TYPES[kind].shape, "description", *marks}
    shape = schema if has_more else None
    return Output(name, kind or _RECORD, optional=optional, shape=shape, **marks)


def _shape(where: str, spec: Any, depth: int = 0) -> Schema:
    if depth > shapes.DEEPEST:
        raise InputError(f"The output {where} is nested over {shapes.DEEPEST} deep. Flatten it.")
    if _has_keys(spec):
        return _from_keys(where, spec, depth)
    if _is_record(spec):
        return _record(where, spec, depth)
    if isinstance(spec, list | tuple | Mapping):
        return _choices(where, spec)
    if found := _kind(spec):
        kind, is_optional = found
        shape = {"type": "object"} if kind == _RECORD else TYPES[kind].shape
        return shapes.optional(shape) if is_optional else shape
    if _is_hint(spec):
        return shapes.schema_of(spec, f"The output {where}")
    written = str(getattr(spec, "__name__", spec))
    raise InputError(
        f"The output {where} has the unknown type {written.lower()[:40]!r}. "
        f"{suggestion(written.lower(), [*TYPES, _RECORD], 'types')} "
        "Allowed values go in a list, as [a, b]."
    )


def _is_hint(spec: Any) -> bool:
    return isinstance(spec, type) or hasattr(spec, "__args__")


def _kind(spec: Any) -> tuple[str, bool] | None:
    """The type that a name or a plain class stands for, and whether it may be None."""
    if not isinstance(spec, str):
        known = ((kind, own.python) for kind, own in TYPES.items() if own.python)
        return next(((k, spec != own) for k, own in known if spec in (own, own | None)), None)
    name, is_optional = _OR_NONE.subn("", spec.lower().replace("datetime.", "").strip())
    kind = next((key for key, known in TYPES.items() if name in known.aliases), name)
    return (kind, bool(is_optional)) if kind in (*TYPES, _RECORD) else None


def _is_type(spec: Any) -> bool:
    return isinstance(spec, list | tuple | Mapping) or _is_hint(spec) or bool(_kind(spec))


def _has_keys(spec: Any) -> bool:
    """Whether a mapping holds an output's keys, and not allowed values or a record's fields."""
    if not isinstance(spec, Mapping) or not spec:
        return False
    if spec.keys() <= {*KEYS}:
        return True
    others = [value for key, value in spec.items() if key not in KEYS]
    is_typed = "type" in spec and _is_type(spec["type"]) and not all(map(_is_type, others))
    return is_typed or any(isinstance(spec.get(key), bool) for key in (FROM_TEXT, COMPUTED))


def _is_record(spec: Any) -> bool:
    """Allowed values may be described as "Text" or "Date", so only a type's own name counts."""
    if not isinstance(spec, Mapping) or not spec:
        return False
    return all(_is_type(v) and not (isinstance(v, str) and v[0].isupper()) for v in spec.values())


def _from_keys(where: str, spec: Mapping[str, Any], depth: int) -> Schema:
    if unknown := next((str(key) for key in spec if key not in KEYS), None):
        hint = suggestion(unknown, KEYS, "keys")
        raise InputError(f"The output {where} has the unknown key {unknown!r}. {hint}")
    if "type" not in spec:
        raise InputError(f"The output {where} needs a type, as {{type: str, description: …}}.")
    if not isinstance(description := spec.get("description") or "", str):
        raise InputError(f"The description of the output {where} must be a text.")
    own, is_optional = shapes.unwrapped(_shape(where, spec["type"], depth + 1))
    if {"of", "fields"} <= spec.keys():
        raise InputError(f"The output {where} takes `of` or `fields`, and not both.")
    if "fields" in spec:
        own = _with_fields(where, own, _record(where, spec["fields"], depth))
    if "of" in spec:
        own = _with_items(where, own, _shape(where, spec["of"], depth + 1))
    marks = {key: spec[key] for key in (FROM_TEXT, TOLERANCE, COMPUTED) if key in spec}
    marks |= {"description": description} if description else {}
    return (shapes.optional(own) if is_optional else own) | marks


def _with_fields(where: str, own: Schema, record: Schema) -> Schema:
    if own.get("type") not in ("object", "array"):
        raise InputError(f"The output {where} has fields, so its type must be record or list.")
    return record if own["type"] == "object" else {**own, "items": record}


def _with_items(where: str, own: Schema, items: Schema) -> Schema:
    if own.get("type") != "array":
        raise InputError(
            f"The output {where} has `of`, so its type must be set or list. For one of several "
            "values, write {type: [a, b]}."
        )
    return {**own, "items": items}


def _record(where: str, fields: Any, depth: int) -> Schema:
    if not isinstance(fields, Mapping) or not fields:
        raise InputError(f"The fields of {where} must give each name a type, as {{city: str}}.")
    shaped = {str(key): _shape(f"{where}.{key}", own, depth + 1) for key, own in fields.items()}
    closed = {"required": [*shaped], "additionalProperties": False}
    return {"type": "object", "properties": shaped, **closed}


def _choices(where: str, spec: list[Any] | tuple[Any, ...] | Mapping[Any, Any]) -> Schema:
    if not spec:
        raise InputError(f"The output {where} allows no value. List at least one.")
    is_one_type = len(spec) == 1 and not isinstance(spec, Mapping) and _is_type(spec[0])
    if is_one_type or any(isinstance(own, list | tuple | Mapping) for own in spec):
        raise InputError(f"The output {where} must list single values, as [a, b]. {_SEVERAL}")
    try:
        choices = values.plain(values.normalise(list(spec)))
    except ValueError as error:
        raise InputError(f"The output {where} cannot be used: {error}.") from None
    if not isinstance(spec, Mapping):
        return {"enum": choices}
    if not all(text is None or isinstance(text, str) for text in spec.values()):
        raise InputError(
            f"The output {where} must describe each value in words, as {{a: Text}}, or have a "
            "type, as {type: str, description: …}."
        )
    return {"enum": choices, "meanings": [" ".join((t or "").split()) for t in spec.values()]}


def _require_fitting(where: str, schema: Schema) -> None:
    """Each of our own keywords must suit the type that it stands on."""
    own, _ = shapes.unwrapped(schema)
    kind, tolerance = own.get("type"), own.get(TOLERANCE, 0)
    is_computed, is_read = own.get(COMPUTED), own.get(FROM_TEXT)
    fault = None
    if wrong := [
        k for k in (FROM_TEXT, FREE_TEXT, COMPUTED) if type(own.get(k, False)) is not bool
    ]:
        fault = f"its {wrong[0]} must be true or false"
    elif isinstance(tolerance, bool) or not _is_size(tolerance):
        fault = "its tolerance must be a number of 0 or more, such as 0.1"
    elif tolerance and not _has_numbers(own):
        fault = "only a number can have a tolerance"
    elif own.get(FREE_TEXT) and kind != "string":
        fault = "only a text can be free text"
    elif is_read and kind == "boolean":
        fault = "True and False do not stand in a text, so take from_text out"
    elif is_read and (is_computed or own.get(FREE_TEXT)):
        fault = "from_text is for a value that is copied. For a quotation, use the type str"
    if fault:
        raise InputError(f"The output {where} cannot be used: {fault}.")
    for key, inner in own.get("properties", {}).items():
        _require_fitting(f"{where}.{key}", inner)
    if isinstance(own.get("items"), dict):
        _require_fitting(where, own["items"])


def _is_size(number: Any) -> bool:
    try:
        return 0 <= number < math.inf
    except TypeError:
        return False


def _has_numbers(shape: Schema) -> bool:
    kinds = {part.get("type") for part in shapes.parts_of(shape) if "enum" not in part}
    return bool(kinds & {"number", "integer"})
