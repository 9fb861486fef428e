"""Finds the variables whose earlier value an action discards, so no later check can confirm it."""

import ast
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import islice

from .inspection import MUTATORS, tree

# A part of a formula, as slope * variable + offset. The offset is None if it is not a constant.
Line = tuple[Fraction, Fraction | None]

_SHRINKERS = MUTATORS - {"append", "extend", "insert", "reverse"}
_WRITES = (ast.Store, ast.Del)
_ZERO, _ONE = Fraction(0), Fraction(1)
_MOST_WAYS = 256


@lru_cache(maxsize=256)
def lost(action: str) -> frozenset[str]:
    """The variables that an action may write, unless their earlier value can be recovered."""
    return _lost(tree(action).body)


@lru_cache(maxsize=256)
def discarded(action: str) -> frozenset[str]:
    """The variables that an action loses even if its branch is known, as by overwriting."""
    lines = [*islice(_unbranched(tree(action).body), _MOST_WAYS + 1)]
    return lost(action) if len(lines) > _MOST_WAYS else _lost(lines)


def _lost(lines: Iterable[ast.stmt]) -> frozenset[str]:
    names: set[str | None] = set()
    for line in lines:
        writes = [n for n in ast.walk(line) if isinstance(getattr(n, "ctx", None), _WRITES)]
        names |= set() if _can_be_undone(line) else set(map(_root, writes))
        methods = (n.func for n in ast.walk(line) if isinstance(n, ast.Call))
        names |= {_root(m) for m in methods if getattr(m, "attr", None) in _SHRINKERS}
    return frozenset(filter(None, names))


def _unbranched(lines: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Each statement that may run, once for each way through its conditions."""
    for line in lines:
        match line:
            case ast.If(test, body, orelse):
                yield from _unbranched([ast.Expr(test), *body, *orelse])
            case ast.Assign(targets, value):
                yield ast.Expr(value)
                yield from (ast.Assign(targets, way) for way in _ways(value))
            case ast.AugAssign(target, operator, value):
                yield ast.Expr(value)
                yield from (ast.AugAssign(target, operator, way) for way in _ways(value))
            case _:
                yield line


def _ways(formula: ast.expr) -> Iterator[ast.expr]:
    match formula:
        case ast.IfExp(_, body, orelse):
            yield from _ways(body)
            yield from _ways(orelse)
        case ast.Compare():
            yield from (ast.Constant(0), ast.Constant(1))
        case ast.BinOp(left, operator, right):
            yield from (ast.BinOp(a, operator, b) for a in _ways(left) for b in _ways(right))
        case _:
            yield formula


def _can_be_undone(line: ast.stmt) -> bool:
    match line:
        case ast.Assign([target], value):
            return _is_one_to_one(value, target)
        case ast.AugAssign(target, operator, value):
            return _is_one_to_one(ast.BinOp(target, operator, value), target)
    return False


def _root(node: ast.AST) -> str | None:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _is_one_to_one(formula: ast.expr, target: ast.expr) -> bool:
    line = _line(formula, ast.unparse(target), _root(target))
    return line is not None and line[0] != 0


def _line(node: ast.expr, variable: str, root: str | None) -> Line | None:
    """The formula as slope and offset in the variable, or None if it is not linear in it."""
    match node:
        case ast.Constant(int() | float() as number) if abs(number) < 1e300:
            return _ZERO, Fraction(str(number + 0))
        case ast.Name() | ast.Subscript() if ast.unparse(node) == variable:
            return _ONE, None
        case ast.UnaryOp(ast.USub(), operand):
            return _line(ast.BinOp(ast.Constant(0), ast.Sub(), operand), variable, root)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator, right):
            first, second = _line(left, variable, root), _line(right, variable, root)
            return first and second and _joined(first, operator, second)
    is_free = all(not isinstance(n, ast.Name) or n.id != root for n in ast.walk(node))
    return (_ZERO, None) if is_free else None


def _joined(first: Line, operator: ast.operator, second: Line) -> Line | None:
    (a, b), (c, d) = first, second
    if isinstance(operator, ast.Add | ast.Sub):
        sign = 1 if isinstance(operator, ast.Add) else -1
        return a + sign * c, None if b is None or d is None else b + sign * d
    if isinstance(operator, ast.Mult) and b is not None:
        return c * b, None if d is None else d * b
    if d:
        factor = d if isinstance(operator, ast.Mult) else 1 / d
        return a * factor, None if b is None else b * factor
    return None if a or c else (_ZERO, None)  # an unknown factor may be 0
