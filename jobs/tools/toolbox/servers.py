"""Makes tools from MCP servers. Each server keeps one connection for the whole run."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

from jsonschema import SchemaError
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from referencing.exceptions import Unresolvable

from ....state.errors import InputError, PauseRun
from ....state.text import complaint
from ....state.threads import run_coroutine
from ....state.tracing import tool_run
from .call import CallFailed, UnknownOutcome
from .results import error_of, text_of, value_of
from .tool import KEY, Tool, identifier

CLOSING_SECONDS = 10.0

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET = re.compile(r"key|token|secret|passw|authorization|credential|cookie", re.IGNORECASE)
# JSON-RPC's codes for a bad request. Servers also use them for a bad result, after the tool ran.
_TURNED_AWAY = (-32700, -32600, -32601, -32602)


class ServerAddress(BaseModel):
    """How to reach a server: a `command` that speaks on stdio, or a `url`."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    startup_timeout: float = Field(default=60, gt=0, le=3600)


def address_of(name: str, given: object) -> ServerAddress:
    """Validate a server's settings. The `InputError` quotes no value, since any may be secret."""
    where = f"The MCP server {name}"
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must be a mapping, with a command or a url.")
    try:
        # Other programs' files name the transport, which the other keys already imply.
        address = ServerAddress.model_validate(
            {key: value for key, value in given.items() if key not in ("transport", "type")}
        )
    except ValidationError as error:
        raise InputError(complaint(where, error, ServerAddress.model_fields)) from None
    if bool(address.command) == bool(address.url):
        raise InputError(f"{where} needs either a command or a url.")
    if address.url and not re.match(r"https?://|\$\{", address.url):
        raise InputError(f"{where}: its url must begin with http:// or https://.")
    return address


def written_secret(address: ServerAddress) -> str | None:
    """The name of a setting that spells a secret out, where it should name a variable."""
    pairs = [*address.env.items(), *address.headers.items()]
    for text in (address.url or "", *address.args):
        pairs += [("password", found) for found in re.findall(r"://[^/\s:]*:([^/\s]+)@", text)]
        pairs += re.findall(r"([\w-]+)=([^&\s]+)", text)
    flags = zip(address.args, address.args[1:], strict=False)
    pairs += [(flag, value) for flag, value in flags if flag[:2] == "--" and value[:1] != "-"]
    spelt = (n for n, value in pairs if _SECRET.search(n) and not _VARIABLE.search(value))
    return next((name for name in spelt if not re.search("file|path|dir", name, re.I)), None)


def _pass_unjudged_results(session: Any) -> None:
    """The client drops a result, after the tool has run, if it cannot use the output schema."""
    validate = session.validate_tool_result

    async def lenient(name: str, result: Any) -> None:
        try:
            await validate(name, result)
        except (RuntimeError, re.error) as error:
            if not isinstance(error.__cause__ or error, SchemaError | Unresolvable | re.error):
                raise

    session.validate_tool_result = lenient


@dataclass
class McpServer:
    """The connection to one MCP server. It connects again only if the connection was lost."""

    name: str
    address: ServerAddress
    folder: str | None
    _client: Any = None

    def tools(self) -> Iterator[Tool]:
        """Connect, or raise InputError."""
        self._connect()
        try:
            listed = run_coroutine(self._client.list_tools(), self.address.startup_timeout)
        except Exception as error:
            cause = self._described(error)
            raise InputError(f"The MCP server {self.name} lists no tools: {cause}") from None
        for tool in listed:
            hints = tool.annotations.model_dump(exclude_none=True) if tool.annotations else {}
            run = partial(self._call, tool.name)
            name, about = identifier(tool.name), tool.description or ""
            yield Tool(name, about, tool.input_schema, run, hints, connect=self._reconnect)

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(Exception):
                run_coroutine(client.close(), CLOSING_SECONDS)

    def _reconnect(self) -> None:
        if self._client is None or not self._client.is_connected():
            self.close()
            try:
                self._connect()
            except InputError as error:
                raise PauseRun(f"{error} Resume when it is back.") from None

    def _connect(self) -> None:
        if find_spec("fastmcp") is None:
            raise InputError(
                "MCP servers need the extra 'mcp'. In the project's folder, run: "
                'pip install ".[mcp]"'
            )
        from fastmcp import Client

        with tempfile.TemporaryFile("w+", errors="replace") as log:
            self._client = Client(self._transport(log))
            try:
                run_coroutine(self._client.__aenter__(), self.address.startup_timeout)
            except Exception as error:
                self.close()
                log.seek(0)
                said = self._blanked(" ".join(log.read()[-400:].split()))
                cause = self._described(error) + (f" It wrote: {said}" if said else "")
                raise InputError(f"The MCP server {self.name} did not start: {cause}") from None
        _pass_unjudged_results(self._client.session)

    def _transport(self, log: Any) -> Any:
        from fastmcp.client.transports import StdioTransport, StreamableHttpTransport

        address, fill = self.address, self._filled
        if address.url:
            headers = {name: fill(value) for name, value in address.headers.items()}
            return StreamableHttpTransport(fill(address.url), headers, max_sse_event_size=None)
        return StdioTransport(
            fill(address.command or ""),
            [fill(argument) for argument in address.args],
            env={name: fill(value) for name, value in address.env.items()},
            cwd=os.path.join(self.folder or "", fill(address.cwd or "")) or None,
            keep_alive=False,
            log_file=log,
        )

    def _call(self, tool: str, arguments: dict[str, Any], key: str, seconds: float) -> Any:
        return tool_run(tool, arguments, lambda _: self._request(tool, arguments, key, seconds))

    def _request(self, tool: str, arguments: dict[str, Any], key: str, seconds: float) -> Any:
        try:
            reply = run_coroutine(
                self._client.call_tool_mcp(tool, arguments, meta={KEY: key}), seconds
            )
        except TimeoutError:
            raise
        except Exception as error:
            if getattr(getattr(error, "error", None), "code", None) in _TURNED_AWAY:
                raise CallFailed(self._described(error)) from None
            self.close()
            raise UnknownOutcome(
                f"the server {self.name} broke off ({self._described(error)})"
            ) from None
        blocks = [
            b.model_dump(mode="json", by_alias=True, exclude_none=True) for b in reply.content
        ]
        if reply.is_error:
            raise error_of(self._blanked(text_of(blocks)) or "the server reported an error")
        return value_of(reply.structured_content, blocks)

    def _filled(self, text: str) -> str:
        if unset := [name for name in _VARIABLE.findall(text) if name not in os.environ]:
            raise InputError(f"The MCP server {self.name} needs the variable {unset[0]}. Set it.")
        return _VARIABLE.sub(lambda match: os.environ[match[1]], text)

    def _blanked(self, text: str) -> str:
        for name in _VARIABLE.findall(self.address.model_dump_json()):
            if len(value := os.environ.get(name, "")) >= 6:
                text = text.replace(value, f"${{{name}}}")
        return text

    def _described(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"no answer within {self.address.startup_timeout:g} s."
        text = " ".join(str(error).split()).removeprefix("Client failed to connect: ")
        return f"{self._blanked(text).rstrip('.') or type(error).__name__}."
