"""`duologue import`: store what other tools' files hold."""

import sys
from pathlib import Path

import click

from duologue import formats
from duologue.cli.common import json_option, print_json, printable
from duologue.errors import FormatError, LimitError
from duologue.library import importer
from duologue.library.importer import Imported
from duologue.library.workspace import Workspace

_STEPS = 1000


@click.command("import")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE..."
)
@click.option("--save-keys", is_flag=True, help="Save the keys of any connections in the files.")
@json_option
def command(files: tuple[Path, ...], save_keys: bool, as_json: bool) -> None:
    """Store the personas, scenarios, conversations and connections in each FILE.

    The format is told from the content. A file that cannot be read changes nothing, and the
    others are still imported.
    """
    listing = []
    failures = []
    for path in files:
        try:
            results, left_out = _import(path, save_keys)
        except (FormatError, LimitError) as error:
            failures.append(str(error))
            continue
        notes = [f"Left out of {path.name}: {cause}" for cause in left_out]
        if as_json:
            results[0].warnings.extend(notes)
        else:
            _describe(results, notes)
        listing += [
            {"kind": r.kind, "id": r.id, "name": r.name, "warnings": r.warnings} for r in results
        ]
    if as_json and listing:
        print_json(listing)
    if failures:
        raise FormatError("\n".join(failures))


def _import(path: Path, save_keys: bool) -> tuple[list[Imported], list[str]]:
    with click.progressbar(
        length=_STEPS, label=printable(path.name), file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:

        def reach(share: float) -> None:
            if (steps := int(share * _STEPS) - bar.pos) > 0:
                bar.update(steps)

        found = formats.read_file(path, lambda share: reach(share / 2))
        results = importer.store(
            Workspace.local(), found.items, lambda share: reach((1 + share) / 2), save_keys
        )
    return results, found.left_out


def _describe(results: list[Imported], notes: list[str]) -> None:
    for result in results:
        click.echo(printable(f"{result.kind:<12}  {result.id}  {' '.join(result.name.split())}"))
        for warning in result.warnings:
            click.echo(printable(f"    {warning}"))
    for note in notes:
        click.echo(printable(note), err=True)
