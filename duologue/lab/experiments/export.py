"""An experiment's runs as JSON, CSV and JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterator

from duologue.domain.captions import plural
from duologue.formats.chats import native
from duologue.formats.text import spreadsheet
from duologue.lab.experiments.results import ExperimentResults, RunRecord, transcript
from duologue.store import Store


def as_json(results: ExperimentResults) -> dict[str, object]:
    names = results.names
    return {"id": results.head.id, "runs": [_run(results, run, names) for run in results.runs]}


def table(results: ExperimentResults) -> tuple[list[str], list[list[object]]]:
    """A header, and a row for each run."""
    plan, names = results.plan, results.names
    own = [*plan.variants[0].settings, "run", "seed", "ending", "error", "conversation"]
    header = [*own, *(f"{name}_outcome" if name in own else name for name in names)]
    return header, [
        [
            *plan.variants[run.variant].settings.values(),
            *(run.run, plan.seed_of(run.run), run.ending, run.error, run.conversation),
            *map(run.value, names),
        ]
        for run in results.runs
    ]


def as_csv(results: ExperimentResults) -> bytes:
    return spreadsheet.dumps(*table(results))


def as_jsonl(store: Store, results: ExperimentResults) -> Iterator[str]:
    """A line for each run, with the evidence for its outcomes and its whole conversation."""
    names = results.names
    for run in results.runs:
        evidence = {name: score.evidence for name, score in run.scores.items() if score.evidence}
        more = {"evidence": evidence, "transcript": native.export(transcript(store, run))}
        yield json.dumps(_run(results, run, names) | more) + "\n"


def problems(results: ExperimentResults) -> list[str]:
    """Why runs failed or outcomes have no answer, commonest first."""
    runs = results.runs
    failed = Counter(run.error for run in runs if run.ending == "failed")
    unread = Counter(
        (name, score.problem.partition(" It said:")[0])
        for run in runs
        for name, score in run.scores.items()
        if score.problem
    )
    return [
        *(f"{plural(count, 'run')} failed. {why}" for why, count in failed.most_common(2)),
        *(
            f"{name} has no answer in {plural(count, 'run')}. {why}"
            for (name, why), count in unread.most_common(2)
        ),
    ]


def _run(results: ExperimentResults, run: RunRecord, names: list[str]) -> dict[str, object]:
    return {
        "variant": results.plan.variants[run.variant].settings,
        "run": run.run,
        "seed": results.plan.seed_of(run.run),
        "conversation": run.conversation,
        "ending": run.ending,
        "outcomes": {name: run.value(name) for name in names},
    }
