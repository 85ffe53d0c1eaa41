"""The `duologue` command. Each subcommand is a module here, loaded only when it is asked for."""

import importlib

import click

from duologue.errors import DuologueError

_MODULES = {
    "ask": "ask",
    "check": "check",
    "duet": "duet",
    "export": "export",
    "import": "import_",
    "models": "models",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> object:
        from duologue.cli.common import printable

        try:
            return super().invoke(ctx)
        except DuologueError as error:
            raise click.ClickException(printable(str(error))) from None


@click.group(cls=_Commands, invoke_without_command=True)
@click.option("--host", help="The address to listen on. The default is this computer alone.")
@click.option("--port", type=click.IntRange(1, 65535), help="The port. The default is 8501.")
@click.version_option(package_name="duologue")
@click.pass_context
def main(ctx: click.Context, host: str | None, port: int | None) -> None:
    """Write LLM personas, chat with them, and watch two of them talk.

    With no command, this starts the web app.
    """
    if ctx.invoked_subcommand is None:
        from duologue.launcher import serve

        serve(host, port)
