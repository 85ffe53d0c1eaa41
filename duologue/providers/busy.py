"""aiohttp under an httpx client. It costs less for each call, but is slow to import."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import aiohttp
import httpx2

from duologue.providers import faults

_LONGEST_HEADER = 100_000  # As in httpx.


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, verify: ssl.SSLContext | bool) -> None:
        self._ssl = httpx2.create_ssl_context(verify)
        self._session: aiohttp.ClientSession | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._ssl, keepalive_timeout=5),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            max_field_size=_LONGEST_HEADER,
        )
        patience = request.extensions["timeout"]["read"]
        with _as_httpx():
            answer = await self._session.request(
                request.method,
                str(request.url),
                headers=request.headers.multi_items(),
                data=await request.aread() or None,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=faults.CONNECT_SECONDS, sock_read=patience),
            )
        return httpx2.Response(answer.status, headers=answer.raw_headers, stream=_Body(answer))

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        self._answer = answer
        protocol = answer.connection and answer.connection.protocol
        self._closed = None if protocol is None else protocol.closed
        if self._closed:
            self._closed.remove_done_callback(_overlook)
            self._closed.add_done_callback(_overlook)
            self._closed.add_done_callback(self._break_off)
        else:
            self._break_off(None)

    def _break_off(self, _: object) -> None:
        """After a malformed chunk, aiohttp hangs up but leaves the reader waiting."""
        if not self._answer.content.is_eof():
            self._answer.content.set_exception(aiohttp.ServerDisconnectedError())

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx():
            async for piece in self._answer.content.iter_any():
                yield piece

    async def aclose(self) -> None:
        if self._closed:
            self._closed.remove_done_callback(self._break_off)
        self._answer.release()


def _overlook(closed: "asyncio.Future[None]") -> None:
    """Or asyncio would log each connection that is reset."""
    if not closed.cancelled():
        closed.exception()


@contextmanager
def _as_httpx() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise httpx2.TimeoutException(str(error)) from error
    except aiohttp.ClientConnectorError as error:
        raise httpx2.ConnectError(str(error)) from error
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
        raise httpx2.RemoteProtocolError(str(error)) from error
