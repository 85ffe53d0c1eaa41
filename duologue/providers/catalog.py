"""What this process knows of one connection: its provider, its list of models and their windows.

Pages read it without waiting, while jobs on the background loop keep it up to date.
"""

import asyncio
import functools
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from duologue.domain.connection import Connection
from duologue.errors import ProviderError
from duologue.jobs import Job, StoppedError
from duologue.providers import faults, proxies, specs
from duologue.providers.base import DownloadProgress, ModelInfo, Provider

T = TypeVar("T")

_FRESH_SECONDS, _RETRY_SECONDS = 60, 10
_MAX_MODELS = 500


class Lookup(Generic[T]):
    """The last answer to a question, which is asked again in the background once it is old."""

    def __init__(self, ask: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._ask = ask
        self._lock = threading.Lock()
        self._expires = 0.0
        self._needed: Future[None] = Future()
        self.job: Job[None] | None = None
        self.value: T | None = None
        self.error: ProviderError | None = None

    @property
    def pending(self) -> bool:
        """Whether the first answer is still to come."""
        return bool(self.job and self.job.running) and self.value is None and self.error is None

    def freshen(self, delay: float = 0) -> Job[None]:
        """A delay lasts only until some caller asks without one."""
        with self._lock:
            if not delay and not self._needed.done():
                self._needed.set_result(None)
            if not self.job or (not self.job.running and time.monotonic() >= self._expires):
                self.job = Job(self._renew(delay))
            return self.job

    async def _renew(self, delay: float) -> None:
        await asyncio.wait([asyncio.wrap_future(self._needed)], timeout=delay)
        self._expires = time.monotonic() + _RETRY_SECONDS
        try:
            self.value, self.error = await self._ask(), None
        except ProviderError as error:
            self.value, self.error = None, error
        self._expires = time.monotonic() + (_RETRY_SECONDS if self.error else _FRESH_SECONDS)


class Download(Job[None]):
    """A model on its way to the disk."""

    def __init__(self, catalog: "Catalog", model: str) -> None:
        self.progress = DownloadProgress()
        super().__init__(self._fetch(catalog, model))

    async def _fetch(self, catalog: "Catalog", model: str) -> None:
        await (await catalog.provider()).download(model, self.progress)
        catalog.forget(model)
        catalog.listing = Lookup(catalog.list_models)

    async def follow(self) -> None:
        """Wait for the end, showing progress if there is a terminal to show it on."""
        while not await asyncio.to_thread(self.wait, 0.5):
            if sys.stderr.isatty():
                print(f"\r{megabytes(self.progress.done):<12}\r", end="", file=sys.stderr)
        try:
            self.result()
        except StoppedError:
            raise ProviderError(
                "setup", "The download was cancelled. Retry to start it again."
            ) from None


def megabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


class Catalog:
    """`connection` is None for the built-in provider, and otherwise holds its key."""

    def __init__(self, connection: Connection | None, ambient: bool) -> None:
        self.connection = connection
        self._ambient = ambient
        self.built: Provider | None = None
        self._building = threading.Lock()
        self.listing = Lookup(self.list_models)
        self.answered = threading.Event()  # Set once Ollama has shown that it is there.
        self.knocked = False
        self.downloads: dict[str, Download] = {}
        self._glances: dict[str, Lookup[ModelInfo]] = {}
        self.prepared: dict[str, ModelInfo] = {}  # Kept, so that a window holds between turns.

    @property
    def courtesy(self) -> float:
        """How long unhurried work holds back, so that an import does not slow the first page."""
        return 1 if self.connection and not self.built else 0

    async def provider(self) -> Provider:
        """Importing a client library is slow enough to stall every stream, so a thread does it."""
        return self.built or await asyncio.to_thread(self._build)

    def _build(self) -> Provider:
        with self._building:
            self.built = self.built or _provider(self.connection, self._ambient)
            return self.built

    async def list_models(self) -> list[str]:
        if self.connection and self.connection.kind == "ollama" and not self.answered.is_set():
            await asyncio.to_thread(_knock, self.connection)
            self.answered.set()
        return await (await self.provider()).list_models()

    def glance(self, model: str) -> Lookup[ModelInfo]:
        async def describe() -> ModelInfo:
            return self.prepared.get(model) or await (await self.provider()).describe(model)

        if len(self._glances) > _MAX_MODELS:
            self._glances.clear()
        lookup = self._glances.setdefault(model, Lookup(describe))
        lookup.freshen(self.courtesy)
        return lookup

    async def prepare(self, model: str) -> ModelInfo:
        if info := self.prepared.get(model):
            return info
        info = await (await self.provider()).prepare(model)
        if len(self.prepared) > _MAX_MODELS:
            self.prepared.clear()
        return self.settle(model, self.prepared.get(model, info))

    def settle(self, model: str, info: ModelInfo) -> ModelInfo:
        self.prepared[model] = info
        lookup = self.glance(model)
        lookup.value, lookup.error = info, None
        return info

    def refresh(self) -> None:
        self.listing = Lookup(self.list_models)
        self.prepared.clear()
        self._glances.clear()

    def forget(self, model: str) -> None:
        self.prepared.pop(model, None)
        self._glances.pop(model, None)


@functools.lru_cache(maxsize=256)
def catalog_of(connection: Connection | None, ambient: bool) -> Catalog:
    return Catalog(connection, ambient)


def _provider(connection: Connection | None, ambient: bool) -> Provider:
    if connection is None:
        from duologue.providers.builtin.provider import Builtin

        return Builtin()
    return specs.service_of(connection).provider_class()(connection, ambient=ambient)


def _knock(connection: Connection) -> None:
    """See that Ollama is there before paying for the import of httpx."""
    import http.client
    import urllib.error
    import urllib.request

    if proxies.proxy_for(connection):  # It may be of a kind that urllib does not speak.
        return
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"{connection.url}/api/version", timeout=faults.CONNECT_SECONDS).close()
    except urllib.error.HTTPError as answer:
        answer.close()
    except (OSError, ValueError, http.client.HTTPException):
        raise faults.failure(connection, "unreachable") from None
