"""A character of text-generation-webui: a `name`, a `greeting`, and all its prompt as `context`."""

from duologue.formats.found import Item, Record
from duologue.formats.loose import get
from duologue.formats.personas import card, settings

TITLE = "YAML character"

_CARD_FIELDS = {
    "name": "name",
    "context": "description",
    "greeting": "first_mes",
    "example_dialogue": "mes_example",
}


def matches(record: Record) -> bool:
    named = any(get(record, key) is not None for key in ("name", "greeting"))
    return named and isinstance(get(record, "context"), str)


def read(record: Record, name: str) -> list[Item]:
    fields = {theirs: get(record, ours) for ours, theirs in _CARD_FIELDS.items()}
    whole = {"extensions": {"duologue": {"whole_prompt": True}}}
    persona, warnings = card.persona_of(fields | whole, name)
    rest = (key for key, value in record.items() if value and key.lower() not in _CARD_FIELDS)
    return [Item(persona.model_copy(update={"extra": {}}), warnings + settings.not_kept(rest))]
