"""One connection's JSON API, over httpx: its answers, its streams, and what can go wrong."""

import asyncio
import atexit
import json
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from functools import lru_cache
from typing import Any

import httpx2

from duologue.domain.connection import Connection
from duologue.errors import ProviderError
from duologue.jobs import Job
from duologue.providers import faults, proxies

#: Yielded in place of an event, for the line that ends a stream of Chat Completions.
DONE: dict[str, Any] = {"done": True}

#: An answer whose status is an error, until `Client.faults` has put it into words.
Refusal = httpx2.HTTPStatusError

#: A connection moves to aiohttp once it has this many streams at once, or has ended this many.
BUSY = 3

_HEADERS = {"accept": "application/json", "user-agent": "Duologue"}
_parsed = lru_cache(maxsize=64)(httpx2.URL)
_NO_ROUTE = re.compile(r"^\W*(404\W+)?(\w+ )?not found\W*$|\bURL\b|\broute\b|not allowed", re.I)


def header_text(variable: str) -> str:
    """What an environment variable holds, which must be fit to send in a header."""
    text = os.environ.get(variable, "").strip()
    if not text.isascii():
        raise ProviderError("setup", f"{variable} has a letter that is not ASCII. Take it out.")
    return text


def headers_in(variable: str) -> dict[str, str]:
    """The lines "Name: value" of an environment variable, with the names in lower case."""
    lines = (line.partition(":") for line in header_text(variable).split("\n"))
    return {name.strip().lower(): value.strip() for name, colon, value in lines if colon}


