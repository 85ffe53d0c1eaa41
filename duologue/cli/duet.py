"""duologue duet: run a scenario."""

import json

import click

from duologue import jobs
from duologue.cli.common import json_option, print_json, printable
from duologue.domain import captions
from duologue.domain.message import Message
from duologue.domain.scenario import MAX_TURNS, SIDES, Scenario
from duologue.errors import DuologueError, ProviderError
from duologue.formats.chats import native
from duologue.library.scenarios import Scenarios
from duologue.library.workspace import Workspace
from duologue.scenes import DuetSession, casting, progress
from duologue.scenes.reading import follow

_COLOURS = {"a": "bright_magenta", "b": "yellow"}


@click.command("duet")
@click.argument("scenario")
@click.option("--model", "-m", help="A model for both sides, as provider:name.")
@click.option("--turns", "-n", type=click.IntRange(1, MAX_TURNS), help="Lines, of both together.")
@click.option(
    "--repeat",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Run it N times, and print each conversation as one line of JSON.",
)
@json_option
def command(
    scenario: str, model: str | None, turns: int | None, repeat: int | None, as_json: bool
) -> None:
    """Run a scenario, stream it, and save it. SCENARIO is a name or a file."""
    workspace = Workspace.local()
    found = Scenarios(workspace).find(scenario)
    for warning in found.warnings:
        click.echo(printable(warning), err=True)
    plan = casting.overridden(found.scenario, model, turns=turns)

    runs = []
    for number in range(1, (repeat or 1) + 1):
        duet = _run(workspace, plan, aloud=not (as_json or repeat))
        if as_json:
            runs.append(native.export(duet.conversation))
            continue
        if repeat:
            click.echo(json.dumps(native.export(duet.conversation)))
        spent = workspace.store.usage.totals(duet.conversation.id)
        counts = captions.counts(spent.input_tokens, spent.output_tokens, spent.estimated)
        which = f"Run {number} of {repeat}: " if repeat else ""
        click.echo(f"{which}{counts} · saved as {duet.conversation.id}", err=True)
    if as_json:
        print_json(runs if repeat else runs[0])


def _run(workspace: Workspace, scenario: Scenario, *, aloud: bool) -> DuetSession:
    duet = DuetSession.new(workspace, scenario)
    for side in SIDES:
        _check_model(workspace, duet.conversation.speakers[side].model)
    duet.play()
    current = None
    try:
        for message, piece in follow(duet):
            if aloud and message.label != progress.HISTORY:
                _print(message, piece, first=message is not current)
                current = message
        cause = duet.error
    except KeyboardInterrupt:
        duet.stop()
        click.echo(err=True)
        cause = "Stopped."
    if duet.saver.error:
        raise duet.saver.error
    if cause:
        raise DuologueError(
            f"{cause} The run is saved as {duet.conversation.id}; resume it in the app."
        )
    return duet


def _check_model(workspace: Workspace, model: str) -> None:
    """Fail before anything is stored, and offer what there is in place of a missing model."""
    try:
        jobs.run(workspace.models.describe(model))
    except ProviderError as error:
        if error.fault != "unknown_model":
            raise
        provider = model.partition(":")[0] + ":"
        listed = workspace.models.listing(wait=5).models
        offer = [name for name in listed if name.startswith(provider)] or listed
        advice = f" Give --model one of these: {', '.join(offer[:20])}." if offer else ""
        raise DuologueError(f"{error}{advice}") from None


def _print(message: Message, piece: str | None, *, first: bool) -> None:
    spoken = message.kind == "speech"
    headed = spoken or message.label == progress.SUMMARY
    if first and headed:
        name = printable(message.name) if spoken else "Summary"
        click.secho(f"{name}: ", fg=_COLOURS.get(message.speaker), bold=True, nl=False)
    if piece is None:
        remarks = "".join(f" [{remark}]" for remark in captions.remarks(message))
        silence = "[Said nothing.]" if message.label == progress.BLANK else ""
        click.secho(printable(f"{silence}{remarks}\n"), dim=True)
    else:
        click.secho(printable(piece if headed else f"[{piece}]"), dim=not headed or None, nl=False)
