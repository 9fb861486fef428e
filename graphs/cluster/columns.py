"""The columns that a job adds. Their Arrow types follow from the outputs, and never from values."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa

from ...files.typed_export import json_of
from ...jobs.rows import shapes
from ...jobs.rows.outputs import Output

_SCALARS = {
    "string": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
}
_CHOICES = {str: "string", int: "integer", float: "number", bool: "boolean"}
# The other columns that say what a row rests on are text.
_VERDICTS: dict[str, shapes.Schema] = {
    "margin": {"type": "integer"},
    "confidence": {"type": "number"},
}
_TEXT: shapes.Schema = {"type": "string"}


@dataclass(frozen=True)
class Column:
    heading: str
    shape: shapes.Schema
    verdict: str | None = None  # its usual name, such as "assurance", unless it is of an output

    @property
    def field(self) -> pa.Field:
        return pa.field(self.heading, arrow_type(self.shape))


def added_columns(outputs: Sequence[Output], headings: Sequence[str]) -> list[Column]:
    """The columns under the `headings` that the checked file has after the input's."""
    rest = iter(headings)

    def columns() -> Iterator[Column]:
        for output in outputs:
            yield Column(next(rest), output.full_shape)
            if output.is_sourced:
                yield Column(next(rest), _TEXT)
        for heading in rest:
            verdict = heading.rpartition("new_")[2]
            yield Column(heading, _VERDICTS.get(verdict, _TEXT), verdict)

    return list(columns())


def arrow_type(shape: shapes.Schema) -> pa.DataType:
    """A shape that no single Arrow type holds is JSON text."""
    kind, shape = _kind(shape)
    if kind == "array":
        return pa.list_(arrow_type(shape.get("items", _TEXT)))
    if kind == "object":
        return pa.struct({name: arrow_type(own) for name, own in shape["properties"].items()})
    return pa.date32() if kind == "date" else _SCALARS.get(kind, pa.string())


def arrow_value(value: Any, shape: shapes.Schema) -> Any:
    """The value as its `arrow_type` takes it. Raises `ValueError` if it does not fit."""
    kind, shape = _kind(shape)
    if value is None:
        return None
    if kind == "json":
        return json_of(value)
    if kind == "array" and isinstance(value, list):
        return [arrow_value(item, shape.get("items", _TEXT)) for item in value]
    if kind == "object" and isinstance(value, dict):
        return {name: arrow_value(value.get(name), s) for name, s in shape["properties"].items()}
    if kind == "date" and type(value) in (str, datetime.date):
        return datetime.date.fromisoformat(str(value))
    if kind == "number" and type(value) in (int, float, Decimal):
        return float(value)
    if _CHOICES.get(type(value)) == kind and (kind != "integer" or -(2**63) <= value < 2**63):
        return value
    raise ValueError(f"{json_of(value)} does not fit Arrow's type {arrow_type(shape)}")


def _kind(shape: shapes.Schema) -> tuple[str, shapes.Schema]:
    """A type of JSON Schema, or "date" or "json", and the shape without its alternative of None."""
    shape, _ = shapes.unwrapped(shape)
    kind = shape.get("type")
    if "enum" in shape:
        kinds = {_CHOICES.get(type(choice)) for choice in shape["enum"] if choice is not None}
        kind = "number" if kinds == {"integer", "number"} else len(kinds) == 1 and kinds.pop()
    if kind == "string" and shape.get("format") == "date":
        return "date", shape
    is_list = kind == "array" and (shape.get("items") or shape.get("uniqueItems"))
    is_record = kind == "object" and shape.get("properties")
    is_typed = isinstance(kind, str) and kind in _SCALARS
    is_closed = not (shape.get("prefixItems") or shape.get("additionalProperties"))
    return (str(kind) if is_typed or (is_closed and (is_list or is_record)) else "json"), shape
