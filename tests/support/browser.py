"""Chromium, driven by Playwright, and watched for what no page may ever do."""

import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import PATIENCE, missing

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_NAMES = ("chromium", "chromium-browser", "google-chrome")
_HOW = "No browser. Put Chromium on PATH, or run: .venv/bin/playwright install --with-deps chromium"


@contextmanager
def chromium():
    """The Chromium on PATH, or else Playwright's own, which it fetches once."""
    from playwright.sync_api import Error, expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 500)
    with sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, _NAMES)), playwright.chromium.executable_path)
        if not Path(program).exists():
            fetch = [sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]
            subprocess.run(fetch, capture_output=True, check=False)
        try:
            browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        except Error as error:
            missing(f"{_HOW} ({error.message.splitlines()[0]})")
        with browser:
            yield browser


@contextmanager
def watched_page(browser, **options):
    """A page with its own cookies. It may fetch only from sites that it has been taken to."""
    visited, fetched = set(), set()

    def note(request):
        site = urlsplit(request.url)
        # A request that the Content-Security-Policy blocked never left the browser.
        if site.scheme in ("http", "https") and request.failure != "csp":
            (visited if request.is_navigation_request() else fetched).add(site.netloc)

    options = {"viewport": {"width": 1280, "height": 900}, **options}
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE * 500)
        context.on("requestfinished", note)
        context.on("requestfailed", note)
        yield context.new_page()
        for page in context.pages:
            assert page.get_by_test_id("stException").all_inner_texts() == []
    assert fetched <= visited, f"The browser made requests to {fetched - visited}."


def settle(page):
    """Wait until the script has run and nothing on the page is left over from an earlier run."""
    page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]').wait_for()
    page.locator('[data-stale="true"], [data-testid="stSkeleton"]').first.wait_for(state="hidden")


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def new_page(browser):
    """Open a page as another person would. Takes Playwright's options for a context."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(watched_page(browser, **options))


@pytest.fixture
def page(new_page):
    return new_page()
