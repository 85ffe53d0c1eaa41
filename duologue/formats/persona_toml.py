"""Duologue's own persona file."""

from duologue.formats import toml_text
from duologue.persona import Persona

TITLE = "Duologue persona"


def loads(text: str) -> Persona:
    return toml_text.loads(text, Persona)


def dumps(persona: Persona) -> str:
    return toml_text.dumps(persona)
