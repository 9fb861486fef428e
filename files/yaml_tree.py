"""Parses YAML and JSON into a tree that keeps each scalar as it was written, and its line.

The usual loaders round numbers, read `007` as 7 and `NO` as false, drop duplicate keys and forget
where things stood. Here the reader of each key decides what its text means, by calling `to_value`,
`text_of` or `fields_of`, which name the line of any fault.
"""

import difflib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import yaml

from ..state.values import MAX_DEPTH, normalise, show
from .textfile import LineError

MAX_NODES = 5_000_000
MAX_ALIASED_NODES = 1_000_000

_JSON_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[][{}\n]|[^][{}\s,:"]+')
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9](?:_?[0-9])*+)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WITH_COMMA = re.compile(r"[-+]?[0-9][0-9.]*,[0-9][0-9,.]*")
_WHOLE_KEY = re.compile(r"0|-?[1-9][0-9]{0,17}")
_HASH_IN_TEXT = re.compile(r"[ \t]+#[^\s#]| # (?:[0-9]|of\b)")
_NULLS = ("", "~", "null", "Null", "NULL")
_TOO_DEEP = f"this is nested more than {MAX_DEPTH} deep; flatten it"
_QUOTE = "put text that holds ': ' or starts with a symbol in quotes"


@dataclass(slots=True)
class Node:
    """Text, a list of nodes, or a dict from each key's text to the nodes of key and value."""

    content: "str | list[Node] | dict[str, tuple[Node, Node]]"
    line: int
    bare: bool  # Text without quotes, or a collection without brackets.
    source: str = ""  # The whole YAML document, of which this node is [start:end].
    start: int = 0
    end: int = 0

    @property
    def is_null(self) -> bool:
        return self.bare and self.content in _NULLS

    def refuse_cut(self) -> None:
        """Raises if a `#` that looks like part of the text was taken for a comment."""
        if self.bare and _HASH_IN_TEXT.match(self.source, self.end):
            raise LineError(
                self.line,
                "YAML drops everything from the '#' on; put the whole text in quotes, "
                "or give a comment two spaces before the '#' and one after",
            )


class _Builder:
    """Assembles nodes without recursion, and stops as soon as a limit is passed."""

    def __init__(self) -> None:
        self.roots: list[Node] = []
        self.open: list[tuple[Node, list[Node]]] = []
        self.count = 0

    def add(self, node: Node) -> None:
        self.count += 1
        if self.count > MAX_NODES:
            raise LineError(node.line, f"the file has more than {MAX_NODES:,} items; split it")
        (self.open[-1][1] if self.open else self.roots).append(node)

    def begin(self, node: Node) -> None:
        if len(self.open) >= MAX_DEPTH:
            raise LineError(node.line, _TOO_DEEP)
        self.add(node)
        self.open.append((node, []))

    def finish(self) -> Node:
        node, children = self.open.pop()
        node.content = children if isinstance(node.content, list) else _pairs(children)
        return node


def _pairs(children: list[Node]) -> dict[str, tuple[Node, Node]]:
    pairs: dict[str, tuple[Node, Node]] = {}
    merged: dict[str, tuple[Node, Node]] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.content, str):
            raise LineError(key.line, f"a key must be text; {_QUOTE}")
        if key.content in pairs:
            first = pairs[key.content][0].line
            raise LineError(
                key.line, f"the key {show(key.content, 40)} is on line {first} already; keep one"
            )
        if key.bare and key.content == "<<":
            for base in value.content if isinstance(value.content, list) else [value]:
                if not isinstance(base.content, dict):
                    raise LineError(key.line, "'<<' merges mappings only; give it one's alias")
                merged = base.content | merged
        else:
            pairs[key.content] = (key, value)
    return merged | pairs if merged else pairs


def parse_json(text: str) -> Node | None:
    """The document's root, or None if it is empty."""
    if not text.strip():
        return None
    try:
        json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise LineError(
            error.lineno,
            f"broken JSON at column {error.colno} ({error.msg.removesuffix(' at')}); "
            "JSON needs straight double quotes, and allows no comments or trailing commas",
        ) from None
    except RecursionError:
        pass  # The builder reports it, with a line.
    builder, line = _Builder(), 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token[0] == '"':
            builder.add(Node(_unescaped(token, line), line, False))
        elif token in "[{":
            builder.begin(Node([] if token == "[" else {}, line, False))
        elif token in "]}":
            builder.finish()
        elif token in ("NaN", "Infinity", "-Infinity"):
            raise LineError(line, f"{token} is not a finite number; write a number or null")
        else:
            builder.add(Node(token, line, True))
    return builder.roots[0]


def _unescaped(token: str, line: int) -> str:
    try:
        return normalise(json.loads(token)) if "\\" in token else token[1:-1]
    except ValueError as error:
        raise LineError(line, f"{error}; correct its \\u escapes") from None


