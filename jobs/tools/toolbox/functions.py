"""Makes tools from LangChain tools and from plain Python functions."""

import asyncio
import inspect
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial, wraps
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from pydantic import PydanticUserError, TypeAdapter, validate_call

from ....engine.domain.imports import imported
from ....state.errors import Illegal, InputError
from ....state.threads import run_coroutine
from .call import CallFailed
from .results import IncompleteResult, blocks_of, from_mcp, value_of, without_media
from .tool import Tool, identifier

Loop = Callable[[], asyncio.AbstractEventLoop | None]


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
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(function)  # pyright: ignore[reportArgumentType]
        schema, prepare = adapter.json_schema(), validate_call(_deferred(function))
    except (PydanticUserError, NameError) as error:
        cause = str(error).split("\n")[0].partition(". Set")[0]
        raise InputError(f"The parameters of {name} must be JSON types: {cause}.") from None
    if schema.get("type") != "object":
        raise InputError(f"The parameters of {name} must all have names that a call can use.")

    def run(arguments: dict[str, Any], key: str, seconds: float) -> Any:
        result = _validated(prepare, arguments)()
        result = run_coroutine(result, seconds, loop()) if inspect.isawaitable(result) else result
        # A generator does nothing until it is read.
        return without_media(list(result) if isinstance(result, Iterator) else result)

    return Tool(identifier(name), inspect.getdoc(inner) or "", schema, run)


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
    ids = [
        name
        for name, field in getattr(tool.args_schema, "model_fields", {}).items()
        if "InjectedToolCallId" in str(field.metadata)
    ]

    def run(arguments: dict[str, Any], key: str, seconds: float) -> Any:
        if isinstance(tool.args_schema, type):
            _validated(tool.args_schema, deepcopy(arguments) | dict.fromkeys(ids, key))
        # With an id, LangChain turns the result into text, so one is given only where it must be.
        options: Any = {"tool_call_id": key} if ids or mcp else {}
        if only_async:
            result = run_coroutine(tool.arun(arguments, **options), seconds, loop())
        else:
            result = tool.run(arguments, **options)
        if not isinstance(result, ToolMessage):
            return without_media(result)
        if result.status == "error":
            raise CallFailed(result.text)
        if not mcp:
            named = without_media(result.content)
            return named if isinstance(named, IncompleteResult) else from_mcp(None, result.text)
        structured = (result.artifact or {}).get("structured_content")
        return value_of(structured, blocks_of(result.content))

    return Tool(identifier(tool.name), tool.description, schema_of(tool), run, hints)


def schema_of(tool: BaseTool) -> dict[str, Any]:
    schema: Any = tool.tool_call_schema
    if isinstance(schema, dict):
        return schema
    return schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema.schema()
