"""The scenarios that someone can run: those that ship, those in their folder and those saved."""

import os
import secrets
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from duologue import formats, paths
from duologue.domain.persona import Persona
from duologue.domain.scenario import Role, Scenario
from duologue.errors import FormatError, NotFoundError
from duologue.formats import stored
from duologue.formats.text.decoding import slug
from duologue.library.personas import Library
from duologue.library.workspace import Workspace

_KIND = "scenario"


@dataclass(frozen=True)
class Entry:
    id: str
    scenario: Scenario
    saved: bool = False  # In the database, and not a file.
    warnings: tuple[str, ...] = ()


class Scenarios:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._documents = workspace.store.documents

    def all(self) -> list[Entry]:
        """The saved ones, newest first, then those in files."""
        return self._saved()[0] + self._files()[0]

    @property
    def problems(self) -> list[str]:
        """The scenarios that did not load, each with its cause."""
        return [*map(str, self.unreadable), *self.broken_files]

    @property
    def unreadable(self) -> list[stored.UnreadableError]:
        return self._saved()[1]

    @property
    def broken_files(self) -> list[str]:
        return self._files()[1]

    def find(self, wanted: str | Path) -> Entry:
        """For the machine's owner a file, with or without its suffix; else an id or a title."""
        if self._workspace.trusted:
            for suffix in ("", ".json", ".toml"):
                if os.path.isfile(path := os.path.expanduser(f"{wanted}{suffix}")):  # noqa: PTH111, PTH113
                    return only_scenario(formats.read_file(Path(path)), Path(path).name)
        entries, name = self.all(), str(wanted).strip().casefold()
        matches = [entry for entry in entries if entry.id.casefold() == name]
        matches += [entry for entry in entries if entry.scenario.title.casefold() == name]
        if not matches:
            known = ", ".join(entry.id for entry in entries[-20:])
            advice = f'There is no scenario or file called "{wanted}". Try one of: {known}.'
            raise NotFoundError(" ".join([advice, *self.problems]))
        return matches[0]

    def casting(self, persona_id: str) -> list[Entry]:
        """Those that take this persona from the library."""
        return [
            e for e in self.all() if any(r.persona == persona_id for r in e.scenario.roles.values())
        ]

    def save(self, scenario: Scenario, id: str | None = None) -> Entry:
        """Save a new version. With no id, or that of a file, save it as a new scenario."""
        if not id or any(entry.id == id for entry in self._files()[0]):
            id = f"{slug(scenario.title)}-{secrets.token_hex(4)}"
        body = scenario.model_dump_json(exclude_defaults=True)
        self._documents.put(_KIND, id, scenario.title, body)
        return Entry(id, scenario, saved=True)

    def delete(self, id: str) -> None:
        self._documents.delete(_KIND, id)

    def _saved(self) -> tuple[list[Entry], list[stored.UnreadableError]]:
        return stored.sift(
            self._documents.all(_KIND),
            lambda document: Entry(document.id, stored.loads(document, Scenario), saved=True),
        )

    def _files(self) -> tuple[list[Entry], list[str]]:
        entries: dict[str, Entry] = {}
        problems = []
        for root in [paths.APP, paths.home()] if self._workspace.trusted else [paths.APP]:
            for path in sorted((root / "personas" / "scenarios").glob("[!.]*.toml")):
                id = f"my-{path.stem}" if path.stem in entries else path.stem
                try:
                    entries[id] = Entry(id, _load(path, path.stat().st_mtime_ns))
                except (FormatError, OSError) as error:
                    problems.append(f"{path.name}: {error}")
        return list(entries.values()), problems


@lru_cache(maxsize=256)
def _load(path: Path, changed: int) -> Scenario:
    return only_scenario(formats.read_file(path), path.name).scenario


def only_scenario(found: formats.Found, name: str) -> Entry:
    """The scenario in a file. For a saved run, it is the one that the run was made from."""
    for item in found.items:
        scenario = getattr(item.value, "scenario", item.value)
        if isinstance(scenario, Scenario):
            return Entry("", scenario, warnings=tuple(item.warnings))
    raise FormatError(f"{name} holds no scenario. Choose a scenario's TOML or a two-AI config.")


def persona_of(library: Library, role: Role) -> tuple[Persona, str]:
    """A role's persona, and its id in the library. A name is never taken for a file's."""
    if isinstance(role.persona, Persona):
        return role.persona, ""
    entries, name = library.personas(), role.persona.casefold()
    matches = [entry for entry in entries if entry.id.casefold() == name]
    matches += [entry for entry in entries if entry.persona.name.casefold() == name]
    if not matches:
        raise NotFoundError(
            f'The scenario casts "{role.persona}", who is not in the library. '
            "Add that persona, or name another."
        )
    return matches[0].persona, matches[0].id


def self_contained(library: Library, scenario: Scenario) -> Scenario:
    """The scenario with its personas written out, so that it runs for anyone."""
    for side in scenario.roles:
        scenario = scenario.recast(side, persona=persona_of(library, scenario.roles[side])[0])
    return scenario
