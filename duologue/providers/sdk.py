"""OpenAI's and Anthropic's client libraries, which have the same shape.

Bodies go through them as they are, and answers come back as plain JSON. Their typed methods walk
every message and build a model for every token, which costs more than all else in a call.
"""

import asyncio
import atexit
import json
import os
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager
from functools import partial
from typing import Any

import httpx2

from duologue.domain.connection import Connection
from duologue.errors import ProviderError
from duologue.jobs import Job
from duologue.providers import faults, proxies

#: Yielded in place of an event, for the line that ends a stream of Chat Completions.
DONE: dict[str, Any] = {"done": True}

#: A connection is busy when a call joins this many others.
BUSY = 3

#: Given with each call, as the library would otherwise make a deep copy of each default.
_CALL = {
    "max_retries": 0,  # It would retry a billing fault, and wait minutes without a word.
    "timeout": httpx2.Timeout(faults.REPLY_SECONDS, connect=faults.CONNECT_SECONDS),
    "headers": {},
}
_NO_ROUTE = re.compile(r"^\W*(404\W+)?(\w+ )?not found\W*$|\bURL\b|\broute\b|not allowed", re.I)


def without_headers(library: Any, variable: str, *others: str) -> dict[str, Any]:
    """A library sends the headers in a variable to every server, unless each is switched off."""
    lines = os.environ.get(variable, "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return dict.fromkeys([*names, *others], library.omit)


class Client:
    def __init__(
        self, connection: Connection, library: Any, make: Any, url: str, headers: dict[str, Any]
    ) -> None:
        """`make` is the class of the library's asynchronous client."""
        self._connection, self._library = connection, library
        self._make = partial(
            make,
            base_url=url,
            api_key=connection.key or "none",
            default_headers=headers,
        )
        self._use(proxies.transport(httpx2, connection))
        self._calls = 0  # Under way.
        self._moving: asyncio.Future[None] | None = None

    async def get(self, path: str) -> Any:
        """Call this within `faults`, as `events` too."""
        options = _CALL | {"timeout": faults.LOOKUP_SECONDS}
        return (await self._client.get(path, cast_to=httpx2.Response, options=options)).json()

    async def events(
        self, path: str, body: dict[str, Any], model: str
    ) -> AsyncGenerator[dict[str, Any], None]:
        """The events of a stream. A server that sends one whole answer instead gives one event."""
        if self._calls >= BUSY and not self._moving:
            self._moving = asyncio.ensure_future(asyncio.to_thread(self._move_to_aiohttp))
        async with AsyncExitStack() as call:
            self._calls += 1
            call.callback(self._ended)
            post = self._client.post(
                path, body=body, cast_to=httpx2.Response, options=_CALL, stream=True
            )
            response = await call.enter_async_context(aclosing(await post))
            async for data in self._data(response):
                event = DONE if data.startswith("[DONE]") else json.loads(data)
                if event.get("error"):
                    raise faults.reported(self._connection, 0, event, model, response.headers)
                yield event

    def _ended(self) -> None:
        self._calls -= 1

    def _move_to_aiohttp(self) -> None:
        if not proxies.proxy_for(self._connection):  # It speaks no SOCKS.
            from duologue.providers import busy

            transport = busy.Transport(proxies.verification(self._connection))
            atexit.register(lambda: Job(transport.aclose()).wait(1))  # Or it would complain.
            self._use(transport)

    def _use(self, transport: httpx2.AsyncBaseTransport) -> None:
        http = httpx2.AsyncClient(transport=transport, follow_redirects=True)
        self._client = self._make(http_client=http)

    async def _data(self, response: httpx2.Response) -> AsyncGenerator[str, None]:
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
        connection, library = self._connection, self._library
        try:
            yield
        except library.APIStatusError as error:
            status, body = error.status_code, error.body
            found = faults.reported(connection, status, body, model, error.response.headers)
            if status in (404, 405) and found.fault != "unknown_model":
                words = body.get("error", body) if isinstance(body, dict) else None
                said = words.get("message") if isinstance(words, dict) else words
                if not (model and said) or _NO_ROUTE.search(str(said)):
                    raise self._not_a_model_server() from None
            raise found from None
        except (library.APITimeoutError, httpx2.TimeoutException):
            raise faults.failure(connection, "unreachable", "It timed out.") from None
        except library.APIConnectionError as error:
            cause = error.__cause__
            if isinstance(cause, httpx2.RemoteProtocolError | httpx2.ReadError):
                raise faults.failure(connection, "cut") from None
            said = "Its certificate was not accepted." if "CERTIFICATE" in str(cause) else ""
            raise faults.failure(connection, "unreachable", said) from None
        except httpx2.HTTPError:
            raise faults.failure(connection, "cut") from None
        except faults.MALFORMED:
            if not model:
                raise self._not_a_model_server() from None
            raise faults.failure(connection, "server", "Its answer was garbled.") from None

    def _not_a_model_server(self) -> ProviderError:
        hint = " Most end in /v1." if self._connection.kind == "openai" else ""
        where = f"A server answered at {self._connection.url}, but not as a model server does."
        return ProviderError("setup", f"{where} Check the address.{hint}")
