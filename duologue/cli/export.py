"""`duologue export`: print a stored conversation."""

import click

from duologue.cli.common import json_option, print_json, printable
from duologue.errors import FormatError
from duologue.formats.chats import markdown, native, openai
from duologue.library.workspace import Workspace


@click.command("export")
@click.argument("id")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["json", "markdown", "openai"]),
    default="json",
    help="Duologue's JSON (the default), Markdown, or OpenAI's fine-tuning JSONL.",
)
@json_option
def command(id: str, kind: str, as_json: bool) -> None:
    """Print the conversation with this ID."""
    if as_json and kind != "json":
        raise click.UsageError(f"Give --json or --format {kind}, not both.")
    store = Workspace.local().store
    conversation, _ = store.conversations.load(id)
    if kind == "json":
        print_json(native.export(conversation, store.blobs))
    elif kind == "markdown":
        click.echo(printable(markdown.dumps(conversation)).encode(), nl=False)
    elif examples := openai.dumps(conversation, store.blobs):
        click.echo(examples, nl=False)
    else:
        raise FormatError("That conversation has no reply yet, so there is nothing to train on.")
