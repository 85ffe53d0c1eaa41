"""A chat: the user and one persona."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Self

from duologue.domain import captions
from duologue.domain.conversation import ASSISTANT, Conversation, Speaker
from duologue.domain.message import USER, Message
from duologue.domain.parts import File, ToolCall, text_parts
from duologue.domain.persona import Persona
from duologue.domain.receipt import Receipt
from duologue.engine.events import text_of
from duologue.engine.policy import Policy, Speak, Step, Wait
from duologue.engine.session import Session, check_text
from duologue.engine.turn import cannot_see
from duologue.errors import FormatError
from duologue.library.workspace import Workspace

_TITLE_LENGTH = 60


class ChatPolicy(Policy):
    """Answer whenever the user has spoken last."""

    asked: Speak | None = None  # A particular reply that the user has asked for.

    def next_step(self, conversation: Conversation) -> Step:
        step, self.asked = self.asked, None
        tip = conversation.tip
        if not step and tip and conversation.messages[tip].speaker == USER:
            step = reply_to(conversation, tip, {})
        return step or Wait()

    def resume(self, conversation: Conversation) -> None:
        last = conversation.get(conversation.tip or "")
        self.asked = reply_to(conversation, last.id, _own_model(last))


def _own_model(reply: Message) -> dict[str, object]:
    """The change to the speaker for a reply whose model was chosen for it alone."""
    return {"model": reply.receipt.model} if reply.receipt and reply.receipt.one_off else {}


def reply_to(
    conversation: Conversation, parent: str | None, changes: Mapping[str, object]
) -> Speak:
    """`changes` alter the speaker, such as its temperature, for this reply alone."""
    usual = conversation.speakers[ASSISTANT]
    speaker = usual.altered(**changes) if changes else usual
    asked = takewhile(
        lambda m: m.speaker == USER or m.label == "tool", conversation.lineage(parent)
    )
    reply = Message(
        parent=parent,
        speaker=ASSISTANT,
        name=speaker.persona.name,
        remember=all(message.remember for message in asked),
        receipt=Receipt(model=speaker.model, one_off=speaker.model != usual.model),
    )
    return Speak(reply, speaker)


class ChatSession(Session):
    KIND, POLICY = "chat", ChatPolicy
    policy: ChatPolicy

    @classmethod
    def new(cls, workspace: Workspace, speaker: Speaker) -> Self:
        conversation = Conversation(
            speakers={ASSISTANT: speaker},
            user_name=workspace.user_name(),
            user_description=workspace.store.preferences.get("user_description") or "",
        )
        session = cls(workspace, conversation)
        session._greet()
        return session

    @property
    def speaker(self) -> Speaker:
        return self.conversation.speakers[ASSISTANT]

    @property
    def begun(self) -> bool:
        """Whether anything is on show besides the persona's greeting."""
        return any(message.label != "greeting" for message in self.conversation.branch()[:2])

    def send(
        self, text: str, *, remember: bool = True, files: Sequence[File] = (), **changes: object
    ) -> None:
        """Say something, and have it answered in the background.

        While a reply is running, the message is saved at once and answered next.
        `changes` alter the speaker, such as its temperature, for this reply alone.
        """
        if not (text.strip() or files):
            raise FormatError("The message is blank. Type something to send.")
        check_text(text)
        model = self.speaker.altered(**changes).model
        pictured = any(file.is_picture for file in files)
        if pictured and self.workspace.models.known(model).takes_pictures is False:
            raise cannot_see(model)
        self.catch_up()
        with self._lock:
            if not self.conversation.title:
                self.conversation.title = title_of(text or files[0].name)
                self.saver.mark(None, "title")
            tip, parts = self.conversation.tip, (*files, *text_parts(text))
            self.add(Message(parent=tip, speaker=USER, parts=parts, remember=remember))
            if not self.running:
                self._answer(reply_to(self.conversation, self.conversation.tip, changes))

    def ask(
        self, text: str, *, remember: bool = True, files: Sequence[File] = (), **changes: object
    ) -> Message:
        """Like `send`, but any running reply is stopped first. Returns the reply, to `follow`."""
        self.stop()
        with self._lock:
            self.send(text, remember=remember, files=files, **changes)
            return self.conversation.branch()[-1]

    def attach(self, paths: Iterable[str | Path], warn: Callable[[str], object]) -> list[File]:
        """Make files on this machine ready to send. `warn` is told of anything left unread."""
        files = []
        for path in paths:
            from duologue.tools import attachments

            attachment = attachments.prepare_path(path)
            for warning in attachment.warnings:
                warn(f"{attachment.file.name}: {warning}")
            files.append(attachment.keep(self.workspace.store.blobs))
        return files

    def converse(self, reply: Message, approve: Callable[[ToolCall], bool]) -> Iterator[str]:
        """Like `follow`, but tool calls that wait for approval are put to `approve`."""
        yield from self.follow(reply)
        while pending := self.pending_calls:
            in_line = bool(self.rounds(reply)[-1].text)
            decisions = {call.id: approve(call) for call in pending}
            with self.listen() as events:
                with self._lock:
                    self._decisions.update(decisions)
                    self.start()
                yield from text_of(events, in_line=in_line)

    def rounds(self, reply: Message) -> list[Message]:
        """A reply and, if it called tools, the messages in which its model went on."""
        path = self.conversation.branch()
        return path[next(at for at in reversed(range(len(path))) if path[at] is reply) :]

    def regenerate(self, message_id: str, **changes: object) -> None:
        """Make another version of a reply, perhaps on another model."""
        self.stop()
        self._answer(reply_to(self.conversation, self.conversation.get(message_id).parent, changes))

    def retry(self, message_id: str) -> None:
        """Regenerate a reply that fell short, on its own model if one was chosen for it alone."""
        self.regenerate(message_id, **_own_model(self.conversation.get(message_id)))

    def go_on(self, message_id: str) -> None:
        """Continue a reply that stopped short, on its own model, as a new version of it."""
        self.stop()
        short = self.conversation.get(message_id)
        own = short.receipt and self.workspace.may_use(short.receipt.model) and short.receipt.model
        step = reply_to(self.conversation, short.parent, {"model": own or self.speaker.model})
        step.message.parts, step.message.pinned = text_parts(short.text), short.pinned
        self._answer(step)

    def edit(self, message_id: str, text: str) -> Message:
        """Make a new version of a message. A new question gets a new answer."""
        message = super().edit(message_id, text)
        if message.speaker == USER:
            self.start()
        return message

    def delete_from(self, message_id: str) -> None:
        """A title that was taken from a deleted message goes with it."""
        conversation = self.conversation
        gone = {message.id for message in conversation.subtree(message_id)}
        asked = {
            m.id: title_of(m.text) for m in conversation.messages.values() if m.speaker == USER
        }
        taken = any(title == conversation.title for id, title in asked.items() if id in gone)
        if taken or conversation.title_from in gone:
            self.update(
                title_from="",
                title=next((title for id, title in asked.items() if id not in gone), ""),
            )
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
        return next((m for m in newest_first if m.parent == tip and m.on_branch), None)

    def expand(self, text: str) -> str:
        """Fill in {{char}} and {{user}}, as in a greeting or a starter question."""
        return self.conversation.expand(text, ASSISTANT)

    def _greet(self) -> None:
        persona = self.speaker.persona
        texts = [text for text in (persona.greeting, *persona.other_greetings) if text.strip()]
        for at, text in enumerate(map(self.expand, texts)):
            greeting = Message(
                speaker=ASSISTANT, name=persona.name, parts=text_parts(text), label="greeting"
            )
            self.add(greeting, show=at == 0)

    def _answer(self, step: Speak) -> None:
        with self._lock:
            self.policy.asked = step
            self.start()


def cast(
    workspace: Workspace, persona: Persona, persona_id: str = "", model: str | None = None
) -> Speaker:
    """A persona with its own settings, on `model` or else the one that it should start with."""
    return Speaker(
        persona=persona,
        persona_id=persona_id,
        model=model or workspace.model_for(persona),
        temperature=persona.temperature,
        max_tokens=persona.max_tokens,
    )


def title_of(text: str) -> str:
    return captions.clip(text, _TITLE_LENGTH)
