"""Instruments Python source to report which branches it takes, without reformatting it."""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache

from . import inspection

# Traced code leaves this variable behind: each test's number, negative if it came out false.
TAKEN = "branches_taken_"

_RECORDER = f"""{TAKEN} = []
def _took(_number, _value):
    _mark = _number if _value else -_number
    if _mark not in {TAKEN}:
        {TAKEN}.append(_mark)
    return _value
"""

Edit = tuple[int, int, str]  # a span of the code's bytes, and what takes its place


def span(code: str, node: ast.expr) -> tuple[int, int]:
    lines = code.encode().splitlines(keepends=True)
    first, last = (sum(map(len, lines[: n - 1])) for n in (node.lineno, node.end_lineno or 1))
    return first + node.col_offset, last + (node.end_col_offset or 0)


def spliced(code: str, edits: Iterable[Edit]) -> str:
    text = code.encode()
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new.encode() + text[end:]
    return text.decode()


def placed(node: ast.AST) -> Iterator[ast.AST]:
    """Every node outside f-strings, within which Python 3.11 gives no reliable positions."""
    yield node
    for child in () if isinstance(node, ast.JoinedStr) else ast.iter_child_nodes(node):
        yield from placed(child)


def _tests(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.If(test) | ast.IfExp(test) | ast.While(test):
            return [] if isinstance(test, ast.Constant) else [test]
        case ast.comprehension():
            return node.ifs
        case ast.BoolOp():
            return node.values[:-1]
        case _:
            return []


@lru_cache(maxsize=256)
def traced(code: str) -> tuple[str, int]:
    """The same code, which also sets `TAKEN`, and the number of its tests. Raises `CodeError`."""
    tests = [test for node in placed(inspection.tree(code)) for test in _tests(node)]
    spans = [span(code, test) for test in tests]
    # Of tests that begin together, the outer has the lower number, and so comes out first.
    opened = [(start, start, f" _took({n:4}, (") for n, (start, _) in enumerate(spans, 1)]
    closed = [(end, end, "))") for _, end in spans]
    return _RECORDER + spliced(code, [*opened, *closed]), len(tests)
