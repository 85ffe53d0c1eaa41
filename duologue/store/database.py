"""Opening a database, and each owner's share of it."""

import os
import threading
from pathlib import Path

from duologue import paths
from duologue.store import schema
from duologue.store.backend import Backend, PostgreSQL, SQLite
from duologue.store.blobs import Blobs
from duologue.store.conversations import Conversations
from duologue.store.documents import Documents, Preferences
from duologue.store.ledger import Ledger

FILE_NAME = "duologue.db"

_opened: dict[str | Path, "Database"] = {}
_opening = threading.Lock()


class Store:
    """All that one owner has stored. Any thread may call any method."""

    def __init__(self, backend: Backend, owner: str) -> None:
        self.backend = backend
        self.owner = owner
        self.key = (backend, owner)  # Equal for any two Stores that hold the same things.
        self.conversations = Conversations(backend, owner)
        self.usage = Ledger(backend, owner)
        self.documents = Documents(backend, owner)
        self.blobs = Blobs(backend, owner)
        self.preferences = Preferences(backend, owner)


class Database:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    @classmethod
    def open(cls) -> "Database":
        """The process's database: at DUOLOGUE_DATABASE_URL, or else in the data folder."""
        url = os.environ.get("DUOLOGUE_DATABASE_URL", "").strip()
        where = url or paths.home().resolve() / FILE_NAME
        with _opening:
            if where not in _opened:
                _opened[where] = cls.at(where)
            return _opened[where]

    @classmethod
    def at(cls, where: str | Path) -> "Database":
        """Connect afresh to a SQLite file or a PostgreSQL URL, and bring it up to date."""
        backend = SQLite(where) if isinstance(where, Path) else PostgreSQL(where)
        schema.migrate(backend)
        if isinstance(backend, SQLite):
            backend.use_log()
        return cls(backend)

    @classmethod
    def in_memory(cls, limit: int | None = None) -> "Database":
        """A private database that writes nothing to disk, and holds up to `limit` bytes."""
        backend = SQLite(None)
        schema.create(backend)
        if limit:
            backend.cap(limit)
        return cls(backend)

    def store(self, owner: str) -> Store:
        return Store(self.backend, owner)

    def close(self) -> None:
        """Close the connections that are not in use."""
        self.backend.engine.dispose()
