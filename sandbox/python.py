"""Runs Python from a model or a task file, with exact numbers, limits and no access outside."""

import ast
import os
import re
import sys
import textwrap
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from pydantic_monty import Monty, MontyCrashedError, MontyError, MontySession

from ..state.errors import TachavaError
from ..state.values import MAX_DEPTH, MAX_ITEMS, TooLarge, normalise, show
from .prelude import PREFIX, parse, with_prelude
from .rewrite import CALLABLE_NAMES, rewrite

MAX_SECONDS = 2.0
MAX_MEMORY = 256 << 20
MAX_CODE_LENGTH = 1_000_000

Mode = Literal["exec", "eval"]
# Takes a function's name, and its positional and named arguments.
HostCall = Callable[[str, list[Any], dict[str, Any]], Any]
# The names of functions that run outside the sandbox, and what runs them.
HostFunctions = tuple[Sequence[str], HostCall]

_HOST_FUNCTION = """def {name}(*_a, **_k):
    return {p}receive({p}host({name!r}, {p}send([*_a]), {p}send(_k)))
"""

# Counting processor time keeps a busy machine from looking like an endless loop.
_CLOCK = "cpu" if sys.platform == "linux" else "wall"


class CodeError(TachavaError):
    """The code is at fault. The message says how, in terms that a model can act on."""

    raised: BaseException | None = None  # the exception inside the sandbox, if there was one


class Runaway(CodeError):
    """The code went past a limit on time, memory or size."""


class UnknownName(CodeError):
    """The code reads a variable that does not exist."""

    def __init__(self, name: str, known: tuple[str, ...] = ()) -> None:
        super().__init__(name, known)
        self.name = name
        self.known = known

    def __str__(self) -> str:
        hint = f"; the variables are {show(list(self.known))}" if self.known else ""
        return f"there is no variable '{self.name}'{hint}"


def check_syntax(code: str, mode: Mode) -> ast.AST:
    """The tree of `code`, read as statements ("exec") or as one expression ("eval")."""
    if len(code) > MAX_CODE_LENGTH:
        raise Runaway(f"the code is longer than {MAX_CODE_LENGTH:,} characters")
    try:
        return parse(_trimmed(code), mode)
    except (SyntaxError, ValueError) as error:
        wanted = "a Python expression" if mode == "eval" else "valid Python"
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise CodeError(f"{show(code, 80)} is not {wanted}: {cause}") from None
    except (RecursionError, MemoryError):
        raise Runaway("the code is nested too deeply; use several shorter statements") from None


