"""The tools of one run, under their policies: the one place where a tool is called."""

import ast
import asyncio
import hashlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent import futures
from dataclasses import replace
from typing import Any

from ....sandbox import inspection
from ....state import values
from ....state.errors import Cancelled, Illegal, InputError
from ....state.text import suggestion
from ....state.threads import watch
from .. import results
from ..acting import Call, Failed, Refused, Unknown, written
from ..provenance import texts_of
from .content import Incomplete
from .functions import tools_from
from .policy import Policy, effect_of
from .servers import Address, Server
from .tool import Tool, identifier

RESERVED = ("ask", "done", "wait_until")
# In a call as people are shown it.
_LONGEST_ARGUMENT = 300


class Toolbox:
    """Raises InputError if a tool cannot be had, or a policy does not fit the tools."""

    def __init__(
        self,
        sources: Sequence[Any],
        addresses: Mapping[str, Address],
        policies: Mapping[str, Policy],
        folder: str | None,
        reserved: Sequence[str] = RESERVED,
    ) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        self.note_unseen: Callable[[str], None] = lambda what: None
        self._servers = [Server(name, address, folder) for name, address in addresses.items()]
        try:
            own = [t for source in sources for t in tools_from(source, folder, lambda: self.loop)]
            served = [(server.name, tool) for server in self._servers for tool in server.tools()]
            self.tools = _named(own, served, reserved)
            self._apply(policies)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for server in self._servers:
            server.close()

    def _apply(self, policies: Mapping[str, Policy]) -> None:
        for given, policy in policies.items():
            if (name := identifier(given)) not in self.tools:
                hint = suggestion(name, self.tools, "tools")
                raise InputError(f"The policy names the unknown tool {given!r}. {hint}")
            self.tools[name] = replace(self.tools[name], policy=policy)
        for name, tool in self.tools.items():
            for key in ("require", "ensure"):
                self.require_reads(getattr(tool.policy, key), f"The {key} of {name}")
            if undo := tool.policy.undo:
                match inspection.tree(undo).body:
                    case [ast.Expr(ast.Call(ast.Name(called)))] if called in self.tools:
                        continue
                hint = suggestion(undo.partition("(")[0], self.tools, "tools")
                raise InputError(f"The undo of {name} must be one call of a tool. {hint}")

    @property
    def is_served(self) -> bool:
        return bool(self._servers)

    @property
    def changes_world(self) -> bool:
        return any(effect_of(tool.policy, tool.hints)[0] != "read" for tool in self.tools.values())

    def require_reads(self, check: str | None, what: str) -> None:
        """A check may run any number of times, so it must change nothing."""
        for name in self.called_in(check) if check else ():
            if self.tools[name].policy.approve:
                raise InputError(f"{what} calls {name}, which needs approval for each call.")
            if effect_of(self.tools[name].policy, self.tools[name].hints)[0] != "read":
                raise InputError(
                    f"{what} calls {name}, and a check may call only tools that change nothing. "
                    f"If {name} only reads, give it the policy {{effect: read}}."
                )

    def called_in(self, code: str) -> list[str]:
        return [name for name in inspection.called(code) if name in self.tools]

    def call(self, name: str, positional: Sequence[Any], named: Mapping[str, Any]) -> Call:
        """Raises `Illegal` if the arguments do not fit the schema."""
        return call_of(self.tools[name], positional, named)

    def make(
        self,
        call: Call,
        key: str,
        stop: threading.Event,
        is_expected: Callable[[Call, Any], bool] = lambda call, result: False,
    ) -> Any:
        """Raises `Failed` or `Unknown`. A call that changes something is not left halfway."""
        tool = self.tools[call.tool]
        tool.connect()
        seconds, given = tool.policy.timeout, tool.given(call.arguments, key)
        stop = stop if call.effect == "read" else threading.Event()
        began = time.monotonic()
        try:
            result = watch(lambda: tool.run(given, key, seconds), seconds, stop)
        except (Cancelled, Failed, Unknown):
            raise
        except Illegal as error:
            raise Refused(str(error).strip() or "the tool refused it") from None
        except TimeoutError as error:
            is_late = time.monotonic() - began >= seconds
            why = f"no reply within {seconds:g} s" if is_late else f"TimeoutError {error}".strip()
            raise Unknown(why) from None
        except (asyncio.CancelledError, futures.CancelledError, SystemExit):
            raise Unknown("it was broken off") from None
        except Exception as error:
            raise results.trouble(f"{type(error).__name__}: {error}") from None
        if isinstance(result, Incomplete):
            for kind in result.kinds:
                self.note_unseen(f"the {kind} that {call.tool} returned")
            result = result.value
        value = results.as_value(result)
        said = tool.policy.strict and results.error_in(value)
        if said and not echoes(call, value) and not is_expected(call, value):
            raise results.trouble(f"it returned the error {said}")
        return value


def echoes(call: Call, result: Any) -> bool:
    """Whether a result only gives an argument back, and so cannot be the tool's own complaint."""
    said = result.get("status") if isinstance(result, dict) else result
    return isinstance(said, str) and said.strip() in map(str.strip, texts_of(call.arguments))


def call_of(tool: Tool, positional: Sequence[Any], named: Mapping[str, Any]) -> Call:
    arguments = tool.bind(positional, named)
    effect, repeatable = effect_of(tool.policy, tool.hints)
    meant = values.canonical([tool.name, tool.as_declared(with_defaults(tool, arguments))])
    return Call(
        tool.name,
        arguments,
        written(tool.name, arguments, _LONGEST_ARGUMENT),
        hashlib.blake2b(meant.encode(), digest_size=12).hexdigest(),
        effect,
        repeatable,
        tool.policy.undo is not None,
        tool.policy.approve,
    )


def with_defaults(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter's value, with None for one that is left out and has no default."""
    defaults = {
        name: values.normalise(schema.get("default")) if isinstance(schema, dict) else None
        for name, schema in tool.parameters.items()
    }
    return {**defaults, **tool.in_python(arguments)}


def _named(
    own: Iterable[Tool], served: Sequence[tuple[str, Tool]], reserved: Sequence[str]
) -> dict[str, Tool]:
    """A server's tool whose name is taken goes under SERVER_TOOL."""
    tools = list(own)
    uses = Counter([*reserved, *(tool.name for tool in tools), *(t.name for _, t in served)])
    tools += [
        replace(tool, name=identifier(f"{server}_{tool.name}")) if uses[tool.name] > 1 else tool
        for server, tool in served
    ]
    named: dict[str, Tool] = {}
    for tool in tools:
        if tool.name in named or tool.name in reserved:
            raise InputError(f"The tool name {tool.name} is taken. Give each tool its own name.")
        named[tool.name] = tool
    if not named:
        raise InputError("There are no tools. Give at least one function, tool or MCP server.")
    return named
