"""Which parts of one conversation the store does not have yet, and the writing of them."""

import threading
from collections.abc import Callable

from duologue.domain.conversation import Conversation
from duologue.domain.message import Message
from duologue.errors import DuologueError
from duologue.store import Store
from duologue.store.conversations import Conversations

_STALE = -1


class Saver:
    def __init__(self, store: Store, revision: int | None) -> None:
        self.error: DuologueError | None = None  # Why the last write failed, until one succeeds.
        self._conversations = store.conversations
        self._revision = revision
        self._messages: dict[str, Message] = {}
        self._fields: set[str] = set()
        self._prompts: set[str] = set()  # The ones known to be stored.
        self._marking = threading.Lock()
        self._writing = threading.RLock()

    @property
    def stored(self) -> bool:
        return self._revision is not None

    @property
    def pending(self) -> bool:
        return bool(self._messages or self._fields)

    def mark(self, message: Message | None, *fields: str) -> None:
        """Note a new or changed message, and changed fields of the conversation."""
        with self._marking:
            if message:
                self._messages[message.id] = message
            self._fields.update(fields)

    def flush(self, conversation: Conversation) -> None:
        """Write all that is marked. If that fails it stays marked, for the next try."""
        with self._writing:
            with self._marking:
                messages, names = self._messages, self._fields
                self._messages, self._fields = {}, set()
                fields = {name: getattr(conversation, name) for name in names}
            try:
                if not self.stored:
                    self._revision = self._conversations.create(conversation.snapshot())
                elif messages or fields:
                    self._write(conversation, list(messages.values()), fields)
                self.error = None
            except DuologueError as error:
                self.error = error
                with self._marking:
                    self._messages = messages | self._messages
                    self._fields |= names

    def _write(
        self, conversation: Conversation, messages: list[Message], fields: dict[str, object]
    ) -> None:
        frozen = [message.snapshot() for message in messages]
        prompts = {k: v for k, v in dict(conversation.prompts).items() if k not in self._prompts}
        self.write(
            lambda stored: stored.save(
                conversation.id, messages=frozen, prompts=prompts, fields=fields
            )
        )
        self._prompts.update(prompts)

    def write(self, change: Callable[[Conversations], int]) -> None:
        """Make one write, and notice from its revision whether another process wrote first."""
        with self._writing:
            revision = change(self._conversations)
            self._revision = revision if revision - 1 == self._revision else _STALE

    def newer(self, conversation_id: str) -> Conversation | None:
        """The stored conversation, if another process has changed it and all here is saved."""
        with self._writing:
            if not self.stored or self.pending:
                return None
            if self._conversations.revision(conversation_id) == self._revision:
                return None
            conversation, self._revision = self._conversations.load(conversation_id)
            return conversation
