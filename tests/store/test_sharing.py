import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from duologue.store import Database
from tests.store.samples import reply, stored, texts
from tests.support import until


def test_processes_race_to_migrate_then_write_to_one_conversation(address):
    names, count = ("a", "b", "c"), 25
    writers = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.store.writer", str(address), name, str(count)],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for name in names
    ]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 3
    for writer in writers:
        print(file=writer.stdin, flush=True)
    revisions = [int(line) for writer in writers for line in writer.communicate()[0].split()]

    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert sorted(revisions) == list(range(2, 2 + 3 * count))
    store = Database.at(address).store("owner")
    said = [message.text for message in store.conversations.load("shared")[0].messages.values()]
    for name in names:
        assert [text for text in said if text[0] == name] == [f"{name} {n}" for n in range(count)]
    assert (
        store.usage.totals("shared").replies == store.counter("saves", 10**9).count() == 3 * count
    )


def write_and_read_in_threads(store):
    whole = stored(store, "Hi")

    def work(number):
        answer = reply(whole.tip, str(number))
        store.conversations.save(whole.id, messages=[answer], fields={"tip": answer.id})
        back, revision = store.conversations.load(whole.id)
        assert len(back.messages) == revision  # A load never sees half of a save.

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(40)))
    return sorted(texts(store, whole)[1:], key=int)


def test_threads_share_a_store(store):
    assert write_and_read_in_threads(store) == [str(n) for n in range(40)]


def test_threads_share_a_database_in_memory_that_no_other_sees():
    store = Database.in_memory().store("owner")

    assert write_and_read_in_threads(store) == [str(n) for n in range(40)]
    assert Database.in_memory().store("owner").conversations.recent(9) == []


def test_a_name_is_held_by_one_at_a_time_and_freed_when_its_process_is_killed(address):
    hold = (
        "import sys, pathlib; from duologue.store import Database; at = sys.argv[1]\n"
        "store = Database.at(at if '://' in at else pathlib.Path(at)).store('owner')\n"
        "with store.exclusive('run') as held: print(held, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    database = Database.at(address)

    def can_take(store):
        with store.exclusive("run") as held:
            return held

    with subprocess.Popen([sys.executable, "-c", hold, str(address)], **pipes) as other:
        assert other.stdout.readline() == "True\n"
        assert [can_take(database.store(owner)) for owner in ("owner", "x")] == [False, True]
        other.kill()
    until(lambda: can_take(database.store("owner")))

    for store in (database.store("owner"), Database.in_memory().store("guest")):
        with store.exclusive("run") as held:
            assert held
            assert not can_take(store)
        assert can_take(store)
