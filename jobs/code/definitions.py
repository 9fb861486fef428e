"""Finds a source file's definitions, and the names that each uses, with tree-sitter."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .encoding import lines_of

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

# For each ending, the grammar's package and the function in it.
_GRAMMARS = {
    **dict.fromkeys((".py", ".pyi"), ("tree_sitter_python", "language")),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), ("tree_sitter_javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("tree_sitter_typescript", "language_typescript")),
    ".tsx": ("tree_sitter_typescript", "language_tsx"),
    ".rs": ("tree_sitter_rust", "language"),
    ".go": ("tree_sitter_go", "language"),
}
# The kinds of node, in all of those grammars. A wrapper is named by what it wraps.
_WRAPPER = re.compile(
    r"decorated_definition|(export|expression)_statement|(lexical|variable|type|var|const|ambient)"
    r"_declaration|var_spec_list"
)
_CONTAINER = re.compile(
    r"(abstract_)?class_(definition|declaration)|(impl|trait|mod)_item|.*module"
)
_IMPORT = re.compile(r"(future_)?import_\w+|(use|extern_crate)_declaration|package_clause")
_PREAMBLE = re.compile(r"(line_|block_)?comment|attribute_item|decorator")
_NAMES = (
    "identifier type_identifier field_identifier property_identifier private_property_identifier "
    "shorthand_property_identifier shorthand_property_identifier_pattern"
)
_SUITE = re.compile(r"(describe|suite|context)\b|test\.describe\b")
_CASE = re.compile(r"(it|test)\b")
_ALIAS = re.compile(r"(\w+) as (\w+)")
_DEEPEST = 8  # containers within containers

NAME = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True, eq=False)
class Definition:
    """A function, a constant, a test, or the head of a class without its methods."""

    path: str
    name: str  # a JavaScript test's title; empty for other statements, and for a whole file
    first: int  # lines count from 1, and `last` is included
    last: int
    text: str = field(repr=False)
    uses: tuple[str, ...] = field(repr=False)
    owner: "Definition | None" = field(default=None, repr=False)
    is_import: bool = False


@dataclass(frozen=True)
class Outline:
    """A file and its definitions, in order. A file that was not parsed is one definition."""

    text: str
    definitions: list[Definition]
    is_parsed: bool = False

    def at(self, line: int) -> Definition | None:
        return next((own for own in self.definitions if own.first <= line <= own.last), None)


def lacks_grammar(paths: Iterable[str]) -> bool:
    """Whether the extra `code` is missing, and would parse one of these files."""
    endings = tuple(ending for ending in _GRAMMARS if not _grammar(ending))
    return bool(endings) and any(path.endswith(endings) for path in paths)


@cache
def _grammar(ending: str) -> "tuple[Language, Query] | None":
    """A language, with the query for its names."""
    package, function = _GRAMMARS.get(ending, ("", ""))
    if not (package and find_spec("tree_sitter") and find_spec(package)):
        return None
    from tree_sitter import Language, Query

    language = Language(getattr(import_module(package), function)())
    kinds = (f"({kind})" for kind in _NAMES.split() if language.id_for_node_kind(kind, True))
    return language, Query(language, f"[{' '.join(kinds)}] @name")


def outline(path: str, text: str, *, parse: bool = True) -> Outline:
    lines = lines_of(text)
    if not (parse and (grammar := _grammar(posixpath.splitext(path)[1]))):
        uses = tuple(dict.fromkeys(NAME.findall(text)))
        return Outline(text, [Definition(path, "", 1, max(1, len(lines)), text, uses)])
    from tree_sitter import Parser, QueryCursor

    root = Parser(grammar[0]).parse(text.encode(errors="replace")).root_node
    nodes = QueryCursor(grammar[1]).captures(root).get("name", [])
    names = sorted((node.start_point[0] + 1, node.start_byte, _text(node)) for node in nodes)
    imports = (_text(node) for node in root.named_children if _IMPORT.fullmatch(node.type))
    real = {alias: name for own in imports for name, alias in _ALIAS.findall(own)}

    def within(body: "Node", owner: Definition | None, depth: int) -> Iterator[Definition]:
        done = owner.last if owner else 0
        for first, statement in _statements(body):
            name, members = _declared(statement)
            inner = next(_statements(members), None) if members and depth < _DEEPEST else None
            has_members = inner is not None and inner[0] > statement.start_point[0] + 1
            last = inner[0] - 1 if inner and has_members else _last_line(statement)
            if last <= done:  # it shares a line with the one before, as in minified code
                continue
            first, done = max(first, done + 1), _last_line(statement)
            used = names[bisect_left(names, (first,)) : bisect_left(names, (last + 1,))]
            uses = tuple(dict.fromkeys(real.get(word, word) for _, _, word in used))
            source = "".join(lines[first - 1 : last])
            is_import = bool(_IMPORT.fullmatch(statement.type)) or (
                first == last and "require" in uses
            )
            name = "" if is_import else name
            yield (own := Definition(path, name, first, last, source, uses, owner, is_import))
            if members and has_members:
                yield from within(members, own, depth + 1)

    return Outline(text, [*within(root, None, 0)], is_parsed=True)


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _last_line(node: "Node") -> int:
    row, column = node.end_point
    return row + bool(column)


def _statements(body: "Node") -> Iterator[tuple[int, "Node"]]:
    """Each statement, with the line on which the comments and attributes above it begin."""
    first = above = 0
    for node in body.named_children:
        line = node.start_point[0] + 1
        first = first if first and line <= above + 1 else line
        if not _PREAMBLE.fullmatch(node.type):
            yield first, node
        if not _PREAMBLE.fullmatch(node.type) or line == above:
            first = 0
        above = _last_line(node)


def _declared(node: "Node") -> "tuple[str, Node | None]":
    """The name that a statement defines, and the node that holds its members if it has any."""
    while _WRAPPER.fullmatch(node.type):
        inner = (own for own in node.named_children if not _PREAMBLE.fullmatch(own.type))
        if (wrapped := next(inner, None)) is None:
            break
        node = wrapped
    part = node.child_by_field_name
    if node.type == "call_expression":
        called, given = _text(part("function")), part("arguments")
        arguments = given.named_children if given else []
        if len(arguments) < 2 or not (_SUITE.match(called) or _CASE.match(called)):
            return "", None
        members = arguments[-1].child_by_field_name("body") if _SUITE.match(called) else None
        return _text(arguments[0]).strip("'\"`"), members
    if "assignment" in node.type:  # the last name of `module.exports.parse`
        return "".join(NAME.findall(_text(part("left")))[-1:]), None
    name = NAME.search(_text(part("name") or part("property") or part("type")))
    return name[0] if name else "", part("body") if _CONTAINER.fullmatch(node.type) else None
