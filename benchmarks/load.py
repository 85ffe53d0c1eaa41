"""Duologue under load: many people at once, and one very long sitting."""

import asyncio
import time
import timeit
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from itertools import count
from statistics import median
from urllib.parse import parse_qs, urlsplit

from benchmarks import client, stored
from benchmarks.rig import paced, table, words
from duologue.library.workspace import OWNER
from duologue.store import Database
from tests.support.postgres import postgres_server

PEOPLE, TOKENS, PER_SECOND = 30, 600, 30
TURNS = 500


def megabytes(process):
    return process.memory_info().rss / 1e6


async def crowd(rig, processes=1):
    """Everyone has a ten-message chat open, and all press Enter at the same moment."""
    paths = [rig.history(10) for _ in range(PEOPLE)]
    replies = [paced(n, TOKENS, PER_SECOND) for n in range(PEOPLE)]
    rig.scripted.respond = lambda messages: (
        replies[int(asked)] if (asked := messages[-1]["content"]).isdigit() else "LAST999x"
    )
    with ExitStack() as apps:
        servers = [apps.enter_context(rig.serving("Duologue")) for _ in range(processes)]
        async with AsyncExitStack() as stack:
            for url, _ in servers:
                await (await stack.enter_async_context(client.opened(url, rig.history(10)))).say(
                    "Warm up"
                )
            tabs = [
                await stack.enter_async_context(client.opened(servers[n % processes][0], path))
                for n, path in enumerate(paths)
            ]
            start = time.time()
            await asyncio.gather(*(tab.say(str(n)) for n, tab in enumerate(tabs)))
            memory = megabytes(servers[0][1])

    whole = 0
    for n, (path, tab, reply) in enumerate(zip(paths, tabs, replies, strict=True)):
        chat = rig.store.conversations.load(parse_qs(urlsplit(path).query)["c"][0])[0]
        last, own = chat.branch()[-1], {f"FIRST{n}x", f"LAST{n}x"}
        whole += (last.text, last.status, set(tab.seen)) == (
            "".join(reply.chunks[:]),
            "complete",
            own,
        )
    first = [tab.seen[f"FIRST{n}x"] - start for n, tab in enumerate(tabs)]
    lag = [tab.seen[f"LAST{n}x"] - replies[n].chunks.sent for n, tab in enumerate(tabs)]
    print(f"\n{PEOPLE} people, {TOKENS} tokens each at {PER_SECOND} a second")
    print(f"  whole, stored and shown to the right person alone: {whole} of {PEOPLE}")
    print(f"  first token: median {median(first):.2f} s, worst {max(first):.2f} s")
    print(f"  lag: median {median(lag):.2f} s, worst {max(lag):.2f} s")
    print(f"  server memory: {memory:.0f} MB")


async def group(rig):
    """Two processes on one PostgreSQL that holds 2,000 conversations."""
    with postgres_server() as server:
        rig.env["DUOLOGUE_DATABASE_URL"] = server.new_database()
        rig.store = Database.at(rig.env["DUOLOGUE_DATABASE_URL"]).store(OWNER)
        stored.fill(rig.store, 2000)
        table("Search in PostgreSQL", "ms", heading=True)
        for query in ("quetzalcoatl", "something", "我们"):
            search = partial(rig.store.conversations.search, query, 21)
            table(query, 1000 * median(timeit.repeat(search, number=1, repeat=9)))
        await crowd(rig, processes=2)


async def sitting(rig):
    """One tab, and one message after another."""
    tags = count()
    rig.scripted.respond = lambda messages: f"{' '.join(words(80, time.time()))} LAST{next(tags)}x"
    table("Turn", "Server memory, MB", heading=True)
    with rig.serving("Duologue") as (url, process):
        async with client.opened(url, rig.history(10)) as tab:
            for n in range(1, TURNS + 1):
                await tab.say(" ".join(words(80, n)))
                if n in (100, TURNS):
                    table(n, round(megabytes(process)))


PARTS = (crowd, group, sitting)
