"""What an owner keeps besides conversations: versioned documents, and preferences."""

import time
from typing import NamedTuple

import sqlalchemy as sa

from duologue.errors import NotFoundError
from duologue.store.backend import Part, upsert
from duologue.store.tables import conversations, documents, preferences

#: A row of this kind says that the documents with its id quote the conversation in its body.
SOURCE = "source"


class Document(NamedTuple):
    id: str
    name: str
    version: int
    created: float
    body: str


class Documents(Part):
    """Personas, scenarios and check runs, each as JSON under a kind and an id."""

    def put(
        self, kind: str, id: str, name: str, body: str, *, versioned: bool = True, source: str = ""
    ) -> int:
        """Add a version, numbered from 1, or overwrite the latest. Returns its number.

        `source` is a conversation that it quotes. Deleting that deletes all that has this id.
        """
        key = {"owner": self._owner, "kind": kind, "id": id}
        with self._backend.write() as db:
            self._backend.lock(db, f"documents of {self._owner}")
            if source:
                self._tie(db, id, source)
            latest = db.scalar(sa.select(sa.func.max(documents.c.version)).filter_by(**key)) or 0
            version = latest + 1 if versioned else max(latest, 1)
            db.execute(
                upsert(db, documents, (*key, "version"), "name", "created", "body"),
                {**key, "version": version, "name": name, "created": time.time(), "body": body},
            )
        return version

    def get(self, kind: str, id: str, version: int | None = None) -> Document:
        """One version, by default the latest. Raises NotFoundError if there is none."""
        query = self._select(kind).filter_by(id=id).order_by(documents.c.version.desc()).limit(1)
        found = self._fetch(query if version is None else query.filter_by(version=version))
        if not found:
            noun = kind.replace("_", " ")
            raise NotFoundError(f"There is no such {noun}. It may have been deleted.")
        return found[0]

    def all(self, kind: str) -> list[Document]:
        """The latest version of each, with the last saved first."""
        latest = (
            sa.select(documents.c.id, sa.func.max(documents.c.version))
            .filter_by(owner=self._owner, kind=kind)
            .group_by(documents.c.id)
        )
        query = self._select(kind).where(sa.tuple_(documents.c.id, documents.c.version).in_(latest))
        return sorted(self._fetch(query), key=lambda document: document.created, reverse=True)

    def versions(self, kind: str, id: str) -> list[Document]:
        """Every version, newest first."""
        return self._fetch(self._select(kind).filter_by(id=id).order_by(documents.c.version.desc()))

    def delete(self, kind: str, id: str, *, also: tuple[str, ...] = ()) -> None:
        """Remove every version for good, if there are any, and those of the `also` kinds."""
        named = documents.delete().filter_by(owner=self._owner, id=id)
        with self._backend.deleting(), self._backend.write() as db:
            db.execute(named.where(documents.c.kind.in_([kind, *also, SOURCE])))

    def _tie(self, db: sa.Connection, id: str, source: str) -> None:
        find = sa.select(conversations.c.number).filter_by(owner=self._owner, id=source)
        if db.scalar(find) is None:
            raise NotFoundError("The conversation that this comes from has been deleted.")
        key = {"owner": self._owner, "kind": SOURCE, "id": id, "version": 1}
        row = {**key, "name": "", "created": time.time(), "body": source}
        db.execute(upsert(db, documents, tuple(key)), row)

    def _select(self, kind: str) -> sa.Select[str, str, int, float, str]:
        return sa.select(*documents.c[Document._fields]).filter_by(owner=self._owner, kind=kind)

    def _fetch(self, query: sa.Executable) -> list[Document]:
        with self._backend.read() as db:
            return [Document(*row) for row in db.execute(query)]


def delete_quoting(db: sa.Connection, owner: str, conversation_id: str) -> None:
    """Delete the documents that were put with this conversation as their source."""
    tied = sa.select(documents.c.id).filter_by(owner=owner, kind=SOURCE, body=conversation_id)
    ids = db.scalars(tied).all()
    db.execute(documents.delete().filter_by(owner=owner).where(documents.c.id.in_(ids)))


class Preferences(Part):
    """Small choices, such as the last model used. They go into backups: keep no key here."""

    def get(self, key: str) -> str | None:
        query = sa.select(preferences.c.value).filter_by(owner=self._owner, name=key)
        with self._backend.read() as db:
            value: str | None = db.scalar(query)
        return value

    def set(self, key: str, value: str) -> None:
        with self._backend.write() as db:
            row = {"owner": self._owner, "name": key, "value": value}
            db.execute(upsert(db, preferences, ("owner", "name"), "value"), row)
