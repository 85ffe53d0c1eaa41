"""duologue token: bearer tokens for /v1."""

import click

from duologue.cli.common import printable
from duologue.errors import NotFoundError
from duologue.library.workspace import Workspace
from duologue.store.access import Token


@click.command("token")
@click.option("--name", default=Token().name, help="What it is for, to know it by later.")
@click.option("--persona", "personas", multiple=True, help="Hold it to this one. Repeatable.")
@click.option("--daily-tokens", type=click.IntRange(1), help="The most that it may use in a day.")
@click.option("--save", is_flag=True, help="Store its conversations.")
@click.option("--list", "listing", is_flag=True, help="List the tokens, and make none.")
@click.option("--revoke", metavar="ID", help="Revoke a token, and make none.")
def command(
    name: str,
    personas: tuple[str, ...],
    daily_tokens: int | None,
    save: bool,
    listing: bool,
    revoke: str | None,
) -> None:
    """Print a new bearer token for /v1, and nothing else. It cannot be shown again."""
    workspace = Workspace.local()
    tokens = workspace.store.tokens
    if revoke:
        tokens.revoke(revoke)
    elif listing:
        for token in tokens.all():
            click.echo(printable(f"{token.id}  {token.name}  {token.terms}"))
    else:
        ids = [workspace.personas.find(persona).id for persona in personas]
        if not all(ids):
            raise NotFoundError("Only personas in the library are served. Import that file first.")
        token = Token().altered(name=name, personas=ids, daily_tokens=daily_tokens, saves=save)
        click.echo(tokens.create(token))
