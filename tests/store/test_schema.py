import os
import stat
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from duologue import paths
from duologue.errors import StoreError
from duologue.store import Database, schema, tables
from tests.store.samples import stored, texts


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    def ours(name, kind, parents):
        return not (name or "").startswith("passage_index")

    with database.backend.read() as db:
        context = MigrationContext.configure(db, opts={"include_name": ours})
        assert compare_metadata(context, tables.metadata) == []
        for table in tables.metadata.sorted_tables:
            key = sa.inspect(db).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
            assert not table.c.owner.nullable
    assert ScriptDirectory(str(schema.MIGRATIONS)).get_heads() == [tables.HEAD]


def test_a_database_in_memory_has_the_same_search_index_as_a_migrated_one():
    def index(database):
        query = "SELECT sql FROM sqlite_master WHERE sql LIKE '%passage_index%' ORDER BY name"
        with database.backend.read() as db:
            return db.exec_driver_sql(query).all()

    assert index(Database.in_memory()) == index(Database.open()) != []


def test_a_database_from_a_newer_release_is_refused(address):
    with Database.at(address).backend.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(StoreError, match="newer release"):
        Database.at(address)


def test_an_up_to_date_database_opens_without_alembic():
    Database.open()
    program = "import sys, duologue.store as s; s.Database.open(); print('alembic' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_the_environment_chooses_the_database(postgres_url, monkeypatch):
    local = Database.open()
    whole = stored(local.store("owner"), "Hi")
    assert Database.open().store("owner").key == local.store("owner").key != local.store("x").key

    monkeypatch.setenv("DUOLOGUE_DATABASE_URL", postgres_url)

    assert not Database.open().store("owner").conversations.exists(whole.id)
    assert texts(local.store("owner"), whole) == ["Hi"]


@pytest.mark.skipif(os.name != "posix", reason="Windows has no mode bits.")
def test_only_the_user_can_read_the_data():
    stored(Database.open().store("owner"), "Hi")

    modes = {p.name: stat.S_IMODE(p.stat().st_mode) for p in paths.home().iterdir()}

    assert modes == dict.fromkeys(["duologue.db", "duologue.db-wal", "duologue.db-shm"], 0o600)
    assert stat.S_IMODE(paths.home().stat().st_mode) == 0o700
