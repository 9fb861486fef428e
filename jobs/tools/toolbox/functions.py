"""Makes tools from LangChain tools and from plain Python functions."""

import asyncio
import inspect
import uuid
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial, wraps
from typing import Any

from langchain_core.messages import ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.types import Command
from pydantic import PydanticUserError, TypeAdapter, validate_call

from .... import private_api
from ....engine.domain.imports import imported
from ....state.errors import Illegal, InputError
from ....state.threads import run_coroutine
from ....state.tracing import context_with, tool_run
from . import injection
from .call import CallFailed
from .injection import Injections
from .results import IncompleteResult, blocks_of, from_mcp, value_of, without_media
from .tool import Tool, identifier

Loop = Callable[[], asyncio.AbstractEventLoop | None]

_NO_INTERRUPT = (
    "it called interrupt(), which a tool cannot do here. To ask before each call, give the tool "
    "the policy approve: true"
)
_NO_COMMAND = (
    "it returned a Command that steers the graph, which a tool cannot do here. Return a value, "
    "or a Command with only an update, as a dict"
)


def tools_from(source: Any, folder: str | None, loop: Loop) -> Iterator[Tool]:
    """`loop` gives the event loop on which the user's coroutines belong."""
    if isinstance(source, str):
        source = imported(source, folder)
    for item in source if isinstance(source, list | tuple) else [source]:
        if isinstance(item, BaseTool):
            yield _from_langchain(item, loop)
        elif callable(item) and not isinstance(item, type):
            yield _from_function(item, loop)
        else:
            raise InputError(
                f"A tool is a function or a LangChain tool, not a {type(item).__name__}."
            )


def _from_function(function: Callable[..., Any], loop: Loop) -> Tool:
    inner = getattr(function, "func", function)  # of a `functools.partial`
    name = getattr(inner, "__name__", "")
    if not name.isidentifier():
        raise InputError(f"The tool {function!r} has no name. Write it with def.")
    injections = injection.of_function(name, function)
    try:
        shown: Any = _without(function, injections) if injections.parameters else function
        schema = TypeAdapter(shown).json_schema()
        prepare = validate_call(shown if injections.parameters else _deferred(function))
    except (PydanticUserError, NameError) as error:
        cause = str(error).split("\n")[0].partition(". Set")[0]
        raise InputError(f"The parameters of {name} must be JSON types: {cause}.") from None
    if schema.get("type") != "object":
        raise InputError(f"The parameters of {name} must all have names that a call can use.")

    def run(arguments: dict[str, Any], key: str, seconds: float) -> Any:
        def body(injected: dict[str, Any]) -> Any:
            result = _validated(prepare, arguments)(**injected)
            if inspect.isawaitable(result):
                result = run_coroutine(result, seconds, loop())
            # A generator does nothing until it is read.
            return list(result) if isinstance(result, Iterator) else result

        def call(config: RunnableConfig) -> Any:
            return _inheriting(config, body, injections.arguments(config, key or _new_id()))

        return _read(tool_run(name, arguments, call, injection.tool_config()))

    return Tool(identifier(name), inspect.getdoc(inner) or "", schema, run, injections=injections)


def _without(function: Callable[..., Any], injections: Injections) -> Callable[..., Any]:
    """Like `_deferred`, with a signature that lacks the injected parameters."""
    hidden, hints = {own.name for own in injections.parameters}, injection.hints_of(function)
    kept = [p for p in inspect.signature(function).parameters.values() if p.name not in hidden]

    def deferred(**named: Any) -> Callable[..., Any]:
        return partial(function, **named)

    vars(deferred)["__signature__"] = inspect.Signature(kept)
    deferred.__annotations__ = {p.name: hints[p.name] for p in kept if p.name in hints}
    deferred.__name__ = deferred.__qualname__ = injections.tool
    return deferred


