"""A run in progress. It belongs to the process, so it goes on through clicks and reloads."""

import asyncio
import threading

from duologue.errors import DuologueError, LimitError, NotFoundError
from duologue.jobs import Job
from duologue.lab.checks import archive
from duologue.lab.checks.plan import Plan
from duologue.lab.checks.probing import Prober
from duologue.lab.checks.results import Results
from duologue.library.workspace import Workspace

#: How many runs one person may have going.
MAX_RUNNING = 3

_SAVE_SECONDS = 1.0

_running: dict[tuple[object, str], "Run"] = {}
_starting = threading.Lock()


class Run:
    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        """Start the plan in the background."""
        self.results = Results.blank(plan)
        self.prober = Prober(workspace, self.results)
        self.unsaved: DuologueError | None = None  # Why the last write failed, if it did.
        self._key = (workspace.store.key, self.results.head.id)
        self._saving = threading.Lock()
        with _starting:
            if sum(owner == self._key[0] for owner, _ in list(_running)) >= MAX_RUNNING:
                raise LimitError(f"{MAX_RUNNING} runs are going already. Stop one, or wait.")
            self._writer = archive.Writer(workspace.store, self.results)
            _running[self._key] = self
            self.job = Job(self._work())

    @property
    def progress(self) -> float:
        return min(self.prober.calls_made / self.results.plan.calls, 1)

    def save(self) -> None:
        with self._saving:
            try:
                self._writer.flush()
                self.unsaved = None
            except DuologueError as error:
                self.unsaved = error

    async def _work(self) -> None:
        saving = asyncio.create_task(self._keep_saving())
        try:
            await self.prober.run()
            self.results.head.state = "finished"
        except asyncio.CancelledError:
            self.results.head.state = "stopped"
            raise
        finally:
            saving.cancel()
            try:
                await asyncio.shield(asyncio.to_thread(self.save))
            finally:
                del _running[self._key]

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_SECONDS)
            await asyncio.to_thread(self.save)
            if isinstance(self.unsaved, NotFoundError):  # It went with its conversation.
                self.job.stop(patience=0)


def find(workspace: Workspace, run_id: str) -> Run | None:
    """The run, if this process is still working on it."""
    with _starting:
        return _running.get((workspace.store.key, run_id))


def delete(workspace: Workspace, run_id: str) -> None:
    if run := find(workspace, run_id):
        run.job.stop()
    archive.delete(workspace.store, run_id)
