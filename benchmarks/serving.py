"""What /v1 adds to a call."""

import asyncio
import time
from statistics import median

import httpx

from benchmarks.rig import paced, table, words
from duologue.store.access import Token

CALLS = 100


async def serving(rig):
    token = rig.store.tokens.create(Token())
    rig.scripted.respond = lambda messages: paced(0, 5, 1000)
    headers = {"Authorization": f"Bearer {token}"}

    async def first_token(url, model, length, headers):
        said = [
            {"role": ("user", "assistant")[n % 2], "content": " ".join(words(20, n))}
            for n in range(length)
        ]
        body, began, first = {"model": model, "messages": said, "stream": True}, time.time(), None
        async with client.stream(
            "POST", f"{url}/v1/chat/completions", json=body, headers=headers
        ) as answer:
            async for line in answer.aiter_lines():
                first = first or ("FIRST" in line and time.time() - began)
        assert first, answer.status_code
        return 1000 * first

    table("First token, ms", "From the server", "Through /v1", "Added", heading=True)
    with rig.serving("Duologue") as (url, _):
        async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
            own = {"Authorization": f"Bearer {rig.scripted.KEY}"}
            ways = [(rig.scripted.url, "scripted", own), (url, "assistant", headers)]
            for length in (1, 101):
                pairs = [
                    [await first_token(at, model, length, key) for at, model, key in ways]
                    for _ in range(CALLS)
                ]
                direct, ours = map(median, zip(*pairs, strict=True))
                table(f"{length} messages", direct, ours, ours - direct)
            direct, ours = [
                median(
                    await asyncio.gather(*(first_token(at, model, 1, key) for _ in range(CALLS)))
                )
                for at, model, key in ways
            ]
            table(f"{CALLS} at once", direct, ours, ours - direct)


PARTS = (serving,)
