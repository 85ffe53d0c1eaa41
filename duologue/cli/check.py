"""duologue check: run a persona's checks, with an exit status that can guard a prompt in CI."""

import sys
from collections import defaultdict
from collections.abc import Iterator

import click

from duologue.cli.common import json_option, print_json, printable
from duologue.domain import captions
from duologue.engine.chat import cast
from duologue.errors import DuologueError
from duologue.lab import rules
from duologue.lab.checks import report, stats
from duologue.lab.checks.estimate import estimate
from duologue.lab.checks.plan import PARTNER, Plan, variants_of
from duologue.lab.checks.results import Answer, Results
from duologue.lab.checks.run import Run
from duologue.library.workspace import Workspace

_EXITS = {"pass": 0, "fail": 1, "no result": 2}
_SHOWN = 10  # Failures printed in full.


@click.command("check")
@click.argument("persona")
@click.option("--model", "-m", help="A model, as provider:name.")
@click.option("--turns", type=click.IntRange(0), default=0, help="Add a conversation this long.")
@click.option("--every", type=click.IntRange(1), help="Turns between one asking and the next.")
@click.option("--partner", default=PARTNER, help="The persona that drives that conversation.")
@click.option("--samples", type=click.IntRange(1), default=1, help="Times to do it all.")
@click.option("--judge", help="The model for judged checks. The default is the one being checked.")
@click.option("--temperature", "-t", type=click.FloatRange(0, 2))
@click.option("--max-tokens", type=click.IntRange(1), help="The reply limit.")
@json_option
def command(
    persona: str,
    turns: int,
    every: int | None,
    partner: str,
    samples: int,
    judge: str | None,
    as_json: bool,
    **settings: object,
) -> None:
    """Run a persona's checks. Exits 1 if one fails, and 2 if one has no result."""
    try:
        workspace = Workspace.local()
        entry = workspace.personas.find(persona)
        given = {name: value for name, value in settings.items() if value is not None}
        speaker = cast(workspace, entry.value, entry.id).altered(**given)
        driver = None
        if turns:
            driver = cast(workspace, workspace.personas.find(partner).value)
            driver = driver.altered(model=speaker.model, max_tokens=given.get("max_tokens"))
        plan = Plan(
            variants=variants_of([speaker]),
            checks=entry.value.checks,
            samples=samples,
            turns=turns,
            every=every,
            partner=driver,
            judge=judge or speaker.model,
            user_name=workspace.user_name(),
        )
        results = _run(workspace, plan)
    except DuologueError as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(_EXITS["no result"])

    if as_json:
        print_json(report.as_json(results))
    else:
        click.echo(printable("\n".join(_lines(results))))
    for why, count in results.problems()[:3]:
        click.echo(printable(f"No result for {count:,}: {why}"), err=True)
    sys.exit(_EXITS[results.outcome])


def _run(workspace: Workspace, plan: Plan) -> Results:
    """Show progress on a terminal. Ctrl-C stops the run and keeps what it has."""
    watched = sys.stderr.isatty()
    if watched:
        click.echo(printable(str(estimate(plan, workspace.models))), err=True)
    run = Run(workspace, plan)
    try:
        while not run.job.wait(0.2):
            if watched:
                click.echo(f"\r{run.progress:4.0%}\r", nl=False, err=True)
    except KeyboardInterrupt:
        run.job.stop()
    if run.unsaved:
        click.echo(printable(f"The results were not stored. {run.unsaved}"), err=True)
    return run.results


def _lines(results: Results) -> Iterator[str]:
    plan = results.plan
    cells: dict[tuple[int, int], list[Answer]] = defaultdict(list)
    for answer in results.answers:
        cells[answer.turn, answer.question].append(answer)
    rows = [("Turn", "Result", "Passed", "Question", "Rules")]
    for (turn, at), answers in sorted(cells.items()):
        outcomes = [answer.outcome for answer in answers]
        passed = f"{outcomes.count('pass')}/{len(outcomes) - outcomes.count('no result')}"
        check = plan.checks[at]
        asked = (captions.clip(check.ask, 40), captions.clip(rules.summary(check), 60))
        rows.append((str(turn), rules.overall(outcomes), passed, *asked))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    judged = f", model-judged by {plan.judge} where marked" * bool(plan.judged)
    yield f"{plan.name} on {plan.variants[0].speaker.model}{judged}\n"
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    for answer in [answer for answer in results.answers if answer.outcome == "fail"][:_SHOWN]:
        yield f"\nTurn {answer.turn}: {captions.clip(plan.questions[answer.question], 200)}"
        yield f"  > {captions.clip(answer.text, 200)}"
        yield from (f"  {captions.clip(reason, 200)}" for reason in report.reasons(results, answer))
    rate = stats.rate(results, results.answers)
    ending = "" if results.head.state == "finished" else " · the run did not finish"
    yield f"\n{report.tally(rate)} · {report.Spend.of(results.receipts)}{ending}"
