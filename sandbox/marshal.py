"""Converts values on their way into and out of the sandbox.

Like `exact`, this source runs inside the sandbox. A fraction crosses as a tuple of two integers,
and a set as a tuple of one list. No value can be mistaken for either.
"""

from typing import Any

from .exact import Ratio


def deleted() -> None:
    """Stands in a variable after `del`, which the interpreter lacks."""


def receive(x: Any) -> Any:
    if type(x) is tuple:
        return Ratio(*x)
    if type(x) is list:
        return [receive(item) for item in x]
    if type(x) is dict:
        return {key: receive(item) for key, item in x.items()}
    return x


def send(x: Any) -> Any:
    kind = type(x).__name__
    if kind in ("int", "str", "bool", "NoneType", "float", "date", "datetime", "time"):
        return x
    if kind == "Ratio":
        return (x.numerator, x.denominator)
    if isinstance(x, dict):
        return {send(key): send(item) for key, item in x.items()}
    if isinstance(x, (set, frozenset)):
        return ([send(item) for item in x],)
    if isinstance(x, (list, tuple)):
        return [item if type(item) is int else send(item) for item in x]
    raise TypeError(
        f"a variable cannot keep a {kind}: use numbers, text, booleans, lists and dicts, "
        "or start a temporary's name with _"
    )


def send_variables(scope: dict[str, Any], given: list[str], new: list[str]) -> dict[str, Any]:
    code = ("function", "builtin_function_or_method", "type", "module")
    names = given + [name for name in new if type(scope.get(name, deleted)).__name__ not in code]
    return {name: send(scope[name]) for name in names if scope[name] is not deleted}
