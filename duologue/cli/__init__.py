"""The `duologue` command. Each subcommand is a module here, loaded only when it is asked for."""

import atexit
import gc
import importlib
import io
import sys
from typing import Any

import click

#: Each command's module, and its line in the help, which is here so that --help loads none.
_COMMANDS = {
    "ask": ("ask", "Send one message, and stream the reply."),
    "check": ("check", "Run a persona's checks."),
    "duet": ("duet", "Run a scenario."),
    "experiment": ("experiment", "Run a scenario many times, and count what happened."),
    "export": ("export", "Print a stored conversation."),
    "import": ("import_", "Store what other tools' files hold."),
    "models": ("models", "List the models within reach."),
    "token": ("token", "Print a new bearer token for /v1."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        gc.disable()  # What is imported stays for good, so it is never searched for garbage.
        module = importlib.import_module(f"{__name__}.{_COMMANDS[cmd_name][0]}")
        gc.freeze()
        gc.enable()
        command: click.Command = module.command
        return command

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Pipes carry UTF-8, whatever the system's code page."""
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
                reading = stream is sys.stdin  # Then bad bytes are kept, to be refused by name.
                stream.reconfigure(
                    encoding="utf-8-sig" if reading else "utf-8",
                    errors="surrogateescape" if reading else "replace",
                )
        # Collecting as often as usual, and at exit, would take a quarter of a short command's time.
        gc.set_threshold(100_000, 20)
        atexit.register(gc.freeze)
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> object:
        from duologue.cli.common import printable
        from duologue.errors import DuologueError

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
