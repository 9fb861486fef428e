"""Narrows a large table to the records that a piece of code can match, before it is run.

That holds where each use of the table is a search for equal cells, such as
`p for p in prices if p['sku'] == row['sku']`. Any other code gets the whole table.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from ....sandbox import inspection, python
from ....state import values

# A smaller table costs less to send than to search.
FEWEST_RECORDS = 100

_KEY = "lookup_key_"
_SPELLINGS = ("lower", "upper", "casefold", "strip", "lstrip", "rstrip")
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class _Equality(NamedTuple):
    """A search of a table for the records in which a column equals a key."""

    table: str
    column: str
    key: str  # code that sets `_KEY` to what is looked for


class Lookup:
    """A table, with an index for each column that is searched."""

    def __init__(self, records: list[dict[str, Any]]) -> None:
        self.records = records
        self._index = lru_cache(maxsize=None)(self._indexed)

    def places(self, column: str, key: Any) -> list[int] | None:
        """The places of every record that may match, and perhaps some more. None if any may."""
        index, loose = self._index(column), _loose(key)
        return None if index is None or loose is None else index.get(loose, [])

    def _indexed(self, column: str) -> dict[str, list[int]] | None:
        index: dict[str, list[int]] = {}
        for place, record in enumerate(self.records):
            if column not in record or (loose := _loose(record[column])) is None:
                return None
            index.setdefault(loose, []).append(place)
        return index


def _loose(value: Any) -> str | None:
    """A key that is the same under `str` and each of `_SPELLINGS`."""
    if isinstance(value, str) or value is None:
        return str(value).strip().upper().casefold()
    return values.to_json(value) if type(value) in (int, Fraction) else None


def narrowed(
    code: str, tables: Mapping[str, Lookup], scope: Mapping[str, Any]
) -> dict[str, list[dict[str, Any]]]:
    """The records of each table that the code needs. `scope` holds what else it may read."""
    found = {name: lookup.records for name, lookup in tables.items()}
    large = frozenset(name for name in tables if len(found[name]) >= FEWEST_RECORDS)
    searches = _searches(code, large) if large else ()
    kept: dict[str, set[int]] = {search.table: set() for search in searches}
    for table, column, key in searches:
        if table not in kept:
            continue
        so_far = {name: [found[name][n] for n in sorted(own)] for name, own in kept.items()}
        try:
            wanted = python.execute(key, {**scope, **found, **so_far})[_KEY]
            places = tables[table].places(column, wanted)
        except (python.CodeError, KeyError):
            places = None
        if places is None:
            del kept[table]
        else:
            kept[table].update(places)
    return found | {name: [found[name][n] for n in sorted(own)] for name, own in kept.items()}


@lru_cache(maxsize=256)
def _searches(code: str, tables: frozenset[str]) -> tuple[_Equality, ...]:
    """The searches in each table that has no other use, in the order of the statements."""
    lines = (tree := inspection.tree(code)).body
    found: list[_Equality] = []
    others = set[str]()
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    for place, line in enumerate(lines):
        before = "".join(f"{ast.unparse(earlier)}\n" for earlier in lines[:place])
        for use in (n for n in ast.walk(line) if isinstance(n, ast.Name) and n.id in tables):
            search = next(_equalities(use, parents.get), None)
            if search and _is_steady(search[1], line, tables):
                found.append(
                    _Equality(use.id, search[0], f"{before}{_KEY} = {ast.unparse(search[1])}")
                )
            else:
                others.add(use.id)
    return tuple(search for search in found if search.table not in others)


def _equalities(
    use: ast.Name, parent: Callable[[ast.AST], ast.AST | None]
) -> Iterator[tuple[str, ast.expr]]:
    """Each column that a record must have equal to a key, if it is to have any effect."""
    match loop := parent(use):
        case ast.For(ast.Name(item), source, [ast.If(test, _, [])]) if source is use:
            # Afterwards, the loop's variable holds the last record of whichever table it had.
            if not _is_read_outside(item, loop, parent):
                yield from _tested(test, item)
        case ast.comprehension(ast.Name(item), source, tests) if source is use:
            whole = parent(loop)
            assert isinstance(whole, _Comprehension)
            for test in tests:
                yield from _tested(test, item)
            if len(whole.generators) == 1:
                yield from _asked_of(whole, item, parent)


def _is_read_outside(item: str, loop: ast.For, parent: Callable[[ast.AST], ast.AST | None]) -> bool:
    top: ast.AST = loop
    while (above := parent(top)) is not None:
        top = above
    inside = set(ast.walk(loop))
    return any(isinstance(n, ast.Name) and n.id == item and n not in inside for n in ast.walk(top))


def _asked_of(
    whole: _Comprehension, item: str, parent: Callable[[ast.AST], ast.AST | None]
) -> Iterator[tuple[str, ast.expr]]:
    """Where all that is done with a comprehension is to look one key up in it."""
    cell = whole.key if isinstance(whole, ast.DictComp) else whole.elt
    is_dict, key = isinstance(whole, ast.DictComp), None
    match above := parent(whole):
        case ast.Call(ast.Name("any"), [_]) if not is_dict:
            yield from _tested(cell, item)
        case ast.Compare(left, [ast.In() | ast.NotIn()], [right]) if right is whole:
            key = left
        case ast.Subscript(value, index, ast.Load()) if is_dict and value is whole:
            key = index
        case ast.Attribute(_, "get") if is_dict:
            call = parent(above)
            key = (
                call.args[0]
                if isinstance(call, ast.Call) and call.func is above and call.args
                else None
            )
    if key and (column := _column(cell, item)):
        yield column, key


def _tested(test: ast.expr, item: str) -> Iterator[tuple[str, ast.expr]]:
    match test:
        case ast.BoolOp(ast.And(), terms):
            for term in terms:
                yield from _tested(term, item)
        case ast.Compare(left, [ast.Eq()], [right]):
            for cell, key in ((left, right), (right, left)):
                if (column := _column(cell, item)) and not isinstance(key, ast.Starred):
                    yield column, key


def _column(cell: ast.expr, item: str) -> str | None:
    match cell:
        case ast.Subscript(ast.Name(name), ast.Constant(str(column))) if name == item:
            return column
        case ast.Call(ast.Attribute(ast.Name(name), "get"), [ast.Constant(str(column))]):
            return column if name == item else None
        case ast.Call(ast.Attribute(inner, method), [], []) if method in _SPELLINGS:
            return _column(inner, item)
        case ast.Call(ast.Name("str"), [inner], []):
            return _column(inner, item)
    return None


def _is_steady(key: ast.expr, line: ast.stmt, tables: frozenset[str]) -> bool:
    """Whether a key has the value, all through its statement, that it had before it."""
    nodes = list(ast.walk(line))
    if any(isinstance(node, ast.FunctionDef | ast.Lambda | ast.NamedExpr) for node in nodes):
        return False
    last = set(line.targets) if isinstance(line, ast.Assign) else set()
    changed = set(tables)
    for node in nodes:
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and node not in last
        if is_stored or (isinstance(node, ast.Attribute) and node.attr in inspection.MUTATORS):
            changed.add(_owner(node))
    return not any(isinstance(n, ast.Name) and n.id in changed for n in ast.walk(key))


def _owner(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return getattr(node, "id", "")
