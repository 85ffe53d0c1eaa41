"""An owner's conversations. Each change is one transaction and raises the revision by one, so
a holder of a copy can tell whether anyone else has written."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from duologue.domain.conversation import Conversation
from duologue.domain.message import Message
from duologue.domain.persona import Persona
from duologue.errors import NotFoundError, StoreError
from duologue.store import documents, ledger, search, tables
from duologue.store.backend import Part
from duologue.store.search import LISTED, Listing
from duologue.store.tables import conversations
from duologue.store.tree import Tree

_GONE = "There is no such conversation. It may have been deleted."

# Built once: these run several times a second for each reply.
_THIS = sa.and_(
    conversations.c.owner == sa.bindparam("whose"), conversations.c.id == sa.bindparam("which")
)
_FIND = sa.select(*conversations.c["number", "revision"]).where(_THIS)
_ADVANCE = (
    conversations.update()
    .where(_THIS)
    .values(revision=conversations.c.revision + 1)
    .returning(*conversations.c["number", "revision"])
)


class Conversations(Part):
    def create(self, conversation: Conversation) -> int:
        """Store a new conversation whole. Returns its revision."""
        if not self.create_many([conversation]):
            raise StoreError("A conversation with this id is already stored. Open that one.")
        return 1

    def create_many(self, batch: Iterable[Conversation]) -> list[str]:
        """Store those whose ids are new, in one transaction, and return those ids.

        Other writers wait meanwhile, so pass a large import a few megabytes at a time.
        """
        ready = list(batch)
        with self._backend.write() as db:
            planted = [(Tree.plant(db, self._owner, whole), whole) for whole in ready]
            new = {tree.number: whole for tree, whole in planted if tree}
            search.add_whole(db, self._owner, new)
        return [whole.id for whole in new.values()]

    def exists(self, id: str) -> bool:
        with self._backend.read() as db:
            return db.execute(_FIND, {"whose": self._owner, "which": id}).first() is not None

    def revision(self, id: str) -> int:
        with self._backend.read() as db:
            return self._find(db, _FIND, id)[1]

    def load(self, id: str) -> tuple[Conversation, int]:
        with self._backend.read() as db:
            tree, revision = self._find(db, _FIND, id)
            return tree.read(), revision

    def save(
        self,
        id: str,
        *,
        messages: Iterable[Message] = (),
        prompts: Mapping[str, Persona] = {},
        fields: Mapping[str, Any] = {},
    ) -> int:
        """Write only these messages (parents first), prompts and fields. Returns the revision."""
        batch = {message.id: message for message in messages}
        head = {name: fields[name] for name in ("title", "tip") if name in fields}
        if batch:
            head["updated"] = time.time()
        with self._change(id, **head) as (tree, revision):
            tree.require({fields.get("tip"), *(m.parent for m in batch.values())} - batch.keys())
            tree.put_messages(batch.values(), live=True)
            tree.put_prompts(prompts)
            tree.put_fields(fields)
            if "title" in fields:
                tree.reindex({search.TITLE: fields["title"]})
        return revision

    def pin(self, id: str, message_id: str, pinned: bool) -> int:
        with self._change(id) as (tree, revision):
            tree.require([message_id])
            update = tables.messages.update().filter_by(conversation=tree.number, id=message_id)
            tree.db.execute(update.values(pinned=pinned))
        return revision

    def delete_messages(self, id: str, message_ids: Iterable[str], tip: str | None) -> int:
        """Delete messages and their descendants, and move the tip. Their usage stays counted."""
        with self._backend.deleting(), self._change(id, tip=tip) as (tree, revision):
            tree.prune(message_ids)
            tree.require([tip])
        return revision

    def delete(self, id: str) -> None:
        """Delete a conversation and what quotes it. The ledger keeps its counts, with no name."""
        with self._backend.deleting(), self._change(id) as (tree, _):
            self._backend.lock(tree.db, f"documents of {self._owner}")
            documents.delete_quoting(tree.db, self._owner, id)
            ledger.anonymise(tree.db, tree.number)
            tree.db.execute(conversations.delete().filter_by(number=tree.number))

    def recent(self, limit: int, offset: int = 0, kind: str | None = None) -> list[Listing]:
        """The conversations with the newest messages first."""
        query = sa.select(*LISTED).filter_by(owner=self._owner).limit(limit).offset(offset)
        query = query.order_by(conversations.c.updated.desc(), conversations.c.number.desc())
        with self._backend.read() as db:
            return [
                Listing(*row) for row in db.execute(query.filter_by(kind=kind) if kind else query)
            ]

    def search(self, text: str, limit: int) -> list[Listing]:
        """Conversations whose title and messages have a word starting with each word given."""
        with self._backend.read() as db:
            return search.find(db, self._owner, text, limit)

    @contextmanager
    def _change(self, id: str, **head: object) -> Iterator[tuple[Tree, int]]:
        """Raising the revision comes first, as that locks out the conversation's other writers."""
        with self._backend.write() as db:
            yield self._find(db, _ADVANCE, id, **head)

    def _find(
        self, db: sa.Connection, by: sa.Executable, id: str, **head: object
    ) -> tuple[Tree, int]:
        row = db.execute(by, {"whose": self._owner, "which": id, **head}).first()
        if row is None:
            raise NotFoundError(_GONE)
        return Tree(db, self._owner, row.number, id), row.revision
