"""A real tool server with awkward tools. With a port as its argument, it serves HTTP."""

import os
import sys

import anyio
from mcp.server import MCPServer
from mcp.types import EmbeddedResource, ImageContent, TextContent, TextResourceContents
from pydantic import BaseModel

server = MCPServer("desk", log_level="ERROR")
calls = []


class Guest(BaseModel):
    surname: str


@server.tool()
def reserve(guest: Guest) -> str:
    calls.append(guest)
    return f"{os.environ.get('DESK', 'desk')} has table {len(calls)} for {guest.surname}"


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool(structured_output=False)
def several() -> list:
    file = TextResourceContents(uri="file:///menu", text="Three")
    return [
        *(TextContent(text=text) for text in ("One", "Two")),
        EmbeddedResource(resource=file),
        ImageContent(data="AAAA", mime_type="image/png"),
    ]


@server.tool()
def flood() -> str:
    return "word " * 20_000


@server.tool()
async def hang() -> str:
    await anyio.sleep_forever()


@server.tool()
def die() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
