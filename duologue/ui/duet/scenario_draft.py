"""The scenario that is being set up. It is stored as it changes, so a reload loses nothing."""

from collections.abc import Callable

import streamlit as st
from pydantic import ValidationError, field_validator

from duologue.domain.base import Frozen
from duologue.domain.scenario import Role, Scenario
from duologue.ui import state
from duologue.ui.widgets import fields

UNTITLED = "Untitled"

_KEY = "duet_draft"
_MOST_SET_ASIDE = 10


class ScenarioDraft(Frozen):
    scenario: Scenario
    source: str = ""  # The id of the scenario in the library that it began as.
    edited: bool = False  # Since it was loaded or saved.
    set_aside: tuple[Scenario, ...] = ()  # Edited drafts that others replaced, the latest first.

    @field_validator("set_aside", mode="before")
    @classmethod
    def _listed(cls, stored: object) -> object:
        """Version 0.1.0 stored one."""
        return [stored] if isinstance(stored, dict) else stored


def current() -> ScenarioDraft:
    """As stored, so that every tab has the same."""
    stored = state.workspace().store.preferences.get(_KEY) or ""
    if st.session_state.get(_KEY, [None])[0] != stored:
        try:
            draft = ScenarioDraft.model_validate_json(stored)
        except ValidationError:
            draft = ScenarioDraft(scenario=_pair("fonz", "yoda"))
        st.session_state[_KEY] = stored, draft
    held: ScenarioDraft = st.session_state[_KEY][1]
    return held


def key() -> str:
    """The start of a field's key. It changes when all the fields are filled anew."""
    return f"draft-{fields.times_remade(_KEY)}"


def load(scenario: Scenario, source: str = "", *, edited: bool = False) -> None:
    """Fill the fields. What they held is set aside, if it was edited and not saved."""
    old = current()
    aside = [old.scenario, *old.set_aside] if old.edited else old.set_aside
    kept = tuple(other for other in aside if other != scenario)[:_MOST_SET_ASIDE]
    _keep(scenario=scenario, source=source, edited=edited, set_aside=kept)
    fields.remake(_KEY)


def saved(scenario: Scenario, source: str) -> None:
    _keep(edited=False)
    load(scenario, source)


def begin(persona_id: str | None = None) -> None:
    """Start afresh, perhaps with a persona and someone to draw it out."""
    load(_pair("curious", persona_id) if persona_id else _pair("fonz", "yoda"))


def editor() -> Callable[[Callable[[Scenario], Scenario]], None]:
    """What the fields being drawn now call with an edit. It is deaf once they are replaced."""
    drawn = key()

    def edit(alter: Callable[[Scenario], Scenario]) -> None:
        if key() == drawn:
            change(alter(current().scenario))

    return edit


def change(scenario: Scenario) -> None:
    _keep(scenario=scenario, edited=True)


def refill(scenario: Scenario) -> None:
    """Change it in a way that moves rows, so that their fields have to be made anew."""
    change(scenario)
    fields.remake(_KEY)


def _keep(**changes: object) -> None:
    draft = current().model_copy(update=changes)
    state.workspace().store.preferences.set(_KEY, draft.model_dump_json(exclude_defaults=True))


def _pair(a: str, b: str) -> Scenario:
    opening = "So, what brings you here?"
    return Scenario(title=UNTITLED, opening=opening, a=Role(persona=a), b=Role(persona=b))
