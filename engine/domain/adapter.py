"""Adapts a user's domain that has async methods, or a function for its goal, to the engine.

The engine calls plain methods from threads, and stores a goal as text. It gets a view of the
domain: an instance of a subclass, which shares the domain's attributes. The user's async methods
still run on the domain itself, so they can await each other. Any other domain is used as it is,
and pays nothing.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import partial
from types import new_class
from typing import Any

from ...state import user_functions
from ...state.errors import InputError
from ...state.state_checks import StateFunctions
from ...state.user_functions import Loop
from .base import Domain, RunContext

_PACKAGE = __name__.partition(".")[0]


def adapted(domain: Domain[Any]) -> Domain[Any]:
    """The domain as the engine can call it. Raises `InputError`."""
    hooks, functions = _async_hooks(domain), StateFunctions()
    goal = _goal_function(domain)
    if not hooks and goal is None:
        return domain
    label = None if goal is None else functions.add(goal, "goal")

    def view_of(own: Domain[Any], loop: Loop) -> Domain[Any]:
        replaced: dict[str, Any] = {
            name: partial(user_functions.call, getattr(own, name), loop, seconds=math.inf)
            for name in hooks
        }
        replaced["_open"] = opened
        if label:
            replaced |= _for_goal(own, replaced, label, StateFunctions(functions.checks, loop))
        return _view(own, replaced)

    def opened(context: RunContext) -> Domain[Any]:
        return view_of(domain._open(context), context.loop)

    return view_of(domain, None)


def _async_hooks(domain: Domain[Any]) -> list[str]:
    """The methods of the protocol that the user wrote with `async def`."""
    ours = [kind for kind in type(domain).__mro__ if kind.__module__.startswith(f"{_PACKAGE}.")]
    names = {name for kind in ours for name, own in vars(kind).items() if inspect.isfunction(own)}
    hooks: list[str] = []
    for name in sorted(name for name in names if not name.startswith("_")):
        method = inspect.getattr_static(domain, name)
        forms = (method, inspect.unwrap(getattr(method, "__func__", method)))
        if any(map(inspect.isasyncgenfunction, forms)):
            raise InputError(f"{type(domain).__name__}.{name} must return its value, not yield it.")
        if any(map(inspect.iscoroutinefunction, forms)):
            hooks.append(name)
    return hooks


def _goal_function(domain: Domain[Any]) -> Callable[..., Any] | None:
    """The goal, if it is a function of the belief or a method that takes one."""
    given = inspect.getattr_static(domain, "goal")
    if not callable(given):
        return None
    where = f"{type(domain).__name__}.goal"
    if not domain._takes_goal_function:
        raise InputError(f"{where} must be text: the observation that ends the task.")
    parameters = list(inspect.signature(given).parameters)
    if parameters == ["self"]:
        raise InputError(f"{where} must be text, or a function that takes the belief.")
    # In a class body, `goal = solved` looks like a method, and has no parameter for `self`.
    is_method = inspect.isfunction(given) and parameters[:1] == ["self"]
    return getattr(domain, "goal") if is_method else given  # noqa: B009


def _for_goal(
    domain: Domain[Any], hooks: Mapping[str, Any], label: str, functions: StateFunctions
) -> dict[str, Any]:
    """The methods about checks, so that the user's own never meet the goal's label."""
    holds, parse_check, pins = (
        hooks.get(name) or getattr(domain, name) for name in ("holds", "parse_check", "pins")
    )

    def problem(check: str, belief: Any) -> str | None:
        if check == label:
            return functions.problem(label, belief)
        return None if holds(check, belief) else "does not hold"

    return {
        "goal": label,
        "_check_failure": problem,
        "holds": lambda check, belief: problem(check, belief) is None,
        "parse_check": lambda text: text if text == label else parse_check(text),
        "pins": lambda check: frozenset() if check == label else pins(check),
    }


def _view(domain: Domain[Any], replaced: Mapping[str, Any]) -> Domain[Any]:
    """The replacements go into slots, so that the shared `__dict__` stays as the user left it."""
    kind = type(domain)
    body = {"__slots__": tuple(replaced), "__module__": kind.__module__}
    view: Any = object.__new__(new_class(kind.__name__, (kind,), {}, lambda ns: ns.update(body)))
    state = object.__getstate__(domain)
    slots: Any = state[1] if isinstance(state, tuple) else {}
    for name, value in {"__dict__": vars(domain), **slots, **replaced}.items():
        object.__setattr__(view, name, value)
    return view
