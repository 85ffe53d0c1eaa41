"""A character card's `character_book`, to and from a persona's lore."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationError

from duologue.domain.lorebook import Lorebook, LoreEntry
from duologue.errors import explain
from duologue.formats.found import Record
from duologue.formats.loose import Count, Flag, Loose, Number, get
from duologue.formats.text.decoding import unix_lines

#: A list of short texts, which people also type as one text with commas.
Words = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
    AfterValidator(lambda words: tuple(filter(None, map(str.strip, words)))),
]

_DECORATORS = re.compile(r"(?:\s*+@@.*+)*+")


class _Book(Loose):
    entries: tuple[Any, ...] | Record = ()
    scan_depth: Count = None
    token_budget: Count = None
    recursive_scanning: Flag = None


class _Entry(Loose):
    content: str = ""
    keys: Words = ()
    secondary_keys: Words = ()
    enabled: Flag = None
    constant: Flag = None
    selective: Flag = None
    case_sensitive: Flag = None
    position: str = ""
    insertion_order: Number = None
    priority: Number = None
    extensions: Any = None


def read(value: object) -> tuple[Lorebook, list[str]]:
    """The entries that are switched on, and a warning for each that could not be kept whole."""
    book = _Book.model_validate(value or {})
    listed = book.entries.values() if isinstance(book.entries, dict) else book.entries
    entries, warnings = [], []
    for number, listing in enumerate(listed, 1):
        try:
            entry = _Entry.model_validate(listing)
            lore = _lore(entry)
        except ValidationError as error:
            warnings.append(f"Lorebook entry {number} was left out: {explain(error)}.")
            continue
        if entry.enabled is False or not lore.content:
            continue
        if lore.also and get(entry.extensions, "selectivelogic") not in (None, 0, "0"):
            lore = lore.model_copy(update={"also": ()})
            warnings.append(
                f"Lorebook entry {number} combines its secondary keys in a way that Duologue "
                "does not, so its main keys alone call it up."
            )
        entries.append(lore)
    return Lorebook(
        entries=tuple(entries),
        scan_depth=Lorebook().scan_depth if book.scan_depth is None else max(book.scan_depth, 0),
        token_budget=max(book.token_budget or 0, 0) or None,
        recursive=bool(book.recursive_scanning),
    ), warnings


def write(book: Lorebook) -> Record:
    entries = [
        {
            "id": number,
            "keys": list(entry.keys),
            "secondary_keys": list(entry.also),
            "selective": bool(entry.also),
            "content": entry.content,
            "enabled": True,
            "constant": entry.constant,
            "case_sensitive": entry.case_sensitive,
            "position": f"{entry.position}_char",
            "insertion_order": entry.order,
            "priority": entry.priority,
            "use_regex": False,
            "extensions": {},
        }
        for number, entry in enumerate(book.entries)
    ]
    budget = {"token_budget": book.token_budget} if book.token_budget else {}
    settings = {"scan_depth": book.scan_depth, "recursive_scanning": book.recursive, **budget}
    return {**settings, "extensions": {}, "entries": entries}


def _lore(entry: _Entry) -> LoreEntry:
    return LoreEntry(
        content=_DECORATORS.sub("", unix_lines(entry.content), count=1).strip(),
        keys=entry.keys,
        also=entry.secondary_keys if entry.selective else (),
        constant=bool(entry.constant),
        case_sensitive=bool(entry.case_sensitive or get(entry.extensions, "case_sensitive")),
        position="before" if entry.position.strip().lower() == "before_char" else "after",
        order=entry.insertion_order or 0,
        priority=entry.priority or 0,
    )
