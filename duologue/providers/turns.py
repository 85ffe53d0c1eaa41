"""Reading a turn's pictures and tool calls, in the forms that the protocols want."""

import base64
import json
import secrets
from collections.abc import Mapping
from typing import Any

from duologue.domain.parts import File, Thinking, ToolCall, ToolResult
from duologue.providers.base import WireMessage

#: Pictures' bytes by key. With None, as for "What was sent", each picture is a placeholder.
Blobs = Mapping[str, bytes] | None


def pictures(turn: WireMessage) -> list[File]:
    return [part for part in turn.get("parts", ()) if isinstance(part, File) and part.is_picture]


def placeholder(picture: File) -> str:
    return f"<the bytes of {picture.name}>"


def in_base64(picture: File, blobs: Blobs) -> str:
    return placeholder(picture) if blobs is None else base64.b64encode(blobs[picture.blob]).decode()


def data_url(picture: File, blobs: Blobs) -> str:
    return f"data:{picture.media_type};base64,{in_base64(picture, blobs)}"


def calls(turn: WireMessage) -> list[tuple[ToolCall, ToolResult]]:
    """Each call with its result. Services refuse a call that has none, so that is said."""
    parts = turn.get("parts", ())
    results = {part.call: part for part in parts if isinstance(part, ToolResult)}
    return [
        (part, results.get(part.id) or ToolResult(part.id, "The call was not run.", failed=True))
        for part in parts
        if isinstance(part, ToolCall)
    ]


def kept_thinking(turn: WireMessage) -> list[Any]:
    """The blocks of thinking that a service wants back with its calls, as it sent them."""
    thoughts = (part for part in turn.get("parts", ()) if isinstance(part, Thinking))
    return [thought.opaque["block"] for thought in thoughts if "block" in thought.opaque]


def arguments(call: ToolCall) -> dict[str, Any]:
    """Empty if the model wrote no JSON object, since a service would refuse the whole history."""
    try:
        parsed = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def arguments_json(call: ToolCall) -> str:
    return call.arguments if arguments(call) else "{}"


def new_call(id: object, tool: object, written: object) -> ToolCall:
    """A call as a service sent it, perhaps with no id, and its arguments as text or an object."""
    text = written if isinstance(written, str) else json.dumps(written or {}, ensure_ascii=False)
    return ToolCall(str(id or f"call_{secrets.token_hex(6)}"), str(tool), text or "{}")