def parse_yaml(text: str) -> Node | None:
    """The document's root, or None if it is empty."""
    # YAML would take a no-break space, as pasted from a web page, for part of a key.
    if odd := re.search(r"(?m)^ *(?:- *|\w+:)?[\u00a0\u2007\u202f\u3000]", text):
        raise LineError(
            text.count("\n", 0, odd.start()) + 1,
            "this line is laid out with a no-break or wide space; retype it with plain spaces",
        )
    try:
        roots = [root for root in _yaml_documents(text) if not root.is_null]
    except yaml.YAMLError as error:
        raise _broken_yaml(error, text) from None
    if len(roots) > 1:
        raise LineError(roots[1].line, "a second YAML document starts here; remove the '---'")
    return roots[0] if roots else None


def _yaml_documents(text: str) -> list[Node]:
    builder = _Builder()
    anchors: dict[str, tuple[Node, int]] = {}
    opened: list[tuple[str | None, int]] = []
    weight = aliased = 0  # In nodes, as if aliases were written out; long text counts as several.
    event: Any
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        line, start, end = event.start_mark.line + 1, event.start_mark.index, event.end_mark.index
        tag = getattr(event, "tag", None)
        if tag and tag.removeprefix("tag:yaml.org,2002:") not in ("str", "seq", "map"):
            raise LineError(line, f"YAML tags are not supported; {_QUOTE}")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, line, not (event.style or tag), text, start, end)
            builder.add(node)
            weight += (size := 1 + len(event.value) // 50)
            if event.anchor:
                anchors[event.anchor] = (node, size)
        elif isinstance(event, yaml.CollectionStartEvent):
            empty = [] if isinstance(event, yaml.SequenceStartEvent) else {}
            builder.begin(Node(empty, line, not event.flow_style, text, start))
            opened.append((event.anchor, weight))
            weight += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            node = builder.finish()
            node.end = end
            anchor, before = opened.pop()
            if anchor:
                anchors[anchor] = (node, weight - before)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise LineError(line, f"*{event.anchor} names no finished anchor; {_QUOTE}")
            node, size = anchors[event.anchor]
            weight, aliased = weight + size, aliased + size
            if aliased > MAX_ALIASED_NODES:
                raise LineError(
                    line, f"aliases expand to more than {MAX_ALIASED_NODES:,} items; use fewer"
                )
            builder.add(node)
    return builder.roots


def _broken_yaml(error: yaml.YAMLError, text: str) -> LineError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        position = text.find(chr(getattr(error, "character", 0)))
        line = text.count("\n", 0, max(position, 0)) + 1
        return LineError(line, "YAML does not allow a character on this line; remove it")
    lines = text.rstrip("\n").split("\n")
    line = min(error.problem_mark.line + 1, len(lines))
    if "nesting depth" in (error.problem or ""):  # The parser's own limit, met as it looks ahead.
        return LineError(line, _TOO_DEEP)
    if re.match(r"[ -]*\t", lines[line - 1]):
        return LineError(line, "YAML does not allow tabs for indentation; use spaces")
    if error.context_mark and re.search("flow (seq|map)|quoted|simple key", error.context or ""):
        return LineError(
            min(error.context_mark.line + 1, len(lines)),
            f"broken YAML ({error.problem}); look for an open bracket or quote, or a missing ': '",
        )
    return LineError(line, f"broken YAML ({error.problem}); check the indentation, and {_QUOTE}")


def to_value(node: Node) -> Any:
    """The node as an exact value."""
    try:
        return normalise(_data(node, 0))
    except ValueError as error:
        raise LineError(node.line, f"{error}; make it smaller") from None


def _data(node: Node, depth: int) -> Any:
    if depth > MAX_DEPTH:  # Aliases can nest deeper than the text does.
        raise LineError(node.line, _TOO_DEEP)
    if isinstance(node.content, list):
        return [_data(item, depth + 1) for item in node.content]
    if isinstance(node.content, dict):
        return {
            int(name) if key.bare and _WHOLE_KEY.fullmatch(name) else name: _data(value, depth + 1)
            for name, (key, value) in node.content.items()
        }
    return _scalar(node.content, node) if node.bare else node.content


def _scalar(text: str, node: Node) -> Any:
    if _NUMBER.fullmatch(text):
        try:
            return normalise(Decimal(text))
        except (ValueError, ArithmeticError):
            raise LineError(node.line, "this number has too many digits; shorten it") from None
    word = text.lower()
    if word in ("true", "false"):
        return word == "true"
    if word in ("yes", "no", "on", "off"):
        meant = "true" if word in ("yes", "on") else "false"
        raise LineError(node.line, f'{text} can be read two ways; write {meant}, or "{text}"')
    if word.lstrip("+-") in (".inf", ".nan"):
        raise LineError(node.line, f"{text} is not a finite number; write a number or null")
    if _WITH_COMMA.fullmatch(text):
        raise LineError(
            node.line,
            f"{show(text, 40)} can be read several ways; write a number as 1234.5, "
            "a list as [1, 2], or text in quotes",
        )
    node.refuse_cut()
    return None if node.is_null else text


def mapping_of(node: Node, what: str) -> dict[str, tuple[Node, Node]]:
    if not isinstance(node.content, dict):
        raise LineError(node.line, f"{what} must be a mapping; write it as 'key: value' pairs")
    return node.content


def fields_of(node: Node, known: Collection[str], what: str) -> dict[str, Node]:
    """The mapping's values that are not null. Raises `LineError` for an unknown key."""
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
