"""Where each protocol puts the messages. Providers send what this returns, so it is exact."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import JsonValue

from duologue.providers.base import WireMessage


def wire_body(
    protocol: str, settings: Mapping[str, JsonValue], messages: Sequence[WireMessage]
) -> dict[str, Any]:
    """The body of a request, from its Sent event and its turns."""
    if protocol not in ("bedrock", "bedrock-agent"):
        return {**settings, "messages": list(messages)}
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
