import secrets

import pytest

from duologue.store import Database


def _address(request, folder):
    if request.param == "sqlite":
        return folder / "duologue.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def database(request, tmp_path_factory):
    """Shared: each test is an owner of its own, so all depend on owners being kept apart."""
    database = Database.at(_address(request, tmp_path_factory.mktemp("store")))
    yield database
    database.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, tmp_path):
    """Where a database that has no tables yet can be opened."""
    return _address(request, tmp_path)


@pytest.fixture
def store(database):
    return database.store(secrets.token_hex(4))


@pytest.fixture
def stranger(database):
    return database.store(secrets.token_hex(4))
