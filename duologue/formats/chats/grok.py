"""A conversation in Grok's data export: a heading, and `responses` from both sides."""

import re
from typing import Any

from duologue.formats.chats import messages
from duologue.formats.chats.builder import ChatBuilder, Line, stable_id
from duologue.formats.found import Item, Record, Upload
from duologue.formats.loose import Flag, Loose, Time, get

TITLE = "Grok export"

_CARD = re.compile(r"<grok:render\b(?:[^<]++|<(?!/?grok:render))*+</grok:render>")


class _Heading(Loose):
    id: str = ""
    title: str = ""
    create_time: Time = None
    leaf_response_id: str = ""


class _Response(Loose):
    sender: str
    message: str = ""
    model: str = ""
    create_time: Time = None
    partial: Flag = None
    thinking_trace: str = ""
    file_attachments: tuple[Any, ...] = ()
    generated_image_urls: tuple[Any, ...] = ()


def matches(record: Record) -> bool:
    heading = get(record, "conversation")
    return isinstance(heading, dict) and isinstance(get(record, "responses"), list)


def read(record: Record, name: str) -> list[Item]:
    chat = _Heading.model_validate(get(record, "conversation"))
    responses = [get(entry, "response") or entry for entry in get(record, "responses")]
    builder = ChatBuilder(stable_id("grok", chat.id or responses), chat.create_time)

    def line(value: object) -> Line | None:
        response = _Response.model_validate(value)
        asked = response.sender.strip().lower() in ("human", "user")
        text, cards = _CARD.subn("", response.message)
        builder.skipped["citations and cards"] += cards
        said = Line(
            "user" if asked else "assistant",  # The sender may be the model's own name.
            text,
            name="" if asked else "Grok",
            reasoning=response.thinking_trace,
            model=response.model,
            created=response.create_time,
            status="interrupted" if response.partial and not asked else "complete",
        )
        said.attach(Upload("", asset=str(id)) for id in response.file_attachments)
        said.attach(Upload("", mark=messages.IMAGE) for _ in response.generated_image_urls)
        return builder.unless_blank(said)

    builder.grow_list(responses, "_id", "parent_response_id", line, chat.leaf_response_id)
    return [builder.item(chat.title, extra={})]
