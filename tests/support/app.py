"""The app and its command line, run as real processes."""

import os
import re
import sqlite3
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from duologue import paths
from tests.support import PATIENCE, free_port, until
from tests.support.environment import isolated

COMMAND = Path(sysconfig.get_path("scripts"), "duologue")
STREAMLIT = (sys.executable, "-m", "streamlit", "run", paths.APP / "app.py")


class App:
    """A running app. Its data and its log are in `home`."""

    def __init__(self, env, args=(), command=STREAMLIT, port=None):
        self.home = Path(env["DUOLOGUE_HOME"])
        self.home.mkdir(parents=True, exist_ok=True)
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = self.home.with_name(f"app-{self.port}.log")
        self._checked = 0
        env = {"STREAMLIT_SERVER_PORT": str(self.port), "STREAMLIT_SERVER_HEADLESS": "true", **env}
        env.setdefault("DUOLOGUE_TITLES", "off")  # A title would use up a scripted reply.
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *args], env=env, cwd=self.home.parent, stdout=log, stderr=log
            )

    def __enter__(self):
        try:
            until(lambda: "is running at" in self.log or self.process.poll() is not None, "the app")
            assert self.process.poll() is None, f"The app did not start:\n{self.log}"
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        """End the process at once, as `kill -9` does."""
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    @property
    def workspace(self):
        """The owner's workspace, on the database that the app uses."""
        from duologue.library.workspace import Workspace

        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DUOLOGUE_HOME", str(self.home))
            return Workspace.local()

    def check_log(self):
        """Fail if a page has raised since the last check, even one that was then redrawn."""
        log = self.log
        fresh, self._checked = log[self._checked :], len(log)
        assert not re.search("Uncaught app|A background job failed", fresh), fresh

    def reset(self):
        """Forget all that earlier tests stored, and start new chats on the scripted model."""
        from duologue.store.database import FILE_NAME
        from duologue.store.tables import metadata

        store = self.workspace.store
        file = self.home / FILE_NAME
        with closing(sqlite3.connect(file, timeout=PATIENCE)) as database, database:
            for table in metadata.tables:
                database.execute(f"DELETE FROM {table}")
        (self.home / "config.toml").unlink(missing_ok=True)
        store.preferences.set("model", "ollama:scripted")


@pytest.fixture(scope="session")
def shared_app(tmp_path_factory, scripted):
    with App(isolated(tmp_path_factory.mktemp("app") / "home", scripted.env)) as running:
        yield running


@pytest.fixture
def app(shared_app, monkeypatch):
    """One app for all tests, emptied before each. `workspace` and `cli` then share its data."""
    monkeypatch.setenv("DUOLOGUE_HOME", str(shared_app.home))
    shared_app.reset()
    yield shared_app
    shared_app.check_log()


@pytest.fixture(scope="session")
def usual_port():
    return free_port()


@pytest.fixture
def start_app(usual_port):
    """Start an app of the test's own, on the test's DUOLOGUE_HOME. `args` are Streamlit's flags.

    Each test's first has the same port, for which the browser has Streamlit's scripts cached.
    """
    with ExitStack() as stack:
        ports = [usual_port]

        def start(env=None, args=(), **options):
            options.setdefault("port", ports.pop() if ports else None)
            running = stack.enter_context(App({**os.environ, **(env or {})}, args, **options))
            stack.callback(running.check_log)
            return running

        yield start


@pytest.fixture
def cli(tmp_path):
    """Run `duologue` in the test's folder, and return the finished process with its text."""

    def run(*args, env=None, stdin=""):
        return subprocess.run(
            [COMMAND, *map(str, args)],
            env={**os.environ, "PYTHONUTF8": "1", **(env or {})},
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=5 * PATIENCE,
        )

    return run
