"""What a reader gives back, and the shape of a reader."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from duologue.domain.connection import Connection
from duologue.domain.conversation import Conversation
from duologue.domain.persona import Persona
from duologue.domain.scenario import Scenario
from duologue.formats import limits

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
    """All that a file held. Adding more than a file may hold raises LimitError."""

    limit: int = limits.FILE  # On the file's size. The limits on its contents follow from it.
    items: list[Item] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Each names a place and a cause.
    formats: list[str] = field(default_factory=list)  # The titles of the readers that were used.
    _messages: int = 0

    def add(self, title: str, items: Iterable[Item]) -> None:
        for item in items:
            self.items.append(item)
            if isinstance(item.value, Conversation):  # A message that is left out leaves a warning.
                self._messages += len(item.value.messages) + len(item.warnings)
        limits.check_count(len(self.items), "items", self.limit)
        limits.check_count(self._messages, "messages", self.limit)
        if title not in self.formats:
            self.formats.append(title)

    def leave_out(self, place_and_cause: str) -> None:
        self.left_out.append(place_and_cause)
        limits.check_count(len(self.left_out), "unreadable records", self.limit)


class RecordReader(Protocol):
    """A module that reads one kind of JSON object. `formats.records` lists them."""

    TITLE: str

    def matches(self, record: Record) -> bool:
        """Whether this is the reader's kind of object, told from its keys."""

    def read(self, record: Record, name: str) -> list[Item]:
        """Raises FormatError or ValidationError if it is broken. `name` is the file's stem."""
