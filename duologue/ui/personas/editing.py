"""A persona that is being edited. It outlives a page change, which a widget's value does not."""

import secrets
from dataclasses import dataclass, field
from typing import Any, NoReturn

import streamlit as st
from pydantic import ValidationError

from duologue.domain.persona import Persona
from duologue.errors import FormatError, explain
from duologue.library.shelf import Entry
from duologue.ui import state

#: Stands for the id of a persona that has not been saved yet.
NEW = "+"


@dataclass
class Draft:
    """All of a persona's fields, so those that the editor does not show are kept."""

    entry: Entry[Persona]  # What it began from.
    fields: dict[str, Any]
    _stamp: str = field(default_factory=lambda: secrets.token_hex(4))

    @property
    def edited(self) -> bool:
        return self.fields != dict(self.entry.value)

    def unchecked(self) -> Persona:
        return self.entry.value.model_copy(update=self.fields)

    def persona(self) -> Persona:
        if not self.fields["name"].strip():
            raise FormatError("Give the persona a name.")
        try:
            return Persona(**self.fields)
        except ValidationError as error:
            raise FormatError(f"{explain(error)}.") from None

    def key(self, name: str) -> str:
        return f"{name}-{self._stamp}"

    def change(self, **fields: object) -> None:
        """Set fields from outside their widgets, which are then drawn anew."""
        self.fields.update(fields)
        self._stamp = secrets.token_hex(4)


def draft_of(persona_id: str) -> Draft:
    """The unsaved edits to a persona, or else the persona as it now is."""
    drafts: dict[str, Draft] = st.session_state.setdefault("drafts", {})
    held = drafts.get(persona_id)
    if held and held.edited:
        return held
    blank = Entry.of(NEW, Persona(name="New persona", system=""))
    entry = blank if persona_id == NEW else state.workspace().personas.entry(persona_id)
    if not held or held.entry != entry:
        held = drafts[persona_id] = Draft(entry, dict(entry.value))
    return held


def discard(persona_id: str) -> None:
    st.session_state.get("drafts", {}).pop(persona_id, None)


def show(persona_id: str | None, prompt: str = "") -> None:
    """Turn the page to a persona's editor, or with None to the gallery."""
    st.query_params.from_dict({"p": persona_id} if persona_id else {})
    if persona_id and prompt:
        draft_of(persona_id).change(system=prompt)


def has_edits(persona_id: str) -> bool:
    held: Draft | None = st.session_state.get("drafts", {}).get(persona_id)
    return bool(held and held.edited)


def origin(entry: Entry[Persona]) -> str:
    if entry.saved:
        return f"Yours · version {entry.version}"
    if entry.id == NEW:
        return "Not saved yet"
    return "Comes with Duologue" if entry.shipped else "From your personas folder"


def start_duet(persona_id: str) -> NoReturn:
    st.switch_page(state.PAGES["duet"], query_params={"persona": persona_id})
