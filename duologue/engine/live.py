"""A message while it is being written, and the shape of the filters in front of it."""

from typing import Protocol

from duologue.domain.message import Message
from duologue.domain.parts import Part, Text, Thinking, text_parts
from duologue.engine.events import Delta, Event, Publisher, Replaced, events_of

#: Up to this many pieces, the message itself is brought up to date after each.
_SHORT = 200


class Sink(Protocol):
    """Where a model's output goes. A stream filter is a sink in front of another."""

    def write(self, part: Part) -> None: ...

    def retract(self) -> None:
        """Take back all that was written."""

    def flush(self) -> None:
        """Nothing more is coming, so let go of whatever was held back."""


class LiveMessage:
    """It keeps the text in pieces, so that a token costs the same however long the reply is."""

    def __init__(self, message: Message, publisher: Publisher | None = None) -> None:
        self.message = message
        self.carried = message.text  # What it had already, if it is being continued.
        self._publisher = publisher or Publisher()
        self._clear()

    def write(self, part: Part) -> None:
        with self._publisher.lock:
            if type(part) is Text:
                self._text.append(part.text)
            elif type(part) is Thinking and not part.opaque:
                self._thinking.append(part.thinking)
            else:
                self._others.append(part)
            if self._others or len(self._text) + len(self._thinking) <= _SHORT:
                self.flush()
            self._publisher.publish(Delta(self.message, part))

    def retract(self) -> None:
        with self._publisher.lock:
            self._clear()
            self.flush()
            for event in [Replaced(self.message), *self.replay()[1:]]:
                self._publisher.publish(event)

    def flush(self) -> None:
        """Bring the message's own parts up to date."""
        with self._publisher.lock:
            written = text_parts("".join(self._text), "".join(self._thinking))
            self.message.parts = (*written, *self._others)

    def replay(self) -> list[Event]:
        """The events that bring a listener up to now."""
        self.flush()
        return events_of(self.message)

    def _clear(self) -> None:
        self._text = [self.carried]
        self._thinking: list[str] = []
        self._others: list[Part] = []
