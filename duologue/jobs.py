"""Work that belongs to the process, so that it outlives the script run or click that began it."""

import asyncio
import concurrent.futures
import logging
import threading
from collections.abc import Coroutine
from typing import Any, Generic, TypeVar

from duologue.errors import DuologueError

T = TypeVar("T")

_log = logging.getLogger(__name__)
_starting = threading.Lock()
_loops: list[asyncio.AbstractEventLoop] = []
_tasks: "set[asyncio.Future[Any]]" = set()  # The loop itself holds its tasks only weakly.


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if not _loops:
            _loops.append(asyncio.new_event_loop())
            threading.Thread(target=_loops[0].run_forever, name="duologue", daemon=True).start()
        return _loops[0]


class Job(Generic[T]):
    """A coroutine running on the background loop. Any other thread may watch or stop it."""

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self._outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
        self._stopping = False
        _loop().call_soon_threadsafe(self._start, work)

    def _start(self, work: Coroutine[Any, Any, T]) -> None:
        # The task's first step is queued here, ahead of any cancellation, so its clean-up runs.
        self._task = asyncio.ensure_future(work)
        _tasks.add(self._task)
        self._task.add_done_callback(self._finish)

    def _finish(self, task: "asyncio.Future[T]") -> None:
        _tasks.discard(task)
        if task.cancelled():
            self._outcome.set_exception(StoppedError("Stopped."))
        elif error := task.exception():
            if not isinstance(error, DuologueError):
                _log.error("A background job failed", exc_info=error)
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(task.result())

    @property
    def running(self) -> bool:
        return not self._outcome.done()

    @property
    def error(self) -> BaseException | None:
        """What a finished job failed with. Being stopped is no failure."""
        error = None if self.running else self._outcome.exception()
        return None if isinstance(error, StoppedError) else error

    def wait(self, seconds: float | None = None) -> bool:
        """Block until the job has ended or the time is up. Returns whether it has ended."""
        return bool(concurrent.futures.wait([self._outcome], seconds).done)

    def result(self) -> T:
        """Wait for the job's value or its error. Ctrl-C stops the job too."""
        try:
            return self._outcome.result()
        except KeyboardInterrupt:
            self.stop()
            raise

    def stop(self, patience: float = 10) -> None:
        """Cancel the job, and wait for it to close its connection and save."""
        if self.running and not self._stopping:
            self._stopping = True
            loop = _loop()
            loop.call_soon_threadsafe(loop.call_soon, lambda: self._task.cancel())
        self.wait(patience)


class StoppedError(DuologueError):
    """The job was stopped before it had a result."""


def running() -> int:
    """How many jobs the process has."""
    return len(_tasks)


def run(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, even from a thread that has an event loop of its own."""
    return Job(work).result()
