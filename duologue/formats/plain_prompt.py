"""A prompt written as plain text or Markdown."""

import re

from duologue.formats.found import Item
from duologue.persona import Persona

TITLE = "Plain prompt"


def read(text: str, name: str) -> Item:
    """All of the text is the prompt. A title on its first line, if it has one, is the name."""
    text = text.strip()
    title = re.match(r"# +(\S.{0,79})\n", text)
    return Item(Persona(name=title[1] if title else name, system=text))
