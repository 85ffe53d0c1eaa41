"""Experiment: a scenario run many times, from Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from duologue.errors import NotFoundError
from duologue.formats.chats import native
from duologue.lab.archive import BatchHead
from duologue.lab.experiments import analysis, export
from duologue.lab.experiments.batch import ExperimentBatch
from duologue.lab.experiments.plan import Grid, make_plan, with_model
from duologue.lab.experiments.results import EXPERIMENTS, ExperimentResults, transcript
from duologue.lab.runner import BatchLimits
from duologue.library.scenarios import self_contained
from duologue.library.workspace import Workspace, saved_work

if TYPE_CHECKING:
    import pandas as pd


class Experiment:
    """`Experiment("negotiation", runs=20, vary={"buyer.temperature": [0.2, 1]}).run()`.

    The scenario is a name or a file, and `runs` is for each combination. The budgets are for the
    whole experiment. Nothing is written to disk unless `save` is true.
    """

    def __init__(
        self,
        scenario: str | Path,
        /,
        *,
        runs: int = 10,
        vary: Grid | None = None,
        model: str | None = None,
        judge: str | None = None,
        seed: int | None = None,
        parallel: int | None = None,
        token_budget: int | None = None,
        cost_budget: float | None = None,
        save: bool = False,
    ) -> None:
        self._workspace = Workspace.local() if save else Workspace.scratch()
        saved = saved_work()
        found = self_contained(saved.personas, saved.scenarios.find(scenario).value)
        chosen = with_model(saved, found, model, vary or {})
        plan = make_plan(saved, chosen, runs, vary, seed=seed, judge=judge)
        limits = BatchLimits().altered(
            parallel=parallel, token_budget=token_budget, cost_budget=cost_budget
        )
        head = BatchHead(title=plan.title, total=plan.total, limits=limits)
        EXPERIMENTS.create(self._workspace.store, head, plan)
        self._results = ExperimentResults(head, plan)

    @classmethod
    def open(cls, id: str) -> Self:
        """A saved experiment, from here, the command line or the app."""
        experiment = cls.__new__(cls)
        experiment._workspace = saved_work()
        experiment._results = ExperimentResults.load(experiment._workspace.store, id)
        return experiment

    @property
    def id(self) -> str:
        return self._results.head.id

    @property
    def estimate(self) -> str:
        """The calls, tokens and cost of running it all."""
        return str(self._results.plan.estimate(self._workspace))

    def run(self) -> "pd.DataFrame":
        """Do the runs that are missing or failed, and return `dataframe`. Ctrl-C stops it."""
        batch = ExperimentBatch(self._workspace, self.id)
        self._results = batch.results
        try:
            batch.job.result()
        finally:
            if batch.unsaved:
                raise batch.unsaved
        return self.dataframe

    @property
    def dataframe(self) -> "pd.DataFrame":
        """A row for each run: its settings, seed, ending and outcomes. No answer is missing."""
        import pandas as pd

        header, rows = export.table(self._results)
        return pd.DataFrame(rows, columns=header).convert_dtypes()

    @property
    def findings(self) -> dict[str, str]:
        """By outcome, a sentence on whether its difference between variants could be chance."""
        summaries = analysis.summarise(self._results)
        return {summary.name: summary.sentence for summary in summaries if summary.sentence}

    def transcript(self, conversation: str) -> dict[str, Any]:
        """A run as the app downloads it, by the id in its `conversation` column."""
        for run in self._results.runs:
            if run.conversation == conversation:
                return native.export(transcript(self._workspace.store, run))
        raise NotFoundError("This experiment has no such run. See the conversation column.")
