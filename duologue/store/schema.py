"""Bringing a database up to date. Alembic is slow to import, so only when there is work for it."""

from pathlib import Path

import sqlalchemy as sa

from duologue.errors import StoreError
from duologue.store import tables
from duologue.store.backends.base import Backend

MIGRATIONS = Path(__file__).with_name("migrations")

_revision = sa.Table(  # As Alembic would make it.
    "alembic_version",
    sa.MetaData(),
    sa.Column("version_num", sa.String(32), nullable=False),
    sa.PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def prepare(backend: Backend) -> None:
    """Make a new database's tables as they now are, or migrate an older one's."""
    with backend.read() as db:
        version = _version(db)
    if (version or _create(backend)) != tables.HEAD:
        migrate(backend)


def _create(backend: Backend) -> str:
    """Returns the database's revision, which another process may have given it first."""
    with backend.write() as db:
        backend.lock(db, "schema")
        if version := _version(db):
            return version
        tables.metadata.create_all(db, checkfirst=False)
        for statement in tables.SEARCH_INDEX[db.dialect.name]:
            db.exec_driver_sql(statement)
        _revision.create(db, checkfirst=True)
        db.execute(_revision.insert(), {"version_num": tables.HEAD})
    return tables.HEAD


def migrate(backend: Backend) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with backend.write() as db:
        backend.lock(db, "schema")  # Processes that start together take turns.
        version = _version(db)
        if version not in {None, *known}:
            raise StoreError(
                f"A newer release of Duologue has written to {backend.place}. "
                "Upgrade Duologue to open it. Nothing has been changed."
            )
        if version not in {None, tables.HEAD}:
            backend.copy_before(tables.HEAD)
        config.attributes["connection"] = db
        command.upgrade(config, "head")


def _version(db: sa.Connection) -> str | None:
    if not sa.inspect(db).has_table(_revision.name):
        return None
    version: str | None = db.scalar(_revision.select())
    return version
