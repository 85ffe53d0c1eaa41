"""A prompt saved by Google AI Studio: a system instruction, and a row of chunks."""

from typing import Any

from duologue.domain.persona import Persona
from duologue.formats.chats import messages
from duologue.formats.chats.builder import TOOLS, ChatBuilder, Line, stable_id
from duologue.formats.found import Item, Record, Upload
from duologue.formats.loose import Flag, Loose, Time, data_in, get, listed, table
from duologue.formats.personas import settings

TITLE = "Google AI Studio"

_FILES = ("inline", "drive", "youtube")  # What the keys of its attachments start with.


class _Chunk(Loose):
    role: str = "user"
    text: str = ""
    parts: tuple[Any, ...] = ()
    isthought: Flag = None
    createtime: Time = None
    finishreason: str = ""
    errormessage: str = ""


def matches(record: Record) -> bool:
    return isinstance(get(record, "chunkedprompt"), dict)


def read(record: Record, name: str) -> list[Item]:
    chunks = listed(get(get(record, "chunkedprompt"), "chunks"))
    instruction, options = get(record, "systeminstruction"), table(get(record, "runsettings"))
    system = messages.text_of(get(instruction, "text") or get(instruction, "parts"))
    if system.strip() and not chunks:
        return [Item(*settings.applied(Persona(name=name, system=system), options))]
    builder = ChatBuilder(stable_id("ai-studio", system, chunks))
    builder.system, builder.settings = system, options
    model = str(get(options, "model") or "").removeprefix("models/")

    # A turn's thinking, and each of its files, is a chunk of its own.
    turns: list[Line] = []
    for number, value in enumerate(chunks, 1):
        line = builder.attempt(f"Chunk {number}", lambda v: _line(v, builder), value)
        if line and turns and turns[-1].role == line.role and turns[-1].status == "complete":
            turns[-1] = turns[-1].joined(line)
        elif line:
            turns.append(line)
    for line in turns:
        line.model, line.name = model, "Gemini" if line.role == "assistant" else ""
        if builder.unless_blank(line):
            builder.say(line)
    return [builder.item(name, extra={})]


def _line(value: object, builder: ChatBuilder) -> Line:
    chunk = _Chunk.model_validate(value)
    text = chunk.text or "".join(messages.text_of(get(part, "text")) for part in chunk.parts)
    line = Line(messages.role_of(chunk.role), "", created=chunk.createtime)
    line.reasoning, line.text = (text, "") if chunk.isthought else ("", text)
    line.status = "length" if chunk.finishreason == "MAX_TOKENS" else "complete"
    for key, file in chunk.unknown.items():
        if key.startswith(_FILES):
            data = data_in(f"data:;base64,{get(file, 'data') or ''}")
            line.attach([Upload("", data, messages.IMAGE if key.endswith("Image") else "")])
        elif key.startswith(("function", "executableCode", "codeExecution")):
            builder.skipped[TOOLS] += 1
    return line.failed(chunk.errormessage) if chunk.errormessage and not text else line
