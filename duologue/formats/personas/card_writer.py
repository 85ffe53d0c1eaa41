"""Writes a persona as a character card."""

from contextlib import suppress

from pydantic import ValidationError

from duologue.domain.lorebook import Lorebook
from duologue.domain.persona import Persona
from duologue.errors import FormatError
from duologue.formats.found import Record
from duologue.formats.loose import get
from duologue.formats.personas import card, lorebook

_REQUIRED: Record = {
    **dict.fromkeys(card.V1_FIELDS, ""),
    **dict.fromkeys(["system_prompt", "post_history_instructions"], ""),
    **dict.fromkeys(["creator", "character_version"], ""),
    "group_only_greetings": [],
}


def record(persona: Persona) -> Record:
    """The card that the persona came from, if any, with whatever has changed since put right."""
    source, was = _source(persona)
    data = _REQUIRED | {key: value for key, value in source["data"].items() if value is not None}
    extensions = dict(data["extensions"]) if isinstance(data.get("extensions"), dict) else {}
    own = persona.model_dump(mode="json", include=card.OWN_FIELDS, exclude_defaults=True)
    own["whole_prompt"] = bool(get(extensions.get("duologue"), "whole_prompt"))
    examples = card.example_text(persona.examples)

    if not was or (persona.system, persona.examples) != (was.system, was.examples):
        # The parts of a prompt cannot be told apart after an edit. All of it goes in one field.
        own["whole_prompt"] = True
        data |= {"description": persona.system, "mes_example": examples}
        data |= dict.fromkeys(["personality", "scenario", "system_prompt"], "")
    if examples and data["mes_example"] == examples:
        own |= persona.model_dump(mode="json", include={"examples"})
    if not was or persona.reminder != was.reminder:
        data["post_history_instructions"] = persona.reminder
        extensions.pop("depth_prompt", None)
    if persona.lore != (was.lore if was else Lorebook()):
        data["character_book"] = lorebook.write(persona.lore)
    data.pop("nickname", None)
    data |= {"nickname": persona.nickname} if persona.nickname else {}
    data |= {
        "name": persona.name,
        "first_mes": persona.greeting,
        "alternate_greetings": list(persona.other_greetings),
        "creator_notes": persona.description,
        "tags": list(persona.tags),
        "extensions": extensions | {"duologue": own},
    }
    # Programs that know only V1 look for its fields at the top.
    return source | {field: data[field] for field in card.V1_FIELDS} | {"data": data}


def _source(persona: Persona) -> tuple[Record, Persona | None]:
    """The imported card, and the persona that it gave before any edit."""
    source = persona.extra.get("card")
    if isinstance(source, dict) and isinstance(source.get("data"), dict):
        with suppress(FormatError, ValidationError):  # Someone may have edited it by hand.
            return source, card.persona_of(source, persona.name)[0]
    return {"data": {}}, None
