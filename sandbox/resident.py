"""Runs frequent code in long-lived sandbox processes, which keep its definitions loaded."""

import ast
import os
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import lru_cache
from typing import Any

from pydantic_monty import MontyError, MontySession

from . import python
from .prelude import PREFIX, references, with_prelude
from .rewrite import CALLABLE_NAMES

# A session keeps all the code that it was fed, so it is replaced after this many calls.
CALLS_A_SESSION = 5000

_PLAIN = (
    *(ast.Module, ast.Assign, ast.AugAssign, ast.If, ast.IfExp, ast.Name, ast.Constant),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Subscript, ast.List, ast.Tuple),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)


def evaluate(definitions: str, expression: str, variables: Mapping[str, Any]) -> Any:
    """The value of a plain expression over the definitions. Raises `CodeError`."""
    source = python._compile(definitions, "exec", CALLABLE_NAMES.intersection(variables)).source
    inputs, opening = python._bound(variables, variables)
    resident = _resident(os.getpid(), f"{source}\nNone")
    return resident.run(f"{opening}{PREFIX}send({expression})", inputs, variables)


def execute(code: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """As `python.execute`. Code that can see nothing of what ran before it shares a session."""
    names = _plain_names(code)
    if names is None or not names[0] <= variables.keys():
        return python.execute(code, variables)
    program = python._compile(code, "exec", CALLABLE_NAMES.intersection(variables))
    inputs, opening = python._bound(program.names, variables)
    sent = ", ".join(f"{name!r}: {PREFIX}send({name})" for name in names[1])
    source = f"{opening}{program.source}\n{{{sent}}}"
    after = {**variables, **_resident(os.getpid(), "None").run(source, inputs, variables)}
    return {name: value for name, value in after.items() if not name.startswith("_")}


@lru_cache(maxsize=1024)
def _plain_names(code: str) -> tuple[frozenset[str], tuple[str, ...]] | None:
    """The names that must be given, and all of them. None if it does more than sums and tests."""
    nodes = list(ast.walk(tree := python.check_syntax(code, "exec")))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    if not all(isinstance(n, _PLAIN) for n in nodes) or any(n.id[0] == "_" for n in names):
        return None
    assigned = (line for line in ast.iter_child_nodes(tree) if isinstance(line, ast.Assign))
    always_set = {target for line in assigned for target in line.targets}
    needed = frozenset(name.id for name in names if name not in always_set)
    return needed, tuple(dict.fromkeys(name.id for name in names))


class _Resident:
    def __init__(self, definitions: str) -> None:
        self._definitions, self._loaded = definitions, frozenset[str]()
        self._lock, self._opened, self._calls = threading.Lock(), ExitStack(), 0
        self._session: MontySession | None = None

    def run(self, source: str, inputs: dict[str, Any], variables: Mapping[str, Any]) -> Any:
        with self._lock:
            for is_last_try in (False, True):
                try:
                    return python._value(self._feed(source, inputs))
                except MontyError as error:
                    self._close()
                    if is_last_try or not python._may_be_bad_luck(error):
                        raise python._explained(error, variables) from None
        return None

    def _feed(self, source: str, inputs: dict[str, Any]) -> Any:
        used = references(source)
        if self._session is None or self._calls == CALLS_A_SESSION or not used <= self._loaded:
            self._close()
            self._loaded |= used
            pool = self._opened.enter_context(python._new_pool())
            self._session = self._opened.enter_context(python._checkout(pool))
            opening = with_prelude(self._definitions, self._loaded)
            self._session.feed_run(opening, print_callback=lambda *_: None)
        self._calls += 1
        return self._session.feed_run(source, inputs=inputs, print_callback=lambda *_: None)

    def _close(self) -> None:
        self._session, self._calls = None, 0
        with suppress(MontyError):
            self._opened.close()


@lru_cache(maxsize=16)
def _resident(process: int, definitions: str) -> _Resident:
    """Keyed by process, since a forked child cannot use its parent's sessions."""
    return _Resident(definitions)
