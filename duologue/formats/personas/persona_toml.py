"""Duologue's own persona file."""

from duologue.domain.persona import Persona
from duologue.formats.text import toml_text

TITLE = "Duologue persona"


def loads(text: str) -> Persona:
    return toml_text.loads(text, Persona)


def dumps(persona: Persona) -> str:
    """Its documents go in a folder beside it."""
    return toml_text.dumps(persona.model_copy(update={"documents": ()}))
