"""Does a reminder keep Terse terse? The run that docs/checks.md shows.

    python benchmarks/reminder.py MODEL PARTNER_MODEL

The run is stored like any other, so the Checks page can open it.
"""

import sys

from duologue.domain.conversation import Speaker
from duologue.lab.checks import report, stats
from duologue.lab.checks.batch import CheckBatch
from duologue.lab.checks.plan import PARTNER, CheckPlan, variants_of
from duologue.library.workspace import Workspace


def main(model: str, partner_model: str) -> None:
    workspace = Workspace.local()
    terse, partner = map(workspace.personas.get, ("terse", PARTNER))
    reminded = Speaker(
        persona=terse, persona_id="terse", model=model, temperature=0.7, max_tokens=40
    )
    plain = reminded.altered(persona=terse.model_copy(update={"reminder": ""}))
    plan = CheckPlan(
        variants=variants_of([plain, reminded]),
        checks=terse.checks,
        samples=4,
        turns=8,
        every=2,
        partner=reminded.altered(persona=partner, persona_id=PARTNER, model=partner_model),
    )
    run = CheckBatch.start(workspace, plan)
    run.job.result()
    for at, variant in enumerate(plan.variants):
        rates = {f"turn {turn}": rate for turn, rate in stats.by_turn(run.results, at).items()}
        rates["overall"] = stats.rate(run.results, run.results.select(variant=at))
        print(f"{variant.label}: {report.spend(run.results, at)}")
        for name, rate in rates.items():
            print(f"  {name}: {report.tally(rate)}, {report.bounds(rate)}")
    print(stats.compare(run.results).text)


if __name__ == "__main__":
    main(*sys.argv[1:])
