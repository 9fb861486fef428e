"""The read-only tools with which the roles of a debate on a question look things up."""

import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ...engine.domain.base import RunContext
from ...state import values
from ...state.errors import Illegal, InputError
from ...state.text import storable, suggestion
from .toolbox.call import BoundCall, CallError, literal_calls, written
from .toolbox.toolbox import Toolbox


def lookup_tools(tools: Any) -> Callable[[RunContext], "LookupTools"]:
    """Check the tools now, and return what opens them for one run. Raises `InputError`."""
    sources = tools if isinstance(tools, list | tuple) else [tools]
    for name, tool in Toolbox(sources, {}, {}, None, reserved=()).tools.items():
        if tool.hints and tool.hints.get("read_only_hint") is not True:
            raise InputError(
                f"The MCP server does not mark {name} as read-only, and any role of a debate may "
                "call its tools. Leave it out, or give it to create_solver, which acts once."
            )
    return lambda context: LookupTools(sources, context)


class LookupTools:
    """The tools of one run. A call is made once, however many agents ask for it at a time."""

    def __init__(self, sources: Sequence[Any], context: RunContext) -> None:
        self._box = Toolbox(sources, {}, {}, None, reserved=())
        self._box.loop, self._box.note_unseen = context.loop, context.window.note
        for tool in self._box.tools.values():
            tool.injections.require_available()
        self._stop, self._lock = context.stop, threading.Lock()
        self._results: dict[str, Future[str]] = {}

    @property
    def signatures(self) -> str:
        return "\n".join(tool.signature for tool in self._box.tools.values())

    def fetch(self, call: str) -> tuple[str, str]:
        bound = self._bound(call)
        with self._lock:
            first = self._results.setdefault(bound.stamp, own := Future[str]())
        if first is own:
            try:
                own.set_result(self._made(bound))
            except BaseException as error:
                own.set_exception(error)
        return written(bound.tool, bound.arguments), first.result()

    def _made(self, call: BoundCall) -> str:
        try:
            result = self._box.make(replace(call, effect="read"), uuid.uuid4().hex, self._stop)
        except CallError as error:
            return storable(f"Error: {error}")
        return storable(result if isinstance(result, str) else values.to_json(result))

    def _bound(self, call: str) -> BoundCall:
        calls = literal_calls(call.strip().removeprefix("functions."))
        if len(calls) != 1:
            raise Illegal("write one call in each entry")
        name, positional, named = calls[0]
        if name not in self._box.tools:
            raise Illegal(f"there is no tool {name}. {suggestion(name, self._box.tools, 'tools')}")
        # Models that are used to native tool calls may give the arguments as one object.
        match positional:
            case [dict(given)] if given and given.keys() <= self._box.tools[name].parameters.keys():
                positional, named = [], given | named
        return self._box.call(name, positional, named)
