"""The models within one person's reach, each named "provider:name"."""

import asyncio
import re
import sys
import threading
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial

from duologue.domain.receipt import Usage
from duologue.errors import LimitError, ProviderError
from duologue.providers import adapting, prices
from duologue.providers.access import Access, ConnectionEntry
from duologue.providers.base import ModelInfo, Output, Request
from duologue.providers.builtin import folders
from duologue.providers.catalog import Catalog, Download, Lookup, catalog_of, megabytes
from duologue.providers.probe import probe

_MAX_NAME = 2048  # Bedrock's limit for an ARN.
_KNOCK_SECONDS, _LIST_SECONDS = 0.3, 5
_starting = threading.Lock()
_priced: set[str] = set()


@dataclass
class ModelList:
    models: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    pending: bool = False  # Some connection has yet to answer for the first time.


class Models:
    """One for each browser session: typed keys stay in it, and all else is the process's.

    Someone who is not `trusted` cannot name folders or download. Without `paid`, the host's keys
    and accounts are out of reach.
    """

    def __init__(
        self, secrets: Mapping[str, str] | None = None, *, trusted: bool = True, paid: bool = True
    ) -> None:
        self.trusted = trusted
        self.paid = paid
        self.access = Access(secrets or {}, paid=paid)

    @staticmethod
    def split(model: str) -> tuple[str, str]:
        """The connection's name, and the model's own."""
        connection, _, name = (part.strip() for part in model.partition(":"))
        if not (connection and name and len(model) <= _MAX_NAME and model.isprintable()):
            advice = "Name a model as provider:name, such as ollama:llama3.2."
            raise ProviderError("setup", f"{model[:80]!r} is not a model's full name. {advice}")
        return connection.lower(), name

    @staticmethod
    def bare(model: str) -> str:
        return Models.split(model)[1]

    def full_name(self, typed: str) -> str:
        """A typed name as provider:name. One that is on offer may be typed without its provider."""
        on_offer = [m for m in self.listing().models if typed in (m, self.bare(m))]
        connection, name = self.split(on_offer[0] if len(on_offer) == 1 else typed)
        if connection != "builtin":
            self.access.entry(connection)
        return f"{connection}:{name}"

    def is_connected(self, model: str) -> bool:
        """Whether this is a full name, and its connection has not been removed."""
        try:
            self._entry(model)
        except ProviderError:
            return False
        return True

    async def stream(self, model: str, request: Request) -> AsyncGenerator[Output, None]:
        catalog, name = await self._fetched(model)
        try:
            provider, info = await catalog.provider(), await catalog.prepare(name)
            outputs = adapting.stream(provider, model, request, info, partial(catalog.settle, name))
            async with aclosing(outputs):
                async for output in outputs:
                    yield output
        except ProviderError as error:
            if error.fault in ("unknown_model", "unreachable", "setup"):
                catalog.forget(name)  # The server may come back with other models or windows.
            raise

    async def describe(self, model: str) -> ModelInfo:
        """Describe a model that is about to be used. A built-in one is downloaded if need be."""
        catalog, name = await self._fetched(model)
        return await catalog.prepare(name)

    async def _fetched(self, model: str) -> tuple[Catalog, str]:
        """The command line and the Python API have no button to ask for a download with."""
        catalog, name = self._reach(model)
        if not (catalog.connection or folders.find(name)):
            size = (await (await catalog.provider()).describe(name)).download_bytes or 0
            print(f"Downloading {name} ({megabytes(size)}) from Hugging Face…", file=sys.stderr)
            await self.download(model).follow()
        return catalog, name

    def known(self, model: str) -> ModelInfo:
        """What is known of a model so far.

        This never blocks. It imports the client library and finds out more in the background.
        """
        with suppress(ProviderError):
            return self.look_up(model).value or ModelInfo()
        return ModelInfo()

    def look_up(self, model: str) -> Lookup[ModelInfo]:
        """`known`, along with whether an answer is pending or has failed."""
        catalog, name = self._reach(model)
        return catalog.glance(name)

    def listing(self, wait: float = 0.0) -> ModelList:
        """The models on offer, from the connections that answer within `wait` seconds."""
        entries, problems = self.access.entries()
        entries = [e for e in entries if e.in_use and not e.lacks_key]
        entries = [e for e in entries if self.paid or not e.host_pays]
        catalogs = {entry: self._catalog(entry) for entry in entries if not entry.connection.models}
        lookups = {entry: catalog.listing for entry, catalog in catalogs.items()}
        builtin = catalog_of(None, False).listing
        jobs = [
            catalog.listing.freshen(0 if wait else catalog.courtesy)
            for catalog in catalogs.values()
        ]
        deadline = time.monotonic() + wait
        for job in [builtin.freshen(), *jobs]:
            job.wait(max(0.0, deadline - time.monotonic()))
        found = ModelList(problems=problems)
        for entry in entries:
            connection, lookup = entry.connection, lookups.get(entry)
            found.pending |= bool(lookup and lookup.pending)
            names = (lookup.value or ()) if lookup else connection.models
            found.models += [
                f"{connection.name}:{name}"
                for name in names
                if self.paid or not self._in_the_cloud(entry, name)
            ]
            if lookup and lookup.error:
                found.problems.append(str(lookup.error))
        found.pending |= builtin.pending
        usable = (name for name in builtin.value or () if self.trusted or folders.cached(name))
        found.models += [f"builtin:{name}" for name in usable]
        return found

    def local_model(self) -> str | None:
        """A running Ollama's newest local chat model. One that is down is waited for just once."""
        try:
            entry = self.access.entry("ollama")
        except ProviderError:
            return None
        catalog = self._catalog(entry)
        job = catalog.listing.freshen()
        if not catalog.knocked and catalog.listing.pending:
            if not job.wait(0.02) and catalog.answered.wait(_KNOCK_SECONDS):
                job.wait(_LIST_SECONDS)
            catalog.knocked = True
        local = (n for n in catalog.listing.value or () if not self._in_the_cloud(entry, n))
        return next((f"ollama:{name}" for name in local), None)

    def cost(self, model: str, usage: Usage) -> float | None:
        """Estimated US dollars, or None if the price is unknown. The first call may be slow."""
        try:
            entry, name = self._entry(model)
        except ProviderError:
            return None
        if entry is None:
            return 0.0
        if entry.connection.kind == "ollama":
            return None if self._in_the_cloud(entry, name) else 0.0
        provider = self._catalog(entry).built
        return prices.cost(entry.connection, provider.priced_as(name) if provider else name, usage)

    async def price(self, model: str, usage: Usage) -> float | None:
        """`cost`, for the event loop. A model's first may load the tables, so it has a thread."""
        if model in _priced:
            return self.cost(model, usage)
        cost = await asyncio.shield(asyncio.to_thread(self.cost, model, usage))
        _priced.add(model)
        return cost

    def uses_host_key(self, model: str) -> bool:
        """Whether a call would be billed to an account of the host's."""
        try:
            entry, name = self._entry(model)
        except ProviderError:
            return False
        if entry is None or (entry.key_source == "typed" and entry.needs_key):
            return False
        return entry.host_pays or self._in_the_cloud(entry, name)

    def set_key(self, connection: str, key: str) -> None:
        """Use a key for as long as this object lives, at the connection's present address."""
        self.access.set_key(self.access.entry(connection).connection, key)

    def download(self, model: str) -> Download:
        """Start a download, or join the one that is running."""
        if not self.trusted:
            raise LimitError("Only the host can download models. Choose one from the list.")
        catalog, name = self._reach(model)
        with _starting:
            if name not in catalog.downloads or not catalog.downloads[name].running:
                catalog.downloads[name] = Download(catalog, name)
            return catalog.downloads[name]

    def last_download(self, model: str) -> Download | None:
        catalog, name = self._reach(model)
        return catalog.downloads.get(name)

    def refresh(self) -> None:
        """Forget every connection's models and windows, so that they are asked for again."""
        for catalog in [catalog_of(None, False), *map(self._catalog, self.access.entries()[0])]:
            catalog.refresh()

    def offered(self, entry: ConnectionEntry) -> Lookup[list[str]]:
        """The last list of models that a connection gave."""
        return self._catalog(entry).listing

    async def test(self, entry: ConnectionEntry) -> str:
        """Say what a connection can do, or raise what is wrong with it."""
        if not self.trusted:
            raise LimitError("Only the host can test connections.")
        if entry.lacks_key:
            raise _no_key(entry, entry.key_variable)
        catalog = self._catalog(entry)
        catalog.listing = Lookup(catalog.list_models)
        return await probe(await catalog.provider(), entry.connection)

    def _entry(self, model: str) -> tuple[ConnectionEntry | None, str]:
        connection, name = self.split(model)
        return None if connection == "builtin" else self.access.entry(connection), name

    def _reach(self, model: str) -> tuple[Catalog, str]:
        """The catalog to a model, if this person may use it."""
        entry, name = self._entry(model)
        if entry is None:
            if not self.trusted and not folders.cached(name):
                raise ProviderError(
                    "setup", "The host has not downloaded that model. Choose another."
                )
            return catalog_of(None, False), name
        if not self.paid and self.uses_host_key(model):
            raise ProviderError(
                "setup", "The host does not share this account. Choose another model."
            )
        if entry.lacks_key:
            raise _no_key(entry, entry.key_variable if self.trusted else "")
        return self._catalog(entry), name

    def _in_the_cloud(self, entry: ConnectionEntry, name: str) -> bool:
        """Whether Ollama passes this model's requests on to a paid account at ollama.com."""
        if entry.connection.kind != "ollama":
            return False
        provider = self._catalog(entry).built
        named = re.search(r":(.*-)?cloud$", name, re.I) or entry.connection.host == "ollama.com"
        return bool(named or (provider and provider.passes_on(name)))

    def _catalog(self, entry: ConnectionEntry) -> Catalog:
        own = self.trusted or entry.host_pays
        ambient = entry.connection.kind in ("openai", "anthropic") and not entry.added and own
        return catalog_of(entry.connection, ambient)


def _no_key(entry: ConnectionEntry, variable: str) -> ProviderError:
    advice = "Enter one in Settings" + (f", or set {variable}." if variable else ".")
    return ProviderError("key", f"“{entry.connection.name}” needs a key. {advice}")
