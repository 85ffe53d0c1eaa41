"""Does the app slow down as conversations pile up? Run: python -m benchmarks.history

Two apps run side by side, one with 100 stored conversations and one with 10,000. Chromium opens
and searches each in turn, so that a busy spell of the machine slows both.
"""

import io
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from benchmarks import stored
from duologue.library.workspace import OWNER
from duologue.store import Database, Store
from duologue.store.backup import back_up
from duologue.store.database import FILE_NAME
from tests.support.app import App
from tests.support.browser import chromium, settle
from tests.support.environment import isolated
from tests.support.scripted import Scripted

SIZES = (100, 10_000)
ROUNDS = 9
TARGET = 1.5
QUERIES = {
    "a rare word": "quetzalcoatl",
    "a common word": "something",
    "one letter": "t",
    "rare and common": "something quetzal",
    "rare Chinese": "北京",
    "common Chinese": "我们",
}

# From Enter, which skips the pause that typing waits for, to the frame that shows a result.
_SEARCH = """async (box) => {
    const start = performance.now();
    box.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
    while (!document.querySelector('[class*="st-key-past-"]'))
        await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""


def seconds(work: Callable[[], object], times: int = 1) -> float:
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return median(taken)


def visit(browser: Browser, url: str) -> Iterator[tuple[str, float]]:
    with browser.new_context() as context:
        page = context.new_page()
        tab, search = page.get_by_role("tab", name="History"), page.get_by_placeholder("Search")
        rows = page.locator('[class*="st-key-past-"]')
        yield "Open the page", seconds(lambda: (page.goto(url), tab.wait_for()))
        settle(page)
        yield "Open History", seconds(lambda: (tab.click(), rows.nth(19).wait_for()))
        for name, query in QUERIES.items():
            search.fill("000")
            page.get_by_text("Nothing matches").wait_for()
            settle(page)
            search.fill(query)
            yield f"Search: {name}", search.evaluate(_SEARCH)


def in_the_store(store: Store) -> Iterator[tuple[str, float]]:
    conversations = store.conversations
    for name, query in QUERIES.items():
        yield f"Search: {name}", seconds(lambda q=query: conversations.search(q, 21), 15)
    yield "Back up", seconds(lambda: back_up(store, io.BytesIO()))
    for length in (10, 20_000):
        whole = stored.conversation(0, length)
        conversations.create(whole)
        last = whole.branch()[-1:]
        for name, work, times in (
            ("Save a reply", lambda w=whole, m=last: conversations.save(w.id, messages=m), 50),
            ("Load", lambda w=whole: conversations.load(w.id), 3),
            ("Delete", lambda w=whole: conversations.delete(w.id), 1),
        ):
            yield f"{name}, {length:,} messages", seconds(work, times)


def report(title: str, times: dict[str, dict[int, list[float]]]) -> float:
    """Print the medians, and return the worst ratio."""
    print(f"\n| {title}, ms | {SIZES[0]:,} | {SIZES[1]:,} | Ratio |\n|---|---|---|---|")
    ratios = []
    for name, by_size in times.items():
        few, many = (median(by_size[size]) * 1000 for size in SIZES)
        ratios.append(many / few)
        print(f"| {name} | {few:,.1f} | {many:,.1f} | {many / few:.2f} |")
    return max(ratios)


def main() -> None:
    seen, inside = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = {**stack.enter_context(Scripted()).env, "DUOLOGUE_MODEL": "ollama:scripted"}
        stores, apps = {}, {}
        for size in SIZES:
            home = folder / str(size)
            stores[size] = Database.at(home / FILE_NAME).store(OWNER)
            stored.fill(stores[size], size)
            on_disk = sum(file.stat().st_size for file in home.iterdir())
            print(f"{size:,} conversations: {on_disk / 1e6:,.0f} MB")
            apps[size] = stack.enter_context(App(isolated(home, model)))
        with chromium() as browser:
            for size in SIZES * (ROUNDS + 1):
                for name, taken in visit(browser, apps[size].url):
                    seen[name][size].append(taken)
        for size in SIZES:
            for by_size in seen.values():
                del by_size[size][0]  # The first visit loads the app's own code.
            for name, taken in in_the_store(stores[size]):
                inside[name][size].append(taken)
    worst = report("In the browser", seen)
    report("In the store", inside)
    print(f"\nWorst ratio in the browser: {worst:.2f}. The target is {TARGET}.")
    raise SystemExit(worst > TARGET)


if __name__ == "__main__":
    main()
