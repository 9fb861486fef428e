"""The forms that an action can take, read from its syntax alone."""

import ast
import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ...sandbox import inspection
from ...state import values
from ...state.errors import Illegal
from .toolbox.toolbox import RESERVED

# Stands for what the call returned, in `Form.then`.
RETURNED = "_returned"

_MAY_SKIP = (
    *(ast.Lambda, ast.IfExp, ast.BoolOp),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)


@dataclass(frozen=True)
class Form:
    """Plain code has no `function`."""

    code: str
    function: str | None = None
    call: ast.Call | None = None
    target: str | None = None
    then: str | None = None  # what is done with the result, if it is not kept as it is


def form_of(action: str, tools: Collection[str], test: Callable[[str], bool]) -> Form:
    """`test` decides the condition of an `if` around a call. Raises `Illegal`."""
    body = inspection.tree(action).body
    special = {*tools, *RESERVED}
    while len(body) == 1 and isinstance(branch := body[0], ast.If) and _calls(branch, special):
        if _calls(branch.test, special):
            raise Illegal("a condition cannot call a tool; make that call first, and name it")
        body = branch.body if test(ast.unparse(branch.test)) else branch.orelse or [ast.Pass()]
        action = "\n".join(map(ast.unparse, body))
    calls = [call for line in body for call in _calls(line, special)]
    if not calls:
        return Form(action)

    line, call = body[0], calls[0]
    function = getattr(call.func, "id", "")
    if len(body) > 1 or (len(calls) > 1 and function != "wait_until"):
        raise Illegal("an action is one statement, with one call of a tool")
    match line:
        case ast.Expr(value):
            target = None
        case ast.Assign([ast.Name(target)], value) | ast.AnnAssign(ast.Name(target), _, value):
            if target.startswith("_"):
                raise Illegal("a result's name cannot begin with _")
        case _:
            raise Illegal("write a call as tool(a=1) or as name = tool(a=1), and never in a loop")
    assert value is not None
    if value is call:
        return Form(action, function, call, target)
    if any(isinstance(node, _MAY_SKIP) and _calls(node, special) for node in ast.walk(value)):
        raise Illegal("a call cannot be in a loop or a choice; make one call in one action")
    return Form(action, function, call, target, _without(value, function))


_COLLECTOR = ast.parse("lambda *a, **k: [list(a), k]", mode="eval").body


def arguments_of(call: ast.Call) -> str:
    """An expression for a call's positional and named arguments."""
    return ast.unparse(ast.Call(_COLLECTOR, call.args, call.keywords))


def plain_arguments(
    call: ast.Call, variables: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]] | None:
    """The same without the sandbox, if each is a variable or a literal that needs no care."""

    def plain(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return variables[name]
            case ast.Constant(str() | int() | None as value):
                return values.normalise(value)
        raise KeyError

    try:
        named = {keyword.arg or "": plain(keyword.value) for keyword in call.keywords}
        is_plain = "" not in named and len(named) == len(call.keywords)
        return ([plain(node) for node in call.args], named) if is_plain else None
    except (KeyError, ValueError):
        return None


def _calls(node: ast.AST, names: Collection[str]) -> list[ast.Call]:
    return [
        call
        for call in ast.walk(node)
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id in names
    ]


def _without(value: ast.expr, function: str) -> str:
    class Replace(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            is_ours = getattr(node.func, "id", None) == function
            return ast.Name(RETURNED, ast.Load()) if is_ours else self.generic_visit(node)

    return ast.unparse(Replace().visit(copy.deepcopy(value)))
