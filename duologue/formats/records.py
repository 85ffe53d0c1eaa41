"""Hands each record of a JSON or JSON Lines file to the reader that knows its shape."""

from collections import Counter
from collections.abc import Iterator

from pydantic import ValidationError

from duologue.domain.conversation import Conversation
from duologue.errors import FormatError, explain
from duologue.formats import limits
from duologue.formats.chats import (
    bedrock,
    chatgpt,
    messages,
    native,
    open_webui,
    openai,
    sharegpt,
    sillytavern,
)
from duologue.formats.chats.transcript import stable_id
from duologue.formats.found import Found, Item, Record, RecordReader
from duologue.formats.personas import card, dialogues
from duologue.formats.setups import taotie_config, two_ai
from duologue.formats.text import json_text
from duologue.formats.text.json_text import Part

#: The first that matches reads the record. Most formats have `messages`, so OpenAI's is late.
READERS: tuple[RecordReader, ...] = (
    native,
    two_ai,
    taotie_config,
    chatgpt,
    open_webui,
    sillytavern,
    sharegpt,
    bedrock,
    dialogues,
    openai,
    card,
)

_PATIENCE = 1000  # Records that may fail at a file's start before it is given up.


def read(text: str, name: str, found: Found, member: str = "") -> Iterator[float]:
    """Add a file's records to `found`, yielding the share of it that has been read."""
    repeats: Counter[str] = Counter()
    for part in _gathered(json_text.parts(text)):
        try:
            reader, record = _reader_for(part.value)
            items = reader.read(record, name)
        except (FormatError, ValidationError) as error:
            cause = f"{explain(error)}." if isinstance(error, ValidationError) else str(error)
            alone = part.place == "Record 1" and not text[part.end :].strip("] \n")
            place = ", ".join(filter(None, [member, "" if alone else part.place]))
            found.leave_out(f"{place}: {cause}" if place else cause)
            if len(found.left_out) >= _PATIENCE and not found.items:
                return
        else:
            found.add(reader.TITLE, [_apart(item, repeats) for item in items])
        yield part.end / len(text)


def _reader_for(value: object) -> tuple[RecordReader, Record]:
    if isinstance(value, FormatError):
        raise value
    if isinstance(value, list) and value and (key := _list_key(value[0])):
        value = {key: value}
    if not isinstance(value, dict):
        raise FormatError("It is JSON, but not an object or a list of messages.")
    for reader in READERS:
        if reader.matches(value):
            return reader, value
    keys = ", ".join(key[:30] for key in list(value)[:5]) or "none"
    raise FormatError(
        f"It is JSON, but no persona, scenario or conversation that Duologue knows (keys: {keys})."
    )


def _list_key(value: object) -> str | None:
    """If this is one message, the key under which its format lists messages."""
    if sillytavern.is_line(value):
        return sillytavern.LINES
    if messages.is_message(value):
        return "messages"
    return "conversations" if sharegpt.is_turn(value) else None


def _gathered(parts: Iterator[Part]) -> Iterator[Part]:
    """The parts of a file, with each run of bare messages gathered into one list."""
    run: list[Part] = []
    for part in parts:
        value = part.value
        # Export tools wrap a list of whole conversations in an object.
        if isinstance(value, dict) and _wraps(value):
            for number, inner in enumerate(value["conversations"], 1):
                yield Part(f"Conversation {number}", inner, part.end)
            continue
        single = _list_key(value) is not None
        header = sillytavern.is_line(value) and "mes" not in value
        if run and (header if single else _is_record(value)):
            yield Part(run[0].place, [p.value for p in run], run[-1].end)
            run = []
        if single or (run and not isinstance(value, FormatError)):
            run.append(part)
            limits.check_conversation(len(run))
        else:
            yield part
    if run:
        yield Part(run[0].place, [p.value for p in run], run[-1].end)


def _is_record(value: object) -> bool:
    return isinstance(value, list) or (
        isinstance(value, dict) and any(reader.matches(value) for reader in READERS)
    )


def _wraps(record: Record) -> bool:
    inner = record.get("conversations")
    return isinstance(inner, list) and any(map(_is_record, inner[:5]))


def _apart(item: Item, repeats: Counter[str]) -> Item:
    """Training files repeat lines on purpose, so each repeat gets an id of its own."""
    if isinstance(conversation := item.value, Conversation):
        repeats[conversation.id] += 1
        if (count := repeats[conversation.id]) > 1:
            conversation.id = stable_id(conversation.id, count)
    return item
