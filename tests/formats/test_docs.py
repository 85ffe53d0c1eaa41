"""The files that the manual shows are ones that Duologue reads."""

import re
from pathlib import Path

from tests.formats.files import only, said

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)[1]


def test_the_persona_file():
    persona = only(example("personas.md", "toml")).value
    assert (persona.name, persona.lore.entries[0].keys) == ("Keeper", ("lamp", "light"))


def test_the_conversation_file():
    assert said(only(example("formats.md", "json")).value)[-1] == ("a", "General Kenobi!")
