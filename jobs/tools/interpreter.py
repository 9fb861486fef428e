"""Works out what the text of an action stands for: plain code, a call of a tool, or a built-in.

An action is one Python statement. Its arguments are evaluated in the sandbox, against the belief's
variables, and no tool is called for that.
"""

import ast
import copy
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from ...engine.domain.base import RunContext
from ...sandbox import inspection, python
from ...state import values
from ...state.errors import Illegal, RedFlag
from ...state.text import suggestion
from ...storage.ledger import Effect
from .belief import OVERVIEW, Scratchpad, ToolBelief
from .builtin_actions import (
    ActionForm,
    Look,
    LookCount,
    Wait,
    counted,
    look_in,
    peeked_at,
    reader_among,
    wait_in,
)
from .checks import Checker
from .toolbox.call import BoundCall
from .toolbox.toolbox import RESERVED, Toolbox
from .transcript import JobChat

# Stands for what the call returned, in `ActionForm.then`.
RETURNED = "_returned"

_SHORTEST_LOOK = 400
_COLLECTOR = ast.parse("lambda *a, **k: [list(a), k]", mode="eval").body
_MAY_SKIP = (
    *(ast.Lambda, ast.IfExp, ast.BoolOp),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)


class Interpreter:
    """Evaluates the parts of an action against a belief. Every method may raise `Illegal`."""

    def __init__(
        self,
        toolbox: Toolbox,
        scratchpad: Scratchpad,
        context: RunContext,
        rules: Callable[[], str],
        chat: JobChat,
    ) -> None:
        """`rules` is called only for a look, since it needs the models and an undo must not."""
        self.toolbox, self.scratchpad = toolbox, scratchpad
        self.reader = reader_among(toolbox.tools)
        self._context, self._rules, self._chat = context, rules, chat

    def form(self, belief: ToolBelief, action: str) -> ActionForm:
        """The form of an action. Code that only peeks at a large value counts as `read_on`."""

        def test(condition: str) -> bool:
            return self.evaluate(belief, f"bool({condition})")

        known = {*self.toolbox.tools, self.reader}
        form = _form_of(action, known, test)
        source = not form.function and peeked_at(form.code, self.scratchpad.large_values(belief))
        return _form_of(f"{self.reader}({source})", known, test) if source else form

    def call_in(self, belief: ToolBelief, action: str) -> BoundCall | None:
        """The call of a tool that an action makes, if it makes one."""
        form = self.form(belief, action)
        return self.call(belief, form) if form.function in self.toolbox.tools else None

    def call(
        self, belief: ToolBelief, form: ActionForm, more: Mapping[str, Any] | None = None
    ) -> BoundCall:
        assert form.function is not None
        scope = {**self.scope(belief, form.code), **(more or {})}
        arguments = _plain_arguments(form.call, scope) or self.arguments(belief, form, more)
        call = self.toolbox.call(form.function, *arguments)
        if form.then and call.effect != "read":
            raise Illegal(f"keep what {call.tool} returns whole, as name = {call.tool}(…)")
        return call

    def undo_call(self, belief: ToolBelief, effect: Effect) -> BoundCall:
        """The call that undoes a finished one, as the tool's policy gives it."""
        tool = self.toolbox.tools.get(effect.tool)
        if tool is None or tool.policy.undo is None:
            raise Illegal(f"the policy gives no undo for {effect.tool}")
        given = {**tool.with_defaults(values.load(effect.arguments)), "result": effect.value}
        return self.call(belief, self.form(belief, tool.policy.undo), given)

    def arguments(
        self, belief: ToolBelief, form: ActionForm, more: Mapping[str, Any] | None = None
    ) -> tuple[list[Any], dict[str, Any]]:
        """The positional and the named arguments of an action's call."""
        collected = ast.Call(_COLLECTOR, form.call.args, form.call.keywords)
        return self.evaluate(belief, ast.unparse(collected), more)

    def answer(self, belief: ToolBelief, form: ActionForm) -> dict[str, Any]:
        """The variable that `done(…)` sets, if it has an argument."""
        positional, named = self.arguments(belief, form)
        answers = [*positional, *named.values()]
        return {"answer": answers[0]} if answers else {}

    def wait(self, belief: ToolBelief, form: ActionForm) -> Wait:
        return wait_in(form, self.toolbox, partial(self.evaluate, belief))

    def look(self, belief: ToolBelief, form: ActionForm) -> tuple[Look, LookCount]:
        """What a `read_on` shows, and the count of looks that includes it."""

        def evaluate(code: str) -> Any:
            scope = self.scope(belief, code) if code.isidentifier() else {}
            if code in scope:
                return scope[code]
            tool = self.toolbox.tools.get(code)
            return tool.signature if tool else self.evaluate(belief, code)

        def readable() -> int:
            keys = set(self.scratchpad.large_values(belief).values())
            return sum(len(self.scratchpad.store.read(key)) for key in keys)

        if form.target in belief["variables"]:
            raise Illegal(f"{self.reader} stores nothing, so write it without `{form.target} =`")
        # Ordinary text of this length takes half of the room.
        limit = max(_SHORTEST_LOOK, 2 * self._context.window.tokens_left(self._rules()))
        look = look_in(form, evaluate, limit)
        return look, counted(belief.get("looks"), look, readable)

    def run(self, belief: ToolBelief, code: str) -> dict[str, Any]:
        """The variables that plain code sets."""
        before = self.scope(belief, code)
        try:
            after = python.execute(code, before)
        except python.Runaway as error:
            raise RedFlag(f"runaway code: {error}") from None
        except python.CodeError as error:
            name = getattr(error, "name", None)
            if name in inspection.called(code):
                hint = suggestion(str(name), self.toolbox.tools, "tools")
                raise Illegal(f"there is no tool {name}. {hint}") from None
            raise Illegal(str(error)) from None
        if after == before and all(isinstance(s, ast.Expr) for s in inspection.tree(code).body):
            raise Illegal("it calls no tool and stores nothing")
        assigned = inspection.written(code)
        return {n: v for n, v in after.items() if n in assigned or before.get(n, ...) != v}

    def evaluate(self, belief: ToolBelief, code: str, more: Mapping[str, Any] | None = None) -> Any:
        try:
            return python.evaluate(code, {**self.scope(belief, code), **(more or {})})
        except python.CodeError as error:
            raise Illegal(str(error)) from None

    def scope(self, belief: ToolBelief, code: str) -> dict[str, Any]:
        """The variables for some code. Of the large values, only those that it reads are loaded."""
        names = inspection.reads(code)
        scope = self.scratchpad.scope(belief, names)
        if OVERVIEW in names and OVERVIEW not in scope:
            scope[OVERVIEW] = self.scratchpad.overview(belief, self.reader)
        return scope

    def state(self, belief: ToolBelief) -> dict[str, Any]:
        """Every variable in full, for a check that is a function."""
        return values.with_floats(self.scratchpad.scope(belief, belief["shelved"]))

    def checker(self, belief: ToolBelief) -> Checker:
        box = self.toolbox
        messages = self._chat.messages(self.scratchpad, belief) if box.reads_messages else ()
        return Checker(box, self._context.stop, partial(self.scope, belief), messages)


def _form_of(action: str, tools: Collection[str], test: Callable[[str], bool]) -> ActionForm:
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
        return ActionForm(action)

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
        return ActionForm(action, function, call, target)
    if any(isinstance(node, _MAY_SKIP) and _calls(node, special) for node in ast.walk(value)):
        raise Illegal("a call cannot be in a loop or a choice; make one call in one action")
    return ActionForm(action, function, call, target, _without(value, function))


def _plain_arguments(
    call: ast.Call, variables: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]] | None:
    """A call's arguments, if all are variables or simple literals, which need no sandbox."""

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
