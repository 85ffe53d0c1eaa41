"""A message of roles and content, as OpenAI writes it and most other tools nearly do."""

from collections.abc import Iterable
from typing import Any, get_args

from duologue.domain.message import Status
from duologue.errors import FormatError
from duologue.formats.chats.transcript import TOOLS, Line, Role, Transcript, usage_of
from duologue.formats.loose import Flag, Loose, get

_ROLES: dict[str, Role] = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "bing", "bard", "model", "ai"], "assistant"),
}
_TOOL_ROLES = {"tool", "function", "function_call", "observation"}
_TOOL_PARTS = {"tooluse", "toolresult", "tool_use", "tool_result"}
_MEDIA = ("image", "audio", "video", "document", "file")


class _Message(Loose):
    role: str
    content: str | list[Any] | dict[str, Any] | None = None
    name: str = ""
    model: str = ""
    status: str = ""
    usage: Any = None
    remember: Flag = None
    reasoning_content: str = ""
    tool_calls: Any = None
    function_call: Any = None


def is_message(value: object) -> bool:
    said = get(value, "content") is not None or get(value, "tool_calls") is not None
    return said and get(value, "role") is not None


def add_all(transcript: Transcript, values: Iterable[object]) -> None:
    for line in lines(transcript, values):
        transcript.say(line)


def lines(transcript: Transcript, values: Iterable[object]) -> list[Line]:
    """The messages that someone said. The transcript is told of all the others."""

    def read(value: object) -> Line | None:
        line = _line(_Message.model_validate(value))
        if line is None:
            transcript.skipped[TOOLS] += 1
        return line

    tried = [transcript.attempt(f"Message {n}", read, value) for n, value in enumerate(values, 1)]
    return [line for line in tried if line]


def text_of(content: object) -> str:
    """A string, or a list of parts joined, with a mark where a picture or the like was."""
    parts = content if isinstance(content, list) else [content]
    return "\n".join(text for part in parts if (text := _part(part)))


def _line(message: _Message) -> Line | None:
    role, text = message.role.strip().lower(), text_of(message.content)
    parts = message.content if isinstance(message.content, list) else []
    calls = message.tool_calls or message.function_call or any(map(_is_tool_part, parts))
    if role in _TOOL_ROLES or (calls and not text.strip()):
        return None
    if role not in _ROLES:
        raise FormatError(f'its role is "{role[:30]}", not system, user or assistant.')
    if message.content is None:
        raise FormatError("it has no content.")
    status = message.status.strip().lower()
    return Line(
        _ROLES[role],
        text,
        name=message.name,
        reasoning=message.reasoning_content,
        model=message.model,
        usage=usage_of(message.usage),
        status=next((known for known in get_args(Status) if known == status), "complete"),
        remember=message.remember is not False,
        extra=message.unknown,
    )


def _kind(part: dict[str, Any]) -> str:
    """Bedrock's parts have no type: their only key tells it."""
    return str(get(part, "type") or get(part, "content_type") or next(iter(part), "")).lower()


def _is_tool_part(part: object) -> bool:
    return isinstance(part, dict) and _kind(part) in _TOOL_PARTS


def _part(part: object) -> str:
    if not isinstance(part, dict):
        return str(part) if isinstance(part, str | int | float) else ""
    kind = _kind(part)
    if kind in ("text", "input_text", "output_text", "audio_transcription"):
        text = get(part, "text")
        return _part(get(part, "value") if text is None else text)
    return next((f"[{medium}]" for medium in _MEDIA if medium in kind), "")
