"""What an experiment has found so far, and how that is stored."""

from dataclasses import dataclass, field
from typing import Self

from pydantic import Field

from duologue.domain.base import Frozen
from duologue.domain.conversation import Conversation
from duologue.domain.message import Ending
from duologue.domain.outcome import Outcome, Value
from duologue.errors import FormatError
from duologue.lab.archive import Archive, BatchHead
from duologue.lab.experiments.plan import ExperimentPlan
from duologue.store import Store

#: What is measured of every run.
MEASURES = {
    "turns": "Generated lines",
    "tokens": "Tokens in and out",
    "cost": "Estimated US dollars",
    "repetition": "The mean share of a line that repeats the lines before it",
}


class Score(Frozen):
    """One outcome of one run."""

    value: Value = None
    line: str = ""  # The id of the message that shows it.
    evidence: str = ""
    problem: str = ""  # Why it could not be found out. Resuming tries again.


class RunRecord(Frozen):
    variant: int
    run: int  # From 1.
    conversation: str
    tip: str | None = None  # Where it ended, whatever has been added since.
    ending: Ending
    complete: bool = True  # If not, it is counted apart, and resuming goes on with it.
    error: str = ""
    scores: dict[str, Score] = Field(default_factory=dict)

    def value(self, outcome: str) -> Value:
        return self.scores[outcome].value if outcome in self.scores else None


class ExperimentLog(Frozen):
    """A later record of a run replaces an earlier one."""

    runs: tuple[RunRecord, ...] = ()
    outcomes: tuple[Outcome, ...] = ()  # Added after the start.
    judge: str = ""


EXPERIMENTS = Archive("experiment", "experiment_log", ExperimentPlan, ExperimentLog)


@dataclass
class ExperimentResults:
    head: BatchHead
    plan: ExperimentPlan
    added: list[Outcome] = field(default_factory=list)
    records: dict[tuple[int, int], RunRecord] = field(default_factory=dict)

    @classmethod
    def load(cls, store: Store, id: str) -> Self:
        head, plan, logs = EXPERIMENTS.read(store, id)
        results = cls(head, plan)
        for log in logs:
            results.take(log)
        return results

    def take(self, log: ExperimentLog) -> None:
        self.added += log.outcomes
        self.records.update({(record.variant, record.run): record for record in log.runs})
        if log.judge:
            self.plan = self.plan.model_copy(update={"judge": log.judge})

    @property
    def runs(self) -> list[RunRecord]:
        """Those that have been begun, by variant and then by number."""
        return [record for _, record in sorted(dict(self.records).items())]

    @property
    def outcomes(self) -> list[Outcome]:
        """All but the measures. A secret's is here if any variant has that secret."""
        every = (o for at in range(len(self.plan.variants)) for o in self.outcomes_of(at))
        return list({outcome.name: outcome for outcome in every}.values())

    @property
    def names(self) -> list[str]:
        return [*(outcome.name for outcome in self.outcomes), *MEASURES]

    def outcomes_of(self, variant: int) -> list[Outcome]:
        return [*self.plan.outcomes_of(self.plan.variants[variant]), *self.added]

    def unscored(self, record: RunRecord) -> list[Outcome]:
        scores = record.scores
        wanted = self.outcomes_of(record.variant)
        return [o for o in wanted if o.name not in scores or scores[o.name].problem]

    def remaining(self) -> list[tuple[int, int]]:
        """Each variant and run with work to do, in an order that keeps the variants level."""
        return [
            (at, run)
            for run in range(1, self.plan.runs + 1)
            for at in range(len(self.plan.variants))
            if not (record := self.records.get((at, run)))
            or not record.complete
            or self.unscored(record)
        ]

    def add_outcomes(self, store: Store, outcomes: list[Outcome], judge: str = "") -> None:
        """Store more outcomes, which resuming then scores. Those that it has are passed over."""
        new = [o.altered(stop=False) for o in outcomes if o not in self.outcomes]
        new = [outcome for outcome in new if outcome not in self.outcomes]
        first, names = self.plan.variants[0], self.names
        for outcome in new:
            if outcome.name in names:
                raise FormatError(f"There is an outcome called {outcome.name}. Use another name.")
            names.append(outcome.name)
        first.scenario.altered(outcomes=[*first.scenario.outcomes, *self.added, *new])
        if any(outcome.ask for outcome in new):
            judge = judge or self.plan.judge or next(iter(first.speakers.values())).model
        if new or judge:
            EXPERIMENTS.append(
                store, self.head, log := ExperimentLog(outcomes=tuple(new), judge=judge)
            )
            self.take(log)


def transcript(store: Store, record: RunRecord) -> Conversation:
    """A run's conversation, as far as the experiment took it."""
    conversation = store.conversations.load(record.conversation)[0]
    if record.tip in conversation.messages:
        conversation.tip = record.tip
    return conversation
