"""Duologue under load: many people at once, and one very long sitting."""

import asyncio
import time
from contextlib import AsyncExitStack
from statistics import median
from urllib.parse import parse_qs, urlsplit

from benchmarks import client
from benchmarks.rig import paced, words

PEOPLE, TOKENS, PER_SECOND = 30, 600, 30
TURNS = 2000


def megabytes(process):
    return process.memory_info().rss / 1e6


async def crowd(rig):
    """Everyone has a ten-message chat open, and all press Enter at the same moment."""
    paths = [rig.history(10) for _ in range(PEOPLE)]
    replies = [paced(n, TOKENS, PER_SECOND) for n in range(PEOPLE)]
    rig.scripted.respond = lambda messages: (
        replies[int(asked)] if (asked := messages[-1]["content"]).isdigit() else "Warm."
    )
    with rig.serving("Duologue") as (url, process):
        async with AsyncExitStack() as stack:
            tabs = [await stack.enter_async_context(client.opened(url, path)) for path in paths]
            await tabs[0].say("Warm up")
            start = time.time()
            await asyncio.gather(*(tab.say(str(n)) for n, tab in enumerate(tabs)))
            memory = megabytes(process)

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


async def sitting(rig):
    """One tab, and one message after another."""
    rig.scripted.respond = lambda messages: " ".join(words(80, time.time()))
    print(f"\nServer memory over {TURNS:,} turns")
    with rig.serving("Duologue") as (url, process):
        async with client.opened(url, rig.history(10)) as tab:
            for n in range(1, TURNS + 1):
                await tab.say(" ".join(words(80, n)))
                if n == 100 or n % 500 == 0:
                    print(f"  {n:>5,}: {megabytes(process):.0f} MB", flush=True)
