"""A conversation in ChatGPT's data export: a tree of nodes under `mapping`."""

import re
from collections.abc import Mapping
from typing import Any

from duologue.domain.message import Status
from duologue.formats.chats.messages import text_of
from duologue.formats.chats.transcript import TOOLS, Line, Transcript, stable_id
from duologue.formats.found import Item, Record
from duologue.formats.loose import Flag, Loose, Time, get

TITLE = "ChatGPT export"

# A citation goes with all that is in it. The marks around a cited passage go, and leave it.
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue203\ue204]|【[\\d:]+†[^【】]*】")
_ENDINGS: dict[str, Status] = {"interrupted": "stopped", "max_tokens": "length"}


class _Chat(Loose):
    mapping: dict[str, Any]
    id: str = ""
    conversation_id: str = ""
    title: str = ""
    create_time: Time = None
    current_node: str = ""
    default_model_slug: str = ""


class _Metadata(Loose):
    model_slug: str = ""
    is_visually_hidden_from_conversation: Flag = None
    user_context_message_data: Any = None
    finish_details: Any = None


class _Message(Loose):
    author: Record
    content: Mapping[str, Any] = {}
    create_time: Time = None
    recipient: str = "all"
    metadata: _Metadata = _Metadata.model_construct()


def matches(record: Record) -> bool:
    return isinstance(record.get("mapping"), dict)


def read(record: Record, name: str) -> list[Item]:
    chat = _Chat.model_validate(record)
    source = chat.conversation_id or chat.id or chat.mapping
    transcript = Transcript(stable_id("chatgpt", source), chat.create_time)

    def line(node: object) -> Line | None:
        message = get(node, "message")
        return _line(_Message.model_validate(message), chat, transcript) if message else None

    transcript.grow(chat.mapping, "parent", line, chat.current_node)
    return [transcript.item(chat.title, extra=chat.unknown)]


def _line(message: _Message, chat: _Chat, transcript: Transcript) -> Line | None:
    role = str(get(message.author, "role")).strip().lower()
    kind = str(message.content.get("content_type", "text")).strip().lower()
    if instructions := _instructions(message):
        transcript.system = transcript.system or instructions
        return None
    if message.metadata.is_visually_hidden_from_conversation or role == "system":
        return None
    if kind in ("thoughts", "reasoning_recap"):
        transcript.skipped["notes of reasoning"] += 1
        return None
    spoken = role in ("user", "assistant") and message.recipient.strip().lower() in ("all", "")
    if not spoken or kind not in ("text", "multimodal_text"):
        transcript.skipped[TOOLS] += 1
        return None
    text = text_of(message.content.get("parts"))
    if not text.strip():
        transcript.skipped["empty messages"] += 1
        return None
    if role == "user":
        return Line("user", text, created=message.create_time)
    ending = get(message.metadata.finish_details, "type")
    return Line(
        "assistant",
        _CITATION.sub("", text),
        name="ChatGPT",
        model=message.metadata.model_slug or chat.default_model_slug,
        created=message.create_time,
        status=_ENDINGS.get(str(ending), "complete"),
    )


def _instructions(message: _Message) -> str:
    """The user's custom instructions, which serve as the system prompt."""
    clean = message.metadata.user_context_message_data
    texts = [get(clean, "about_user_message"), get(clean, "about_model_message")]
    if not any(texts):
        texts = [message.content.get("user_profile"), message.content.get("user_instructions")]
    return "\n\n".join(text.strip() for text in texts if isinstance(text, str) and text.strip())