class Client:
    """Call its methods within `faults`. None of them retries."""

    def __init__(self, connection: Connection, url: str, headers: Mapping[str, str]) -> None:
        """`headers` have their names in lower case."""
        self._connection, self._url, self._own = connection, url, headers
        self._use(_transport(connection))
        self._begun = self._ended = 0  # Streams.
        self._moving: asyncio.Future[None] | None = None

    async def ask(
        self, path: str, body: dict[str, Any] | None = None, patience: float = faults.LOOKUP_SECONDS
    ) -> Any:
        """The whole answer to a GET or, with a body, to a POST."""
        async with self._answer(path, body, patience) as response:
            return json.loads(await response.aread())

    async def events(
        self, path: str, body: dict[str, Any], model: str, *, by_line: bool = False
    ) -> AsyncGenerator[dict[str, Any], None]:
        """The events of a stream: server-sent ones, or else one on each line."""
        self._begun += 1
        self._move_if(self._begun - self._ended >= BUSY)
        try:
            async with self._answer(path, body, faults.REPLY_SECONDS) as response:
                async for data in _lines(response) if by_line else self._sent(response):
                    event = DONE if data.startswith("[DONE]") else json.loads(data)
                    if event.get("error"):
                        raise faults.reported(self._connection, 0, event, model, response.headers)
                    yield event
        finally:
            self._ended += 1
        self._move_if(self._ended >= BUSY)

    @asynccontextmanager
    async def _answer(
        self, path: str, body: dict[str, Any] | None, patience: float
    ) -> AsyncIterator[httpx2.Response]:
        request = self._http.build_request(
            "GET" if body is None else "POST",
            _parsed(self._url + path if path.startswith("/") else path),
            json=body,
            timeout=httpx2.Timeout(patience, connect=faults.CONNECT_SECONDS),
        )
        async with aclosing(await self._send(request)) as response:
            if not response.is_success:
                await response.aread()
                response.raise_for_status()
            yield response

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return await self._http.send(request, stream=True)
        except (httpx2.TimeoutException, httpx2.RemoteProtocolError, httpx2.ReadError):
            raise
        except Exception as error:  # Those of TLS and of SOCKS are not all httpx's own.
            said = "Its certificate was not accepted." if "CERTIFICATE" in str(error) else ""
            raise faults.failure(self._connection, "unreachable", said) from None

    def _move_if(self, due: bool) -> None:
        if due and not self._moving:
            self._moving = asyncio.ensure_future(asyncio.to_thread(self._move_to_aiohttp))

    def _move_to_aiohttp(self) -> None:
        if not proxies.proxy_for(self._connection):  # It speaks no SOCKS.
            from duologue.providers import busy

            transport = busy.Transport(proxies.verification(self._connection))
            atexit.register(lambda: Job(transport.aclose()).wait(1))  # Or it would complain.
            self._use(transport)

    def _use(self, transport: httpx2.AsyncBaseTransport) -> None:
        self._http = httpx2.AsyncClient(
            transport=transport,
            headers={**_HEADERS, **self._own},
            follow_redirects=True,
            event_hooks={"request": [self._keep_from_others]},
        )

    async def _keep_from_others(self, request: httpx2.Request) -> None:
        """On a redirect to another site, httpx takes off Authorization alone."""
        for name in () if "authorization" in request.headers else self._own:
            request.headers.pop(name, None)

    async def _sent(self, response: httpx2.Response) -> AsyncGenerator[str, None]:
        """A server that sends one whole answer, and not a stream, gives one event."""
        if re.search("json|html", response.headers.get("content-type", "")):
            whole = (await response.aread()).decode(errors="replace").strip()
            if whole.startswith("<"):
                said = "It sent a web page. If that goes on, check the address."
                raise faults.failure(self._connection, "server", said)
            if whole.startswith("{"):
                yield whole
                return
        response.headers["content-type"] = "text/event-stream"  # Not every server says so.
        async for event in httpx2.EventSource(response, max_event_size=2**25):
            if event.data:
                yield event.data

    @contextmanager
    def faults(self, model: str = "") -> Iterator[None]:
        """`model` is left out for a look-up."""
        connection = self._connection
        try:
            yield
        except Refusal as error:
            raise self._refusal(error.response, model) from None
        except httpx2.TimeoutException:
            raise faults.failure(connection, "unreachable", "It timed out.") from None
        except httpx2.InvalidURL:
            raise faults.failure(connection, "unreachable", "That is no address.") from None
        except httpx2.HTTPError:
            raise faults.failure(connection, "cut") from None
        except faults.MALFORMED:
            if not model:
                raise self._not_a_model_server() from None
            raise faults.failure(connection, "server", "Its answer was garbled.") from None

    def _refusal(self, response: httpx2.Response, model: str) -> ProviderError:
        status, body = response.status_code, response.text.strip()
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
        found = faults.reported(self._connection, status, body, model, response.headers)
        if status in (404, 405) and found.fault != "unknown_model":
            words = body.get("error", body) if isinstance(body, dict) else None
            said = words.get("message") if isinstance(words, dict) else words
            if not (model and said) or _NO_ROUTE.search(str(said)):
                return self._not_a_model_server()
        return found

    def _not_a_model_server(self) -> ProviderError:
        hint = " Most end in /v1." if self._connection.kind == "openai" else ""
        where = f"A server answered at {self._connection.url}, but not as a model server does."
        return ProviderError("setup", f"{where} Check the address.{hint}")


async def _lines(response: httpx2.Response) -> AsyncGenerator[str, None]:
    """httpx's own lines also end at U+0085, which JSON may have inside a string."""
    rest = ""
    async for text in response.aiter_text():
        *whole, rest = (rest + text).split("\n")
        for line in filter(str.strip, whole):
            yield line
    if rest.strip():
        yield rest


def _transport(connection: Connection) -> httpx2.AsyncBaseTransport:
    """Left to itself, httpx reads every proxy variable, and fails on one that it cannot use."""
    proxy, verify = proxies.proxy_for(connection), proxies.verification(connection)
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
    try:
        return httpx2.AsyncHTTPTransport(proxy=proxy, limits=limits, verify=verify)
    except OSError as error:
        cause = f"The certificates could not be loaded: {error.strerror}."
        raise ProviderError("setup", f"{cause} Check SSL_CERT_FILE, or unset it.") from None
    except (ValueError, httpx2.InvalidURL):
        where = proxies.shown(proxy or "")
        cause = f"“{connection.name}” cannot be reached through the proxy {where}."
        advice = "Set ALL_PROXY or HTTPS_PROXY to an http:// or socks5:// address, or unset it."
        raise ProviderError("setup", f"{cause} {advice}") from None
