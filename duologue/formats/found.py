"""What a reader gives back, and the shape of a reader."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from duologue.connection import Connection
from duologue.conversation import Conversation
from duologue.persona import Persona
from duologue.scenario import Scenario

Kind = Literal["persona", "scenario", "conversation", "connection"]

#: A JSON object from a file. Nothing about its contents is known until it is validated.
Record = dict[str, Any]


@dataclass
class Item:
    """One thing in a file, with whatever the user should know about how it was read."""

    value: Persona | Scenario | Conversation | Connection
    warnings: list[str] = field(default_factory=list)

    @property
    def kind(self) -> Kind:
        if isinstance(self.value, Persona):
            return "persona"
        if isinstance(self.value, Scenario):
            return "scenario"
        return "conversation" if isinstance(self.value, Conversation) else "connection"

    @property
    def name(self) -> str:
        value = self.value
        return value.title if isinstance(value, Scenario | Conversation) else value.name


@dataclass
class Found:
    """All that a file held."""

    items: list[Item] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Each names a place and a cause.
    formats: list[str] = field(default_factory=list)  # The titles of the readers that were used.

    def add(self, title: str, items: Iterable[Item]) -> None:
        self.items.extend(items)
        if title not in self.formats:
            self.formats.append(title)


class RecordReader(Protocol):
    """A module that reads one kind of JSON object. `formats.records` lists them."""

    TITLE: str

    def matches(self, record: Record) -> bool:
        """Whether this is the reader's kind of object, told from its keys."""

    def read(self, record: Record, name: str) -> list[Item]:
        """Raises FormatError or ValidationError if it is broken. `name` is the file's stem."""