def execute(code: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """All variables after running the statements. Those it does not name are not copied."""
    program = _compile(code, "exec", CALLABLE_NAMES.intersection(variables))
    given = [name for name in program.names if name in variables and not name.startswith("_")]
    new = [name for name in program.assigned if name not in variables]
    ending = f"\n{PREFIX}send_variables({PREFIX}locals(), {given}, {new})"
    changed = _value(_run(program, ending, variables))
    return {
        name: value
        for name, value in {**variables, **changed}.items()
        if not name.startswith("_") and (name in changed or name not in given)
    }


def evaluate(
    expression: str, variables: Mapping[str, Any], host: HostFunctions | None = None
) -> Any:
    """The expression's value."""
    check_syntax(expression, "eval")
    names, function = host or ((), None)
    code = "".join(_HOST_FUNCTION.format(name=name, p=PREFIX) for name in names)
    code += f"_value = (\n{_trimmed(expression)}\n)"
    program = _compile(code, "exec", CALLABLE_NAMES.intersection(variables))
    return _value(_run(program, f"\n{PREFIX}send(_value)", variables, function if names else None))


def holds(expression: str, variables: Mapping[str, Any], host: HostFunctions | None = None) -> bool:
    """Whether the expression is True. Any result but True or False is an error."""
    if host and host[0]:
        result = evaluate(expression, variables, host)
    else:
        program = _compile(expression, "eval", CALLABLE_NAMES.intersection(variables))
        result = _run(program, "", variables)
    if not isinstance(result, bool):
        raise CodeError(
            f"{show(expression, 80)} gives neither True nor False; write a comparison, "
            "such as value == 10"
        )
    return result


class _Program(NamedTuple):
    source: str
    names: tuple[str, ...]
    assigned: tuple[str, ...]


def _trimmed(code: str) -> str:
    return textwrap.dedent(code).strip() if code[:1].isspace() else code


@lru_cache(maxsize=1024)
def _compile(code: str, mode: Mode, shadowed: frozenset[str]) -> _Program:
    tree = check_syntax(code, mode)
    nodes = list(ast.walk(tree))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    loops = [node for node in nodes if isinstance(node, ast.For | ast.comprehension)]
    counters = {node for loop in loops for node in ast.walk(loop.target)}
    assigned = dict.fromkeys(
        node.id
        for node in names
        if isinstance(node.ctx, ast.Store) and node not in counters and not node.id.startswith("_")
    )
    try:
        source = rewrite(tree, _trimmed(code), shadowed)
    except RecursionError:
        raise Runaway("the code is nested too deeply; use several shorter statements") from None
    except (TooLarge, ArithmeticError):
        raise Runaway("a number in the code has too many digits") from None
    except ValueError as error:
        raise CodeError(str(error)) from None
    return _Program(source, tuple(dict.fromkeys(node.id for node in names)), tuple(assigned))


def _run(
    program: _Program, ending: str, variables: Mapping[str, Any], host: HostCall | None = None
) -> Any:
    inputs, opening = _bound(program.names, variables)
    source = with_prelude(opening + program.source + ending)
    try:
        if host is not None:
            return _feed_hosted(source, inputs, host)
        try:
            return _feed(_shared_pool(), source, inputs)
        except MontyError as error:
            if not _may_be_bad_luck(error):
                raise
        # Ctrl-C reaches every idle worker too, so the second try gets a process of its own.
        with _new_pool() as pool:
            return _feed(pool, source, inputs)
    except MontyError as error:
        raise _explained(error, variables) from None


def _bound(names: Iterable[str], variables: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    """The sandbox's inputs, and the lines that give them their names."""
    inputs, opening = {}, ""
    for name in names:
        if name in variables:
            fractions: list[Fraction] = []
            inputs[f"{PREFIX}1{name}"] = _outgoing(variables[name], fractions)
            # Bound only after the prelude has taken the builtins that these names may hide.
            opening += f"{name} = {PREFIX + 'receive' if fractions else ''}({PREFIX}1{name})\n"
    return inputs, opening


def _outgoing(value: Any, fractions: list[Fraction]) -> Any:
    """A copy in which no two places share a list, and fractions are pairs (see `marshal`)."""
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, list):
        return [_outgoing(item, fractions) for item in value]
    if isinstance(value, dict):
        return {key: _outgoing(item, fractions) for key, item in value.items()}
    if isinstance(value, Fraction) and value.denominator != 1:
        fractions.append(value)
        return (value.numerator, value.denominator)
    return _outgoing(normalise(value), fractions)


def _value(result: Any) -> Any:
    def incoming(obj: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            return obj
        if isinstance(obj, tuple) and len(obj) == 1:
            return sorted(incoming(obj[0], depth), key=lambda item: (isinstance(item, str), item))
        if isinstance(obj, tuple):
            normalise(obj)  # Refuses huge terms before the time to reduce them is spent.
            return Fraction(*obj)
        if isinstance(obj, list) and len(obj) <= MAX_ITEMS:
            return [incoming(item, depth + 1) for item in obj]
        if isinstance(obj, dict):
            return {incoming(key, depth): incoming(item, depth + 1) for key, item in obj.items()}
        return obj

    try:
        return normalise(incoming(result, 0))
    except TooLarge as error:
        raise Runaway(f"the result is too large: {error}") from None
    except (ValueError, TypeError, ZeroDivisionError) as error:
        raise CodeError(f"the result cannot be kept: {error}") from None


def _may_be_bad_luck(error: MontyError) -> bool:
    if isinstance(error, MontyCrashedError):
        return "CPU allowance" not in str(error)
    return _CLOCK == "wall" and isinstance(error.exception(), TimeoutError)


def _explained(error: MontyError, variables: Mapping[str, Any]) -> CodeError:
    crashed = isinstance(error, MontyCrashedError)
    if crashed and not error.timed_out:
        return Runaway("the code crashed the sandbox twice; do less in one step")
    cause = error.exception()
    if crashed or isinstance(cause, TimeoutError):
        return Runaway(f"the code ran for more than {MAX_SECONDS:g} s; look for an endless loop")
    if isinstance(cause, MemoryError):
        return Runaway(f"the code needed more than {MAX_MEMORY >> 20} MB of memory")
    if isinstance(cause, RecursionError):
        return Runaway("the code or its data is nested too deeply, or refers to itself")
    message = re.sub(r"\bRatio\b", "float", str(error).replace(PREFIX, ""))
    if unknown := re.fullmatch(r"NameError: name '(\w+)' is not defined", message):
        return UnknownName(unknown[1], tuple(variables))
    explained = CodeError(message[:500])
    explained.raised = cause
    return explained


def _feed_hosted(source: str, inputs: dict[str, Any], host: HostCall) -> Any:
    """In a process of its own, since a slow host function would keep a shared one from others."""
    errors: list[BaseException] = []

    def call(name: str, positional: Any, named: Any) -> Any:
        try:
            return _outgoing(host(name, _value(positional), _value(named)), [])
        except BaseException as error:
            errors.append(error)
            raise RuntimeError from None

    try:
        with _new_pool() as pool:
            return _feed(pool, source, inputs, external_lookup={f"{PREFIX}host": call})
    except MontyError:
        if errors:
            raise errors[0] from None
        raise


def _feed(pool: Monty, source: str, inputs: dict[str, Any], **options: Any) -> Any:
    with _checkout(pool) as session:
        return session.feed_run(source, inputs=inputs, print_callback=lambda *_: None, **options)


def _checkout(pool: Monty) -> MontySession:
    return pool.checkout(
        limits={"max_feed_duration_secs": MAX_SECONDS, "max_memory": MAX_MEMORY},
        # No handler is given for calls to the host, so each of these fails.
        os_policy={"datetime": "call_host", "sleep": "call_host", "random_start": "call_host"},
    )


def _new_pool() -> Monty:
    return Monty(execution_clock=_CLOCK, request_timeout=60)


_pools: dict[int, Monty] = {}
_pools_lock = threading.Lock()


def _shared_pool() -> Monty:
    """Never closed: workers leave when their pipe closes, however this process ends."""
    with _pools_lock:
        if (pid := os.getpid()) not in _pools:  # A forked child cannot use its parent's workers.
            _pools[pid] = _new_pool().__enter__()
        return _pools[pid]
