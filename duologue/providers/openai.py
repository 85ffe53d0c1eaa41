"""OpenAI's Chat Completions protocol, which Azure, Zhipu and most model servers speak too."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import replace
from typing import Any

import httpx2
import openai
from pydantic import JsonValue

from duologue.domain.connection import Connection
from duologue.domain.parts import Text, Thinking
from duologue.domain.receipt import Usage
from duologue.errors import ProviderError
from duologue.providers import faults, prices, turns
from duologue.providers.base import (
    NO_TEMPERATURE,
    ModelInfo,
    Notice,
    Output,
    Provider,
    Request,
    Sent,
)
from duologue.providers.wire import wire_body

_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|moderation|dall-e|\btts\b")
_NOT_FOR_CHAT_AT_OPENAI = re.compile(
    r"audio|realtime|transcribe|image|sora|davinci|babbage|instruct|codex|computer-use"
)


class OpenAI(Provider):
    """`ambient` lets OPENAI_ORG_ID and the library's other header variables reach this server."""

    def __init__(self, connection: Connection, *, ambient: bool = False) -> None:
        self._connection = connection
        self._official = connection.host == "api.openai.com"
        headers: dict[str, Any] = {} if ambient else _without_ambient_headers()
        if connection.key or not ambient:
            headers["Authorization"] = f"Bearer {connection.key or 'none'}"
        self._client = openai.AsyncOpenAI(
            base_url=connection.url + ("/openai/v1" if connection.kind == "azure" else ""),
            api_key=connection.key or "none",
            default_headers=headers,
            max_retries=0,  # It would retry a billing fault, and wait minutes without a word.
            timeout=httpx2.Timeout(faults.REPLY_SECONDS, connect=faults.CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(trust_env=not connection.on_this_machine),
        )
        self._windows: dict[str, int] = {}
        self._refused: defaultdict[str, set[str]] = defaultdict(set)  # Settings, by model.
        self._deployed: dict[str, str] = {}  # The model behind each of Azure's deployments.

    async def list_models(self) -> list[str]:
        with self._faults():
            answer: Any = await self._client.get(
                "/models", cast_to=object, options={"timeout": faults.LOOKUP_SECONDS}
            )
            entries = answer if isinstance(answer, list) else answer["data"] or []
            self._windows = {entry["id"]: _window(entry) for entry in entries}
            names = [name for name in self._windows if not _NOT_FOR_CHAT.search(name.lower())]
        return sorted(
            n for n in names if not (self._official and _NOT_FOR_CHAT_AT_OPENAI.search(n))
        )

    async def describe(self, model: str) -> ModelInfo:
        if self._connection.kind == "openai" and not self._official:
            with suppress(ProviderError):  # A server that lists nothing may still answer.
                await self.list_models()
        window = self._windows.get(model) or await asyncio.to_thread(
            prices.window, self._connection, self.priced_as(model)
        )
        info = ModelInfo(takes_temperature="temperature" not in self._refused.get(model, ()))
        return replace(info.with_window(window), max_window=self._windows.get(model) or None)

    def priced_as(self, model: str) -> str:
        return self._deployed.get(model, model)

    def _settings(self, request: Request) -> dict[str, JsonValue]:
        refused = self._refused.get(request.model, set())
        settings: dict[str, JsonValue] = {"model": request.model, "stream": True}
        if "stream_options" not in refused:
            settings["stream_options"] = {"include_usage": True}
        if request.temperature is not None and "temperature" not in refused:
            settings["temperature"] = request.temperature
        if request.max_tokens:
            # Other servers may ignore the newer name, and then the reply has no limit.
            newer = self._official or self._connection.kind == "azure" or "max_tokens" in refused
            settings["max_completion_tokens" if newer else "max_tokens"] = request.max_tokens
        if self._official:
            settings["store"] = False
        if request.tools:
            settings["tools"] = [
                {"type": "function", "function": tool.model_dump()} for tool in request.tools
            ]
        if request.schema:
            schema: JsonValue = {"name": "answer", "schema": request.schema}
            settings["response_format"] = {"type": "json_schema", "json_schema": schema}
        settings |= request.sampling.model_dump(mode="json", exclude_defaults=True)
        return settings

    async def stream(self, request: Request) -> AsyncGenerator[Output, None]:
        with self._faults(request.model):
            chunks = None
            while chunks is None:  # Each round leaves out one more setting, or raises.
                settings = self._settings(request)
                yield Sent("openai", settings)
                chunks = await self._open(request, settings)
            async with chunks:
                if request.temperature is not None and "temperature" not in settings:
                    yield NO_TEMPERATURE
                async for event in self._read(chunks, request.model):
                    yield event

    async def _open(
        self, request: Request, settings: dict[str, JsonValue]
    ) -> openai.AsyncStream[object] | None:
        """Send the request. If a setting that can be done without is refused, remember which."""
        try:
            # `chat.completions.create` would walk every message against its type hints first.
            return await self._client.post(
                "/chat/completions",
                body=wire_body("openai", settings, request.messages, request.blobs),
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            said = f"{error.param} {_said(error)}"
            refusals = {
                "temperature": faults.refuses_temperature(said),
                "stream_options": "stream_options" in said,
                "max_tokens": "max_completion_tokens" in said and "support" in said,
            }
            refused = {name for name in settings if refusals.get(name)}
            if not refused or faults.classify(400, said) == "overflow":
                raise
            self._refused[request.model] |= refused
            return None

    async def _read(self, chunks: Any, model: str) -> AsyncGenerator[Output, None]:
        reason, usage, heard = None, None, False
        calls: dict[int, dict[str, str]] = {}
        async for chunk in chunks:
            heard = True
            usage = _usage(chunk.get("usage") or {}) or usage
            if self._connection.kind == "azure" and chunk.get("model"):
                self._deployed[model] = str(chunk["model"])
            for choice in chunk.get("choices") or ():
                delta = choice.get("delta") or {}
                if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                    yield Thinking(str(thought))
                if text := delta.get("content") or delta.get("refusal"):
                    yield Text(str(text))
                for piece in delta.get("tool_calls") or ():
                    blank = {"id": piece.get("id"), "name": "", "arguments": ""}
                    call = calls.setdefault(piece.get("index", len(calls)), blank)
                    for name in ("name", "arguments"):
                        call[name] += piece["function"].get(name) or ""
                reason = choice.get("finish_reason") or reason
        if not heard and "event-stream" not in chunks.response.headers.get("content-type", ""):
            raise self._not_a_model_server()
        for call in calls.values() if reason and reason != "length" else ():
            yield turns.new_call(*call.values())
        if usage:
            yield usage
        if reason:
            yield faults.ending(self._connection, reason, model)

    def _not_a_model_server(self) -> ProviderError:
        hint = " Most end in /v1." if self._connection.kind == "openai" else ""
        where = f"A server answered at {self._connection.url}, but not as a model server does."
        return ProviderError("setup", f"{where} Check the address.{hint}")

    @contextmanager
    def _faults(self, model: str = "") -> Iterator[None]:
        connection = self._connection
        try:
            yield
        except openai.APITimeoutError:
            raise faults.failure(connection, "unreachable", "It timed out.") from None
        except openai.APIConnectionError as error:
            cause = error.__cause__
            if isinstance(cause, httpx2.RemoteProtocolError | httpx2.ReadError):
                raise faults.failure(connection, "cut") from None
            said = "Its certificate was not accepted." if "CERTIFICATE" in str(cause) else ""
            raise faults.failure(connection, "unreachable", said) from None
        except openai.APIError as error:
            status = getattr(error, "status_code", 0)
            fault = faults.classify(
                status, f"{error.code or ''} {error.type} {_said(error)}".strip()
            )
            if status in (404, 405) and fault != "unknown_model":
                raise self._not_a_model_server() from None
            wait = (
                faults.retry_after(error.response.headers)
                if isinstance(error, openai.APIStatusError)
                else None
            )
            raise faults.failure(connection, fault, _said(error), model, wait) from None
        except faults.MALFORMED:
            if not model:
                raise self._not_a_model_server() from None
            raise faults.failure(connection, "server", "Its answer was garbled.") from None


class Azure(OpenAI):
    async def list_models(self) -> list[str]:
        """Azure lists the models that could be deployed, which are not the ones to call."""
        return []


class Zhipu(OpenAI):
    _CURRENT = ("glm-5.3", "glm-5.2", "glm-5.1", "glm-4.7", "glm-4.7-flash")
    _RETIRED = ("chatglm_pro", "chatglm_std", "chatglm_lite")

    async def list_models(self) -> list[str]:
        """The service documents no list of its own."""
        return list(self._CURRENT)

    async def describe(self, model: str) -> ModelInfo:
        return replace(await super().describe(model), max_temperature=1.0)

    def _settings(self, request: Request) -> dict[str, JsonValue]:
        settings = super()._settings(request)
        settings.pop("stream_options", None)  # Usage comes unasked.
        if request.temperature is not None and "temperature" in settings:
            # As Zhipu's own library does: the service has refused both ends of its range.
            settings["temperature"] = min(max(request.temperature, 0.01), 0.99)
            if request.temperature == 0:
                settings["do_sample"] = False
        return settings

    async def stream(self, request: Request) -> AsyncGenerator[Output, None]:
        if request.model.lower() in self._RETIRED:
            advice = f"Use a current model: {', '.join(self._CURRENT)}."
            raise ProviderError("unknown_model", f"Zhipu has retired {request.model}. {advice}")
        if (request.temperature or 0) > 1:
            yield Notice("Zhipu's temperature goes no higher than 1, so 0.99 was sent.")
        async with aclosing(super().stream(request)) as events:
            async for event in events:
                yield event


def _without_ambient_headers() -> dict[str, Any]:
    """The library sends these to every server, unless each is switched off by name."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.omit)


def _said(error: openai.APIError) -> str:
    body = error.body
    return str(body.get("message") or body if isinstance(body, dict) else body or "")


def _window(entry: dict[str, Any]) -> int:
    """vLLM, OpenRouter, Groq and llama.cpp each have their own name for it."""
    fields = {**(entry.get("meta") or {}), **entry}
    sizes = map(fields.get, ("max_model_len", "context_length", "context_window", "n_ctx"))
    return next((size for size in sizes if isinstance(size, int) and size > 0), 0)


def _usage(counts: dict[str, Any]) -> Usage | None:
    if not counts.get("prompt_tokens") or counts.get("completion_tokens") is None:
        return None
    return Usage(
        input_tokens=counts["prompt_tokens"],
        output_tokens=counts["completion_tokens"],
        cached_tokens=(counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        reasoning_tokens=(counts.get("completion_tokens_details") or {}).get("reasoning_tokens")
        or 0,
    )
