"""Bringing a database up to date. Alembic is slow to import, so only when there is work for it."""

from pathlib import Path

import sqlalchemy as sa

from duologue.errors import StoreError
from duologue.store import tables
from duologue.store.backends.base import Backend

MIGRATIONS = Path(__file__).with_name("migrations")


def create(backend: Backend) -> None:
    """Make the tables directly, for a database that will not live to see another release."""
    with backend.write() as db:
        tables.metadata.create_all(db, checkfirst=False)
        for statement in tables.SEARCH_INDEX[db.dialect.name]:
            db.exec_driver_sql(statement)


def migrate(backend: Backend) -> None:
    with backend.read() as db:
        if _version(db) == tables.HEAD:
            return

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
    if not sa.inspect(db).has_table("alembic_version"):
        return None
    version: str | None = db.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return version
