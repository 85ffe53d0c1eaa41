"""The personas that someone can use: those that ship, those in their folder and those saved."""

import secrets
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from duologue import paths
from duologue.domain.persona import Persona
from duologue.errors import FormatError, LimitError, NotFoundError, explain
from duologue.formats import limits, read_file, stored
from duologue.formats.personas import persona_toml
from duologue.formats.text.decoding import ASSUMED, decode, slug
from duologue.store import Document, Store

_KIND = "persona"


@dataclass(frozen=True)
class Entry:
    id: str
    persona: Persona
    shipped: bool = False
    version: int = 0  # Counts saves from 1. A persona that is read from a file has none.
    created: float = 0  # When this version was saved.

    @property
    def saved(self) -> bool:
        """Whether it is in the database. Duologue never changes or deletes a persona's file."""
        return self.version > 0


class Library:
    def __init__(self, store: Store, trusted: bool = True) -> None:
        self._store = store
        self._trusted = trusted
        self._parsed: dict[tuple[str, int, float], Entry] = {}

    def personas(self) -> list[Entry]:
        """The saved ones, newest first, then those in files."""
        saved, _ = stored.sift(self._store.documents.all(_KIND), self._entry)
        self._parsed = {(entry.id, entry.version, entry.created): entry for entry in saved}
        return saved + self._files()[0]

    @property
    def problems(self) -> list[str]:
        """The personas that did not load, each with its cause."""
        return [*map(str, self.unreadable), *self.broken_files]

    @property
    def unreadable(self) -> list[stored.UnreadableError]:
        return stored.sift(self._store.documents.all(_KIND), self._entry)[1]

    @property
    def broken_files(self) -> list[str]:
        return self._files()[1]

    def entry(self, id: str) -> Entry:
        for entry in self._files()[0]:
            if entry.id == id:
                return entry
        try:
            document = self._store.documents.get(_KIND, id)
        except NotFoundError:
            raise NotFoundError("That persona is not in the library. Choose another.") from None
        return self._entry(document)

    def persona(self, id: str) -> Persona:
        return self.entry(id).persona

    def find_persona(self, wanted: str | Path) -> Entry:
        """A persona by id or by name or, for the machine's owner, from a file of any format."""
        if isinstance(wanted, str):
            entries = self.personas()
            named = [e for e in entries if e.persona.name.casefold() == wanted.strip().casefold()]
            matches = (
                [entry for entry in entries if entry.id == wanted]
                or [entry for entry in named if entry.saved]
                or named
                or [entry for entry in entries if entry.id == wanted.strip().lower()]
            )
            if len(matches) > 1:
                ids = ", ".join(entry.id for entry in matches)
                raise NotFoundError(f'Several personas are called "{wanted}". Use an id: {ids}.')
            if matches:
                return matches[0]
        if self._trusted and (path := _existing(wanted)):
            return Entry("", _only_persona(path))
        known = ", ".join(entry.id for entry in self._files()[0])
        advice = f'There is no persona or file called "{wanted}". Try one of: {known}.'
        raise NotFoundError(" ".join([advice, *self.problems]))

    def save_persona(self, persona: Persona, id: str | None = None) -> Entry:
        """Save a new version. With no id, or that of a file, save it as a new persona."""
        if not id or any(entry.id == id for entry in self._files()[0]):
            id = f"{slug(persona.name)}-{secrets.token_hex(4)}"
        body = persona.model_dump_json(exclude_defaults=True)
        try:  # An edited copy is unchecked, and might not load again.
            Persona.model_validate_json(body)
        except ValidationError as error:
            raise FormatError(f"The persona cannot be saved. {explain(error)}.") from None
        version = self._store.documents.put(_KIND, id, persona.name, body)
        return self._entry(self._store.documents.get(_KIND, id, version))

    def persona_versions(self, id: str) -> list[Entry]:
        """Every readable save of a persona, newest first."""
        return stored.sift(self._store.documents.versions(_KIND, id), self._entry)[0]

    def delete_persona(self, id: str) -> None:
        """Delete a saved persona and its versions. Conversations keep their own copies."""
        if not self._store.documents.versions(_KIND, id) and not self.entry(id).saved:
            raise FormatError("That persona comes from a file. Remove the file to be rid of it.")
        self._store.documents.delete(_KIND, id)

    def _entry(self, document: Document) -> Entry:
        return self._parsed.get((document.id, document.version, document.created)) or Entry(
            document.id,
            stored.loads(document, Persona),
            version=document.version,
            created=document.created,
        )

    def _files(self) -> tuple[list[Entry], list[str]]:
        shipped = paths.APP / "personas"
        entries: dict[str, Entry] = {}
        problems = []
        for folder in [shipped, paths.home() / "personas"] if self._trusted else [shipped]:
            for path in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]")):
                id = f"my-{path.stem}" if path.stem in entries else path.stem
                loaded = _load(path)
                if isinstance(loaded, Persona):
                    entries[id] = Entry(id, loaded, shipped=folder == shipped)
                else:
                    problems.append(f"{path if self._trusted else path.name}: {loaded}")
        return list(entries.values()), problems


def _load(path: Path) -> Persona | str:
    """The persona in a TOML file, or why there is none."""
    try:
        status = path.stat()
        return _parse(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        return f"It could not be opened: {error.strerror}."


@lru_cache(maxsize=2048)
def _parse(path: Path, changed: int, size: int) -> Persona | str:
    try:
        limits.check_size(size, limits.PERSONA, "It")
        return persona_toml.loads(decode(path.read_bytes()))
    except (FormatError, LimitError) as error:
        return str(error)


def _existing(name: str | Path) -> Path | None:
    try:
        path = Path(name).expanduser()
        return path if path.is_file() else None
    except (OSError, RuntimeError):  # A name that is too long, or an unknown user's home.
        return None


def _only_persona(path: Path) -> Persona:
    items = read_file(path).items
    personas = [item.value for item in items if isinstance(item.value, Persona)]
    if len(personas) != 1:
        raise FormatError(
            f"{path.name} holds {len(personas) or 'no'} personas, and one is needed. "
            "Use duologue import to store what it holds."
        )
    if ASSUMED in items[0].warnings:
        warnings.warn(f"{path.name}: {ASSUMED}", UnicodeWarning, stacklevel=1)
    return personas[0]