def _deferred(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same signature, but it returns the call unmade: a body can raise ValidationError too."""
    if isinstance(function, partial):
        return partial(_deferred(function.func), *function.args, **function.keywords)
    return wraps(function)(lambda *given, **named: partial(function, *given, **named))


def _validated(validate: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    try:
        return validate(**arguments)
    except ValueError as error:
        raise Illegal(str(error)) from None


def _from_langchain(original: BaseTool, loop: Loop) -> Tool:
    # A handled error would come back looking like a result.
    tool = original.model_copy(
        update={"handle_tool_error": False, "handle_validation_error": False}
    )
    mcp = (tool.metadata or {}).get("mcp")
    hints = (mcp or {}).get("tool", {}).get("annotations", {})
    only_async = getattr(tool, "func", ...) is None
    schema = schema_of(tool)
    injections = injection.of_langchain(tool, schema.get("properties", ()))
    # With an id, LangChain turns the result into text, so one is given only where it must be.
    needs_id = mcp or any(own.source == "id" for own in injections.parameters)

    def run(arguments: dict[str, Any], key: str, seconds: float) -> Any:
        config, call_id = injection.tool_config(), key or _new_id()
        injected = injections.arguments(config, call_id)
        if isinstance(tool.args_schema, type):
            try:
                _validated(tool.args_schema, deepcopy(arguments) | injected)
            except Illegal as error:
                tool_run(tool.name, arguments, partial(_raise, error), config)
        options: Any = {name: config.get(name) for name in ("callbacks", "tags", "metadata")}
        options |= {"config": config, "tool_call_id": call_id if needs_id else None}

        def call() -> Any:
            if only_async:
                return run_coroutine(tool.arun(arguments | injected, **options), seconds, loop())
            return tool.run(arguments | injected, **options)

        result = _inheriting(config, call)
        if not (mcp and isinstance(result, ToolMessage) and result.status != "error"):
            return _read(result)
        structured = (result.artifact or {}).get("structured_content")
        return value_of(structured, blocks_of(result.content))

    return Tool(identifier(tool.name), tool.description, schema, run, hints, injections=injections)


def _new_id() -> str:
    return uuid.uuid4().hex


def _raise(error: Exception, config: RunnableConfig) -> None:
    raise error


def _inheriting(config: RunnableConfig, call: Callable[..., Any], *arguments: Any) -> Any:
    """Run a tool's code, so that whatever it calls inherits `config`."""
    try:
        return context_with(config).run(call, *arguments)
    except KeyError as error:
        if private_api.is_detached_interrupt(error):
            raise CallFailed(_NO_INTERRUPT) from None
        raise


def _read(result: Any) -> Any:
    """The value in what a tool returned. Raises `CallFailed` if that reports an error."""
    if isinstance(result, list) and any(isinstance(part, Command) for part in result):
        return [_plain(_read(part)) for part in result]
    if isinstance(result, Command):
        return _read_command(result)
    if not isinstance(result, ToolMessage):
        return without_media(result)
    if result.status == "error":
        raise CallFailed(result.text)
    named = without_media(result.content)
    return named if isinstance(named, IncompleteResult) else from_mcp(None, result.text)


def _read_command(command: Command[Any]) -> Any:
    """A command's tool message is the result. The rest of its update is shown beside that."""
    update = {} if command.update is None else command.update
    if command.goto or command.graph or command.resume or not isinstance(update, Mapping):
        raise CallFailed(_NO_COMMAND)
    messages = update.get("messages", [])
    messages = convert_to_messages(messages if isinstance(messages, list) else [messages])
    said = [_read(own) if isinstance(own, ToolMessage) else str(own.text) for own in messages]
    result = said[0] if len(said) == 1 else [*map(_plain, said)] or None
    rest = {key: value for key, value in update.items() if key != "messages"}
    return {"result": _plain(result), "update": rest} if rest else result


def _plain(result: Any) -> Any:
    return result.value if isinstance(result, IncompleteResult) else result


def schema_of(tool: BaseTool) -> dict[str, Any]:
    schema: Any = tool.tool_call_schema
    if isinstance(schema, dict):
        return schema
    return schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema.schema()
