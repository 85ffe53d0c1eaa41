"""Which experiment a tab has open, and which of its runs."""

from duologue.domain.outcome import Value
from duologue.lab.experiments.analysis import number
from duologue.lab.experiments.batch import ExperimentBatch
from duologue.lab.experiments.results import ExperimentResults, RunRecord
from duologue.ui.batches import BatchPage

EXPERIMENTS_PAGE = BatchPage(
    "experiment",
    ExperimentBatch,
    ExperimentResults.load,
    standing=lambda head: f"{head.done:,} of {head.total:,} runs",
)


def address(record: RunRecord) -> str:
    return f"{record.variant + 1}-{record.run}"


def in_words(value: Value) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "no answer"
    return value if isinstance(value, str) else number(value)
