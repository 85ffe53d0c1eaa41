"""Ollama, through its own client library."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any

import httpx
from pydantic import JsonValue

from duologue.domain.connection import Connection
from duologue.domain.parts import Text, Thinking
from duologue.domain.receipt import Usage
from duologue.errors import ProviderError
from duologue.providers import faults, turns
from duologue.providers.base import End, ModelInfo, Output, Progress, Provider, Request, Sent
from duologue.providers.wire import wire_body

# The library builds a client as it is imported, and fails on an OLLAMA_HOST that Ollama accepts.
try:
    import ollama
except ValueError:
    _typed = os.environ["OLLAMA_HOST"]
    try:
        os.environ["OLLAMA_HOST"] = Connection(name="ollama", kind="ollama", url=_typed).url
    except ValueError:
        raise ProviderError("setup", "OLLAMA_HOST is not an address. Mend or unset it.") from None
    import ollama

    os.environ["OLLAMA_HOST"] = _typed

#: What Ollama gives a model on a machine without a large GPU.
_DEFAULT_WINDOW = 4096


class Ollama(Provider):
    """The client's `chat` cannot pass `truncate` or `shift`, and its `list` drops capabilities,
    so requests go through its `_request`. The library's minor version is pinned for that."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._client: Any = ollama.AsyncClient(
            connection.url,
            timeout=httpx.Timeout(faults.REPLY_SECONDS, connect=faults.CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=50),
            trust_env=not connection.on_this_machine,
            event_hooks={"response": [self._heed_retry_after]},
        )
        headers = self._client._client.headers
        headers.pop("authorization", None)  # It adds OLLAMA_API_KEY, whichever the server.
        if connection.key:
            headers["authorization"] = f"Bearer {connection.key}"
        self._capabilities: dict[str, list[str]] = {}  # By digest.
        self._remote: set[str] = set()

    async def _heed_retry_after(self, response: httpx.Response) -> None:
        """The library's own error leaves the headers out."""
        if response.is_error and (wait := faults.retry_after(response.headers)) is not None:
            said = (await response.aread()).decode(errors="replace")
            fault = faults.classify(response.status_code, said)
            raise faults.failure(self._connection, fault, said, wait=wait)

    async def list_models(self) -> list[str]:
        with self._faults():
            entries = (await self._ask("GET", "/api/tags"))["models"] or []
            self._remote |= {_plain(_name(entry)) for entry in entries if entry.get("remote_host")}
            chats = await asyncio.gather(*map(self._can_chat, entries))
            names = [_name(entry) for entry, chat in zip(entries, chats, strict=True) if chat]
        return [name.removesuffix(":latest") for name in names]

    def passes_on(self, model: str) -> bool:
        return _plain(model) in self._remote

    async def _can_chat(self, entry: dict[str, Any]) -> bool:
        digest = entry.get("digest") or _name(entry)
        if digest not in self._capabilities:
            with suppress(ollama.ResponseError):  # One damaged model must not hide the rest.
                shown = entry if "capabilities" in entry else await self._show(_name(entry))
                self._capabilities[digest] = shown.get("capabilities") or ["completion"]
        return "completion" in self._capabilities.get(digest, ["completion"])

    async def describe(self, model: str) -> ModelInfo:
        try:
            return await self._describe(model, load=False)
        except ProviderError as error:
            if error.fault != "unknown_model":
                raise
            return ModelInfo(window=_DEFAULT_WINDOW, missing=True)

    async def prepare(self, model: str) -> ModelInfo:
        return await self._describe(model, load=True)

    async def _describe(self, model: str, *, load: bool) -> ModelInfo:
        with self._faults(model):
            shown = await self._show(model)
            details = shown.get("model_info") or {}
            trained = details.get(f"{details.get('general.architecture')}.context_length")
            own = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.M)
            if shown.get("remote_host"):  # A cloud model runs with its whole window.
                self._remote.add(_plain(model))
                return ModelInfo(max_window=trained).with_window(trained)
            window = await self._loaded_window(model) or (own and int(own[1]))
            if load and not window:
                # The server's default depends on its GPU and settings, and shows only once loaded.
                with suppress(ollama.ResponseError):
                    await self._client.generate(model)
                window = await self._loaded_window(model)
            window = window or _DEFAULT_WINDOW
            sees = "vision" in shown.get("capabilities", ["vision"])
            info = ModelInfo(max_window=trained, takes_pictures=sees)
            return info.with_window(min(window, trained or window))

    async def _loaded_window(self, model: str) -> int | None:
        with suppress(ollama.ResponseError):
            for entry in (await self._ask("GET", "/api/ps")).get("models") or []:
                if _plain(_name(entry)) == _plain(model):
                    return int(entry.get("context_length") or 0)
        return None

    async def stream(self, request: Request) -> AsyncGenerator[Output, None]:
        options: dict[str, JsonValue] = {
            "num_ctx": request.window,
            "num_predict": request.max_tokens or request.room,
        }
        if request.temperature is not None:
            options["temperature"] = request.temperature
        settings: dict[str, JsonValue] = {
            "model": request.model,
            "stream": True,
            "options": options,
            # Left on, these drop old messages or the persona itself without a word.
            "truncate": False,
            "shift": False,
        }
        options |= request.sampling.model_dump(mode="json", exclude_defaults=True)
        if request.tools:
            settings["tools"] = [
                {"type": "function", "function": tool.model_dump()} for tool in request.tools
            ]
        if request.schema:
            settings["format"] = request.schema
        yield Sent("ollama", settings)
        body = wire_body("ollama", settings, request.messages, request.blobs)
        with self._faults(request.model):
            parts = await self._client._request(dict, "POST", "/api/chat", json=body, stream=True)
            async with aclosing(parts):
                async for part in parts:
                    for event in _events(part):
                        yield event

    async def download(self, model: str, progress: Progress) -> None:
        layers: dict[str, tuple[int, int]] = {}
        status = ""
        with self._faults(model):
            try:
                async with aclosing(await self._client.pull(model, stream=True)) as parts:
                    async for part in parts:
                        status = part.status
                        if part.total:
                            layers[part.digest] = (part.completed or 0, part.total)
                            progress.done = sum(done for done, _ in layers.values())
                            progress.total = sum(total for _, total in layers.values())
            except ollama.ResponseError as error:
                if "does not exist" not in str(error.error):
                    raise
                advice = f"Ollama's library has no model “{model}”. See ollama.com/library."
                raise ProviderError("unknown_model", advice) from None
        if status != "success":
            raise ProviderError("cut", "The download broke off. Start it again to resume.")

    async def _show(self, model: str) -> dict[str, Any]:
        return await self._ask("POST", "/api/show", json={"model": model})

    async def _ask(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        timeout = httpx.Timeout(faults.LOOKUP_SECONDS, connect=faults.CONNECT_SECONDS)
        return dict(await self._client._request(dict, method, path, timeout=timeout, **options))

    @contextmanager
    def _faults(self, model: str = "") -> Iterator[None]:
        connection = self._connection
        try:
            yield
        except ollama.ResponseError as error:
            fault = faults.classify(error.status_code, str(error.error))
            raise faults.failure(connection, fault, str(error.error), model) from None
        except (ConnectionError, httpx.ConnectError, httpx.ProxyError):
            raise faults.failure(connection, "unreachable") from None
        except httpx.TimeoutException:
            raise faults.failure(connection, "unreachable", "It timed out.") from None
        except httpx.HTTPError:
            raise faults.failure(connection, "cut") from None
        except faults.MALFORMED:
            raise faults.failure(connection, "unreachable", "Something else answered.") from None


def _name(entry: dict[str, Any]) -> str:
    return str(entry.get("model") or entry["name"])


def _plain(name: str) -> str:
    return name.lower().removesuffix(":latest")


def _events(part: dict[str, Any]) -> Iterator[Output]:
    message = part.get("message") or {}
    if thinking := message.get("thinking"):
        yield Thinking(str(thinking))
    if content := message.get("content"):
        yield Text(str(content))
    for call in message.get("tool_calls") or ():
        yield turns.new_call(
            call.get("id"), call["function"]["name"], call["function"]["arguments"]
        )
    if part.get("done"):
        if read := part.get("prompt_eval_count"):
            yield Usage(input_tokens=read, output_tokens=part.get("eval_count") or 0)
        reason = part.get("done_reason", "stop")
        if reason in ("stop", "length"):
            yield End("length" if reason == "length" else "complete")
