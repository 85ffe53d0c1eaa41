"""duologue duet: run a scenario."""

import json

import click

from duologue import jobs
from duologue.cli.common import json_option, print_json, printable
from duologue.domain import captions
from duologue.domain.message import Message
from duologue.domain.parts import Text
from duologue.domain.scenario import MAX_TURNS, Scenario
from duologue.engine.events import Delta, Event, Finished, Replaced, Waiting, events_of
from duologue.errors import DuologueError, ProviderError
from duologue.formats.chats import native
from duologue.library.workspace import Workspace
from duologue.scenes import casting
from duologue.scenes.session import SceneSession

_COLOURS = ("bright_magenta", "yellow", "cyan", "green", "bright_blue", "red", "magenta", "white")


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
    found = workspace.scenarios.find(scenario)
    for warning in found.warnings:
        click.echo(printable(warning), err=True)
    plan = casting.overridden(found.value, model, turns=turns)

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


def _run(workspace: Workspace, scenario: Scenario, *, aloud: bool) -> SceneSession:
    duet = SceneSession.new(workspace, scenario)
    for speaker in duet.conversation.speakers.values():
        _check_model(workspace, speaker.model)
    printer = _Printer(duet, aloud)
    try:
        for message in duet.conversation.branch():
            for event in [*events_of(message), Finished(message)]:
                printer.show(event)
        with duet.listen() as events:
            duet.play()
            for event in events:
                printer.show(event)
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


class _Printer:
    """Prints a scene as a script, and on standard error why it is held up."""

    def __init__(self, duet: SceneSession, aloud: bool) -> None:
        self._colours = dict(zip(duet.conversation.speakers, _COLOURS, strict=False))
        self._aloud = aloud
        self._open = False  # Whether a line has been begun.

    def show(self, event: Event) -> None:
        match event:
            case Waiting(reason) if reason:
                click.echo(printable(reason), err=True)
            case Delta(message, Text(text)) if self._shows(message):
                headed = self._begin(message)
                click.secho(
                    printable(text if headed else f"[{text}]"), dim=not headed or None, nl=False
                )
            case Replaced() if self._open:
                click.echo("\n")
            case Finished(message) if self._shows(message) and (
                self._open or message.label == "blank"
            ):
                self._begin(message)
                remarks = "".join(f" [{remark}]" for remark in captions.remarks(message))
                silence = "[Said nothing.]" if message.label == "blank" else ""
                click.secho(printable(f"{silence}{remarks}\n"), dim=True)
                self._open = False

    def _shows(self, message: Message) -> bool:
        return self._aloud and message.label != "history"

    def _begin(self, message: Message) -> bool:
        """Returns whether the line has a heading."""
        headed = message.kind == "speech" or message.label == "summary"
        if headed and not self._open:
            colour = self._colours.get(message.speaker)
            click.secho(f"{printable(message.name)}: ", fg=colour, bold=True, nl=False)
        self._open = True
        return headed
