"""An MCP server with state, on stdio, or on HTTP at the port that is given."""

import os
import sys

from fastmcp import FastMCP

server = FastMCP("counter")
counted = []


@server.tool(name="count-up")
def count_up(idempotency_key: str) -> dict:
    counted.append(idempotency_key)
    return {"count": len(counted), "pid": os.getpid(), "has_key": bool(idempotency_key)}


@server.tool(annotations={"readOnlyHint": True})
def token_length() -> int:
    return len(os.environ.get("API_TOKEN", ""))


@server.tool
def refuse() -> None:
    raise ValueError("not today")


@server.tool
def die() -> None:
    os._exit(1)


if sys.argv[1:]:
    server.run("http", host="127.0.0.1", port=int(sys.argv[1]), show_banner=False)
else:
    server.run(show_banner=False)
