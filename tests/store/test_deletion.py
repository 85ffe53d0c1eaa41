import random

import sqlalchemy as sa

from duologue.store import Database, tables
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
            answer.text += f"{mark} " * chance.randrange(25)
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
