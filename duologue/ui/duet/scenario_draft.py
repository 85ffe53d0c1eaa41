"""The scenario that is being set up. It is stored as it changes, so a reload loses nothing."""

from collections import Counter
from collections.abc import Callable

import streamlit as st
from pydantic import ValidationError

from duologue.domain.base import Frozen
from duologue.domain.message import SpeakerId
from duologue.domain.scenario import Role, Scenario
from duologue.ui import state

UNTITLED = "Untitled"

_KEY = "duet_draft"


class Draft(Frozen):
    scenario: Scenario
    source: str = ""  # The id of the scenario in the library that it began as.
    edited: bool = False  # Since it was loaded or saved.
    set_aside: Scenario | None = None  # The last edited draft that another took the place of.


def current() -> Draft:
    if _KEY not in st.session_state:
        try:
            stored = state.workspace().store.preferences.get(_KEY)
            st.session_state[_KEY] = Draft.model_validate_json(stored or "")
        except ValidationError:
            st.session_state[_KEY] = Draft(scenario=_pair("fonz", "yoda"))
    draft: Draft = st.session_state[_KEY]
    return draft


def key(side: SpeakerId | None = None) -> str:
    """The start of a field's key. It changes when the fields are filled from elsewhere.

    Otherwise a browser that has yet to be told sends the old values back, as if they were edits.
    """
    return f"draft-{_fillings()[None]}" + (f"-{side}{_fillings()[side]}" if side else "")


def load(scenario: Scenario, source: str = "", *, edited: bool = False) -> None:
    """Fill the fields. What they held is set aside, if it was edited and not saved."""
    old = current()
    earlier = None if old.set_aside == scenario else old.set_aside
    _fillings()[None] += 1
    aside = old.scenario if old.edited else earlier
    _keep(scenario=scenario, source=source, edited=edited, set_aside=aside)


def saved(scenario: Scenario, source: str) -> None:
    _keep(edited=False)
    load(scenario, source)


def begin(persona_id: str | None = None) -> None:
    """Start afresh, perhaps with a persona and someone to draw it out."""
    load(_pair("curious", persona_id) if persona_id else _pair("fonz", "yoda"))


def editor() -> Callable[..., None]:
    """What the fields being drawn now call with an edit. It is deaf once they are replaced."""
    drawn = {None: key(), "a": key("a"), "b": key("b")}

    def edit(side: SpeakerId | None, **changes: object) -> None:
        if key(side) == drawn[side]:
            _change(side, changes)

    return edit


def refill(side: SpeakerId, **changes: object) -> None:
    """Change a role from outside the fields that show it."""
    _fillings()[side] += 1
    _change(side, changes)


def _change(side: SpeakerId | None, changes: dict[str, object]) -> None:
    old = current().scenario
    _keep(scenario=old.recast(side, **changes) if side else old.altered(**changes), edited=True)


def _fillings() -> Counter[SpeakerId | None]:
    counts: Counter[SpeakerId | None] = st.session_state.setdefault("draft-fillings", Counter())
    return counts


def _keep(**changes: object) -> None:
    st.session_state[_KEY] = draft = current().model_copy(update=changes)
    state.workspace().store.preferences.set(_KEY, draft.model_dump_json(exclude_defaults=True))


def _pair(a: str, b: str) -> Scenario:
    opening = "So, what brings you here?"
    return Scenario(title=UNTITLED, opening=opening, a=Role(persona=a), b=Role(persona=b))
