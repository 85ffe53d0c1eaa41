"""A SillyTavern chat: a header line, then one message to a line, each with its swipes."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from duologue.formats.chats.messages import text_of
from duologue.formats.chats.transcript import Line, Transcript, stable_id
from duologue.formats.found import Item, Record
from duologue.formats.loose import Count, Flag, Loose, Time, get, seconds

TITLE = "SillyTavern chat"

#: The key under which a file's lines are gathered into one record.
LINES = "sillytavern_lines"

# Chub wraps each text in an object.
_Text = Annotated[str, BeforeValidator(lambda v: v.get("message") if isinstance(v, dict) else v)]


class _Message(Loose):
    mes: _Text
    name: str = ""
    is_user: Flag = None
    is_system: Flag = None
    send_date: Time = None
    extra: Any = None
    swipes: tuple[_Text | None, ...] = ()
    swipe_id: Count = None
    swipe_info: tuple[Any, ...] = ()


def is_line(value: object) -> bool:
    header = {"chat_metadata", "user_name", "character_name"}
    if not isinstance(value, dict):
        return False
    return "mes" in value or "chat_metadata" in value or len(header & value.keys()) > 1


def matches(record: Record) -> bool:
    return isinstance(record.get(LINES), list) and bool(record[LINES])


def read(record: Record, name: str) -> list[Item]:
    header = {} if get(record[LINES][0], "mes") is not None else record[LINES][0]
    values = record[LINES][1:] if header else record[LINES]
    metadata = get(header, "chat_metadata")
    marks = [get(header, "create_date"), get(metadata, "integrity"), get(metadata, "main_chat")]
    opening = [[get(value, key) for key in ("name", "send_date")] for value in values[:1]]
    # With no date or mark to tell it by, only the same lines are the same chat.
    dated = any(marks) or any(date for _, date in opening)
    source = [marks, opening] if dated else record[LINES]
    transcript = Transcript(stable_id("sillytavern", source), seconds(marks[0]))

    names: dict[str, list[str]] = {"user": [], "assistant": [], "narrator": []}
    for number, value in enumerate(values, 1):
        line = transcript.attempt(f"Message {number}", lambda v: _add(v, transcript), value)
        if line and line.name and line.remember:
            names[line.role].append(line.name)

    character = _name(get(header, "character_name"), names["assistant"]) or "Character"
    if len(set(names["assistant"])) > 1:
        transcript.warnings.append(f"This is a group chat. {character} alone will carry it on.")
    transcript.warnings.append("A SillyTavern chat does not hold its character's card or prompt.")
    user = _name(get(header, "user_name"), names["user"])
    extra = {"chat_metadata": metadata} if metadata else {}
    return [transcript.item(f"Chat with {character}", name=character, user=user, extra=extra)]


def _name(in_header: object, in_messages: list[str]) -> str:
    if isinstance(in_header, str) and in_header.strip() not in ("", "unused"):
        return in_header.strip()
    return in_messages[0] if in_messages else ""


def _add(value: object, transcript: Transcript) -> Line:
    """Add a message and its other swipes. What follows hangs from the one that is shown."""
    message = _Message.model_validate(value)
    shown = _line(message, message.mes, message.extra, message.send_date)
    parent, place = transcript.tip, message.swipe_id or 0
    if not 0 <= place < len(message.swipes):
        place = message.swipes.index(message.mes) if message.mes in message.swipes else -1
    for at, text in enumerate(message.swipes):
        info = message.swipe_info[at] if at < len(message.swipe_info) else None
        if at == place:
            transcript.tip = transcript.add(shown, parent)
        elif text:
            date = seconds(get(info, "send_date")) or message.send_date
            transcript.add(_line(message, text, get(info, "extra"), date), parent)
    if place < 0:
        transcript.say(shown)
    return shown


def _line(message: _Message, text: str, extra: object, date: float | None) -> Line:
    narrated = get(message.extra, "type") == "narrator"
    return Line(
        "narrator" if narrated else "user" if message.is_user else "assistant",
        text,
        name=message.name.strip(),
        reasoning=text_of(get(extra, "reasoning")),
        model=text_of(get(extra, "model")),
        created=date,
        remember=not message.is_system,  # The flag means hidden from the model.
    )
