"""A request's body, made again from its receipt by the code that sent it, so that it is exact."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import JsonValue

from duologue.providers import specs
from duologue.providers.base import WireMessage
from duologue.providers.rewording import Rewording


def wire_body(
    protocol: str, settings: Mapping[str, JsonValue], messages: Sequence[WireMessage]
) -> dict[str, Any]:
    """The body of a request, from its Sent event and its turns. Pictures are placeholders."""
    rewording, sent = Rewording.split(settings)
    return specs.provider_for(protocol).body(sent, rewording.apply(messages), None)
