"""Reads the keys and texts of a task file's nodes, and names the line of any fault."""

import difflib
from collections.abc import Collection

from ..state.values import show
from .document import Node
from .textfile import LineError


def mapping_of(node: Node, what: str) -> dict[str, tuple[Node, Node]]:
    if not isinstance(node.content, dict):
        raise LineError(node.line, f"{what} must be a mapping; write it as 'key: value' pairs")
    return node.content


def fields_of(node: Node, known: Collection[str], what: str) -> dict[str, Node]:
    """The mapping's values, without the null ones."""
    fields = {}
    for name, (key, value) in mapping_of(node, what).items():
        if name not in known:
            nearest = nearest_to(name, known, 0.6)
            hint = f"did you mean '{nearest}'?" if nearest else f"use {', '.join(known)}"
            if value.is_null and not node.bare and not nearest:
                hint += ", and put text that holds a comma in quotes"
            raise LineError(key.line, f"unknown key {show(name, 40)} in {what}; {hint}")
        if not value.is_null:
            fields[name] = value
    return fields


def nearest_to(name: str, known: Collection[str], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(name[:50].lower(), known, 1, cutoff)), None)


def text_of(node: Node, what: str, comments: bool = False) -> str:
    if not isinstance(node.content, str):
        raise LineError(node.line, f"the {what} must be text; put it in quotes")
    if not comments:
        node.refuse_cut()
    if node.is_null or not node.content.strip():
        raise LineError(node.line, f"the {what} is empty; fill it in or remove it")
    if "\0" in node.content:
        raise LineError(node.line, f"the {what} holds a NUL character; remove it")
    return node.content.replace("\u00a0", " ").strip()
