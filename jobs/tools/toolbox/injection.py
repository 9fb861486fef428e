"""Supplies the arguments that LangChain injects into a tool, and that no model sees.

They are a `RunnableConfig`, a `ToolRuntime`, and those marked `InjectedState`, `InjectedStore` or
`InjectedToolCallId`. All come from the config of the node that makes the call.
"""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime

from .... import private_api
from ....engine.runtime.compile import CALLERS_INPUT, own_keys_removed
from ....engine.runtime.parent_task import runtime_in
from ....state.errors import Illegal, InputError

Source = Literal["config", "runtime", "state", "store", "id", "unknown"]

# A subclass comes before its base.
_MARKS: tuple[tuple[type, Source], ...] = (
    (ToolRuntime, "runtime"),
    (InjectedState, "state"),
    (InjectedStore, "store"),
    (InjectedToolCallId, "id"),
    (InjectedToolArg, "unknown"),
)
_MISSING: Any = object()


@dataclass(frozen=True)
class Injected:
    """One injected parameter."""

    name: str
    source: Source
    key: str | None  # of the state, if the tool wants only that part
    is_required: bool

    def value(self, config: RunnableConfig, call_id: str) -> Any:
        """`config` is the one that the tool is given."""
        node = ensure_config()
        runtime = runtime_in(node)
        match self.source:
            case "config":
                return config
            case "id":
                return call_id
            case "store":
                return _MISSING if runtime.store is None else runtime.store
            case "state":
                return _state(node).get(self.key, _MISSING) if self.key else _state(node)
            case "runtime":
                return ToolRuntime(
                    state=_state(node),
                    context=runtime.context,
                    config=config,
                    stream_writer=runtime.stream_writer,
                    tool_call_id=call_id,
                    store=runtime.store,
                    execution_info=runtime.execution_info,
                    server_info=runtime.server_info,
                )
            case "unknown":
                return _MISSING

    @property
    def lack(self) -> str:
        """Why there is no value, and what to do."""
        if self.source == "store":
            return "the graph has no store. Give it one, or run it in a graph that has one"
        if self.source == "state":
            return (
                f"the state has no key {self.key!r}. It holds task, messages and the keys of a "
                "parent graph. Pass other values in the config or the context"
            )
        return "nothing supplies an InjectedToolArg. Give it a default, or read it from the config"


@dataclass(frozen=True)
class Injections:
    """The injected parameters of one tool."""

    tool: str = ""
    parameters: tuple[Injected, ...] = ()

    def arguments(self, config: RunnableConfig, call_id: str) -> dict[str, Any]:
        """Their values for one call. Raises `Illegal` if a required one has none."""
        found: dict[str, Any] = {}
        for own in self.parameters:
            if (value := own.value(config, call_id)) is not _MISSING:
                found[own.name] = value
            elif own.is_required:
                raise Illegal(
                    f"The tool {self.tool} needs the injected argument {own.name}, but {own.lack}."
                )
        return found

    def require_available(self) -> None:
        """Raise `InputError` now if a call from the running graph would lack an argument."""
        if self.parameters and runtime_in(ensure_config()).execution_info:
            try:
                self.arguments({}, "")
            except Illegal as error:
                raise InputError(str(error)) from None


def tool_config() -> RunnableConfig:
    """The running node's config, with no way into its graph's checkpoints."""
    config = ensure_config()
    configurable = own_keys_removed(config.get("configurable", {}))
    return {**config, "configurable": private_api.detached(configurable, runtime_in(config))}


def of_function(name: str, function: Callable[..., Any]) -> Injections:
    hints, parameters = hints_of(function), inspect.signature(function).parameters
    required = [name for name, own in parameters.items() if own.default is own.empty]
    return _injections(name, {n: hint for n, hint in hints.items() if n in parameters}, required)


def of_langchain(tool: BaseTool, shown: Collection[str]) -> Injections:
    """`shown` are the parameters that models fill in. LangChain passes the config by itself."""
    schema = tool.get_input_schema()
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    fields: Any = get_fields(schema)  # of pydantic 1 or 2
    required = [
        name
        for name, field in fields.items()
        if (field.is_required() if hasattr(field, "is_required") else vars(field).get("required"))
    ]
    declared = _injections(tool.name, get_all_basemodel_annotations(schema), required).parameters
    written = of_function(tool.name, function).parameters if function else ()
    by_name = {own.name: own for own in (*written, *declared)}
    wanted = (own for own in by_name.values() if own.source != "config" and own.name not in shown)
    return Injections(tool.name, tuple(wanted))


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    while isinstance(function, partial):
        function = function.func
    try:
        return get_type_hints(function, include_extras=True)
    except (NameError, TypeError):
        return dict(getattr(function, "__annotations__", {}))


def _injections(tool: str, hints: Mapping[str, Any], required: Collection[str]) -> Injections:
    found = ((name, _source_of(hint)) for name, hint in hints.items())
    return Injections(tool, tuple(Injected(n, *own, n in required) for n, own in found if own))


def _source_of(hint: Any) -> tuple[Source, str | None] | None:
    parts = list(_parts(hint))
    for kind, source in _MARKS:
        for part in parts:
            if isinstance(part, kind) or (isinstance(part, type) and issubclass(part, kind)):
                return source, part.field if isinstance(part, InjectedState) else None
    return ("config", None) if any(part is RunnableConfig for part in parts) else None


def _parts(hint: Any) -> Iterator[Any]:
    """A type hint's alternatives and annotations, without type arguments."""
    origin = get_origin(hint)
    if origin in (Annotated, Union, UnionType):
        for inner in get_args(hint):
            yield from _parts(inner)
    else:
        yield origin or hint


def _state(node: RunnableConfig) -> dict[str, Any]:
    """The state as a tool sees it. Of one of our graphs, that leaves the inner workings out."""
    configurable = node.get("configurable", {})
    state = private_api.graph_state(configurable)
    if CALLERS_INPUT not in configurable:
        return state
    given = configurable[CALLERS_INPUT]
    outer = given if isinstance(given, Mapping) else getattr(given, "__dict__", {})
    task = state.get("header", {}).get("task", "")
    return {**outer, "task": task, "messages": list(state.get("messages", ()))}
