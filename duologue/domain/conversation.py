"""A conversation: a tree of messages, a pointer to the visible tip, and who is speaking."""

import time
from collections.abc import Iterator
from typing import Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from duologue.domain.message import Message, Side, new_id
from duologue.domain.persona import Frozen, Persona, ReplyLimit, Temperature
from duologue.domain.scenario import Scenario
from duologue.errors import FormatError, NotFoundError, explain


class Memory(Frozen):
    """How much of the history a speaker is sent."""

    window: int | None = Field(default=None, ge=128, le=10_000_000)  # None: the model's own.
    turns: int | None = Field(default=None, ge=0)  # Earlier exchanges to keep.
    budget: int | None = Field(default=None, ge=1)  # Most input tokens in a request.
    summarise: bool = False


class Speaker(Frozen):
    """A persona as cast in one conversation. Edits made there change only this copy."""

    persona: Persona
    persona_id: str = ""  # Where in the library it came from.
    model: str = ""  # Empty until one is chosen, as in an imported conversation.
    temperature: Temperature | None = None
    max_tokens: ReplyLimit | None = None
    memory: Memory = Memory()

    def changed(self, **changes: object) -> "Speaker":
        try:
            return Speaker.model_validate(dict(self) | changes)
        except ValidationError as error:
            raise FormatError(f"That setting cannot be used: {explain(error)}.") from None


class Conversation(BaseModel):
    """Change `messages` only through `add` and `remove`, which keep the tree's index true."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    id: str = Field(default_factory=new_id, min_length=1, max_length=200)
    kind: Literal["chat", "duet"] = "chat"
    title: str = ""
    created: float = Field(default_factory=time.time, allow_inf_nan=False)
    user_name: str = "User"
    speakers: dict[Side, Speaker]
    scenario: Scenario | None = None
    tip: str | None = None
    messages: dict[str, Message] = {}  # By id, in the order added: a parent before its children.
    prompts: dict[str, Persona] = {}  # Every prompt that a reply was made with, by fingerprint.
    extra: dict[str, JsonValue] = {}  # What an imported file held besides.

    _children: dict[str | None, list[Message]] = PrivateAttr(default_factory=dict)
    _branch: list[Message] = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def _index(self) -> Self:
        children: dict[str | None, list[Message]] = {None: []}
        for key, message in self.messages.items():
            if key != message.id or message.parent not in children:
                raise ValueError(f"message {key} is out of place in the tree")
            children[message.parent].append(message)
            children[key] = []
        if self.tip not in children:
            raise ValueError("the tip is not one of the messages")
        if set(self.speakers) != ({"a", "b"} if self.kind == "duet" else {"a"}):
            raise ValueError("a chat has speaker a, and a duet has a and b")
        self._children = children
        return self

    def get(self, message_id: str) -> Message:
        if message_id not in self.messages:
            raise NotFoundError("That message has been deleted. Reload the page to catch up.")
        return self.messages[message_id]

    def add(self, message: Message, *, show: bool = True) -> Message:
        """Hang a message under its parent and, unless told not to, make it the tip."""
        if message.parent is not None:
            self.get(message.parent)
        self._children[message.id] = []
        self.messages[message.id] = message
        self._children[message.parent].append(message)
        if show:
            self.tip = message.id
        return message

    def subtree(self, message_id: str) -> list[Message]:
        """A message and all that follows from it, on every branch."""
        found = [self.get(message_id)]
        for message in found:
            found.extend(self._children[message.id])
        return found

    def remove(self, message_id: str) -> None:
        """Drop a message's subtree."""
        gone = self.subtree(message_id)
        top = gone[0]
        self._children[top.parent] = [m for m in self._children[top.parent] if m is not top]
        if any(message.id == self.tip for message in gone):
            self.tip = top.parent
        for message in gone:
            del self.messages[message.id], self._children[message.id]

    def snapshot(self) -> "Conversation":
        """A copy to save or export, which a running reply cannot change meanwhile."""
        tip = self.tip
        messages = {key: message.snapshot() for key, message in dict(self.messages).items()}
        now = {"tip": tip, "messages": messages, "prompts": dict(self.prompts)}
        return Conversation.model_validate(dict(self) | now)

    def lineage(self, message_id: str | None) -> Iterator[Message]:
        """A message and its ancestors, newest first."""
        messages = self.messages
        while message_id is not None:
            message = messages[message_id]
            yield message
            message_id = message.parent

    def branch(self) -> list[Message]:
        """The visible messages, oldest first. The list is shared: do not change it."""
        return self.path(self.tip)

    def path(self, message_id: str | None) -> list[Message]:
        """The messages from the root to this one. Near the last path asked for, it is quick."""
        known = self._branch
        recent = {message.id: at for at, message in enumerate(known[-8:], max(len(known) - 8, 0))}
        head: list[Message] = []
        tail = []
        for message in self.lineage(message_id):
            if message.id in recent:
                head = known[: recent[message.id] + 1]
                break
            tail.append(message)
        self._branch = path = head + tail[::-1]
        return path

    def versions(self, message: Message) -> list[Message]:
        """A message and its alternatives, oldest first. Other failed attempts are left out."""
        return [
            other
            for other in self._children[message.parent]
            if other is message or (other.kind != "summary" and other.status != "failed")
        ]

    def newest_leaf(self, message_id: str) -> str:
        """Where a branch through this message ends, taking the latest version at each step."""
        while later := [m for m in self._children[message_id] if m.kind != "summary"]:
            message_id = later[-1].id
        return message_id

    def summary_at(self, message_id: str, side: Side) -> Message | None:
        """The latest usable summary that a side has of all up to and including this message."""
        for message in reversed(self._children.get(message_id, ())):
            whole = message.status in ("complete", "length")
            if message.kind == "summary" and message.audience == side and whole:
                return message
        return None
