"""Starts a worker.py process, sends it requests and reads its answers."""

import asyncio
import itertools
import json
import os
import queue
import subprocess
import sys
import textwrap
import threading
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

_SCRIPT = str(Path(__file__).with_name("worker.py"))
#: Has Linux's C library ask for memory in huge pages, which takes up to a third off the time to
#: load a model. Other systems ignore it, and the user's own value replaces it.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


class ChildError(Exception):
    """An error that the worker reported, or the reason that it died."""


def brief(error: Exception) -> str:
    """An error's text, on one line and short enough to quote in a message."""
    return textwrap.shorten(str(error), 200, placeholder="…")


class Child:
    """A worker process. Threads serve its pipes, as not every asyncio loop can run a subprocess."""

    def __init__(self, task: str, *arguments: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._numbers = itertools.count()
        self._orders: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self.calls: dict[int, asyncio.Queue[dict[str, Any]]] = {}
        self._unfinished: set[int] = set()  # The calls that the worker is still working on.
        self._call_finished = asyncio.Event()
        self.ended = ""  # Why the process ended; empty while it runs.
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", _SCRIPT, task, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**_HUGE_PAGES, **os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"},
            text=True,
        )
        for work in (self._write, self._read):
            threading.Thread(target=work, daemon=True).start()

    async def call(self, body: dict[str, Any]) -> AsyncGenerator[dict[str, Any], None]:
        """The worker's answers to one request. Closing the generator cancels the request."""
        if self.ended:
            raise ChildError(self.ended)
        number = next(self._numbers)
        answers = self.calls[number] = asyncio.Queue()
        self._unfinished.add(number)
        self._orders.put({"call": number, "body": body})
        try:
            while "done" not in (answer := await answers.get()):
                if "error" in answer:
                    raise ChildError(answer["error"])
                yield answer
        finally:
            del self.calls[number]
            self._orders.put({"call": number})

    def close(self) -> None:
        self._orders.put(None)

    def kill(self) -> None:
        """End the process at once. While the engine loads a model, it does not notice `close`."""
        self._process.kill()

    async def end_when_idle(self) -> None:
        """Let the worker finish its calls, whether or not they have been read, and then end it."""
        while self._unfinished and not self.ended:
            self._call_finished.clear()
            await self._call_finished.wait()
        self.ended = self.ended or "It was stopped."
        self.kill()

    def memory_bytes(self) -> int:
        try:
            return int(psutil.Process(self._process.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def _write(self) -> None:
        with suppress(OSError), self._process.stdin as pipe:
            for order in iter(self._orders.get, None):
                print(json.dumps(order), file=pipe, flush=True)

    def _read(self) -> None:
        with self._process.stdout as pipe:
            for line in pipe:
                with suppress(ValueError):  # A line is cut short if the worker dies writing it.
                    self._loop.call_soon_threadsafe(self._deliver, json.loads(line))
        died = f"Its process ended with code {self._process.wait()}, perhaps for lack of memory."
        self._loop.call_soon_threadsafe(self._deliver, {"error": died})
        self.close()

    def _deliver(self, answer: dict[str, Any]) -> None:
        if "done" in answer or "error" in answer:
            self._unfinished.discard(answer.get("call", -1))
            self._call_finished.set()
        if "call" not in answer:
            self.ended = self.ended or answer["error"] or "It was stopped."
            for answers in self.calls.values():
                answers.put_nowait({"error": self.ended})
        elif answer["call"] in self.calls:
            self.calls[answer["call"]].put_nowait(answer)
