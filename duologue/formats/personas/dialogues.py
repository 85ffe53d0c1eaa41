"""A persona taught by example turns, as vkeilo/Taotie writes it: `{"dialogues": [...]}`."""

from duologue.errors import FormatError
from duologue.formats.chats import messages
from duologue.formats.chats.builder import ChatBuilder
from duologue.formats.found import Item, Record
from duologue.formats.loose import get
from duologue.formats.personas.examples import persona_from

TITLE = "Taotie dialogues"


def matches(record: Record) -> bool:
    return isinstance(get(record, "dialogues"), list)


def read(record: Record, name: str) -> list[Item]:
    """Every turn is kept in its role, so the model is sent just what Taotie would send it."""
    notes = ChatBuilder(name)
    lines = messages.lines(notes, get(record, "dialogues"))
    persona = persona_from(name, [(line.role, line.text) for line in lines])
    if not (persona.system or persona.examples):
        raise FormatError(" ".join(["Its dialogues have no turns to keep.", *notes.warnings[:1]]))
    return [Item(persona, notes.warnings)]
