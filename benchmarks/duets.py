"""Duets on a real model: a long one in a small window, and the stuck detector's record.

    python -m benchmarks.duets window ollama:MODEL
    python -m benchmarks.duets stuck ollama:MODEL --runs 10 > runs.md

It stores nothing. `stuck` prints every run, with its nudges, to be read and judged.
"""

import click

from duologue.domain.scenario import Scenario
from duologue.formats.chats import markdown
from duologue.library.workspace import Workspace
from duologue.request import briefing
from duologue.request.replay import what_was_sent
from duologue.scenes import casting, progress
from duologue.scenes.session import SceneSession

WINDOW = 2048
REPLY_LIMIT = 60


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("model")
def window(model: str) -> None:
    """200 turns in a 2,048-token window. Exits 1 if a request overflows or loses its persona."""
    workspace = Workspace.scratch()
    scenario = workspace.scenarios.find("interrogation").value
    duet = perform(workspace, scenario.altered(turns=200, nudge=False), model)
    turns = progress.turns(duet.conversation)
    fullest = retried = briefed = 0
    cuts = set()
    for message in turns:
        receipt, sent = message.receipt, what_was_sent(duet.conversation, message)
        assert receipt and receipt.recipe and sent
        if usage := receipt.usage:
            fullest = max(fullest, usage.input_tokens + usage.output_tokens)
        retried += any("too long" in notice for notice in receipt.notices)
        briefed += (
            sent.turns[0]["content"] == briefing.briefed(duet.conversation, message.speaker).system
        )
        cuts.add((message.speaker, receipt.recipe.first))
    estimated = sum(not m.receipt.usage or m.receipt.usage.estimated for m in turns)
    click.echo(f"Turns: {len(turns)}, of which {estimated} had no count from the server")
    click.echo(f"Fullest request with its reply: {fullest:,} of {WINDOW:,} tokens")
    click.echo(f"Requests that began with the speaker's whole prompt: {briefed}")
    click.echo(f"Requests refused as too long: {retried}")
    click.echo(f"Times that history was cut: {len(cuts) - len(duet.scenario.roles)}")
    if retried or fullest > WINDOW or briefed != 200:
        raise SystemExit(1)


@main.command()
@click.argument("model")
@click.option("--runs", default=20)
@click.option("--turns", default=20)
def stuck(model: str, runs: int, turns: int) -> None:
    """Run the shipped scenarios in turn, and count what the detector did."""
    workspace = Workspace.scratch()
    shipped = [entry.value for entry in workspace.scenarios.all()]
    fired = []
    for number in range(runs):
        scenario = shipped[number % len(shipped)].altered(turns=turns, summary=False)
        duet = perform(workspace, scenario, model)
        notes = [message.label for message in duet.conversation.branch()]
        fired.append(notes.count("nudge") + notes.count("wrap-up"))
        click.echo(markdown.dumps(duet.conversation))
    click.echo(f"It fired {sum(fired)} times, in {sum(map(bool, fired))} of {runs} runs.")


def perform(workspace: Workspace, scenario: Scenario, model: str) -> SceneSession:
    for side in scenario.roles:
        scenario = scenario.recast(side, window=WINDOW, max_tokens=REPLY_LIMIT)
    duet = SceneSession.new(workspace, casting.with_models(workspace, scenario, model))
    duet.play()
    duet.job.result()
    if duet.error:
        raise click.ClickException(f"Turn {duet.progress.turn + 1}: {duet.error}")
    return duet


if __name__ == "__main__":
    main()
