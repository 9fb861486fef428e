"""Static analysis of an action or a check: the names that it reads, writes and pins down."""

import ast
import builtins
import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

from ..state import values
from . import python

MUTATORS = {
    *("append", "clear", "extend", "insert", "pop", "popitem"),
    *("remove", "reverse", "setdefault", "sort", "update"),
}
# A text or a comment, which is kept, or else the gap before a branch.
_BRANCH = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|#.*)|;? (?=else ?:|elif )""")
_NUMBER_TYPES = {"int", "float", "Decimal", "Fraction"}


@lru_cache(maxsize=256)
def tree(action: str) -> ast.Module:
    parsed = python.check_syntax(action, "exec")
    assert isinstance(parsed, ast.Module)
    return parsed


def _calls(node: ast.AST) -> list[tuple[str, ast.Call]]:
    """Each call, under the name of its function or method."""
    return [
        (getattr(call.func, "id", None) or getattr(call.func, "attr", ""), call)
        for call in ast.walk(node)
        if isinstance(call, ast.Call)
    ]


def question(action: str, unknown: str) -> str | None:
    """What an action that stopped at an unknown name wants from the user, if anything."""
    calls = [call for name, call in _calls(tree(action)) if name == unknown]
    if not calls:
        return f"What is {unknown}?"
    if unknown != "ask":
        return None
    asked = [arg.value for call in calls for arg in call.args if isinstance(arg, ast.Constant)]
    return " ".join(filter(None, (str(text).strip() for text in asked))) or "What is missing?"


def is_idle(action: str) -> bool:
    """Whether the action computes something and stores nothing, yet would pass for a step."""
    module = tree(action)
    if not all(isinstance(line, ast.Expr | ast.Import | ast.ImportFrom) for line in module.body):
        return False
    called = {name for name, _ in _calls(module)}
    computes = any(isinstance(node, ast.BinOp | ast.UnaryOp) for node in ast.walk(module))
    only_reports = called == {"print"} and not computes
    return not (only_reports or called & {"ask", *MUTATORS})


@lru_cache(maxsize=256)
def reads(action: str) -> frozenset[str]:
    """The names whose earlier value may matter."""
    nodes = list(ast.walk(tree(action)))
    names = [
        node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    ]
    names += [
        node.target
        for node in nodes
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name)
    ]
    return frozenset(name.id for name in names)


@lru_cache(maxsize=256)
def called(code: str) -> tuple[str, ...]:
    """The functions that are called by a plain name."""
    functions = (call.func for _, call in _calls(tree(code)))
    return tuple(dict.fromkeys(func.id for func in functions if isinstance(func, ast.Name)))


def written(code: str) -> frozenset[str]:
    names = (node for node in ast.walk(tree(code)) if isinstance(node, ast.Name))
    return frozenset(name.id for name in names if isinstance(name.ctx, ast.Store))


def variables(check: str) -> frozenset[str]:
    """The names that a check expects the state to supply."""
    own = {node.arg for node in ast.walk(tree(check)) if isinstance(node, ast.arg)}
    return reads(check) - {*called(check), *written(check), *own, *dir(builtins), "math"}


@lru_cache(maxsize=256)
def literals(action: str) -> Mapping[str, Fraction | None]:
    """Each number that the action writes, also as in float("0.92"), with its size."""
    module = tree(action)
    texts = [
        ast.get_source_segment(action, node) or ""
        for node in ast.walk(module)
        if isinstance(node, ast.Constant) and type(node.value) in (int, float)
    ]
    texts += [
        argument.value
        for name, call in _calls(module)
        for argument in call.args
        if name in _NUMBER_TYPES
        and isinstance(argument, ast.Constant)
        and isinstance(argument.value, str)
    ]
    return {text: _size(text) for text in texts}


def _size(literal: str) -> Fraction | None:
    try:
        return abs(Fraction(values.normalise(Decimal(literal))))
    except (ArithmeticError, ValueError):
        return None  # hexadecimal, or beyond the limits


@lru_cache(maxsize=256)
def pins(check: str) -> frozenset[str]:
    """The variables that a check sets equal to a constant, alone or joined by `and`."""
    parsed = python.check_syntax(check, "eval")
    assert isinstance(parsed, ast.Expression)
    body = parsed.body
    terms = body.values if isinstance(body, ast.BoolOp) and isinstance(body.op, ast.And) else [body]
    pinned: set[str] = set()
    for term in terms:
        if isinstance(term, ast.Compare) and all(isinstance(op, ast.Eq) for op in term.ops):
            sides = [term.left, *term.comparators]
            if any(not any(isinstance(n, ast.Name) for n in ast.walk(side)) for side in sides):
                pinned |= {side.id for side in sides if isinstance(side, ast.Name)}
    return frozenset(pinned)


def assignments(given: Mapping[str, Any]) -> str:
    """Code that gives these variables these values."""
    return "; ".join(
        f"{name} = {values.show(value, values.WHOLE)}" for name, value in given.items()
    )


def assigned(action: str) -> dict[str, Any] | None:
    """The values that an action gives, if it does nothing else."""
    given: dict[str, Any] = {}
    for line in tree(action).body:
        match line:
            case ast.Assign([ast.Name(name)], ast.Constant(value)):
                given[name] = value
            case ast.Assign([ast.Name(name)], ast.UnaryOp(ast.USub(), ast.Constant(int(size)))):
                given[name] = -size
            case _:
                return None
    return given


def literal_given(action: str, name: str) -> Any:
    """The value that an action gives a variable. Raises `ValueError` if that is no literal."""
    for line in reversed(tree(action).body):
        match line:
            case ast.Assign([ast.Name(own)], value) if own == name:
                return values.normalise(ast.literal_eval(value))
    raise ValueError(f"it does not set {name}")


def without_literal_assignments(action: str, names: Collection[str]) -> str:
    """The action without the statements that only give one of these variables a literal."""

    def is_literal(line: ast.stmt) -> bool:
        match line:
            case ast.Assign([ast.Name(name)], value) if name in names:
                return not any(isinstance(node, ast.Name | ast.BinOp) for node in ast.walk(value))
        return False

    lines = tree(action).body
    kept = [line for line in lines if not is_literal(line)]
    return action if kept == lines else "\n".join(map(ast.unparse, kept))


def unfolded(code: str) -> str:
    """Put `if a: b else: c`, which a model writes when held to one line, on several lines.

    The code stays as it is if statements follow the last branch, since they may belong to it or
    not.
    """
    if not code.startswith("if ") or "\n" in code:
        return code
    lines = _BRANCH.sub(lambda found: found[1] or "\n", code)
    return code if ";" in lines.rpartition("\n")[2] else lines
