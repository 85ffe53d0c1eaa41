"""A process that waits for a signal, opens a database, and adds to a conversation in it."""

import sys
from pathlib import Path

import alembic.command  # noqa: F401  Loaded beforehand, so that the processes really do race.

from duologue.store import Database
from tests.store.samples import chat, reply

address, name, count = sys.argv[1:]
print("ready", flush=True)
input()
store = Database.at(address if "://" in address else Path(address)).store("owner")
store.conversations.create_many([chat(id="shared")])
tip = None
for number in range(int(count)):
    message = reply(tip, f"{name} {number}")
    tip = message.id
    print(store.conversations.save("shared", messages=[message], fields={"tip": tip}))
    store.counter("saves", 10**9).add(1)
