"""A chat: the user and one persona."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Self

from duologue.domain import macros
from duologue.domain.conversation import Conversation, Speaker
from duologue.domain.message import Message
from duologue.domain.persona import Persona
from duologue.engine.session import Session, WrongKindError, check_text
from duologue.errors import FormatError
from duologue.library.workspace import Workspace

_TITLE_LENGTH = 60


class ChatSession(Session):
    _changes: Mapping[str, object] = {}  # To the speaker, for the next reply alone.

    @classmethod
    def new(cls, workspace: Workspace, speaker: Speaker) -> Self:
        conversation = Conversation(speakers={"a": speaker}, user_name=workspace.user_name())
        session = cls(workspace, conversation)
        session._greet()
        return session

    @classmethod
    def _expect(cls, conversation: Conversation) -> None:
        if conversation.kind != "chat":
            raise WrongKindError("That conversation is a duet. Open it on the Duet page.")

    @property
    def speaker(self) -> Speaker:
        return self.conversation.speakers["a"]

    @property
    def begun(self) -> bool:
        """Whether anything is on show besides the persona's greeting."""
        return any(message.label != "greeting" for message in self.conversation.branch()[:2])

    def send(self, text: str, *, remember: bool = True, **changes: object) -> None:
        """Say something, and have it answered in the background.

        While a reply is running, the message is saved at once and answered next.
        `changes` alter the speaker, such as its temperature, for this reply alone.
        """
        if not text.strip():
            raise FormatError("The message is blank. Type something to send.")
        check_text(text)
        self._altered(changes)
        self.catch_up()
        with self._lock:
            if not self.conversation.title:
                self.conversation.title = _title(text)
                self.saver.mark(None, "title")
            tip = self.conversation.tip
            self.add(Message(parent=tip, speaker="user", text=text, remember=remember))
            if not self.running:
                self._answer(self.conversation.tip, changes)

    def ask(self, text: str, *, remember: bool = True, **changes: object) -> Message:
        """Like `send`, but any running reply is stopped first. Returns the reply, to `follow`."""
        self.stop()
        with self._lock:
            self.send(text, remember=remember, **changes)
            return self.conversation.branch()[-1]

    def answer(self) -> None:
        """Answer the last message, if it is the user's and has no reply."""
        with self._lock:
            if not self.running and self.wanted():
                self._answer(self.conversation.tip, {})

    def regenerate(self, message_id: str, **changes: object) -> None:
        """Make another version of a reply, perhaps on another model."""
        self.stop()
        with self._lock:
            self._answer(self.conversation.get(message_id).parent, changes)

    def go_on(self, message_id: str) -> None:
        """Continue a reply that stopped short, as a new version of it."""
        self.stop()
        with self._lock:
            short = self.conversation.get(message_id)
            self._answer(short.parent, {}, short.text)

    def edit(self, message_id: str, text: str) -> Message:
        """Make a new version of a message. A new question gets a new answer."""
        message = super().edit(message_id, text)
        if message.speaker == "user":
            self.answer()
        return message

    def delete_from(self, message_id: str) -> None:
        """A title that was taken from a deleted message goes with it."""
        conversation = self.conversation
        gone = {message.id for message in conversation.subtree(message_id)}
        asked = {
            m.id: _title(m.text) for m in conversation.messages.values() if m.speaker == "user"
        }
        if any(title == conversation.title for id, title in asked.items() if id in gone):
            self.update(title=next((title for id, title in asked.items() if id not in gone), ""))
        super().delete_from(message_id)

    def reset(self) -> None:
        """Go back to the persona's opening. What was said stays, as an earlier version."""
        self.stop()
        greetings = [m for m in self.conversation.branch()[:1] if m.label == "greeting"]
        self.update(tip=greetings[0].id if greetings else None)

    @property
    def before_reset(self) -> Message | None:
        """The first message of what a reset has just put away."""
        if self.begun:
            return None
        tip, newest_first = self.conversation.tip, reversed(self.conversation.messages.values())
        return next((m for m in newest_first if m.parent == tip and m.kind != "summary"), None)

    def wanted(self) -> bool:
        tip = self.conversation.tip
        return tip is not None and self.conversation.messages[tip].speaker == "user"

    def expand(self, text: str) -> str:
        """Fill in {{char}} and {{user}}, as in a greeting or a starter question."""
        char, user = self.speaker.persona.called, self.conversation.user_name
        return macros.expand(text, char=char, user=user, seed=self.conversation.id)

    def _greet(self) -> None:
        persona = self.speaker.persona
        texts = [text for text in (persona.greeting, *persona.other_greetings) if text.strip()]
        for at, text in enumerate(map(self.expand, texts)):
            greeting = Message(speaker="a", name=persona.name, text=text, label="greeting")
            self.add(greeting, show=at == 0)

    def _altered(self, changes: Mapping[str, object]) -> Speaker:
        return self.speaker.changed(**changes) if changes else self.speaker

    def _answer(self, parent: str | None, changes: Mapping[str, object], start: str = "") -> None:
        self._changes = changes
        self._begin(parent, start)
        self.start(self._work)

    def _begin(self, parent: str | None, start: str = "") -> Message:
        asked = takewhile(lambda m: m.speaker == "user", self.conversation.lineage(parent))
        return self.begin("a", parent, text=start, remember=all(m.remember for m in asked))

    async def _work(self) -> None:
        with self._lock:
            message = self.live or self._begin(self.conversation.tip)
            speaker, self._changes = self._altered(self._changes), {}
        await self.speak(message, speaker)


def cast(workspace: Workspace, persona: Persona, persona_id: str = "") -> Speaker:
    """A persona with its own settings, on the model that a new conversation should start with."""
    return Speaker(
        persona=persona,
        persona_id=persona_id,
        model=workspace.model_for(persona),
        temperature=persona.temperature,
        max_tokens=persona.max_tokens,
    )


def _title(text: str) -> str:
    line = " ".join(text[: _TITLE_LENGTH * 10].split())
    return line if len(line) <= _TITLE_LENGTH else line[: _TITLE_LENGTH - 1].rstrip() + "…"
