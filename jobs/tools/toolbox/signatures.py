"""Writes a tool's JSON Schema as Python types and notes, which hold all that the schema says."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

_TYPES = {
    **{"string": "str", "integer": "int", "number": "float"},
    **{"boolean": "bool", "null": "None", "object": "dict"},
}
_CHOICES = ("anyOf", "oneOf", "allOf")
# Keywords that a type expresses, or that tell a model nothing. Any other goes into a note.
_EXPRESSED = {
    *("type", "enum", "const", "default", "properties", "required", "description", "title"),
    *("$ref", "$defs", "definitions", "$schema", "$id", *_CHOICES),
}


class SchemaNotation:
    """A definition that is used once is written in place, and any other goes by its name."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        uses = Counter(_references(root))
        self._named = [ref for ref in uses if uses[ref] > 1 and self._target(ref) is not None]

    def field(self, schema: Any, is_required: bool, path: tuple[str, ...] = ()) -> str:
        """The type of a parameter or a field, with its default if it is optional."""
        has_default = isinstance(schema, Mapping) and "default" in schema
        default = f" = {schema['default']!r}" if has_default else " = ..."
        return self._type(schema, path) + ("" if is_required else default)

    def notes(self, parameters: Mapping[str, Any]) -> Iterator[str]:
        """The description and the constraints of each parameter, and of each field within one."""
        for name, schema in parameters.items():
            yield from self._notes(name, schema)
        for ref in self._named:
            yield f"{_name(ref)} is {self._type(self._target(ref))}."
            yield from self._notes(_name(ref), self._target(ref))

    def _target(self, ref: str) -> Any:
        """None for a reference to another document, which is never fetched."""
        found: Any = self._root if ref.partition("/")[0] == "#" else None
        for key in ref.split("/")[1:]:
            found = found.get(key) if isinstance(found, Mapping) else None
        return found

    def _type(self, schema: Any, path: tuple[str, ...] = ()) -> str:
        """`path` holds the references that led here, since a schema may refer to itself."""
        if not isinstance(schema, Mapping):
            return "Any"
        if isinstance(ref := schema.get("$ref"), str):
            if ref in self._named or ref in path:
                return _name(ref)
            return self._type(self._target(ref), (*path, ref))
        if "enum" in schema or "const" in schema:
            return " | ".join(map(repr, schema.get("enum", [schema.get("const")])))
        kind = schema.get("type")
        choice = next((key for key in _CHOICES if schema.get(key)), None)
        if fields := schema.get("properties"):
            required = schema.get("required") or ()
            shown = ", ".join(
                f"{name!r}: {self.field(inner, name in required, path)}"
                for name, inner in fields.items()
            )
            return f"{{{shown}}}" + " | None" * (isinstance(kind, list) and "null" in kind)
        if choice or isinstance(kind, list):
            options = schema[choice] if choice else [{**schema, "type": one} for one in kind or ()]
            each = dict.fromkeys(self._type(option, path) for option in options)
            return (" & " if choice == "allOf" else " | ").join(each)
        if kind == "array":
            return f"list[{self._type(schema.get('items'), path)}]"
        if kind == "object" and isinstance(inner := schema.get("additionalProperties"), Mapping):
            return f"dict[str, {self._type(inner, path)}]"
        return _TYPES.get(str(kind), "Any")

    def _notes(self, name: str, schema: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
        if not isinstance(schema, Mapping):
            return
        inside = [schema.get(key) for key in ("items", "additionalProperties")]
        rest = {
            key: value
            for key, value in schema.items()
            if key not in _EXPRESSED
            and (key not in ("items", "additionalProperties") or isinstance(value, list))
        }
        said = [str(schema.get("description") or "").strip()]
        said += [json.dumps(rest, ensure_ascii=False, default=str)] if rest else []
        if any(said):
            yield f"{name}: {' '.join(filter(None, said))}"
        ref = schema.get("$ref")
        if isinstance(ref, str) and ref not in self._named and ref not in path:
            yield from self._notes(name, self._target(ref), (*path, ref))
        for option in (option for key in _CHOICES for option in schema.get(key) or ()):
            yield from self._notes(name, option, path)
        for inner in inside:
            yield from self._notes(f"{name}[]", inner, path)
        for field, inner in (schema.get("properties") or {}).items():
            yield from self._notes(f"{name}.{field}", inner, path)


def _name(ref: str) -> str:
    return "Arguments" if ref == "#" else ref.rpartition("/")[2]


def _references(schema: Any) -> Iterator[str]:
    if isinstance(schema, Mapping):
        if isinstance(ref := schema.get("$ref"), str):
            yield ref
        schema = list(schema.values())
    if isinstance(schema, list):
        for item in schema:
            yield from _references(item)
