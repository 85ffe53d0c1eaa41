"""A conversation exported from LibreChat: messages with links, in a list or nested as a tree."""

from typing import Any

from duologue.formats.chats import messages
from duologue.formats.chats.builder import ChatBuilder, Line, stable_id
from duologue.formats.found import Item, Record, Upload
from duologue.formats.loose import Flag, Loose, Time, get, listed, table

TITLE = "LibreChat export"

_LISTS = ("messagesTree", "messages")


class _Message(Loose):
    iscreatedbyuser: Flag = None
    sender: str = ""
    text: str = ""
    content: Any = None
    model: str = ""
    createdat: Time = None
    error: Flag = None
    unfinished: Flag = None
    files: tuple[Record, ...] = ()


def flattened(value: Any) -> Any:
    """An export with its tree as a list, as a long chat is nested far past the limit on files."""
    if (
        not isinstance(value, dict)
        or "conversationId" not in value
        or value.keys().isdisjoint(_LISTS)
    ):
        return value
    queue = [message for key in _LISTS for message in listed(value.get(key))]
    for message in queue:
        queue.extend(listed(table(message).pop("children", None)))
    return value | {"messagesTree": None, "messages": queue}


def matches(record: Record) -> bool:
    said = get(record, "messages")
    first = said[0] if isinstance(said, list) and said else None
    return get(first, "iscreatedbyuser") is not None or (said == [] and "conversationId" in record)


def read(record: Record, name: str) -> list[Item]:
    said, options = get(record, "messages"), table(get(record, "options"))
    builder = ChatBuilder(stable_id("librechat", get(record, "conversationid") or said))
    builder.system = messages.text_of(get(options, "promptprefix") or get(options, "system"))
    builder.settings = options

    def line(value: object) -> Line | None:
        message = _Message.model_validate(value)
        role = messages.role_of("user" if message.iscreatedbyuser else "assistant")
        said = messages.line_of(role, message.content or message.text, builder)
        said.created, said.model = message.createdat, message.model
        said.attach(Upload(str(get(file, "filename") or "")) for file in message.files)
        if role == "assistant":
            said.name = message.sender
            said.status = "interrupted" if message.unfinished else "complete"
        if message.error and role == "assistant":
            return said.failed(said.text)
        return builder.unless_blank(said)

    builder.grow_list(said, "messageid", "parentmessageid", line, "")
    return [builder.item(messages.text_of(get(record, "title")), extra={})]
