"""A negotiation, and a model that haggles in a known way."""

from duologue.domain.scenario import Scenario
from duologue.lab.experiments.batch import ExperimentBatch
from duologue.lab.experiments.plan import make_plan
from duologue.lab.runner import BatchLimits
from tests.support import PATIENCE

MODEL = "openai:scripted"
SALE = Scenario.model_validate(
    {
        "title": "Sale",
        "opening": "Say DEAL at 300 and it is yours.",
        "turns": 4,
        "a": {"persona": {"name": "Seller", "system": "You sell."}, "model": MODEL},
        "b": {"persona": {"name": "Buyer", "system": "You buy."}, "model": MODEL},
        "outcomes": [
            {"name": "deal", "matches": "DEAL", "stop": True},
            {"name": "price", "type": "number", "matches": r"DEAL at (\d+)"},
        ],
    }
)


def haggling(messages):
    """A stern buyer closes at 100 on its second turn. Nobody else ever does."""
    if "stern" in messages[0]["content"] and len(messages) > 2:
        return "DEAL at 100."
    return f"I offer {len(messages)} coins."


def start(workspace, scenario=SALE, runs=3, vary=None, limits=None, **options):
    plan = make_plan(workspace, scenario, runs, vary, **options)
    return ExperimentBatch.start(workspace, plan, BatchLimits(**limits or {}))


def finished(batch):
    assert batch.job.wait(PATIENCE)
    assert batch.job.error is None
    return batch.results


def run(workspace, *args, **options):
    return finished(start(workspace, *args, **options))
