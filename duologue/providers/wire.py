"""Where each protocol puts the messages. Providers send what this returns, so it is exact."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import JsonValue

from duologue.providers import turns
from duologue.providers.base import WireMessage


def wire_body(
    protocol: str,
    settings: Mapping[str, JsonValue],
    messages: Sequence[WireMessage],
    blobs: Mapping[str, bytes] | None = None,
) -> dict[str, Any]:
    """The body of a request, from its Sent event and its turns."""
    if protocol not in ("bedrock", "bedrock-agent"):
        shape = _ollama if protocol == "ollama" else _chat
        return {**settings, "messages": [m for turn in messages for m in shape(turn, blobs)]}
    system = [{"text": turn["content"]} for turn in messages if turn["role"] == "system"]
    spoken = [
        {"role": turn["role"], "content": [{"text": turn["content"]}]}
        for turn in messages
        if turn["role"] != "system"
    ]
    if protocol == "bedrock":
        return {**settings, **({"system": system} if system else {}), "messages": spoken}
    body: dict[str, Any] = {**settings, "inputText": messages[-1]["content"]}
    if history := spoken[:-1]:  # Oldest first. The service's reference states no order.
        body["sessionState"] = {"conversationHistory": {"messages": history}}
    return body


def _chat(turn: WireMessage, blobs: turns.Blobs) -> Iterator[dict[str, Any]]:
    message: dict[str, Any] = {"role": turn["role"], "content": turn["content"]}
    if pictures := turns.pictures(turn):
        urls = [turns.data_url(picture, blobs) for picture in pictures]
        text = [{"type": "text", "text": turn["content"]}] if turn["content"] else []
        message["content"] = [{"type": "image_url", "image_url": {"url": u}} for u in urls] + text
    if calls := turns.calls(turn):
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.tool, "arguments": turns.arguments_json(call)},
            }
            for call, _ in calls
        ]
    yield message
    for call, result in calls:
        yield {"role": "tool", "tool_call_id": call.id, "content": result.result}


def _ollama(turn: WireMessage, blobs: turns.Blobs) -> Iterator[dict[str, Any]]:
    message: dict[str, Any] = {"role": turn["role"], "content": turn["content"]}
    if pictures := turns.pictures(turn):
        message["images"] = [turns.in_base64(picture, blobs) for picture in pictures]
    if calls := turns.calls(turn):
        message["tool_calls"] = [
            {"id": call.id, "function": {"name": call.tool, "arguments": turns.arguments(call)}}
            for call, _ in calls
        ]
    yield message
    for call, result in calls:
        yield {
            "role": "tool",
            "tool_name": call.tool,
            "tool_call_id": call.id,
            "content": result.result,
        }
