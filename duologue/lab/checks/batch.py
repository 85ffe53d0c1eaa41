"""A run of checks in progress."""

from functools import partial
from itertools import product
from typing import Self

from duologue.domain.message import Message
from duologue.lab import batch
from duologue.lab.archive import BatchHead
from duologue.lab.batch import Batch
from duologue.lab.checks import archive
from duologue.lab.checks.plan import CheckPlan
from duologue.lab.checks.probing import Prober
from duologue.lab.checks.results import CheckLog, CheckResults
from duologue.lab.runner import BatchLimits
from duologue.library.workspace import Workspace


class CheckBatch(Batch[CheckResults]):
    ARCHIVE, UNIT = archive.CHECK_RUNS, "call"

    @classmethod
    def start(
        cls, workspace: Workspace, plan: CheckPlan, limits: BatchLimits | None = None
    ) -> Self:
        batch.require_room(workspace)
        together = BatchLimits(parallel=len(plan.variants) if plan.message else None)
        source = plan.script.id if plan.script else ""
        head = BatchHead(title=plan.title, source=source, limits=limits or together)
        cls.ARCHIVE.create(workspace.store, head, plan)
        return cls(workspace, head.id)

    @property
    def counts(self) -> tuple[int, int]:
        planned = self.results.plan.calls
        return min(len(self.results.receipts), planned), planned

    def _load(self, id: str) -> BatchHead:
        self.results = results = archive.load(self.workspace.store, id)
        self.latest: dict[int, Message] = {}  # Each variant's newest answer, as it is written.
        results.answers = [answer for answer in results.answers if not answer.error]
        self._written = {name: len(getattr(results, name)) for name in CheckLog.model_fields}
        return results.head

    async def _run(self) -> None:
        plan = self.results.plan
        commit = partial(self._commit, lambda: any(self._unwritten().values()))
        prober = Prober(self.runner, self.results, self.latest, commit)
        # A sample at a time, so that Stop leaves the variants level.
        places = product(range(plan.samples), range(len(plan.variants)))
        tasks = [partial(prober.converse, variant, sample) for sample, variant in places]
        await self.runner.run(tasks, plan.models)

    def _write(self) -> None:
        if any((new := self._unwritten()).values()):
            self.ARCHIVE.append(self.workspace.store, self.head, CheckLog.model_validate(new))
            for name, items in new.items():
                self._written[name] += len(items)
        verdicts = [answer.outcome for answer in self.results.answers[: self._written["answers"]]]
        self.head.passed = verdicts.count("pass")
        self.head.decided = self.head.passed + verdicts.count("fail")

    def _unwritten(self) -> dict[str, list[object]]:
        return {name: getattr(self.results, name)[done:] for name, done in self._written.items()}
