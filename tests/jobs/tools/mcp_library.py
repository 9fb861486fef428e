"""An MCP server on stdio whose schemas and results go beyond plain Python names and text."""

from typing import Annotated

from fastmcp import FastMCP
from fastmcp.tools import Tool, ToolResult
from mcp import types
from pydantic import BaseModel, Field

server = FastMCP("library")
Word = Annotated[str, Field(pattern=r"^\p{L}+$")]
LINK = types.ResourceLink(uri="file:///a.pdf", name="Annual report", mime_type="application/pdf")
BLOB = types.BlobResourceContents(uri="file:///b.zip", blob="AAAA", mime_type="application/zip")
BLOCKS = {
    "said": types.TextContent(text="Found it."),
    "text": types.EmbeddedResource(
        resource=types.TextResourceContents(uri="file:///n.txt", text="Zoë owes 12.")
    ),
    "json": types.EmbeddedResource(
        resource=types.TextResourceContents(uri="file:///n.json", text='{"owes": 12}')
    ),
    "blob": types.EmbeddedResource(resource=BLOB),
    "link": LINK,
    "image": types.ImageContent(data="AAAA", mime_type="image/png"),
}


@server.tool(annotations={"readOnlyHint": True})
def fetch(kinds: list[str], data: dict | None = None) -> ToolResult:
    return ToolResult([BLOCKS[kind] for kind in kinds], structured_content=data)


class Reader(BaseModel):
    name: Word


@server.tool
def enrol(name: Word) -> Reader:
    return Reader(name=name)


class Echo(Tool):
    async def run(self, arguments):
        return ToolResult(structured_content={"got": arguments})


NAMES = ("start-date", "from", "$top", "filter[name]", "2fa", "a.b", "a_b", "größe")
LOANS = {
    "type": "object",
    "properties": {name: {"type": "integer"} for name in NAMES},
    "required": ["start-date"],
}
server.add_tool(Echo(name="loans", parameters=LOANS))

if __name__ == "__main__":
    server.run(show_banner=False)
