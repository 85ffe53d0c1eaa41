"""Token estimates."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from duologue.domain.parts import File, Part, Thinking, ToolCall, ToolResult
from duologue.domain.tool import Tool
from duologue.request.vocabulary import Vocabulary

if TYPE_CHECKING:
    from duologue.providers.base import WireMessage

#: What a chat template adds to each message, and once more to open the reply.
PER_MESSAGE = 4
PER_REQUEST = 3

_SLICE = 10_000  # tiktoken's pattern gives up on very long unbroken runs.

_REMEMBERED = 200_000  # Messages: more than a window of a million tokens holds.

_vocabulary = Vocabulary()
_sizes: dict[tuple[int, int], int] = {}


def count(text: str) -> int:
    return sum(_vocabulary.count(text[at : at + _SLICE]) for at in range(0, len(text), _SLICE))


def count_message(text: str, parts: Sequence[Part] = ()) -> int:
    """What a message adds to a request. It is remembered, as each is sent many times."""
    key = hash(text), len(text)  # Not the text itself, which must go when it is deleted.
    if (size := _sizes.get(key)) is None:
        if len(_sizes) >= _REMEMBERED:
            _sizes.clear()
        size = _sizes[key] = count(text)
    return size + PER_MESSAGE + (_count_parts(parts) if parts else 0)


def _count_parts(parts: Iterable[Part]) -> int:
    """What pictures, tool calls and their results add to a message."""
    size = 0
    for part in parts:
        match part:
            case File():
                size += part.tokens
            case ToolCall():
                size += count_message(part.tool + part.arguments) + PER_MESSAGE
            case ToolResult():
                size += count_message(part.result)
            case Thinking():
                size += count(part.thinking)
    return size


def count_tools(tools: Iterable[Tool]) -> int:
    return sum(count_message(tool.model_dump_json()) for tool in tools)


def count_request(turns: "Iterable[WireMessage]") -> int:
    return sum(count_message(t["content"], t.get("parts", ())) for t in turns) + PER_REQUEST
