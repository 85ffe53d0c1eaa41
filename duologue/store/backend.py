"""Transactions, and the few things that SQLite and PostgreSQL each do in their own way."""

import importlib
import math
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from duologue.errors import StoreError
from duologue.store import faults

#: Seconds to wait for a lock or a connection before giving up.
PATIENCE = 10


class Backend:
    """An engine whose transactions commit when their block ends, and fail with a StoreError."""

    _begin_read: str
    _begin_write: str

    def __init__(self, engine: sa.Engine, place: str) -> None:
        self.engine = engine
        self.place = place  # How a message names this database.

    def read(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that sees the database as it was at one moment."""
        return self._transaction(self._begin_read)

    def write(self) -> AbstractContextManager[sa.Connection]:
        return self._transaction(self._begin_write)

    def lock(self, db: sa.Connection, name: str) -> None:
        """Keep other writers who ask for this name waiting until the transaction ends."""

    def copy_before(self, revision: str) -> None:
        """Keep the database as it is before a migration, where that is ours to do."""

    def deleting(self) -> AbstractContextManager[None]:
        """Goes around a write that deletes text, and then clears away what it left behind."""
        return nullcontext()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as db:
                if begin:
                    db.exec_driver_sql(begin)
                yield db
        except (sa.exc.SQLAlchemyError, sqlite3.Error) as error:
            raise faults.explain(error, self.place) from None


class SQLite(Backend):
    _begin_read = "BEGIN"
    _begin_write = "BEGIN IMMEDIATE"  # The one write lock, so `lock` has nothing to do.

    def __init__(self, file: Path | None) -> None:
        """A database in a file, or in memory for as long as this object lives."""
        self._file = file
        self._size: int | None = None
        # Threads queue here, which is fairer and quicker than SQLite's sleeping and retrying.
        self._turn = threading.RLock()
        self._excused_until = 0.0  # Time behind a deletion is not counted against patience.
        pool: dict[str, Any] = (
            {"poolclass": sa.QueuePool, "max_overflow": -1}
            if file
            else {"poolclass": sa.StaticPool}
        )
        engine = sa.create_engine("sqlite://", creator=self._connect, hide_parameters=True, **pool)
        super().__init__(engine, f"the database {file}" if file else faults.IN_MEMORY)
        if file:
            try:
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not file.exists():
                    file.touch(mode=0o600)  # SQLite gives its side files the same mode.
            except OSError as error:
                cause = faults.UNOPENED.format(place=f"{self.place} ({error.strerror})")
                raise StoreError(cause) from None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._file or ":memory:", PATIENCE, isolation_level=None, check_same_thread=False
        )
        for pragma in ("foreign_keys=ON", "secure_delete=ON", "synchronous=NORMAL"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def use_log(self) -> None:
        """Switch the file to write-ahead logging, under which readers never wait for a writer."""
        deadline = time.monotonic() + PATIENCE
        with self._transaction("") as db:
            while True:
                try:
                    db.exec_driver_sql("PRAGMA journal_mode=WAL")
                    return
                except sa.exc.OperationalError as error:
                    # For this one statement, SQLite does not wait for another process's lock.
                    if not faults.is_busy(error) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)

    def copy_before(self, revision: str) -> None:
        if not self._file:
            return
        copy = self._file.with_name(f"{self._file.name}.before-{revision}")
        partial = copy.with_name(f"{copy.name}.partial")
        try:
            partial.unlink(missing_ok=True)
            partial.touch(mode=0o600)
            with closing(self._connect()) as source, closing(sqlite3.connect(partial)) as target:
                target.execute("PRAGMA journal_mode=OFF")
                source.backup(target)
            partial.replace(copy)
        except OSError:
            raise StoreError(faults.DISK.format(place=self.place)) from None
        finally:
            partial.unlink(missing_ok=True)

    def cap(self, size: int) -> None:
        """Limit a database in memory to this many bytes."""
        self._size = size
        self._allow(size)

    def _allow(self, size: int) -> None:
        with self._transaction("") as db:
            page = db.exec_driver_sql("PRAGMA page_size").scalar_one()
            db.exec_driver_sql(f"PRAGMA max_page_count={size // page}")

    @contextmanager
    def deleting(self) -> Iterator[None]:
        with self._queue(), ExitStack() as stack:
            self._excused_until = math.inf
            stack.callback(lambda: setattr(self, "_excused_until", time.monotonic() + PATIENCE))
            if self._size:  # Deleting takes room before it frees any.
                self._allow(3 * self._size)
                stack.callback(self._allow, self._size)
            yield
            self._scrub()

    def _scrub(self) -> None:
        for copy in self._file.parent.glob(f"{self._file.name}.before-*") if self._file else ():
            copy.unlink(missing_ok=True)
        try:
            with self._transaction("") as db:
                # The index only marks terms as deleted, until it is rewritten.
                db.exec_driver_sql("INSERT INTO passage_index(passage_index) VALUES ('optimize')")
                # secure_delete misses the stale copies left where rows once moved between pages.
                db.exec_driver_sql("VACUUM")
                if db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise StoreError(faults.LOCKED.format(place=self.place))
        except StoreError as error:
            raise StoreError(
                f"It is deleted, but traces may stay in the file until the next deletion. {error}"
            ) from None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        own_connection = self._file and begin == self._begin_read
        with nullcontext() if own_connection else self._queue(), super()._transaction(begin) as db:
            yield db

    @contextmanager
    def _queue(self) -> Iterator[None]:
        while not self._turn.acquire(timeout=PATIENCE):
            if time.monotonic() > self._excused_until:
                raise StoreError(faults.LOCKED.format(place=self.place))
        try:
            yield
        finally:
            self._turn.release()


class PostgreSQL(Backend):
    _begin_read = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    _begin_write = f"SET LOCAL lock_timeout = '{PATIENCE}s'"

    def __init__(self, address: str) -> None:
        try:
            url = sa.make_url(address)
        except (sa.exc.ArgumentError, ValueError):
            url = None
        # An @ in the host is the tail of a password that was not escaped.
        if not url or not url.drivername.startswith("postgres") or "@" in (url.host or ""):
            raise StoreError(
                "DUOLOGUE_DATABASE_URL should look like postgresql://user:password@host/database, "
                "with any @ in the password written as %40. Correct it, or unset it to use SQLite."
            )
        query = {"connect_timeout": str(PATIENCE), "client_encoding": "utf8", **url.query}
        try:
            engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg", query=query),
                hide_parameters=True,
                pool_pre_ping=True,
                pool_timeout=PATIENCE,
            )
        except ImportError:
            raise StoreError(
                "PostgreSQL needs a driver. Install it with: pip install 'psycopg[binary]'"
            ) from None
        super().__init__(engine, "the PostgreSQL database")

    def lock(self, db: sa.Connection, name: str) -> None:
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(ascii(name).encode()))))


def insert(db: sa.Connection, table: sa.Table) -> Any:
    """An INSERT with the ON CONFLICT methods, which both dialects have but do not share."""
    return _dialect(db.dialect.name).insert(table)


def upsert(db: sa.Connection, table: sa.Table, by: tuple[str, ...], *update: str) -> sa.Insert:
    """An INSERT that, where a row with the same `by` exists, sets only the `update` columns."""
    return _upsert(db.dialect.name, table, by, update)


@cache
def _upsert(name: str, table: sa.Table, by: tuple[str, ...], update: tuple[str, ...]) -> sa.Insert:
    new = _dialect(name).insert(table)
    statement: sa.Insert = (
        new.on_conflict_do_update(index_elements=by, set_={c: new.excluded[c] for c in update})
        if update
        else new.on_conflict_do_nothing(index_elements=by)
    )
    return statement


def _dialect(name: str) -> Any:
    return importlib.import_module(f"sqlalchemy.dialects.{name}")


class OwnerTables:
    """One owner's view of some of the tables."""

    def __init__(self, backend: Backend, owner: str) -> None:
        self._backend = backend
        self._owner = owner
