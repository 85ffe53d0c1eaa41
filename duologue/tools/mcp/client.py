"""A connection to one tool server, made on first use and closed at exit."""

import asyncio
import atexit
import json
import os
import tempfile
from contextlib import AsyncExitStack
from typing import IO, Any

import httpx2
import mcp
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from duologue.domain.captions import clip
from duologue.errors import ToolError
from duologue.jobs import Job
from duologue.tools.mcp.settings import ServerSettings

#: Seconds for a server to start, which may mean installing itself, and for one call.
START_SECONDS, CALL_SECONDS = 60, 60
MAX_TOOLS = 500

_connected: dict[str, "Server"] = {}


async def connect(name: str, settings: ServerSettings) -> "Server":
    """The running server of that name. One that has died, or been set up anew, is replaced."""
    server = _connected.get(name)
    if not server or server.ended or server.settings != settings:
        if server:
            server.close(patience=0)
        server = _connected[name] = Server(name, settings)
    await asyncio.shield(server.ready)
    return server


@atexit.register
def close_all() -> None:
    while _connected:
        _connected.popitem()[1].close()


class Server:
    """The library's client must be entered and left in one task, so each server has its own."""

    def __init__(self, name: str, settings: ServerSettings) -> None:
        self.name, self.settings = name, settings
        self.tools: list[types.Tool] = []
        self.ended = False
        self.ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._job = Job(self._keep())

    def close(self, patience: float = 10) -> None:
        self.ended = True
        self._job.stop(patience)

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """The result as text, and whether the tool says that it failed."""
        try:
            result = await self.ready.result().call_tool(tool, arguments, CALL_SECONDS)
        except mcp.RequestTimeoutError:
            cause = f"The tool server “{self.name}” did not answer in {CALL_SECONDS} seconds."
            raise ToolError(f"{cause} The call may still have taken effect.") from None
        except Exception as error:
            if isinstance(error, mcp.MCPError) and not _is_lost(error):
                return str(error), True
            self.close(patience=0)
            cause = f"The tool server “{self.name}” stopped during the call"
            raise ToolError(
                f"{cause}, which may have taken effect. It restarts on next use."
            ) from None
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return text, bool(result.is_error)

    async def _keep(self) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with AsyncExitStack() as stack:
                    # The server may outlive this limit, and the client cannot be left inside it.
                    deadline = await stack.enter_async_context(asyncio.timeout(START_SECONDS))
                    client = mcp.Client(await self._transport(stack, log))
                    await self._list(await stack.enter_async_context(client))
                    deadline.reschedule(None)
                    self.ready.set_result(client)
                    await asyncio.Future()
            except Exception as error:
                if not self.ready.done():
                    self.ready.set_exception(self._not_started(error, log))
            finally:
                self.ended = True
                self.ready.cancel()

    async def _transport(self, stack: AsyncExitStack, log: IO[str]) -> Any:
        settings = self.settings
        if settings.command:
            child = mcp.StdioServerParameters(
                command=settings.command, args=list(settings.args), env=settings.env or None
            )
            return stdio_client(child, log)  # type: ignore[arg-type]
        headers = dict(settings.headers)
        if settings.key_env:
            if not (key := os.environ.get(settings.key_env, "").strip()):
                raise ToolError(f"{settings.key_env} is not set.")
            headers["Authorization"] = f"Bearer {key}"
        local = httpx2.URL(settings.url).host in ("localhost", "127.0.0.1", "::1")
        http = httpx2.AsyncClient(headers=headers, timeout=CALL_SECONDS + 5, trust_env=not local)
        await stack.enter_async_context(http)
        return streamable_http_client(
            settings.url, http_client=http, keep_open_on_network_error=True
        )

    async def _list(self, client: mcp.Client) -> None:
        cursor = None
        while len(self.tools) < MAX_TOOLS:
            page = await client.list_tools(cursor=cursor)
            self.tools += page.tools
            if not (cursor := page.next_cursor):
                return

    def _not_started(self, error: BaseException, log: IO[str]) -> ToolError:
        """A library's own words are left out for an address, which may hold a key."""
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ToolError):
            cause = str(error)
        elif isinstance(error, TimeoutError):
            cause = f"It did not answer in {START_SECONDS} seconds."
        elif self.settings.url:
            cause = "Its address did not answer, or did not accept the key."
        elif isinstance(error, OSError):
            cause = f"Its command could not be run: {error.strerror}."
        else:
            log.seek(0)
            last = log.read().strip().rpartition("\n")[2]
            for secret in filter(None, self.settings.env.values()):
                last = last.replace(secret, "[hidden]")
            cause = f"It exited, saying: {clip(last, 200)}" if last else "It exited."
        advice = f"Check [tools.{self.name}] in config.toml."
        return ToolError(f"The tool server “{self.name}” could not be started. {cause} {advice}")


def _is_lost(error: mcp.MCPError) -> bool:
    return isinstance(error, mcp.ConnectionClosedError | mcp.SessionNotFoundError)


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
    return f"[Left out: content of the kind “{block.type}”, which is not text.]"
