"""A model on Amazon Bedrock, through ConverseStream."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any

from pydantic import JsonValue

from duologue.domain.connection import Connection
from duologue.domain.parts import Text, Thinking
from duologue.domain.receipt import Usage
from duologue.errors import ProviderError
from duologue.providers import faults, prices
from duologue.providers.aws import Service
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


class Converse(Provider):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._runtime = Service(connection, "bedrock-runtime", faults.REPLY_SECONDS)
        self._catalogue = Service(connection, "bedrock", faults.LOOKUP_SECONDS)
        self._no_temperature: set[str] = set()

    async def list_models(self) -> list[str]:
        with self._catalogue.faults():
            return await asyncio.to_thread(self._list)

    def _list(self) -> list[str]:
        """Newer models can be called only through an inference profile, such as "us.MODEL"."""
        client = self._catalogue.client()
        summaries = client.list_foundation_models(byOutputModality="TEXT")["modelSummaries"]
        models = {m["modelId"]: m for m in summaries if m.get("responseStreamingSupported")}
        direct = [
            n for n, m in models.items() if "ON_DEMAND" in m.get("inferenceTypesSupported", ())
        ]
        profiles = client.list_inference_profiles(maxResults=1000)["inferenceProfileSummaries"]
        routed = [profile["inferenceProfileId"] for profile in profiles]
        return sorted(direct + [name for name in routed if name.partition(".")[2] in models])

    async def describe(self, model: str) -> ModelInfo:
        info = ModelInfo(max_temperature=1.0, takes_temperature=model not in self._no_temperature)
        return info.with_window(await asyncio.to_thread(prices.window, self._connection, model))

    async def stream(self, request: Request) -> AsyncGenerator[Output, None]:
        limit: dict[str, JsonValue] = (
            {"maxTokens": request.max_tokens} if request.max_tokens else {}
        )
        if request.temperature is not None:
            if request.model not in self._no_temperature:
                if request.temperature > 1:
                    yield Notice("Bedrock's temperature goes no higher than 1, so 1 was sent.")
                tuned = {**limit, "temperature": min(request.temperature, 1.0)}
                try:
                    async with aclosing(self._attempt(request, tuned)) as events:
                        async for event in events:
                            yield event
                    return
                except ProviderError as error:
                    if error.fault != "refused" or not faults.refuses_temperature(str(error)):
                        raise
                    self._no_temperature.add(request.model)
            yield NO_TEMPERATURE
        async with aclosing(self._attempt(request, limit)) as events:
            async for event in events:
                yield event

    async def _attempt(
        self, request: Request, inference: dict[str, JsonValue]
    ) -> AsyncGenerator[Output, None]:
        settings: dict[str, JsonValue] = {"inferenceConfig": inference} if inference else {}
        yield Sent("bedrock", settings)
        parameters = {"modelId": request.model, **wire_body("bedrock", settings, request.messages)}
        reason = None
        with self._runtime.faults(request.model):
            async with aclosing(
                self._runtime.stream("converse_stream", "stream", parameters)
            ) as parts:
                async for part in parts:
                    reason = part.get("messageStop", {}).get("stopReason", reason)
                    for event in _events(part):
                        yield event
        if reason:
            yield faults.ending(self._connection, reason, request.model)


def _events(part: dict[str, Any]) -> Iterator[Output]:
    delta = part.get("contentBlockDelta", {}).get("delta", {})
    if thought := delta.get("reasoningContent", {}).get("text"):
        yield Thinking(thought)
    if text := delta.get("text"):
        yield Text(text)
    if usage := part.get("metadata", {}).get("usage"):
        cached = usage.get("cacheReadInputTokens", 0)  # Here, these are not part of inputTokens.
        yield Usage(
            input_tokens=usage["inputTokens"] + cached + usage.get("cacheWriteInputTokens", 0),
            output_tokens=usage["outputTokens"],
            cached_tokens=cached,
        )
