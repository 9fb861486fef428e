"""A result as a person wants to read it."""

from typing import Any

from .values import to_json


def headline(result: Any) -> str:
    """The lone variable `value` stands for itself, and text needs no quotation marks."""
    if isinstance(result, dict) and list(result) == ["value"]:
        result = result["value"]
    return result if isinstance(result, str) else to_json(result)
