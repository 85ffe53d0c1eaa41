import asyncio

from duologue import jobs
from duologue.hosting.capacity import MAX_FEEDS, MAX_HELD_BYTES, MAX_TABS, Capacity


def outcomes(requests, held=0):
    """Hold all the requests open at once, then try the last again when they have ended."""

    async def run():
        leave = asyncio.Event()

        async def app(scope, receive, send):
            await leave.wait()
            await send({"status": "served"})

        async def ask(kind, headers, path="/"):
            sent = asyncio.Queue()
            await capacity({"type": kind, "path": path, "headers": headers}, None, sent.put)
            first = sent.get_nowait()
            return first.get("status") or first["code"]

        capacity = Capacity(app, lambda: held)
        together = asyncio.gather(*(ask(*request) for request in requests))
        await asyncio.sleep(0)
        leave.set()
        return [*await together, await ask(*requests[-1])]

    return jobs.run(run())


def test_a_full_house_turns_new_tabs_away_until_one_closes():
    tab, page, script = ("websocket", []), ("http", [(b"accept", b"text/html")]), ("http", [])
    found = outcomes([tab] * MAX_TABS + [page, script, tab])
    assert found == ["served"] * MAX_TABS + [503, "served", 1013, "served"]


def test_feeds_take_no_tabs_place_and_have_a_limit_of_their_own():
    feed, tab = ("websocket", [], "/feed"), ("websocket", [])
    assert outcomes([feed] * (MAX_FEEDS + 1) + [tab])[-4:] == ["served", 1013, "served", "served"]


def test_uploads_on_their_way_count_with_those_held():
    upload = ("http", [(b"content-length", b"400")])
    assert outcomes([upload] * 3, MAX_HELD_BYTES - 1000) == ["served", "served", 503, "served"]
