"""A schema's lists of allowed values, and the schema without the long ones."""

from collections.abc import Mapping
from typing import Any


def lists_in(schema: Any) -> list[list[Any]]:
    if isinstance(schema, list):
        return [values for part in schema for values in lists_in(part)]
    if not isinstance(schema, Mapping):
        return []
    own = [values] if isinstance(values := schema.get("enum"), list) and values else []
    return own + lists_in([part for key, part in schema.items() if not (own and key == "enum")])


def without_longer(schema: Any, longest: float) -> Any:
    if isinstance(schema, list):
        return [without_longer(part, longest) for part in schema]
    if not isinstance(schema, Mapping):
        return schema
    return {
        key: without_longer(part, longest)
        for key, part in schema.items()
        if not (key == "enum" and isinstance(part, list) and len(part) > longest)
    }
