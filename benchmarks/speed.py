"""Duologue beside Streamlit's tutorial loop and Gradio. Run: make bench [ARGS="PART ..."]

The parts are chat, gradio, start, idle, crowd and sitting. With none named, all of them run.
"""

import asyncio
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from benchmarks import load, screen
from benchmarks.rig import Rig
from tests.support.browser import chromium, settle
from tests.support.scripted import Scripted

SIZES = (10, 200, 2000)
ROUNDS = 5
STARTS = 15  # One start can take a third longer than the next.
WIDE = "Duologue, 128k window"


def sample(rig, browser, url, *, lag, fenced=False):
    """Open a chat, say one thing to warm it up, and measure the next turn."""
    with screen.tab(browser, fenced=fenced) as page:
        page.goto(url)
        screen.shown(page, "HELD1x")
        screen.turn(page, rig.scripted, 5)
        return screen.turn(page, rig.scripted, 1000 if lag else 40)


def chat(rig, browser):
    """Each round takes every case in turn, so that a busy spell of the machine slows them all."""
    cases = [("Duologue", size) for size in (*SIZES, 20_000)] + [(WIDE, 2000)]
    cases += [("Tutorial", size) for size in SIZES]
    first, lag = defaultdict(list), defaultdict(list)
    with ExitStack() as stack:
        urls = {app: stack.enter_context(rig.serving(app))[0] for app in ("Duologue", "Tutorial")}
        for n in range(ROUNDS):
            for app, size in cases:
                if app == "Tutorial" and size > 10 and n > 0:
                    continue  # These take minutes, and are not close.
                path = rig.history(size, "openai:scripted-131072") if app == WIDE else None
                url = urls[app.split(",")[0]] + (path or rig.history(size))
                timed = sample(rig, browser, url, lag=n < 3)
                first[app, size].append(timed[0])
                lag[app, size] += timed[1:] * (n < 3)
    first, lag = ({case: middle(each[case]) for case in cases} for each in (first, lag))
    heading()
    for case in cases:
        row(*case, first[case], lag[case])

    ours, theirs = first["Duologue", 10], first["Tutorial", 10]
    ratio("first token, 2,000 against our 10", first["Duologue", 2000] / ours, 1.25)
    ratio("first token, 2,000 against the tutorial's 10", first["Duologue", 2000] / theirs, 2)
    ratio("first token, 20,000 against our 10", first["Duologue", 20_000] / ours, 1.5)
    worst = max(seconds for (app, _), seconds in lag.items() if app == "Duologue")
    ratio("our worst lag against the tutorial's at 10", worst / lag["Tutorial", 10], 2)


def gradio(rig, browser):
    heading()
    for size in SIZES:
        rig.history(size)
        with rig.serving("Gradio", size) as (url, _):
            row("Gradio", size, *sample(rig, browser, url, lag=True, fenced=True))
        rig.scripted.reset()


def start(rig, browser):
    """From the command until the box takes typing and, in Duologue, the sidebar is drawn too."""
    rig.history(0)
    taken = defaultdict(list)
    for _ in range(STARTS):
        for app in ("Duologue", "Tutorial"):
            with screen.tab(browser) as page:
                began = time.time()
                with rig.serving(app) as (url, _):
                    page.goto(url, wait_until="commit")
                    wanted = [screen.BOX, *['[aria-label="System prompt"]'] * (app == "Duologue")]
                    there = "wanted => wanted.every((each) => document.querySelector(each))"
                    page.wait_for_function(there, arg=wanted, polling=20)
                    taken[app].append(time.time() - began)
    ours, theirs = (median(taken[app]) for app in ("Duologue", "Tutorial"))
    print(f"\nFrom the command to a usable page: Duologue {ours:.2f} s, tutorial {theirs:.2f} s")
    ratio("start-up against the tutorial's", ours / theirs, 1.5)


def idle(rig, browser):
    with rig.serving("Duologue") as (url, server), screen.tab(browser) as page:
        page.goto(url + rig.history(2000))
        screen.turn(page, rig.scripted, 40)
        screen.rest(page)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")

        def used():
            metrics = tools.send("Performance.getMetrics")["metrics"]
            (tab,) = (each["value"] for each in metrics if each["name"] == "ProcessTime")
            return sum(server.cpu_times()[:2]), tab

        before = used()
        page.wait_for_timeout(20_000)
        shares = [(now - then) / 20 for now, then in zip(used(), before, strict=True)]
        print("\nIdle for 20 s: server {:.1%} of a core, tab {:.1%}".format(*shares))
        print(f"  server memory: {load.megabytes(server):.0f} MB")
        for name in ("Duet", "Personas", "Checks", "Usage", "Settings"):
            page.get_by_role("link", name=name).first.click()
            page.get_by_role("heading", name=name).first.wait_for()
            settle(page)
        print(f"  after opening every page: {load.megabytes(server):.0f} MB")


def middle(samples):
    return None if None in samples else median(samples)


def heading():
    print(f"\n{'App':<22}{'Messages':>9}{'First token, s':>16}{'Lag, s':>10}")


def row(app, size, *seconds):
    first, lag = (f"over {screen.PATIENCE}" if each is None else f"{each:.3f}" for each in seconds)
    print(f"{app:<22}{size:>9,}{first:>16}{lag:>10}", flush=True)


def ratio(what, value, target):
    print(f"  {what}: {value:.2f} (at most {target}: {'met' if value <= target else 'MISSED'})")


def main(parts):
    in_browser = {part.__name__: part for part in (chat, gradio, start, idle)}
    headless = {part.__name__: part for part in (load.crowd, load.sitting)}
    if unknown := set(parts) - in_browser.keys() - headless.keys():
        sys.exit(f"Unknown part: {', '.join(unknown)}\n{__doc__}")
    for name in parts or [*in_browser, *headless]:
        with tempfile.TemporaryDirectory() as folder, Scripted() as scripted:
            scripted.keep = 1
            rig = Rig(folder, scripted)
            if name in headless:
                asyncio.run(headless[name](rig))
                continue
            with chromium() as browser:
                in_browser[name](rig, browser)


if __name__ == "__main__":
    main(sys.argv[1:])
