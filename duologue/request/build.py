"""The messages of a request: one conversation as one persona sees it.

Nothing here decides what fits; `duologue.context` does, and writes its choice down as a Recipe.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from duologue.domain import macros
from duologue.domain.conversation import Conversation
from duologue.domain.message import Message, Recipe, Side
from duologue.domain.persona import Persona
from duologue.providers.base import Turn

Part = Literal["persona", "examples", "summary", "history"]
Role = Literal["system", "user", "assistant"]

# Many models refuse a history that does not start and end with the user. These fill the gaps.
BEGIN = "[The conversation begins.]"
GO_ON = "[Go on.]"
CONTINUE = "[Your reply was cut off. Continue from exactly where it stopped, repeating nothing.]"

#: In a forecast, the id of the message that is yet to come.
NEXT = "next"


@dataclass(frozen=True, slots=True)
class Piece:
    """Some text on its way into a request. Neighbours with one role become one message."""

    part: Part
    role: Role
    text: str
    glue: str = "\n\n"


@dataclass(frozen=True)
class View:
    """One side's view of a conversation, from the point where it is about to speak."""

    conversation: Conversation
    side: Side
    parent: str | None
    persona: Persona
    user_name: str
    carried: str = ""  # The start of the reply, if this is a request to continue one.
    ahead: bool = False  # A forecast: if this side spoke last, allow for a message yet to come.

    def heard(self) -> Iterator[tuple[Message, Piece]]:
        """The messages that this side may be sent, newest first."""
        messages = self._heard()
        newest = list(islice(messages, 1))
        if self.ahead and newest and newest[0][1].role == "assistant":
            yield Message(id=NEXT, speaker="user"), Piece("history", "user", GO_ON)
        yield from newest
        yield from messages

    def _heard(self) -> Iterator[tuple[Message, Piece]]:
        unanswered = True
        for message in self.conversation.lineage(self.parent):
            unanswered = unanswered and message.speaker == "user"
            if (message.remember or unanswered) and (piece := hear(message, self.side)):
                yield message, piece

    def opening(self, lore: Iterable[int]) -> list[Piece]:
        """The system prompt, with the given lorebook entries around it, and the examples."""
        entries = [self.persona.lore.entries[at] for at in lore]
        system = [
            *(entry.content for entry in entries if entry.position == "before"),
            self.persona.system,
            *(entry.content for entry in entries if entry.position == "after"),
        ]
        pieces = [Piece("persona", "system", text) for text in map(self._expand, system)]
        for example in self.persona.examples:
            question, answer = self._expand(example.user), self._expand(example.assistant)
            if answer.strip():
                pieces.append(Piece("examples", "user", question if question.strip() else GO_ON))
                pieces.append(Piece("examples", "assistant", answer))
        return [piece for piece in pieces if piece.text.strip()]

    def closing(self) -> list[Piece]:
        """What follows the history. It comes last so that all before it can stay cached."""
        pieces = []
        if self.carried:
            pieces += [
                Piece("history", "assistant", self.carried),
                Piece("history", "user", CONTINUE),
            ]
        if (reminder := self._expand(self.persona.reminder)).strip():
            pieces.append(Piece("persona", "user", f"[{reminder}]"))
        return pieces

    def history(self, recipe: Recipe) -> list[Piece]:
        """The summary, the pinned messages and the unbroken history that a recipe names."""
        messages = self.conversation.messages
        recent = []
        for message, piece in self.heard():
            recent.append(piece)
            if message.id == recipe.first:
                break
        older = [recipe.summary, *recipe.pinned]
        pieces = [hear(messages[key], self.side, summary=True) for key in older if key in messages]
        return [piece for piece in pieces if piece] + recent[::-1]

    def pieces(self, recipe: Recipe) -> list[Piece]:
        rest = self.history(recipe) + self.closing()
        if not rest or rest[0].role == "assistant":
            rest.insert(0, Piece("history", "user", BEGIN))
        if rest[-1].role == "assistant":
            rest.append(Piece("history", "user", GO_ON))
        return self.opening(recipe.lore) + rest

    def _expand(self, text: str) -> str:
        char = self.persona.called
        return macros.expand(text, char=char, user=self.user_name, seed=self.parent or "")


def hear(message: Message, side: Side, *, summary: bool = False) -> Piece | None:
    """A message as one side receives it, or None if it never does."""
    text = message.text
    if message.audience not in (None, side) or not text or text.isspace():
        return None
    if message.kind == "speech":
        role: Role = "assistant" if message.speaker == side else "user"
        return Piece("history", role, text, "\n" if message.label == "curveball" else "\n\n")
    if message.kind == "direction":
        preface = "A note for you alone: " if message.audience else ""
        return Piece("history", "user", f"[{preface}{text}]")
    if message.kind == "summary" and summary:
        return Piece("summary", "user", f"[Summary of the conversation so far: {text}]")
    return None


def merge(pieces: Iterable[Piece]) -> list[Turn]:
    turns: list[Turn] = []
    for piece in pieces:
        if turns and turns[-1]["role"] == piece.role:
            turns[-1]["content"] += piece.glue + piece.text
        else:
            turns.append({"role": piece.role, "content": piece.text})
    return turns


def view_of(conversation: Conversation, reply: Message, recipe: Recipe) -> View:
    """The view from which a stored reply was made."""
    return View(
        conversation,
        "b" if reply.speaker == "b" else "a",
        reply.parent,
        conversation.prompts[recipe.prompt],
        recipe.user_name,
        reply.text[recipe.carried_from : recipe.carried],
    )
