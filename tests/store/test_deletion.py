import random
import time
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from duologue.domain.parts import text_parts
from duologue.store import Database, backend, tables
from tests.store.samples import CAT, reply, stored


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.glob("duologue.db*")).lower()


def test_no_trace_of_a_deleted_conversation_stays_in_the_files(tmp_path):
    """Interleaved, growing replies make SQLite move rows, which leaves stale copies of them."""
    store = Database.at(tmp_path / "duologue.db").store("owner")
    chance = random.Random(3)
    # The index stores a term as its difference from the last, so no two marks start alike.
    marks = [f"{letter}zq{letter}x" for letter in "abcdefghijklmnopqrst"]
    chats = {mark: stored(store, title=mark, user_name=mark, id=mark) for mark in marks}
    for mark in chance.choices(marks, k=400):
        answer = reply(None, "", name=mark, reasoning=mark)
        for _ in range(2):
            answer.parts = text_parts(answer.text + f"{mark} " * chance.randrange(25))
            store.conversations.save(mark, messages=[answer], prompts={mark: CAT})

    for mark in chats:
        assert mark.encode() in on_disk(tmp_path)
        store.conversations.delete(mark)
        assert mark.encode() not in on_disk(tmp_path)


def test_deleted_messages_leave_neither_text_nor_index_terms(tmp_path):
    store = Database.at(tmp_path / "duologue.db").store("owner")
    whole = stored(store, "kept", "Xylóphone 密码")
    kept, secret = whole.messages
    traces = [word.encode() for word in ("xylóphone", "xylophone", "密码")]
    assert all(trace in on_disk(tmp_path) for trace in traces)

    store.conversations.delete_messages(whole.id, [secret], kept)

    assert not any(trace in on_disk(tmp_path) for trace in traces)


def test_a_deleted_document_leaves_no_trace(tmp_path):
    store = Database.at(tmp_path / "duologue.db").store("owner")
    store.documents.put("persona", "cat", "Cat", "xylophone")
    assert b"xylophone" in on_disk(tmp_path)
    store.documents.delete("persona", "cat")
    assert b"xylophone" not in on_disk(tmp_path)


def test_a_save_waits_out_a_long_deletion(tmp_path, monkeypatch):
    store = Database.at(tmp_path / "duologue.db").store("owner")
    whole = stored(store, "Hi")
    monkeypatch.setattr(backend, "PATIENCE", 0.02)
    with ThreadPoolExecutor() as pool, store.backend.deleting():
        saving = pool.submit(store.conversations.save, whole.id, messages=[reply(whole.tip)])
        time.sleep(10 * backend.PATIENCE)
        assert not saving.done()
    assert saving.result() == 2


def test_what_quotes_a_conversation_goes_with_it(store):
    gone, kept = stored(store, "Hi"), stored(store, "Ho")
    for whole in (gone, kept):
        store.documents.put("check_run", f"of-{whole.id}", "Run", "{}", source=whole.id)
    store.conversations.delete(gone.id)
    assert [run.id for run in store.documents.all("check_run")] == [f"of-{kept.id}"]


def test_only_anonymous_counts_outlive_a_conversation(store):
    whole = stored(store, "Hi", title="Secret")
    store.conversations.save(whole.id, messages=[reply(whole.tip)], prompts={"p": CAT})

    store.conversations.delete(whole.id)

    with store.backend.read() as db:
        used = [
            table.name
            for table in tables.metadata.sorted_tables
            if db.scalar(sa.select(sa.func.count()).where(table.c.owner == store.owner))
        ]
    assert used == ["ledger"]
    (call,) = store.usage.rows()
    assert (call.conversation, call.title, call.name, call.input_tokens) == (None, None, "", 10)
