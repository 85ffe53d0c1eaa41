"""A prompt written as plain text or Markdown."""

import re

from duologue.domain.persona import Persona
from duologue.formats.found import Item

TITLE = "Plain prompt"

_LEAD = re.compile(
    r"(?i)((i want you to |please )?(you are|you['’]re|act as|act like|pretend to be|be) )?"
    r"((an?|the|my) )?"
)
_CLAUSE = re.compile(r"(?i)[,.;:!?，。]| (?:who|whose|that|which|with|from|in|for|on|at|and) ")


def read(text: str, name: str) -> Item:
    """All of the text is the prompt. A title on its first line, if it has one, is the name."""
    text = text.strip()
    title = re.match(r"# +(\S.{0,79})\n", text)
    return Item(Persona(name=title[1] if title else name, system=text))


def from_sentence(sentence: str) -> Persona:
    """A persona whose prompt is this sentence, named after whom it describes."""
    sentence = sentence.strip()
    subject = _CLAUSE.split(_LEAD.sub("", sentence[:200], count=1))[0]
    name = " ".join(subject.split()[:4])[:40]
    return Persona(name=name[:1].upper() + name[1:] or "New persona", system=sentence)
