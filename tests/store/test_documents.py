from concurrent.futures import ThreadPoolExecutor

import pytest

from duologue.errors import NotFoundError


def test_each_save_is_a_version(store):
    documents = store.documents
    assert [documents.put("persona", "cat", f"Cat {n}", f"\0{n}") for n in (1, 2)] == [1, 2]
    documents.put("persona", "dog", "Dog", "{}")
    documents.put("scenario", "cat", "Another kind", "{}")

    assert documents.get("persona", "cat").body == "\x002"
    assert documents.get("persona", "cat", 1).name == "Cat 1"
    assert [d.version for d in documents.versions("persona", "cat")] == [2, 1]
    assert [d.name for d in documents.all("persona")] == ["Dog", "Cat 2"]

    documents.delete("persona", "cat")
    assert documents.versions("persona", "cat") == []
    assert documents.get("scenario", "cat").name == "Another kind"


def test_an_unversioned_save_overwrites(store):
    for body in ("half", "whole"):
        assert store.documents.put("check_run", "r", "Run", body, versioned=False) == 1

    assert [d.body for d in store.documents.versions("check_run", "r")] == ["whole"]


def test_saves_at_the_same_moment_all_get_a_version(store):
    with ThreadPoolExecutor(4) as pool:
        versions = pool.map(lambda n: store.documents.put("persona", "p", "P", str(n)), range(20))

    assert sorted(versions) == list(range(1, 21))


def test_documents_and_preferences_are_their_owners_alone(store, stranger):
    store.documents.put("persona", "cat", "Cat", "{}")
    store.preferences.set("model", "ollama:old")
    store.preferences.set("model", "ollama:new")

    with pytest.raises(NotFoundError, match="no such persona"):
        stranger.documents.get("persona", "cat")
    stranger.documents.delete("persona", "cat")

    assert (stranger.documents.all("persona"), stranger.preferences.get("model")) == ([], None)
    assert store.documents.get("persona", "cat").name == "Cat"
    assert store.preferences.get("model") == "ollama:new"
