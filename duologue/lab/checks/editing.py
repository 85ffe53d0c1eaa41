"""Changing a persona's checks or reminder in the library."""

from contextlib import suppress

from duologue.domain.check import Check
from duologue.domain.conversation import Speaker
from duologue.domain.persona import Persona
from duologue.errors import LimitError, NotFoundError
from duologue.formats.text.decoding import slug
from duologue.lab import rules
from duologue.lab.checks.plan import MAX_CHECKS
from duologue.library.shelf import Entry, Shelf


def working_copy(library: Shelf[Persona], speaker: Speaker) -> Entry[Persona]:
    """The persona that a speaker's checks belong to, which may not be saved yet.

    A persona from a file, or one that is not in the library, gets a saved copy. That copy's id
    follows from the original, so that each later change finds the same one.
    """
    persona = speaker.persona
    copy_id = f"{slug(persona.name)}-{persona.prompt_only().fingerprint()[:8]}"
    with suppress(NotFoundError):
        entry = library.entry(speaker.persona_id)
        if entry.saved:
            return entry
        persona, copy_id = entry.value, f"{entry.id}-checked"
    with suppress(NotFoundError):
        return library.entry(copy_id)
    return Entry.of(copy_id, persona)


def change(library: Shelf[Persona], speaker: Speaker, **fields: object) -> Entry[Persona]:
    entry = working_copy(library, speaker)
    changed = entry.value.model_copy(update=fields)
    return entry if entry.saved and changed == entry.value else library.save(changed, entry.id)


def put_check(
    library: Shelf[Persona], speaker: Speaker, new: Check | None, *, replacing: Check | None = None
) -> Entry[Persona]:
    """Add, replace or, with no `new` check, remove one. The same check is never held twice."""
    checks: list[Check | None] = list(working_copy(library, speaker).value.checks)
    if replacing in checks:
        checks[checks.index(replacing)] = new
    else:
        checks.append(new)
    kept = tuple(dict.fromkeys(filter(None, checks)))
    if new:
        rules.validate(new)
        if len(kept) > MAX_CHECKS:
            raise LimitError(f"A persona may have {MAX_CHECKS} checks. Remove one first.")
    return change(library, speaker, checks=kept)
